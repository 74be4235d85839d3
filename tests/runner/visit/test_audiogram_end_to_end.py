"""The real command measures an audiogram through the virtual sound card, from a robot with one button."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from calibration import Calibration
from calibration.thresholds import shipped_thresholds
from runner.log.reader import read_log
from tools.loopback import on_virtual_card
from tools.scripted import save_checked

pytestmark = pytest.mark.realtime

STUDY = """
extends = "audiogram-hughson-westlake"
task = { interval_s = 0.3, wait_s = [0, 0.5], window_s = 1, pause_s = 0.3 }
conditions = [{ ear = "left", frequency_hz = 1000 }]
"""
THRESHOLD_DB_SPL = 7 + 22.5  # 0 dB HL is 7 dB SPL


def test_the_robots_threshold_is_found_from_what_was_really_played(tmp_path):
    (tmp_path / "one.toml").write_text(STUDY)
    thresholds = shipped_thresholds("TDH-39", "IEC 60318-3")
    save_checked(
        Calibration(device="default", full_scale_sine_db_spl=100, thresholds=thresholds),
        tmp_path / "booth.toml",
    )
    done = on_virtual_card(
        [sys.executable, "-m", "tests.runner.visit.test_audiogram_end_to_end", tmp_path], 120
    )
    assert done.returncode == 0, done.stderr
    printed = json.loads(done.stdout)
    (point,) = printed["audiogram"]["points"]
    assert (point["ear"], point["level_db_hl"], point["no_response"]) == ("left", 25, False)
    outcomes = [item for item in read_log(printed["log"]).outcomes if item.void is None]
    assert all(item.correct == (item.presented.trial.level >= 25) for item in outcomes)


def be_the_robot(folder):
    finger, port = os.openpty()
    record = "parec -d card.monitor --raw --format float32le --rate 48000 --channels 2 --latency-msec 20"
    run = [
        *(sys.executable, "-m", "hearsteer", "run", folder / "one.toml", "--listener", "robot", "--json"),
        *("--calibration", folder / "booth.toml", "--data", folder, "--box", f"serial:{os.ttyname(port)}"),
    ]
    with subprocess.Popen(record.split(), stdout=subprocess.PIPE) as recorder, subprocess.Popen(run) as booth:
        since_heard = 1000  # in blocks of 10 ms
        while booth.poll() is None:
            left = np.frombuffer(recorder.stdout.read(480 * 8), np.float32)[::2]
            audible = np.abs(left).max() > 10 ** ((THRESHOLD_DB_SPL - 100) / 20)
            since_heard = 0 if audible and since_heard > 45 else since_heard + 1
            if since_heard == 20:
                os.write(finger, b"1")
        recorder.terminate()
    return booth.returncode


if __name__ == "__main__":
    sys.exit(be_the_robot(Path(sys.argv[1])))
