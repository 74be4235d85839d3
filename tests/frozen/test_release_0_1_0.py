"""What release 0.1.0 stored opens whole.

That release wrote the files in 0.1.0/, and `as-read.json` holds what it read from its logs. Never edit them.
Its checks, model tables, outcome and profile models and speech databases lie beside their own tests.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hearsteer
from calibration import CalibrationError, check_warning, load_calibration
from hearsteer.ema.settings import load_settings
from runner.visit.visit import Visit

FROZEN = Path(__file__).with_name("0.1.0")
AS_READ = json.loads((FROZEN / "as-read.json").read_text())


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(FROZEN / "data", tmp_path / "data")


@pytest.mark.parametrize("name", AS_READ)
def test_a_log_gives_what_it_gave(data, name):
    log, expected = hearsteer.read_log(data / name), AS_READ[name]
    assert log.header.listener == expected["listener"]
    assert len(log.trial_rows()) == expected["presentations"]
    if log.annotations:  # its estimates are not stored, but fitted afresh
        assert [item.kind for item in log.annotations] == ["note", "listener", "exclude"]
        return
    stored = [
        [part + 1, parameter, estimate.value]
        for part, result in log.results.items()
        for parameter, estimate in result.estimates.items()
    ]
    assert stored == expected["estimates"]


@pytest.mark.parametrize("name", [name for name in AS_READ if AS_READ[name]["sound_projection"]])
def test_a_logged_sound_is_made_again(data, name):
    study = FROZEN / "studies/lab.toml" if "_lab_" in name else None
    sound = hearsteer.regenerate(data / name, 2, study).astype(float)
    projection = (sound[:, 0] + 2 * sound[:, 1]) @ np.cos(np.arange(len(sound)) ** 2.0)
    assert projection == pytest.approx(AS_READ[name]["sound_projection"], rel=1e-4)


def test_the_results_list_every_log(data):
    rows = hearsteer.read_results(data).results
    assert {row["log"] for row in rows} - {None} == AS_READ.keys()
    assert {row["listener"] for row in rows} == {"P01", "P02", "P03", "P04"}


def test_studies_load_and_the_battery_goes_on(cli, data):
    for path in (FROZEN / "studies").glob("*.toml"):
        if path.stem != "battery":
            assert hearsteer.load_study(path).name == path.stem
    cli("queue", "add", FROZEN / "studies/battery.toml", "--listener", "P02", "--visit", 2, "--data", data)
    assert "yes-no" in cli("visits", data).stdout


def test_an_unfinished_steered_run_goes_on_under_its_own_rules(data):
    (path,) = data.glob("P03_steered_*")
    log = hearsteer.read_log(path)
    visit = Visit.resume([hearsteer.load_study(FROZEN / "studies/steered.toml")], path)
    visit.writer.close()
    run = visit.parts[0].run
    settings = run.procedure.settings
    assert run.answered == len(log.outcomes) and run.next()
    assert settings == log.studies[0].procedure
    assert settings.stop_at_steps == 0.66 and not (settings.look_for_habits or settings.check_listening)


def test_an_audiogram_that_cannot_go_on_names_the_release(data):
    (path,) = data.glob("P03_steered-audiogram_*.msgpack")
    with pytest.raises(hearsteer.InputError, match=r"began under hearsteer 0\.1\.0.*Start a new run"):
        Visit.resume([hearsteer.load_study("audiogram")], path)


def test_queued_jobs_and_withdrawals_hold(cli, data):
    listed = cli("queue", "list", "--data", data).stdout
    assert "P05" in listed and "binaural-visit" in listed
    assert "withdrawn" in cli.refusal("queue", "add", "binaural", "--listener", "W01", "--data", data)


def test_an_export_is_fitted(cli):
    fit = cli.json("fit", FROZEN / "exported-staircase.csv", "--study", FROZEN / "studies/staircase.toml")
    (logged,) = next(item for name, item in AS_READ.items() if "P01_staircase" in name)["estimates"]
    assert fit["estimates"]["threshold"]["low"] < logged[2] < fit["estimates"]["threshold"]["high"]


def test_a_calibration_opens():
    calibration = load_calibration(FROZEN / "booth.toml")
    with pytest.raises(CalibrationError, match="hearsteer check --only level"):
        check_warning(None, calibration)
    assert calibration.full_scale_db_spl(1000, 0) == 100
    assert calibration.hl_to_spl(0, 1000) == 5.5


def test_ema_settings_open():
    settings = load_settings(FROZEN / "ema-settings.toml", {})
    assert (settings.tie, settings.rename) == ((("effort", "annoyance"),), {"Q7": "effort"})
    assert settings.order["effort"] == ("low", "middle", "high")
