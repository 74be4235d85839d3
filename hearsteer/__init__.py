"""hearsteer's public interface. Names load on first use, so that importing it costs nothing."""

import importlib
from typing import Any

_HOMES = {
    "InputError": "runner.errors",
    "Estimate": "runner.inference.estimates",
    "Study": "runner.study",
    "Trial": "runner.trial",
    "load_study": "runner.study_files",
    "read_log": "hearsteer.mishaps.annotated",
    "read_results": "hearsteer.results.overview",
    "Reading": "hearsteer.formats.reading",
    "plan": "hearsteer.planning.plan",
    "fit": "hearsteer.results.fitting",
    "regenerate": "hearsteer.results.regeneration",
    "simulate": "hearsteer.simulation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hearsteer' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
