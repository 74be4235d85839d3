"""Fits a study's model to earlier trials, steered or not."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hearsteer.results.answers import gather
from hearsteer.results.parabola import parabola_estimates
from runner.inference.estimates import Estimate, interval, summarise
from runner.inference.sampling import sample_posterior
from runner.study import Study
from runner.study_files import as_study

logger = logging.getLogger("hearsteer")


@dataclass(frozen=True)
class Fit:
    study: str
    trials: int
    estimates: dict[str, Estimate]
    lapse: Estimate


def fit(
    files: str | Path | Sequence[str | Path],
    study: Study | str | Path | None = None,
    *,
    listener: str | None = None,
    estimator: Literal["posterior", "parabola"] = "posterior",
) -> Fit:
    """Pool one listener's logs and tables. Logs name their own study; tables need one."""
    paths = [Path(files)] if isinstance(files, str | Path) else [Path(file) for file in files]
    answers = gather(paths, None if study is None else as_study(study), listener)
    model, tally = answers.study.model, answers.tally()
    if estimator == "parabola":
        return Fit(answers.study.name, tally.trials, parabola_estimates(model, tally), Estimate(0, 0, 0))
    draws = sample_posterior(model, tally)
    return Fit(
        answers.study.name, tally.trials, summarise(model, draws), interval(draws.lapse, draws.weights)
    )
