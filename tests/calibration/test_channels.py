"""Calibrating named channels, and the daily check of the trigger, with a simulated bench."""

import contextlib

import numpy as np
import pytest
from msgspec.structs import replace

from calibration import CalibrationError, Gate, load_calibration, pascals, save_calibration
from calibration.channels import REFERENCE_FORCE_DB
from calibration.checks import check_trigger_wiring, new_check, verdict
from hearsteer.booth.calibrating.channels import (
    measure_channel,
    unmeasured_channel,
    with_channel,
    with_kept_channels,
)
from hearsteer.booth.daily_check.channels import check_channels
from hearsteer.booth.daily_check.trigger import check_trigger
from hearsteer.booth.measuring import SIMULATED
from tools.scripted import FLAT

FORCE_DB = {250: 112, 1000: 118, 2000: 104, 4000: 96}  # of a full-scale sine
A_WEIGHTING_DB = {125: -16.1, 250: -8.6, 1000: 0, 2000: 1.2, 4000: 1.0}  # IEC 61672-1


class Bench:
    """Rig and operator in one. `to_ear` and `to_recorder` are the outputs that lead there, from 0."""

    def __init__(self, to_ear=(0, 1), to_recorder=3, stays_on_a=False):
        self.stays_on_a = self.is_on_a = stays_on_a
        self.to_ear, self.to_recorder = to_ear, to_recorder
        self.is_worn, self.peak_at_the_ear, self.forces_db = False, 0.0, []

    @contextlib.contextmanager
    def sounding(self, sound):
        self.samples = np.pad(sound.samples, [(0, 0), (0, 4 - sound.samples.shape[1])])
        self.heard = np.abs(self.samples[:, list(self.to_ear)]).max(initial=0)
        self.peak_at_the_ear = max(self.peak_at_the_ear, self.is_worn * self.heard)
        yield

    def tell(self, message):
        pass

    def prepare(self, instruction):
        self.is_worn = instruction.startswith("Put on")
        self.is_on_a = self.stays_on_a or "to A weighting" in instruction

    def choose(self, question, choices):
        if "ticking" in question:
            return "yes" if self.heard > 1e-4 else "no"
        return str(np.count_nonzero(np.diff(self.samples[:, self.to_recorder], prepend=0) > 0.1) or "none")

    def read_meter(self, question):
        middle = self.samples[24_000:72_000]
        assert not middle[:, :2].any()
        hz = int(np.abs(np.fft.rfft(middle[:, 2])).argmax())
        force_db = FORCE_DB.get(hz, 105) + 20 * np.log10(middle[:, 2].std() * 2**0.5)
        self.forces_db.append(force_db - REFERENCE_FORCE_DB.get(hz, np.nan))
        return round(float(force_db) + self.is_on_a * A_WEIGHTING_DB[hz], 1)


def test_a_vibrator_is_measured_from_below_and_its_file_is_guarded(tmp_path, monkeypatch):
    monkeypatch.setattr("hearsteer.booth.calibrating.channels.METER_TONE_S", 2)
    bench, bare = Bench(), replace(SIMULATED, channels=None)
    channel = measure_channel(bench, bench, unmeasured_channel(bare, "bone", 3, list(FORCE_DB), None))
    assert channel.full_scale_db == pytest.approx(list(FORCE_DB.values()), abs=0.15)
    assert max(bench.forces_db) < 43
    save_calibration(with_channel(bare, "bone", channel), path := tmp_path / "booth.toml")
    assert load_calibration(path).channel("bone") == channel
    path.write_text(path.read_text().replace("output = 3", "output = 4"))
    with pytest.raises(CalibrationError, match="levels have been changed"):
        load_calibration(path)


@pytest.mark.parametrize("name", ["bone", "speaker"])
def test_a_channel_is_not_calibrated_by_a_meter_that_stays_on_a(name, monkeypatch):
    monkeypatch.setattr("hearsteer.booth.calibrating.channels.METER_TONE_S", 2)
    channel = unmeasured_channel(replace(SIMULATED, channels=None), name, 3, [250, 1000], None)
    bench, stuck = Bench(), Bench(stays_on_a=True)
    assert measure_channel(bench, bench, channel).full_scale_db == pytest.approx([112, 118], abs=0.15)
    with pytest.raises(CalibrationError, match="not on Z weighting"):
        measure_channel(stuck, stuck, channel)


@pytest.mark.parametrize(
    ("bench", "detail"),
    [
        (Bench(), "reaches the recorder, and no ear"),
        (Bench(to_ear=(0, 1, 3)), "wired to an ear"),
        (Bench(to_ear=()), "were not heard"),
        (Bench(to_recorder=2), "showed none"),
    ],
)
def test_the_check_finds_each_miswiring_at_a_harmless_level(bench, detail):
    item = check_trigger(bench, bench, SIMULATED)
    assert detail in item.detail and (item.verdict == "passed") == detail.startswith("reaches")
    assert bench.peak_at_the_ear * 2**0.5 * pascals(110) <= pascals(70) * 1.001


def test_a_proof_of_the_wiring_lasts_until_it_fails_or_the_trigger_moves():
    passed = new_check(None, SIMULATED, [verdict("trigger", True, "")])
    check_trigger_wiring(new_check(passed, SIMULATED, []), SIMULATED)
    moved = with_channel(SIMULATED, "trigger", replace(SIMULATED.channel("trigger"), output=5))
    for check, calibration in [
        (new_check(passed, SIMULATED, [verdict("trigger", False, "")]), SIMULATED),
        (passed, moved),
    ]:
        with pytest.raises(CalibrationError, match="reaches no ear"):
            check_trigger_wiring(check, calibration)


def test_the_command_adds_a_trigger_but_not_on_an_ear(cli, tmp_path):
    save_calibration(FLAT, path := tmp_path / "booth.toml")
    with pytest.raises(CalibrationError, match="--add-channel trigger"):
        Gate(FLAT).admit(np.zeros((9, 2)), channels={"trigger": np.ones(9)})
    assert "3<=x<=16" in cli.refusal("calibrate", "--add-channel", "trigger", "--output", 2, "--out", path)
    cli("calibrate", "--add-channel", "trigger", "--output", 4, "--out", path)
    assert "output of its own" in cli.refusal(
        "calibrate", "--add-channel", "speaker", "--output", 4, "--out", path
    )
    cli("calibrate", "--keep-levels", "--cap-db-spl", 85, "--out", path)
    assert load_calibration(path).outputs == 4
    (item,) = [
        item
        for item in cli.json("check", "--calibration", path, "--only", "trigger")["items"]
        if item["name"] == "trigger"
    ]
    assert (item["verdict"], item["detail"]) == ("skipped", "needs a passed level")


@pytest.mark.parametrize(("turned_db", "found"), [(0, "passed"), (6, "failed"), (-6, "failed")])
def test_the_daily_check_sees_the_vibrators_knob(turned_db, found, monkeypatch):
    monkeypatch.setattr("hearsteer.booth.daily_check.channels.LISTEN_S", 2)
    bone = unmeasured_channel(SIMULATED, "bone", 3, list(FORCE_DB), None)
    bone = replace(bone, full_scale_db=tuple(force_db - turned_db for force_db in FORCE_DB.values()))
    bench = Bench()
    assert check_channels(bench, bench, with_channel(SIMULATED, "bone", bone)).verdict == found
    assert bench.forces_db == pytest.approx([35 + turned_db], abs=0.2)


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"full_scale_sine_db_spl": 111}, ["bone", "trigger"]),
        ({"full_scale_sine_db_spl": 116}, ["trigger"]),
        ({"device": "another"}, []),
    ],
)
def test_calibrating_the_ears_again_keeps_the_channels_that_still_hold(change, kept):
    new = with_kept_channels(replace(SIMULATED, channels=None, **change), SIMULATED)
    assert list(new.channels or {}) == kept
