import pickle
from pathlib import Path

import numpy as np
import pytest

from runner.errors import InputError
from runner.study.files import built_in_studies, load_study
from runner.study.study import study_from_table


@pytest.mark.parametrize("name", built_in_studies())
def test_a_built_in_study_survives_its_log_and_pickling(name):
    study = load_study(name)
    assert study.description and study.name == name
    assert study_from_table(study.as_table(), None, "log").as_table() == study.as_table()
    assert pickle.loads(pickle.dumps(study)) == study


def test_the_frozen_study_plays_the_same_trials():
    study = load_study(Path(__file__).parent / "samples" / "study-format-1.toml")
    procedure, course = study.start(seed=5), []
    for number in range(12):
        trial = procedure.next()
        course.append((trial.track, trial.condition["rho"], trial.level))
        procedure.record(number % 5 < 4)
    shown = study.present(trial, seed=5)
    assert course == [
        (1, 0.5, 0), (3, 0.5, -10), (2, 1, 0), (2, 1, 0), (3, 0.5, -10), (2, 1, -4),
        (2, 1, -4), (3, 0.5, -4), (2, 1, -8), (4, 1, -10), (2, 1, -8), (2, 1, -12),
    ]  # fmt: skip
    assert (shown.target, shown.deadline_s) == (3, pytest.approx(6.1))
    assert shown.sound_pa[[5000, 25_000, 45_000]] == pytest.approx(
        np.array([[0.031224, 0.031224], [-0.010668, -0.010668], [-0.013123, -0.003417]]), abs=2e-6
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("descripton = 'x'", "unknown key 'descripton'. Did you mean 'description'?"),
        ("[task]\ninterval = 0.5", "unknown key 'task.interval'. Did you mean 'interval"),
        ("[task]\nkind = 'yesno'", "Did you mean 'yes-no'?"),
        ("[procedure]\nkind = 'stairs'", "Did you mean 'staircase'?"),
        ("[stimulus]\nfunction = 'tone_in_nois'", "Did you mean 'tone_in_noise'?"),
        ("[stimulus.settings]\ncenter_hz = 500", "takes 'center_hz'. Did you mean 'centre_hz'?"),
        ("[stimulus.settings]\nlevel = 5", "'level' has two meanings"),
        ("[stimulus]\nfunction = 'gap'", "takes 'tone_ipd_deg'"),
        ("[task]\nintervals = 1", "task.intervals"),
        ("[task]\ntargets = [2, 4]", "intervals from 1 to 3"),
        ("[task]\ngap_s = nan", "not a number"),
        ("[task]\ngap_s = '0,2'", "task.gap_s"),
        ("[levels]\nstep = 0.7", "do not end at 15"),
        ("[levels]\nto = inf", "'from' must be below 'to'"),
        ("[levels]\nscale = 'log'", "above zero"),
        ("[procedure]\nstart_level = 40", "40 lies outside [levels]"),
        ("[procedure]\nkind = 'steered'\nblocks = 2", "needs a [model]"),
        ("[[conditions]]\ntone_ipd_deg = []", "no empty list"),
        ("[[conditions]]\ntone_ipd_deg = 0\n[[conditions]]\nrho = 1", "the same fields"),
        ("format = 2", "format"),
        ("[task", "not valid TOML"),
    ],
)
def test_a_mistake_is_refused_with_its_place(study_file, text, message):
    path = study_file(text, "tone-in-noise")
    with pytest.raises(InputError) as error:
        load_study(path)
    assert message in str(error.value) and str(path) in str(error.value)


def test_an_unknown_name_and_a_battery_are_explained():
    with pytest.raises(InputError, match="Did you mean 'gap-detection'"):
        load_study("gap-detect")
    with pytest.raises(InputError, match="is a battery"):
        load_study("paper-experiment")


def test_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "My study (2).toml"
    path.write_bytes('extends = "gap-detection"\r\ndescription = "Lücke"\r\n'.encode("utf-8-sig"))
    assert (load_study(path).name, load_study(path).description) == ("My-study-2", "Lücke")
    path.write_bytes('description = "Lücke"'.encode("utf-16"))
    with pytest.raises(InputError, match="UTF-8"):
        load_study(path)


def test_extending_merges_tables_and_moves_keys_between_settings_and_conditions(study_file):
    study_file("[task]\ngap_s = 0.1", "tone-in-noise", "parent")
    text = "[stimulus.settings]\ntone_ipd_deg = 90\n[[conditions]]\ncentre_hz = [500, 1000]\nrho = [0, 1]"
    study = load_study(study_file(text, "parent.toml"))
    assert (study.task.gap_s, study.task.intervals, len(study.conditions)) == (0.1, 3, 4)
    assert study.stimulus.settings == {"bandwidth_hz": 900, "noise_db_spl": 65, "tone_ipd_deg": 90}


def test_extending_in_a_circle_is_refused(study_file):
    with pytest.raises(InputError, match="circle"):
        load_study(study_file("", "mine.toml"))


def test_a_log_scale_has_geometric_levels():
    levels = load_study("gap-detection").levels
    values = levels.values()
    assert (values[0], values[-1]) == (0.2, 100)
    assert values[1:] / values[:-1] == pytest.approx(1.05, abs=1e-3)
    assert [levels.index(value * 1.02) for value in values] == list(range(len(values)))


def test_a_logged_study_with_a_labs_code_comes_back_from_a_worker():
    table = load_study("tone-in-noise").as_table() | {"stimulus": {"function": "lab.py:mine"}}
    logged = study_from_table(table, None, "log")
    assert pickle.loads(pickle.dumps(logged)) == logged


def test_a_labs_stimulus_runs_from_its_study_and_never_from_a_log(study_file, tmp_path):
    code = "import numpy as np\ndef mine(frames, tone_ipd_deg):\n    return np.zeros((frames, {}))"
    (tmp_path / "lab.py").write_text(code.format(2))
    path = study_file('[stimulus]\nfunction = "lab.py:mine"', "tone-in-noise")
    study = load_study(path)
    trial = study.start().next()
    assert not study.present(trial, 0).sound_pa.any()
    with pytest.raises(InputError, match="never runs"):
        study_from_table(study.as_table() | {"folder": str(tmp_path)}, None, "log").present(trial, 0)
    (tmp_path / "lab.py").write_text(code.format(1))
    with pytest.raises(InputError, match=r"shape \(24000, 2\)"):
        load_study(path).present(trial, 0)


@pytest.mark.parametrize(
    ("extends", "text", "message"),
    [
        ("binaural-paper", 'stimulus.settings.noise_db_spl = "67"', "'noise_db_spl' must be a number"),
        ("binaural-paper", "stimulus.settings.noise_db_spl = true", "'noise_db_spl' must be a number"),
        ("tone-in-noise", 'conditions = [{ rho = [1, "0,5"] }]', "conditions: 'rho' must be a number.*'0,5'"),
        ("sound-files", 'stimulus.settings.unequal_lengths = "false"', "must be true or false"),
        ("audiogram", "stimulus.settings.pulses = 2.5", "'pulses' must be a whole number"),
        ("gap-detection", "stimulus.settings.ear = 1", "'ear' must be text"),
    ],
)
def test_a_value_of_the_wrong_type_is_named(study_file, extends, text, message):
    with pytest.raises(InputError, match=message):
        load_study(study_file(text, extends))
