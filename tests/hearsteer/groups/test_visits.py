import pytest

import hearsteer
from hearsteer.groups.observations import Observation
from hearsteer.groups.visits import without_false_starts
from runner.study.labels import Labels
from tools.quick_logs import records_of, write_log

DONE = "all tracks done"


@pytest.mark.parametrize(
    "names", [("pre", "post", "follow-up"), ("Test", "Retest"), ("baseline", "2 weeks", "10 weeks")]
)
def test_the_retest_follows_the_test_in_a_sorted_table(cli, tmp_path, names):
    rows = [f"S{n},{name},{20 + n - 4 * place**2}" for n in range(3) for place, name in enumerate(names)]
    (path := tmp_path / "sorted.csv").write_text("\n".join(["listener,session,threshold", *sorted(rows)]))
    assert [row["bias"] for row in cli.json("results", path, "--agreement")["agreement"]] == [-4]
    assert hearsteer.read_cohort(path, by_visit=True).contrasts[0]["value"] == pytest.approx(-4)


def test_a_first_listener_who_missed_a_visit_does_not_set_the_order(cli, tmp_path):
    rows = ["A,spring,1", "B,winter,5", "B,spring,2", "C,winter,7", "C,spring,4"]
    (path := tmp_path / "seasons.csv").write_text("\n".join(["listener,session,threshold", *rows]))
    assert [row["bias"] for row in cli.json("results", path, "--agreement")["agreement"]] == [-3]
    assert "winter, spring" in cli("results", path, "--agreement").stderr.replace(" and ", ", ")


def test_a_listener_with_fewer_dates_is_named(tmp_path):
    rows = [f"{name},2026-03-0{day},{day}" for name in "ABC" for day in (1, 8)][1:]
    (path := tmp_path / "dates.csv").write_text("\n".join(["listener,date,threshold", *rows]))
    (warning,) = hearsteer.read_cohort(path, by_visit=True).warnings
    assert "Most have 2, but not A (1)" in warning


@pytest.mark.parametrize(
    ("runs", "planned", "visits"),
    [
        ([(1, "excluded"), (1, DONE), (8, DONE)], [], [1, 1, 2]),
        ([(1, DONE), (8, "unfinished"), (8, "unreliable"), (8, DONE)], [], [1, 2, 2, 2]),
        ([(1, "excluded"), (8, DONE)], [], [1, 2]),
        ([(1, "excluded"), (1, DONE)], [], [1, None]),
        ([(1, "excluded"), (2, DONE), (8, DONE)], [], [1, None, None]),
        ([(1, "excluded"), (1, DONE), (8, DONE)], ["1", "2", "3"], [1, 2, 3]),
        ([(8, DONE), (1, DONE)], ["2"], [None, 2]),
    ],
)
def test_a_repeated_run_is_not_the_next_visit(runs, planned, visits):
    usual = [(1, DONE), (8, DONE)]
    observations = [
        Observation(name, "fdl", Labels({}), visit=n, file=str(n), started=f"2026-03-0{day}", status=status)
        for name, own in (("A", runs), ("B", usual))
        for n, (day, status) in enumerate(own, 1)
    ]
    found, warnings = without_false_starts(observations, {("A", file) for file in planned})
    assert [item.visit for item in found] == [*visits, 1, 2]
    assert bool(warnings) == (visits != list(range(1, len(runs) + 1)))


def test_a_run_in_doubt_enters_no_visit_s_mean(cli, tmp_path):
    records = records_of(hearsteer.load_study("gap-detection").simulated_listener(1))
    logs = [write_log(tmp_path, records, name, n) for name, n in zip("AAABB", (1, 2, 3, 1, 2), strict=True)]
    cli("annotate", logs[0], "--exclude-run", "--reason", "repeated the next day")
    means = hearsteer.read_cohort(tmp_path, by_visit=True).means
    assert [(row["condition"], row["listeners"]) for row in means] == [("visit 1", 1), ("visit 2", 1)]
    cli("export", tmp_path, "--out", table := tmp_path / "trials.csv")
    assert "its repeat" in cli.refusal("results", table, "--study", "gap-detection", "--by-visit")
