"""Runs the real command on the virtual card, answers over a pty, kills it, and checks the log.

What was played is read back from the recording's frequencies and levels, and not from the seed.
"""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibration import RATE_HZ, Gate
from hearsteer.booth.regeneration import regenerate
from runner.log.reader import Log, read_log
from runner.log.records import Outcome, Presented, Session
from runner.study.battery import Battery
from runner.study.battery_files import load_study_or_battery
from runner.study.study import Study
from tools.answers.coded import STANDARD_HZ, STEP_HZ, TARGET_HZ
from tools.loopback import CALIBRATION, FRAME_BYTES, virtual_card
from tools.scripted import save_checked

HERE = Path(__file__).parent
RECORD = "parec -d card.monitor --raw --format float32le --rate 48000 --channels 2 --latency-msec 20"
TONE_FRAMES = 2400
TRIALS_A_ROUND = 15  # roughly, to spread the kills over all tasks
THINK_S, KEY_S, PATIENCE_S = 0.15, 0.05, 3.0
Pressed = dict[tuple[int, int], str]  # by part and trial


def studies(folder: Path = HERE) -> dict[str, Study]:
    battery = load_study_or_battery(folder / "visit.toml")
    assert isinstance(battery, Battery)
    return battery.studies


def take_visit(folder: Path, rounds: int, kills: int, seed: int = 0) -> tuple[Log, list[str]]:
    """Return the log of a visit with so many rounds of each task, and whatever in it is wrong."""
    _write_visit(folder, rounds)
    rng, pressed = random.Random(seed), Pressed()
    finger, port = os.openpty()
    command = [sys.executable, "-m", "hearsteer", "run", str(folder / "visit.toml"), "--listener", "robot"]
    command += ["--calibration", str(folder / "booth.toml"), "--data", str(folder / "data")]
    command += ["--box", f"serial:{os.ttyname(port)}"]
    faults = []
    with virtual_card(), (folder / "recording.f32").open("wb") as file:
        recorder = subprocess.Popen(RECORD.split(), stdout=file)
        try:
            for life in range(kills + 1):
                most = TRIALS_A_ROUND * rounds // (kills + 1) + 2 if life < kills else None
                with subprocess.Popen(
                    command + ["--resume"] * bool(life), stdout=subprocess.DEVNULL
                ) as booth:
                    try:
                        seen = _answer(booth, folder / "data", finger, rng, pressed, most)
                    finally:
                        booth.kill()
                log = _log(folder / "data")
                if log is None or _answered(log)[: len(seen)] != seen:
                    faults.append(f"kill {life + 1} lost an answer")
                if log is None or log.finished:
                    break
            time.sleep(0.3)
        finally:
            recorder.terminate()
            recorder.wait()
            os.close(finger)
            os.close(port)
    assert log and log.finished, "the visit did not end"
    return log, faults + _disagreements(log, folder, pressed)


def _write_visit(folder: Path, rounds: int) -> None:
    for name in ("base.toml", "coded.py", "visit.toml"):
        text = (HERE / name).read_text()
        for long, short in [
            ("repeats = 100", f"repeats = {rounds}"),
            ("repeats = 30", f"repeats = {rounds}, levels = [60]"),
            ("measured_reversals = 12", f"most_trials_per_track = {rounds}"),
            ("steps = [4, 1]", f"steps = [4, 1], settings = {rounds}, most_trials_per_setting = 3"),
        ]:
            text = text.replace(long, short)
        (folder / name).write_text(text)
    save_checked(CALIBRATION, folder / "booth.toml")


def _log(data: Path) -> Log | None:
    return next((read_log(path) for path in data.glob("*.msgpack") if path.stat().st_size), None)


def _answered(log: Log) -> list[Outcome]:
    return [item for item in log.outcomes if item.void is None]


def _answer(
    booth: subprocess.Popen, data: Path, finger: int, rng: random.Random, pressed: Pressed, most: int | None
) -> list[Outcome]:
    """Answer until it ends, or until some moment in its `most`th trial. Return the answers last seen."""
    log = _log(data)
    old, trials, keys = len(log.records) if log else 0, 0, ""
    size, press_s, kill_s = 0, np.inf, time.monotonic() + 3600
    while booth.poll() is None and time.monotonic() < kill_s:
        time.sleep(0.01)
        if size != (size := sum(path.stat().st_size for path in data.glob("*.msgpack"))):
            log = _log(data)
            if log and len(log.records) > old and isinstance(shown := log.records[-1], Presented):
                old, trials = len(log.records), trials + 1
                keys = pressed[shown.part, shown.trial.number] = _keys(log.studies[shown.part], rng)
                end_s = shown.scheduled_s + shown.duration_s - log.of_type(Session)[-1].clock_offset_s
                press_s = max(end_s, time.monotonic() + shown.duration_s) + THINK_S
                if trials == most:
                    kill_s = rng.uniform(time.monotonic(), press_s + 2 * KEY_S)
        if time.monotonic() >= press_s:
            for key in keys:
                os.write(finger, key.encode())
                time.sleep(KEY_S)
            press_s += PATIENCE_S  # after a late start, the first press may have been early
    return _answered(log) if log else []


def _keys(study: Study, rng: random.Random) -> str:
    if study.task.kind == "digits":
        return "".join(rng.choices("0123456789", k=3))
    return str(rng.choice(study.task.buttons))


def _disagreements(log: Log, folder: Path, pressed: Pressed) -> list[str]:
    recording, named, faults, start = (folder / "recording.f32").read_bytes(), studies(folder), [], 0
    for row, outcome in enumerate(log.outcomes):
        if outcome.void:
            continue
        shown, name = outcome.presented, log.studies[outcome.presented.part].name
        where = f"{name}, trial {shown.trial.number}"
        samples = Gate(CALIBRATION).admit(regenerate(log, row, named[name])).samples.tobytes()
        if (found := recording.find(samples, start)) < 0:
            faults.append(f"{where}: its sound is not in the recording")
            continue
        start = found + len(samples)
        left = np.frombuffer(recording, np.float32, len(samples) // FRAME_BYTES * 2, found)[::2]
        target, levels = _hear(name, left.reshape(-1, TONE_FRAMES))
        if target != shown.target or not np.allclose(levels, shown.trial.level, atol=0.1):
            faults.append(f"{where}: the log has another target or level than the recording")
        is_right = None if target is None or name == "matching" else outcome.answer == target
        if (str(outcome.answer), outcome.correct) != (pressed[shown.part, shown.trial.number], is_right):
            faults.append(f"{where}: the log has another answer than was pressed")
    if [(item.presented.part, item.presented.trial.number) for item in _answered(log)] != sorted(pressed):
        faults.append("a trial is missing or doubled")
    return faults


def _hear(task: str, tones: NDArray) -> tuple[int | str | None, list[float]]:
    """Return the right answer, and the level of each tone that is not the standard."""
    hz = (np.abs(np.fft.rfft(tones)).argmax(axis=1) * RATE_HZ // TONE_FRAMES).tolist()
    levels = 100 + 10 * np.log10(2 * np.mean(tones[:, 240:-240].astype(float) ** 2, axis=1))
    items = [(one - TARGET_HZ) // STEP_HZ for one in hz]
    targets: dict[str, int | str] = {
        "digits": "".join(map(str, items)),
        "identification": items[0],
        "matching": 1 if hz[0] == TARGET_HZ else 2,
        "same-different": 1 if hz[0] == hz[-1] else 2,
        "abx": 1 if hz[0] == hz[-1] else 2,
    }
    return targets.get(task), levels[np.not_equal(hz, STANDARD_HZ)].tolist()
