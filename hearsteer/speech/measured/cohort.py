"""Ears with their audiograms, and the measured SRTs that belong to each."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from hearsteer.audiograms import Audiograms, read_audiograms
from hearsteer.io.arguments import checked
from hearsteer.io.file_map import Reading, as_reading
from hearsteer.io.ids import same_listener
from hearsteer.io.records import Record, Records
from hearsteer.speech.listener import STANDARD, Measurement, as_thresholds, ear_name
from hearsteer.speech.logs import File, has_audiogram, is_log, with_known_logs
from hearsteer.speech.measured.measurements import read_measurements, split_reading, warn_of_repeats
from hearsteer.speech.measured.occasions import Measured, refuse_several, visit_labels, with_audiograms
from runner.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | Path | pd.DataFrame | Audiograms"

logger = logging.getLogger("hearsteer")
FEWEST_FREQUENCIES = 3
SPAN_HZ = (1000, 2000)  # the end values hold beyond an audiogram's ends, which must not hide a slope
ENOUGH = f"{FEWEST_FREQUENCIES} thresholds that span {SPAN_HZ[0]} to {SPAN_HZ[1]} Hz"
NO_AUDIOGRAM = (
    f"These files hold no finished audiogram with {ENOUGH}. "
    "Finish the run with --resume, or name a file of audiograms too."
)
MOST_NAMED = 6


@dataclass
class Ear(Record):
    listener: str
    side: str
    thresholds_db_hl: dict[float, float]  # by frequency in Hz
    measurements: list[Measurement] = field(default_factory=list)
    visit: str = ""  # its date or number, if the listener has several
    no_response: bool = False  # at some frequency, whose threshold then stands as 120 dB HL

    @classmethod
    def standard(cls, name: str) -> "Ear":
        frequencies_hz, levels_db_hl = (values.tolist() for values in as_thresholds(name))
        return cls(name.upper(), "unspecified", dict(zip(frequencies_hz, levels_db_hl, strict=True)))

    @property
    def name(self) -> str:
        return ear_name(self.listener, self.side, self.visit)

    def _rows(self) -> Sequence[dict[str, object]]:
        thresholds = {f"db_hl_at_{hz:g}_hz": level for hz, level in self.thresholds_db_hl.items()}
        names = {"listener": self.listener, "ear": self.side, "visit": self.visit}
        return [{**names, **thresholds, "no_response": self.no_response, "srts": len(self.measurements)}]


class _Read(NamedTuple):
    ear: Ear
    labels: Sequence[str] = ()  # of its visit
    better: bool = True
    unchosen: Sequence[tuple[str, str]] = ()  # the listener's other visits


@checked
def read_ears(
    sources: "Source | Sequence[Source]",
    srts: str | Path | Sequence[str | Path] = (),
    *,
    codes: Mapping[str, str] | None = None,
    visit: str = "all",
    listener_column: str | None = None,
    sheet: str | None = None,
    reading: Reading | str | Path | None = None,
) -> Records[Ear]:
    """Read audiograms, and give each ear the SRTs that were measured in it.

    Parameters
    ----------
    sources : str, path, data frame, or a list of these
        Names of standard audiograms, files or frames of audiograms, or logs and their folders. Logs
        bring their own SRTs.
    srts : path or list of paths
        Tables of SRTs, as for `read_measurements`.
    codes : dict, optional
        What special cells mean, as in {"999": "no-response"}.
    visit : {"all", "first", "last"}
    listener_column, sheet : str, optional
        Which column names the listener, and which sheet of a workbook to read.
    reading : Reading or path, optional
        What the columns of the audiograms and the SRTs mean, or a map that says so.

    Returns
    -------
    list of Ear
        Each has `listener`, `side`, `thresholds_db_hl` by frequency in Hz, and `measurements`.

    Examples
    --------
    >>> from hearsteer import speech
    >>> speech.read_ears(["N3", "S2"]).to_frame()["db_hl_at_1000_hz"].tolist()
    [40.0, 25.0]
    """
    options = {"codes": codes, "visit": visit, "sheet": sheet}
    tables = [srts] if isinstance(srts, str | os.PathLike) else srts
    named = Reading({"listener": listener_column} if listener_column else {})
    of_audiograms, of_srts = split_reading(as_reading(reading).overridden(named), tables)
    found, logs = _read(
        sources if isinstance(sources, list | tuple) else [sources], options | {"reading": of_audiograms}
    )
    _hand_out(found, read_measurements([*logs, *tables], reading=of_srts), one_visit=visit != "all")
    ears = Records(item.ear for item in found)
    warn_of_repeats(ear.measurements for ear in ears)
    _warn_of_bounds(ears)
    return ears


def read_ear(source: str | Path, listener: str | None = None, side: str | None = None, **reading: Any) -> Ear:
    """The one ear that is meant, without its SRTs."""
    ears = [item.ear for item in _read([source], reading)[0]]
    chosen = [
        ear
        for ear in ears
        if same_listener(listener or ear.listener, ear.listener)
        and (not side or ear.side in (side, "unspecified"))
    ]
    if len(chosen) != 1:
        held = f"several such ears: {counted(chosen)}" if chosen else f"no such ear among its {counted(ears)}"
        raise InputError(
            f"{source} holds {held}. "
            "Pick one with --listener, --ear and --visit, or take all with `hearsteer speech predict`."
        )
    _warn_of_bounds(chosen)
    return chosen[0]


def counted(ears: Sequence[Ear]) -> str:
    """Their number, and the first few names."""
    names = "; ".join(ear.name for ear in ears[:MOST_NAMED])
    return f"{len(ears)} ({names}{'; …' if len(ears) > MOST_NAMED else ''})"


def sorted_sources(sources: Sequence[Any]) -> tuple[list[str], list[Any], list[File]]:
    """The names of standard audiograms, all else that holds audiograms, and the logs."""
    names, given, frames = [], [], []
    for source in sources:
        if isinstance(source, str) and source.upper() in STANDARD:
            names.append(source.upper())
        elif not isinstance(source, str | os.PathLike):
            frames.append(source)
        elif (path := Path(source)).exists():
            given.append(path)
        else:
            raise InputError(f"'{path}' is neither a file nor a standard audiogram ({', '.join(STANDARD)}).")
    paths = with_known_logs(given)
    others = frames + [path for path in paths if not is_log(path) or has_audiogram(path)]
    if not (names or others):
        raise InputError(NO_AUDIOGRAM)
    return names, others, list(filter(is_log, paths))


def _read(sources: Sequence[Any], reading: dict[str, Any]) -> tuple[list[_Read], list[File]]:
    """The ears, and the logs among the sources."""
    names, others, logs = sorted_sources(sources)
    found = [_Read(Ear.standard(name)) for name in names]
    if others:
        found += _single_ears(read_audiograms(others, **reading))
    if not found:
        raise InputError(NO_AUDIOGRAM)
    return found, logs


def visit_names(audiograms: Audiograms) -> list[str]:
    """Each audiogram's date or number, or nothing if it is its listener's only one."""
    in_all, so_far, visits = Counter(audiograms.listeners), Counter[str](), []
    for listener, date in zip(audiograms.listeners, audiograms.dates, strict=True):
        so_far[listener] += 1
        visits.append("" if in_all[listener] == 1 else date or f"visit {so_far[listener]}")
    return visits


def _single_ears(audiograms: Audiograms) -> list[_Read]:
    visits, labels = visit_names(audiograms), visit_labels(audiograms)
    ears, better, found = audiograms.ears("both"), audiograms.ears("better").names, []
    unchosen = defaultdict(list)
    for listener, date in audiograms.unchosen:
        unchosen[listener].append((listener, date))
    unheard = list(map(any, ears.no_response_at(audiograms.frequencies_hz.tolist()).tolist()))
    for index, (row, side) in enumerate(zip(ears.rows.tolist(), ears.names, strict=True)):
        thresholds = dict(zip(*(values.tolist() for values in ears.measured(index)), strict=True))
        if len(thresholds) >= FEWEST_FREQUENCIES and min(thresholds) <= SPAN_HZ[0] < SPAN_HZ[1] <= max(
            thresholds
        ):
            ear = Ear(audiograms.listeners[row], side, thresholds, [], visits[row], unheard[index])
            found.append(_Read(ear, labels[row], side == better[row], unchosen[ear.listener]))
    if few := len(ears) - len(found):
        logger.warning(f"Ears left out for want of {ENOUGH}: {few}.")
    return found


def _hand_out(found: list[_Read], srts: Sequence[Measured], one_visit: bool) -> None:
    """An SRT of both ears goes to the better one."""
    listeners, labels, unmatched = [item.ear.listener for item in found], [item.labels for item in found], []
    unchosen = [visit for item in found for visit in item.unchosen]
    for (listener, side, measurement), places in with_audiograms(
        srts, listeners, labels, one_visit, unchosen
    ):
        own = [found[place] for place in places]
        same = [item.ear for item in own if (item.better if side == "both" else item.ear.side == side)]
        matching = same or [item.ear for item in own if "unspecified" in (item.ear.side, side)]
        refuse_several(listener, side, len(matching))
        if matching:
            matching[0].measurements.append(measurement)
        else:
            unmatched.append(f"'{listener}' ({side})")
    if unmatched:
        logger.warning(
            f"SRTs left out for want of their audiogram: {len(unmatched)}, the first of {unmatched[0]}."
        )


def _warn_of_bounds(ears: Sequence[Ear]) -> None:
    if unheard := [ear for ear in ears if ear.no_response]:
        logger.warning(
            f"Ears with no response at some frequency: {counted(unheard)}. That counts as 120 dB HL, so a "
            "threshold that is predicted from the audiogram is an upper bound."
        )
