"""The steered `plomp` study against adaptive tracks in quiet and in noise, on simulated listeners."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from hearsteer.parallel import parallel_map
from hearsteer.speech import fit_plomp
from runner.procedures.brand_kollmeier import BrandKollmeier
from runner.procedures.plomp import SteeredPlomp
from runner.procedures.sentences import noise_db_spl
from runner.simulation.runs import take
from runner.simulation.sentence_listener import NORMAL_DB
from runner.study.estimator import Fit, Sitting
from runner.study.files import load_study
from runner.study.study import Study
from tools.findings import Finding

LISTENERS = 300
STEERED = (10, 14, 20, 24, 30, 40)
TRACKED = (20, 30, 40, 50, 60, 80)  # both tracks together
NAMES = ("attenuation_db", "distortion_db")


def measure() -> Iterator[Finding]:
    plomp = load_study("plomp")
    one_ear = tuple(dict(condition) for condition in plomp.conditions if condition["ear"] == "right")
    settings = SteeredPlomp(
        sentences=max(STEERED),
        training_sentences=0,
        normal_quiet_db_spl=NORMAL_DB[0],
        normal_snr_db=NORMAL_DB[1],
    )
    study = replace(plomp, condition_sets=one_ear, procedure=settings)
    runs = list(parallel_map(partial(_run, study), range(LISTENERS), label="Listeners"))
    steered, tracked, pooled, covered = (np.array(values) for values in zip(*runs, strict=True))
    steered, tracked, pooled = (np.sqrt(np.mean(errors**2, axis=0)) for errors in (steered, tracked, pooled))
    for name, counts, errors in (
        ("Steered", STEERED, steered),
        ("Two tracks", TRACKED, tracked),
        ("Two tracks, fitted as the steered", TRACKED, pooled),
    ):
        listed = "; ".join(f"{count}: {a:.2f}, {d:.2f}" for count, (a, d) in zip(counts, errors, strict=True))
        yield Finding(f"{name}: sentences, and RMS error of A and D in dB", listed)
    for name, errors in (("two tracks", tracked), ("two tracks, fitted as the steered", pooled)):
        for count in (20, 40):
            wanted = errors[TRACKED.index(count)]
            needed = [np.interp(-wanted[at], -steered[:, at], STEERED, right=np.inf) for at in range(2)]
            yield Finding(
                f"Steered sentences to equal {count} in {name}",
                f"{needed[0]:.0f} for A, {needed[1]:.0f} for D",
            )
    yield Finding(f"95 % intervals that hold A and D, at {max(STEERED)} sentences", f"{covered.mean():.1%}")


def _run(study: Study, index: int) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    listener = study.simulated_listener(seed=1, index=index)
    truth = np.array([listener.truth[name] for name in NAMES])

    def errors(fit: Fit) -> NDArray:
        return [fit.estimates[name].value for name in NAMES] - truth

    steered = study.start()
    steered_errors = [errors(take(steered, listener, count).fit()) for count in STEERED]
    final = steered.estimates()
    covered = [final[name].low <= value <= final[name].high for name, value in zip(NAMES, truth, strict=True)]

    # The tracks get the two conditions that serve them best: quiet, and the loudest noise.
    ends = sorted(study.conditions, key=partial(noise_db_spl, study))
    ends = [ends[0], ends[-1]]
    length = max(TRACKED) // 2
    tracked = replace(
        study,
        condition_sets=tuple(map(dict, ends)),
        procedure=BrandKollmeier(sentences=length, training_sentences=0),
    )
    trials = take(tracked.start(), listener).trials
    tracked_errors, pooled_errors = [], []
    for count in TRACKED:
        both = trials[: count // 2] + trials[length : length + count // 2]
        srts = tracked.estimator.fit([Sitting(tracked, both)]).srts_db_spl
        curve = fit_plomp(
            [noise_db_spl(study, condition) for condition, _ in srts], [srt.value for _, srt in srts], power=1
        )
        tracked_errors.append(_losses(curve.quiet_db_spl, curve.snr_db) - truth)
        pooled_errors.append(errors(study.estimator.fit([Sitting(study, both)])))
    return np.array(steered_errors), np.array(tracked_errors), np.array(pooled_errors), np.array(covered)


def _losses(quiet_db_spl: float, snr_db: float) -> NDArray:
    distortion = snr_db - NORMAL_DB[1]
    return np.array([quiet_db_spl - NORMAL_DB[0] - distortion, distortion])
