"""One printable page for a visit with an audiogram, loudness and digits in noise, in a clinician's words."""

import math
from collections.abc import Iterator, Mapping

import msgspec
import numpy as np

from hearsteer.audiograms.collection import BEST_DB_HL, PTA4_HZ, Audiograms
from hearsteer.audiograms.logs import from_log
from hearsteer.io.page.page import Page
from hearsteer.io.page.plots import panels
from hearsteer.logs.annotated import AnnotatedLog
from hearsteer.logs.digits import digits_note
from hearsteer.profiles.choices import Choices
from hearsteer.profiles.frameworks import assign_all
from hearsteer.report.audiogram_section import audiogram_figure, audiogram_numbers
from hearsteer.report.audiogram_text import MARKS, NOT_CERTIFIED, audiogram_warnings
from hearsteer.report.loudness_section import draw_function, function_numbers, functions_at
from hearsteer.speech.person.api import predict
from runner.audiogram import CLEAR_GAP_DB, EARS, Audiogram
from runner.errors import InputError
from runner.estimators.audiogram import NOT_CHECKED
from runner.estimators.digits import SRT, DigitsEstimator
from runner.estimators.loudness import EXTRAPOLATED, LoudnessEstimator, level_names
from runner.inference.estimates import Estimate
from runner.inference.loudness.function import REPORTED_CU
from runner.procedures.digits.base import presentation_of
from runner.study.estimator import Fit

NOT_MEASURED = "not measured"
SHOWN_HZ = (1000, 4000)
PROFILES = {
    "who": "Degree of loss (WHO)",
    "bisgaard": "Standard audiogram (Bisgaard)",
    "general": "Shape (Parthasarathy-style)",
    "audiometric": "Phenotype (Dubno-style)",
    "bear": "Profile (BEAR-style)",
}
# To a clinician, "mixed" would mean partly conductive.
PLAIN_WORDS = {"mixed": "flat plus sloping", "unidentified": "fits no class"}


def is_profile(log: AnnotatedLog) -> bool:
    """Whether the visit has all three, under whatever names, and a reliable audiogram by now."""
    has_parts = (
        _last_part(log, LoudnessEstimator) is not None and _last_part(log, DigitsEstimator) is not None
    )
    return has_parts and _audiogram(log) is not None


def add_profile(page: Page, log: AnnotatedLog) -> None:
    audiogram, parts = (
        _audiogram(log),
        [_last_part(log, kind) for kind in (LoudnessEstimator, DigitsEstimator)],
    )
    loudness_part, digits_part = parts
    assert audiogram and loudness_part is not None and digits_part is not None
    loudness, digits = (_finished_fit(log, part) for part in (loudness_part, digits_part))
    audiograms, study = from_log(log.path), log.studies[digits_part]
    assert isinstance(study.estimator, DigitsEstimator)
    noise_db_spl = study.estimator.procedure.noise_db_spl(study, study.conditions[0])

    drawing = audiogram_figure(audiogram, height_in=2.75, is_compact=True)
    caption = (
        "Pure-tone thresholds. An arrow down marks no response, and one up a response at the lowest level."
    )
    page.figure(drawing, caption, "profile-audiogram", audiogram_numbers(audiogram))
    if loudness.is_reliable:
        _add_loudness_figure(page, log, loudness_part, loudness.estimates)
    rows = [*_hearing_rows(audiogram), *_loudness_rows(loudness), *_profile_rows(audiograms)]
    page.table(["", "Right ear", "Left ear"], rows)
    page.table(
        ["Speech in noise", "Half is understood at", "95 % interval", "Against normal hearing"],
        [*_measured_rows(log, digits_part, digits), *_predicted_rows(audiograms, noise_db_spl)],
        "Lower is better. The two are different tests, so their difference means nothing. "
        + digits_note(study),
    )
    by_air = audiogram_warnings(msgspec.structs.replace(audiogram, bone=()))
    if audiogram.bone:  # which has the last word on unchecked points
        by_air = [text for text in by_air if not text.startswith(MARKS[NOT_CHECKED])]
    doubts = dict.fromkeys([*by_air, *audiogram_warnings(audiogram)])
    notes = [text for text in doubts if text != NOT_CERTIFIED]
    notes += [item.text for fit in (loudness, digits) for item in fit.findings if item.kind != EXTRAPOLATED]
    if notes:
        page.warning(" ".join(notes))


def _last_part(log: AnnotatedLog, estimator: type) -> int | None:
    studies = enumerate(log.studies)
    parts = [part for part, study in studies if not study.practice and isinstance(study.estimator, estimator)]
    return parts[-1] if parts else None


def _finished_fit(log: AnnotatedLog, part: int) -> Fit:
    result = log.results.get(part)
    return log.fit(part) if result and result.finished else Fit()


def _audiogram(log: AnnotatedLog) -> Audiogram | None:
    """The last, since one by bone conduction holds the air conduction too."""
    found = [log.header.battery.audiogram] if log.header.battery else []
    found += [result.audiogram for _, result in sorted(log.results.items()) if result.finished]
    return next((item for item in reversed(found) if item and item.reliable and item.points), None)


def _number(value: float, digits: int = 0) -> str:
    return f"{round(value, digits) + 0.0:.{digits}f}".replace("-", "−")


def _hearing_rows(audiogram: Audiogram) -> Iterator[list[str]]:
    def average(ear: str) -> str:
        points = [point for hz in PTA4_HZ if (point := audiogram.point(ear, hz))]
        if len(points) < len(PTA4_HZ):
            return NOT_MEASURED
        is_bound = any(point.no_response or point.needs_masking for point in points)
        mean = sum(point.level_db_hl for point in points) / len(points)
        if is_bound and audiogram.method == "imported":  # a clinic's file may not say what was played
            return "unknown: some tones were not heard"
        if any(point.at_floor and point.level_db_hl > BEST_DB_HL for point in points):
            return "unknown: some thresholds are bounds" if is_bound else f"at most {_number(mean)} dB HL"
        return f"{'at least ' if is_bound else ''}{_number(mean)} dB HL"

    def gap(ear: str) -> str:
        gaps = {point.frequency_hz: audiogram.gap_db(point) for point in audiogram.bone if point.ear == ear}
        known = {hz: gap_db for hz, gap_db in sorted(gaps.items()) if gap_db is not None}
        if not known:
            return "could not be measured" if gaps else NOT_MEASURED
        clear = [f"{hz / 1000:g}" for hz, gap_db in known.items() if gap_db >= CLEAR_GAP_DB]
        where = f"{CLEAR_GAP_DB} dB or more at {', '.join(clear)} kHz" if clear else "no clear gap"
        some = f" ({len(known)} of {len(gaps)} frequencies)" if len(known) < len(gaps) else ""
        return f"{_number(sum(known.values()) / len(known))} dB: {where}{some}"

    yield ["Pure-tone average, 0.5 to 4 kHz", *map(average, EARS)]
    yield ["Mean air-bone gap", *map(gap, EARS)]


def _loudness_rows(fit: Fit) -> Iterator[list[str]]:
    beyond = {name for item in fit.findings if item.kind == EXTRAPOLATED for name in item.estimates}

    def cell(ear: str, upper_cu: int, lower_cu: int | None = None) -> str:
        """A level, or the range between two."""
        texts = []
        for hz in SHOWN_HZ:
            names = dict(zip(REPORTED_CU, level_names((ear, hz)), strict=True))
            if not fit.is_reliable or (upper := fit.estimates.get(names[upper_cu])) is None:
                return NOT_MEASURED if fit.is_reliable else "unreliable"
            value = upper.value - (fit.estimates[names[lower_cu]].value if lower_cu else 0)
            mark = "≈ " if names[upper_cu] in beyond else ""
            unit = "dB" if lower_cu else "dB HL"
            texts.append("not heard" if upper.is_bound else f"{mark}{_number(value)} {unit}")
        return " and ".join(texts)

    where = " and ".join(f"{hz / 1000:g}" for hz in SHOWN_HZ)
    yield [f"Medium loud, at {where} kHz", *(cell(ear, 25) for ear in EARS)]
    yield [f"Very soft to loud, at {where} kHz", *(cell(ear, 35, 5) for ear in EARS)]


def _profile_rows(audiograms: Audiograms) -> Iterator[list[str]]:
    """As `hearsteer profiles assign --ear both` gives them."""
    for name, (ears, assignment) in assign_all(audiograms, list(PROFILES), Choices(ear="both")).items():
        marked = (text.partition(" (") for text in assignment.profiles)
        profiles = (PLAIN_WORDS.get(profile, profile) + bracket + mark for profile, bracket, mark in marked)
        found = dict(zip(ears.names, profiles, strict=True))
        yield [PROFILES[name], *(found.get(ear, NOT_MEASURED) for ear in EARS)]


def _measured_rows(log: AnnotatedLog, part: int, fit: Fit) -> Iterator[list[str]]:
    study = log.studies[part]
    assert isinstance(study.estimator, DigitsEstimator)
    for condition in study.conditions:
        name = f"Measured: digits, {presentation_of(study, condition)}"
        srt = fit.estimates.get(study.estimate_name(SRT, condition))
        if srt is None or not fit.is_reliable:
            yield [name, NOT_MEASURED if fit.is_reliable else "unreliable", "", ""]
            continue
        noise_db_spl = study.estimator.procedure.noise_db_spl(study, condition)
        yield [f"{name}, noise at {noise_db_spl:g} dB SPL", *_srt_cells(srt), "no norms"]


def _predicted_rows(audiograms: Audiograms, noise_db_spl: float) -> Iterator[list[str]]:
    try:
        found = predict(audiograms, noises=["stationary"], noise_levels_db_spl=[noise_db_spl])
    except InputError:
        yield ["Predicted: sentences", "too few thresholds", "", ""]
        return
    for row in [row for row in found.rows() if row["ear"] == "both"][-1:]:
        srt = Estimate(*(row[f"{name}_db_spl"] - noise_db_spl for name in ("srt", "low", "high")))
        bounds = ("at least ", "at most ") if row["loss_db"] >= 0 else ("at most ", "at least ")
        bound = bounds[0] if row["at_least"] else bounds[1] if row["at_most"] else ""
        loss = f"{bound}{_number(abs(row['loss_db']), 1)} dB"
        yield [
            f"Predicted: sentences ({found.norms.name}), noise at {noise_db_spl:.0f} dB SPL",
            *_srt_cells(srt),
            f"{loss} {'worse' if row['loss_db'] >= 0 else 'better'}",
        ]


def _srt_cells(srt: Estimate) -> list[str]:
    if math.isinf(srt.high):
        return [f"over {_number(srt.low, 1)} dB SNR", "only a bound"]
    if math.isinf(srt.low):
        return [f"under {_number(srt.high, 1)} dB SNR", "only a bound"]
    return [f"{_number(srt.value, 1)} dB SNR", f"{_number(srt.low, 1)} to {_number(srt.high, 1)}"]


def _add_loudness_figure(page: Page, log: AnnotatedLog, part: int, estimates: Mapping[str, Estimate]) -> None:
    places = {(str(item["ear"]), float(item["frequency_hz"])) for item in log.studies[part].conditions}
    found = functions_at(sorted(places, reverse=True), estimates)
    if not found:
        return
    frequencies = sorted({hz for _, hz in found})
    with panels(len(frequencies), row_in=1.0, most_columns=4, sharex=True, sharey=True) as (drawing, grid):
        for (ear, hz), own in found.items():
            axes = grid[frequencies.index(hz)]
            draw_function(axes, ear, own)
            axes.set(title=f"{hz:g} Hz", xlim=(0, 125), xticks=np.arange(0, 121, 40), xlabel="Level (dB HL)")
        grid[0].set_yticks(REPORTED_CU, ["very soft", "soft", "medium", "loud", "very loud"])
        grid[0].set_ylabel("Loudness")
    highest = max(item.trial.level for item in log.sitting(part).trials)
    page.figure(
        drawing,
        "Loudness growth with 95 % intervals. Solid: right ear; dashed: left. Steeper means a narrower "
        f"dynamic range. Nothing over {highest:g} dB HL was played, so what lies above is extrapolated (≈).",
        "profile-loudness",
        function_numbers(found),
    )
