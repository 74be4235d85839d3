"""Auditory profiles: eight frameworks, and their comparison after Xu et al. (2026)."""

from hearsteer.profiles.api import assign, compare, fit_hearing4all

__all__ = ["assign", "compare", "fit_hearing4all"]
