"""Whole commands as a user waits for them, on an input of the usual size and on one ten times as large."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from calibration import save_calibration
from hearsteer.booth import measure_simulated
from runner.listeners import SimulatedListener
from runner.log.reader import read_log
from runner.log.records import Session
from runner.study_files import load_study
from tools.findings import Finding, median_s
from tools.loopback import CALIBRATION, on_virtual_card

HEARSTEER = [sys.executable, "-m", "hearsteer"]
PAPER_TRIALS = 840
ON_LOGS = ("fit", "export", "report", "verify", "results")
ONE_SIZE = (
    "demo --data demo",
    "plan binaural",
    "studies",
    "preview gap-detection --out trial.wav",
    "outcome predict --age 47 --bc-pta4 28 --wrs-max 88.5",
    "speech predict N3",
)


def measure() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def seconds(command: str, repeats: int = 3) -> float:
            arguments = [*HEARSTEER, *command.split()]
            return median_s(
                lambda: subprocess.run(arguments, cwd=folder, check=True, capture_output=True), repeats
            )

        help_s = seconds("--help", 9)
        yield Finding("--help", f"{help_s:.2f} s", "0.2 s", help_s <= 0.2)
        for study in ("binaural-paper", "binaural"):
            ready_s = _ready_s(study, folder / study)
            yield Finding(
                f"run {study}, until it is ready to play", f"{ready_s:.2f} s", "1.5 s", ready_s <= 1.5
            )

        paper = load_study("binaural-paper")
        endless = msgspec.structs.replace(
            paper, procedure=msgspec.structs.replace(paper.procedure, blocks=999)
        )
        for size in (1, 10):
            measure_simulated(
                SimulatedListener.draw(endless, size), folder / str(size), size, size * PAPER_TRIALS
            )
        for command in ON_LOGS:
            times = f"{seconds(f'{command} 1'):.2f} and {seconds(f'{command} 10', 1):.2f} s"
            yield Finding(f"{command}, {PAPER_TRIALS} and {10 * PAPER_TRIALS:,} trials", times)
        for command in ONE_SIZE:
            yield Finding(command, f"{seconds(command, 1):.2f} s")


def _ready_s(study: str, folder: Path) -> float:
    """From the start of the process to its session record, which follows the stream's settling."""
    save_calibration(CALIBRATION, folder / "booth.toml")
    done = on_virtual_card([sys.executable, "-m", __spec__.name, study, folder], 60)
    (session,) = read_log(next(folder.glob("*.msgpack"))).of_type(Session)
    return session.time_s - session.clock_offset_s - float(done.stdout.split()[0])


if __name__ == "__main__":  # inside the virtual card
    _, port = os.openpty()
    options = f"--listener a --calibration booth.toml --data . --box serial:{os.ttyname(port)}"
    print(time.clock_gettime(time.CLOCK_MONOTONIC), flush=True)
    with subprocess.Popen([*HEARSTEER, "run", sys.argv[1], *options.split()], cwd=sys.argv[2]) as booth:
        time.sleep(4)
        booth.terminate()
