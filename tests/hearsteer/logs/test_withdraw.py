import contextlib
import shlex
import shutil

import pytest

from hearsteer import InputError, load_study, read_log, regenerate
from hearsteer.booth.measuring import SIMULATED, measure_simulated
from hearsteer.booth.measuring import measure as measure_person
from hearsteer.booth.queue.jobs import Queue
from hearsteer.logs.opening import logs_in
from runner.log.writer import LogWriter


@pytest.fixture
def booth(tmp_path):
    return tmp_path / "booth"


@pytest.fixture
def pc(tmp_path):
    return tmp_path / "pc"


@pytest.fixture
def measure(paper, booth):
    return lambda name: measure_simulated(paper, booth, 1, trials=2, name=name)[0]


def names(folder):
    return {path.name for path in folder.rglob("*") if path.is_file()} - {"withdrawn.txt"}


def test_a_withdrawn_listener_is_deleted_and_stays_away(cli, measure, booth, pc):
    gone, mistyped, kept, alike = map(measure, ["Anna1", "Ana1", "Anna10", "Anna1_b"])
    gone.with_suffix(".torn-99").write_bytes(b"tail")
    cli("annotate", gone, "--note", "from the booth")
    cli("sync", booth, pc / "booth1")
    cli("annotate", pc / "booth1" / mistyped.name, "--listener", "Anna1", "--reason", "typo")
    (pc / "booth1" / gone.name).with_suffix(".html").write_text("a report")

    assert gone.name in cli("withdraw", "Anna1", "--data", pc, input="Anna1\n").stderr
    assert names(pc) == {kept.name, alike.name}
    assert "Anna" not in (pc / "withdrawn.txt").read_text()

    measure("Anna1").rename(booth / "later.msgpack")
    mistyped.rename(booth / "renamed.msgpack")
    for destination in (pc / "booth1", pc):
        assert "3 withdrawn" in cli("sync", booth, destination).stdout
    assert names(pc) == {kept.name, alike.name}


def test_a_log_that_was_filed_under_the_wrong_id_stays(cli, measure, booth, pc):
    _, other = measure("A"), measure("A")
    cli("sync", booth, pc)
    cli("annotate", pc / other.name, "--listener", "B", "--reason", "typo")
    cli("withdraw", "A", "--data", pc, "--yes")
    with other.open("ab") as file:
        file.write(b"more")
    cli("sync", booth, pc)
    assert [path.read_bytes() for path in pc.glob("*.msgpack")] == [other.read_bytes()]


@pytest.mark.parametrize(("answer", "status"), [("y\n", 2), ("", 1)])
def test_nothing_is_deleted_without_confirmation(cli, measure, booth, answer, status):
    log = measure("P01")
    cli("withdraw", "P01", "--data", booth, input=answer, status=status)
    assert list(booth.iterdir()) == [log]


def test_an_unknown_id_and_a_running_log_are_refused(cli, measure, booth):
    log = measure("P01")
    assert "Did you mean 'P01'" in cli.refusal("withdraw", "P0l1", "--data", booth, "--yes")
    with contextlib.closing(LogWriter(log)):
        assert "being written" in cli.refusal("withdraw", "P01", "--data", booth, "--yes")
    assert list(booth.iterdir()) == [log]


def test_a_listener_can_be_barred_before_the_first_sync(cli, measure, booth, pc):
    measure("P01")
    pc.mkdir()
    cli("withdraw", "P01", "--data", pc, "--yes", "--not-yet-synced")
    cli("sync", booth, pc)
    assert not names(pc)


def test_in_a_booth_their_jobs_go_too(cli, booth):
    for name in ("P01", "P02", "P01"):
        cli("queue", "add", "binaural-paper", "--listener", name, "--data", booth)
    cli("queue", "remove", 1, "--data", booth)
    cli("withdraw", "P01", "--data", booth, "--yes")
    assert [job["listener"] for job in cli.json("queue", "list", "--all", "--data", booth)["jobs"]] == ["P02"]


def test_the_job_goes_too_that_measured_them_under_a_mistyped_id(cli, measure, booth):
    """It holds their cap, and may hold their clinic's audiogram."""
    mistyped, others = measure("P81"), measure("P81")
    for number, log in enumerate((mistyped, others), 1):
        cli("queue", "add", "binaural-paper", "--listener", "P81", "--data", booth)
        Queue(booth).begin(number, log)
        Queue(booth).end(number, "finished")
    cli("annotate", mistyped, "--listener", "P18", "--reason", "typo")
    cli("withdraw", "P18", "--data", booth, "--yes")
    assert Queue(booth).done() == [2]


@pytest.fixture
def copied(measure, booth):
    """A log with copies as people and sync make them, and a cut-off one."""
    log = measure("A")
    (booth / "Backup").mkdir()
    for name in (f"Backup/{log.name}", "copy (2).msgpack", f"{log.name}.conflict-1"):
        shutil.copy(log, booth / name)
    (booth / "stick").mkdir()
    (booth / "stick" / log.name).write_bytes(log.read_bytes()[:50])
    return log


def test_a_correction_holds_for_every_copy(cli, copied, measure, booth):
    cli("annotate", copied, "--listener", "B", "--reason", "typo")
    before = set(booth.rglob("*"))
    measure("A")
    cli("withdraw", "A", "--data", booth, "--yes")
    assert set(booth.rglob("*")) == before | {booth / "withdrawn.txt"}
    assert "logged as 'A'" in cli("withdraw", "B", "--data", booth, "--yes").stderr
    assert not names(booth)


def test_copies_that_differ_on_the_listener_are_settled_first(cli, copied, booth):
    cli("annotate", copied, "--listener", "B", "--reason", "typo")
    cli("annotate", booth / "copy (2).msgpack", "--listener", "C", "--reason", "typo")
    for listener in "BC":
        refusal = cli.refusal("withdraw", listener, "--data", booth, "--yes")
    cli(*shlex.split(refusal.split("`")[1].replace(" ID ", " B "))[1:])
    cli("withdraw", "B", "--data", booth, "--yes")
    assert not names(booth)


@pytest.mark.parametrize("name", ["A.msgpack", "z.msgpack"])
def test_the_annotations_of_all_copies_hold(cli, measure, booth, name):
    log, other = measure("M"), measure("N")
    copy = shutil.copy(log, booth / name)
    cli("annotate", log, "--listener", "B", "--reason", "typo")
    assert {name: [item.path for item in own] for name, own in logs_in(booth).items()} == {
        "B": [log],
        "N": [other],
    }
    cli("annotate", copy, "--exclude-trials", "1", "--reason", "a cough")
    assert {row["notes"].count(";") for row in cli.json("results", booth)["results"] if row["notes"]} == {1}
    assert list(logs_in(booth)) == ["B", "N"]
    assert "no copy" in cli.refusal("annotate", log, "--merge", other)
    assert len(cli.json("annotate", log, "--merge", copy)["annotations"]) == 2


def test_a_withdrawn_id_is_not_measured_again_and_other_files_are_named(cli, measure, booth):
    measure("P04")
    for name in ("P04.html", "report_P04.html", "P040.html"):
        (booth / name).write_text("a report")
    said = cli("withdraw", "P04", "--data", booth, "--yes").stderr.partition("still there:")[2]
    assert said.split() == [str(booth / "P04.html"), str(booth / "report_P04.html")]
    assert (
        "has withdrawn"
        in cli("queue", "add", "binaural", "--listener", "P04", "--data", booth, status=2).stderr
    )
    with pytest.raises(InputError, match="has withdrawn"):
        measure_person(load_study("binaural"), "P04", SIMULATED, "keyboard", booth)


def test_withdrawing_a_mistyped_id_names_the_correction(cli, measure, booth):
    cli("annotate", measure("P07"), "--listener", "P17", "--reason", "typo")
    assert "corrected to 'P17'" in cli("withdraw", "P07", "--data", booth, "--yes", status=2).stderr


@pytest.mark.parametrize("way", ["backup", "correction"])
def test_a_log_that_comes_back_is_not_analysed_or_passed_on(cli, measure, booth, pc, way):
    gone, mistyped, kept = map(measure, ["Anna1", "Ana1", "Ben"])
    backup = gone.read_bytes()
    cli("withdraw", "Anna1", "--data", booth, "--yes")
    if way == "backup":
        gone.write_bytes(backup)
        mistyped.unlink()
    else:
        cli("annotate", gone := mistyped, "--listener", "Anna1", "--reason", "typo")

    assert list(logs_in(booth)) == ["Ben"]
    assert "has withdrawn" in cli("export", gone, kept, "--out", booth.parent / "t.csv", status=2).stderr
    with pytest.raises(InputError, match="has withdrawn"):
        read_log(gone)
    with pytest.raises(InputError, match="has withdrawn"):
        regenerate(gone, 0)
    assert read_log(kept).header.listener == "Ben"
    assert "1 withdrawn" in cli("sync", booth, pc).stdout
    assert names(pc) == {kept.name}
    cli("withdraw", "Anna1", "--data", booth, "--yes")
    assert names(booth) == {kept.name}


def test_sync_names_a_copy_whose_listener_withdrew_in_the_booth(cli, measure, booth, pc):
    gone, mistyped, kept = measure("P01"), measure("P01"), measure("P02")
    cli("sync", booth, pc)
    cli("annotate", pc / mistyped.name, "--listener", "P07", "--reason", "typo")
    cli("withdraw", "P01", "--data", booth, "--yes")
    for _ in range(2):
        said = cli("sync", booth, pc).stderr
        assert gone.name in said and "hearsteer withdraw P01" in said and kept.name not in said
        assert "P07" not in said
    cli("withdraw", "P01", "--data", pc, "--yes")
    assert "hearsteer withdraw" not in cli("sync", booth, pc).stderr
