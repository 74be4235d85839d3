"""The real `queue add`, `serve` and console, with 10,000 logs of a battery in the data folder."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import msgspec
from websockets.sync.client import ClientConnection, connect

from calibration import load_calibration
from calibration.thresholds import shipped_thresholds
from hearsteer.booth.console import access
from hearsteer.booth.queue.jobs import Queue
from hearsteer.booth.simulated_battery import SimulatedPerson, simulate_visits
from hearsteer.logs import annotations
from hearsteer.logs.identities import Identity
from hearsteer.logs.index import delete_indexes
from runner.log.framing import frames, pack
from runner.log.reader import read_log
from runner.log.writer import log_stem
from runner.study.battery import Battery
from runner.study.battery_files import load_study_or_battery
from tools.findings import Finding, median_s
from tools.loopback import CALIBRATION, on_virtual_card
from tools.scripted import save_checked

HEARSTEER = [sys.executable, "-m", "hearsteer"]
LOGS, LOGS_EACH, ANNOTATED_EVERY = 10_000, 2, 20
IDLE_S = 60
BATTERY = 'name = "visit"\nvisits = [{ parts = ["audiogram", "brief.toml"], repeats = 3 }]'
BRIEF = 'extends = "binaural-paper"\n[procedure]\nblocks = 2\n'


def measure() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield Finding(f"{LOGS:,} logs of {LOGS // LOGS_EACH:,} listeners", f"{_fill(folder) / 1e9:.1f} GB")

        def add() -> None:
            listener = f"new {len(Queue(folder / 'data').waiting())}"
            command = [*HEARSTEER, "queue", "add", "visit.toml", "--listener", listener]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)

        yield Finding("queue add, with the index deleted", f"{median_s(add, 1):.2f} s")
        add_s = median_s(add, 5)
        yield Finding("queue add", f"{add_s:.2f} s", "under 1 s", add_s < 1)
        done = on_virtual_card([sys.executable, "-m", __name__, name], 600)
        if done.returncode:
            raise RuntimeError(done.stderr)
    seen = json.loads(done.stdout)
    for what in ("the console's first page, with its list of logs", "press to start"):
        yield Finding(what, f"{seen[what]:.2f} s", "under 1 s", seen[what] < 1)
    yield Finding("press to start, first after the service's start", f"{seen['first']:.2f} s")
    yield Finding(
        "an idle console and its booth", f"{seen['idle']:.1%} of a core", "under 2 %", seen["idle"] < 0.02
    )
    yield Finding(
        "from the service's start to the list of logs, with the index deleted", f"{seen['cold']:.2f} s"
    )


def _fill(folder: Path) -> int:
    """Each log is one simulated visit under a header of its own. Returns their bytes."""
    (folder / "brief.toml").write_text(BRIEF)
    (folder / "visit.toml").write_text(BATTERY)
    thresholds = shipped_thresholds("HDA 200", "IEC 60318-1")
    save_checked(msgspec.structs.replace(CALIBRATION, thresholds=thresholds), folder / "booth.toml")
    battery = load_study_or_battery(str(folder / "visit.toml"))
    assert isinstance(battery, Battery)
    first = next(simulate_visits(battery, SimulatedPerson(seed=1), folder / "first"))
    pattern, content = read_log(first).header, first.read_bytes()
    assert pattern.battery
    trials = content[list(frames(content))[2].start :]
    (folder / "data").mkdir()
    for number in range(LOGS):
        listener, visit = divmod(number, LOGS_EACH)
        header = msgspec.structs.replace(
            pattern,
            listener=f"P{listener}",
            kind="measured",
            serial=number + 1,
            started=f"2026-03-{visit + 1:02}T10:00:00+00:00",
            booth="0a1b2c3d",
            battery=msgspec.structs.replace(pattern.battery, visit=visit + 1),
        )
        fields = msgspec.to_builtins(header, str_keys=True)
        path = folder / "data" / f"{log_stem(header)}.msgpack"
        path.write_bytes(pack(0, "header", fields) + pack(1, "header", fields) + trials)
        if number % ANNOTATED_EVERY == 0:
            log_id = Identity(header.listener, header.started, header.booth).id
            annotations.append(
                path, [annotations.Annotation(format=2, log=log_id, kind="note", text="a cold")]
            )
    return LOGS * len(content)


def _until(feed: ClientConnection, section: str, *states: str) -> None:
    deadline_s = time.monotonic() + 60
    while True:
        news = json.loads(feed.recv(deadline_s - time.monotonic())).get(section)
        if news and (not states or news["state"] in states):
            return


def _cpu_s(process: int) -> float:
    """Of a process and all below it."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    lists = Path(f"/proc/{process}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK") + sum(map(_cpu_s, children))


def _serve(folder: Path, cold: bool) -> dict[str, float]:
    data, seen = folder / "data", {}
    (data / access.NAME).unlink(missing_ok=True)
    finger, port = os.openpty()
    options = f"--calibration served.toml --data data --box serial:{os.ttyname(port)} --port 0"
    began_s = time.monotonic()
    with subprocess.Popen([*HEARSTEER, "serve", *options.split()], cwd=folder) as service:
        try:
            while not (granted := access.load(data / access.NAME)):
                time.sleep(0.05)
            time.sleep(0 if cold else 5)  # an operator comes to a service that is running
            opened_s = time.monotonic()
            url = f"ws://127.0.0.1:{granted.port}/api/live?token={granted.operator_token}"
            with connect(url, max_size=None, max_queue=None, open_timeout=60) as feed:
                _until(feed, "archive")
                if cold:
                    return {"cold": time.monotonic() - began_s}
                seen["the console's first page, with its list of logs"] = time.monotonic() - opened_s
                before_s = _cpu_s(service.pid)
                time.sleep(IDLE_S)
                seen["idle"] = (_cpu_s(service.pid) - before_s) / IDLE_S
                starts_s = [_start_and_stop(feed, granted, finger, by_press=not count) for count in range(4)]
                return seen | {"first": starts_s[0], "press to start": statistics.median(starts_s[1:])}
        finally:
            service.terminate()


def _start_and_stop(feed: ClientConnection, granted: access.Access, finger: int, by_press: bool) -> float:
    """After the first job, the operator's Start stands for the press, and spares the changeover."""

    def order(what: str) -> None:
        address = f"http://127.0.0.1:{granted.port}/api/{what}?token={granted.operator_token}"
        urllib.request.urlopen(address, b"").close()

    pressed_s = time.monotonic()
    if by_press:
        os.write(finger, b"1")
    else:
        order("start")
    _until(feed, "status", "measuring")
    wait_s = time.monotonic() - pressed_s
    order("stop")
    _until(feed, "status", "changeover")
    time.sleep(3)
    return wait_s


if __name__ == "__main__":  # inside the virtual card
    earphone = ["--earphone", "HDA 200", "--coupler", "IEC 60318-1"]
    calibrate = ["calibrate", "--device", "default", "--full-scale-sine-db", "100", "--out", "served.toml"]
    subprocess.run([*HEARSTEER, *calibrate, *earphone], cwd=sys.argv[1], check=True, stdout=sys.stderr)
    served = Path(sys.argv[1], "served.toml")
    save_checked(load_calibration(served), served)
    figures = _serve(Path(sys.argv[1]), cold=False)
    delete_indexes(Path(sys.argv[1], "data"))
    print(json.dumps(figures | _serve(Path(sys.argv[1]), cold=True)))
