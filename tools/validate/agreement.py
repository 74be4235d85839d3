"""Do two halves of a real listener's trials agree within their 95 % intervals?

They agree if they differ by no more than the root of the summed squares of the half intervals that face
each other. Pairs with an open side are left out.
"""

import csv
import functools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hearsteer.analysis.export import collect
from runner.estimators.srt import fit_srt
from runner.inference.estimates import Estimate
from runner.inference.fits.curves import fit_curve
from runner.inference.people.days import Days
from runner.inference.people.false_alarms import Catches
from runner.inference.tally import Tally
from runner.trial import AnsweredTrial, Response, Trial
from tools.findings import Finding

Pair = tuple[list[dict], list[dict]]


def check(data: Path) -> Iterator[Finding]:
    # Many a half lies within one day, and would otherwise describe only that day.
    long_term = functools.partial(_threshold, long_term=True)
    weeks_apart = _halves_of_tracks(data / "psychometric" / "profile_analysis_protocol.pro")
    yield _agreement("First against second half of the tracks, weeks apart", weeks_apart, long_term, 98)
    one_sitting = _halves_of_tracks(data / "formats" / "measure_thresholds_protocol.pro")
    yield _agreement("First against second track of a sitting", one_sitting, _threshold, 99)

    tones = [
        row
        | {"level": float(row["value"]), "alternatives": 1}
        | {"correct": row["said_yes"] == row["tone_present"], "catch": row["tone_present"] == "0"}
        for row in _rows(data / "psychometric" / "tone_trials_2020.csv")
    ]
    tracks = _grouped(tones, "ear", "test", "condition", "block")
    yield _agreement("Odd against even yes/no trials", [(t[::2], t[1::2]) for t in tracks], _threshold, 99)

    tracks = _grouped(_rows(data / "speech" / "sentence_trials_2020.csv"), "ear", "condition", "block")
    halves = [(t[: len(t) // 2], t[len(t) // 2 :]) for t in tracks]
    yield _agreement("First against second half of a sentence track", halves, _srt, 99)


def _rows(path: Path) -> list[dict]:
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def _grouped(rows: Iterable[dict], *names: str) -> list[list[dict]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row.get(name) for name in names)].append(row)
    return list(groups.values())


def _halves_of_tracks(protocol: Path) -> list[Pair]:
    pairs = []
    for rows in _grouped(collect([protocol]).trials, "listener", "condition", "exppar1", "exppar2"):
        if half := len(tracks := _grouped(rows, "run")) // 2:
            first, second = (
                [row for track in part for row in track] for part in (tracks[:half], tracks[half:])
            )
            pairs.append((first, second))
    return pairs


def _threshold(rows: list[dict], long_term: bool = False) -> Estimate:
    tally = Tally()
    days = defaultdict(list)
    catches = [row["correct"] for row in rows if row.get("catch")]
    for row in (row for row in rows if not row.get("catch")):
        trial = Trial(condition={}, level=float(row["level"]))
        days[str(row.get("started"))[:10]].append(
            AnsweredTrial(trial, Response(correct=bool(row["correct"])))
        )
    for day, trials in enumerate(days.values()):
        tally.add_sitting(trials, day=day)
    (counts,) = tally
    span = counts.levels[0], counts.levels[-1]
    return fit_curve(
        counts,
        int(rows[0]["alternatives"]),
        span,
        "cumulative_normal",
        days=Days(long_term=long_term),
        catches=Catches(catches.count(False), len(catches)) if rows[0]["alternatives"] == 1 else None,
    ).threshold


def _srt(rows: list[dict]) -> Estimate:
    sentences = [
        AnsweredTrial(
            Trial(condition={}, level=float(row["value"])),
            Response(words=5, words_correct=int(row["words_correct"])),
        )
        for row in rows
    ]
    return fit_srt(sentences, -65, 35)


def _agreement(
    what: str, pairs: list[Pair], estimate: Callable[[list[dict]], Estimate], most: int
) -> Finding:
    found = [sorted(map(estimate, pair), key=lambda item: item.value) for pair in pairs]
    closed = [(low, high) for low, high in found if not (low.is_bound or high.is_bound)]
    share = statistics.fmean(
        high.value - low.value <= math.hypot(low.high - low.value, high.value - high.low)
        for low, high in closed
    )
    width = statistics.median(item.high - item.low for pair in closed for item in pair)
    return Finding(
        what,
        f"{share:.1%} of {len(closed)} pairs agree ({len(found) - len(closed)} more have a bound), "
        f"median width {width:.1f} dB",
        f"90 to {most} %",
        90 <= 100 * share <= most,
    )
