"""The posterior for one listener's sittings, without the stretches in which they did not listen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runner.inference.estimates import Finding
from runner.inference.model.listener_model import ListenerModel
from runner.inference.people.attention import (
    LIKELY,
    PROVEN,
    SUSPECTED,
    Stretch,
    absence_finding,
    worst_stretch,
)
from runner.inference.people.habits import Habits
from runner.inference.sampler.draws import Draws
from runner.inference.sampler.posterior import Posterior
from runner.inference.sampler.sampling import Sampling
from runner.inference.tally import Tally, times_of
from runner.trial import AnsweredTrial

USUAL_LAPSE = 0.05
MOST_STRETCHES = 6
LEAST_KEPT = 20  # with fewer good trials, it is a listener who guesses throughout


@dataclass(frozen=True)
class Answers:
    """One sitting's trials that had a signal and are not excluded, whether they count or not."""

    trials: Sequence[AnsweredTrial]
    in_order: bool = True
    day: int = 0


class SittingsFit:
    def __init__(self, model: ListenerModel, sittings: Sequence[Answers], habits: Habits) -> None:
        self.model, self.sittings, self.habits = model, sittings, habits
        self.heeded = [np.ones(len(item.trials), bool) for item in sittings]
        self.tally, self._sampling = self._fit(self.heeded)
        for _ in range(MOST_STRETCHES):
            if not self._leave_out_a_stretch():
                break
        self.posterior = Posterior(model, self._sampling.final)

    def kept(self, heeded: Sequence[np.ndarray] | None = None) -> list[list[AnsweredTrial]]:
        return [
            [item for item, is_kept in zip(sitting.trials, flags, strict=True) if is_kept]
            for sitting, flags in zip(self.sittings, heeded or self.heeded, strict=True)
        ]

    @property
    def findings(self) -> list[Finding]:
        found = []
        for run, (sitting, flags) in enumerate(zip(self.sittings, self.heeded, strict=True), 1):
            for start, stop in np.flatnonzero(np.diff([True, *flags, True])).reshape(-1, 2).tolist():
                first, last = (sitting.trials[at].trial.number or at + 1 for at in (start, stop - 1))
                found.append(absence_finding(first, last, run if len(self.sittings) > 1 else None))
        return found

    @property
    def dropped(self) -> frozenset[int]:
        """The numbers of the counted trials that are left out. Later sittings count on from earlier ones."""
        found, before = set(), 0
        for sitting, flags in zip(self.sittings, self.heeded, strict=True):
            numbers = [before + (item.trial.number or at) for at, item in enumerate(sitting.trials, 1)]
            found |= {
                numbers[at] for at in np.flatnonzero(~flags).tolist() if sitting.trials[at].trial.counted
            }
            before = max(numbers, default=before)
        return frozenset(found)

    def _fit(self, heeded: Sequence[np.ndarray]) -> tuple[Tally, Sampling]:
        tally = Tally()
        for sitting, trials in zip(self.sittings, self.kept(heeded), strict=True):
            tally.add_sitting([item for item in trials if item.trial.counted], sitting.in_order, sitting.day)
        return tally, Sampling(self.model, tally, self.habits)

    def _leave_out_a_stretch(self) -> bool:
        """A fit takes a long stretch for frequent lapses, so only a fit without it can prove it.

        Rough fits find the stretch. The proof allows for habits, which may explain it otherwise.
        """
        for index, sitting in enumerate(self.sittings):
            if not np.isfinite(times_of(sitting.trials, sitting.in_order)).any():
                continue
            places = np.flatnonzero(self.heeded[index])
            suspect = self._worst(index, self._sampling.rough, self.heeded[index], USUAL_LAPSE)
            if suspect.evidence < SUSPECTED:
                continue
            heeded = [flags.copy() for flags in self.heeded]
            heeded[index][places[suspect.places]] = False
            if sum(flags.sum() for flags in heeded) < LEAST_KEPT:
                continue
            tally, sampling = self._fit(heeded)
            likely = self._worst(index, sampling.rough, heeded[index], 1)
            if likely.evidence < LIKELY:
                continue
            if likely.places != suspect.places:
                heeded[index] = self.heeded[index].copy()
                heeded[index][places[likely.places]] = False
                tally, sampling = self._fit(heeded)
            if self._worst(index, sampling.final, heeded[index], 1).evidence >= PROVEN:
                self.heeded, self.tally, self._sampling = heeded, tally, sampling
                return True
        return False

    def _worst(self, index: int, draws: Draws, fitted: np.ndarray, most_lapse: float) -> Stretch:
        """Among the sitting's trials that are still heeded. The draws rest on the `fitted` ones."""
        sitting, heeded = self.sittings[index], self.heeded[index]
        trials, times = self.kept()[index], np.cumsum(fitted)[heeded] / max(fitted.sum(), 1)
        expected = Posterior(self.model, draws).expected(trials, times, sitting.day, most_lapse)
        return worst_stretch(trials, expected, self.model.alternatives)
