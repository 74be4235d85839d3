"""`ema fit` on a study of the paper's size, with its report, beside EmaCalc's iterations.

Set EMACALC_PYTHON to a Python 3.12 after `pip install EmaCalc==1.1.7 "pandas==2.3.*"` in it.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from tools.bench.waits._cases import Command
from tools.findings import Finding

PAPER_ITERATIONS = 212  # until convergence, in Leijon et al. (2023)
FEWEST_ITERATIONS = 58  # the earliest that its stopping rule has been seen to fire on such a study
PEER_BUDGET_S = 35


def measure() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "study"
        Command("ema simulate --paper --seed 1 --out study").cost(folder.parent)
        fit = "ema fit study.csv --settings study.toml"
        _, cpu_s, peak_mb = Command(fit).cost(folder)
        yield Finding("effects alone", f"{cpu_s:.1f} CPU s, {peak_mb:.0f} MB")
        _, cpu_s, peak_mb = Command(f"{fit} --out ../results").cost(folder)
        yield Finding("with report, tables and draws", f"{cpu_s:.1f} CPU s", "20 s", cpu_s <= 20)
        yield Finding("its peak memory", f"{peak_mb:.0f} MB", "400 MB", peak_mb <= 400)
        models = pd.read_csv(folder.parent / "results/convergence.csv")
        r_hat, ess = float(models.r_hat.max()), float(models.ess.min())
        yield Finding("worst R-hat", f"{r_hat:.4f}", "at most 1.01", r_hat <= 1.01)
        yield Finding("least effective sample size", f"{ess:.0f}", "at least 400", ess >= 400)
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
        ratio = iterations * min(times) / cpu_s
        yield Finding(f"against {iterations} of its fastest", f"{ratio:.0f}× faster", "50×", ratio >= 50)
