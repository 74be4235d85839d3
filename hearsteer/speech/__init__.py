"""Predicting speech recognition. Names load on first use, so that importing this costs nothing."""

import importlib
from typing import Any

_HOMES = {
    "Material": "material",
    "load_material": "material",
    "simulate": "fade",
    "simulate_tone": "tone",
    "fit_uncertainty": "uncertainty",
    "independence": "uncertainty",
    "PlompCurve": "plomp",
    "fit_plomp": "plomp",
    "measured_losses": "losses",
    "simulated_losses": "losses",
    "with_speech": "booth",
    "Database": "database",
    "build_database": "database",
    "load_database": "database",
    "Ear": "cohort",
    "Measurement": "listener",
    "read_ears": "cohort",
    "read_measurements": "cohort",
    "Predictor": "prediction",
    "sii": "sii_standard",
    "SiiPredictor": "sii_prediction",
    "evaluate": "evaluation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hearsteer.speech' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
