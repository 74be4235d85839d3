"""The levels at which each ear finds each frequency very soft, soft, medium, loud and very loud."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from runner.audiogram import CLEAR_GAP_DB, LEAST_ATTENUATION_DB, other_ear, threshold_name
from runner.errors import InputError
from runner.estimators.absences import WatchedEstimator
from runner.inference.estimates import NEEDS_MASKING, UNRELIABLE, Estimate, Finding, Quantity, interval
from runner.inference.loudness.btux import fit_btux
from runner.inference.loudness.function import (
    CATEGORIES,
    MEDIUM,
    NOT_HEARD,
    REPORTED_CU,
    TOO_LOUD,
    reported_levels,
)
from runner.inference.loudness.posterior import Draws, Posterior
from runner.inference.loudness.prior import Place, gap_near, known_thresholds, place_of
from runner.procedures.audiometry.crossing import WIDEST_GAP_DB
from runner.simulation.loudness_listener import LoudnessListener
from runner.study.estimator import Fit, Sitting
from runner.tasks.loudness import CATEGORIES as WORDS

PROFILE_HZ = 1500.0  # auditory profiles need it, so it is given wherever it lies between two frequencies
DRAWS, SWEEPS = 2048, 3
# People shift their whole scale from one run to the next, which no run can show. This is half the SD between
# visits that Al-Salim et al. (2010) found, since theirs holds the error of two measurements too.
SITTING_SD_DB = 3.5
NORMAL_DB_HL = 10  # the usual threshold of a sound cochlea
LEAST_GAIN = 0.1  # in nats a rating, of the model over chance
EXTRAPOLATED, LIMITED = "extrapolated", "too loud"
CARELESS = Finding(
    UNRELIABLE, "Unreliable: the ratings hardly followed the level. Explain the scale again, and repeat it."
)

Rated = dict[Place, NDArray]  # levels and answers, as two rows


def level_names(place: Place) -> list[str]:
    """Such as "right_1000_hz_25_cu", for each of REPORTED_CU."""
    return [f"{threshold_name(*place)}_{cu}_cu" for cu in REPORTED_CU]


class LoudnessEstimator(WatchedEstimator):
    pools_trials: ClassVar[bool] = False  # loudness differs between days by more than a run's error
    uses_bone_conduction: ClassVar[bool] = True
    method: ClassVar[str] = (
        "Levels are posterior means with 95 % intervals, from one model of both ears and all frequencies."
    )

    @property
    def places(self) -> list[Place]:
        """By ear and rising frequency."""
        found: list[Place] = []
        measured = [place_of(condition) for condition in self.study.conditions]
        for ear in dict.fromkeys(ear for ear, _ in measured):
            own = {hz for side, hz in measured if side == ear}
            found += [
                (ear, hz) for hz in sorted(own | {PROFILE_HZ} if min(own) < PROFILE_HZ < max(own) else own)
            ]
        return found

    def quantities(self) -> dict[str, Quantity]:
        meaning = "Loudness is in categorical units (CU), from 0 (not heard) to 50 (too loud)."
        return {
            name: Quantity("dB HL", label=f"{WORDS[cu // 5].capitalize()} ({cu} CU)", meaning=meaning)
            for place in self.places
            for name, cu in zip(level_names(place), REPORTED_CU, strict=True)
        }

    def fit(self, sittings: Sequence[Sitting]) -> Fit:
        """What is left of a run that was mostly guessed may be luck."""
        found = super().fit(sittings)
        if len(found.dropped) > found.trials and found.is_reliable:
            return replace(found, findings=(*found.findings, CARELESS))
        return found

    def rated(self, sitting: Sitting) -> Rated:
        rows: dict[Place, list] = {place: [] for place in self.places}
        for item in sitting.counted:
            place = place_of(item.trial.condition)
            if item.response.answer not in range(CATEGORIES):
                raise InputError(f"Each rating of loudness needs an `answer` from 0 to {TOO_LOUD}.")
            if place not in rows:
                raise InputError(
                    f"'{self.study.name}' does not measure {place[1]:g} Hz in the {place[0]} ear."
                )
            rows[place].append((item.trial.level, item.response.answer))
        return {place: np.reshape(own, (-1, 2)).T for place, own in rows.items()}

    def estimate(self, sittings: Sequence[Sitting]) -> Fit:
        (sitting,) = sittings
        rated = self.rated(sitting)
        gaps_db = {place: gap_near(sitting.study.audiogram, place) for place in rated}
        draws = _drawn(rated, sitting, [gap_db or 0 for gap_db in gaps_db.values()])
        estimates = self._estimates(rated, draws)
        # Without bone conduction any loss may be conductive, which only louder sounds would have shown.
        possible_db = {place: _widest_gap_db(own) for place, own in draws.items() if gaps_db[place] is None}
        beyond = [name for finding in _extrapolations(rated, estimates) for name in finding.estimates]
        if beyond and max(possible_db.values(), default=0) >= CLEAR_GAP_DB:
            widest_db = [possible_db.get(place, gap_db) or 0 for place, gap_db in gaps_db.items()]
            if_conductive = self._estimates(rated, _drawn(rated, sitting, widest_db))
            for name in beyond:
                own = estimates[name]
                estimates[name] = Estimate(own.value, own.low, max(own.high, if_conductive[name].high))
        findings = (
            *_carelessness(rated, draws),
            *_limits(rated),
            *_extrapolations(rated, estimates),
            *_crossings(draws, sitting),
        )
        return Fit(estimates, findings, method=self.method)

    def _estimates(self, rated: Rated, draws: dict[Place, Draws]) -> dict[str, Estimate]:
        estimates = {}
        for place, own in draws.items():
            for name, levels in zip(level_names(place), reported_levels(own.boundaries), strict=True):
                found = interval(levels, own.weights)
                sides = [found.value - found.low, found.high - found.value]
                below, above = np.hypot(sides, 1.96 * SITTING_SD_DB)
                estimates[name] = Estimate(found.value, found.value - below, found.value + above)
        for place in draws:  # where nothing was heard, the rest of the function would be the prior's alone
            levels, answers = rated[place]
            if answers.size and answers.max() == NOT_HEARD:
                for name in level_names(place):
                    low = min(estimates[name].low, levels.max())
                    estimates[name] = Estimate(max(estimates[name].value, levels.max()), low, np.inf)
        return estimates

    def simulated_listener(self, rng: np.random.RandomState) -> LoudnessListener:
        return LoudnessListener(self.study, {place: level_names(place) for place in self.places}, rng)


class BtuxEstimator(LoudnessEstimator):
    method: ClassVar[str] = (
        "Levels are from the BTUX fit (Oetting, Brand and Ewert 2014), as reconstructed. It has no "
        "intervals, so those of the steered test's model are given, widened where needed to hold its values. "
        "Where no rating reached 'medium', the levels are that model's too."
    )

    @property
    def meaning(self) -> tuple[object, ...]:
        return ("btux",)

    def _estimates(self, rated: Rated, draws: dict[Place, Draws]) -> dict[str, Estimate]:
        of_model, estimates = super()._estimates(rated, draws), {}
        # Soft ratings alone, as after a slip on "too loud", would send its lines anywhere.
        fitted = {
            place: fit_btux(own[0], own[1].astype(int), REPORTED_CU)
            if np.any((own[1] >= MEDIUM) & (own[1] < TOO_LOUD))
            else None
            for place, own in rated.items()
        }
        for place in draws:
            values = fitted[place] if rated[place].size else _between(place, fitted)
            for index, name in enumerate(level_names(place)):
                found = of_model[name]
                if values is not None:
                    value = values[index]
                    estimates[name] = Estimate(value, min(found.low, value), max(found.high, value))
                else:
                    estimates[name] = found
        return estimates


def _drawn(rated: Rated, sitting: Sitting, gaps_db: Sequence[float]) -> dict[Place, Draws]:
    posterior = Posterior(list(rated), sitting.study.audiogram, DRAWS, np.array(gaps_db))
    for index, (levels, answers) in enumerate(rated.values()):
        for level, answer in zip(levels, answers, strict=True):
            posterior.add(index, level, int(answer))
    for index in [*range(len(rated))] * SWEEPS:
        posterior.refine(index)
    ears = {ear for (ear, _), own in rated.items() if own.size}
    return {place: posterior.draws(index) for index, place in enumerate(rated) if place[0] in ears}


def _widest_gap_db(own: Draws) -> float:
    return float(np.clip(own.boundaries[0] @ own.weights - NORMAL_DB_HL, 0, WIDEST_GAP_DB))


def _between(place: Place, fitted: dict[Place, NDArray | None]) -> NDArray | None:
    """From the frequencies on either side, on a log axis."""
    places = list(fitted)
    if place[1] != PROFILE_HZ or len(near := places[max(places.index(place) - 1, 0) :][:3:2]) < 2:
        return None
    (below, above), (low, high) = near, (fitted[other] for other in near)
    if low is None or high is None or not below[1] < place[1] < above[1]:
        return None
    return low + (high - low) * np.log(place[1] / below[1]) / np.log(above[1] / below[1])


def _carelessness(rated: Rated, draws: dict[Place, Draws]) -> list[Finding]:
    """Each rating is foretold from all the others."""
    foretold = np.concatenate([1 / (1 / own.chances @ own.weights) for own in draws.values()])
    if len(foretold) < CATEGORIES:
        return []
    if not any(own[1].any() for own in rated.values()):
        return [Finding(UNRELIABLE, "Unreliable: no sound was heard. Check the earphones and the buttons.")]
    if np.log(CATEGORIES * foretold).mean() < LEAST_GAIN:
        return [CARELESS]
    return []


def _limits(rated: Rated) -> list[Finding]:
    refused = [(level, place) for place, own in rated.items() for level in own[0, own[1] == TOO_LOUD]]
    if not refused:
        return []
    level, (ear, hz) = min(refused)
    text = f"{level:g} dB HL at {hz:g} Hz in the {ear} ear was too loud, which limited all later sounds."
    levels, answers = rated[ear, hz]
    if np.any((levels >= level) & (answers <= MEDIUM)):
        text += " That level had been rated medium or softer, so it may have been a slip. Ask the listener."
    return [Finding(LIMITED, text)]


def _extrapolations(rated: Rated, estimates: dict[str, Estimate]) -> list[Finding]:
    names = []
    for (ear, hz), own in rated.items():
        played = own[0] if own.size else np.hstack([row[0] for at, row in rated.items() if at[0] == ear])
        names += [n for n in level_names((ear, hz)) if n in estimates and estimates[n].value > played.max()]
    text = f"{len(names)} of the levels lie above all that were played there, and are extrapolated."
    return [Finding(EXTRAPOLATED, text, tuple(names))] if names else []


def _crossings(draws: dict[Place, Draws], sitting: Sitting) -> list[Finding]:
    thresholds = {place: float(own.boundaries[0] @ own.weights) for place, own in draws.items()}
    thresholds |= {place: level for place, (level, _) in known_thresholds(sitting.study.audiogram).items()}
    names = [
        name
        for ear, hz in draws
        if thresholds[ear, hz] - thresholds.get((other_ear(ear), hz), np.inf) >= LEAST_ATTENUATION_DB
        for name in level_names((ear, hz))
    ]
    text = "Loudness was scaled without masking, and the ears differ so much that the better may have heard."
    return [Finding(NEEDS_MASKING, text, tuple(names))] if names else []
