"""Reads psylab's psydat files: version 3, and the older layouts."""

import contextlib
import re
from collections import Counter
from datetime import datetime
from pathlib import Path

from hearsteer.io.formats.imported import (
    Imported,
    Lines,
    Row,
    agreed_units,
    costing_one_entry,
    entries,
    field_name,
    numbered_lines,
    numbers_in,
    tabulate,
)
from runner.errors import InputError

ENTRY = re.compile(r"^(?:##\w*## +|%%)(\S+) (.{1,100}?) (\d+-\S+-\d+__[\d:]+)(.*)", re.MULTILINE)
_DETAIL = re.compile(r"(?:%%-+ *|(?= *PAR) *)([A-Z]+)\d*:(.*)")
_NUMBER = r"[+-]?\d+[.,]\d+"
_PARAMETER = re.compile(rf"(.+?) +({_NUMBER})( .*|)")
_WHOLE_PARAMETER = re.compile(r"(.+) +([+-]?\d+)( .*|)")  # a name may hold a whole number too
_THRESHOLD = re.compile(rf".+? +((?:(?:{_NUMBER}|NaN) +){{3}}(?:{_NUMBER}|NaN))(.*)")
_PROPORTION = re.compile(rf".+? +({_NUMBER})(.*?) prob_correct +({_NUMBER})")
MOST_RESULT_CHARACTERS = 500
Rows = list[tuple[int, Row]]  # each with its line


def read(path: Path) -> Imported:
    trials: Rows = []
    tracks: Rows = []
    units, left_out = list[tuple[str, str]](), Counter[str]()
    for run, lines in enumerate(entries(path, numbered_lines(path), ENTRY.match), 1):
        with costing_one_entry(path, left_out):
            parameters, own_trials, own_tracks = _entry(path, run, lines, left_out)
            units += parameters.items()
            trials += own_trials
            tracks += own_tracks
    if any("n_trials" in row for _, row in trials):
        for _, row in trials:
            row.update({"n_correct": row.pop("correct"), "n_trials": 1} if "correct" in row else {})
    tables = tabulate(path, trials), tabulate(path, tracks)
    conditions = ["experiment", *dict(units), *(["up_down_rule"] if "up_down_rule" in tables[1] else [])]
    return Imported(path, "psylab", *tables, conditions, left_out, units=agreed_units(units))


def _entry(path: Path, run: int, lines: Lines, left_out: Counter[str]) -> tuple[dict[str, str], Rows, Rows]:
    """Its parameters' units, its trials, and its threshold."""
    (first, heading), *body = lines
    experiment, listener, started, rest = ENTRY.findall(heading)[0]
    with contextlib.suppress(ValueError):  # the month's name may not be English
        started = datetime.strptime(started, "%d-%b-%Y__%H:%M:%S").isoformat()
    shared: Row = {"listener": listener, "experiment": experiment, "started": started, "run": run}
    details: dict[str, tuple[int, list[str]]] = {}
    results, parameters = [], {}
    for line, text in [(first, rest), *body]:
        if not (detail := _DETAIL.match(text)):
            results += [(line, text)] if line != first and text[0] not in "#%" else []
        elif detail[1] not in ("PAR", "ADAPT", "VAL", "CONST"):
            raise InputError(f"{path}, line {line}: an entry with '{detail[1]}', which is not known.")
        elif detail[1] != "PAR":
            details[detail[1]] = line, detail[2].split()
        elif parameter := _parameter(detail[2].strip()[:MOST_RESULT_CHARACTERS]):
            name = field_name(parameter[1])
            parameters[name] = parameter[3].strip()
            shared[name] = f"{numbers_in(path, line, [parameter[2]])[0]:.15g}"
        else:
            raise InputError(f"{path}, line {line}: a parameter needs a name and a value.")
    if len(results) != 1:
        raise InputError(f"{path}, line {first}: this entry has {len(results)} result lines, and needs one.")
    line, text = results[0][0], results[0][1][:MOST_RESULT_CHARACTERS]
    if "CONST" in details and (found := _PROPORTION.fullmatch(text)):
        level, share, total = numbers_in(path, line, [found[1], found[3], "".join(details["CONST"][1][1:])])
        counts = {"level": level, "n_correct": round(share * total), "n_trials": total}
        return parameters, [(line, shared | {"unit": found[2].strip()} | counts)], []
    if found := _THRESHOLD.fullmatch(text):
        shared["unit"] = found[2].strip()
        threshold, sd = (None if word == "NaN" else word for word in found[1].split()[:2])
        method = " ".join(details.get("ADAPT", (0, []))[1])
        shared |= {"up_down_rule": method} if method else {}  # another rule tracks another percentage
        result = {"threshold": threshold, "sd": sd, "aborted": threshold is None, "method": method}
        trials = []
        with costing_one_entry(path, left_out):  # the threshold holds without them
            trials = _trials(path, *details.get("VAL", (0, [])), shared)
        return parameters, trials, [(line, shared | result)]
    raise InputError(f"{path}, line {line}: this is neither a threshold nor a proportion correct.")


def _parameter(text: str) -> re.Match | None:
    return _PARAMETER.fullmatch(text) or _WHOLE_PARAMETER.fullmatch(text)


def _trials(path: Path, line: int, words: list[str], shared: Row) -> Rows:
    numbers = numbers_in(path, line, words)
    if len(numbers) % 2:
        raise InputError(f"{path}, line {line}: a list of trials that is cut off.")
    return [
        (line, shared | {"trial": number, "level": level, "correct": f"{correct:g}"})
        for number, (level, correct) in enumerate(zip(numbers[::2], numbers[1::2], strict=True), 1)
    ]
