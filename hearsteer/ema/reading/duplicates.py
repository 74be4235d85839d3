"""Reports held twice, in a backup, in two formats or in a later export, would count double."""

import re
from collections import Counter

from hearsteer.ema.reading.labels import label_key
from hearsteer.ema.reading.sources import PLACES, Source
from hearsteer.ema.settings import Settings
from hearsteer.io.dates import read_dates
from hearsteer.io.tables import Table, column_key
from runner.errors import InputError

FEWEST_ROWS = 10  # shorter tables may agree by chance
NEARLY_ALL = 0.9
_TIME = re.compile(r".*\d\d?:\d\d.*|\d{10}(\d{3})?")  # of day, or since 1970
_DAY = re.compile(r"\d{1,4}[./-]\w{1,3}[./-]\d{2,4}|1\d{9}(\d{3})?$")
ROWS_FOR_TIMES = 200


def drop_repeats(source: Source, settings: Settings) -> int:
    """Leaves each report in the first table that holds it. Returns how many went."""
    tables = source.tables
    if len(tables) < 2 or not (stamps := _stamps(tables, settings)):
        return 0
    is_timed = bool(_TIME.fullmatch(tables[0].texts(stamps[0])[0])) if tables[0].rows else False
    said = [name for name in settings.columns if name[0] != "@"]
    places = [name for name in settings.columns if name[0] == "@"]
    seen: dict[tuple, tuple[tuple, tuple, str]] = {}
    before = sum(len(table.rows) for table in tables)
    for index, table in enumerate(tables):
        keys = _plain_rows(table, [settings.participant, *stamps])
        if len(set(keys)) < NEARLY_ALL * len(keys):  # nothing tells its reports apart
            continue
        rows = list(zip(keys, _plain_rows(table, said), _plain_rows(table, places), strict=True))
        met = [key in seen for key in keys]
        same = [key in seen and seen[key][0] == content for key, content, _ in rows]
        # One file may hold a day's morning and another its evening. Those agree only by chance.
        if is_timed or (sum(same) >= max(FEWEST_ROWS, NEARLY_ALL * sum(met))):
            for row, (key, _, place) in enumerate(rows):
                if same[row] and seen[key][1] != place:
                    problem = (
                        f"{seen[key][2]} has this report too, under another {' or '.join(places)}. Keep one"
                    )
                    raise table.error(row, stamps[0], problem)
            tables[index] = table.select([not is_same for is_same in same])
        for key, content, place in rows:
            seen.setdefault(key, (content, place, table.source))
    return before - sum(len(table.rows) for table in tables)


def drop_doubled_rows(source: Source, settings: Settings) -> int:
    """Within one table, as after an upload was repeated or an export pasted twice. Returns how many went."""
    before = sum(len(table.rows) for table in source.tables)
    analysed = [name for name in settings.columns if name[0] != "@"]
    for index, table in enumerate(source.tables):
        if not (stamps := _moments(table, settings)):
            continue
        owners = [name for name in (settings.participant, *PLACES) if name in table]
        keys = zip(_plain_rows(table, owners), *map(table.cells, stamps), strict=True)
        first: dict[tuple, tuple] = {}
        same, met = [], 0
        for key, content in zip(keys, _plain_rows(table, analysed), strict=True):
            is_met = key in first and all(key[1:])
            met += is_met
            same.append(first.setdefault(key, content) == content and is_met)
        # Several ratings may share the time of their session. Those agree only by chance.
        if sum(same) >= NEARLY_ALL * met:
            source.tables[index] = table.select([not is_same for is_same in same])
    return before - sum(len(table.rows) for table in source.tables)


def _moments(table: Table, settings: Settings) -> list[int]:
    """The places of the columns that together give each report's day and time, or else none."""
    analysed, places, dated, timed = set(map(column_key, settings.columns)), [], False, False
    for place, name in enumerate(table.columns):
        cells = [row[place] for row in table.rows[:ROWS_FOR_TIMES] if row[place]]
        if cells and column_key(name) not in analysed:
            has_day = all(map(_DAY.match, cells))
            has_time = all(map(_TIME.fullmatch, cells)) and not all("00:00:00" in cell for cell in cells)
            if (has_day or has_time) and (not has_time or len(set(cells)) > 1):
                places.append(place)
                dated, timed = dated or has_day, timed or has_time
    return places if dated and timed else []


def _stamps(tables: list[Table], settings: Settings) -> list[str]:
    """The columns that tell one person's reports apart: their times, or else all that are not analysed."""
    counts = Counter(column_key(name) for table in tables for name in table.columns)
    shared = [key for key, count in counts.items() if key and count == len(tables)]
    others = [key for key in shared if key not in (*map(column_key, settings.columns), *PLACES)]
    longest = max(tables, key=lambda table: len(table.rows))
    cells = {key: set(longest.texts(key)) for key in others}
    return [key for key in others if len(cells[key]) > 1 and all(map(_TIME.fullmatch, cells[key]))] or others


def _plain_rows(table: Table, names: list[str]) -> list[tuple]:
    """Whatever the spelling of labels and dates."""
    columns = []
    for cells in (table.texts(name) for name in names if name in table):
        plain = {cell: label_key(cell) for cell in set(cells)} | read_dates(cells)
        columns.append([plain[cell] for cell in cells])
    return list(zip(*columns, strict=True)) or [()] * len(table.rows)


def refuse_copies(tables: list[Table], settings: Settings) -> None:
    """Those whose reports nothing identifies, or that the files' names would make two people's."""
    if len(long := [table for table in tables if len(table.rows) >= FEWEST_ROWS]) > 1:
        _refuse_equal(long, settings)
        _refuse_contained(long)


def _refuse_equal(tables: list[Table], settings: Settings) -> None:
    """In the columns that are analysed, since another format may spell the others differently."""
    seen: dict[tuple, Table] = {}
    for table in tables:
        columns = (table.texts(name) for name in settings.columns if name in table and name[0] != "@")
        rows = tuple(zip(*columns, strict=True))
        if len(set(rows)) >= FEWEST_ROWS // 2 and (first := seen.setdefault(rows, table)) is not table:
            raise InputError(f"{table.source} holds the same reports as {first.source}. Keep one of them.")


def _refuse_contained(tables: list[Table]) -> None:
    """Only where something, such as a time, tells each report from the others in its table."""
    holders: dict[tuple, str] = {}
    for table in sorted(tables, key=lambda table: -len(table.rows)):
        own = [place for place, name in enumerate(table.columns) if name not in PLACES]
        rows = set(zip(*map(table.cells, own), strict=True))
        if len(rows) == len(table.rows):
            first, *others = {holders.setdefault(row, table.source) for row in rows}
            if first != table.source and not others:
                raise InputError(f"All reports in {table.source} are in {first} too. Keep only that one.")
