"""Everything that a report derives from one listener's answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hearsteer.results.answers import Answers
from runner.inference.estimates import Estimate, interval, summarise
from runner.inference.sampling import sample_posterior
from runner.inference.tables import grid_mesh, grid_prior, marginals
from runner.inference.tally import ConditionCounts
from runner.inference.thresholds import thresholds
from runner.progress import progress
from runner.trial import Condition

TYPICAL_DRAWS = 400
SHIFT_POINTS = 201
MOST_SNAPSHOTS = 200
DIOTIC: Condition = {"rho": 1, "tone_ipd_deg": 0}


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

    def threshold(self, condition: Condition) -> tuple[Estimate, NDArray]:
        """The model's threshold, and the equally weighted draws that it summarises."""
        weights = np.cumsum(self.draws.weights + self.draws.open_weights) / 2
        picks = np.searchsorted(weights, (np.arange(TYPICAL_DRAWS) + 0.5) / TYPICAL_DRAWS)
        draws = thresholds(self.model, self.draws.steps[:, picks], condition, self.levels)
        return _median_and_interval(draws), draws

    def curve(self, condition: Condition, levels: NDArray) -> NDArray:
        """The fitted probability of a correct answer, with lapses."""
        return self.model.probability(self.mean_steps, condition, levels, self.lapse.value)

    @cached_property
    def conditions(self) -> list[ConditionResult]:
        """The study's conditions, and any others that were measured."""
        counted = list(self.tally)
        others = [counts.condition for counts in counted if counts.condition not in self.study.conditions]
        results = []
        for condition in self.study.conditions + others:
            counts = next((item for item in counted if item.condition == condition), None)
            predicted, draws = self.threshold(condition)
            measured = self._measured_threshold(counts) if counts else None
            results.append(ConditionResult(condition, counts, draws, predicted, measured))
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

    def masking_level_differences(self) -> list[Estimate | None]:
        """Each condition's threshold below that of its N0S0 twin. Empty if the study is not binaural."""
        differences: list[Estimate | None] = []
        for item in self.conditions:
            twin = item.condition | DIOTIC
            reference = next((other for other in self.conditions if other.condition == twin), item)
            known = reference is not item and np.isfinite([reference.draws, item.draws]).all()
            differences.append(_median_and_interval(reference.draws - item.draws) if known else None)
        return differences if any(differences) else []

    @cached_property
    def history(self) -> tuple[list[int], dict[str, NDArray]]:
        """Trial counts, and each parameter's (grid point, count) posterior after that many trials."""
        trials, mesh = self.answers.trials, grid_mesh(self.model)
        lapses = np.reshape(self.model.settings.lapses, (-1, *[1] * len(mesh)))
        weights = grid_prior(self.model) * np.ones_like(lapses, float)
        every = -(-len(trials) // MOST_SNAPSHOTS)
        counts, snapshots = [0], [marginals(self.model, weights.sum(axis=0))]
        for count, trial in enumerate(progress(trials, label="Replaying"), 1):
            p = self.model.probability(mesh, trial.condition, trial.level, lapses)
            weights *= (p if trial.correct else 1 - p) + 1e-12
            weights /= weights.sum()
            if count % every == 0 or count == len(trials):
                counts.append(count)
                snapshots.append(marginals(self.model, weights.sum(axis=0)))
        return counts, {
            name: np.array([item[name] for item in snapshots]).T for name in self.model.parameters
        }


def _median_and_interval(draws: NDArray) -> Estimate:
    return Estimate(*np.quantile(draws, [0.5, 0.025, 0.975], method="inverted_cdf").tolist())
