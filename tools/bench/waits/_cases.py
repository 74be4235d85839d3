"""What can be timed: a command as a user types it, or a call of the public interface."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, so a small process stands between us and the command.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Command:
    line: str  # what follows `hearsteer`
    size: str = ""  # empty where there is no input to enlarge

    @property
    def name(self) -> str:
        return self.line

    def timed(self, folder: Path) -> str:
        wall_s, cpu_s, peak_mb = self.cost(folder)
        return f"{wall_s:.2f} s ({cpu_s:.2f} CPU-s, {peak_mb:.0f} MB)"

    def cost(self, folder: Path, release: Path | None = None) -> tuple[float, float, float]:
        """Seconds on the clock, CPU seconds, and the peak memory of its largest process in MB."""
        launch = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, "-m", "hearsteer"]
        done = subprocess.run(
            [*launch, *shlex.split(self.line)],
            cwd=folder,
            env=os.environ | ({"PYTHONPATH": str(release)} if release else {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"hearsteer {self.line} failed:\n{done.stderr}")
        wall_s, cpu_s, peak_mb = map(float, done.stdout.split())
        return wall_s, cpu_s, peak_mb


@dataclass(frozen=True)
class Call:
    name: str  # such as hearsteer.ema.fit, and then any words that tell two cases apart
    work: Callable[[], object]
    size: str = ""

    def timed(self, folder: Path) -> str:
        """A quick call is made twice, since the first pays for imports."""
        for _ in range(2):
            start_s, used_s = time.perf_counter(), _cpu_s()
            self.work()
            wall_s, cpu_s = time.perf_counter() - start_s, _cpu_s() - used_s
            if wall_s > 3:
                break
        return f"{wall_s:.2f} s ({cpu_s:.2f} CPU-s)" if wall_s >= 0.1 else f"{1000 * wall_s:.2f} ms"


def _cpu_s() -> float:
    return time.process_time() + sum(os.times()[2:4])  # with the workers that have ended


Case = Command | Call
