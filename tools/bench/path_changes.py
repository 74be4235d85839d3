"""Changes of volume and route at random moments of a real `hearsteer run`, judged from a recording.

    python -m tools.bench.path_changes SYSTEM [--changes 50] [--existing]

pulseaudio and pipewire start a private server, or with --existing add null sinks to the one that runs.
A private pipewire needs PIPEWIRE_ALSA_PLUGIN, the path of libasound_module_pcm_pipewire.so.
alsa and alsa-softvol need the kernel's snd-aloop. Its `hw:` device has no volume that acts on the sound, so
there a trial is also wrong if it sounded during a change. alsa-softvol plays through a volume that does act.
"""

import argparse
import contextlib
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from msgspec.structs import replace

from calibration import RATE_HZ, Gate
from hearsteer.booth.regeneration import regenerate
from runner.audio.priority import real_time
from runner.log.reader import Log, read_log
from runner.log.records import Paused, Session
from tools.findings import Finding, show
from tools.loopback import CALIBRATION, virtual_card
from tools.scripted import save_checked
from tools.tap import PRIORITY, Tap, sink_tap

SYSTEMS = ("pulseaudio", "pipewire", "alsa", "alsa-softvol")
PIPEWIRE_PLUGIN = os.environ.get("PIPEWIRE_ALSA_PLUGIN", "")
LEFT_CHANGED_S = 0.6
AFTERMATH_S = 0.5  # once all is restored, the lead-in keeps the run silent for longer than this
EDGE_S = 0.1  # allows for the recording's delay
PATIENCE_S = 120

STUDY = """
task = { kind = "forced-choice", intervals = 2, interval_s = 0.5, gap_s = 0.02 }
stimulus = { function = "intensity_difference", settings = { level_db_spl = 60, bandwidth_hz = 0 } }
levels = { from = 1, to = 2, step = 1, unit = "dB" }
conditions = [{ centre_hz = [1000] }]
procedure = { kind = "constant", levels = [1, 2], repeats = 500 }
"""
SOFTVOL = """
pcm.booth {
    type softvol
    slave.pcm "hw:Loopback,0,0"
    control { name "Booth Playback Volume" card Loopback }
}
"""


@dataclass(frozen=True)
class Change:
    kind: str
    began_s: float
    undone_s: float


def call(*words: object) -> str:
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout


class ServerBooth:
    """The sink `card` is the calibrated one, and `other` stands for a loudspeaker."""

    device = "default"
    kinds = ("sink volume", "stream volume", "undone at once", "sink unloaded")

    def __init__(self, stack: contextlib.ExitStack) -> None:
        if "\tcard\t" not in call("pactl", "list", "short", "sinks"):
            self._load("card")
            stack.callback(self._unload, "card")
        self._load("other")
        stack.callback(self._unload, "other")
        call("pactl", "set-default-sink", "card")
        call("pactl", "set-default-source", "other.monitor")  # or its recorder would follow the default sink
        self._stack = stack
        self.taps = [stack.enter_context(sink_tap("card"))]
        self.elsewhere: Tap | None = stack.enter_context(sink_tap("other"))

    def change(self, kind: str) -> Change:
        stream = call("pactl", "list", "short", "sink-inputs").split()[0]
        volume = ("set-sink-input-volume", stream) if kind == "stream volume" else ("set-sink-volume", "card")
        module = self._module("card")
        began_s = time.monotonic()
        if kind == "sink unloaded":
            call("pactl", "unload-module", module)
            self.taps[-1].close()
            time.sleep(LEFT_CHANGED_S)
            self._load("card")
            call("pactl", "set-default-sink", "card")
            self.taps.append(self._stack.enter_context(sink_tap("card")))
        else:
            call("pactl", *volume, "150%")
            time.sleep(0 if kind == "undone at once" else LEFT_CHANGED_S)
            with contextlib.suppress(subprocess.CalledProcessError):  # a dropout replaces the stream
                call("pactl", *volume, "100%")
        return Change(kind, began_s, time.monotonic())

    def _load(self, sink: str) -> None:
        settings = f"sink_name={sink} rate={RATE_HZ} channels=2 format=float32le norewinds=1"
        call("pactl", "load-module", "module-null-sink", *settings.split())

    def _unload(self, sink: str) -> None:
        call("pactl", "unload-module", self._module(sink))

    def _module(self, sink: str) -> str:
        lines = call("pactl", "list", "short", "modules").splitlines()
        return next(line.split()[0] for line in lines if f"sink_name={sink} " in line)


class AlsaBooth:
    kinds = ("mixer", "undone at once")
    elsewhere = None

    def __init__(self, stack: contextlib.ExitStack, folder: Path, softvol: bool) -> None:
        (folder / "alsa.conf").write_text(SOFTVOL)
        files = f"/usr/share/alsa/alsa.conf:{folder}/alsa.conf"
        stack.enter_context(mock.patch.dict(os.environ, ALSA_CONFIG_PATH=files))
        form = f"-q -t raw -f S32_LE -r {RATE_HZ} -c 2".split()
        call("aplay", "-D", "booth", *form, "-s", 480, "/dev/zero")  # this creates the control
        self._set(255)
        number = Path("/proc/asound/Loopback").resolve().name.removeprefix("card")
        self.device = "booth" if softvol else f"(hw:{number},0)"
        record = ["arecord", "-D", "hw:Loopback,1,0", *form, "--period-size=480", "--buffer-size=48000"]
        self.taps = [stack.enter_context(Tap(record, np.int32))]

    def change(self, kind: str) -> Change:
        began_s = time.monotonic()
        self._set(200)
        time.sleep(0 if kind == "undone at once" else LEFT_CHANGED_S)
        self._set(255)
        return Change(kind, began_s, time.monotonic())

    def _set(self, value: int) -> None:
        call("amixer", "-c", "Loopback", "cset", "name=Booth Playback Volume", value)


def measure() -> Iterator[Finding]:
    for system in SYSTEMS if Path("/proc/asound/Loopback").exists() else SYSTEMS[:2]:
        if system == "pipewire" and not PIPEWIRE_PLUGIN:
            yield Finding(system, "not measured, since PIPEWIRE_ALSA_PLUGIN is not set")
        else:
            yield from measure_system(system)


def measure_system(system: str, count: int = 50, existing: bool = False) -> Iterator[Finding]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        booth: AlsaBooth | ServerBooth
        if system.startswith("alsa"):
            booth = AlsaBooth(stack, folder, softvol=system == "alsa-softvol")
        else:
            if not existing:
                stack.enter_context(virtual_card(server=system, plugin=PIPEWIRE_PLUGIN))
            booth = ServerBooth(stack)
        changes = _run_with_changes(booth, folder, count)
        log = read_log(next(folder.glob("*.msgpack")))
    yield from _judge(system, booth, changes, log)


def _run_with_changes(booth: AlsaBooth | ServerBooth, folder: Path, count: int) -> list[Change]:
    (folder / "study.toml").write_text(STUDY)
    save_checked(replace(CALIBRATION, device=booth.device), folder / "booth.toml")
    finger, port = os.openpty()
    options = f"--listener robot --calibration booth.toml --data . --box serial:{os.ttyname(port)}"
    command = [sys.executable, "-m", "hearsteer", "run", "study.toml", *options.split()]
    chance = random.Random(1)
    changes: list[Change] = []

    def keep_pressing() -> None:
        while run.poll() is None:
            os.write(finger, b"1")
            time.sleep(0.15)

    def wait_for_sound() -> None:
        since_s = time.monotonic()
        while booth.taps[-1].last_sound_s < since_s:
            if run.poll() is not None or time.monotonic() > since_s + PATIENCE_S:
                raise RuntimeError(f"The run does not play, after {changes[-1:]}")
            time.sleep(0.02)

    # The run starts at ordinary priority. Ours is raised, so that a change follows its time stamp promptly.
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as run, real_time(PRIORITY):
        try:
            threading.Thread(target=keep_pressing, daemon=True).start()
            for number in range(count):
                wait_for_sound()
                time.sleep(chance.uniform(0, 2.6))  # two trials, with their pauses
                changes.append(booth.change(booth.kinds[number % len(booth.kinds)]))
                time.sleep(AFTERMATH_S)
            wait_for_sound()
        finally:
            run.terminate()
    return changes


def _judge(system: str, booth: AlsaBooth | ServerBooth, changes: list[Change], log: Log) -> Iterator[Finding]:
    def heard(from_s: float, to_s: float) -> tuple[np.ndarray, np.ndarray]:
        times_s, samples = zip(*(tap.between(from_s, to_s) for tap in booth.taps), strict=True)
        return np.concatenate(times_s), np.concatenate(samples)

    offset_s = log.of_type(Session)[0].clock_offset_s
    counted = wrong = 0
    for row, outcome in enumerate(log.outcomes):
        if outcome.void is not None or outcome.onset_s is None:
            continue
        onset_s = outcome.onset_s - offset_s
        end_s = onset_s + outcome.presented.duration_s
        played = heard(onset_s - EDGE_S, end_s + EDGE_S)[1]
        intended = Gate(CALIBRATION).admit(regenerate(log, row)).samples[:, 0]
        ratios = np.linalg.norm(played) / np.linalg.norm(intended), abs(played).max() / abs(intended).max()
        overlaps = system == "alsa" and any(onset_s < item.began_s < end_s - EDGE_S for item in changes)
        counted += 1
        wrong += overlaps or not np.allclose(ratios, 1, rtol=0.005)
    yield Finding(
        f"{system}: counted trials at a wrong level",
        f"{wrong} of {counted}",
        "none",
        counted > 0 and not wrong,
    )

    delays_ms = []
    for change in changes:
        times_s, samples = heard(change.began_s, change.undone_s + AFTERMATH_S)
        if samples.any():
            delays_ms.append(1e3 * (times_s[samples != 0].max() - change.began_s))
    yield Finding(
        f"{system}: from the changing command's start to silence, in the {len(delays_ms)} of {len(changes)} "
        "changes that met a sound",
        f"median {np.median(delays_ms):.0f} ms, at most {max(delays_ms):.0f} ms",
        "200 ms",
        bool(max(delays_ms) <= 200),
    )
    pauses_s = [record.time_s - offset_s for record in log.of_type(Paused)]
    paused = sum(any(item.began_s < at_s < item.undone_s + 1 for at_s in pauses_s) for item in changes)
    yield Finding(
        f"{system}: changes that paused the run", f"{paused} of {len(changes)}", "all", paused == len(changes)
    )
    if booth.elsewhere:
        leaked = np.count_nonzero(booth.elsewhere.between(0, np.inf)[1])
        yield Finding(f"{system}: sound on another sink", f"{leaked} frames", "none", bool(leaked == 0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("system", choices=SYSTEMS)
    parser.add_argument("--changes", type=int, default=50)
    parser.add_argument("--existing", action="store_true")
    given = parser.parse_args()
    sys.exit(not show(sys.modules[__name__], measure_system(given.system, given.changes, given.existing)))
