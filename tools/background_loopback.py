"""The real loop on a four-channel virtual card, with a masker and triggers, and a recording of it all."""

import os
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibration import RATE_HZ, Calibration, Gate
from calibration.channels import TRIGGER, Channel
from calibration.checks import new_check, verdict
from hearsteer.booth.measuring import measure
from runner.log.reader import Log, read_log
from runner.log.records import Presented, Record
from runner.study.files import load_study
from tools.loopback import virtual_card
from tools.scripted import PASSED

CHANNEL_MAP = "front-left,front-right,rear-left,rear-right"
CALIBRATION = Calibration(
    device="default", full_scale_sine_db_spl=100, channels={TRIGGER: Channel(output=4, pulse=0.5)}
)
STUDY = {
    "extends": "intensity-discrimination",
    "task": {"interval_s": 0.2, "gap_s": 0.1},
    "background": {"settings": {"background_db_spl": 55}},
    "trigger": {"at": "intervals"},
    "procedure": {"kind": "constant", "levels": [3], "repeats": 10_000},
}
FADE_FRAMES = 2400
THINK_S = 0.15


@dataclass(frozen=True)
class Comparison:
    """Of the recording with what the log alone gives, from the masker's fade-in to the last trial's end."""

    trials: int
    void: int
    seconds: float
    differing_frames: int
    pulses: int
    pulses_off: int  # that do not begin on the very frame of their interval


def record_run(folder: Path, trials: int) -> tuple[Log, NDArray]:
    """The listener answers over a pty."""
    finger, port = os.openpty()
    timers: list[threading.Timer] = []

    def answer(record: Record) -> None:
        if isinstance(record, Presented):
            end_s = record.scheduled_s + record.duration_s - clock[0].now()
            for timer in timers:
                timer.cancel()
            # The second press answers a trial that began late.
            timers[:] = [threading.Timer(end_s + wait_s, os.write, (finger, b"1")) for wait_s in (THINK_S, 2)]
            for timer in timers:
                timer.start()

    clock: list = []
    record = f"parec -d card.monitor --raw --format float32le --channels 4 --channel-map {CHANNEL_MAP}"
    with (
        virtual_card(channels="4", map=CHANNEL_MAP),
        (folder / "recording.f32").open("wb") as file,
        subprocess.Popen([*record.split(), "--rate=48000", "--latency-msec=20"], stdout=file) as recorder,
    ):
        try:
            path, _ = measure(
                load_study(STUDY),
                "robot",
                CALIBRATION,
                f"serial:{os.ttyname(port)}",
                folder,
                trials=trials,
                check=new_check(None, CALIBRATION, [*PASSED, verdict(TRIGGER, True, "")]),
                observers=[answer],
                attach=lambda _visit, presenter, _gate: clock.append(presenter),
            )
            time.sleep(0.3)
        finally:
            recorder.terminate()
            for timer in timers:
                timer.cancel()
    os.close(finger)
    os.close(port)
    samples = np.memmap(folder / "recording.f32", np.float32, "r")
    return read_log(path), samples[: len(samples) // 4 * 4].reshape(-1, 4)


def compare(log: Log, recording: NDArray) -> Comparison:
    gate, study = Gate(CALIBRATION), log.studies[0]
    outcomes = [item for item in log.outcomes if item.background_frame is not None]
    loop_pa = study.background_loop(outcomes[0].presented.trial)
    assert loop_pa is not None
    loop = gate.admit_loop(loop_pa).samples
    start = (
        int(np.flatnonzero(recording[: 30 * RATE_HZ, :2].any(axis=1))[0]) - 1
    )  # its fade begins with a zero
    position, frame, differing, off, pulses = FADE_FRAMES, 0, 0, 0, 0
    earlier_s = None
    for outcome in outcomes:
        shown, at = outcome.presented, outcome.background_frame or 0
        # The logged frame is exact within the loop, and the logged times say in which round of it.
        about = frame + RATE_HZ * ((outcome.onset_s or 0) - earlier_s) if earlier_s else at
        frame, earlier_s = at + len(loop) * round((about - at) / len(loop)), outcome.onset_s
        presentation = study.present(shown.trial, log.header.seed, shown.part, shown.attempt)
        sound = gate.admit(presentation.sound_pa, channels=presentation.channels).samples
        end = frame + len(sound)
        expected = np.zeros((end - position, 4), np.float32)
        expected[frame - position :] = sound
        expected[:, :2] += loop.take(np.arange(position, end), axis=0, mode="wrap")
        heard = recording[start + position : start + end]
        differing += int((heard != expected).any(axis=1).sum())
        edges = position + np.flatnonzero(np.diff(heard[:, 3], prepend=0) > 0)
        onsets = {frame + round(start_s * RATE_HZ) for start_s, _ in presentation.intervals_s}
        pulses, off, position = pulses + len(onsets), off + len(onsets ^ set(edges.tolist())), end
    return Comparison(
        len(outcomes), len(log.outcomes) - len(outcomes), position / RATE_HZ, differing, pulses, off
    )
