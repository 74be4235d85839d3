"""Runs `ema fit` as a user would, and measures the process."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HEARSTEER = [sys.executable, "-m", "hearsteer", "ema"]


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float
    r_hat: float
    ess: float


def write_study(folder: Path, participants: int) -> Path:
    options = ["--paper", "--participants", str(participants), "--seed", "1", "--out", str(folder)]
    subprocess.run([*HEARSTEER, "simulate", *options], check=True, stdout=subprocess.DEVNULL)
    return folder


def fit_cost(study: Path, out: Path | None = None) -> Cost:
    command = [*HEARSTEER, "fit", str(study / "study.csv"), "--settings", str(study / "study.toml"), "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command + (["--out", str(out)] if out else []), stdout=subprocess.PIPE) as process:
        assert process.stdout
        models = json.load(process.stdout)["convergence"]
        usage = os.wait4(process.pid, 0)[2]
    return Cost(
        usage.ru_utime + usage.ru_stime,
        time.perf_counter() - start,
        usage.ru_maxrss * 1024 / 1e6,
        max(model["r_hat"] for model in models),
        min(model["ess"] for model in models),
    )
