"""Thresholds and trials as labs keep them, with numbers that can be worked out by hand."""

import math
import statistics

import pytest
from scipy import stats

import hearsteer
from hearsteer.analysis.export import collect, counts
from hearsteer.analysis.imported_curves import measurements
from hearsteer.io.dates import read_dates
from hearsteer.io.formats.reading import read_other


@pytest.fixture
def file(tmp_path):
    def write(header, rows, name="t.csv"):
        (tmp_path / name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
        return tmp_path / name

    return write


def means(files, **options):
    return [row["plain_mean"] for row in hearsteer.read_cohort(files, **options).means]


def test_results_takes_a_file_for_each_listener(cli, file):
    files = [
        file("subject,threshold", [(name, value)], f"{name}.csv") for name, value in (("a", 4), ("b", 8))
    ]
    assert cli.json("results", *files)["means"][0]["plain_mean"] == 6


@pytest.mark.parametrize(
    ("column", "before", "after"),
    [("Session", "pre", "post"), ("visit", 0, 1), ("date", "2023_May_04_1012", "2023_Jun_01_0900")],
)
def test_visits_of_a_table_are_compared(file, column, before, after):
    rows = [(n, visit, 20 + n - gain) for n in (1, 2, 3) for visit, gain in ((before, 0), (after, 4 + n))]
    table = file(f"subject,{column},threshold", rows)
    assert means(table, by_visit=True) == [22, 16]
    assert means(table) == [19]


def test_visits_cannot_be_compared_without_their_column(file):
    with pytest.raises(hearsteer.InputError, match="--column visit=NAME"):
        means(file("subject,threshold", [("a", 1), ("a", 2), ("b", 3)]), by_visit=True)


def test_visits_of_trials_are_fitted_apart(file):
    def trials(name, visit):
        rows = [(name, visit, 750, level, 30 if level > 20 * visit**2 else 10, 30) for level in (10, 40, 160)]
        return file("subject,visit,centre_hz,level,n_correct,n_trials", rows, f"{name}{visit}.csv")

    cohort = hearsteer.read_cohort(
        [trials("a", 1), trials("A", 2)], study="itd-discrimination", by_visit=True
    )
    first, second = cohort.tidy
    assert (first["visit"], second["visit"], cohort.listeners) == (1, 2, ["a"])
    assert 10 < first["value"] < 40 < second["value"] < 160


def test_a_scattered_condition_leaves_a_steady_one_its_own_interval(file):
    steady = [2.0, 2.4, 2.9, 3.5]
    rows = [
        (n, condition, (value + slip) * size)
        for n, value in enumerate(steady)
        for slip in (-0.1, 0.1)
        for condition, size in (("low", 1), ("high", 50))
    ]
    found = min(
        hearsteer.read_cohort(file("subject,condition,threshold", rows)).means, key=lambda row: row["value"]
    )
    assert (found["low"], found["high"]) == pytest.approx(
        stats.ttest_1samp(steady, 0).confidence_interval(), rel=0.01
    )


def test_thresholds_on_a_log_scale_have_geometric_means(file):
    table = file("subject,threshold", [("a", 10), ("b", 1000)])
    assert means(table, reading=hearsteer.Reading(constants={"scale": "log"})) == [pytest.approx(100)]


def test_exported_tracks_keep_their_log_scale(cli, tmp_path):
    study = tmp_path / "itd.toml"
    study.write_text('extends = "itd-discrimination"\nprocedure = { sets = 2, measured_reversals = 2 }\n')
    cli("demo", "--study", study, "--data", tmp_path / "data", "--seed", 1)
    cli("export", tmp_path / "data", "--tracks", "--out", tmp_path / "tracks.csv")
    (item,) = measurements([read_other(tmp_path / "tracks.csv")])
    assert not math.isclose(*item.thresholds)
    assert item.track_threshold.value == pytest.approx(statistics.geometric_mean(item.thresholds))


@pytest.mark.parametrize("code", [999, -99, "9999.0"])
def test_a_code_is_not_averaged(file, code):
    table = file("subject,threshold", [("a", 20), ("b", 30), ("c", code)])
    with pytest.raises(hearsteer.InputError, match="looks like a code"):
        means(table)
    assert means(table, reading=hearsteer.Reading(codes={code: "not-tested"})) == [25]
    assert means(table, reading=hearsteer.Reading(codes={code: "level"})) == [
        pytest.approx((50 + float(code)) / 3)
    ]


def test_99_among_its_like_is_a_threshold(file):
    assert means(file("subject,threshold", [("a", 60), ("b", 90), ("c", 99)])) == [pytest.approx(83)]


@pytest.mark.parametrize("column", ["Study", "method", "kind"])
def test_columns_named_like_ours_are_not_pooled_unasked(file, column):
    table = file(
        f"subject,{column},threshold",
        [(n, own, n + value) for n in (1, 3) for own, value in (("x", 0), ("y", 30))],
    )
    with pytest.raises(hearsteer.InputError, match=f"--column parameter_{column.lower()}="):
        means(table)
    assert means(table, reading=hearsteer.Reading({f"parameter_{column.lower()}": column})) == [2, 32]


def test_a_level_beside_thresholds_is_a_condition(file):
    rows = [(n, level, level / 2 + n) for n in (1, 3) for level in (40, 70)]
    assert means(file("subject,Level,threshold", rows)) == [22, 37]


@pytest.mark.parametrize(
    ("header", "signal", "catch"),
    [("catch,counted", (0, 1), (1, 0)), ("catch,void", ("", 0), (1, 0)), ("target,void", (1, 0), (0, 0))],
)
def test_catch_trials_give_false_alarms_and_no_hits(file, header, signal, catch):
    rows = [
        (1, 10, 0, *signal),
        (1, 20, 1, *signal),
        (1, 10, 1, *catch),
        (1, 10, 1, *catch),
        (1, 20, 0, *catch),
    ]
    table = file(f"alternatives,level,correct,{header}", rows)
    (item,) = measurements([read_other(table)])
    assert (item.catches.alarms, item.catches.trials, item.tally.trials) == (1, 3, 2)
    assert counts(collect([table])) == {(): [(10, 0, 1), (20, 1, 1)]}


@pytest.mark.parametrize(
    ("column", "days"),
    [
        ("day", (1, 2)),
        ("date", ("02/11/2023", "03/11/2023")),
        ("date", ("2023-05-04_10h12.33.123", "2023-05-05_09h00.01.002")),
    ],
)
def test_the_days_of_two_files_stay_apart(file, column, days):
    files = [file(f"{column},level,correct", [(day, 10 + n, 1)], f"{n}.csv") for n, day in enumerate(days)]
    (item,) = measurements(list(map(read_other, files)))
    assert len(item.days) == 2


def test_psychopys_dates_are_read():
    found = read_dates(["2023_May_04_1012", "2023-05-04_10h12.33.123", "2023_05_04"])
    assert sorted(moment.strftime("%F %T") for moment in found.values()) == [
        "2023-05-04 00:00:00",
        "2023-05-04 10:12:00",
        "2023-05-04 10:12:33",
    ]


def test_a_listener_without_the_study_or_its_trials_is_left_out(file):
    runs = [("a", "itd-discrimination", 1), ("b", "another", 1), ("c", "itd-discrimination", 0)]
    rows = [
        (*run, 0, "", 750, level, right, 30)
        for run in runs
        for level, right in ((10, 10), (40, 20), (160, 30))
    ]
    table = file("listener,study,counted,void,void_reason,centre_hz,level,n_correct,n_trials", rows)
    cohort = hearsteer.read_cohort(table, study="itd-discrimination")
    assert (cohort.listeners, len(cohort.warnings)) == (["a"], 2)
    with pytest.raises(hearsteer.InputError, match="no counted trials"):
        hearsteer.fit(table, "itd-discrimination", listener="b")
    chosen = hearsteer.Reading(where={"study": "another"})
    assert hearsteer.fit(table, "itd-discrimination", listener="b", reading=chosen).trials == 90


def test_trials_beside_others_thresholds_are_not_dropped_in_silence(file):
    files = [
        file("subject,threshold", [("a", 4), ("b", 8)]),
        file("subject,level,correct", [("c", 4, 1)], "c.csv"),
    ]
    with pytest.raises(hearsteer.InputError, match="only trials of c"):
        hearsteer.read_cohort(files)
