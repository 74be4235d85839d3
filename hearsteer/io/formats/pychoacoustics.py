"""Reads the tables of pychoacoustics' adaptive paradigms: thresholds, or single trials."""

import itertools
import math
import re
from collections import Counter
from pathlib import Path

from hearsteer.io.formats.imported import GEOMETRIC, Imported, Row, field_name, tabulate, values
from hearsteer.io.tables import Table, column_key
from runner.errors import InputError

MARKS = ("experimentLabel", "paradigm")
_OF_A_BLOCK = ("listener", "session", "date", "time", "block")
_USUAL = re.compile(
    r"|adaptive_difference|response|threshold(_(arithmetic|geometric|track).*)?|sd(_track\d+)?"
    r"|se(_track\d+)?|slope|lapse|paradigm|condition|listener"
    r"|session|experiment_?(label)?|date|time|duration|block"
)


def read(path: Path, table: Table) -> Imported:
    keys = list(map(column_key, table.columns))
    # A processed table has a row for each condition, and so no sessions or blocks.
    places = (table.texts(name) if name in table else [""] * len(table.rows) for name in _OF_A_BLOCK)
    blocks = list(zip(*places, strict=True))
    # A parameter holds for a whole block. Other columns describe single trials.
    parameters = [
        name
        for place, name in enumerate(table.columns)
        if not _USUAL.fullmatch(keys[place])
        and (
            place > keys.index("paradigm")
            or len(set(zip(blocks, table.cells(place), strict=True))) == len(set(blocks)) < len(blocks)
            # With a row for each block, a result differs in most, and a parameter comes again.
            or 2 * len(set(table.cells(place))) <= len(set(blocks)) == len(blocks)
        )
    ]
    names = {
        "listener": "listener",
        "experiment": "experiment",
        "condition": "condition",
        "method": "paradigm",
    }
    names |= {field_name(name): name for name in parameters}
    # Another paradigm tracks another percentage, and a session's number serves for comparing visits.
    apart = {"experiment_label": "experimentLabel", "paradigm": "paradigm"}
    names |= apart | ({"visit": "session"} if all(block[1] for block in blocks) else {})
    columns = {name: values(table, source) for name, source in names.items()}
    shared: list[Row] = []
    runs = {block: run for run, block in enumerate(dict.fromkeys(blocks), 1)}
    numbers = Counter[tuple]()
    for place, block in enumerate(blocks):
        numbers[block] += 1
        row = {name: cells[place] for name, cells in columns.items()}
        # The date's order follows the lab's locale, so it stays as it is.
        shared.append(
            row | {"started": f"{block[2]} {block[3]}".strip(), "run": runs[block], "trial": numbers[block]}
        )

    trials: list[tuple[int, Row]] = []
    tracks: list[tuple[int, Row]] = []
    left_out = Counter[str]()
    conditions = ["experiment", "condition", *apart, *map(field_name, parameters)]
    thresholds = [key for key in keys if re.fullmatch(r"threshold(_[a-z]+)?(_track\d+)?", key)]
    if "adaptive_difference" in table:
        cells = zip(table.texts("adaptive_difference"), table.texts("response"), strict=True)
        whole = [all(pair) for pair in cells]
        left_out.update("a row without a level or an answer" for is_whole in whole if not is_whole)
        table, shared = table.select(whole), list(itertools.compress(shared, whole))
        answers = zip(
            table.numbers("adaptive_difference").tolist(), table.flags("response").tolist(), strict=True
        )
        for line, row, (level, correct) in zip(table.lines, shared, answers, strict=True):
            trials.append((line, row | {"level": level, "correct": correct}))
    elif not thresholds:
        raise InputError(
            f"{path} is from a paradigm of pychoacoustics that has no adaptive level or threshold."
        )
    for key in thresholds if not trials else ():
        suffix = "".join(re.findall(r"_track\d+", key))
        found = zip(table.numbers(key, missing_ok=True).tolist(), values(table, f"SD{suffix}"), strict=True)
        for line, row, (threshold, sd) in zip(table.lines, shared, found, strict=True):
            missing = math.isnan(threshold)
            track = {name: value for name, value in row.items() if name != "trial"}
            track |= {"method": f"{row['method']}{GEOMETRIC}"} if "geometric" in key else {}
            track |= {"interleaved_track": suffix.removeprefix("_track")} if suffix else {}
            tracks.append(
                (line, track | {"threshold": None if missing else threshold, "sd": sd, "aborted": missing})
            )
    conditions += ["interleaved_track"] if len(thresholds) > 1 else []
    return Imported(
        path, "pychoacoustics", tabulate(path, trials), tabulate(path, tracks), conditions, left_out
    )
