"""`ema fit`, with its report, on ten times the paper's participants."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools.bench._ema_runs import fit_cost, write_study
from tools.findings import Finding


def measure() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (
            fit_cost(write_study(Path(scratch) / str(size), size), Path(scratch) / "results")
            for size in (13, 130)
        )
    for size, cost in ((13, small), (130, large)):
        yield Finding(
            f"{size} participants",
            f"{cost.cpu_s:.1f} CPU s, {cost.wall_s:.1f} s on the clock, {cost.peak_mb:.0f} MB, "
            f"R-hat {cost.r_hat:.4f}, effective sample size {cost.ess:.0f}",
        )
    ratio = large.cpu_s / small.cpu_s
    yield Finding("ten times the participants", f"{ratio:.1f}× the time", "at most 20×", ratio <= 20)
