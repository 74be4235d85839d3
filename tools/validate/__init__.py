"""Checks against outside data. Each module has `check(data)`, which yields findings."""
