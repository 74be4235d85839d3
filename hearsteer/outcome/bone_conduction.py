"""Patients' bone conduction, from a log or an audiogram file."""

import itertools
import logging
import math
from pathlib import Path

from hearsteer.audiograms import Audiograms, read_audiograms
from hearsteer.audiograms.collection import NO_RESPONSE_DB, PTA4_HZ
from hearsteer.audiograms.visits import visits_in_order
from runner.audiogram import EARS
from runner.errors import InputError

logger = logging.getLogger("hearsteer")


def bone_thresholds(path: Path, ear: str) -> tuple[float, ...]:
    """Their latest, in dB HL at 0.5, 1, 2 and 4 kHz."""
    found = read_audiograms(path)
    if (people := len(set(found.listeners))) != 1:
        raise InputError(f"{path} must hold one person's audiogram, and holds those of {people}.")
    side = [*map(str, EARS)].index(ear)
    bone, (rows,) = found.at(PTA4_HZ, "bone")[:, side].tolist(), visits_in_order(found)
    row = next((row for row in reversed(rows) if not all(map(math.isnan, bone[row]))), rows[-1])
    levels = bone[row]
    if len(rows) > 1:
        logger.warning(
            f"{path} has {len(rows)} visits. Bone conduction is that of {found.dates[row] or 'the latest'}."
        )
    for hz, level in zip(PTA4_HZ, levels, strict=True):
        lacking = f"{path} has no bone-conduction threshold for the {ear} ear at {hz} Hz"
        if math.isnan(level):
            raise InputError(f"{lacking}.")
        if found.no_response["bone"][row, side, found.frequencies_hz.tolist().index(hz)]:
            raise InputError(f"{lacking}, since the tone drew no response.")
    return tuple(levels)


def bone_columns(audiograms: Audiograms) -> dict[str, dict[str, str]]:
    """Each listener's latest bone conduction, as the cells of a table of patients."""
    levels, found = audiograms.at(PTA4_HZ, "bone"), dict[str, dict[str, str]]()
    for row in itertools.chain(*visits_in_order(audiograms)):
        for side, ear in enumerate(EARS):
            own = dict(zip(PTA4_HZ, levels[row, side].tolist(), strict=True))
            if not all(map(math.isnan, own.values())):
                found.setdefault(audiograms.listeners[row], {}).update(
                    {f"bc_{ear}_{hz}": _cell(level) for hz, level in own.items()}
                )
    return found


def _cell(level: float) -> str:
    return "" if math.isnan(level) else "NR" if level >= NO_RESPONSE_DB else f"{level:g}"
