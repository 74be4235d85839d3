"""Loudness scaling on the listeners and the real answers of Shen et al. (2024), who shape no prior.

The intervals' allowance for a shift between runs was added because these real answers showed one.
This takes every sixth listener. For all of them: python -m tools.validate.loudness DATA_FOLDER
"""

import csv
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import hearsteer
from tools.findings import Finding, show
from tools.loudness_listeners import ZERO_DB_SPL, intolerant, read_ears, score, uneven


def check(folder: Path) -> Iterator[Finding]:
    yield from repeated(folder)
    found = score(read_ears(folder)[::6])
    yield Finding("Every sixth listener", str(found), "coverage at least 90 %", found.coverage >= 0.9)


def repeated(folder: Path) -> Iterator[Finding]:
    runs: dict[tuple[str, str], list[hearsteer.AnsweredTrial]] = {}
    with (folder / "loudness" / "trials.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            hz = int(row["frequency_hz"])
            level = float(row["level_db_spl"]) - ZERO_DB_SPL[hz]
            trial = hearsteer.Trial(condition={"ear": "right", "frequency_hz": hz}, level=level)
            answered = hearsteer.AnsweredTrial(trial, hearsteer.Response(answer=int(row["category"]) - 1))
            runs.setdefault((row["listener"], row["run"]), []).append(answered)
    frequencies = sorted({item.trial.condition["frequency_hz"] for run in runs.values() for item in run})
    conditions = [{"ear": "right", "frequency_hz": frequencies}]
    study = hearsteer.load_study({"extends": "loudness", "conditions": conditions})
    for count in (100, 30):
        fits = [study.estimator.fit([hearsteer.Sitting(study, runs[key][:count])]) for key in sorted(runs)]
        rows = np.array([[(e.value, e.low, e.high) for e in fit.estimates.values()] for fit in fits])
        values, lows, highs = np.moveaxis(rows, -1, 0)
        apart, below, above = values[0::2] - values[1::2], values - lows, highs - values
        room = np.where(apart > 0, np.hypot(below[0::2], above[1::2]), np.hypot(above[0::2], below[1::2]))
        agree = np.mean(np.abs(apart) <= room)
        yield Finding(
            f"Real answers, first run against second, {count} trials each",
            f"{agree:.1%} of {apart.size} levels agree; RMS difference {np.sqrt(np.mean(apart**2)):.1f} dB",
            "90 % within the interval of the difference, and no run unreliable",
            bool(agree >= 0.9) and all(fit.is_reliable for fit in fits),
        )


def in_full(folder: Path) -> Iterator[Finding]:
    ears = read_ears(folder)
    steered, iso = score(ears, seed=1), score(ears, "loudness-iso", apart=True, seed=1)
    is_met = steered.error_db <= 4 and steered.coverage >= 0.9
    yield Finding("loudness", str(steered), "error at most 4 dB, coverage at least 90 %", is_met)
    yield Finding("Its 1.5 kHz, which is not played", f"error {steered.error_1500_db:.2f} dB")
    yield Finding("Without an audiogram", str(score(ears, with_audiogram=False, seed=1)))
    capped = score(ears, settings={"levels": {"to": 80}}, seed=1)
    yield Finding("Levels to 80 dB HL", str(capped), "coverage at least 90 %", capped.coverage >= 0.9)
    yield Finding("loudness-iso, each frequency in a visit of its own", str(iso))
    yield Finding("loudness-iso", str(score(ears, "loudness-iso", seed=1)))
    for trials in (20, 12):
        short = score(ears, settings={"procedure": {"trials_per_ear": trials}}, seed=1)
        is_met = short.error_db <= iso.error_db and 3 * short.trials <= iso.trials
        yield Finding(
            "A shorter loudness", str(short), "a third of loudness-iso's trials, at its error", is_met
        )
    changes: dict[str, Callable] = {
        "Octaves 15 dB apart": uneven,
        "Discomfort at 60 to 80 dB HL": intolerant,
        "Discomfort at 45 to 60 dB HL": functools.partial(intolerant, tops_db_hl=(45, 60)),
    }
    for (what, change), study in itertools.product(changes.items(), ("loudness", "loudness-iso")):
        found = score(ears, study, change=change, seed=1)
        is_met = found.coverage >= 0.9 and found.overshoot_db <= 10
        yield Finding(f"{what}, {study}", str(found), "coverage at least 90 %, at most 10 dB over", is_met)
    yield from repeated(folder)


if __name__ == "__main__":
    sys.exit(not show(sys.modules[__name__], in_full(Path(sys.argv[1]))))
