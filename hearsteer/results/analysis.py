"""Everything that a report derives from one listener's answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hearsteer.results.answers import Answers
from runner.inference.estimates import Estimate, interval, summarise
from runner.inference.sampling import sample_posterior
from runner.inference.tables import marginals, start_steering
from runner.inference.tally import ConditionCounts
from runner.inference.thresholds import thresholds
from runner.trial import Condition

TYPICAL_DRAWS = 400
SHIFT_POINTS = 201
MOST_SNAPSHOTS = 400


@dataclass(frozen=True)
class ConditionResult:
    condition: Condition
    counts: ConditionCounts | None
    draws: NDArray  # the model's threshold, one for each typical draw
    predicted: Estimate
    measured: Estimate | None  # from this condition's answers alone

    @property
    def trials(self) -> int:
        return 0 if self.counts is None else int(self.counts.correct.sum() + self.counts.wrong.sum())


class Analysis:
    def __init__(self, answers: Answers) -> None:
        self.answers, self.study, self.model = answers, answers.study, answers.study.model
        self.tally = answers.tally()
        self.draws = sample_posterior(self.model, self.tally)
        self.estimates = summarise(self.model, self.draws)
        self.lapse = interval(self.draws.lapse, self.draws.weights)
        self.mean_steps = self.draws.steps @ self.draws.weights
        self.levels = self.study.levels.values()

    def curve(self, condition: Condition, levels: NDArray) -> NDArray:
        """The fitted probability of a correct answer, with lapses."""
        return self.model.probability(self.mean_steps, condition, levels, self.lapse.value)

    @cached_property
    def conditions(self) -> list[ConditionResult]:
        """The study's conditions, and any others that were measured."""
        counted = list(self.tally)
        others = [counts.condition for counts in counted if counts.condition not in self.study.conditions]
        picks = np.searchsorted(
            np.cumsum(self.draws.weights), (np.arange(TYPICAL_DRAWS) + 0.5) / TYPICAL_DRAWS
        )
        results = []
        for condition in self.study.conditions + others:
            counts = next((item for item in counted if item.condition == condition), None)
            draws = thresholds(self.model, self.draws.steps[:, picks], condition, self.levels)
            low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975], method="inverted_cdf").tolist()
            measured = self._measured_threshold(counts) if counts else None
            results.append(ConditionResult(condition, counts, draws, Estimate(middle, low, high), measured))
        return results

    def _measured_threshold(self, counts: ConditionCounts) -> Estimate | None:
        """Slide the fitted curve along the level axis, to where this condition's answers put it."""
        fitted = thresholds(self.model, self.mean_steps[:, None], counts.condition, self.levels)[0]
        if np.isinf(fitted):
            return None
        candidates = np.linspace(self.levels[0], self.levels[-1], SHIFT_POINTS)
        p = np.interp(
            counts.levels[:, None] - candidates + fitted,
            self.levels,
            self.curve(counts.condition, self.levels),
        ).clip(1e-9, 1 - 1e-9)
        fit = counts.correct @ np.log(p) + counts.wrong @ np.log(1 - p)
        likely = candidates[fit >= fit.max() - 1.92]  # half of χ²(1) at 95 %
        return Estimate(
            float(candidates[fit.argmax()]),
            float(likely[0]) if likely[0] > candidates[0] else -np.inf,
            float(likely[-1]) if likely[-1] < candidates[-1] else np.inf,
        )

    def history(self) -> tuple[list[int], dict[str, NDArray]]:
        """Trial counts, and each parameter's (grid point, count) posterior after that many trials.

        It is the steering's view: levels are rounded to the table's, and other conditions left out.
        """
        study, trials = self.study, self.answers.trials
        steering = start_steering(self.model, study.table)
        every = -(-len(trials) // MOST_SNAPSHOTS)
        counts, snapshots = [0], [marginals(self.model, steering)]
        for count, trial in enumerate(trials, 1):
            if trial.condition in study.conditions:
                level = int(np.abs(self.levels - trial.level).argmin())
                steering.update(study.conditions.index(trial.condition), level, trial.correct)
            if count % every == 0 or count == len(trials):
                counts.append(count)
                snapshots.append(marginals(self.model, steering))
        return counts, {
            name: np.array([item[name] for item in snapshots]).T for name in self.model.parameters
        }
