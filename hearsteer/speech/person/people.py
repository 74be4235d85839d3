"""Audiograms as the prediction needs them: arrays with two places for each person's ears."""

import logging
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms.collection import BEST_DB_HL, EARS, Audiograms
from hearsteer.audiograms.headers import letters
from hearsteer.io.ages import OLDEST_YEARS, is_age, mentions_age, read_ages
from hearsteer.io.ids import id_key
from hearsteer.io.person import BIRTH_DATES
from hearsteer.io.wording import some_names
from hearsteer.speech.listener import Measurement
from hearsteer.speech.measured.cohort import ENOUGH, FEWEST_FREQUENCIES, SPAN_HZ, visit_names
from hearsteer.speech.measured.occasions import Measured, refuse_several, visit_labels, with_audiograms
from hearsteer.speech.measured.typical import at_speech_frequencies
from hearsteer.speech.person.curves import BOTH
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
ADULT_YEARS = 18
DEAF_DB = 1e5  # stands for infinity, which cannot be interpolated


@dataclass(frozen=True)
class People:
    """Thresholds are shaped (person, ear, frequency). A single ear fills both places."""

    listeners: NDArray
    rows: NDArray  # among the audiograms
    visits: NDArray  # empty unless the listener has several audiograms
    sides: NDArray  # names, shaped (person, 3): the two places and "both", or "" where there is none
    ages: NDArray
    air: NDArray  # with no response at the level that went unheard
    best_air: NDArray  # with a response at the booth's lowest level at BEST_DB_HL
    highest_air: NDArray  # with no response at DEAF_DB
    bone: NDArray
    no_response: NDArray  # shaped like `sides`

    def __len__(self) -> int:
        return len(self.listeners)

    @classmethod
    def of(cls, audiograms: Audiograms, age: float | Mapping[str, float] | None = None) -> "People":
        hz, tested = audiograms.frequencies_hz, np.isfinite(audiograms.levels["air"])
        usable = tested.sum(-1) >= FEWEST_FREQUENCIES
        usable &= tested[..., hz <= SPAN_HZ[0]].any(-1) & tested[..., hz >= SPAN_HZ[1]].any(-1)
        if not usable.any():
            raise InputError(f"No ear has {ENOUGH}.")
        if (few := (tested.any(-1) & ~usable) | (~tested.any((1, 2))[:, None] & [True, False, False])).any():
            whose = some_names(audiograms.listeners[row] for row in np.nonzero(few)[0].tolist())
            logger.warning(f"Ears left out for want of {ENOUGH}: {few.sum():,} ({whose}).")
        rows, unnamed = np.nonzero(np.column_stack([usable[:, :2].any(1), usable[:, 2]]))
        places = np.where(unnamed[:, None], 2, np.where(usable[rows, :2], [0, 1], [1, 0]))
        own, pair = (rows[:, None], places), places[:, 0] != places[:, 1]
        names = np.array([*EARS, "both", ""], object)
        sides = names[np.column_stack([places[:, 0], np.where(pair, 1, -1), np.where(pair, -2, -1)])]
        silent, air = audiograms.no_response["air"][own], audiograms.air_bounds[own]
        bone = audiograms.levels.get("bone", np.full(tested.shape, np.nan))[own]
        return cls(
            np.array(audiograms.listeners, object)[rows],
            rows,
            np.array(visit_names(audiograms), object)[rows],
            sides,
            _ages(audiograms, age)[rows],
            at_speech_frequencies(air, hz),
            at_speech_frequencies(np.where(audiograms.floors[own], BEST_DB_HL, air), hz),
            at_speech_frequencies(np.where(silent, DEAF_DB, air), hz),
            at_speech_frequencies(bone, hz, hold_ends=False),
            np.column_stack([silent.any(-1), silent.any((1, 2))]),
        )

    def hand_out(
        self, measured: Sequence[Measured], audiograms: Audiograms, one_visit: bool
    ) -> list[tuple[int, int, Measurement]]:
        """Each SRT with its person and side. `audiograms` are those that these people were made of."""
        found, unmatched, sides, every = [], [], self.sides.tolist(), visit_labels(audiograms)
        labels = [every[row] for row in self.rows.tolist()]
        for (listener, side, item), own in with_audiograms(
            measured, self.listeners.tolist(), labels, one_visit, audiograms.unchosen
        ):
            fitting = [(person, sides[person].index(side)) for person in own if side in sides[person]] or [
                (person, place)
                for person in own
                for place, name in enumerate(sides[person][:BOTH])
                if name and (side in ("both", "unspecified") or name == "unspecified")
            ]
            refuse_several(listener, side, len(fitting))
            if fitting:
                found.append((*fitting[0], item))
            else:
                unmatched.append(f"'{listener}' ({side})")
        if unmatched:
            logger.warning(
                f"SRTs left out for want of their audiogram: {len(unmatched)}, the first of {unmatched[0]}."
            )
        return found


def _ages(audiograms: Audiograms, age: float | Mapping[str, float] | None) -> NDArray:
    """From the sheet, or else `age`. NaN is unknown."""
    given = np.full(len(audiograms), age if isinstance(age, int | float) else np.nan)
    if isinstance(age, Mapping):
        by_key = {id_key(name): years for name, years in age.items()}
        given = np.array([by_key.get(id_key(name), np.nan) for name in audiograms.listeners], float)
    if age != age or np.any((given < 0) | (given > OLDEST_YEARS)):
        raise InputError(f"The age must be from 0 to {OLDEST_YEARS} years.")
    details, ages = audiograms.details, np.full(len(audiograms), np.nan)
    for place in [place for place, name in enumerate(details.columns) if is_age(name)]:
        cells = [row[place] for row in details.rows]
        sound = read_ages(cells)
        ages = np.where(np.isnan(ages), [sound.get(text, math.nan) for text in cells], ages)
    ages = np.where(np.isnan(ages), given, ages)
    births = [name for name in details.columns if letters(name) in BIRTH_DATES]
    others = [name for name in details.columns if mentions_age(name) and not is_age(name)]
    if others and np.isnan(ages).all():
        logger.warning(
            f"No age is used. If '{others[0]}' is that at the test, in years, add "
            f"--column {shlex.quote(f'age={others[0]}')}."
        )
    elif births and np.isnan(ages).all():
        logger.warning(
            f"No age is computed from '{births[0]}'. A column 'age' would sharpen the predictions."
        )
    if children := np.count_nonzero(ages < ADULT_YEARS):
        logger.warning(f"The norms and the typical losses are adults'. Listeners under 18: {children:,}.")
    return ages
