"""Which visit comes next, through the real loop, gate, log and queue."""

import itertools
import shutil
from collections import Counter

import pytest

from hearsteer.booth.batteries.visits_left import what_is_left
from hearsteer.booth.measuring import measure
from hearsteer.booth.simulated_battery import SimulatedPerson
from runner.errors import InputError
from runner.study.battery_files import load_study_or_battery
from tests.hearsteer.booth.batteries.pilot import BOOTH, PARTS, VISITS, ears, standing
from tools.scripted import ScriptedBooth, passed_check


def test_visits_are_numbered_and_each_log_holds_one(visit, tmp_path):
    first = visit()
    order = first.header.battery.studies[2:]
    assert [item.stop_reason for item in first.results.values()] == [
        "all frequencies done",
        "passed",
        *["all trials done"] * 2,
    ]
    assert standing(tmp_path) == [("ann", "ready", {2: order[::-1]})]
    rests = [
        b.onset_s - a.response_s
        for a, b in itertools.pairwise(first.outcomes)
        if a.presented.part != b.presented.part
    ]
    assert len(rests) == 3 and min(rests) >= 30

    second = visit()
    assert (second.header.battery.visit, tuple(item.name for item in second.studies)) == (2, order[::-1])
    assert standing(tmp_path) == [("ann", "finished", {})]
    with pytest.raises(InputError, match="has done every visit"):
        visit()
    assert visit(visit_number=2).header.battery.schedule == second.header.battery.schedule


def test_orders_are_balanced_over_the_included_listeners(visit, tmp_path):
    for index in range(7):
        visit(f"p{index}", ears(left=50 if index == 1 else 10), seed=index)
    orders = Counter(
        item.latest.schedule for item in what_is_left(tmp_path / "data") if item.state != "excluded"
    )
    assert sorted(orders.values()) == [3, 3]


def test_failed_practice_ends_the_visit_which_is_then_repeated(visit):
    log = visit(answer=ears(understands=False))
    assert [item.stop_reason for item in log.results.values()][1:3] == [
        "not passed",
        "skipped: practice was not passed",
    ]
    assert visit().header.battery.visit == 1


def test_an_interrupted_visit_goes_on_as_if_unbroken(visit, tmp_path):
    whole = visit()
    whole.path.unlink()
    cut = visit(trials=len(whole.outcomes) - 6)
    assert standing(tmp_path)[0][1:] == (
        "unfinished",
        {1: cut.header.battery.studies[2:], 2: cut.header.battery.schedule[1]},
    )
    resumed = visit()
    assert resumed.path == cut.path and resumed.results == whole.results


def test_annotations_move_and_void_visits(visit, cli, tmp_path):
    cli("annotate", visit("anne").path, "--listener", "ann", "--reason", "a typo")
    second = visit()
    assert second.header.battery.visit == 2
    cli("annotate", second.path, "--exclude-run", "--reason", "the headphones were reversed")
    assert "visit 2: " in cli("visits", tmp_path / "data").stdout
    assert visit("Ann ").header.battery.visit == 2


@pytest.mark.parametrize("name", ["binaural-visit", "binaural-validation"])
def test_a_built_in_battery_gets_past_its_screening_and_practice(name, tmp_path):
    battery, person, visits = load_study_or_battery(name), SimulatedPerson(1), []
    booth = ScriptedBooth(battery, lambda shown: person.buttons(visits[0], shown))
    options = {"output": booth.output, "observers": [booth.observe], "seed": 1, "trials": 110}
    _, results = measure(
        battery,
        "ann",
        BOOTH,
        booth,
        tmp_path,
        check=passed_check(BOOTH),
        attach=lambda visit, *_: visits.append(visit),
        **options,
    )
    assert [item.stop_reason for item in results[:2]] == ["all frequencies done", "passed"]


def test_a_listener_with_no_visit_left_cannot_block_the_queue(visit, cli, tmp_path):
    add = ("queue", "add", tmp_path / "pilot.toml", "--listener", "ann", "--data", tmp_path / "data")
    visit()
    cli(*add)
    visit()
    assert "has done every visit of 'pilot'" in cli.refusal(*add)


def test_a_backup_does_not_undo_a_corrected_id(cli, visit, tmp_path):
    log = visit(trials=1).path
    shutil.copy(log, log.with_name("backup.msgpack"))
    cli("annotate", log, "--listener", "bob", "--reason", "typo")
    assert [item.listener for item in what_is_left(tmp_path / "data")] == ["bob"]


def test_a_waiting_job_excuses_only_what_depends_on_it(cli, study_file, tmp_path):
    add = ("queue", "add", study_file(PARTS + VISITS, None), "--listener", "ann", "--data", tmp_path)
    for name, level in [("good", 10), ("deaf", 60)]:
        (tmp_path / f"{name}.csv").write_text(f"id,ear,500,1000\nann,right,{level},10\nann,left,10,10\n")
    cli(*add, "--visit", 1)
    assert "ends with visit 2" in cli.refusal(*add, "--visit", 9)
    assert "afresh" in cli.refusal(*add, "--visit", 2, "--resume")
    assert "first visit" in cli.refusal(*add, "--visit", 2, "--audiogram", tmp_path / "good.csv")
    assert "cannot begin" in cli.refusal(*add, "--audiogram", tmp_path / "deaf.csv")
    assert cli.json(*add, "--visit", 2) == {"job": 2}
