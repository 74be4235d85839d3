"""Takes many simulated listeners through a study's procedure, with no sound and no log."""

import functools
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np
from msgspec.structs import astuple

from hearsteer.io.frames import Tabular, whole_number
from hearsteer.parallel import parallel_map
from hearsteer.planning.table_building import build_table
from hearsteer.speech.booth import with_own_speech
from runner.errors import InputError
from runner.inference.estimates import Estimate
from runner.simulation.runs import blocks_of, take
from runner.study.estimator import SimulatedListener
from runner.study.files import StudyLike, as_study
from runner.study.study import Study

MOST_IN_BATCH = 25
MOST_LISTENERS = 1_000_000

DrawListener = Callable[[Study, int, int], SimulatedListener]


@dataclass(frozen=True)
class ListenerRun:
    truth: dict[str, float]
    estimates: dict[str, Estimate]
    trials: int
    minutes: float
    stop_reason: str


@dataclass(frozen=True)
class ParameterScore:
    error_steps: float  # RMS
    bias_steps: float
    coverage: float  # the share of 95 % intervals that hold the truth
    bounds: float  # the share of intervals that are open on a side


@dataclass(frozen=True)
class Simulation(Tabular):
    """How well a study recovers simulated listeners. As a data frame, it has a row for each parameter.

    Attributes
    ----------
    error_steps : float
        The RMS error over listeners and parameters, in steps of the model's grid or of the levels.
    coverage : float
        The share of 95 % intervals that hold the truth.
    mean_trials, mean_minutes : float
        Minutes count sound, answers, pauses and rests.
    parameters : dict of str to ParameterScore
        Each with its `error_steps`, `bias_steps`, `coverage` and share of `bounds`.
    stop_reasons : dict of str to int

    Examples
    --------
    >>> hearsteer.simulate("gap-detection", 2).to_frame()["parameter"].tolist()
    ['threshold']
    """

    study: str
    listeners: int
    error_steps: float  # RMS over listeners and the parameters of interest
    coverage: float
    mean_trials: float
    mean_minutes: float  # sound, answers, pauses and rests
    parameters: dict[str, ParameterScore]
    stop_reasons: dict[str, int]

    def _rows(self) -> list[dict[str, object]]:
        return [{"parameter": name} | asdict(item) for name, item in self.parameters.items()]


def simulate(
    study: StudyLike,
    listeners: int = 200,
    *,
    seed: int = 0,
    trials: int | None = None,
    scheduler: str | None = None,
    draw: DrawListener = Study.simulated_listener,
) -> Simulation:
    """Simulate listeners taking a study, and measure how well it recovers their parameters.

    Parameters
    ----------
    study : Study, str, Path or dict
    listeners : int
    seed : int
        Picks the listeners and their answers.
    trials : int, optional
        Ends each run after that many.
    scheduler : str, optional
        The address of a Dask scheduler. By default, all cores of this machine are used.
    draw : callable, optional
        Gives a `SimulatedListener` of your own for the study, the seed and an index.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> hearsteer.simulate("gap-detection", listeners=2).stop_reasons
    {'all tracks done': 2}
    """
    listeners, seed = whole_number(listeners, "listeners", 1, MOST_LISTENERS), whole_number(seed, "seed", 0)
    trials = None if trials is None else whole_number(trials, "trials", 1)
    study = with_own_speech(as_study(study))
    if study.practice:
        raise InputError(
            f"'{study.name}' is practice and estimates nothing, so there is nothing to simulate."
        )
    if study.procedure.needs_table and study.table_store.starts_on_grid:
        build_table(study, scheduler, keep=False)  # a large one is built once, and the workers map it
    size = min(math.ceil(listeners / 20), MOST_IN_BATCH)  # small enough for progress to show soon
    batches = [range(start, min(start + size, listeners)) for start in range(0, listeners, size)]
    work = functools.partial(_run_batch, study, seed, trials, draw)
    done = parallel_map(work, batches, label=f"Simulating, in batches of {size}", scheduler=scheduler)
    return score(study, [run for batch in done for run in batch])


def _run_batch(
    study: Study, seed: int, trials: int | None, draw: DrawListener, indices: range
) -> list[ListenerRun]:
    return [run_listener(study, draw(study, seed, index), trials) for index in indices]


def run_listener(study: Study, listener: SimulatedListener, trials: int | None = None) -> ListenerRun:
    run = take(study.start(int(listener.rng.randint(2**31))), listener, trials)
    minutes = study.booth_s(run.answered, blocks_of(run)) / 60
    return ListenerRun(
        listener.truth, run.estimates(), run.answered, minutes, run.stop_reason or "trial limit"
    )


def score(study: Study, runs: list[ListenerRun]) -> Simulation:
    scores = {name: _score_one(study, runs, name) for name in runs[0].truth}
    of_interest = [item for name, item in scores.items() if not study.estimator.quantity(name).nuisance]
    reasons = [run.stop_reason for run in runs]
    return Simulation(
        study=study.name,
        listeners=len(runs),
        error_steps=math.sqrt(np.mean([item.error_steps**2 for item in of_interest])),
        coverage=float(np.mean([item.coverage for item in of_interest])),
        mean_trials=float(np.mean([run.trials for run in runs])),
        mean_minutes=float(np.mean([run.minutes for run in runs])),
        parameters=scores,
        stop_reasons={reason: reasons.count(reason) for reason in sorted(set(reasons))},
    )


def _score_one(study: Study, runs: list[ListenerRun], name: str) -> ParameterScore:
    """A run may end with nothing, or with a mere bound, whose value only a model's prior gives a meaning."""
    found = [(run.truth[name], *astuple(run.estimates[name])) for run in runs if name in run.estimates]
    if not found:
        raise InputError(
            f"No simulated listener got an estimate of {name}. That takes more trials or levels."
        )
    truth, value, low, high = np.array(found).T
    bounded = np.isinf(low) | np.isinf(high)
    axis, step = study.estimator.quantity(name).to_axis, study.estimator.quantity(name).step
    error = (axis(value) - axis(truth)) / axis(step)
    if not study.estimator.fits_model:
        error = error[~bounded | bounded.all()]
    return ParameterScore(
        error_steps=math.sqrt(np.mean(error**2)),
        bias_steps=float(error.mean()),
        coverage=float(np.mean((low <= truth) & (truth <= high))),
        bounds=float(np.mean(bounded)),
    )
