"""Error and coverage of `forward-masking`, for simulated listeners who share no code with its estimator."""

from collections.abc import Iterator

import numpy as np

from runner.study.files import load_study
from tools.findings import Finding

LISTENERS = 150
D_PRIME_AT_THRESHOLD = 1.63  # 79.4 % among three intervals


def measure() -> Iterator[Finding]:
    study, rng = load_study("forward-masking"), np.random.default_rng(1)
    errors, covered, missing = [], [], 0
    for seed in range(LISTENERS):
        # The masker that hides the probe rises with the gap, and d' doubles for each 3 to 8 dB under it.
        start_db, db_per_ms, doubling_db, lapse = rng.uniform([20, 0.2, 3, 0], [35, 0.7, 8, 0.04])
        run = study.start(seed)
        for trial in run:
            below_db = start_db + db_per_ms * float(trial.condition["gap_ms"]) - trial.level
            d_prime = 0 if rng.uniform() < lapse else D_PRIME_AT_THRESHOLD * 2 ** (below_db / doubling_db)
            run.record(correct=bool(np.argmax(rng.standard_normal(3) + np.array([d_prime, 0, 0])) == 0))
        for condition in study.conditions:
            truth = start_db + db_per_ms * float(condition["gap_ms"])
            found = run.estimates().get(study.estimate_name("threshold", condition))
            if found and not found.is_bound:
                errors.append(found.value - truth)
                covered.append(found.low <= truth <= found.high)
            else:
                missing += 1
    bias, error, coverage = np.mean(errors), np.sqrt(np.mean(np.square(errors))), 100 * np.mean(covered)
    yield Finding(
        f"Bias and RMS error of {len(errors)} thresholds ({missing} more not reached)",
        f"{bias:+.2f} and {error:.2f} dB",
        "bias under a quarter of the error",
        bool(abs(bias) < error / 4),
    )
    yield Finding(
        "Coverage of their intervals", f"{coverage:.1f} %", "92 to 98 %", bool(92 <= coverage <= 98)
    )
