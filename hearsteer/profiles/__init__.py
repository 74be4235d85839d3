"""Auditory profiles: eight frameworks, and their comparison after Xu et al. (2026)."""
