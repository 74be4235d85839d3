"""What a lab's files tell apart is not pooled, and what two of them share is not counted twice."""

import json
import math

import numpy as np
import pytest

import hearsteer
from hearsteer.analysis.export import collect
from hearsteer.report.group_tables import mean_table

PYCHO = (
    "threshold_arithmetic,SD,condition,listener,session,experimentLabel,date,time,block,experiment,paradigm"
)


@pytest.fixture
def file(tmp_path):
    def write(header, rows, name="t.csv"):
        (tmp_path / name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
        return tmp_path / name

    return write


def means(files, **options):
    return [row["plain_mean"] for row in hearsteer.read_cohort(files, **options).means]


def two_kinds(file, column, first, second):
    rows = [(name, *pair) for name in "ab" for pair in ((first, 9), (first, 11), (second, 49), (second, 51))]
    return file(f"listener,{column},threshold", rows)


def block(threshold, listener="a", session=1, label="", paradigm="PEST", date="10/11/15"):
    return threshold, 1, "", listener, session, label, date, date and f"11:{threshold:02}", 1, "F0", paradigm


def protocol(path, *entries):
    """Each entry is a listener, a minute and a last line."""
    heading = "% new entry (date/experiment/exppar1[Hz]/signalpos/response/expvar[dB]/measurement points)"
    trials = "1 2 " * 6, "1 2 1 1 " * 3, *["9 9 8 8 7 7 6 6 5 5 4 4"] * 2
    lines = [
        line
        for name, minute, last in entries
        for line in (heading, f"3-2-2024 12:{minute}:0", f"mask_{name}_q", "500", *trials, last)
    ]
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("marks", [("void", "", 1), ("counted", 1, 0), ("aborted", "no", "yes")])
def test_a_dismissed_threshold_enters_no_mean(file, marks):
    assert means(two_kinds(file, *marks)) == [10]


@pytest.mark.parametrize(
    "marks",
    [
        ("block", "quiet", "noise"),
        ("run", "main", "practice"),
        ("target", "tone", "speech"),
        ("interval_ms", 5, 100),
        ("duration_s", 0.01, 0.5),
        ("excluded_reason", "", "door open"),
    ],
)
def test_a_usual_name_that_holds_a_condition_is_asked_about(file, marks):
    table, name = two_kinds(file, *marks), marks[0]
    with pytest.raises(hearsteer.InputError, match=f"'{name}'.*not understood"):
        means(table)
    assert means(table, reading=hearsteer.Reading(columns={"setting": name})) in ([10, 50], [50, 10])
    assert means(table, reading=hearsteer.Reading(meanings={name: "ignored"})) == [30]


def test_blocks_are_asked_about_in_trials_too_unless_they_are_numbered(file):
    rows = [(name, level, 1) for name in ("quiet", "noise") for level in range(9)]
    with pytest.raises(hearsteer.InputError, match=r"'block'.*not understood"):
        hearsteer.fit(file("block,level,correct", rows))
    assert means(two_kinds(file, "block", "Block 1", "block2")) == [30]


@pytest.mark.parametrize("other", [{"label": "masked"}, {"paradigm": "Weighted Up/Down"}])
def test_pychoacoustics_labels_and_paradigms_stay_apart(file, other):
    assert sorted(means(file(PYCHO, [block(10), block(50, **other)]))) == [10, 50]


def test_a_parameter_of_pychoacoustics_counts_in_any_place(file):
    rows = [(hz, *block(level)) for hz, level in ((500, 9), (500, 11), (4000, 49), (4000, 51))]
    assert means(file(f"Frequency,{PYCHO}", rows)) == [10, 50]


def test_psylab_rules_stay_apart(tmp_path):
    entry = "##adapt## sam aa 22-Nov-2016__17:14:50 npar 0 ####\n%%----- ADAPT: {}\n d {:f} 1.0 1.0 9.0 dB\n"
    (tmp_path / "psydat_aa").write_text(entry.format("1up_1down", 2) + entry.format("1up_3down", 8))
    assert means(tmp_path / "psydat_aa") == [2, 8]


def test_an_earlier_copy_of_a_growing_file_is_refused(tmp_path, file):
    early = protocol(tmp_path / "a.pro", ("mh", 10, "5 1"))
    whole = protocol(tmp_path / "b.pro", ("mh", 10, "5 1"), ("mh", 20, "7 1"))
    tables = [file(PYCHO, [block(10)]), file(PYCHO, [block(10), block(12)], "u.csv")]
    for files in ([early, whole], tables):
        with pytest.raises(hearsteer.InputError, match="same trials"):
            hearsteer.fit(files)
        with pytest.raises(hearsteer.InputError, match="same trials"):
            collect(files)
    assert means([early, protocol(tmp_path / "c.pro", ("mh", 20, "7 1"))]) == [6]
    with pytest.raises(hearsteer.InputError, match="means of blocks"):
        hearsteer.fit([tables[1], file(PYCHO, [block(11, date="")], "processed.csv")])


def test_constant_stimuli_are_no_aborted_track_and_get_no_mean_with_staircases(tmp_path):
    mixed = protocol(tmp_path / "a.pro", ("ab", 10, "5 1"), ("cd", 20, "constantStimuli"))
    with pytest.raises(hearsteer.InputError, match="only trials of cd"):
        means(mixed)


def test_a_condition_with_only_trials_gets_midpoints_beside_the_thresholds(file):
    counts = [("a", "noise", level, right, 100, 1) for level, right in enumerate((0, 16, 50, 84, 100))]
    files = [
        file("listener,condition,threshold", [("a", "quiet", 4)]),
        file("listener,condition,level,n_correct,n_trials,alternatives", counts, "c.csv"),
    ]
    assert means(files) == pytest.approx([4, 2], abs=0.2)


def test_agreement_between_a_programs_sessions(cli, file):
    rows = [block(*row) for row in ((12, "a", 2), (10, "a", 1), (20, "b", 1), (24, "b", 2))]
    (row,) = json.loads(cli("results", file(PYCHO, rows), "--agreement", "--json").stdout)["agreement"]
    assert (row["bias"], row["within_sd"]) == pytest.approx((3, math.sqrt(5)))


def test_fit_prints_units(cli, file):
    lines = cli("fit", file("threshold,unit", [(4, "ms"), (6, "ms")])).stdout.splitlines()
    assert (lines[0].split()[-1], lines[2].split()[-1]) == ("Unit", "ms")


def test_limits_are_not_shown_as_a_mean(file):
    def shown(*tops):
        rows = [
            (name, top * share, 20, 60, 3) for name, top in enumerate(tops) for share in (0.25, 0.5, 0.75, 1)
        ]
        table = file("listener,level,n_correct,n_trials,alternatives", rows)
        columns, (row,) = mean_table(hearsteer.read_cohort(table).means)
        return dict(zip(columns, row, strict=True))

    two, three = shown(2, 16), shown(15, 16, 17)
    assert (two.get("Mean"), two["95 % interval"]) == (None, "not determined")
    assert three["Mean"].startswith("at least 1")
    assert "SD" not in two | three
    assert shown(16, 16)["Mean"].startswith("at least 1")


@pytest.mark.parametrize(
    "pairs", [[("left", 1), ("right", 2)], [(0, 1), (1, 2)], [(1, "num_1"), (2, "num_2")]]
)
def test_targets_and_answers_in_different_codes_are_not_scored(file, pairs):
    with pytest.raises(hearsteer.InputError, match="cannot be compared"):
        collect([file("level,target,answer", [(5, *pair) for pair in pairs * 5])])


def study(task, levels=(2,)):
    procedure = {"kind": "constant", "levels": list(levels), "repeats": 2}
    conditions = [{"centre_hz": 1000}]
    return {
        "extends": "intensity-discrimination",
        "conditions": conditions,
        "task": task,
        "procedure": procedure,
    }


@pytest.mark.parametrize("words", [(1, 2), ("Same", "different")])
def test_a_plain_tables_answers_free_d_prime_of_a_bias(file, words):
    rng = np.random.default_rng(1)
    differs = rng.integers(2, size=1500)
    says_so = np.abs(rng.normal(2 * differs, math.sqrt(2))) > 3.2
    rows = [(1000, 2, words[one], words[int(other)]) for one, other in zip(differs, says_so, strict=True)]
    found = hearsteer.fit(file("centre_hz,level,target,answer", rows), study({"kind": "same-different"}))
    assert found.estimates["d_prime"].value == pytest.approx(2, abs=0.4)
    with pytest.raises(hearsteer.InputError, match="1 same, 2 different"):
        hearsteer.fit(
            file("centre_hz,level,target,answer", [(1000, 2, 0, 1), (1000, 2, 1, 0)]),
            study({"kind": "same-different"}),
        )


def test_a_plain_table_of_ratings(file):
    table = file("centre_hz,level,answer", [(1000, 2, "soft"), (1000, 2, "LOUD")])
    found = hearsteer.fit(table, study({"kind": "rating", "categories": ["soft", "", "loud"]}))
    assert [item.value for item in found.estimates.values()] == [2]


def test_a_scripts_matching_can_be_fitted_again(tmp_path):
    procedure = hearsteer.load_study(
        {"extends": "loudness-matching", "conditions": [{"centre_hz": 250}]}
    ).start(seed=1)
    for trial in procedure:
        procedure.record(correct=trial.level + trial.number % 3 > 58)
    procedure.to_frame().to_csv(tmp_path / "t.csv", index=False)
    again = hearsteer.fit(
        tmp_path / "t.csv", {"extends": "loudness-matching", "conditions": [{"centre_hz": 250}]}
    )
    assert again.estimates == procedure.estimates()


def test_tracks_that_a_models_study_lost_are_counted(tmp_path, cli):
    (tmp_path / "s.toml").write_text(
        'extends = "modulation-detection"\nlevels = { to = -40 }\n'
        "procedure = { start_level = -40, sets = 1 }\n"
        '[model]\nfunction = "weibull"\nparameters.threshold = { from = -15, to = -5, points = 5 }'
    )
    cli("demo", "--study", tmp_path / "s.toml", "--data", tmp_path / "data", "--seed", "1")
    warning, unmeasured = hearsteer.read_cohort(tmp_path / "data").warnings
    assert "say too little about threshold" in unmeasured
    assert "lack 2 tracks without a threshold" in warning
