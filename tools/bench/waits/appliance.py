"""Setting up and tending a booth. The sound card is the virtual one."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import hearsteer
from calibration import Calibration, Response, load_calibration, save_calibration
from calibration.checks import Item, save_check
from calibration.thresholds import shipped_thresholds
from calibration.toml_files import save_toml
from hearsteer.booth.measuring import measure_simulated
from hearsteer.booth.queue.jobs import Job
from runner.audio.silent import SilentOutput
from runner.study.files import load_study
from runner.tasks.base import ANSWER_S
from tools.bench.waits._cases import Call, Case, Command
from tools.loopback import virtual_card
from tools.scripted import save_checked

JOBS, LOGS, POINTS, CHECKS, TRIALS = 90, 100, 50, 30, 20


class _FirstButton:
    """A script's own box, which answers as soon as it is asked and moves the silent output's clock."""

    description = "first button"

    def __init__(self, output: SilentOutput) -> None:
        self._output, self._asked = output, False

    def show(self, cue: hearsteer.Cue) -> None:
        self._asked = cue.phase in ("ready", "answer")

    def wait(self, until_s: float) -> list[hearsteer.Press]:
        if not self._asked:
            self._output.time_s = max(self._output.time_s, until_s)
            return []
        self._output.time_s += ANSWER_S
        self._asked = False
        return [hearsteer.Press(1, self._output.time_s)]

    def close(self) -> None:
        pass


def cases(folder: Path, scale: int) -> Iterator[Case]:
    rng = np.random.default_rng(scale)
    hertz = np.geomspace(100, 10_000, scale * POINTS)
    left, right = (
        tuple((105 + 4 * np.sin(2 * np.log(hertz) + phase)).tolist()) for phase in rng.uniform(0, 6, 2)
    )
    response = Response(frequencies_hz=tuple(hertz.tolist()), left_db_spl=left, right_db_spl=right)
    thresholds = shipped_thresholds("HDA 200", "IEC 60318-1")
    measured = Calibration(device="default", response=response, thresholds=thresholds)
    save_calibration(measured, folder / "booth.toml")
    for _ in range(scale * CHECKS):
        save_check(folder / "booth.toml", measured, [Item(name="level", verdict="passed", detail="")])
    rows = "".join(
        f"{hz:.1f},{5 + 3 * np.log2(hz / 1500) ** 2 * (hz < 1500) + rng.uniform(0, 3):.1f}\n" for hz in hertz
    )
    (folder / "own.csv").write_text(f"frequency_hz,db_spl\n{rows}")
    # Whether this machine passes is beside the point here, so the pause is long.
    (folder / "slow.toml").write_text('extends = "binaural-paper"\n[task]\npause_s = 30\n')

    with virtual_card():
        yield Command("devices")
        own = "--thresholds own.csv --earphone own --coupler own"
        yield Command(f"calibrate --full-scale-sine-db 100 {own} --out flat.toml", f"{len(hertz)} thresholds")
    size = f"{len(hertz)} frequencies, {scale * CHECKS} earlier checks"
    yield Command("check --calibration booth.toml --only pace --study slow.toml", size)
    yield from _from_a_script(folder, scale)

    log, _ = measure_simulated(load_study("binaural-paper"), folder / "data", scale, 150)
    for number in range(1, scale * LOGS):
        os.link(log, log.with_name(f"P{number}.msgpack"))
    logs = f"{scale * LOGS:,} logs of 150 trials"
    yield Command("sync data copy", f"{logs}, all new")
    yield Command("sync data copy --json", f"{logs}, none new")
    yield Command("sync data copy --verify", logs)

    for number in range(1, scale * JOBS + 1):
        save_toml(Job(listener=f"P{number}", study="binaural"), folder / f"data/queue/{number:06}.toml")
    jobs = f"{scale * JOBS} jobs"
    yield Command("queue add binaural --listener new", jobs)
    yield Command("queue add binaural-visit --listener other", f"{jobs}, {logs}")
    yield Command("queue list", jobs)
    yield Command("queue remove 1", jobs)


def _from_a_script(folder: Path, scale: int) -> Iterator[Case]:
    save_checked(load_calibration(folder / "flat.toml"), folder / "flat.toml")
    trials = scale * TRIALS
    study = {"extends": "gap-detection", "procedure": {"kind": "constant", "levels": [5], "repeats": trials}}

    def run() -> None:
        output = SilentOutput()
        box = _FirstButton(output)
        hearsteer.run(study, "P01", folder / "flat.toml", box=box, output=output, data=folder / "script")

    yield Call("hearsteer.run with a silent output", run, f"{trials} trials")
    yield Call(
        "hearsteer.prepare an audiogram",
        lambda: hearsteer.prepare("audiogram", folder / "flat.toml"),
        f"{scale * POINTS} thresholds",
    )
