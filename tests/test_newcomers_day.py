"""A lab's first day, by the manual: the real commands, the virtual sound card, a pty as the box, and SSH.

`tools/check-install` runs this against the installed wheel, so it uses nothing from conftest.py.
"""

import contextlib
import csv
import itertools
import json
import os
import re
import select
import subprocess
import sys
import threading
import time
import tomllib
import tty
from pathlib import Path

import numpy as np
import pytest

from hearsteer import read_log
from tools.ssh_server import ssh_server

pytestmark = pytest.mark.realtime

HEARSTEER = Path(sys.executable).with_name("hearsteer")
CARD = Path(__file__).parents[1] / "tools/virtual-soundcard"
RECORD = "parec -d card.monitor --raw --format float32le --rate 48000 --channels 2 --latency-msec 20"
BLOCK_BYTES = 480 * 8  # 10 ms
FULL_SCALE_DB_SPL = np.array([100, 97])  # of the imagined headphones, left and right
A_WEIGHTING_DB = {"125": -16.1, "500": -3.2}
PATIENCE_S = 120
PROMPT = re.compile(r"press Enter: $|dB SPL( \(.*\))?: $|Press button (\d)$")

FILES = {
    # The listener hears every tone, so that no result hangs on how soon a busy machine lets them press.
    "first-day.toml": """
rest_s = 1
visits = [{ parts = ["hearing", "loudness.toml"] }]

[studies.hearing]
extends = "audiogram"
task = { interval_s = 0.2, wait_s = [0.1, 0.6], window_s = 10, pause_s = 0 }
levels = { from = 30 }
conditions = [{ ear = "right", frequency_hz = [1000, 2000, 4000, 500] }]
""",
    "loudness.toml": """
task = { kind = "forced-choice", intervals = 2, interval_s = 0.15, gap_s = 0, pause_s = 0.1 }
levels = { from = 0, to = 10, step = 1, unit = "dB" }
conditions = [{ tone_hz = 1000 }]
stimulus = { function = "own.py:louder" }
procedure = { kind = "constant", levels = [6], repeats = 6 }
""",
    "own.py": """
import numpy as np

def louder(frames, rate_hz, is_target, level, tone_hz):
    time_s = np.arange(frames) / rate_hz
    ramp = np.minimum(np.minimum(time_s, time_s[::-1]) / 0.01, 1)
    peak_pa = np.sqrt(2) * 20e-6 * 10 ** ((60 + level * is_target) / 20)
    return np.column_stack([peak_pa * ramp * np.sin(2 * np.pi * tone_hz * time_s)] * 2)
""",
}


def hearsteer(*arguments):
    done = subprocess.run([HEARSTEER, *arguments], capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stderr
    return done.stdout


def rows(*arguments):
    return list(csv.DictReader(hearsteer(*arguments, "--format", "csv").splitlines()))


def until(condition, what):
    end_s = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < end_s, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


def levels_db_spl(recorder):
    """Both ears' levels in each 10 ms, or None where the card is silent."""
    while len(data := recorder.stdout.read(BLOCK_BYTES)) == BLOCK_BYTES:
        power = np.mean(np.frombuffer(data, np.float32).reshape(-1, 2) ** 2, axis=0)
        yield FULL_SCALE_DB_SPL + 10 * np.log10(2 * power + 1e-20) if power.any() else None


class Booth:
    """The card, the box, and the operator with a sound level meter."""

    def __init__(self, stack):
        self.stack, self.environment = stack, None
        tell = "import json, os; print(json.dumps(dict(os.environ)), flush=True); input()"
        card = self.start(CARD, sys.executable, "-c", tell)
        stack.callback(card.wait)
        stack.callback(card.terminate)  # unlike a kill, this lets it clear up
        self.environment = json.loads(card.stdout.readline())

        self.finger, port = os.openpty()
        tty.setraw(port)
        self.options = ["--calibration", "booth.toml", "--box", f"serial:{os.ttyname(port)}"]
        stack.callback(os.close, self.finger)
        stack.callback(os.close, port)

    def start(self, *command, stdout=subprocess.PIPE, stderr=None):
        process = subprocess.Popen(
            command, env=self.environment, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        patience = threading.Timer(5 * PATIENCE_S, process.kill)  # so that no read of it waits for ever
        patience.start()
        self.stack.callback(patience.cancel)
        return process

    def press(self, button):
        os.write(self.finger, b"%d" % button)

    def lamps(self):
        return os.read(self.finger, 4096) if select.select([self.finger], [], [], 0)[0] else b""

    def meter_db_spl(self):
        """A new recording, less its beginning, holds nothing of the tone before."""
        recorder = self.start(*RECORD.split())
        sounding = (levels for levels in levels_db_spl(recorder) if levels is not None)
        reading = np.median(list(itertools.islice(sounding, 15, 30)), axis=0)
        recorder.kill()
        return reading

    def follow(self, *arguments):
        """Does what the command asks for, and returns all that it has shown."""
        process, shown = self.start(HEARSTEER, *arguments, stderr=subprocess.STDOUT), ""
        while letter := process.stdout.read(1):
            shown += letter.decode("latin-1")
            if not (prompt := PROMPT.search(shown)):
                continue
            if prompt[2]:
                self.press(int(prompt[2]))
                continue
            on_coupler = int(shown.rfind("RIGHT") > shown.rfind("LEFT"))
            typed = "\n"
            if "dB" in prompt[0]:
                reading = self.meter_db_spl()[on_coupler]
                if shown.rfind("meter to A") > shown.rfind("meter to Z"):
                    reading += A_WEIGHTING_DB[re.findall(r"(\d+) Hz", shown)[-1]]
                typed = f"{reading:.1f}\n"
            os.write(process.stdin.fileno(), typed.encode())
            shown += typed
        assert process.wait() == 0, shown
        return shown

    def serve(self):
        return self.start(HEARSTEER, "serve", *self.options, "--port", "0", stdout=None)


class Listener:
    """Has only the headphones and the lamps to go by, and always presses 2."""

    def __init__(self, booth, most_choices):
        self.most_choices, self.heard_db_spl = most_choices, []
        booth.lamps()  # those of the daily check
        recorder = booth.start(*RECORD.split())
        thread = threading.Thread(target=self.listen, args=[booth, recorder], daemon=True)
        thread.start()
        booth.stack.callback(thread.join)
        booth.stack.callback(recorder.kill)

    def listen(self, booth, recorder):
        """A lone tone gets one press, since a second would be a false alarm. A choice gets many."""
        seen, last_sound = b"", None
        for block, levels in enumerate(levels_db_spl(recorder)):
            if levels is not None:
                self.heard_db_spl.append(levels)
                last_sound = block
            seen += (lamps := booth.lamps())
            if b"{a}" in seen:
                due = block % 10 == 0 and seen.count(b"{+}") + seen.count(b"{-}") < self.most_choices
            else:
                due = last_sound == block - 10
            if due or b"{*}" in lamps:
                booth.press(2)


@pytest.fixture
def booth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    with contextlib.ExitStack() as stack:
        yield Booth(stack)


def calibrate_and_check(booth):
    earphone = ["--earphone", "HDA 200", "--coupler", "IEC 60318-1"]
    booth.follow("calibrate", "--frequencies", "500,4000", *earphone, "--out", "booth.toml")
    response = tomllib.loads(Path("booth.toml").read_text())["response"]
    for ear, truth in zip(["left_db_spl", "right_db_spl"], FULL_SCALE_DB_SPL, strict=True):
        assert response[ear] == pytest.approx([truth, truth], abs=0.15)

    shown = booth.follow("check", *booth.options, "--buttons", "2", "--only", "level", "--only", "buttons")
    assert re.search(r"level +passed +[+-]0\.[01] dB", shown) and re.search("buttons +passed", shown), shown


def answers(log):
    return [item for item in read_log(log).outcomes if item.void is None]


def measure_through_a_power_cut(booth, listener, sync):
    hearsteer("queue", "add", "first-day.toml", "--listener", "P01")
    serve = booth.serve()
    (log,) = until(lambda: [path for path in Path("data").glob("*.msgpack") if path.stat().st_size], "a log")
    until(lambda: sum(item.presented.part == 1 for item in answers(log)) >= 2, "the second part")
    serve.kill()
    serve.wait()
    before = answers(log)
    assert "begun" in hearsteer("queue", "list")
    assert "visit 1: loudness" in hearsteer("visits", "data")
    sync()

    listener.most_choices = np.inf
    serve = booth.serve()
    until(lambda: read_log(log).finished, "the visit's end")
    until(lambda: "P01" not in hearsteer("queue", "list"), "the job's end")
    serve.terminate()
    assert serve.wait(PATIENCE_S) == 0
    assert list(Path("data").glob("*.msgpack")) == [log]
    assert answers(log)[: len(before)] == before and len(answers(log)) > len(before)
    return log


def measure_by_hand(booth, listener):
    listener.heard_db_spl.clear()
    run = booth.start(HEARSTEER, "run", "loudness.toml", "--listener", "P02", *booth.options, stdout=None)
    assert run.wait(PATIENCE_S) == 0
    # The louder interval fills nearly half of the time.
    assert np.percentile(listener.heard_db_spl, 85, axis=0) == pytest.approx([66, 66], abs=0.3)


def analyse(log):
    page = Path(hearsteer("report", log).strip()).read_text()
    assert "P01" in page and "loudness" in page

    studies = {(row["listener"], row["study"]) for row in rows("results", "pc")}
    assert studies == {("P01", "hearing"), ("P01", "loudness"), ("P02", "loudness")}

    (profile,) = rows("profiles", "assign", "pc", "--framework", "who")
    # Every tone was heard at the lowest level, 30 dB HL, so the mean is only a bound.
    assert (profile["listener"], profile["ear"], profile["pta4"]) == ("P01", "right", "")
    assert profile["profile"] == "normal to mild (lowest level heard)"

    predicted = rows("speech", "predict", "pc", "N0", "--noise", "quiet")
    srts = {row["listener"]: float(row["srt_db_spl"]) for row in predicted}
    assert srts["P01"] - srts["N0"] == pytest.approx(30, abs=10)

    trials = [row for row in rows("export", "pc") if row["counted"] == "1"]
    choices = sorted((row["listener"], row["answer"]) for row in trials if row["study"] == "loudness")
    assert choices == [("P01", "2")] * 6 + [("P02", "2")] * 6
    assert len({(row["listener"], row["part"], row["trial"]) for row in trials}) == len(trials)


def test_from_the_demo_to_the_export(booth, tmp_path_factory):
    for name, text in FILES.items():
        Path(name).write_text(text)
    hearsteer("demo", "--study", "first-day.toml")
    assert list(Path("demo-data").glob("*.html"))

    calibrate_and_check(booth)
    ssh = booth.stack.enter_context(ssh_server(tmp_path_factory.mktemp("ssh")))

    def sync():
        hearsteer("sync", f"booth:{Path('data').resolve()}", "pc", "--ssh-config", ssh.config)

    listener = Listener(booth, most_choices=2)  # so that the power fails within the part, however late
    log = measure_through_a_power_cut(booth, listener, sync)
    measure_by_hand(booth, listener)

    sync()
    hearsteer("sync", "data", "stick")
    for copies in ("pc", "stick"):
        assert Path(copies, log.name).read_bytes() == log.read_bytes()
    assert hearsteer("verify", "pc").count("intact") == 2
    assert "1 of 1" in hearsteer("visits", "pc")
    analyse(Path("pc", log.name))
