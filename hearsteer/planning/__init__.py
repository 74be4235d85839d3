"""Piloting without people: what a study can find out, and how fast."""
