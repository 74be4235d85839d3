"""Many audiograms as arrays, and the choice of one ear from each."""

import logging
import numbers
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hearsteer.io.arguments import checked
from hearsteer.io.frames import MOST_SHOWN_ROWS, Tabular
from hearsteer.io.ids import first_spellings
from hearsteer.io.records import Rows
from hearsteer.io.tables import Table, column_key
from hearsteer.io.wording import some_names
from runner.errors import InputError, require, suggest

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger("hearsteer")
EARS = ("right", "left", "unspecified")
EAR_CHOICES = ("better", "worse", "both", "right", "left")
KINDS = ("air", "bone", "discomfort", "aided", "vibrogram")
PTA4_HZ = (500, 1000, 2000, 4000)
NO_RESPONSE_DB = 120.0
BEST_DB_HL = -10.0


def mean_of_tested(levels: NDArray, rounded: bool = True) -> NDArray:
    """Over the last axis, NaN where none was tested. Rounded, so that a cut-off is met exactly."""
    with np.errstate(invalid="ignore"):
        mean = np.nansum(levels, -1) / np.isfinite(levels).sum(-1)
    return np.round(mean, 6) if rounded else mean


def pta4(levels: NDArray) -> NDArray:
    """From levels at PTA4_HZ along the last axis. It takes three of the four."""
    return np.where(np.isfinite(levels).sum(-1) >= 3, mean_of_tested(levels), np.nan)


def at_frequencies(values: NDArray, have_hz: NDArray, wanted_hz: Sequence[float]) -> NDArray:
    """The last axis laid out for `wanted_hz`. What is absent is NaN, or False."""
    found = np.full((*values.shape[:-1], len(wanted_hz)), False if values.dtype == bool else np.nan)
    wanted, have = np.nonzero(np.equal.outer(wanted_hz, have_hz))
    found[..., wanted] = values[..., have]
    return found


def _check_request(frequencies_hz: Sequence[float], kind: str) -> None:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"There is no kind of level '{kind}'. {suggest(str(kind), KINDS)}")
    wanted = np.asarray(frequencies_hz, object)
    if wanted.ndim != 1 or not all(isinstance(hz, numbers.Real) for hz in wanted):
        raise InputError(f"`frequencies_hz` must be a list of numbers, and not {frequencies_hz!r}.")


@dataclass(frozen=True)
class Account:
    """How a file was read."""

    person: str  # a sentence on who names the listeners
    stands_in: bool = False  # whether the file names none
    columns: Sequence[tuple[str, str | None]] = ()  # each with the name that it is read under
    dated: tuple[str, str] | None = None  # the source, and what its name gave it in place of a date


@dataclass(frozen=True)
class Audiograms:
    """One audiogram for each listener and visit, from `read_audiograms`.

    Attributes
    ----------
    listeners, dates : list of str
        One for each audiogram.
    frequencies_hz : array
        All that occur, in Hz.
    levels : dict of array
        By kind: "air", and any of "bone", "discomfort", "aided" and "vibrogram". In dB HL, shaped
        (audiogram, ear as in EARS, frequency), with NaN where nothing was tested.
    no_response : dict of array
        Where this is set, the level is NO_RESPONSE_DB and no threshold.
    lowest_air : array or None
        `levels["air"]` with the level that went unheard in its place, where the source names it.
    at_floor : array or None
        Where this is set, the air level is the booth's lowest, and the threshold may be better.
    left_out : Counter
        The number of rows left out, by reason.

    Examples
    --------
    >>> from hearsteer.audiograms import Audiograms
    >>> Audiograms.of_one({"right": {500: 20, 1000: 35}}).at([1000])[0, 0].tolist()
    [35.0]
    """

    listeners: list[str]
    dates: list[str]
    frequencies_hz: NDArray
    levels: dict[str, NDArray]
    no_response: dict[str, NDArray]
    details: Table  # the file's other columns, one row for each audiogram
    left_out: Counter[str] = field(default_factory=Counter)  # rows by reason
    lowest_air: NDArray | None = None  # None if the source names no such level
    notes: Sequence[tuple[str, str, str]] = ()  # listener, date, and what a reader must know
    accounts: Sequence[Account] = ()  # one for each table or export
    at_floor: NDArray | None = None  # None if there is no such level
    unchosen: Sequence[tuple[str, str]] = ()  # listener and date of the visits that `visit` passed over

    def __len__(self) -> int:
        return len(self.listeners)

    @classmethod
    def of_one(
        cls,
        thresholds: Mapping[str, Mapping[float, float]],
        listener: str = "",
        unheard: Collection[tuple[str, float]] = (),
    ) -> "Audiograms":
        """From air thresholds, {"right": {500: 20, ...}, ...}. Infinity stands for no response.

        `unheard` lists the (ear, frequency) whose level drew no response, and so is a lower bound.
        """
        frequencies = sorted({hz for ear in thresholds.values() for hz in ear})
        levels = np.full((1, len(EARS), len(frequencies)), np.nan)
        for ear, measured in thresholds.items():
            levels[0, EARS.index(ear)] = [measured.get(hz, np.nan) for hz in frequencies]
        silent = np.isposinf(levels)
        for ear, hz in unheard:
            silent[0, EARS.index(ear), frequencies.index(hz)] = True
        lowest = np.where(silent, np.minimum(levels, NO_RESPONSE_DB), levels) if unheard else None
        levels[silent] = NO_RESPONSE_DB
        details = Table(listener, [], [[]], [1])
        return cls(
            [listener],
            [""],
            np.array(frequencies, float),
            {"air": levels},
            {"air": silent},
            details,
            lowest_air=lowest,
        )

    @property
    def air_bounds(self) -> NDArray:
        return self.levels["air"] if self.lowest_air is None else self.lowest_air

    @property
    def floors(self) -> NDArray:
        return np.zeros_like(self.no_response["air"]) if self.at_floor is None else self.at_floor

    def with_floors(self, heard: Collection[tuple[str, float]]) -> "Audiograms":
        """`heard` lists the (ear, frequency) whose air level was the lowest that could be played."""
        marks = np.zeros_like(self.no_response["air"])
        for ear, hz in heard:
            marks[:, EARS.index(ear), self.frequencies_hz == hz] = True
        marks &= self.levels["air"] > BEST_DB_HL
        return replace(self, at_floor=marks if marks.any() else None)

    def warnings(self) -> list[str]:
        """Each note on the audiograms that are still here, with the listeners whom it concerns."""
        here = set(zip(self.listeners, self.dates, strict=True)) if self.notes else set()
        whose: dict[str, list[str]] = {}
        for listener, date, note in self.notes:
            if (listener, date) in here:
                whose.setdefault(note, []).append(listener)
        return [f"{some_names(listeners)}: {note}" for note, listeners in whose.items()]

    def at(self, frequencies_hz: Sequence[float], kind: str = "air") -> NDArray[np.float64]:
        """Levels in dB HL, shaped (audiogram, ear, frequency). Nothing is interpolated."""
        _check_request(frequencies_hz, kind)
        if kind not in self.levels:
            return np.full((len(self), len(EARS), len(frequencies_hz)), np.nan)
        return at_frequencies(self.levels[kind], self.frequencies_hz, frequencies_hz)

    def take(self, rows: NDArray) -> "Audiograms":
        """By index or by mask."""
        kept = np.arange(len(self))[rows].tolist()
        details = self.details
        return replace(
            self,
            listeners=[self.listeners[row] for row in kept],
            dates=[self.dates[row] for row in kept],
            levels={kind: values[rows] for kind, values in self.levels.items()},
            no_response={kind: values[rows] for kind, values in self.no_response.items()},
            details=replace(
                details, rows=[details.rows[row] for row in kept], lines=[details.lines[row] for row in kept]
            ),
            left_out=Counter(self.left_out),
            lowest_air=None if self.lowest_air is None else self.lowest_air[rows],
            at_floor=None if self.at_floor is None else self.at_floor[rows],
        )

    @checked
    def ears(self, which: str = "better") -> "Ears":
        """The better ear has the lower PTA4 over the frequencies tested in both. A tie goes to the right."""
        if which not in EAR_CHOICES:
            raise InputError(f"There is no ear '{which}'. {suggest(which, EAR_CHOICES)}")
        tested = np.isfinite(self.levels["air"]).any(-1)
        if which == "both":
            tested[:, 0] |= ~tested.any(1)
            rows, sides = np.nonzero(tested)
            return Ears(self, rows, sides)
        rows = np.arange(len(self))
        if which in EARS:
            return Ears(self, rows, np.full(len(self), EARS.index(which)))
        speech, every = self.at(PTA4_HZ), self.levels["air"]
        left_worse_by = mean_of_tested(speech[:, 1] - speech[:, 0])
        left_worse_by = np.where(
            np.isnan(left_worse_by), mean_of_tested(every[:, 1] - every[:, 0]), left_worse_by
        )
        left = left_worse_by < 0 if which == "better" else left_worse_by > 0
        # An ear with hardly any thresholds does not stand for a listener whose other ear has them.
        usable = np.isfinite(speech).sum(-1) >= 2
        sides = np.where(tested[:, :2].all(1), left, tested.argmax(1))
        return Ears(self, rows, np.where(usable.sum(1) == 1, usable.argmax(1), sides), by_hearing=True)

    def to_frame(self) -> "DataFrame":
        """A long pandas data frame, which `read_audiograms` reads again."""
        pandas = require("pandas", "analysis")
        parts = []
        for kind, levels in self.levels.items():
            row, ear, frequency = tested = np.nonzero(np.isfinite(levels))
            columns = {
                "listener": np.array(self.listeners)[row],
                "date": np.array(self.dates)[row],
                "ear": np.array(EARS)[ear],
                "conduction": kind,
                "frequency_hz": self.frequencies_hz[frequency],
                "level_db_hl": (self.air_bounds if kind == "air" else levels)[tested],
                "no_response": self.no_response[kind][tested],
            }
            parts.append(pandas.DataFrame(columns, index=row))
        return pandas.concat(parts).sort_index(kind="stable").reset_index(drop=True)

    def _repr_html_(self) -> str:
        first = self.take(np.arange(min(len(self), MOST_SHOWN_ROWS // len(EARS)))).ears("both")
        notes = [f"{len(first.audiograms)} of {len(self):,} audiograms are shown.", *first._notes()]
        return Rows(first._rows(), notes + self.warnings())._repr_html_()


@dataclass(frozen=True)
class Ears(Tabular):
    """Single ears, from `Audiograms.ears`.

    `to_frame` gives a row for each ear, with its air thresholds in dB HL under their frequencies in Hz.
    No response is infinity there, and what was not tested is NaN.

    Attributes
    ----------
    listeners, dates, names : list of str
        Whose each ear is, when it was tested, and "right", "left" or "unspecified".
    rows, sides : array
        Each ear's place in `audiograms`, and in EARS.

    Examples
    --------
    >>> from hearsteer.audiograms import Audiograms
    >>> ears = Audiograms.of_one({"right": {1000: 35}, "left": {1000: 10}}).ears("better")
    >>> ears.names, ears.at([1000, 2000]).tolist()
    (['left'], [[10.0, nan]])
    """

    audiograms: Audiograms
    rows: NDArray
    sides: NDArray
    by_hearing: bool = False  # chosen as the better or the worse

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def listeners(self) -> list[str]:
        return [self.audiograms.listeners[row] for row in self.rows.tolist()]

    @cached_property
    def dates(self) -> list[str]:
        return [self.audiograms.dates[row] for row in self.rows.tolist()]

    @cached_property
    def names(self) -> list[str]:
        return [EARS[side] for side in self.sides.tolist()]

    def at(self, frequencies_hz: Sequence[float], kind: str = "air") -> NDArray[np.float64]:
        """Levels in dB HL, shaped (ear, frequency), with NaN where nothing was tested."""
        _check_request(frequencies_hz, kind)
        return self._pick(self.audiograms.levels.get(kind), frequencies_hz, np.nan)

    def no_response_at(self, frequencies_hz: Sequence[float], kind: str = "air") -> NDArray[np.bool_]:
        """Where a level of `at` is no threshold, since the tone was not heard."""
        _check_request(frequencies_hz, kind)
        return self._pick(self.audiograms.no_response.get(kind), frequencies_hz, False)

    def at_floor_at(self, frequencies_hz: Sequence[float]) -> NDArray[np.bool_]:
        """Where an air level of `at` was the booth's lowest, so that the threshold may be better."""
        _check_request(frequencies_hz, "air")
        return self._pick(self.audiograms.at_floor, frequencies_hz, False)

    def measured(self, index: int) -> tuple[NDArray, NDArray]:
        """One ear's tested frequencies in Hz, and its air thresholds there."""
        levels = self.audiograms.levels["air"][self.rows[index], self.sides[index]]
        return self.audiograms.frequencies_hz[np.isfinite(levels)], levels[np.isfinite(levels)]

    def take(self, keep: NDArray) -> "Ears":
        return replace(self, rows=self.rows[keep], sides=self.sides[keep])

    def _rows(self) -> Sequence[dict[str, object]]:
        frequencies = self.audiograms.frequencies_hz.tolist()
        headers = [f"{hz:g}" for hz in frequencies]
        levels = np.where(self.no_response_at(frequencies), np.inf, self.at(frequencies)).tolist()
        return [
            {"listener": listener, "date": date, "ear": ear, **dict(zip(headers, row, strict=True))}
            for listener, date, ear, row in zip(self.listeners, self.dates, self.names, levels, strict=True)
        ]

    def _notes(self) -> Sequence[str]:
        return ["Air thresholds in dB HL, by frequency in Hz. inf is no response, and nan is not tested."]

    def _pick(self, values: NDArray | None, frequencies_hz: Sequence[float], absent: float) -> NDArray:
        if values is None:
            return np.full((len(self), len(frequencies_hz)), absent)
        own = values.reshape(len(values) * len(EARS), values.shape[-1]).take(
            self.rows * len(EARS) + self.sides, 0
        )
        return at_frequencies(own, self.audiograms.frequencies_hz, frequencies_hz)


def in_one_spelling(listeners: list[str], source: str) -> list[str]:
    """Or the ears of P01 and p01 would be two people with one ear each."""
    if not (first := first_spellings(listeners)):
        return listeners
    logger.warning(f"{source}: IDs in several spellings count as one listener: {some_names(first.values())}.")
    return [first.get(name, name) for name in listeners]


def joined(parts: Sequence[Audiograms]) -> Audiograms:
    """One after another, on all of their frequencies."""
    if len(parts) == 1:
        return parts[0]
    frequencies = sorted({hz for part in parts for hz in part.frequencies_hz.tolist()})
    kinds = [kind for kind in KINDS if any(kind in part.levels for part in parts)]

    def silent(part: Audiograms, kind: str) -> NDArray:
        marks = part.no_response.get(kind, np.zeros_like(part.no_response["air"]))
        return at_frequencies(marks, part.frequencies_hz, frequencies)

    names = {column_key(name): name for part in parts for name in part.details.columns}
    rows = []
    for part in parts:
        places = {column_key(name): place for place, name in enumerate(part.details.columns)}
        rows += [[row[places[key]] if key in places else "" for key in names] for row in part.details.rows]
    lines = [line for part in parts for line in part.details.lines]
    source = " or ".join(dict.fromkeys(part.details.source for part in parts[:3]))
    if len(parts) > 3:
        source += f" or {len(parts) - 3:,} more files"
    given = [listener for part in parts for listener in part.listeners]
    listeners = in_one_spelling(given, source)
    spelt = dict(zip(given, listeners, strict=True))
    lowest = None
    if any(part.lowest_air is not None for part in parts):
        lowest = np.concatenate(
            [at_frequencies(part.air_bounds, part.frequencies_hz, frequencies) for part in parts]
        )
    floors = None
    if any(part.at_floor is not None for part in parts):
        floors = np.concatenate(
            [at_frequencies(part.floors, part.frequencies_hz, frequencies) for part in parts]
        )
    return Audiograms(
        listeners,
        [date for part in parts for date in part.dates],
        np.array(frequencies),
        {kind: np.concatenate([part.at(frequencies, kind) for part in parts]) for kind in kinds},
        {kind: np.concatenate([silent(part, kind) for part in parts]) for kind in kinds},
        Table(source, list(names.values()), rows, lines),
        sum((part.left_out for part in parts), Counter()),
        lowest,
        [(spelt.get(name, name), date, note) for part in parts for name, date, note in part.notes],
        [account for part in parts for account in part.accounts],
        floors,
        [visit for part in parts for visit in part.unchosen],
    )
