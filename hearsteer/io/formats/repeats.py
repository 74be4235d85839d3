"""Runs that two files both hold, as a file that grows and its earlier copy do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hearsteer.io.formats.imported import Imported
from hearsteer.io.ids import id_key
from hearsteer.io.tables import Table
from runner.errors import InputError

TELLING_TRIALS = 10  # two runs that begin at one time and with these trials are one


def refuse_repeated_runs(files: Sequence[Imported]) -> None:
    seen: dict[tuple, Imported] = {}
    for found in files if len(files) > 1 else ():
        for run in (*_runs(found, found.trials, TELLING_TRIALS), *_runs(found, found.tracks, 1)):
            if (first := seen.setdefault(run, found)) is not found:
                raise InputError(
                    f"{found.path} holds the same trials as {first.path}, in the run of {run[1]}. "
                    "Give each only once."
                )
    own = [found for found in files if found.program == "pychoacoustics" and found.tracks.rows]
    for means in (found for found in own if not any(found.tracks.texts("started"))):
        for blocks in (found for found in own if any(found.tracks.texts("started"))):
            if set(means.tracks.texts("listener")) & set(blocks.tracks.texts("listener")):
                raise InputError(
                    f"{means.path} holds means of blocks, and {blocks.path} the same listener's blocks. "
                    "Give only one of the two kinds."
                )


def _runs(found: Imported, table: Table, length: int) -> Iterator[tuple]:
    """Of those with a time of day: whose each is, when it began, and its first rows."""
    if "started" not in table:
        return
    names = sorted({"level", "correct", "threshold", *found.conditions})
    listeners = table.texts("listener") if "listener" in table else [""] * len(table.rows)
    columns = [table.texts(name) for name in names if name in table]
    runs: defaultdict[tuple, list] = defaultdict(list)
    for listener, started, *cells in zip(listeners, table.texts("started"), *columns, strict=True):
        if ":" in started and len(rows := runs[listener, started]) < length:
            rows.append(tuple(filter(None, cells)))
    for (listener, started), rows in runs.items():
        if len(rows) == length:
            yield id_key(listener), started, *rows
