"""Simulated listeners, who answer as a study's model says they would."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from runner.log.records import Presented
from runner.randomness import random_for
from runner.study import Study
from runner.trial import Trial

EDGE_STEPS = 1.5
HIGHEST_LAPSE = 0.05


@dataclass
class SimulatedListener:
    study: Study
    steps: NDArray
    lapse: float
    rng: np.random.RandomState
    _curves: dict[tuple, dict[float, float]] = field(default_factory=dict, init=False)

    @classmethod
    def draw(cls, study: Study, seed: int, index: int = 0) -> "SimulatedListener":
        """Uniformly between the grid points, less 1.5 steps at each end, with up to 5 % lapses."""
        rng = random_for(seed, "listener", index)
        last = np.array([parameter.points - 1 for parameter in study.model.parameters.values()])
        edge = np.minimum(EDGE_STEPS, last / 4)
        return cls(study, rng.uniform(edge, last - edge), rng.uniform(0, HIGHEST_LAPSE), rng)

    @property
    def truth(self) -> dict[str, float]:
        parameters = self.study.model.parameters.items()
        return {name: float(item.value(at)) for (name, item), at in zip(parameters, self.steps, strict=True)}

    def probability(self, trial: Trial) -> float:
        curve = self._curves.setdefault(tuple(trial.condition.values()), {})
        if trial.level not in curve:
            levels = np.append(self.study.levels.values(), trial.level)
            values = self.study.model.probability(self.steps, trial.condition, levels, self.lapse)
            curve.update(zip(levels.tolist(), values.tolist(), strict=True))
        return curve[trial.level]

    def is_correct(self, trial: Trial) -> bool:
        return self.rng.random_sample() < self.probability(trial)

    def choose_button(self, presented: Presented) -> int:
        if self.is_correct(presented.trial):
            return presented.target
        return int(self.rng.choice([item for item in self.study.task.buttons if item != presented.target]))
