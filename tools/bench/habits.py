"""People with habits take `binaural`: error, coverage, width and warnings.

python -m tools.bench.habits [--listeners N] [--only WORD...]. To score another release against the same
people, put its folder first on PYTHONPATH, and run this file there with tools/imperfect.py copied beside it.
"""

import argparse
import functools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import hearsteer
from tools.findings import Finding
from tools.imperfect import HABITS, NAMES, Person, steps_of

SEED = 70_104  # these people had no part in setting priors or warnings
LISTENERS = 500


@dataclass(frozen=True)
class Outcome:
    truth: np.ndarray
    found: np.ndarray  # (parameters, 3): value, low and high, in steps
    minutes: float
    warnings: set[str]
    stop_reason: str
    fit_s: float


@functools.cache
def _study() -> Any:
    return hearsteer.load_study("binaural")


def take(person: Person) -> Any:
    """A whole run. Since 0.2.0 it can be told where each target was."""
    study, run = _study(), _study().start(seed=1)
    while (trial := run.next()) is not None:
        target, answer = person.answer(trial)
        if hasattr(hearsteer, "AnsweredTrial"):
            run.add(hearsteer.AnsweredTrial(trial, study.task.response(target, answer=answer), target))
        else:
            run.record(correct=answer == target)
    return run


def sit(person: Person) -> Outcome:
    run, start = take(person), time.process_time()
    estimates, fit_s = run.estimates(), time.process_time() - start
    found = np.array(
        [[getattr(estimates[name], side) for side in ("value", "low", "high")] for name in NAMES]
    )
    trials = len(person.shifts_db)
    minutes = _study().booth_s(trials, -(-trials // 30)) / 60
    warnings = {item.kind for item in run.findings()} if hasattr(run, "findings") else set()
    return Outcome(person.true_steps(), steps_of(found), minutes, warnings, run.stop_reason, fit_s)


def measure(listeners: int = LISTENERS, only: Sequence[str] = ("",), seed: int = SEED) -> Iterator[Finding]:
    for row, (name, habit) in enumerate(HABITS.items()):
        if any(word in name for word in only):
            yield _summary(name, [sit(Person(habit, seed, row, index)) for index in range(listeners)])


def _summary(name: str, outcomes: list[Outcome]) -> Finding:
    truth = np.array([item.truth for item in outcomes])
    value, low, high = np.moveaxis(np.array([item.found for item in outcomes]), 2, 0)
    coverage, closed = np.mean((low <= truth) & (truth <= high)), np.isfinite(high - low)
    kinds = Counter(kind for item in outcomes for kind in item.warnings)
    stops = Counter(item.stop_reason for item in outcomes)
    return Finding(
        f"One who {name} (n = {len(outcomes)})",
        f"covered {coverage:.1%}, error {np.sqrt(np.mean((value - truth) ** 2)):.3f} steps, "
        f"mean width {np.mean((high - low)[closed]):.2f}, bounds {1 - closed.mean():.1%}, "
        f"{np.mean([item.minutes for item in outcomes]):.1f} minutes, "
        f"fit {np.mean([item.fit_s for item in outcomes]):.3f} s, "
        f"warned {np.mean([bool(item.warnings) for item in outcomes]):.0%} {dict(kinds)}, {dict(stops)}",
        "90 % covered",
        bool(coverage >= 0.9),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listeners", type=int, default=LISTENERS)
    parser.add_argument("--only", nargs="+", default=[""], help="words from the habits' names")
    parser.add_argument("--seed", type=int, default=SEED)
    for finding in measure(**vars(parser.parse_args())):
        print(f"{finding.what}: {finding.measured}", flush=True)
