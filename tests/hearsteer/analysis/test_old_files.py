"""A lab's files from AFC and PsychoPy, in one analysis."""

import math

import pytest

import hearsteer
from hearsteer import InputError, Reading
from hearsteer.io.formats.reading import read_other
from hearsteer.io.formats.sittings import days_of
from hearsteer.io.formats.units import are_unlike

STUDY = {
    "task": {"kind": "forced-choice", "intervals": 2},
    "levels": {"from": 0, "to": 60, "step": 1, "unit": "dB SNR"},
    "conditions": [{"centre_hz": [500]}],
    "stimulus": {"function": "tone_in_noise", "settings": {"bandwidth_hz": 100, "noise_db_spl": 10}},
    "procedure": {"kind": "steered", "blocks": 1},
    "model": {
        "function": "logistic",
        "parameters": {
            "threshold": {"from": 10, "to": 50, "points": 21},
            "width": {"from": 4, "to": 12, "points": 3},
        },
    },
}
HZ, AT_75 = {"centre_hz": "exppar1"}, {"percent": 75}


@pytest.fixture
def file(tmp_path):
    def write(name, *lines):
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    return write


def thresholds(file, name, mean, unit="Hz"):
    return file(f"{name}.dat", f"% exppar1[{unit}] expvar[dB]", *(f"500 {mean + at} 1" for at in (-1, 0, 1)))


def counts(file, name, middle, unit="dB"):
    rows = (f"500 {middle + at} 100 {round(50 + 50 / (1 + math.exp(-at)))}" for at in range(-4, 5, 2))
    return file(f"{name}.dat", f"% exppar1[Hz] expvar[{unit}] n.pres n.correct", *rows)


@pytest.mark.parametrize(
    ("write", "other", "name", "own"),
    [(thresholds, "mask2_ab_quiet", "experiment", "mask"), (counts, "mask_ab_noise", "condition", "quiet")],
)
def test_a_study_does_not_pool_what_the_files_names_tell_apart(file, write, other, name, own):
    files = [write(file, "mask_ab_quiet", 20), write(file, other, 40)]
    with pytest.raises(InputError, match=f"quiet.dat and .*differ in '{name}'"):
        hearsteer.fit(files, STUDY, reading=Reading(HZ, constants=AT_75))
    found = hearsteer.fit(files, STUDY, reading=Reading(HZ, {name: own}, AT_75))
    assert found.estimates["threshold"].value == pytest.approx(20, abs=1)


def test_a_cohorts_thresholds_are_fitted_by_the_model(file):
    files = [thresholds(file, "mask_ab_quiet", 20), thresholds(file, "mask_cd_quiet", 30)]
    cohort = hearsteer.read_cohort(files, study=STUDY, reading=Reading(HZ, constants=AT_75))
    assert cohort.means[0]["plain_mean"] == pytest.approx(25, abs=0.5)


def test_a_stated_unit_is_not_read_as_another(file):
    in_khz = thresholds(file, "mask_cd_quiet", 30, "kHz")
    with pytest.raises(InputError, match="in kHz, so it cannot be read as 'centre_hz'"):
        read_other(in_khz, Reading(HZ))
    with pytest.raises(InputError, match=r"in Hz in .* in kHz in"):
        hearsteer.read_cohort([thresholds(file, "mask_ab_quiet", 20), in_khz])
    apart = hearsteer.read_cohort([thresholds(file, "other_ab_quiet", 20), in_khz])
    assert sorted(row["plain_mean"] for row in apart.means) == [20, 30]
    with pytest.raises(InputError, match="levels in dB SPL"):
        hearsteer.fit(counts(file, "mask_ab_quiet", 20, "dB SPL"), STUDY, reading=Reading(HZ))


def test_only_usual_units_are_compared():
    alike = [("dB", "dB SPL"), ("dBSPL", "dB SPL"), ("µs", "us"), ("sec", "s"), ("n/a", "Hz"), ("", "ms")]
    assert not any(are_unlike(*pair) for pair in alike)
    assert all(are_unlike(*pair) for pair in [("dB HL", "dB SPL"), ("µs", "ms"), ("%", "dB"), ("kHz", "hz")])


def test_staircases_that_share_a_label_are_not_pooled(file):
    rows = [f"low,{hz},{start},{level},1" for hz, start in ((500, 9), (4000, 8)) for level in range(6)]
    path = file("a.csv", "s.label,s.freq,s.startVal,s.intensity,s.response", *rows)
    with pytest.raises(InputError, match=r"'s\.freq'.* add --column s\.freq=s\.freq, .* --ignore s\.freq\.$"):
        hearsteer.fit(path)
    found = hearsteer.fit(path, reading=Reading({"s.freq": "s.freq"}, constants={"alternatives": 2}))
    assert sum(name.startswith("threshold") for name in found.estimates) == 2


def test_the_column_of_levels_picks_one_of_psychopys_loops(file):
    header = "practice.intensity,practice.response,main.intensity,main.response,main.label"
    path = file("a.csv", header, "9,1,,,", ",,5,1,low", ",,4,0,high")
    found = read_other(path, Reading({"level": "main.intensity"}))
    assert found.program == "PsychoPy"
    assert [found.trials.texts(name) for name in ("correct", "condition")] == [["1", "0"], ["low", "high"]]


def test_a_joined_table_keeps_each_programs_days(file):
    rows = ["2024-02-10T10:00:02,,1,1", ",2024-02-12_10h14.33.123,2,1", ",,3,1", ",2024-02-15,4,0"]
    days = days_of(read_other(file("a.csv", "started,date,level,correct", *rows)).trials)
    assert [day - days[0] for day in days] == [0, 2, 2, 5]
