"""How long the help takes, and how long `run` takes until it can play."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from runner.log.reader import read_log
from runner.log.records import Session
from tools.findings import Finding, median_s
from tools.loopback import CALIBRATION, on_virtual_card
from tools.scripted import save_checked

HEARSTEER = [sys.executable, "-m", "hearsteer"]


def measure() -> Iterator[Finding]:
    help_s = median_s(lambda: subprocess.run([*HEARSTEER, "--help"], check=True, capture_output=True), 9)
    yield Finding("--help", f"{help_s:.2f} s", "0.2 s", help_s <= 0.2)
    for study in ("binaural-paper", "binaural"):
        with tempfile.TemporaryDirectory() as folder:
            ready_s = _ready_s(study, Path(folder))
        yield Finding(f"run {study}, until it is ready to play", f"{ready_s:.2f} s", "1.5 s", ready_s <= 1.5)


def _ready_s(study: str, folder: Path) -> float:
    """From the start of the process to its session record, which follows the stream's settling."""
    save_checked(CALIBRATION, folder / "booth.toml")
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
