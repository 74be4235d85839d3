"""Hierarchical Bayesian analysis of daily-life ratings. Names load on first use."""

import importlib
from typing import Any

_HOMES = {
    "fit": "analysis",
    "Analysis": "analysis",
    "nap": "overlap",
    "simulate": "planning",
    "plan": "planning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hearsteer.ema' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
