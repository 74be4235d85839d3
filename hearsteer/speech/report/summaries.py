"""Each result as a table and its remarks, which the terminal and the report both show."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hearsteer.speech.listener import ear_name
from hearsteer.speech.materials.material import MaterialId

if TYPE_CHECKING:
    from hearsteer.speech.fade.additivity import Independence
    from hearsteer.speech.fade.sentences import Simulation
    from hearsteer.speech.fade.tone import ToneSimulation
    from hearsteer.speech.plomp.database import Database
    from hearsteer.speech.plomp.losses import Losses
    from hearsteer.speech.prediction.evaluation import Evaluation
    from hearsteer.speech.prediction.predictor import Prediction
    from hearsteer.speech.prediction.sii_prediction import SiiPrediction

NO_NORMS = (
    "Synthetic speech has no clinical norms: compare its thresholds only with others on the same material."
)
TOO_LOW = (
    "From the audiogram alone, FADE's SRTs are too low: on 18 real ears with the German test, by about 10 dB "
    "in quiet and 5 dB in stationary noise."
)
TOO_HIGH = "Corrected from stationary noise, SRTs in fluctuating noise were 4.5 dB too high on 18 real ears."
REPEATS = "An SRT that is corrected from its own noise repeats the measurement, and tests nothing."
CLAMPED = "* The measured SRTs ask for an uncertainty outside 0 to 50 dB."
NO_RESPONSE = "† No response counts as 120 dB HL, so the SRT from this audiogram is an upper bound."
UNLIKE_STANDARD = {
    "interpolation": "‡ Unlike any standard audiogram, so interpolation can miss by 20 dB or more.",
    "simulation": "‡ Unlike any standard audiogram, and simulated.",
    None: "‡ Unlike any standard audiogram, and the simulation that it needs could not be had.",
}


@dataclass(frozen=True)
class Summary:
    title: str
    columns: Sequence[str]
    rows: list[Sequence[object]]
    remarks: list[str] = field(default_factory=list)


def decibels(value: float | None, sign: str = "") -> str:
    if value is None or math.isnan(value):
        return ""
    return "not reached" if math.isinf(value) else f"{value:{sign}z.1f}"


def condition(noise: str, noise_db_spl: float | None) -> str:
    return noise if noise_db_spl is None else f"{noise}, {noise_db_spl:g} dB SPL"


def about(material: MaterialId) -> list[str]:
    return [f"Material: {material.name}." + (f" {NO_NORMS}" if material.synthetic else "")]


def of_simulation(name: str, result: "Simulation", material: MaterialId) -> Summary:
    row = [
        name,
        condition(result.noise, result.noise_db_spl),
        f"{result.uncertainty_db:g}",
        *map(decibels, (result.srt_db_spl, result.srt_db_snr)),
        result.sd_db,
        decibels(100 * result.slope_per_db),
    ]
    columns = [
        "Audiogram",
        "Noise",
        "Uncertainty (dB)",
        "SRT (dB SPL)",
        "SRT (dB SNR)",
        "SD (dB)",
        "Slope (%/dB)",
    ]
    remarks = about(material)
    if not result.uncertainty_db:
        remarks.append(TOO_LOW)
    return Summary("Simulated speech recognition", columns, [row], remarks)


def of_tones(name: str, results: Sequence["ToneSimulation"]) -> Summary:
    rows: list[Sequence[object]] = [
        [f"{item.duration_ms:g}", decibels(item.threshold_db_spl), item.sd_db] for item in results
    ]
    first = results[0]
    remark = (
        f"{name}, uncertainty {first.uncertainty_db:g} dB: a tone of {first.frequency_hz:g} Hz in noise of "
        f"{first.noise_db_spl:g} dB SPL, at 70.7 % right."
    )
    return Summary(
        "Simulated tone detection", ["Duration (ms)", "Threshold (dB SPL)", "SD (dB)"], rows, [remark]
    )


def of_losses(fits: Sequence["Losses"], remarks: list[str]) -> Summary:
    rows: list[Sequence[object]] = [
        [
            ear_name(fit.listener, fit.ear),
            fit.noise,
            *map(decibels, (fit.attenuation_db, fit.distortion_db)),
            f"{fit.curve.power:.2f}" + ("" if fit.power_fitted else " (fixed)"),
            decibels(fit.curve.quiet_db_spl) if fit.has_flat_part else "",
            decibels(fit.curve.snr_db) if fit.has_rising_part else "",
            decibels(fit.curve.deviation_db),
        ]
        for fit in fits
    ]
    cautions = [
        f"{ear_name(fit.listener, fit.ear)}, {fit.noise}: {fit.caution}." for fit in fits if fit.caution
    ]
    columns = [
        "Ear",
        "Noise",
        "A (dB)",
        "D (dB)",
        "P",
        "Flat (dB SPL)",
        "Rising (dB SNR)",
        "Worst residual (dB)",
    ]
    return Summary("Plomp curves", columns, rows, cautions + remarks)


def of_predictions(predictions: Sequence["Prediction"], correction: str, material: MaterialId) -> Summary:
    rows: list[Sequence[object]] = [
        [
            ear_name(item.listener, item.ear, item.visit)
            + (" †" if item.no_response else "")
            + (" ‡" if item.unlike_standard else ""),
            condition(item.noise, item.noise_db_spl),
            *map(decibels, (item.srt_db_spl, item.srt_db_snr, item.measured_db_spl)),
            f"{item.uncertainty_db:.1f}{'*' if item.clamped else ''}, from {item.corrected_from}"
            if item.corrected_from
            else "",
        ]
        for item in predictions
    ]
    columns = ["Ear", "Noise", "SRT (dB SPL)", "SRT (dB SNR)", "Measured (dB SPL)", "Uncertainty (dB)"]
    sources = {(item.corrected_from, item.noise) for item in predictions}
    method = " and ".join(sorted({item.method for item in predictions if item.method})) or "no method"
    applying = {
        TOO_LOW: any(source is None for source, _ in sources),
        CLAMPED: any(item.clamped for item in predictions),
        NO_RESPONSE: any(item.no_response for item in predictions),
        **{UNLIKE_STANDARD[item.method]: True for item in predictions if item.unlike_standard},
        REPEATS: correction != "typical" and any(source == noise for source, noise in sources),
        TOO_HIGH: correction == "individual" and ("stationary", "fluctuating") in sources,
    }
    remarks = [
        f"By {method}; distortion correction: {correction}.",
        *about(material),
        *filter(applying.get, applying),
    ]
    return Summary("Speech recognition by FADE", *without_empty_columns(columns, rows), remarks)


def without_empty_columns(
    columns: Sequence[str], rows: Sequence[Sequence[object]]
) -> tuple[list[str], list[Sequence[object]]]:
    filled = [any(column) for column in zip(*rows, strict=True)]
    return list(itertools.compress(columns, filled)), [list(itertools.compress(row, filled)) for row in rows]


def of_database(database: "Database") -> Summary:
    rows: list[Sequence[object]] = []
    for entry in sorted(database.entries, key=lambda entry: entry.noise, reverse=True):
        curve = database.curve(entry.audiogram, entry.noise, entry.uncertainty_db)
        losses = map(decibels, curve.losses_db(database.curve("N0", entry.noise)))
        rows.append(
            [
                entry.noise,
                entry.audiogram,
                f"{entry.uncertainty_db:g}",
                *losses,
                f"{curve.power:.2f}",
                decibels(curve.deviation_db),
            ]
        )
    columns = ["Noise", "Audiogram", "Uncertainty (dB)", "A (dB)", "D (dB)", "P", "Worst residual (dB)"]
    return Summary("Database of simulated Plomp curves", columns, rows, about(database.material))


def of_sii(results: Sequence["SiiPrediction"], heard: str, material: MaterialId) -> Summary:
    rows: list[Sequence[object]] = [
        [
            item.version,
            f"{item.sii:.3f}",
            f"{item.criterion:.3f}",
            *map(decibels, (item.srt_db_spl, item.srt_db_snr)),
        ]
        for item in results
    ]
    columns = [
        "Version",
        f"SII at {results[0].speech_db_spl:g} dB SPL",
        "Criterion",
        "SRT (dB SPL)",
        "SRT (dB SNR)",
    ]
    return Summary("Speech Intelligibility Index", columns, rows, [heard, *about(material)])


def of_evaluation(result: "Evaluation", material: MaterialId) -> Summary:
    rows: list[Sequence[object]] = [
        [
            item.noise,
            item.predictor,
            f"{item.count} of {item.count + item.left_out}" if item.left_out else f"{item.count}",
            f"{item.r_squared:.2f}",
            f"{item.r_squared_low:.2f} to {item.r_squared_high:.2f}",
            decibels(item.rms_error_db),
            decibels(item.bias_db, "+"),
        ]
        for item in result.scores
    ]
    columns = ["Noise", "Predictor", "SRTs", "R²", "95 % interval", "RMS error (dB)", "Bias (dB)"]
    remarks = [
        "Bias is predicted less measured. No predictor sees the SRT that it predicts: the typical "
        "correction and the pure-tone average's line come from the other listeners, and individual "
        "corrections from another noise.",
        "The intervals take all SRTs as independent, so they are too narrow if listeners give two ears.",
        *about(material),
    ]
    return Summary(f"Speech predictors on {result.ears} ears", columns, rows, remarks)


def of_independence(result: "Independence", material: MaterialId) -> Summary:
    rows: list[Sequence[object]] = [
        [
            item.audiogram,
            f"{item.uncertainty_db:g}",
            condition(item.noise, item.noise_db_spl),
            *map(decibels, (item.simulated_db_spl, item.assumed_db_spl)),
            decibels(item.error_db, "+"),
        ]
        for item in result.cases
    ]
    columns = [
        "Audiogram",
        "Uncertainty (dB)",
        "Noise",
        "Simulated (dB SPL)",
        "Assumed (dB SPL)",
        "Error (dB)",
    ]
    verdict = (
        f"Adding the two losses misses their joint simulation by {result.rms_error_db:.1f} dB RMS, with "
        f"a bias of {result.bias_db:+.1f} dB, and by {result.largest_error_db:+.1f} dB at worst."
    )
    return Summary("Do audiogram and level uncertainty add up?", columns, rows, [verdict, *about(material)])
