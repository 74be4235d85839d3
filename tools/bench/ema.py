"""`ema fit` on a study of the paper's size, with its report, beside EmaCalc's iterations.

EmaCalc needs Python 3.12 and pandas 2.3. Set EMACALC_PYTHON to such a Python that has it.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools.bench._ema_runs import fit_cost, write_study
from tools.findings import Finding

PAPER_ITERATIONS = 212  # until convergence, in Leijon et al. (2023)
FEWEST_ITERATIONS = 58  # the earliest that its stopping rule has been seen to fire on such a study
PEER_BUDGET_S = 35


def measure() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_study(Path(scratch) / "study", 13)
        alone, whole = fit_cost(folder), fit_cost(folder, Path(scratch) / "results")
        yield Finding("effects alone", f"{alone.cpu_s:.1f} CPU s, {alone.peak_mb:.0f} MB")
        yield Finding("with report, tables and draws", f"{whole.cpu_s:.1f} CPU s", "20 s", whole.cpu_s <= 20)
        yield Finding("its peak memory", f"{whole.peak_mb:.0f} MB", "400 MB", whole.peak_mb <= 400)
        yield Finding("worst R-hat", f"{whole.r_hat:.4f}", "at most 1.01", whole.r_hat <= 1.01)
        yield Finding("least effective sample size", f"{whole.ess:.0f}", "at least 400", whole.ess >= 400)
        if not (python := os.environ.get("EMACALC_PYTHON")):
            yield Finding("EmaCalc", "not timed, as EMACALC_PYTHON is not set")
            return
        script = Path(__file__).with_name("_emacalc.py")
        command = [python, "-P", str(script), str(folder), str(PEER_BUDGET_S)]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        run = subprocess.run(command, check=True, stdout=subprocess.PIPE, stderr=sys.stderr, env=environment)
    times = json.loads(run.stdout)["iterations_s"]
    yield Finding("EmaCalc's iterations", ", ".join(f"{time:.1f}" for time in times) + " CPU s")
    for iterations in (PAPER_ITERATIONS, FEWEST_ITERATIONS):
        ratio = iterations * min(times) / whole.cpu_s
        yield Finding(f"against {iterations} of its fastest", f"{ratio:.0f}× faster", "50×", ratio >= 50)
