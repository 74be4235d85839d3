"""Batteries and the audiogram, through the real loop, gate and log."""

import itertools
import re
import shutil
from collections import Counter

import numpy as np
import pytest

from calibration import Calibration, save_calibration
from calibration.thresholds import shipped_thresholds
from hearsteer.booth import measure
from hearsteer.studies.clinical import read_clinical
from hearsteer.studies.simulated import SimulatedPerson, simulate_visits
from hearsteer.studies.standing import what_is_left
from runner.battery import williams_row
from runner.battery_files import built_in_batteries, load_study_or_battery
from runner.errors import InputError
from runner.log.records import Presented
from runner.study_files import load_study
from tools.scripted import ScriptedBooth

BOOTH = Calibration(
    device="silent", full_scale_sine_db_spl=110, thresholds=shipped_thresholds("TDH-39", "IEC 60318-3")
)
PARTS = """
rest_s = 30
[inclusion]
frequencies_hz = [500, 1000]
highest_db_hl = 20
most_difference_db = 10
[studies.ears]
extends = "audiogram-hughson-westlake"
task = { interval_s = 0.2 }
conditions = [{ ear = ["right", "left"], frequency_hz = [1000, 500] }]
[studies.practice]
extends = "intensity-discrimination"
practice = true
task = { interval_s = 0.05, gap_s = 0 }
procedure = { kind = "practice", level = 10, pass_correct = 2, pass_of_last = 2 }
[studies.a]
extends = "intensity-discrimination"
task = { interval_s = 0.05, gap_s = 0 }
procedure = { kind = "constant", levels = [1, 4], repeats = 2 }
[studies.b]
extends = "frequency-discrimination"
task = { interval_s = 0.05, gap_s = 0 }
procedure = { kind = "constant", levels = [1, 4], repeats = 2 }
"""
VISITS = """
[[visits]]
parts = ["ears", "practice", { any_order = ["a", "b"] }]
[[visits]]
parts = [{ any_order = ["a", "b"] }]
"""


def ears(right=10, left=10, understands=True):
    def answer(presented):
        trial = presented.trial
        if "ear" in trial.condition:
            return 1 if trial.level >= (right if trial.condition["ear"] == "right" else left) else None
        return presented.target if understands else presented.target % 3 + 1

    return answer


@pytest.fixture
def battery(study_file):
    return load_study_or_battery(study_file(PARTS + VISITS, None, "pilot"))


@pytest.fixture
def visit(battery, tmp_path):
    def run(listener="ann", answer=None, of=battery, **options):
        return ScriptedBooth(of, answer or ears()).run(tmp_path / "data", BOOTH, listener, **options)

    return run


def standing(tmp_path):
    return [(item.listener, item.state, item.left) for item in what_is_left(tmp_path / "data")]


def test_a_detection_shows_no_cue_and_plays_its_db_hl_after_an_irregular_wait(battery, tmp_path):
    booth, levels = ScriptedBooth(battery.study("ears"), ears()), []
    booth.output.on_play = lambda sound: levels.append(110 + 20 * np.log10(np.abs(sound.samples).max()))
    log = booth.run(tmp_path, BOOTH)
    trials = [item.presented.trial for item in log.outcomes]
    zero = {500: 11.5, 1000: 7}
    assert levels == pytest.approx(
        [item.level + zero[item.condition["frequency_hz"]] for item in trials], abs=0.01
    )
    assert len(set(booth.cues[1:])) == 1
    waits = [now.onset_s - last.response_s for last, now in itertools.pairwise(log.outcomes)]
    assert 1 <= min(waits) < 1.4 and 2.6 < max(waits) <= 3
    assert [point.level_db_hl for point in log.results[0].audiogram.points] == [10] * 4


def test_no_response_is_bounded_by_what_the_booth_may_play(study_file, tmp_path):
    study = load_study(study_file('[[conditions]]\near = "left"\nfrequency_hz = [1000, 125]', "audiogram"))
    log = ScriptedBooth(study, ears(left=60)).run(tmp_path, BOOTH)
    heard, unheard = log.results[0].audiogram.points
    assert not heard.no_response and heard.level_db_hl == pytest.approx(60, abs=3)
    assert unheard.no_response and 44 <= unheard.level_db_hl <= 45  # 0 dB HL is 45 dB SPL, and the cap 90
    assert not any(item.void for item in log.outcomes)


def test_false_alarms_are_counted_across_a_resume_and_never_include_anyone(battery, tmp_path):
    def run(**options):
        booth = ScriptedBooth(battery, ears())

        def press_early(record):
            if isinstance(record, Presented) and record.trial.number % 2:
                booth.press_at(record.scheduled_s - booth.presenter.offset_s - 0.2, 3)

        return booth.run(tmp_path / "data", BOOTH, observers=[press_early], **options)

    run(trials=9)
    log = run(resume=True)
    audiogram = log.results[0].audiogram
    assert audiogram.false_alarms == (audiogram.presentations + 1) // 2 and not audiogram.reliable
    assert all("too many false alarms" in result.stop_reason for result in log.results.values())
    assert standing(tmp_path)[0][1] == "ready" and 1 in standing(tmp_path)[0][2]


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


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_the_square_balances_places_and_neighbours(size):
    rows = [williams_row(size, row) for row in range(size * (1 + size % 2))]
    places = Counter(pair for row in rows for pair in enumerate(row))
    neighbours = Counter(pair for row in rows for pair in itertools.pairwise(row))
    assert (len(places), len(neighbours)) == (size**2, size * (size - 1))
    assert len(set(places.values())) == len(set(neighbours.values())) == 1


def test_random_orders_keep_chains_together(study_file):
    text = (
        f'order = "random"\n{PARTS}[[visits]]\nparts = [{{ any_order = ["ears", ["practice", "a"], "b"] }}]'
    )
    battery = load_study_or_battery(study_file(text, None))
    orders = {" ".join(battery.schedule(group)[0]) for group in range(60)}
    assert len(orders) == 6 and all("practice a" in order for order in orders)


@pytest.mark.parametrize(
    ("right", "left", "reason"),
    [
        (20, 10, None),
        (25, 20, "25 dB HL in the right ear"),
        (0, 15, "15 dB between the ears"),
        (0, 200, "no response"),
    ],
)
def test_the_inclusion_rule(visit, tmp_path, right, left, reason):
    log = visit(answer=ears(right, left))
    assert log.finished and {item.presented.part for item in log.outcomes} == (
        {0} if reason else {0, 1, 2, 3}
    )
    if reason:
        assert reason in log.results[3].stop_reason and standing(tmp_path) == [("ann", "excluded", {})]
        for number in (None, 2):
            with pytest.raises(InputError, match=reason):
                visit(visit_number=number)
        visit(visit_number=1)
    assert standing(tmp_path)[0][1] == "ready"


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
    with pytest.raises(InputError, match="has a listener 'ann'"):
        visit("Ann")


def test_a_clinics_audiogram_stands_in_for_the_booths(visit, tmp_path):
    path = tmp_path / "clinic.csv"
    path.write_text(
        "id;ear;500;1000\nann;R;10;20\nann;L;5;10\nbob;R;10;25\nbob;L;10;20\ncy;R;10;\ncy;L;10;NR\ndee;R;5;5"
    )
    log = visit(audiogram=read_clinical(path, "ann"))
    assert (
        log.studies[0].name == "practice" and log.header.battery.audiogram.point("left", 500).level_db_hl == 5
    )
    assert visit().header.battery.visit == 2
    for name, reason in {
        "bob": "25 dB HL",
        "cy": "no response",
        "dee": "no threshold for the left",
        "eve": "none is",
    }.items():
        with pytest.raises(InputError, match=reason):
            visit(name, audiogram=read_clinical(path, name))
    assert len(list((tmp_path / "data").iterdir())) == 2


def test_a_screening_visit_falls_away_with_a_clinics_audiogram(visit, study_file, tmp_path):
    text = (
        PARTS
        + '[[visits]]\nparts = ["ears"]\n[[visits]]\nparts = ["practice", "a"]\n[[visits]]\nparts = ["b"]'
    )
    battery = load_study_or_battery(study_file(text, None))
    (tmp_path / "one.csv").write_text("ear,500,1000\nright,0,0\nleft,0,0")
    assert visit(of=battery, audiogram=read_clinical(tmp_path / "one.csv", "ann")).header.battery.visit == 2
    assert visit(of=battery).header.battery.visit == 3 and standing(tmp_path) == [("ann", "finished", {})]


def test_the_built_in_batteries():
    batteries = {name: load_study_or_battery(name) for name in built_in_batteries()}
    paper, validation = batteries["paper-experiment"], batteries["binaural-validation"]
    assert paper.schedule(0) == (
        ("screening", "binaural-practice"),
        *[("staircase-set",)] * 5,
        ("binaural-paper",),
    )
    tests = [[parts[-1] for parts in validation.schedule(group)[1:]] for group in range(validation.groups)]
    assert all(
        Counter(day) == {"binaural": 2, "binaural-paper": 2} for day in (*tests, *zip(*tests, strict=True))
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rest_s", "rests_s", "Did you mean 'rest_s'"),
        ('"ears", "practice"', '"ears", "practise"', "Did you mean 'practice'"),
        ('"ears", "practice"', '"ears", "practice", "paper-experiment"', "is a battery"),
        ('"ears", "practice"', '"ears"', "no visit has studies.practice"),
        ("[500, 1000]", "[250]", "needs 250 Hz in both ears"),
        ("pass_correct", "pass_corect", "studies.practice: unknown key"),
    ],
)
def test_a_mistake_in_a_battery_is_refused(study_file, old, new, message):
    with pytest.raises(InputError, match=message):
        load_study_or_battery(study_file((PARTS + VISITS).replace(old, new), None))


def report_text(cli, *logs):
    out = logs[0].path.with_suffix(".html")
    cli("report", *(log.path for log in logs), "--out", out)
    html = out.read_text()
    return " ".join(re.sub(r"<[^>]*>", " ", html).split()), html.count("<img")


def test_one_report_covers_the_visit(visit, cli):
    text, figures = report_text(cli, visit(answer=ears(20, 10)))
    for expected in (
        "pilot, visit 1 of 2",
        "practice 2",
        "inclusion rule is met",
        "no certified audiometer",
        "Right 20 20 Left 10 10",
        "Part 4: ",
        "WHO grade",
    ):
        assert expected in text
    assert figures == 3


def test_the_report_tells_of_exclusion_masking_and_bounds(visit, cli):
    text, _ = report_text(cli, visit(answer=ears(10, 200)))
    for expected in (
        "Excluded, for no response in the left ear",
        "rule is not met",
        "Needs masking",
        "Left &gt; 78 *",
        "practice 0 skipped",
    ):
        assert expected in text


def test_a_part_without_the_model_stays_out_of_its_fit_and_logs_its_tracks(visit, study_file, cli):
    text = """
        visits = [{ parts = ["tracks", "steered"] }]
        [studies.tracks]
        extends = "tone-in-noise"
        task = { interval_s = 0.1, gap_s = 0 }
        procedure = { sets = 1, most_trials_per_track = 6 }
        [studies.steered]
        extends = "binaural-paper"
        procedure = { blocks = 1, block_trials = 7 }
    """
    log = visit(of=load_study_or_battery(study_file(text, None)))
    assert [track.stop_reason for track in log.results[0].tracks] == ["trial limit"] * 2
    text, _ = report_text(cli, log)
    assert "Counted trials 5 " in text and "6 0 trial limit none" in text


def test_results_are_per_visit_and_pooled(visit, cli, tmp_path):
    for _ in range(2):
        visit()
    rows = cli.json("results", tmp_path / "data")["results"]
    assert [row["visit"] for row in rows if (row["study"], row["parameter"]) == ("a", "threshold")] == [
        1,
        2,
        "pooled",
    ]


def test_the_demo_takes_a_new_listener_through_every_visit(cli, study_file, tmp_path, monkeypatch):
    reported = []
    monkeypatch.setattr("hearsteer.results.report.write_report", lambda logs, _: reported.extend(logs))
    arguments = ("demo", "--study", study_file(PARTS + VISITS, None, "pilot"), "--data", tmp_path / "data")
    first, second = cli.json(*arguments)["visits"]
    truths = [{part["study"]: part["truth"] for part in visit["parts"]} for visit in (first, second)]
    assert truths[0]["a"] and truths[1].items() < truths[0].items()
    assert list(map(str, reported)) == [first["log"], second["log"]]
    assert "Visit 1, practice: passed" in cli(*arguments).stdout
    assert standing(tmp_path) == [("demo-1", "finished", {}), ("demo-2", "finished", {})]


def test_the_demo_ends_where_its_listener_is_excluded(study_file, tmp_path):
    battery = load_study_or_battery(study_file((PARTS + VISITS).replace("= 20", "= -10"), None))
    assert len(list(simulate_visits(battery, SimulatedPerson(1), tmp_path / "data"))) == 1
    assert standing(tmp_path) == [("demo-1", "excluded", {})]


@pytest.mark.parametrize("name", ["binaural-visit", "binaural-validation"])
def test_a_built_in_battery_gets_past_its_screening_and_practice(name, tmp_path):
    battery, person, visits = load_study_or_battery(name), SimulatedPerson(1), []
    booth = ScriptedBooth(battery, lambda shown: person.taking(visits[0], shown.part).choose_button(shown))
    options = {"output": booth.output, "observers": [booth.observe], "seed": 1, "trials": 110}
    _, results = measure(
        battery, "ann", BOOTH, booth, tmp_path, attach=lambda visit, *_: visits.append(visit), **options
    )
    assert [item.stop_reason for item in results[:2]] == ["all frequencies done", "passed"]


def test_run_reads_a_clinics_file_with_the_usual_options(cli, study_file, tmp_path):
    save_calibration(BOOTH, calibration := tmp_path / "booth.toml")
    (clinic := tmp_path / "clinic.csv").write_text(
        "Akte,ear,500,1000\nK7,R,10,999\nK7,L,5,10\nK8,R,0,0\nK8,L,0,0"
    )
    run = ("run", study_file(PARTS + VISITS, None), "--listener", "ann", "--calibration", calibration)
    run += ("--data", tmp_path / "data", "--listener-column", "Akte", "--code", "999=no-response")
    assert "go with --audiogram" in cli.refusal(*run)
    assert "--audiogram-listener" in cli.refusal(*run, "--audiogram", clinic)
    refusal = cli.refusal(*run, "--audiogram", clinic, "--audiogram-listener", "K7")
    assert "no response in the right ear at 1000 Hz" in refusal


def test_a_listener_with_no_visit_left_cannot_block_the_queue(visit, cli, tmp_path):
    add = ("queue", "add", tmp_path / "pilot.toml", "--listener", "ann", "--data", tmp_path / "data")
    visit()
    cli(*add)
    visit()
    assert "has done every visit of 'pilot'" in cli.refusal(*add)


def test_only_an_audiogram_that_can_come_first_needs_the_rules_frequencies(study_file):
    def load(parts):
        high = '[studies.high]\nextends = "audiogram"\nconditions = [{ ear = "left", frequency_hz = 8000 }]\n'
        return load_study_or_battery(study_file(PARTS + high + VISITS.replace('"ears"', parts), None))

    for parts in ('"ears", "high"', '{ any_order = [["ears", "high"], "a"] }'):
        assert "high" in load(parts).schedule(0)[0]
    for parts in ('"high", "ears"', '{ any_order = ["ears", "high"] }'):
        with pytest.raises(InputError, match="which 'high' lacks"):
            load(parts)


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
