import contextlib

import pytest

from hearsteer.booth import measure_simulated
from runner.listeners import SimulatedListener
from runner.log.writer import LogWriter


@pytest.fixture
def booth(tmp_path):
    return tmp_path / "booth"


@pytest.fixture
def pc(tmp_path):
    return tmp_path / "pc"


@pytest.fixture
def measure(paper, booth):
    return lambda name: measure_simulated(SimulatedListener.draw(paper, 1), booth, 1, trials=2, name=name)[0]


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
    assert "Did you mean 'P01'" in cli.refusal("withdraw", "p01", "--data", booth, "--yes")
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
