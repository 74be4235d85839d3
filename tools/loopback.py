"""A robot listener for the real `hearsteer run`: it hears the virtual sound card and answers over a pty.

`run_with_robot` starts this module inside tools/virtual-soundcard. The robot takes the tone to be in
antiphase in diotic noise, as in the first block of the binaural studies.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from calibration import RATE_HZ, Calibration, Gate
from hearsteer.booth.regeneration import regenerate
from runner.log.reader import Log, read_log
from runner.study.files import load_study
from runner.tasks.forced_choice import ForcedChoice
from tools.scripted import save_checked

ROOT = Path(__file__).parent.parent
CALIBRATION = Calibration(device="default", full_scale_sine_db_spl=100)
FRAME_BYTES = 8
BLOCK_FRAMES = 480
THINK_FRAMES = round(0.3 * RATE_HZ)
PATIENCE_FRAMES = 2 * RATE_HZ


@dataclass(frozen=True)
class RobotRun:
    log: Log
    recording: NDArray  # (frames, 2)
    peak_memory_mb: float

    def intended(self, row: int) -> NDArray:
        return Gate(CALIBRATION).admit(regenerate(self.log, row)).samples

    def locate(self, row: int) -> int | None:
        """The frame from which the recording holds that presentation bit for bit, if it does."""
        found = self.recording.tobytes().find(self.intended(row).tobytes())
        return None if found < 0 else found // FRAME_BYTES


def on_virtual_card(command: Sequence[object], timeout_s: float) -> subprocess.CompletedProcess[str]:
    arguments = [ROOT / "tools/virtual-soundcard", *command]
    return subprocess.run(
        list(map(str, arguments)), cwd=ROOT, capture_output=True, text=True, timeout=timeout_s
    )


@contextlib.contextmanager
def virtual_card(**settings: str) -> Iterator[int]:
    """Makes a card the default device of this process and its children, and gives its process id."""
    wanted = os.environ | {f"VIRTUAL_SOUNDCARD_{name.upper()}": value for name, value in settings.items()}
    tell_and_wait = "import json, os; print(json.dumps(dict(os.environ)), flush=True); os.read(0, 1)"
    command = [str(ROOT / "tools/virtual-soundcard"), sys.executable, "-c", tell_and_wait]
    with subprocess.Popen(command, env=wanted, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as card:
        assert card.stdout
        inside = json.loads(card.stdout.readline())
        prefixes = ("ALSA_", "PULSE_", "JACK_", "PIPEWIRE_")
        sound = {name: value for name, value in inside.items() if name.startswith(prefixes)}
        with mock.patch.dict(os.environ, sound):
            yield int(inside["VIRTUAL_SOUNDCARD_PID"])


def run_with_robot(study: str, trials: int, folder: Path) -> RobotRun:
    done = on_virtual_card([sys.executable, "-m", __spec__.name, study, trials, folder], 60 + 15 * trials)
    if done.returncode:
        raise RuntimeError(done.stderr)
    (path,) = folder.glob("*.msgpack")
    recording = np.fromfile(folder / "recording.f32", np.float32).reshape(-1, 2)
    return RobotRun(read_log(path), recording, float(done.stdout.split()[-1]))


def find_tone(sound: NDArray, interval_frames: int, gap_frames: int, buttons: Sequence[int]) -> int:
    """Diotic noise cancels between the ears, and the tone remains."""
    difference = sound[:, 0] - sound[:, 1]
    return max(
        buttons,
        key=lambda n: np.std(difference[(n - 1) * (interval_frames + gap_frames) :][:interval_frames]),
    )


def peak_memory_mb(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return max((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM")), default=0)


def _be_the_robot(study: str, trials: str, folder: Path) -> int:
    task = load_study(study).task
    assert isinstance(task, ForcedChoice)
    interval, gap = round(task.interval_s * RATE_HZ), round(task.gap_s * RATE_HZ)
    length = task.intervals * (interval + gap) - gap
    save_checked(CALIBRATION, folder / "calibration.toml")
    finger, port = os.openpty()
    record = "parec -d card.monitor --raw --format float32le --rate 48000 --channels 2 --latency-msec 20"
    run = [
        *(sys.executable, "-m", "hearsteer", "run", study, "--listener", "robot", "--trials", trials),
        *("--calibration", str(folder / "calibration.toml"), "--data", str(folder)),
        *("--box", f"serial:{os.ttyname(port)}"),
    ]
    with (
        (folder / "recording.f32").open("wb") as file,
        subprocess.Popen(record.split(), stdout=subprocess.PIPE) as recorder,
        subprocess.Popen(run) as booth,
    ):
        assert recorder.stdout
        heard: list[NDArray] = []
        memory_mb, silence, answer, ended = 0.0, 0, b"", None
        while ended is None or time.monotonic() < ended + 0.3:
            file.write(data := recorder.stdout.read(BLOCK_FRAMES * FRAME_BYTES))
            block = np.frombuffer(data, np.float32).reshape(-1, 2)
            silence = 0 if block.any() else silence + BLOCK_FRAMES
            if heard or block.any():
                heard.append(block)
            if len(heard) == length // BLOCK_FRAMES * 3 // 4:
                os.write(finger, "".join(map(str, task.buttons)).encode())  # too early, so it must not count
            if len(heard) * BLOCK_FRAMES >= length and silence >= THINK_FRAMES:
                answer = b"%d\r\n" % find_tone(np.concatenate(heard), interval, gap, task.buttons)
                heard = []
                os.write(finger, answer)
            elif silence and silence % PATIENCE_FRAMES == 0:
                os.write(finger, answer)  # after a dropout the first press may have been early
            if booth.poll() is None:
                memory_mb = max(memory_mb, peak_memory_mb(booth.pid))
            else:
                ended = ended or time.monotonic()
        recorder.terminate()
    print(memory_mb)
    return booth.returncode


if __name__ == "__main__":
    sys.exit(_be_the_robot(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
