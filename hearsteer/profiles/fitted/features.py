"""Named features of ears: levels, measures derived from them, and a table's other columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms.collection import EARS, KINDS, PTA4_HZ, Ears, pta4
from hearsteer.audiograms.headers import letters
from hearsteer.io.ages import is_age
from hearsteer.io.stray_codes import refuse_stray_code
from hearsteer.profiles.rule_based.standard import bisgaard
from runner.errors import InputError, suggest

BISGAARD_BY_PTA = ("N1", "S1", "N2", "N3", "S2", "N4", "S3", "N5", "N6", "N7")
USUAL_SHARE = 0.9  # of the ears, for a frequency to stand in "air", "bone" and so on
# Speech in noise and loudness scaling, as Saak et al. (2022) use them.
_SUPRATHRESHOLD = re.compile(
    r"(go?esa|gösa|dtt)?(srt|slope)|(l15|l35|l35l15|l35minusl15)(1500|4000|15k|4k)(hz)?"
)


def _levels(ears: Ears, kind: str, frequencies_hz: Sequence[float] = PTA4_HZ) -> NDArray:
    """Other kinds than air stop far below 120 dB, so no response counts as unknown there."""
    unknown = ears.no_response_at(frequencies_hz, kind) & (kind != "air")
    return np.where(unknown, np.nan, ears.at(frequencies_hz, kind))


def _asymmetry(ears: Ears) -> NDArray:
    levels = ears.audiograms.at(PTA4_HZ)[ears.rows]
    return np.abs(pta4(levels[:, 0] - levels[:, 1]))


def _bisgaard_rank(ears: Ears) -> NDArray:
    shapes = bisgaard(ears)
    return np.array([*(BISGAARD_BY_PTA.index(name) + 1 for name in shapes.classes), np.nan])[shapes.codes]


# Differences are taken at each frequency, since means over different frequencies differ by the slope alone.
DERIVED: dict[str, Callable[[Ears], NDArray]] = {
    "air_pta4": lambda ears: pta4(_levels(ears, "air")),
    "bone_pta4": lambda ears: pta4(_levels(ears, "bone")),
    "air_bone_gap": lambda ears: pta4(_levels(ears, "air") - _levels(ears, "bone")),
    "asymmetry": _asymmetry,
    "discomfort_pta4": lambda ears: pta4(_levels(ears, "discomfort")),
    "bisgaard_rank": _bisgaard_rank,
}


def suprathreshold_columns(ears: Ears) -> list[str]:
    names = dict.fromkeys(re.sub("^(right|left)_", "", name) for name in ears.audiograms.details.columns)
    return [name for name in names if _SUPRATHRESHOLD.fullmatch(letters(name))]


def feature(ears: Ears, name: str) -> NDArray | None:
    """NaN where it is missing, and None if there is no such feature."""
    kind, _, hz = name.partition("_")
    if name in DERIVED:
        return DERIVED[name](ears)
    if kind in KINDS and re.fullmatch(r"\d+(\.\d+)?", hz):
        return _levels(ears, kind, [float(hz)])[:, 0]
    return _column(ears, name)


def _column(ears: Ears, name: str) -> NDArray | None:
    """An ear's own column, such as "right_L15_1500", goes before the listener's."""
    details, found = ears.audiograms.details, None
    if name == "age" and name not in details:
        name = next(filter(is_age, details.columns), name)
    for column, own in [(name, True), *((f"{ear}_{name}", ears.sides == at) for at, ear in enumerate(EARS))]:
        if column in details:
            values = details.numbers(column, missing_ok=True)
            refuse_stray_code(details, column, values)
            values = values[ears.rows]
            found = np.where(own & np.isfinite(values), values, np.nan if found is None else found)
    return found


def rest_on_no_response(ears: Ears, names: Sequence[str]) -> NDArray:
    """The ears for which one of these features would differ, had a tone that went unheard been heard."""
    audiograms, differ = ears.audiograms, np.zeros(len(ears), bool)
    lowered = np.where(audiograms.no_response["air"], 0, audiograms.levels["air"])
    other = replace(ears, audiograms=replace(audiograms, levels=audiograms.levels | {"air": lowered}))
    for name in names if audiograms.no_response["air"].any() else ():
        if (values := feature(ears, name)) is not None:
            differ |= np.isfinite(values) & (values != feature(other, name))
    return differ


def expand(ears: Ears, names: Sequence[str]) -> list[str]:
    """A kind, such as "air", stands for its usual frequencies."""
    expanded, frequencies = [], ears.audiograms.frequencies_hz.tolist()
    for name in names:
        if name not in KINDS:
            expanded.append(name)
            continue
        tested = np.isfinite(ears.at(frequencies, name)).sum(0)
        if not tested.any():
            raise InputError(f"These ears have no levels of the kind '{name}'.")
        expanded += [
            f"{name}_{hz:g}" for hz in np.compress(tested >= USUAL_SHARE * tested.max(), frequencies)
        ]
    return list(dict.fromkeys(expanded))


def feature_matrix(ears: Ears, names: Sequence[str]) -> tuple[list[str], NDArray]:
    names, columns = expand(ears, names), []
    for name in names:
        if (values := feature(ears, name)) is None:
            known = [*KINDS, *DERIVED, *ears.audiograms.details.columns]
            raise InputError(f"There is no feature '{name}'. {suggest(name, known)}")
        if np.isnan(values).all():
            raise InputError(f"The feature '{name}' is missing for every listener.")
        columns.append(values)
    if not columns:
        raise InputError("No feature was named.")
    return names, np.column_stack(columns)


def available(ears: Ears, names: Sequence[str]) -> list[str]:
    """Those that at least half of the ears have, and that vary."""
    found = {
        name: values[np.isfinite(values)] for name in names if (values := feature(ears, name)) is not None
    }
    return [name for name, values in found.items() if 2 * len(values) >= len(ears) and np.ptp(values)]


def z_scores(x: NDArray) -> NDArray:
    sds = np.nanstd(x, 0)
    return (x - np.nanmean(x, 0)) / np.where(sds > 1e-12, sds, 1)


def principal_axes(z: NDArray) -> tuple[NDArray, NDArray]:
    """Unit axes as rows, each with a positive sum, and their shares of the variance."""
    _, singular, axes = np.linalg.svd(z - z.mean(0), full_matrices=False)
    return axes * np.where(axes.sum(1) < 0, -1, 1)[:, None], singular**2 / (singular**2).sum()
