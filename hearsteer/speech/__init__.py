"""Predicting speech recognition. Names load on first use, so that importing this costs nothing."""

from hearsteer.lazy import lazy_names

_HOMES = {
    "Material": ".material",
    "load_material": ".material",
    "simulate": ".fade",
    "simulate_tone": ".tone",
    "fit_uncertainty": ".uncertainty",
    "independence": ".additivity",
    "PlompCurve": ".plomp",
    "fit_plomp": ".plomp",
    "measured_losses": ".losses",
    "simulated_losses": ".losses",
    "with_speech": ".booth",
    "Database": ".database",
    "build_database": ".database",
    "load_database": ".database",
    "Ear": ".cohort",
    "Measurement": ".listener",
    "read_ears": ".cohort",
    "read_measurements": ".measurements",
    "Predictor": ".prediction",
    "sii": ".sii_standard",
    "SiiPredictor": ".sii_prediction",
    "evaluate": ".evaluation",
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _HOMES)
