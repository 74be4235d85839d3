"""The queue and the service. The box is a pty; the output is silent, but on the real clock."""

import os
import signal
import socket
import threading
import time
from pathlib import Path

import pytest

from calibration.checks import Item, save_check
from hearsteer.booth.queue import server as server_module
from hearsteer.booth.queue import service
from hearsteer.booth.queue.jobs import Job, Queue
from hearsteer.booth.queue.server import Server
from runner.audio.silent import SilentOutput
from runner.boxes import open_box
from runner.boxes.base import monotonic_s
from runner.errors import InputError
from runner.log.reader import read_log
from runner.visit import loop
from tools.scripted import FLAT, save_checked

SHORT = "[task]\ninterval_s = 0.1\ngap_s = 0\npause_s = 0\nintervals = 3\n"


class RealClock(SilentOutput):
    def now(self):
        return monotonic_s()


def until(condition, meanwhile=lambda: None):
    end_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end_s
        meanwhile()
        time.sleep(0.05)


class Appliance:
    def __init__(self, folder, study):
        self.queue, self.study, self.calibration = Queue(folder / "data"), study, folder / "booth.toml"
        save_checked(FLAT, self.calibration)
        self.finger, self.port = os.openpty()
        self.box = open_box(f"serial:{os.ttyname(self.port)}")
        self.boot()

    def boot(self):
        self.server = Server(self.queue, self.calibration, self.box, output=RealClock())
        self.thread = threading.Thread(target=self.server.run, daemon=True)
        self.thread.start()

    def shut_down(self):
        self.server.close()
        self.thread.join()

    def add(self, listener="ann", trials=2):
        return self.queue.add(Job(listener=listener, study=str(self.study), trials=trials))

    def press(self):
        os.write(self.finger, b"2")

    def reach(self, state, pressing=False):
        until(lambda: self.server.status.state == state, self.press if pressing else lambda: None)

    def logs(self):
        return [read_log(path) for path in self.queue.data.glob("*.msgpack")]


@pytest.fixture
def appliance(tmp_path, study_file, monkeypatch):
    monkeypatch.setattr(loop, "LEAD_IN_S", 0.0)
    monkeypatch.setattr(server_module, "LOOK_S", 0.02)
    appliance = Appliance(tmp_path, study_file(SHORT, "binaural-practice"))
    yield appliance
    appliance.shut_down()
    appliance.box.close()


def test_a_press_starts_a_job_and_a_last_press_does_not_start_the_next_listener(appliance):
    first, second = appliance.add("ann"), appliance.add("bob")
    appliance.reach("ready")
    time.sleep(0.2)
    assert not appliance.logs()
    until(appliance.queue.done, appliance.press)
    for _ in range(6):
        appliance.press()
        time.sleep(0.05)
    (log,) = appliance.logs()
    job = appliance.queue.read(first)
    assert (log.header.listener, job.log, job.outcome) == ("ann", log.path.name, "trial limit")
    until(lambda: (appliance.server.status.state, appliance.server.status.job) == ("changeover", second))
    assert "left alone for 30 s" in appliance.server.status.detail
    appliance.server.start()
    appliance.reach("measuring")


def test_after_a_restart_it_waits_for_a_press_and_resumes(appliance):
    appliance.add(trials=3)
    appliance.reach("measuring", pressing=True)
    until(lambda: any(not item.void for item in appliance.logs()[0].outcomes), appliance.press)
    appliance.shut_down()
    appliance.box.wait(0)
    size = appliance.logs()[0].path.stat().st_size
    appliance.boot()
    until(lambda: appliance.server.status.job)
    assert appliance.server.status.state == "ready"  # with no changeover
    assert appliance.logs()[0].path.stat().st_size == size
    until(appliance.queue.done, appliance.press)
    (log,) = appliance.logs()
    assert [item.presented.trial.number for item in log.outcomes if not item.void] == [1, 2, 3]


@pytest.mark.parametrize(
    ("listener", "harm", "quiet"),
    [
        ("bob", None, "30 s"),
        ("ANN", None, "3 s"),
        ("ann", "empty note", "30 s"),
        ("bob", "withdrawn", "30 s"),
    ],
)
def test_the_changeover_survives_a_restart_whatever_the_date(appliance, listener, harm, quiet):
    appliance.add("ann")
    appliance.add(listener)
    until(lambda: appliance.queue.read(1).log, appliance.press)
    appliance.server.stop()
    until(appliance.queue.done)
    appliance.shut_down()
    if harm == "empty note":
        (appliance.queue.folder / "last-job.txt").write_bytes(b"")
    elif harm == "withdrawn":
        (appliance.queue.folder / "done/000001.toml").unlink()
    for path in appliance.queue.data.rglob("*"):
        os.utime(path, (0, 0))
    appliance.press()
    appliance.boot()
    appliance.reach("changeover", pressing=True)
    assert f"alone for {quiet}" in appliance.server.status.detail and len(appliance.logs()) == 1


def test_a_stop_straight_after_start_is_not_lost(appliance):
    appliance.add()
    appliance.reach("ready")
    appliance.shut_down()
    appliance.server.start()
    appliance.server.stop()
    assert appliance.server._wait_for_start() is None


def test_the_operator_pauses_continues_and_stops(appliance, caplog):
    caplog.set_level("INFO", "hearsteer")
    number = appliance.add()
    appliance.reach("ready")
    for request, state in [
        ("start", "measuring"),
        ("pause", "paused"),
        ("start", "measuring"),
        ("stop", "idle"),
    ]:
        getattr(appliance.server, request)()
        appliance.reach(state)
    assert appliance.queue.read(number).outcome == "stopped by the operator"
    assert f"Job {number} has ended: stopped by the operator." in caplog.messages


def test_a_failed_check_or_a_lost_study_blocks_and_keeps_the_job(appliance):
    save_check(appliance.calibration, FLAT, [Item(name="level", verdict="failed", detail="6 dB high")])
    until(lambda: "6 dB high" in appliance.server.status.detail)
    number = appliance.add()
    appliance.study.unlink()
    save_check(appliance.calibration, FLAT, [Item(name="level", verdict="passed", detail="")])
    until(lambda: "neither a file nor" in appliance.server.status.detail, appliance.press)
    assert appliance.queue.waiting() == [number] and not appliance.logs()


def test_one_queue_has_one_server(appliance):
    appliance.add()
    appliance.reach("ready")
    with pytest.raises(InputError, match="Another `hearsteer serve`"):
        Server(appliance.queue, appliance.calibration, appliance.box).run()


def test_the_watchdog_is_fed_only_while_the_loop_lives(appliance, tmp_path_factory, monkeypatch):
    appliance.shut_down()
    address = str(tmp_path_factory.mktemp("n") / "s")
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    monkeypatch.setattr(service, "BEAT_S", 0.01)
    monkeypatch.setattr(service, "_run_in_real_time", Server.run)
    server, heard = Server(appliance.queue, appliance.calibration, appliance.box), []

    def be_systemd():
        try:
            heard.extend(systemd.recv(1000).split()[0] for _ in range(2))
            monkeypatch.setattr(server_module, "PATIENCE_S", 0.0)
            systemd.settimeout(0.3)
            for _ in range(100):
                systemd.recv(1000)
        except TimeoutError:
            heard.append("silence")
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address)
        threading.Thread(target=be_systemd).start()
        service.run_service(server)
    assert heard == [b"READY=1", b"WATCHDOG=1", "silence"]


def test_a_queued_battery_takes_a_clinics_audiogram_and_a_visit(appliance, cli, tmp_path):
    appliance.study.rename(tmp_path / "short.toml")
    visits = '[[visits]]\nparts = ["audiogram", "short.toml"]\n[[visits]]\nparts = ["short.toml"]\n'
    (tmp_path / "pilot.toml").write_text(visits)
    (clinic := tmp_path / "clinic.csv").write_text("id,R1000,L1000\nann,15,20\n")
    add = ("queue", "add", tmp_path / "pilot.toml", "--data", appliance.queue.data, "--trials", 1)
    assert "ends with visit 2" in cli.refusal(*add, "--listener", "ann", "--visit", 3)
    cli(*add, "--listener", "ann", "--audiogram", clinic)
    cli(*add, "--listener", "bob", "--visit", 2)
    clinic.unlink()

    appliance.reach("ready")
    appliance.server.start()
    appliance.reach("measuring")
    appliance.shut_down()
    appliance.boot()  # the job resumes, though its options ask for a fresh visit
    until(appliance.queue.done, appliance.press)
    until(lambda: appliance.queue.read(2).log, appliance.server.start)
    appliance.shut_down()
    ann, bob = (log.header.battery for log in sorted(appliance.logs(), key=lambda log: log.header.listener))
    assert (ann.studies, [point.level_db_hl for point in ann.audiogram.points]) == (("short",), [15, 20])
    assert (bob.visit, bob.audiogram) == (2, None)


def test_the_frozen_job_opens_whole():
    job = Queue(Path(__file__).parent / "frozen").read(1)
    assert (job.listener, job.cap_db_spl, job.visit, job.outcome) == ("Zoë", 80, 1, "finished")
    assert job.audiogram.point("left", 1000).no_response


def test_queue_commands(cli, tmp_path):
    data = ("--data", tmp_path / "data")
    assert "Did you mean" in cli.refusal("queue", "add", "binaural-papre", "--listener", "a", *data)
    assert "ID needs" in cli.refusal("queue", "add", "binaural-paper", "--listener", " ", *data)
    add = ("queue", "add", "binaural-paper", "--listener", "a", *data)
    assert "no unfinished log" in cli.refusal(*add, "--resume")
    assert "are for batteries" in cli.refusal(*add, "--visit", 2)
    for number, name in enumerate(["Zoë", "../b"], 1):
        assert cli.json("queue", "add", "binaural-paper", "--listener", name, *data) == {"job": number}
    (tmp_path / "data/queue/000002.toml").write_text("nonsense")
    assert [job["state"] for job in cli.json("queue", "list", *data)["jobs"]] == ["waiting", "unreadable"]
    cli("queue", "remove", 2, *data)
    assert "No job 2" in cli.refusal("queue", "remove", 2, *data)
    assert cli.json("queue", "add", "binaural-paper", "--listener", "c", *data) == {"job": 3}
    assert "Zoë" in cli("queue", "list", *data).stdout
    assert not (tmp_path / "data").stat().st_mode & 0o007
