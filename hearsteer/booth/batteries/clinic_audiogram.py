"""A clinic's audiogram, for a battery's inclusion rule."""

import logging
import math
from pathlib import Path
from typing import Any

from hearsteer.audiograms import Audiograms, read_audiograms
from runner.audiogram import EARS, Audiogram, Point
from runner.errors import InputError

logger = logging.getLogger("hearsteer")


def read_clinical(path: Path, listener: str, their_id: str | None = None, **reading: Any) -> Audiogram:
    """Their latest. A clinic has its own IDs, so a file of one person is taken for this listener's."""
    found = read_audiograms(path, visit="last", **reading)
    wanted = their_id or listener
    if wanted in found.listeners:
        row = found.listeners.index(wanted)
    elif len(found) == 1 and not their_id:
        row = 0
        logger.warning(f"{path}: the audiogram of '{found.listeners[0]}' is taken for that of '{listener}'.")
    else:
        raise InputError(
            f"Of the people in {path}, none is '{wanted}'. "
            "Give their ID in that file with --audiogram-listener, or a file with their audiogram alone."
        )
    if not (points := _points(found, row, "air")):
        raise InputError(f"{path} gives no air-conduction threshold for a right or a left ear.")
    bone = _points(found, row, "bone") if "bone" in found.levels else ()
    return Audiogram(method="imported", points=points, bone=bone)


def _points(found: Audiograms, row: int, kind: str) -> tuple[Point, ...]:
    levels, silent = found.levels[kind][row].tolist(), found.no_response[kind][row].tolist()
    return tuple(
        Point(ear=ear, frequency_hz=hz, level_db_hl=level, no_response=unheard)
        for side, ear in enumerate(EARS)
        for hz, level, unheard in zip(found.frequencies_hz.tolist(), levels[side], silent[side], strict=True)
        if not math.isnan(level)
    )
