"""Hierarchical Bayesian analysis of daily-life ratings (Ecological Momentary Assessment)."""

from hearsteer.ema.analysis import Analysis, fit
from hearsteer.ema.overlap import nap
from hearsteer.ema.planning import plan, simulate

__all__ = ["Analysis", "fit", "nap", "plan", "simulate"]
