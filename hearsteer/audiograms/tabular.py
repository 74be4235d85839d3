"""Audiograms from a table, wide or long. Every other format is first made into such a table."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms import cells, headers, titles
from hearsteer.audiograms.collection import EARS, KINDS, NO_RESPONSE_DB, Account, Audiograms
from hearsteer.audiograms.layout import find_layout
from hearsteer.audiograms.rows import AIR, Rows
from hearsteer.audiograms.tick_boxes import with_no_response
from hearsteer.audiograms.unknown_columns import refuse_unknown
from hearsteer.io.ages import carried_ages, is_age
from hearsteer.io.file_map import Reading, as_described
from hearsteer.io.person import whose
from hearsteer.io.tables import Table, column_key, gc_paused, parse_number
from runner.errors import InputError

MOST_FREQUENCIES, MOST_LEVELS = 200, 60_000_000
ROWS_FOR_SIGN = 200


@gc_paused()
def from_table(table: Table, codes: Mapping[str, str], reading: Reading | None = None) -> Audiograms:
    own = titles.with_grouped_names(table)
    _refuse_relabelled_ears(own, reading or Reading())
    table = as_described(own, reading or Reading())
    layout = find_layout(table)
    table = with_no_response(table, layout.no_response)
    rows = Rows(table, layout)
    refuse_unknown(rows)
    known = cells.NHANES_CODES if any(map(headers.is_nhanes, layout.names)) else {}
    meanings = cells.Codes({**known, **codes})
    _refuse_negated(rows)
    levels = _levels(rows, meanings)
    rows.leave_out(np.logical_and.reduce([np.isnan(one) for one in levels.values()]), "no level was measured")
    audiogram, first_rows = rows.audiogram_of_each()

    if "frequency" in layout.roles:
        _refuse_many_repeats(rows, audiogram)

    frequencies = _frequencies(rows, len(first_rows))
    found, unheard = _placed(rows, levels, meanings, audiogram, frequencies)
    silent = {kind: np.isinf(values) for kind, values in found.items()}
    for kind, values in found.items():
        values[silent[kind]] = NO_RESPONSE_DB
    bounded = silent["air"] & (unheard < NO_RESPONSE_DB)
    lowest = np.where(bounded, unheard, found["air"]) if bounded.any() else None
    others = [place for place in layout.others if place not in rows.kind_columns]
    details = replace(
        table,
        columns=[layout.names[place] for place in others],
        rows=[[table.rows[row][place] for place in others] for row in first_rows],
        lines=[table.lines[row] for row in first_rows],
    )
    for column in (column for column, name in enumerate(details.columns) if is_age(name)):
        ages = carried_ages(rows.listeners, rows.dates, table.cells(others[column]))
        for detail, row in zip(details.rows, first_rows, strict=True):
            detail[column] = ages[row]
    listeners, dates = [rows.listeners[row] for row in first_rows], [rows.dates[row] for row in first_rows]
    listener = layout.roles.get("listener")
    account = Account(
        whose(
            None if listener is None else [*own.columns, *table.columns[len(own.columns) :]][listener],
            rows.stand_in,
        ),
        bool(rows.stand_in),
        _meanings(own, rows),
    )
    return Audiograms(
        listeners, dates, frequencies, found, silent, details, rows.left_out, lowest, accounts=[account]
    )


def _meanings(own: Table, rows: Rows) -> list[tuple[str, str | None]]:
    """Each of the file's columns, with the name that it is read under."""
    layout = rows.layout
    headings = headers.read_headings(layout.names)  # without what a title adds, which is one file's
    meanings = {place: role for role, place in layout.roles.items()}
    meanings |= {place: heading.name for place in layout.levels if (heading := headings[place])}
    meanings |= {place: layout.names[place] for place in rows.kind_columns}
    for box, marked in layout.no_response.items():
        if marked:
            meanings[box] = f"{meanings[marked[0]]}_no_response"
    for role in ("status", "aided"):  # each name has its own sense
        if (place := layout.roles.get(role)) is not None:
            meanings[place] = layout.names[place]
    return [(name, meanings.get(place)) for place, name in enumerate(own.columns)]


def _frequencies(rows: Rows, audiograms: int) -> NDArray:
    named_hz = {heading.frequency_hz for heading in rows.layout.levels.values() if heading.frequency_hz}
    frequencies = np.unique(list(named_hz) or rows.frequencies_hz[rows.kept]).astype(float)
    if len(frequencies) > MOST_FREQUENCIES or audiograms * len(EARS) * len(frequencies) > MOST_LEVELS:
        raise InputError(
            f"{rows.table.source} has {audiograms:,} audiograms on {len(frequencies):,} frequencies. The "
            f"limit is {MOST_FREQUENCIES} frequencies, and {MOST_LEVELS // len(EARS):,} for the product."
        )
    return frequencies


def _placed(
    rows: Rows, levels: dict[int, NDArray], codes: cells.Codes, audiogram: NDArray, frequencies: NDArray
) -> tuple[dict[str, NDArray], NDArray]:
    """Each kind's levels, shaped (audiogram, ear, frequency), and the air levels that went unheard."""
    shape = (audiogram[rows.kept].max(initial=-1) + 1, len(EARS), len(frequencies))
    found, unheard, given = {"air": np.full(shape, np.nan)}, np.full(shape, np.nan), 0
    for masked, (place, heading) in itertools.product((False, True), rows.layout.levels.items()):
        use = rows.kept & ~np.isnan(levels[place]) & ((rows.masked | heading.masked) == masked)
        ears = np.full(len(use), EARS.index(heading.ear)) if heading.ear else rows.ears
        column = np.searchsorted(frequencies, rows.frequencies_hz + (heading.frequency_hz or 0))
        kinds = _kinds(rows, heading)
        for kind in np.unique(kinds[use]):
            if KINDS[kind] not in found:
                found[KINDS[kind]] = np.full(shape, np.nan)
            these = use & (kinds == kind)  # the later wins, and the masked come last
            found[KINDS[kind]][audiogram[these], ears[these], column[these]] = levels[place][these]
        marked = np.flatnonzero(use & (kinds == AIR) & np.isinf(levels[place]))
        texts = [rows.table.rows[row][place] for row in marked.tolist()]
        named = {text: codes.unheard_level(text) for text in set(texts)}
        unheard[audiogram[marked], ears[marked], column[marked]] = [named[text] for text in texts]
        given += int(use.sum())
    replaced = given - sum(int((~np.isnan(values)).sum()) for values in found.values())
    if replaced and "frequency" in rows.layout.roles:
        rows.left_out["replaced by a masked or later level at the same frequency"] += replaced
    return found, unheard


def _refuse_many_repeats(rows: Rows, audiogram: NDArray) -> None:
    """A retest is usual. Whole curves given twice are visits or kinds that nothing known tells apart."""
    points = np.column_stack([audiogram, rows.ears, rows.kinds, rows.masked, rows.frequencies_hz])[rows.kept]
    order = np.lexsort(points.T)
    again = np.sort(order[1:][(points[order[1:]] == points[order[:-1]]).all(1)])
    repeats, totals = (
        np.bincount(audiogram[rows.kept][which], minlength=len(points)) for which in (again, order)
    )
    crowded = (repeats > 2) & (3 * repeats > totals)
    for point in again[crowded[audiogram[rows.kept][again]]][:1]:
        raise rows.table.error(
            int(np.flatnonzero(rows.kept)[point]),
            rows.layout.names[rows.layout.roles["frequency"]],
            "this listener's frequencies come again. Tell the rows apart by a column 'date', 'ear' or "
            "'conduction'",
        )


def _kinds(rows: Rows, heading: headers.Heading) -> NDArray:
    """Air only where neither the column nor the row says otherwise."""
    kind = KINDS.index(heading.kind or "air")
    return rows.kinds if kind == AIR else np.full(len(rows.kinds), kind)


def _refuse_negated(rows: Rows) -> None:
    """Some clinics write a loss of 30 dB as -30, which would pass for very good hearing."""
    first = itertools.islice(itertools.compress(rows.table.rows, rows.kept), ROWS_FOR_SIGN)
    numbers = [parse_number(row[place]) for row in first for place in rows.layout.levels]
    levels = [level for level in numbers if level is not None]
    # One value alone, such as -99, is a code.
    low = [level for level in levels if level < cells.LOWEST_USUAL_DB]
    if len(set(low)) > 1 and 2 * len(low) > len(levels) and max(levels) <= -cells.LOWEST_USUAL_DB:
        raise InputError(
            f"{rows.table.source}: most levels lie under {cells.LOWEST_USUAL_DB} dB HL, as if losses were "
            "written with a minus. Write a loss of 30 dB as 30."
        )


def _levels(rows: Rows, codes: cells.Codes) -> dict[int, NDArray]:
    table, names, levels = rows.table, rows.layout.names, {}
    kept = table.select(rows.kept & ~rows.silent)
    columns = np.array(kept.rows, object).reshape(-1, len(names)).T
    for place, heading in rows.layout.levels.items():
        texts = columns[place].tolist()
        meanings = {}
        for text in dict.fromkeys(texts):
            try:
                meanings[text] = codes.level(text, cells.HIGHEST_DB)
            except ValueError:
                meanings[text] = _discomfort_level(rows, kept, place, heading, text, codes)
        levels[place] = np.where(rows.silent, np.inf, np.nan)
        levels[place][rows.kept & ~rows.silent] = list(map(meanings.__getitem__, texts))
    if (code := codes.suspect(np.concatenate(list(levels.values())))) is not None:
        place = next(place for place, values in levels.items() if code in values)
        problem = f"{code:g} looks like a code, since most levels go in steps of 5 dB. "
        problem += f"{cells.remedy(f'{code:g}')}, or keep it with --code '{code:g}=level'"
        raise table.error(int(np.argmax(levels[place] == code)), names[place], problem)
    return levels


def _discomfort_level(
    rows: Rows, kept: Table, place: int, heading: headers.Heading, text: str, codes: cells.Codes
) -> float:
    """Only discomfort may lie above the highest threshold. Any other such cell is refused here."""
    holding = np.array([row[place] == text for row in kept.rows])
    other = holding & (_kinds(rows, heading)[rows.kept & ~rows.silent] != KINDS.index("discomfort"))
    try:
        return codes.level(text, cells.HIGHEST_DB if other.any() else cells.HIGHEST_DISCOMFORT_DB)
    except ValueError as error:
        row = int(np.argmax(other if other.any() else holding))
        raise kept.error(row, rows.layout.names[place], str(error)) from None


def _refuse_relabelled_ears(table: Table, reading: Reading) -> None:
    for name, ear in reading.constants.items():
        if column_key(name) == "ear":
            own = as_described(table, replace(reading, constants={}))
            if "ear" in own and {"left", "right"} <= {
                headers.EAR_WORDS.get(one.casefold()) for one in own.texts("ear")
            }:
                raise InputError(
                    f"{table.source} names both ears, so --set {name}={ear} would rename one. To choose an "
                    "ear, use --where. If the option is for a table of SRTs, give that a column 'ear'."
                )
