"""Reads the protocol (.pro) and result (.dat) files of AFC."""

import contextlib
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from hearsteer.io.formats.imported import (
    Imported,
    Lines,
    Row,
    agreed_units,
    costing_one_entry,
    entries,
    numbered_lines,
    numbers_in,
    tabulate,
)
from hearsteer.io.tables import Table, parse_number
from runner.errors import InputError

ABORTED = 0.12345678  # AFC writes this where the threshold would be
CONSTANT = "constantStimuli"
NEW_ENTRY = "% new entry"
LINES_AFTER_PARAMETERS = 5
TRIAL_FIELDS = ("trial", "level", "target", "answer", "correct", "counted")
Track = tuple[
    tuple[int, Row], Row, list[tuple[str, ...]]
]  # its result; what its trials share; their own cells


def read_protocol(path: Path) -> Imported:
    tracks: list[Track] = []
    left_out = Counter[str]()
    found = entries(path, numbered_lines(path), lambda text: text.startswith(NEW_ENTRY))
    for run, lines in enumerate(found, 1):
        with costing_one_entry(path, left_out):
            tracks += list(_entry(path, run, lines))
    # The number of intervals is stored nowhere, but each is the target now and then.
    targets: dict[object, set] = {}
    for _, shared, trials in tracks:
        targets.setdefault(shared["experiment"], set()).update(trial[2] for trial in trials)
    # What a track's trials share is written out once, since a protocol may hold very many.
    starts = tabulate(path, ((line, shared) for (line, _), shared, _ in tracks))
    rows, places = [], []
    for start, line, (_, shared, trials) in zip(starts.rows, starts.lines, tracks, strict=True):
        alternatives = str(len(targets[shared["experiment"]]))
        rows += [[*start, *trial, alternatives] for trial in trials]
        places += [line] * len(trials)
    table = Table(str(path), [*starts.columns, *TRIAL_FIELDS, "alternatives"], rows, places)
    results = tabulate(path, (result for result, _, _ in tracks))
    return _imported(path, table, results, left_out, {lines[0][1] for lines in found})


def _entry(path: Path, run: int, lines: Lines) -> Iterator[Track]:
    (first, heading), *body = lines
    body = [item for item in body if not item[1].startswith("%")]
    parameters = re.findall(r"(exppar\d+)\[", heading)
    size = len(parameters) + LINES_AFTER_PARAMETERS
    if "signalpos/response" not in heading:
        raise InputError(f"{path}, line {first}: only AFC's forced-choice entries can be read.")
    if len(body) < 2 + size or (len(body) - 2) % size:
        raise InputError(f"{path}, line {first}: this entry lacks lines, or has too many.")
    started = body[0][1]
    with contextlib.suppress(ValueError):
        started = datetime.strptime(started, "%d-%m-%Y %H:%M:%S").isoformat()
    origin = _origin(body[1][1]) | {"started": started, "run": run}
    for track, start in enumerate(range(2, len(body), size), 1):
        *settings, targets, answers, levels, points, (line, result) = body[start : start + size]
        shared = (
            origin
            | {"track": track}
            | dict(zip(parameters, (_plain(text) for _, text in settings), strict=True))
        )
        shared["unit"] = _unit(heading)
        series = [numbers_in(path, at, text.split()) for at, text in (targets, answers, levels, points)]
        if not len(series[0]) == len(series[1]) == len(series[2]):
            raise InputError(f"{path}, line {levels[0]}: targets, answers and levels differ in number.")
        # Constant stimuli begin with practice, which is missing from the measurement points.
        practice = len(series[2]) - len(series[3]) if result == CONSTANT else 0
        targets_and_answers = [list(map(_whole, cells)) for cells in series[:2]]
        trials = list(
            zip(
                map(str, range(1, len(series[2]) + 1)),
                map(_plain, levels[1].split()),
                *targets_and_answers,
                ["1" if target == answer else "0" for target, answer in zip(*series[:2], strict=True)],
                ["0" if number < practice else "1" for number in range(len(series[2]))],
                strict=True,
            )
        )
        yield (line, shared | _protocol_result(path, line, result, series[3])), shared, trials


def _protocol_result(path: Path, line: int, result: str, points: list[float]) -> Row:
    """The last line holds the mean and SD of the reversals, or else the name of the procedure."""
    if not result[0].isalpha():
        threshold, *spread = numbers_in(path, line, result.split())
        found = _result(threshold, spread, is_aborted=ABORTED in points)
        return found | {"reversals": None if found["aborted"] else " ".join(f"{at:.12g}" for at in points)}
    threshold_of_method = statistics.fmean(points) if result in ("PEST", "MML") else None
    return _result(threshold_of_method, [], is_aborted=ABORTED in points) | {"method": result}


def _result(threshold: float | None, spread: list[float], is_aborted: bool = False) -> Row:
    is_aborted = is_aborted or threshold == ABORTED
    sd = spread[0] if len(spread) == 1 and not is_aborted else None  # two numbers are quartiles
    return {"threshold": None if is_aborted else threshold, "sd": sd, "aborted": is_aborted}


def read_results(path: Path) -> Imported:
    lines = numbered_lines(path)
    heading = next(text for _, text in lines if "expvar[" in text)
    names = [*re.findall(r"(run|track)#", heading), *re.findall(r"(exppar\d+)\[", heading)]
    origin = _origin(path.stem) | {"unit": _unit(heading)}
    trials: list[tuple[int, Row]] = []
    tracks: list[tuple[int, Row]] = []
    rows = [(line, text.split()) for line, text in lines if not text.startswith("%")]
    # A row that is cut off is shorter than the others.
    width = max(statistics.multimode(len(words) for _, words in rows), default=0)
    left_out = Counter[str]()
    for run, (line, words) in enumerate(rows, 1):
        cells = zip(names, words, strict=False)
        row = (
            origin | {"run": run} | {name: _plain(word) if "exppar" in name else word for name, word in cells}
        )
        rest = words[len(names) :]
        with costing_one_entry(path, left_out):
            if len(words) != width or len(rest) not in ((3,) if "n.pres" in heading else (1, 2, 3)):
                raise InputError(
                    f"{path}, line {line}: its columns do not fit the header and the other rows."
                )
            if rest[0].casefold() == "nan":
                tracks.append((line, row | _result(None, [], is_aborted=True)))
            elif "n.pres" in heading:
                level, total, right = numbers_in(path, line, rest)
                trials.append((line, row | {"level": level, "n_correct": right, "n_trials": total}))
            else:
                threshold, *spread = numbers_in(
                    path, line, (word for word in rest if word.casefold() != "nan")
                )
                tracks.append((line, row | _result(threshold, spread)))
    return _imported(path, tabulate(path, trials), tabulate(path, tracks), left_out, [heading])


def _imported(
    path: Path, trials: Table, tracks: Table, left_out: Counter[str], headings: Iterable[str]
) -> Imported:
    parameters = dict.fromkeys(name for name in tracks.columns + trials.columns if name.startswith("exppar"))
    units = agreed_units(pair for text in headings for pair in re.findall(r"(exppar\d+)\[(.*?)\]", text))
    conditions = ["experiment", "condition", *parameters]
    return Imported(path, "AFC", trials, tracks, conditions, left_out, units=units)


@lru_cache(4096)
def _whole(number: float) -> str:
    return str(int(number))


@lru_cache(4096)
def _plain(text: str) -> str:
    number = parse_number(text)
    return text if number is None else f"{number:.15g}"


def _origin(stem: str) -> Row:
    """<experiment>_<listener>_<condition>. Only the experiment is taken to hold underscores itself."""
    parts = [part.strip() for part in stem.rsplit("_", 2)]
    experiment, listener, condition = parts if len(parts) == 3 else (stem, "", "")
    return {"listener": listener, "experiment": experiment, "condition": condition}


def _unit(heading: str) -> str:
    return "".join(re.findall(r"expvar\[(.*?)\]", heading)[:1])
