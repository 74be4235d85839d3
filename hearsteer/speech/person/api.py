"""The Python interface for predicting people's SRTs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms import Audiograms, read_audiograms
from hearsteer.audiograms.collection import joined
from hearsteer.io.arguments import checked
from hearsteer.io.file_map import Reading, as_reading
from hearsteer.io.frames import Tabular
from hearsteer.io.records import rows_of
from hearsteer.speech.listener import check_levels, material_name
from hearsteer.speech.logs import digit_measurements
from hearsteer.speech.measured.cohort import Ear, Source, sorted_sources
from hearsteer.speech.measured.measurements import read_measurements, split_reading
from hearsteer.speech.measured.norms import GERMAN_MATRIX, NOISES, Norms, known_test, norms_of
from hearsteer.speech.person.people import People
from hearsteer.speech.person.sheets import sheet_measurements
from hearsteer.speech.person.table import prediction_table
from runner.errors import InputError, suggest


@dataclass(frozen=True)
class Predictions(Tabular):
    """What `predict` returns: a row for each ear, and for both together, in each condition."""

    norms: Norms
    columns: dict[str, NDArray]

    def __len__(self) -> int:
        return len(self.columns["listener"])

    def rows(self, most: int | None = None) -> list[dict[str, Any]]:
        """Each row by its column names. What does not apply is None."""
        return rows_of({name: _cells(values[:most]) for name, values in self.columns.items()})

    def rounded(self) -> dict[str, NDArray]:
        """The columns to 0.01 dB, for a file."""
        return {
            name: cells.round(2) if cells.dtype == float else cells for name, cells in self.columns.items()
        }

    def _rows(self) -> Sequence[dict[str, object]]:
        return self.rows()


@checked
def predict(
    sources: "Source | Sequence[Source]",
    test: str | None = None,
    *,
    norms: Mapping[str, float] | None = None,
    srts: str | Path | Sequence[str | Path] = (),
    noises: Sequence[str] = NOISES,
    noise_levels_db_spl: Sequence[float] = (),
    age: float | Mapping[str, float] | None = None,
    codes: Mapping[str, str] | None = None,
    visit: str = "all",
    listener_column: str | None = None,
    sheet: str | None = None,
    reading: Reading | str | Path | None = None,
) -> Predictions:
    """Predict people's speech recognition thresholds (SRTs) in a named test, with 95 % prediction intervals.

    Parameters
    ----------
    sources : str, path, data frame, Audiograms, or a list of these
        Names of standard audiograms, audiograms in dB HL, or logs and their folders. A sheet may have
        columns of ages and measured SRTs, and logs bring their own SRTs.
    test : str, optional
        Such as "matrix-de" or "goettingen", or your own name with `norms`. By default the known test in
        which all SRTs were measured, or else the German matrix test.
    norms : dict, optional
        Normal hearing's SRT with one ear: "quiet" in dB SPL, and "stationary" and "fluctuating" in dB SNR.
    srts : path or list of paths
        Tables of measured SRTs, as for `read_measurements`.
    noises : list of str
        Some of "quiet", "stationary" and "fluctuating".
    noise_levels_db_spl : list of float
        By default 65 dB SPL, and wherever the ear was measured.
    age : float or dict, optional
        In years, for the listeners whose source names none. A dict gives each listener's.
    codes, visit, listener_column, sheet, reading
        As for `read_ears`.

    Returns
    -------
    Predictions
        `to_frame()`, `rows()` and `columns` give `srt_db_spl` with `low_db_spl` and `high_db_spl`,
        `srt_db_snr`, and `loss_db` against normal hearing in the same condition.

    Examples
    --------
    >>> from hearsteer import speech
    >>> (row,) = speech.predict("N0", "matrix-de", noises=["stationary"]).rows()
    >>> round(row["srt_db_snr"], 1), round(row["loss_db"], 1)
    (-7.1, 0.0)
    """
    noises = [noises] if isinstance(noises, str) else noises or NOISES
    for noise in set(noises) - set(NOISES):
        raise InputError(
            f"People's SRTs are not known in '{noise}'. {suggest(noise, NOISES)} "
            "FADE can simulate any noise, with --method simulation."
        )
    for level in noise_levels_db_spl:
        check_levels(level)
    named_column = {"listener": listener_column} if listener_column else {}
    reading = as_reading(reading).overridden(Reading(named_column, sheet=sheet, codes=codes or {}))
    tables = [srts] if isinstance(srts, str | os.PathLike) else srts
    reading, of_srts = split_reading(reading, tables)
    names, others, logs = sorted_sources(sources if isinstance(sources, list | tuple) else [sources])
    parts = [Audiograms.of_one({"unspecified": Ear.standard(name).thresholds_db_hl}, name) for name in names]
    in_sheets = []
    if others:
        parts.append(_all(others, visit, reading))
        in_sheets = sheet_measurements(others, parts[-1], reading)
    audiograms = joined(parts)
    people = People.of(audiograms, age)
    digits = [item for log in logs for item in digit_measurements(log)]
    measured = [*read_measurements([*logs, *tables], reading=of_srts), *in_sheets, *digits]
    handed = people.hand_out(measured, audiograms, one_visit=visit != "all") if measured else []
    named = {name for _, _, item in handed if (name := material_name(item))}
    chosen = norms_of(test or _default_test(named, bool(norms)), norms or {})
    columns = prediction_table(people, chosen, noises, list(noise_levels_db_spl), handed)
    return Predictions(chosen, columns)


def _all(sources: list[Any], visit: str, reading: Reading) -> Audiograms:
    at_hand = [read_audiograms(source, visit=visit) for source in sources if isinstance(source, Audiograms)]
    unread = [source for source in sources if not isinstance(source, Audiograms)]
    return joined([*at_hand, read_audiograms(unread, visit=visit, reading=reading)] if unread else at_hand)


def _default_test(materials: set[str], own_norms: bool) -> str:
    names = {norms.name if (norms := known_test(name)) else name for name in materials}
    if len(names) == 1 and (own_norms or known_test(min(names))):
        return min(names)
    if own_norms and names:
        raise InputError(f"Say with --test which material the norms are for: {', '.join(sorted(names))}.")
    return "your test" if own_norms else GERMAN_MATRIX.name


def _cells(values: NDArray) -> list[Any]:
    return list(
        (np.where(np.isnan(values), np.array(None), values) if values.dtype == float else values).tolist()
    )
