import csv
import math
import subprocess
import sys

import msgspec
import numpy as np
import pandas as pd
import pytest

from hearsteer import InputError, profiles, read_log
from hearsteer.audiograms import BISGAARD, BISGAARD_HZ, read_audiograms
from hearsteer.profiles.fitted.features import feature
from hearsteer.profiles.rule_based.standard import verified_profiles
from runner.audiogram import Audiogram, Point
from runner.log.writer import LogWriter

OCTAVES = (250, 500, 1000, 2000, 4000, 8000)


def assigned(levels, framework, frequencies=OCTAVES, **choices):
    levels = levels if isinstance(levels, list | tuple) else [levels] * len(frequencies)
    return profiles.assign(pd.DataFrame([levels], columns=frequencies), framework, **choices).iloc[0]


@pytest.mark.parametrize(
    ("framework", "levels", "profile"),
    [
        ("baseline", 20, "NH"),
        ("baseline", 20.5, "HI"),
        ("who", 19.5, "normal"),
        ("who", [0, 19.9, 20.2, 19.7, 20.2, 0], "mild"),
        ("who", 35, "moderate"),
        ("who", 50, "moderately severe"),
        ("who", 65, "severe"),
        ("who", 80, "profound"),
        ("who", [10, 10, None, None, 10, 10], "insufficient data"),
        ("warhics", 20, "1"),
        ("warhics", [90, 20, 20, 20, 20, 35], "3"),
        ("warhics", [35, 35, 40, 50, 60, 65], "6"),
        ("warhics", 80, "7"),
        ("warhics", 85, "8"),
        ("audiometric", 5, "older-normal"),
        ("audiometric", [5, 5, 5, 10, 20, 30], "pre-metabolic"),
        ("audiometric", [20, 20, 25, 35, 50, 60], "metabolic"),
        ("audiometric", [5, 5, 5, 40, 75, 70], "sensory"),
        ("audiometric", [5, 5, 5, 40, 65, 80], "unidentified"),
        ("audiometric", [20, 20, 20, 50, 80, None], "metabolic + sensory"),
        ("general", 20, "normal"),
        ("general", [40, 40, 45, 50, 55, 55], "flat"),
        ("general", [10, 10, 10, 20, 40, 40], "high-frequency"),
        ("general", [30, 30, 30, 50, 60, 60], "mixed"),
        ("general", [10, 10, 25, 20, 40, 40], "unidentified"),
        ("bear", 25, "A"),
        ("bear", [20, 20, 20, 60, 60, 0], "B"),
        ("bear", 60, "C"),
        ("bear", 40, "D"),
        ("bear", 30, "unidentified"),
        ("bear", 50, "unidentified"),
        ("bear", [20, 20, 20, None, None, 60], "insufficient data"),
    ],
)
def test_rules_at_their_limits(framework, levels, profile):
    assert assigned(levels, framework).profile == profile


@pytest.mark.parametrize("name", BISGAARD)
def test_each_standard_audiogram_is_its_own_nearest(name):
    row = assigned(BISGAARD[name], "bisgaard", BISGAARD_HZ)
    assert (row.profile, row.distance_db) == (name, 0)
    assert row.runner_up != name


def test_a_tie_goes_to_the_first_standard():
    row = assigned([10, 10, 10], "bisgaard", (250, 500, 1000))
    assert (row.profile, row.runner_up) == ("N1", "S1")


def test_a_lone_ear_among_pairs_is_named(cli, tmp_path):
    (path := tmp_path / "ears.csv").write_text("id,ear,500,1000,2000\nA,R,5,5,5\nA,L,5,5,5\nB,R,70,70,70\n")
    assert cli.json("profiles", "assign", path)["cautions"][-1].endswith("the better and the worse: B.")
    assert "one ear" not in cli("profiles", "assign", path, "--ear", "both").stderr


def test_differences_are_taken_frequency_by_frequency():
    names = [f"{curve}{hz}" for curve in ("R", "L", "BC_R") for hz in OCTAVES[1:5]]
    ears = read_audiograms(
        pd.DataFrame([[20, 30, 50, 90, 20, 30, 50, None, 20, 30, 50, "NR"]], columns=names)
    ).ears()
    found = [feature(ears, name)[0] for name in ("air_bone_gap", "asymmetry", "bone_4000")]
    assert found == pytest.approx([0, 0, math.nan], nan_ok=True)


def test_flags():
    assert math.isnan(assigned([10, 10], "who", (250, 500)).pta4)
    row = assigned([10, 10, None, 10, "NR", 10], "who")
    assert (row.profile, row.no_response, row.untested_hz) == ("mild to moderate (no response)", True, "1000")


@pytest.mark.parametrize(
    ("levels", "grade"),
    [
        ([50, 50, ">75", ">75"], "moderately severe or worse (no response)"),
        ([30, 30, 30, "75NR"], "moderate to moderately severe (no response)"),
        ([90, 90, 90, "NR at 75 dB"], "profound"),
        ([50, 50, "NR", "NR"], "moderately severe or worse (no response)"),
        ([85, 85, "NR", "NR"], "profound"),
    ],
)
def test_an_unheard_level_is_a_lower_bound(levels, grade):
    assert assigned(levels, "who", OCTAVES[1:5]).profile == grade


def test_bounds_in_a_cohort_and_in_the_booths_rows():
    names = [f"{ear}{hz}" for ear in "RL" for hz in (500, 1000, 2000)]
    frames = [pd.DataFrame([row], columns=names) for row in ([10] * 6, [70] * 3 + [">55"] * 3)]
    grade = "moderately severe to severe (no response)"  # either ear may be the better
    assert profiles.assign(frames, "who").profile.tolist() == ["normal", grade]
    again = read_audiograms(frames[1]).to_frame()
    shapes = profiles.assign(again, "bisgaard", ear="both")
    assert shapes.profile.tolist() == ["N5", "undetermined (no response)"]
    assert shapes.distance_db.isna().tolist() == [False, True]
    levels = {"right": dict.fromkeys(OCTAVES[1:4], 70), "left": dict.fromkeys(OCTAVES[1:4], 55)}
    rows = verified_profiles(levels, [("left", hz) for hz in OCTAVES[1:4]])
    assert [profile for _, profile in rows] == [grade, *shapes.profile]


def test_the_report_on_a_log_says_what_is_in_doubt(cli, simulated_log, tmp_path):
    log = read_log(simulated_log)
    points = tuple(
        Point(ear="left", frequency_hz=hz, level_db_hl=75, no_response=hz > 500, needs_masking=True)
        for hz in OCTAVES
    )
    audiogram = Audiogram(method="test", points=points)
    writer = LogWriter.create(tmp_path, log.header)
    writer.append(msgspec.structs.replace(log.results[0], audiogram=audiogram, finished=True))
    writer.close()
    cli("profiles", "assign", writer.path, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    for words in ("simulated listener", "need masking", "severe or worse (no response)"):
        assert words in page


def test_a_bare_no_response_gets_only_a_profile_that_holds_wherever_the_threshold_lies():
    rng = np.random.RandomState(0)
    truth = np.clip(rng.uniform(20, 100, (400, 1)) + rng.normal(0, 10, (400, 6)).cumsum(1), 0, 120) // 5 * 5
    limits = rng.choice([70, 90, 110], (400, 1))  # three audiometers
    cells = pd.DataFrame(truth, columns=OCTAVES).astype(object).mask(truth > limits, "NR")
    found, true = profiles.assign(cells), profiles.assign(pd.DataFrame(truth, columns=OCTAVES))
    given = ~found.profile.str.contains("no response")
    assert (found.profile == true.profile)[given].all() and (given & found.no_response).sum() > 200
    assert found.pta4.dropna().equals(true.pta4[found.pta4.notna()])


def test_the_further_who_grades():
    assert assigned(95, "who", who_complete=True).profile == "complete"
    names = [f"{ear}{hz}" for ear in "RL" for hz in (500, 1000, 2000)]
    assert assigned([10] * 3 + [35] * 3, "who", names).profile == "normal"
    assert assigned([10] * 3 + [35] * 3, "who", names, who_unilateral=True).profile == "unilateral"


def test_reconstructed_rules_say_so():
    table = profiles.assign(pd.DataFrame([[10] * 6], columns=OCTAVES))
    assert table.framework[table.status == "verified"].tolist() == ["Bisgaard", "WHO"]
    assert table.framework[table.status != "verified"].str.contains("-style").sum() == 5


def test_a_labs_own_table(tmp_path):
    (path := tmp_path / "lab.toml").write_text(
        '[warhics]\ntitle = "WARHICS"\nclasses.1 = ["500 <= 25"]\nclasses.2 = []'
    )
    row = assigned(25, "warhics", cutoffs=path)
    assert (row.framework, row.profile, row.status) == ("WARHICS", "1", "supplied by the lab")
    for condition, message in [("pta <= 2", "no measure 'pta'"), ("500 = 2", "is no condition")]:
        path.write_text(f'[mine]\ntitle = "x"\nclasses.a = ["{condition}"]')
        with pytest.raises(InputError, match=message):
            assigned(25, "mine", cutoffs=path)


def test_the_booths_rows():
    right, left = dict.fromkeys(OCTAVES, 20), {**dict.fromkeys(OCTAVES, 95), 4000: math.inf}
    assert [profile for _, profile in verified_profiles({"right": right, "left": left})] == [
        "mild",
        "N1",
        "N7",
    ]
    assert verified_profiles({"right": {}}) == []


@pytest.fixture
def clinic(tmp_path):
    (path := tmp_path / "clinic.csv").write_text("id,R500,R1k,R2k,R4k\n=1+1,40,40,40,40\n<b>,10,10,10,999\n")
    return path


def test_the_command(cli, clinic, tmp_path):
    command = ("profiles", "assign", clinic, "--code", "999=no-response")
    rows = csv.DictReader(cli(*command, "--framework", "WHO", "--format", "csv").stdout.splitlines())
    assert [(row["listener"], row["profile"]) for row in rows] == [
        ("'=1+1", "moderate"),
        ("<b>", "mild to moderate (no response)"),
    ]
    assert len(cli.json(*command)["profiles"]) == 14
    assert "WARHICS-style" in cli(*command, "--report", tmp_path / "page.html").stdout
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;" in page and "mild to moderate (no response)" in page
    assert "no spreadsheet" in cli.refusal(*command, "--out", tmp_path / "profiles.xlsx")
    assert "Did you mean 'who'" in cli.refusal(*command, "--framework", "woh")
    assert "at least 30 people" in cli.refusal(*command, "--framework", "hearing4all")
    assert "would be overwritten" in cli.refusal(*command, "--out", clinic)


def test_rules_need_neither_pandas_nor_scikit_learn(clinic):
    program = (
        "import sys; sys.modules.update(pandas=None, sklearn=None); from hearsteer.cli import main; main()"
    )
    arguments = ["profiles", "assign", clinic, "--code", "999=not-tested"]
    assert b"moderate" in subprocess.check_output([sys.executable, "-c", program, *arguments])


def test_one_undated_listener_reads_well(cli, tmp_path):
    (tmp_path / "one.csv").write_text("id,R500,R1000,R2000,R4000\na,10,20,30,NR\n")
    result = cli("profiles", "assign", tmp_path / "one.csv", "--report", tmp_path / "one.html")
    assert result.stdout.split()[:2] == ["listener", "ear"] and "of 1 ear," in result.stderr
    assert "1 audiogram of 1 listener<" in (tmp_path / "one.html").read_text()
