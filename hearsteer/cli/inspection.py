"""What the readers make of a file, and the map that says so."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hearsteer.audiograms import headers
from hearsteer.audiograms.reader import read_unchecked
from hearsteer.ema.reading.labelled import READERS, read_labelled
from hearsteer.io.file_map import IGNORED, OPEN, Question, Reading, as_described, in_our_words
from hearsteer.io.formats import pychoacoustics
from hearsteer.io.formats.imported import LOG_COLUMNS, OWN_COLUMNS, right_and_wrong, values
from hearsteer.io.formats.reading import program_of, read_other
from hearsteer.io.formats.unknown_columns import refuse_unknown
from hearsteer.io.formats.visits import DATES, LABELS
from hearsteer.io.person import named_person, whose
from hearsteer.io.tables import Table, column_key, read_table
from hearsteer.logs.opening import is_log
from hearsteer.outcome import patients
from runner.errors import InputError

MOST_QUESTIONS = 10
_OF_TRIALS = {"correct", "n_correct", "target", *map(column_key, pychoacoustics.MARKS)}


@dataclass
class Inspection:
    kind: str
    columns: dict[str, str | None] = field(default_factory=dict)  # each with the name that it is read under
    person: str = ""  # a sentence
    listeners: dict[str, dict[str, int]] = field(default_factory=dict)  # what there is of each
    left_out: dict[str, int] = field(default_factory=dict)
    questions: list[str] = field(default_factory=list)
    problem: str | None = None  # why it cannot be read as it is


def inspect(path: Path, reading: Reading, kind: str | None = None) -> Inspection:
    """Columns that are asked about are set aside for now, so that the rest can be shown."""
    if path.is_file() and is_log(path):
        raise InputError(f"{path} is a log, which needs no map. `hearsteer results` shows what it holds.")
    if kind:
        return _inspect_as(kind, path, reading)
    found = _inspect_as(_kind_of(path, reading), path, reading)
    if found.problem and found.kind == "audiograms" and "threshold" in map(column_key, found.columns):
        other = _inspect_as("trials", path, reading)  # any task's thresholds may go by frequency
        return found if other.problem else other
    return found


def _inspect_as(kind: str, path: Path, reading: Reading) -> Inspection:
    questions, asked = list[str](), dict[str, str]()
    try:
        while True:
            try:
                found = KINDS[kind](path, reading.overridden(Reading(meanings=asked)))
                break
            except Question as question:
                if len(questions) == MOST_QUESTIONS or asked.keys() >= set(question.columns):
                    raise
                questions.append(str(question))
                asked |= dict.fromkeys(question.columns, IGNORED)
    except InputError as error:
        if not _is_table(path):
            raise
        found = Inspection(
            kind, dict.fromkeys(filter(None, _table(path, reading).columns)), problem=str(error)
        )
    said = {name: IGNORED for name, meaning in reading.meanings.items() if meaning == IGNORED}
    for name in found.columns:
        meanings = {column_key(key): value for key, value in (said | dict.fromkeys(asked, OPEN)).items()}
        ours = in_our_words([name], reading)[0]
        found.columns[name] = meanings.get(column_key(name), ours if ours != name else found.columns[name])
    return replace(found, questions=questions)


def map_of(found: Inspection, reading: Reading) -> Reading:
    meanings = {name: meaning for name, meaning in found.columns.items() if name and meaning}
    return replace(reading, columns={}, meanings=meanings) if found.columns else reading


def _is_table(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() not in (".xml", ".json", ".xpt") and not program_of(path)


def _table(path: Path, reading: Reading) -> Table:
    if path.suffix.lower() in READERS:
        return next(read_labelled([path], set()))[0]
    return read_table(path, sheet=reading.sheet, is_header=lambda row: bool(_kind_by(row, reading)))


def _kind_of(path: Path, reading: Reading) -> str:
    if not _is_table(path):
        return "trials" if path.is_file() and program_of(path) else "audiograms"
    is_labelled = path.suffix.lower() in READERS
    return "other" if is_labelled else _kind_by(_table(path, reading).columns, reading) or "other"


def _kind_by(header: list[str], reading: Reading) -> str | None:
    names = in_our_words(header, reading)
    keys = set(map(column_key, names))
    if keys & _OF_TRIALS or any(key.endswith(".intensity") for key in keys):
        return "trials"
    if {"wrs65", "wrs_max"}.intersection(map(patients.our_name, names)):
        return "patients"
    if headers.is_header(names):
        return "audiograms"
    return "trials" if keys & {"level", "threshold"} and sum(map(bool, names)) > 1 else None


def _audiograms(path: Path, reading: Reading) -> Inspection:
    read = read_unchecked(path, reading)
    counts = {kind: np.isfinite(levels).sum((1, 2)).tolist() for kind, levels in read.levels.items()}
    listeners: dict[str, Counter[str]] = {}
    for row, name in enumerate(read.listeners):
        own = {f"{kind} levels": count[row] for kind, count in counts.items()}
        listeners.setdefault(name, Counter()).update({"visits": 1} | own)
    return Inspection(
        "audiograms",
        {name: meaning for account in read.accounts for name, meaning in account.columns},
        " ".join(dict.fromkeys(account.person for account in read.accounts)),
        {name: dict(own) for name, own in listeners.items()},
        dict(read.left_out),
    )


def _trials(path: Path, reading: Reading) -> Inspection:
    read = read_other(path, reading)
    counted = read.counted()
    for table in (counted, read.tracks):
        refuse_unknown(read, table)
    listeners: dict[str, Counter[str]] = {}
    has_answers = "correct" in counted or "n_correct" in counted
    trials = np.add(*right_and_wrong(counted)).tolist() if has_answers and not read.is_exported_log else None
    for table, what, amounts in (
        (counted, "trials", trials or [1] * len(counted.rows)),
        (read.tracks, "thresholds", [int(cell is not None) for cell in values(read.tracks, "threshold")]),
    ):
        names = [name or path.stem for name in values(table, "listener")]
        for name, amount in zip(names, amounts, strict=True):
            listeners.setdefault(name, Counter())[what] += amount
        dates = ([str(cell or "")[:10] for cell in values(table, name)] for name in DATES)
        days = list(zip(*dates, *(values(table, name) for name in LABELS), strict=True))
        fields = list(zip(names, *(values(table, name) for name in read.conditions), strict=True))
        for noun, distinct in (("visits", set(zip(names, days, strict=True))), ("conditions", set(fields))):
            for name, count in Counter(item[0] for item in distinct).items():
                listeners[name][noun] = max(listeners[name][noun], count)
    ours = {column_key(theirs): name for name, theirs in read.sources.items()}
    known = {*OWN_COLUMNS, *LOG_COLUMNS, *map(column_key, read.conditions)} - set(
        map(column_key, read.sources)
    )
    columns = {
        name: ours.get(column_key(name), name if column_key(name) in known else None)
        for name in filter(None, read.header or dict.fromkeys(read.trials.columns + read.tracks.columns))
        if read.header or name not in read.sources
    }
    left_out = dict(read.left_out)
    if uncounted := len(read.trials.rows) - len(counted.rows):
        left_out["a trial that is void or not counted"] = uncounted
    if aborted := values(read.tracks, "threshold").count(None):
        left_out["a track without a threshold"] = aborted
    kind = "trials" if read.program == "table" else f"trials ({read.program})"
    return Inspection(
        kind, columns, read.person, {name: dict(own) for name, own in listeners.items()}, left_out
    )


def _patients(path: Path, reading: Reading) -> Inspection:
    read = patients.Patients(path, reading)
    meanings = read.understood(read.table) | ({} if read.person is None else {read.person: "listener"})
    columns = {name: meanings.get(place) for place, name in enumerate(read.header) if name}
    listeners = {name: {"rows": count} for name, count in Counter(read.names).items()}
    left_out = {"a row of units, a summary or a row without an ID": read.dropped} if read.dropped else {}
    return Inspection("patients", columns, read.whose, listeners, left_out)


def _other(path: Path, reading: Reading) -> Inspection:
    """Such as ratings, whose columns the command is told."""
    own = _table(path, reading)
    table = as_described(own, reading)
    place = named_person(table)
    columns = {name: "listener" if at == place else None for at, name in enumerate(own.columns) if name}
    if place is None:
        return Inspection("other", columns, "No column has a usual name for the listener.")
    listeners = {name: {"rows": count} for name, count in Counter(table.cells(place)).items()}
    left_out = {"a row without an ID": listeners.pop("")["rows"]} if "" in listeners else {}
    return Inspection(
        "other", columns, whose([*own.columns, "listener"][min(place, len(own.columns))]), listeners, left_out
    )


KINDS: dict[str, Callable[[Path, Reading], Inspection]] = {
    "audiograms": _audiograms,
    "trials": _trials,
    "patients": _patients,
    "other": _other,
}
