"""A listener who rates loudness. Their function is two lines, which the estimators do not assume."""

import numpy as np

from runner.inference.loudness.function import ANSWER_SD_DB, CATEGORIES, LAPSE, REPORTED_CU
from runner.inference.loudness.prior import Place, place_of, threshold_near
from runner.procedures.audiometry.prior import Population
from runner.study.design import Design
from runner.trial import Response, Trial

CORNERS_CU = (2.5, 25, 47.5)


class LoudnessListener:
    """Their thresholds are the study's audiogram where it has one. `names` are those of REPORTED_CU."""

    def __init__(self, study: Design, names: dict[Place, list[str]], rng: np.random.RandomState) -> None:
        self.rng = rng
        self.truth: dict[str, float] = {}
        self._corners: dict[Place, tuple[float, float, float]] = {}
        drawn = Population([{"ear": ear, "frequency_hz": hz} for ear, hz in names]).draw(rng)
        tolerance, knee = rng.normal(95, 10), rng.normal(0.65, 0.06)
        for (ear, hz), threshold in zip(names, drawn.tolist(), strict=True):
            if (known := threshold_near(study.audiogram, (ear, hz))) is not None:
                threshold = known + rng.normal(0, 3)
            range_db = max(tolerance + rng.normal(0, 3) - 0.8 * threshold, 15)
            corners = self._corners[ear, hz] = threshold, threshold + knee * range_db, threshold + range_db
            self.truth |= zip(
                names[ear, hz], np.interp(REPORTED_CU, CORNERS_CU, corners).tolist(), strict=True
            )

    def respond(self, trial: Trial) -> Response:
        if self.rng.uniform() < LAPSE:
            return Response(answer=int(self.rng.randint(CATEGORIES - 1)))  # "too loud" is meant when given
        bounds = np.interp(np.arange(2.5, 50, 5), CORNERS_CU, self._corners[place_of(trial.condition)])
        felt = trial.level + self.rng.normal(0, np.interp(trial.level, bounds, ANSWER_SD_DB))
        return Response(answer=int(np.sum(felt > bounds)))
