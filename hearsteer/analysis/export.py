"""Trials and tracks in the layouts of other programs."""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from hearsteer.analysis import rows as tidy
from hearsteer.analysis.gathered import refuse_several
from hearsteer.analysis.pooling import doubts_about_edits
from hearsteer.analysis.sources import each_source, names_of, open_sources
from hearsteer.io.file_names import file_stems
from hearsteer.io.files import csv_text
from hearsteer.io.formats.imported import Imported, Row, comparable, right_and_wrong
from hearsteer.io.formats.reading import Reading, read_other
from hearsteer.io.formats.repeats import refuse_repeated_runs
from hearsteer.io.formats.unknown_columns import refuse_unknown
from hearsteer.io.ids import id_key
from hearsteer.io.records import rows_of
from hearsteer.io.tables import gc_paused
from hearsteer.logs.annotated import AnnotatedLog
from runner.errors import InputError
from runner.log.records import Prepared
from runner.trial import describe

logger = logging.getLogger("hearsteer")
MATLAB_NAME_CHARACTERS = 63


@dataclass
class Export:
    # Each source's trials by column. To save memory, a column that never varies has only one cell.
    parts: list[dict[str, list]] = field(default_factory=list)
    tracks: list[Row] = field(default_factory=list)
    conditions: dict[str, None] = field(default_factory=dict)  # the names of their fields, in order
    imported: list[Imported] = field(default_factory=list)

    @cached_property
    def trials(self) -> list[Row]:
        return [row for part in self.parts for row in rows_of(_filled(part, part))]

    def trials_by_source(self) -> Iterator[dict[str, list]]:
        """All with the same columns. There is at least one."""
        names = dict.fromkeys(name for part in [*self.parts, tidy.TRIAL_COLUMNS] for name in part)
        return (_filled(part, names) for part in self.parts or [{"trial": []}])

    def add(self, columns: dict[str, list]) -> None:
        if count := len(columns.get("trial", ())):
            alike = {name: cells[:1] for name, cells in columns.items() if cells.count(cells[0]) == count}
            self.parts.append(columns | alike | {"trial": columns["trial"]})

    def telling(self, rows: Sequence[Row]) -> list[str]:
        """The fields in which these rows differ."""
        return [name for name in self.conditions if len({row.get(name) for row in rows}) > 1]


def _filled(part: dict[str, list], names: Iterable[str]) -> dict[str, list]:
    columns = {name: part.get(name, [None]) for name in names}
    return {name: cells * len(part["trial"]) if len(cells) == 1 else cells for name, cells in columns.items()}


@gc_paused()
def collect(paths: Sequence[Path], listener: str | None = None, reading: Reading | None = None) -> Export:
    """A folder stands for all the logs in it."""
    export, reading = Export(), reading or Reading()
    runs = []
    for source in open_sources(paths, listener, reading) if reading.where else each_source(paths, listener):
        if isinstance(source, Path):
            _add_other(export, source, listener, reading)
        else:
            _add_log(export, source, reading)
            bare = replace(source, records=list(source.of_type(Prepared)))
            runs += [(bare, part) for part in range(len(source.studies))]
    for doubt in doubts_about_edits(runs):
        logger.warning(doubt)
    refuse_repeated_runs(export.imported)
    export.tracks += _tracks_once(export.imported)
    if (listener or reading.where) and not export.parts and not export.tracks:
        raise InputError(f"Nothing in {names_of(paths)} matches --listener and --where.")
    return export


def _add_log(export: Export, log: AnnotatedLog, reading: Reading) -> None:
    trials = tidy.trial_columns(log)
    export.add(tidy.as_columns(list(filter(reading.takes, rows_of(trials)))) if reading.where else trials)
    export.tracks += filter(reading.takes, tidy.track_rows(log))
    names = (name for study in log.studies for name in (*study.conditions[0], *study.stimulus.settings))
    columns = (f"stimulus_{name}" if f"stimulus_{name}" in trials else name for name in names)
    export.conditions |= dict.fromkeys(["study", "kind", "alternatives", *columns])


def _add_other(export: Export, path: Path, listener: str | None, reading: Reading) -> None:
    found = read_other(path, reading, listener)
    if found.trials.rows:
        right_and_wrong(found.counted())  # refuses what is no answer
    export.imported.append(found)
    if found.trials.rows:
        export.add(tidy.imported_trial_columns(found))
    export.conditions |= dict.fromkeys(found.conditions)


def _tracks_once(files: Sequence[Imported]) -> Iterator[Row]:
    """AFC writes each threshold into its protocol, and again into a result file."""

    def key(found: Imported, row: Row) -> tuple:
        fields = (row.get(name) for name in (*found.conditions, "threshold"))
        return id_key(row.get("listener") or ""), *(
            comparable(value) for value in fields if value is not None
        )

    tracks = [(found, row) for found in files for row in tidy.table_rows(found.tracks)]
    in_protocols = Counter(key(found, row) for found, row in tracks if found.is_afc_protocol)
    for found, row in tracks:
        if found.program == "AFC" and not found.is_afc_protocol and in_protocols[key(found, row)]:
            in_protocols[key(found, row)] -= 1
        else:
            yield row


def mat_bytes(export: Export) -> bytes:
    """The structs `trials` and `tracks`, with a column in each field, as `struct2table` takes them."""
    from scipy.io import savemat

    def struct(rows: Sequence[Row], least: Sequence[str]) -> dict:
        fields: dict = {}
        for name, cells in tidy.as_columns(rows, least).items():
            key = re.sub(r"\W", "_", name, flags=re.ASCII)[: MATLAB_NAME_CHARACTERS - 5]
            key = key if key[:1].isalpha() else f"x{key}"
            key = f"{key}_{len(fields)}" if key in fields else key
            if any(isinstance(cell, str) for cell in cells):
                fields[key] = np.array(["" if cell is None else str(cell) for cell in cells], object)
            else:
                fields[key] = np.array(cells, float)
        return fields

    content = io.BytesIO()
    structs = {
        "trials": struct(export.trials, tidy.TRIAL_COLUMNS),
        "tracks": struct(export.tracks, ["threshold"]),
    }
    savemat(content, structs, oned_as="column", long_field_names=True, do_compression=True)
    return content.getvalue()


def counts(export: Export) -> dict[tuple, list[tuple[float, int, int]]]:
    """For each condition, as (field, value) pairs: level, number correct and number presented."""
    rows = [
        row for row in export.trials if row["counted"] and row["level"] is not None and not row.get("catch")
    ]
    if not rows:
        raise InputError("There are no counted trials to export.")
    refuse_several({row["listener"] for row in rows if row.get("listener")})
    for source in export.imported:
        if (counted := source.counted()).rows:
            counted.select(~tidy.catch_trials(counted)).numbers("level")  # refuses a row without one
            refuse_unknown(source, counted)
    names = export.telling(rows)
    right: Counter = Counter()
    total: Counter = Counter()
    for row in rows:
        key = tuple((name, row.get(name)) for name in names), row["level"]
        is_count = row["correct"] is None
        if is_count and row.get("n_correct") is None:
            raise InputError(
                "This format counts right answers, and these are neither right nor wrong. Use csv."
            )
        right[key] += int(row["n_correct"] if is_count else row["correct"])
        total[key] += int(row["n_trials"]) if is_count else 1
    found: dict[tuple, list] = {condition: [] for condition, _ in total}
    for condition, level in sorted(total, key=lambda key: key[1]):
        found[condition].append((level, right[condition, level], total[condition, level]))
    return found


def psignifit_files(export: Export) -> dict[str, bytes]:
    """One table for each condition, by a name for its file."""
    tables = counts(export)
    stems = file_stems(describe({key: value for key, value in item if value is not None}) for item in tables)
    return {
        f"{stem}.csv": csv_text(["level", "n_correct", "n_trials"], rows).encode()
        for stem, rows in zip(stems, tables.values(), strict=True)
    }


def afc_bytes(export: Export) -> bytes:
    """Tracks as AFC's thresholds, or else trials as its constant stimuli. Field names stand for the units."""
    rows = export.tracks or export.trials
    refuse_several({row["listener"] for row in rows if row.get("listener")})
    if len(units := {row.get("unit") or "" for row in rows if row.get("counted", True)}) > 1:
        raise InputError(
            "An AFC file has one unit, and these rows have several. Choose with --where study=NAME."
        )
    unit = "".join(units)
    if export.tracks:
        counted = {row["study"] for row in export.trials if row["counted"] and row.get("study")}
        if others := counted - {row.get("study") for row in rows}:
            logger.warning(
                f"Only staircase thresholds are written, and so nothing of {', '.join(sorted(others))}. "
                "Export that with --where study=NAME."
            )
        names = export.telling(rows)
        # AFC's own mark for an aborted track looks like a threshold. MATLAB reads NaN.
        lines = [[*map(row.get, names), row.get("threshold"), row.get("sd")] for row in rows]
        body, start, end = ["".join(map(_afc_cell, line)) for line in lines], "%", ""
    else:
        found = counts(export)
        names = [name for name, _ in next(iter(found))]
        start, end = "% run#   track#", "   n.pres   n.correct"
        body = [
            f"{run}   1{''.join(map(_afc_cell, [*dict(condition).values(), level]))}   {total}   {right}"
            for run, (condition, levels) in enumerate(found.items(), 1)
            for level, right, total in levels
        ]
    parameters = "".join(f"   exppar{number}[{_one_word(name)}]" for number, name in enumerate(names, 1))
    return "\n".join([f"{start}{parameters}   expvar[{' '.join(unit.split())}]{end}", *body, ""]).encode()


def _afc_cell(value: object) -> str:
    return "   " + (
        "NaN" if value is None else _one_word(value) if isinstance(value, str) else f"{value:.8f}"
    )


def _one_word(text: str) -> str:
    return re.sub(r"[\s\[\]%]+", "_", text) or "_"
