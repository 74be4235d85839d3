"""Which visit each row of a table belongs to, for comparing visits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hearsteer.io.dates import read_dates
from hearsteer.io.formats.imported import Imported, comparable, values
from hearsteer.io.ids import id_key
from hearsteer.io.tables import Table
from hearsteer.io.wording import first_few
from runner.errors import InputError

LABELS = ("visit", "session", "day")
DATES = ("started", "date", "datum")


def with_visits(files: Sequence[Imported]) -> tuple[list[Imported], list[str]]:
    """With the column `visit`, from the first column that tells a listener's rows apart. Also warnings."""
    tables = [table for found in files for table in (found.trials, found.tracks) if table.rows]
    listeners = [list(map(id_key, table.texts("listener"))) for table in tables]
    for name in (name for name in (*LABELS, *DATES) if all(name in table for table in tables)):
        marks = [_marks(table, name) for table in tables]
        seen = {pair for columns in zip(listeners, marks, strict=True) for pair in zip(*columns, strict=True)}
        if len(seen) > len({listener for listener, _ in seen}):
            break
    else:
        raise InputError(
            f"--by-visit needs a column that tells a listener's visits apart, and {files[0].path} has none. "
            "Name it with --column visit=NAME."
        )
    counts = dict[str, int]()
    if name in DATES:
        numbers = {}
        for listener, mark in sorted(seen):
            counts[listener] = counts.get(listener, 0) + 1
            numbers[listener, mark] = str(counts[listener])
        for table, *columns in zip(tables, listeners, marks, strict=True):
            _refuse_repeats(table, list(zip(*columns, strict=True)))
        marks = [
            [numbers[pair] for pair in zip(*columns, strict=True)]
            for columns in zip(listeners, marks, strict=True)
        ]
    visits = iter(marks)

    def marked(table: Table) -> Table:
        return table.with_column("visit", next(visits)) if table.rows else table

    spelt = {id_key(listener): listener for found in files for listener in found.listeners}
    return [
        replace(found, trials=marked(found.trials), tracks=marked(found.tracks)) for found in files
    ], uneven_counts({spelt.get(key, key): count for key, count in counts.items()})


def uneven_counts(counts: Mapping[str, int]) -> list[str]:
    """A warning, where visits are numbered by counting each listener's."""
    often = Counter(counts.values())
    usual = max(often, key=lambda count: (often[count], count), default=0)
    others = [f"{listener} ({count})" for listener, count in counts.items() if count != usual]
    text = (
        f"Each listener's visits are numbered as they came. Most have {usual}, but not {first_few(others)}. "
        "If one was missed or repeated, the later ones are compared with the wrong visit of the others. "
        "A table with a column 'visit' settles it."
    )
    return [text] if others else []


def _refuse_repeats(table: Table, runs: Sequence[tuple[str, str]]) -> None:
    """The log after an excluded one may be its repeat or the next visit, and an export does not say."""
    if "excluded_reason" not in table:
        return
    kept = {run for run, reason in zip(runs, table.texts("excluded_reason"), strict=True) if not reason}
    for listener, mark in sorted(set(runs) - kept):
        if any(other == listener and later > mark for other, later in kept):
            raise table.error(
                runs.index((listener, mark)),
                "excluded_reason",
                "this run is excluded, and the next may be its repeat or another visit. Give the logs "
                "themselves, or add a column 'visit'",
            )


def _marks(table: Table, name: str) -> list[str]:
    """A date's mark sorts by time. It is the day, but in our own exports the log."""
    texts = table.texts(name)
    if "" in texts:
        raise table.error(texts.index(""), name, "it is empty, so the row's visit is not known")
    if name in LABELS:
        return [str(comparable(cell)) for cell in values(table, name)]
    moments = read_dates(texts)
    for text in (text for text in dict.fromkeys(texts) if text not in moments):
        raise table.error(texts.index(text), name, f"'{text[:40]}' is no clear date. Write it as 2024-03-14")
    is_ours = "part" in table and "kind" in table
    marks = {text: (moment if is_ours else moment.date()).isoformat() for text, moment in moments.items()}
    return [marks[text] for text in texts]
