"""A prior for a study from a lab's earlier listeners."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hearsteer.files import with_logs_of_folders
from hearsteer.results.answers import gather, is_log, open_log
from runner.errors import InputError
from runner.inference.estimates import estimate
from runner.inference.parameters import Prior
from runner.log.reader import Log
from runner.progress import progress
from runner.study import Study

logger = logging.getLogger("hearsteer")
LEAST_LISTENERS = 5
LEAST_SD_STEPS = 0.5


def prior_from(files: Sequence[Path], study: Study) -> tuple[dict[str, Prior], int]:
    """Each parameter's prior, and the number of listeners. Logs pool by listener; a table is one listener.

    The spread is that of the estimates, so it includes their error and is a little wider than the truth's.
    """
    by_listener: dict[str, list[Path | Log]] = {}
    for path in with_logs_of_folders(files):
        if not is_log(path):
            by_listener[str(path)] = [path]
            continue
        log = open_log(path)
        if not all(item.practice for item in log.studies):
            by_listener.setdefault(log.header.listener, []).append(log)
    count = len(by_listener)
    if count < LEAST_LISTENERS:
        raise InputError(f"A prior needs at least {LEAST_LISTENERS} listeners, and these files hold {count}.")
    fits = [
        estimate(study.model, gather(sources, study).tally())
        for sources in progress(by_listener.values(), label="Fitting listeners")
    ]
    priors = {}
    for name, parameter in study.model.parameters.items():
        values = [fit[name].value for fit in fits if math.isfinite(fit[name].high - fit[name].low)]
        if len(values) < LEAST_LISTENERS:
            raise InputError(
                f"A prior needs {LEAST_LISTENERS} estimates of {name}; only {len(values)} are more than "
                "bounds."
            )
        if len(values) < count:
            logger.warning(
                f"{count - len(values)} of the {count} listeners have only a bound on {name}, and are left "
                "out of its prior."
            )
        steps = parameter.steps(values)
        sd_steps = max(float(np.std(steps, ddof=1)) * math.sqrt(1 + 1 / len(values)), LEAST_SD_STEPS)
        priors[name] = Prior(mean=float(f"{parameter.value(steps.mean()):.4g}"), sd_steps=round(sd_steps, 2))
    return priors, count
