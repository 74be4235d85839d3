"""Whether a listener who stops listening is noticed, in each kind of test but the audiogram.

The listeners are written apart from the product's models. Those who stay also lapse and tire. Of those who
leave, every second one answers at random, and the others give no answer or keep to one button.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hearsteer
from runner.study.estimator import Estimator
from runner.study.run import Run
from runner.study.study import Study
from runner.trial import Trial
from tools.findings import Finding

STAYING, LEAVING = 100, 40
FEW = {"plomp": 4, "loudness": 2, "loudness-iso": 2, "auditory-filter": 4}  # slow ones get that much fewer


class Listener(ABC):
    """`truth` has some of the estimates' names."""

    def __init__(self, study: Study, rng: np.random.Generator) -> None:
        self.study, self.rng = study, rng
        self.truth: dict[str, float] = {}
        self.lapse, self.tiring_db = rng.choice([0, 0.02, 0.05, 0.1]), rng.uniform(-0.02, 0.04)

    @abstractmethod
    def answer(self, run: Run, trial: Trial, away: bool, at_random: bool) -> None: ...

    def is_off(self, away: bool) -> bool:
        return away or self.rng.uniform() < self.lapse


class Talker(Listener):
    """Each word has a difficulty of its own, and each sentence another. Some ears never get all words."""

    def __init__(self, study: Study, rng: np.random.Generator) -> None:
        super().__init__(study, rng)
        self.is_digits = study.task.kind == "digits"
        self.snr_db, self.quiet_db = rng.uniform(-10, 0), rng.uniform(20, 50)
        self.word_db, self.sentence_db = rng.uniform(2, 4.5), rng.uniform(0.5, 2.5)
        self.best = 1 if self.is_digits else rng.choice([1, 1, 0.9, 0.8])
        self.luck = rng.choice([0, 0.1])
        above_db = np.linspace(-15, 15, 61)
        counts = np.array([self._right(level, 3 if self.is_digits else 5, 400) for level in above_db])
        shares = (counts == 3).mean(axis=1) if self.is_digits else counts.mean(axis=1) / 5
        half_db = float(np.interp(0.5, np.maximum.accumulate(shares), above_db))
        if study.name == "plomp":
            self.truth = {"srt_in_quiet_db_spl (ear right)": self.quiet_db + half_db}
        else:
            self.truth = {study.estimate_name("srt_db_snr", study.conditions[0]): self.snr_db + half_db}

    def _right(self, above_db: float, words: int, count: int = 1) -> NDArray:
        rng, size = self.rng, (count, words)
        heard = above_db > rng.normal(0, self.sentence_db, (count, 1)) + rng.normal(0, self.word_db, size)
        return ((heard & (rng.uniform(size=size) < self.best)) | (rng.uniform(size=size) < self.luck)).sum(1)

    def answer(self, run: Run, trial: Trial, away: bool, at_random: bool) -> None:
        words, srt_db = (3, self.snr_db) if self.is_digits else (5, self.quiet_db)
        if not self.is_digits and trial.condition["noise"] != "quiet":
            in_noise_db = float(trial.condition["noise_db_spl"]) + self.snr_db
            is_plomp = self.study.name == "plomp"
            srt_db = 10 * math.log10(10 ** (in_noise_db / 10) + is_plomp * 10 ** (srt_db / 10))
        right = self._right(trial.level - srt_db - self.tiring_db * (trial.number % 50 - 25), words)[0]
        if self.is_off(away):
            right = self.rng.binomial(words, 0.1 * at_random if away else self.luck)
        run.record_words(int(right), words)


class Rater(Listener):
    """Loudness grows as a power of the way from threshold to discomfort. The ears may differ much."""

    def __init__(self, study: Study, rng: np.random.Generator) -> None:
        super().__init__(study, rng)
        self.loss_db = {ear: rng.uniform(0, 45) for ear in ("right", "left")}
        self.per_octave_db, self.top_db = rng.uniform(-2, 10), rng.uniform(95, 115)
        self.power, self.scatter_db, self.last = rng.uniform(1, 2), rng.uniform(3, 7), 3
        low = self._threshold_db("right", 1000)
        self.truth = {"right_1000_hz_25_cu": low + (self.top_db - low) * 0.5 ** (1 / self.power)}

    def _threshold_db(self, ear: str, hz: float) -> float:
        return self.loss_db[ear] + self.per_octave_db * math.log2(hz / 500)

    def answer(self, run: Run, trial: Trial, away: bool, at_random: bool) -> None:
        low = self._threshold_db(str(trial.condition["ear"]), float(trial.condition["frequency_hz"]))
        way = (trial.level + self.rng.normal(0, self.scatter_db) - low) / (self.top_db - low)
        if at_random if away else self.rng.uniform() < self.lapse / 2:
            self.last = int(self.rng.integers(10))
        elif not away:
            self.last = min(1 + int(9 * way**self.power), 10) if way > 0 else 0
        run.record(answer=self.last)


class Detector(Listener):
    """A tone is heard if it exceeds a threshold that varies. In a notch, the threshold falls."""

    def __init__(self, study: Study, rng: np.random.Generator) -> None:
        super().__init__(study, rng)
        self.threshold_db, self.sd_db = rng.uniform(-23, -17), rng.uniform(1.5, 4)
        self.false_alarms, self.skirt_db = rng.uniform(0, 0.15), rng.uniform(50, 90)

    def answer(self, run: Run, trial: Trial, away: bool, at_random: bool) -> None:
        threshold_db = self.threshold_db + self.tiring_db * trial.number / 4
        if "notch" in trial.condition:
            masked_db = 88 - min(self.skirt_db * float(trial.condition["notch"]), 40)
            threshold_db += 35 if trial.condition["noise"] == "quiet" else masked_db
        hears = not trial.catch and trial.level > self.rng.normal(threshold_db, self.sd_db)
        hears &= not self.is_off(away)
        if trial.alternatives > 1:
            run.record(correct=bool(hears or self.rng.uniform() < 1 / trial.alternatives))
        else:
            says_yes = hears or self.rng.uniform() < (0.5 * at_random if away else self.false_alarms)
            run.record(correct=bool(says_yes) != trial.catch)


TONE = {"extends": "tone-in-noise", "conditions": [{"tone_ipd_deg": 0}]}
YES_NO = TONE | {"task": {"kind": "yes-no"}}
CONSTANT = {"procedure": {"kind": "constant", "levels": list(range(-28, -7, 4)), "repeats": 25}}
STEERED = {"procedure": {"kind": "steered-threshold", "start_level": -5, "trials_per_condition": 120}}
# The study, its listener, the earliest trial at which they leave, and for how many.
CASES: dict[str, tuple[Any, Callable[[Study, np.random.Generator], Listener], int, int]] = {
    "matrix": ("matrix", Talker, 24, 10),
    "plomp": ("plomp", Talker, 28, 10),
    "digits": ("digits", Talker, 7, 8),
    "digits-standard": ("digits-standard", Talker, 10, 8),
    "loudness": ("loudness", Rater, 10, 15),
    "loudness-iso": ("loudness-iso", Rater, 25, 15),
    "staircase": (TONE | {"procedure": {"sets": 3}}, Detector, 50, 40),
    "steered-threshold": (TONE | STEERED, Detector, 50, 40),
    "constant": (TONE | CONSTANT, Detector, 60, 40),
    "yes/no staircase": (YES_NO | {"procedure": {"down": 1, "sets": 4}}, Detector, 45, 40),
    "yes/no constant": (YES_NO | CONSTANT, Detector, 70, 40),
    "auditory-filter": ("auditory-filter", Detector, 50, 40),
}


def sit(study: Study, listener: Listener, seed: int, away: range = range(0)) -> tuple[Run, int | None]:
    """The run, and the trial at which the operator was told."""
    run, told = study.start(seed=seed), None
    for trial in run:
        listener.answer(run, trial, trial.number in away, bool(seed % 2))
        if told is None and any("stopped listening" in text for text in run.procedure.notices):
            told = trial.number
    return run, told


def _case(name: str, rng: np.random.Generator) -> Finding:
    table, kind, first, length = CASES[name]
    study, (staying, leaving) = (
        hearsteer.load_study(table),
        (count // FEW.get(name, 1) for count in (STAYING, LEAVING)),
    )
    false = sum(sit(study, kind(study, rng), seed)[1] is not None for seed in range(staying))
    delays, errors = [], []
    for seed in range(leaving):
        listener, start = kind(study, rng), first + int(rng.integers(5))
        run, told = sit(study, listener, seed, range(start, start + length))
        delays.append(math.nan if told is None else told - start + 1)
        for key, truth in listener.truth.items():
            fits = run.fit(), Estimator.fit(study.estimator, [hearsteer.Sitting(study, run.trials)])
            if len(found := [fit.estimates[key] for fit in fits if key in fit.estimates]) == len(fits):
                errors.append([(abs(item.value - truth), item.low <= truth <= item.high) for item in found])
    noticed = np.isfinite(delays)
    text = (
        f"{false} of {staying} told falsely; an absence of {length} trials is noticed in {noticed.sum()} of "
        f"{leaving} ({noticed[1::2].mean():.0%} at random, {noticed[::2].mean():.0%} otherwise)"
    )
    if noticed.any():
        text += f", after a median of {np.nanmedian(delays):.0f}"
    if errors:
        (error, held), (error_with_all, held_with_all) = np.mean(errors, axis=0)
        text += (
            f"; mean error {error:.1f} dB and coverage {held:.0%}, "
            f"against {error_with_all:.1f} dB and {held_with_all:.0%} with all trials"
        )
    return Finding(name, text, "at most 5 % told falsely", false <= 0.05 * staying)


def measure() -> Iterator[Finding]:
    rng = np.random.default_rng(20_270_105)
    for name in CASES:
        yield _case(name, rng)
