"""A person keeps their cap, dose and answers, however the ID is given and wherever the files lie."""

import errno
import shutil

import pytest

from calibration import CalibrationError
from calibration.toml_files import save_toml
from hearsteer.booth.queue.jobs import Job, Queue
from hearsteer.logs.finding import find_logs
from hearsteer.logs.history import History
from runner.errors import InputError
from runner.log.records import Session
from tools.loopback import CALIBRATION


def cap_of(log):
    return log.of_type(Session)[-1].listener_cap_db_spl


@pytest.mark.parametrize("name", ["P01@3fa85c21", " p01@UNNAMED ", "P01＠3fa85c21"])
def test_a_name_with_a_booth_makes_no_new_person(run, data, loud_file, cli, name):
    log = run("P09")
    with pytest.raises(InputError, match="is no ID"):
        run(name)
    with pytest.raises(InputError, match="is no ID"):
        Queue(data).add(Job(listener=name, study=str(loud_file)))
    assert "is no ID" in cli.refusal("annotate", log.path, "--listener", name, "--reason", "typo")


@pytest.mark.parametrize("queued, later", [(85, 65), (65, 85)])
def test_a_waiting_job_gets_the_lower_of_its_own_cap_and_a_later_one(run, data, loud_file, queued, later):
    queue = Queue(data)
    job = queue.read(queue.add(Job(listener="P01", study=str(loud_file), cap_db_spl=queued)))
    assert [cap_of(run()), cap_of(run(cap_db_spl=later))] == [queued, later]
    assert cap_of(run(cap_db_spl=job.cap_db_spl, cap_number=job.cap_number)) == 65
    assert cap_of(run()) == later


def test_a_cap_holds_though_its_run_never_starts_until_withdrawal(run, data, loud_file, cli):
    with pytest.raises(InputError, match="no unfinished log"):
        run(cap_db_spl=65, resume=True)
    Queue(data).remove(Queue(data).add(Job(listener="P02", study=str(loud_file), cap_db_spl=66)))
    with pytest.raises(CalibrationError):
        run("P03", cap_db_spl=1)
    assert [cap_of(run()), cap_of(run("p02"))] == [65, 66]
    save_toml(CALIBRATION, data.parent / "booth.toml")
    with pytest.raises(InputError, match="cap"):
        Queue(data).add(Job(listener="P03", study=str(loud_file)))
    for listener in ("P01", "P02", "P03"):
        cli("withdraw", listener, "--data", data, "--yes")
    assert not (data / "given-caps.json").exists()


def test_a_cap_that_a_full_disk_loses_is_said_not_to_hold(run, monkeypatch):
    def full(_file):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match=r"cap of 65 dB SPL could not be stored.*No space.*does NOT hold"):
        run(cap_db_spl=65)


@pytest.mark.parametrize("name", ["P01.MSGPACK", "P01.msgpack.bak", "P01 first visit", "linked/P01.msgpack"])
def test_a_log_is_known_by_its_content_and_through_links(run, data, tmp_path, cli, name):
    log, other = run(cap_db_spl=65), run("P02").path.rename(data / "P01.old")
    (tmp_path / "disk").mkdir()
    (data / "linked").symlink_to(tmp_path / "disk")
    (data / "linked/circle").symlink_to(data)
    log.path.rename(data / name)
    later = run()
    assert cap_of(later) == 65 and later.of_type(Session)[0].dose > 0
    cli("withdraw", "P01", "--data", data, "--yes")
    assert not (data / name).exists() and other.exists()


@pytest.mark.parametrize("is_marked", [True, False])
def test_a_folder_within_a_data_folder_keeps_cap_and_dose(run, data, is_marked):
    run(cap_db_spl=65)
    if not is_marked:
        next(data.glob(".booth-*")).unlink()
    assert History.read(data / "study2", "P01").dose_pa2s == History.read(data, "P01").dose_pa2s > 0
    assert cap_of(run(folder=data / "study2")) == 65


def test_a_synced_log_that_turns_out_to_be_of_one_who_withdrew(run, data, tmp_path, cli):
    pc, _, mistyped = tmp_path / "pc", run(), run("P09")
    cli("sync", data, pc)
    cli("withdraw", "P01", "--data", pc, "--yes")
    cli("annotate", mistyped.path, "--listener", "P01", "--reason", "typo")
    assert (
        f"{mistyped.path.name} now belongs to a listener who has withdrawn"
        in cli("sync", data, pc, status=1).stderr
    )
    assert [log.listener for log in find_logs(pc).logs] == ["P01"]
    again = cli("annotate", pc / mistyped.path.name, "--listener", "P01", "--reason", "typo")
    assert "has withdrawn" in again.stderr
    cli("withdraw", "P01", "--data", pc, "--yes")
    assert not find_logs(pc).logs


def test_copies_that_went_on_separately_are_a_conflict(run, data, tmp_path, cli):
    log = run()
    shutil.copytree(data, tmp_path / "spare")
    run(resume=True, trials=4)
    shutil.copy(tmp_path / "spare" / log.path.name, data / "spare.msgpack")
    assert not find_logs(data).logs[0].problem
    run(folder=tmp_path / "spare", resume=True, trials=2)
    shutil.copy(run(folder=tmp_path / "spare", resume=True, trials=3).path, data / "spare.msgpack")
    assert "hold different answers" in find_logs(data).logs[0].problem
    assert cli.json("fit", data / "spare.msgpack")["trials"] == 3
    cli("withdraw", "P01", "--data", data, "--yes")
    assert not find_logs(data).logs
