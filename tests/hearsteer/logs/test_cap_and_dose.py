"""Cap and dose follow the person."""

import contextlib
import shutil

import msgspec
import pytest

from calibration import TooLoud
from hearsteer.booth.queue.jobs import Job, Queue
from hearsteer.logs.history import History
from runner.errors import InputError
from runner.log.framing import frames, pack
from runner.log.reader import read_log
from runner.log.records import Outcome, Paused, Presented, Session
from runner.study.files import load_study
from tools.histories import CALIBRATION, DOSE_PA2S, hears_only_the_loud
from tools.scripted import ScriptedBooth, save_checked


def cap_of(log):
    return log.of_type(Session)[-1].listener_cap_db_spl


def exposure(*logs):
    return sum(item.exposure_pa2s for log in logs for item in log.of_type(Presented))


def as_first_release(path):
    """Takes out the fields that 0.1.0 did not write."""
    records = [frame.unpack() for frame in frames(path.read_bytes())]
    for record in records:
        for name in ("booth", "cap", "cap_is_new"):
            record["data"].pop(name, None)
    path.write_bytes(b"".join(pack(item["seq"], item["type"], item["data"]) for item in records))


@pytest.mark.parametrize("is_old", [False, True])
def test_a_cap_that_is_lowered_while_resuming_an_older_log_holds(run, is_old):
    older, newer = run(cap_db_spl=85), run()
    with pytest.raises(InputError, match="levels that the booth allows have changed"):
        run(cap_db_spl=65, resume=older.path, trials=2)
    for log in (older, newer) if is_old else ():
        as_first_release(log.path)
    later = run(trials=12)
    assert cap_of(later) == 65
    assert 59 < max(item.short_term_db_spl for item in later.of_type(Presented)) <= 65
    assert [cap_of(run(cap_db_spl=75)), cap_of(run())] == [75, 75]


def test_a_run_that_a_new_cap_keeps_from_resuming_names_both_caps(run):
    run(cap_db_spl=75)
    for cap_db_spl in (65, None):  # it holds once it has been given
        with pytest.raises(InputError, match="cap was 75 dB SPL then, and is 65 now") as refusal:
            run(cap_db_spl=cap_db_spl, resume=True, trials=2)
        assert "Restore" not in str(refusal.value)  # which would be advice to raise the cap
    with pytest.raises(InputError, match="cap was 75 dB SPL then, and is 85 now"):
        run(cap_db_spl=85, resume=True, trials=2)


def test_a_cap_that_lets_the_older_log_go_on_holds_too(run):
    older, _ = run(cap_db_spl=88), run()
    assert len(run(cap_db_spl=82, resume=older.path, trials=2).outcomes) == 2
    assert cap_of(run()) == 82


@pytest.mark.parametrize("name", ["renamed.msgpack", "2026/P01.msgpack", ".old/P02_loud.msgpack"])
def test_a_renamed_or_moved_log_keeps_its_cap_and_dose(run, data, name):
    log = run(cap_db_spl=65)
    (data / name).parent.mkdir(exist_ok=True)
    log.path.rename(data / name)
    assert History.read(data, "P01").dose_pa2s == pytest.approx(exposure(log))
    assert (cap_of(run()), cap_of(run("P02"))) == (65, None)


@pytest.mark.parametrize("typed", ["Zoë K ", " zoë  k", "ZOE\u0308 K", "Ｚoë\u00a0K"])
def test_a_loosely_typed_id_is_the_same_person(run, data, cli, typed):
    first = run("Zoë K", cap_db_spl=65)
    second = run(typed)
    assert cap_of(second) == 65 and second.of_type(Session)[0].dose > 0
    assert run("Zoë K", resume=True, trials=2).path == second.path != first.path
    assert {row["listener"] for row in cli.json("results", data)["results"]} == {"Zoë K"}
    assert cli.json("fit", first.path, second.path, "--listener", typed)["trials"] == 3
    cli("withdraw", typed, "--data", data, "--yes")
    assert not list(data.glob("*.msgpack"))


@pytest.mark.parametrize("then", [None, "renamed.msgpack", "moved/renamed.msgpack"])
def test_cap_and_dose_follow_a_correction_even_if_its_file_is_left_behind(run, data, cli, then):
    mistyped = run(cap_db_spl=65)
    own = run()  # the real P01, under the other's cap
    cli("annotate", mistyped.path, "--listener", "P07", "--reason", "typo")
    if then:
        (data / "moved").mkdir()
        assert cli.json("fit", mistyped.path.rename(data / then), "--listener", "P07")["trials"] == 1
    doses = [History.read(data, name).dose_pa2s for name in ("P07", "P01")]
    assert doses == pytest.approx([exposure(mistyped), exposure(own)])
    assert (cap_of(run("P07")), cap_of(run("P01"))) == (65, None)


def test_a_cap_that_was_kept_by_mistake_does_not_replace_a_persons_own(run, cli):
    run("P07", cap_db_spl=55)
    run("P01", cap_db_spl=75)
    cli("annotate", run("P01").path, "--listener", "P07", "--reason", "typo")
    assert cap_of(run("P07")) == 55


def test_a_cap_outlasts_the_log_that_gave_it(run):
    first, _ = run(cap_db_spl=65), run()
    first.path.unlink()
    assert [cap_of(run()), cap_of(run(cap_db_spl=75)), cap_of(run())] == [65, 75, 75]


def test_copies_of_a_log_count_once_in_the_dose(run, data):
    early = run()
    shutil.copy(early.path, data / "z-early.msgpack")
    whole = run(resume=True, trials=3)
    shutil.copy(whole.path, data / "z-whole.msgpack")
    assert History.read(data, "P01").dose_pa2s == pytest.approx(exposure(whole))


def test_a_log_that_cannot_be_analysed_still_has_its_cap_and_dose(run, data):
    log = run(cap_db_spl=65)
    log.path.write_bytes(log.path.read_bytes() + pack(0, "paused", msgspec.to_builtins({})))
    assert History.read(data, "P01").dose_pa2s == pytest.approx(exposure(log))
    assert cap_of(run()) == 65


def test_until_booths_are_linked_the_lower_cap_and_the_summed_dose_bind_both(run, data, tmp_path, cli):
    other = run(folder=tmp_path / "other", booth="bbbbbbbb", cap_db_spl=55)
    cli("sync", tmp_path / "other", data / "other")
    own = run(cap_db_spl=75)
    assert cap_of(own) == 55
    assert History.read(data, "P01").dose_pa2s == pytest.approx(exposure(other, own))
    cli("link", "P01", "--data", data)
    assert cap_of(run()) == 75


def test_of_two_caps_that_knew_nothing_of_each_other_the_lower_holds(run, data, tmp_path, cli):
    run(folder=tmp_path / "other", booth="bbbbbbbb", cap_db_spl=55)
    run(cap_db_spl=75)
    cli("sync", tmp_path / "other", data / "other")
    cli("link", "--all", "--data", data)
    assert [cap_of(run()), cap_of(run(cap_db_spl=75)), cap_of(run())] == [55, 75, 75]


@pytest.mark.parametrize("typed", ["K018", "K\N{EN DASH}018", "k_18", "K-O18"])
def test_cap_and_dose_hold_for_an_id_that_looks_alike(run, data, typed):
    first = run("K-018", cap_db_spl=65)
    assert History.read(data, typed).dose_pa2s == pytest.approx(exposure(first))
    assert cap_of(run(typed)) == 65
    histories = [History.read(data, name) for name in (typed, "K-018")]
    assert [history.is_borrowed(history.cap()[1]) for history in histories] == [True, False]
    # If it is another person, each keeps their own.
    assert cap_of(run(typed, cap_db_spl=85)) == 85
    assert (cap_of(run(typed)), cap_of(run("K-018"))) == (85, 65)


def test_ids_with_other_numbers_do_not_look_alike(run, data):
    History.read(data, "S1-11").give_cap(65)
    assert [cap_of(run(typed)) for typed in ("S11-1", "S111", "S1-110", "s01.11")] == [None, None, None, 65]


def test_cap_and_dose_hold_in_the_booths_other_data_folders(run, tmp_path):
    (calibration := tmp_path / "booth.toml").touch()
    usual, stray = tmp_path / "study", tmp_path / "elsewhere" / "data"

    def run_in(folder, **options):
        return run(folder=folder, calibration_file=calibration, **options)

    logs = [run_in(usual, cap_db_spl=65), run_in(stray, trials=12)]
    assert 59 < max(item.short_term_db_spl for item in logs[1].of_type(Presented)) <= 65
    history = History.for_new_run(usual, "P01", "measured", logs[0].header.booth, calibration)
    assert history.dose_pa2s == pytest.approx(exposure(*logs))
    # Another folder may have another P01, so it can lower a cap and never raise one.
    assert (cap_of(run_in(stray, cap_db_spl=85)), cap_of(run_in(stray)), cap_of(run_in(usual))) == (
        85,
        85,
        65,
    )
    run_in(stray, cap_db_spl=62)
    assert (cap_of(run_in(usual)), cap_of(run_in(usual, cap_db_spl=70)), cap_of(run_in(usual))) == (
        62,
        70,
        70,
    )


def test_a_job_that_has_ended_does_not_come_back_with_a_backup(data, tmp_path):
    queue = Queue(data)
    ended, waiting = (queue.add(Job(listener=name, study="gap-detection")) for name in ("P01", "P02"))
    shutil.copytree(data, tmp_path / "backup")
    queue.end(ended, "finished")
    shutil.copytree(tmp_path / "backup", data, dirs_exist_ok=True)
    assert (queue.waiting(), queue.read(ended).outcome) == ([waiting], "finished")
    assert len(queue.files_of("P01")) == 2  # a withdrawal deletes both


@pytest.mark.parametrize("kind", ["staircase", "steered-threshold"])
def test_a_search_starts_at_the_cap_if_it_would_start_above(tmp_path, data, kind):
    (path := tmp_path / "high.toml").write_text(
        f'extends = "intensity-discrimination"\nprocedure = {{ kind = "{kind}", start_level = 15 }}'
    )
    booth = ScriptedBooth(load_study(path), hears_only_the_loud)
    first = booth.run(data, trials=1, cap_db_spl=65)
    assert 64.5 < first.of_type(Presented)[0].short_term_db_spl <= 65
    assert len(booth.run(data, trials=2, resume=first.path).outcomes) == 2


@pytest.mark.parametrize("typed", ["K-018", "K018"])
def test_a_raise_holds_only_once_its_run_begins(run, data, loud_file, typed):
    run("K-018", cap_db_spl=65)
    queue = Queue(data)
    raised = Job(listener=typed, study=str(loud_file), cap_db_spl=85)
    queue.remove(queue.add(raised))
    with pytest.raises(InputError, match="no longer in"):
        run(typed, cap_db_spl=85, resume="0" * 16)
    for _ in range(2):  # the first run's log must not raise it either
        log = run(typed, trials=4)
        assert cap_of(log) == 65
        assert 59 < max(item.short_term_db_spl for item in log.of_type(Presented)) <= 65
    job = queue.read(queue.add(raised))
    assert [cap_of(run(typed, cap_db_spl=85, cap_number=job.cap_number)), cap_of(run(typed))] == [85, 85]


@pytest.mark.parametrize("news", ["cap", "cap of a like ID", "corrected ID", "another's cap", "higher cap"])
def test_a_cap_that_comes_to_hold_during_a_run_holds_from_the_next_trial(run, data, loud_file, cli, news):
    run("P07", cap_db_spl=65)

    def after_two_trials(record):
        if isinstance(record, Outcome) and record.void is None and record.presented.trial.number == 2:
            if news == "corrected ID":
                cli("annotate", next(data.glob("P01*.msgpack")), "--listener", "P07", "--reason", "typo")
            else:
                listener = {"cap of a like ID": "P1", "another's cap": "P02"}.get(news, "P01")
                cap = 85 if news == "higher cap" else 65
                Queue(data).add(Job(listener=listener, study=str(loud_file), cap_db_spl=cap))

    is_lowered = news not in ("another's cap", "higher cap")
    advice = "listener's cap of 65 dB SPL, which was lowered during this run.*Start a new run"
    with pytest.raises(TooLoud, match=advice) if is_lowered else contextlib.nullcontext():
        run(trials=3, observers=[after_two_trials])
    played = read_log(next(data.glob("P01*.msgpack"))).of_type(Presented)
    expected = [50, 80] if is_lowered else [50, 80, 80]
    assert [item.short_term_db_spl for item in played] == pytest.approx(expected, abs=0.1)


def test_a_cap_that_is_given_in_a_pause_holds_for_the_next_sound(data, loud_file):
    booth = ScriptedBooth(load_study(loud_file), hears_only_the_loud)

    def operator(record):
        if isinstance(record, Outcome) and record.presented.trial.number == 1:
            booth.presenter.request_pause()
        elif isinstance(record, Paused):
            History.read(data, "ann").give_cap(65)
            booth.presenter.request_continue()

    with pytest.raises(TooLoud, match="listener's cap of 65"):
        booth.run(data, trials=3, observers=[operator])
    assert booth.output.played == 1


def test_a_corrected_id_brings_its_dose_into_the_running_log(data, loud_file, cli):
    def run(listener, **options):
        booth = ScriptedBooth(load_study(loud_file), hears_only_the_loud)
        return booth.run(data, CALIBRATION, listener, trials=30, **options)

    def correct(record):
        if isinstance(record, Outcome) and record.presented.trial.number == 1:
            cli("annotate", next(data.glob("P01*.msgpack")), "--listener", "P07", "--reason", "typo")

    first, second = run("P07"), run("P01", observers=[correct])
    assert first.results[0].stop_reason == second.results[0].stop_reason == "daily dose reached"
    assert exposure(first, second) <= DOSE_PA2S


def test_the_queue_refuses_a_study_over_the_booths_cap(data, loud_file):
    save_checked(msgspec.structs.replace(CALIBRATION, cap_db_spl=75), data.parent / "booth.toml")
    with pytest.raises(InputError, match="over the booth's cap of 75"):
        Queue(data).add(Job(listener="P01", study=str(loud_file)))


def test_removing_a_job_says_if_it_may_still_sound(run, data, loud_file, cli):
    queue = Queue(data)
    begun, waiting = (queue.add(Job(listener="P01", study=str(loud_file))) for _ in range(2))
    queue.begin(begun, run().path)
    said = [cli("queue", "remove", number, "--data", data).stderr for number in (begun, waiting)]
    assert ["the sound goes on" in text for text in said] == [True, False]
