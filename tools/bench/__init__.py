"""Benchmarks. Each module has `measure()`, which yields findings."""
