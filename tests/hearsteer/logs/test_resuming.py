"""No answer goes into the wrong log, or is lost with its file."""

import dataclasses
import os
import shutil
from types import SimpleNamespace

import msgspec
import pytest

from calibration import RATE_HZ, Hardware
from calibration.thresholds import shipped_thresholds
from hearsteer.booth.console import desk
from hearsteer.booth.queue.jobs import Job, Queue
from hearsteer.logs.annotated import annotate
from runner.errors import InputError
from runner.log.reader import read_log
from runner.log.records import Outcome
from runner.study.files import load_study
from tools.scripted import FLAT, ScriptedBooth, save_checked


def test_a_log_that_was_corrected_is_resumed_only_by_its_new_owner(run, cli):
    log = run()
    cli("annotate", log.path, "--listener", "P07", "--reason", "typo")
    for resume in (True, log.path):
        with pytest.raises(InputError, match="belongs to 'P07'"):
            run("P01", resume=resume, trials=5)
    assert run("P07", resume=True, trials=2).path == log.path


def test_an_excluded_run_is_not_resumed(run, cli):
    log = run()
    cli("annotate", log.path, "--exclude-run", "--reason", "noise")
    with pytest.raises(InputError, match="is excluded"):
        run(resume=True, trials=5)
    assert len(read_log(log.path).outcomes) == 1


def test_another_booths_log_is_resumed_once_the_listener_is_linked(run, data, tmp_path, cli):
    log = run(folder=tmp_path / "other", booth="bbbbbbbb")
    cli("sync", tmp_path / "other", data)
    with pytest.raises(InputError, match="another booth") as refusal:
        run(resume=True, trials=2)
    cli(*str(refusal.value).split("`")[1].split()[1:])
    assert run(resume=True, trials=2).path == data / log.path.name


def test_the_console_resumes_that_very_log_and_a_job_finds_it_under_any_name(run, data, loud_file, tmp_path):
    older, newer = run(), run()
    settings = SimpleNamespace(data=str(data), studies=str(loud_file.parent), simulated=False)
    (row,) = (row for row in desk.archive(settings, None)["logs"] if row["file"] == older.path.name)
    desk.add_job(settings, row["listener"], row["study"], None, True, row["id"])
    save_checked(FLAT, tmp_path / "booth.toml")
    queue = Queue(data)

    def work(trials):
        booth = ScriptedBooth(load_study(loud_file))
        job = msgspec.structs.replace(queue.read(1), trials=trials)
        return job.measure(
            tmp_path / "booth.toml", booth, data, output=booth.output, observers=[booth.observe]
        )[0]

    assert work(2) == older.path
    queue.begin(1, older.path)
    (data / "sub").mkdir()
    moved = older.path.rename(data / "sub/moved.msgpack")
    newer.path.rename(older.path)
    assert queue.read(1).log_in(data) == moved == work(3)
    assert [len(read_log(path).outcomes) for path in (moved, older.path)] == [3, 1]
    moved.unlink()
    with pytest.raises(InputError, match="no longer in"):
        queue.read(1).log_in(data)


MISHAPS = {
    "replaced by its copy": lambda path, copy: copy.replace(path),
    "overwritten by its copy": lambda path, copy: shutil.copyfile(copy, path),
    "deleted": lambda path, copy: path.unlink(),
    "moved": lambda path, copy: path.rename(path.with_name("moved.msgpack")),
    "emptied": lambda path, copy: os.truncate(path, 0),
    "deleted with its folder": lambda path, copy: shutil.rmtree(path.parent),
    "replaced by another file": lambda path, copy: path.write_bytes(b"another's"),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_running_log_loses_nothing(run, data, tmp_path, caplog, mishap):
    def meddle(record):
        if isinstance(record, Outcome) and record.presented.trial.number in (2, 4):
            (path,) = data.glob("*.msgpack")
            if record.presented.trial.number == 2:
                shutil.copy(path, tmp_path / "copy")
            else:
                MISHAPS[mishap](path, tmp_path / "copy")

    log = run(trials=6, observers=[meddle])
    assert [item.presented.trial.number for item in log.outcomes] == [1, 2, 3, 4, 5, 6]
    assert not log.problems and "Nothing is lost" in caplog.text
    if mishap == "replaced by another file":
        assert b"another's" in [path.read_bytes() for path in data.glob("*.msgpack")]


@pytest.mark.parametrize("place", ["booth.toml", "elsewhere/mine.toml"])
def test_the_queue_refuses_a_study_that_the_booth_cannot_play(cli, data, tmp_path, place):
    card = Hardware(card="one", sample_format="S16_LE", rate_hz=RATE_HZ, channels=2, mixer={})
    thresholds = shipped_thresholds("HDA 200", "IEC 60318-1")
    coarse = msgspec.structs.replace(FLAT, full_scale_sine_db_spl=100, hardware=card, thresholds=thresholds)
    save_checked(coarse, tmp_path / place)
    if place != "booth.toml":
        with Queue(data).served(tmp_path / place):
            pass
    for study in ("audiogram", "binaural-visit"):
        assert "cannot be played" in cli.refusal("queue", "add", study, "--listener", "a", "--data", data)
    assert Queue(data).add(Job(listener="a", study="binaural")) == 1


def test_a_parts_minutes_leave_out_the_time_until_a_resume(run):
    log = run(trials=6, resume=run(trials=3).path)
    starts_s = iter([10, 20, 30, 4000, 4010, 4020])

    def timed(record):
        if not isinstance(record, Outcome):
            return record
        return msgspec.structs.replace(record, onset_s=(start_s := next(starts_s)), response_s=start_s + 4)

    log = dataclasses.replace(log, records=list(map(timed, log.records)))
    assert annotate(log).minutes(0) == pytest.approx(2 * 24 / 60)
