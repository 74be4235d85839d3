"""A lab's first day, by the manual: the real commands, the virtual sound card, and a pty as the box."""

import contextlib
import csv
import json
import os
import select
import subprocess
import sys
import threading
import time
import tty
from pathlib import Path

import numpy as np
import pytest

import hearsteer

pytestmark = pytest.mark.realtime

HEARSTEER = [sys.executable, "-m", "hearsteer"]
CARD = Path(__file__).parents[1] / "tools/virtual-soundcard"
RECORD = "parec -d card.monitor --raw --format float32le --rate 48000 --channels 2 --latency-msec 20"
BLOCK_BYTES = 480 * 8  # 10 ms
FULL_SCALE_DB_SPL = 100

# The listener hears every tone, so that no result hangs on how soon a busy machine lets them press.
BATTERY = """
rest_s = 1

[[visits]]
parts = ["hearing", "loudness"]

[studies.hearing]
extends = "audiogram"
task = { interval_s = 0.2, wait_s = [0.1, 0.6], window_s = 10, pause_s = 0 }
levels = { from = 30 }
conditions = [{ ear = "right", frequency_hz = [1000, 2000, 4000, 500] }]

[studies.loudness]
extends = "intensity-discrimination"
task = { intervals = 2, interval_s = 0.15, gap_s = 0, pause_s = 0.1 }
conditions = [{ centre_hz = 1000 }]
procedure = { kind = "constant", levels = [6], repeats = 6 }
"""


def until(condition, what):
    end_s = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < end_s, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


class Booth:
    """The card, the box, and somebody who has only the headphones and the lamps to go by."""

    def __init__(self, stack):
        self.stack, self.environment, self.seated = stack, None, False
        tell = "import json, os; print(json.dumps(dict(os.environ)), flush=True); input()"
        card = self.start(CARD, sys.executable, "-c", tell)
        stack.callback(card.wait)
        stack.callback(card.terminate)  # unlike a kill, this lets it clear up
        self.environment = json.loads(card.stdout.readline())

        self.finger, port = os.openpty()
        tty.setraw(port)
        self.box = f"serial:{os.ttyname(port)}"
        stack.callback(os.close, self.finger)
        stack.callback(os.close, port)

        self.powers = []
        recorder = self.start(*RECORD.split())
        listener = threading.Thread(target=self.listen, args=[recorder.stdout], daemon=True)
        listener.start()
        stack.callback(listener.join)
        stack.callback(recorder.kill)

    def start(self, *command, stdout=subprocess.PIPE, stderr=None):
        process = subprocess.Popen(
            list(map(str, command)), env=self.environment, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        patience = threading.Timer(300, process.kill)  # so that no read of its output waits for ever
        patience.start()
        self.stack.callback(patience.cancel)
        return process

    def press(self, button):
        os.write(self.finger, b"%d" % button)

    def listen(self, sound):
        """Presses when the box asks for it, 0.1 s after each sound, and again if that was too early."""
        silent_blocks, lamps, answering = 0, b"", False
        while len(data := sound.read(BLOCK_BYTES)) == BLOCK_BYTES:
            self.powers.append(np.mean(np.frombuffer(data, np.float32).reshape(-1, 2) ** 2, axis=0))
            silent_blocks += 1
            if self.powers[-1].any():
                silent_blocks, answering = 0, self.seated
            if select.select([self.finger], [], [], 0)[0]:
                lamps += os.read(self.finger, 4096)
            if b"{*}" in lamps:
                lamps, answering = b"", False
                self.press(2)
            elif answering and silent_blocks % 300 == 10:
                self.press(2)

    def meter_db_spl(self, ear):
        def sounding():
            return [power[ear] for power in self.powers if power[ear]]

        until(lambda: len(sounding()) > 30, "the check's tone")
        return FULL_SCALE_DB_SPL + 10 * np.log10(2 * np.median(sounding()))

    def serve(self):
        options = ["--calibration", "booth.toml", "--box", self.box, "--port", 0]
        return self.start(*HEARSTEER, "serve", *options, stdout=None)


@pytest.fixture
def booth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        yield Booth(stack)


def calibrate_and_check(booth):
    earphone = ["--earphone", "HDA 200", "--coupler", "IEC 60318-1"]
    flat = ["--full-scale-sine-db", FULL_SCALE_DB_SPL]
    assert booth.start(*HEARSTEER, "calibrate", *flat, *earphone, "--out", "booth.toml").wait(90) == 0

    options = ["--calibration", "booth.toml", "--box", booth.box, "--buttons", 2]
    items = ["--only", "level", "--only", "buttons"]
    check = booth.start(*HEARSTEER, "check", *options, *items, stderr=subprocess.STDOUT)

    def read_to(prompt):
        shown = b""
        while not shown.endswith(prompt):
            letter = check.stdout.read(1)
            assert letter, shown
            shown += letter

    def enter(text):
        os.write(check.stdin.fileno(), f"{text}\n".encode())

    for button in (1, 2):
        read_to(b"Press button %d" % button)
        booth.press(button)
    for ear, name in enumerate([b"LEFT", b"RIGHT"]):
        read_to(name)
        enter("")
        enter(f"{booth.meter_db_spl(ear):.1f}")
    summary = check.stdout.read().decode()
    assert check.wait(90) == 0 and "0.0 dB at worst" in summary, summary


def answers(log):
    return [item for item in hearsteer.read_log(log).outcomes if item.void is None]


def measure_through_a_power_cut(booth, cli):
    cli("queue", "add", "first-day.toml", "--listener", "P01")
    until(lambda: not np.any(booth.powers[-20:]), "the end of the check's tone")
    booth.seated = True
    serve = booth.serve()
    (log,) = until(lambda: [path for path in Path("data").glob("*.msgpack") if path.stat().st_size], "a log")
    until(lambda: sum(item.presented.part == 1 for item in answers(log)) >= 2, "the second part")
    serve.kill()
    serve.wait()
    before = answers(log)
    assert "begun" in cli("queue", "list").stdout
    assert "visit 1: loudness" in cli("visits", "data").stdout
    cli("sync", "data", "pc")

    serve = booth.serve()
    until(lambda: "P01" not in cli("queue", "list").stdout, "the job's end")
    serve.terminate()
    assert serve.wait(90) == 0
    assert list(Path("data").glob("*.msgpack")) == [log]
    assert answers(log)[: len(before)] == before and len(answers(log)) > len(before)
    return log


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_from_the_demo_to_the_export(booth, cli):
    Path("first-day.toml").write_text(BATTERY)
    cli("demo", "--study", "first-day.toml")
    assert list(Path("demo-data").glob("*.html"))

    calibrate_and_check(booth)
    log = measure_through_a_power_cut(booth, cli)

    assert "intact" in cli("verify", "data").stdout
    assert "1 of 1" in cli("visits", "data").stdout
    cli("sync", "data", "pc")
    copy = Path("pc", log.name)
    assert copy.read_bytes() == log.read_bytes()

    page = Path(cli("report", copy).stdout.strip()).read_text()
    assert "P01" in page and "loudness" in page

    (profile,) = rows(cli("profiles", "assign", "pc", "--framework", "who", "--format", "csv").stdout)
    assert (profile["listener"], profile["ear"], float(profile["pta4"])) == ("P01", "right", 30)

    predicted = rows(cli("speech", "predict", copy, "N0", "--noise", "quiet", "--format", "csv").stdout)
    srts = {row["listener"]: float(row["srt_db_spl"]) for row in predicted}
    assert srts["P01"] - srts["N0"] == pytest.approx(30, abs=10)

    trials = [row for row in rows(cli("export", "pc").stdout) if row["counted"] == "1"]
    assert [row["answer"] for row in trials if row["study"] == "loudness"] == ["2"] * 6
    assert len({(row["part"], row["trial"]) for row in trials}) == len(trials)
