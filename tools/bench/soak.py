"""Twenty minutes on the virtual sound card, under load and forced garbage collection.

    python -m tools.bench.soak [--minutes 20] [--burners N]

It needs the right to real-time priority. The card and its recorder stand for hardware, so they get it too.
"""

import argparse
import contextlib
import gc
import mmap
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from calibration import Gate
from hearsteer.booth import measuring as booth
from hearsteer.booth.regeneration import regenerate
from runner.audio.priority import LOOP_PRIORITY, real_time
from runner.boxes import Cue, open_box
from runner.log.reader import Log, read_log
from runner.log.records import Presented, Record, Session
from runner.simulation.runs import buttons_of
from runner.study.files import load_study
from runner.study.study import Study
from runner.visit.presenter import Presenter
from tools.findings import Finding, show
from tools.loopback import CALIBRATION, on_virtual_card
from tools.scripted import passed_check

CARD_PRIORITY = 80
GARBAGE_LISTS = 1_500_000
COLLECT_EVERY_S = 2.0
PROBE = slice(80_000, 80_064)  # bytes from within the first interval


def measure(minutes: float = 20, burners: int | None = None) -> Iterator[Finding]:
    burners = os.cpu_count() or 1 if burners is None else burners
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        for _ in range(burners):
            burner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(burner.kill)
        with real_time(CARD_PRIORITY):
            command = [sys.executable, "-m", __spec__.name, "--minutes", minutes, "--inside", name]
            done = on_virtual_card(command, 60 * minutes + 300)
        if done.returncode:
            raise RuntimeError(done.stderr)
        log = read_log(*Path(name).glob("*.msgpack"))
        differing = _count_differing(log, Path(name) / "recording.f32")
    played = [item for item in log.outcomes if item.void != "stopped"]
    void = sum(item.void is not None for item in played)
    late_ms = [1000 * item.late_s for item in played if item.late_s]
    yield Finding(
        f"{minutes:g} minutes, {burners} burners", f"{log.of_type(Session)[0].output}; {done.stdout.strip()}"
    )
    yield Finding("Answered trials that differ", f"{differing} of {len(played) - void}", "0", not differing)
    yield Finding("Void trials", f"{void} of {len(played)}", "at most 2 %", void <= 0.02 * len(played))
    yield Finding("Late starts", f"{len(late_ms)}, by at most {max(late_ms, default=0):.0f} ms")


def _count_differing(log: Log, recording: Path) -> int:
    gate, differing, position = Gate(CALIBRATION), 0, 0
    with recording.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as heard:
        for row, outcome in enumerate(log.outcomes):
            if outcome.void is None:
                intended = gate.admit(regenerate(log, row)).samples.tobytes()
                start = heard.find(intended[PROBE], position) - PROBE.start
                differing += start < 0 or heard[start : start + len(intended)] != intended
                position = max(position, start)
    return differing


class _Finger:
    """Answers through a pty, a little after answers open."""

    def __init__(self, study: Study) -> None:
        self._study, self._listener, self._button = study, study.simulated_listener(seed=1), 0
        self._finger, port = os.openpty()
        self._box = open_box(f"serial:{os.ttyname(port)}")
        self.description, self.wait, self.close = self._box.description, self._box.wait, self._box.close

    def observe(self, record: Record) -> None:
        if isinstance(record, Presented):
            (self._button,) = buttons_of(self._listener, self._study, record)

    def show(self, cue: Cue) -> None:
        if delay_s := {"answer": 0.3, "rest": 2.0, "ready": 0.3}.get(cue.phase):
            threading.Timer(delay_s, os.write, (self._finger, b"%d" % self._button)).start()


def _inside(minutes: float, folder: Path) -> None:
    study, loads, collections_s = load_study("binaural-paper"), [], []
    record = "parec -d card.monitor --raw --format float32le --rate 48000 --channels 2 --latency-msec 50"

    def disturb(presenter: Presenter) -> None:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        end_s = time.monotonic() + 60 * minutes
        while (start_s := time.monotonic()) < end_s:
            gc.collect()
            collections_s.append(time.monotonic() - start_s)
            loads.append(os.getloadavg()[0])
            time.sleep(COLLECT_EVERY_S)
        presenter.request_stop()

    with (
        (folder / "recording.f32").open("wb") as file,
        subprocess.Popen(record.split(), stdout=file) as parec,
    ):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        garbage: list[list] = [[] for _ in range(GARBAGE_LISTS)]
        study.start()
        finger = _Finger(study)
        try:
            with real_time(LOOP_PRIORITY):
                booth.measure(
                    *(study, "soak", CALIBRATION, finger, folder),
                    check=passed_check(CALIBRATION),
                    observers=[finger.observe],
                    attach=lambda _, presenter, __: threading.Thread(
                        target=disturb, args=[presenter]
                    ).start(),
                )
        finally:
            parec.terminate()
    print(
        f"load {np.mean(loads):.1f} (from {min(loads):.1f} to {max(loads):.1f}); {len(loads)} collections "
        f"of {len(garbage):,} lists, median {1000 * np.median(collections_s):.0f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--burners", type=int, help="busy processes (default: one for each core)")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        _inside(options.minutes, options.inside)
    else:
        sys.exit(not show(sys.modules[__name__], measure(options.minutes, options.burners)))
