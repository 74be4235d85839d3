"""The real `hearsteer serve` on the virtual sound card, with and without 20 console clients.

A robot answers through the listener's screen. Stretches with and without clients alternate in one run.
"""

import asyncio
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from websockets.asyncio.client import connect

from hearsteer.booth.console import access
from hearsteer.booth.queue.jobs import Job, Queue
from runner.log.reader import read_log
from runner.log.records import Session
from tools.findings import Finding
from tools.loopback import CALIBRATION, on_virtual_card
from tools.scripted import save_checked

CLIENTS = 20
STRETCHES, STRETCH_TRIALS = 4, 16
INTERVAL_S, GAP_S, PAUSE_S = 0.12, 0.05, 0.25
STUDY = (
    f'extends = "binaural-paper"\n[task]\ninterval_s = {INTERVAL_S}\ngap_s = {GAP_S}\npause_s = {PAUSE_S}\n'
)


def measure() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as name:
        done = on_virtual_card([sys.executable, "-m", __name__, name], 300)
        if done.returncode:
            raise RuntimeError(done.stderr)
        seen, log = json.loads(done.stdout), read_log(next(Path(name).glob("*.msgpack")))
    offset_s = log.of_type(Session)[0].clock_offset_s
    # The robot leaves after its last answer, which cuts the next trial short.
    trials = [item for item in log.outcomes if 1 < item.presented.trial.number <= STRETCHES * STRETCH_TRIALS]
    faults = []
    for crowded, label in enumerate(["no console client", f"{CLIENTS} clients, one of them stalled"]):
        own = [item for item in trials if (item.presented.trial.number - 1) // STRETCH_TRIALS % 2 == crowded]
        late, void = sum(bool(item.late_s) for item in own), sum(item.void is not None for item in own)
        error_ms = max(1000 * ((item.onset_s or 0) - item.presented.scheduled_s) for item in own)
        faults.append(late + void)
        yield Finding(
            f"{len(own)} trials with {label}",
            f"{late} late, {void} void, onsets at most {error_ms:.2f} ms after their schedule",
            "no more than without" if crowded else "",
            faults[1] <= faults[0] if crowded else None,
        )

    answered = {str(item.presented.trial.number): item for item in trials if item.void is None}
    for what, times in (("answer", seen["answers"]), ("estimates", seen["estimates"])):
        delays = [
            at + offset_s - (answered[trial].response_s or 0)
            for trial, at in times.items()
            if trial in answered
        ]
        yield Finding(
            f"From a press to the last client's {what}", _spread(delays), "under 1 s", max(delays) < 1
        )
    starts = [
        (item.onset_s or 0) + index * (INTERVAL_S + GAP_S) for item in log.outcomes for index in range(4)
    ]
    lags = [min((at + offset_s - start for start in starts), key=abs) for at in seen["marks"]]
    yield Finding("From an interval's onset to its mark reaching the screen", _spread(lags))


def _spread(times_s: list[float]) -> str:
    return f"median {1000 * statistics.median(times_s):.0f} ms, longest {1000 * max(times_s):.0f} ms"


async def _watch(url: str, seen: dict) -> None:
    """Keeps, for each trial, the time at which the slowest client learnt of it."""
    last: dict[str, int] = {}
    async with connect(url) as feed:
        async for text in feed:
            news, now_s = json.loads(text), time.monotonic()
            numbers = {}
            if answers := ((news.get("status") or {}).get("run") or {}).get("answers"):
                numbers["answers"] = answers[-1]["trial"]
            if estimates := news.get("live", {}).get("estimates"):
                numbers["estimates"] = estimates[0]["course"][-1][0]
            for what, number in numbers.items():
                for trial in range(max(last.get(what, number), seen["joined"]) + 1, number + 1):
                    seen[what][trial] = now_s
                last[what] = number


async def _stall(url: str, port: int) -> None:
    with socket.socket() as narrow:
        narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        narrow.connect(("127.0.0.1", port))
        feed = await connect(url, sock=narrow, ping_interval=None)
        feed.transport.pause_reading()
        try:
            await asyncio.Future()
        finally:
            feed.transport.abort()


async def _be_the_robot(granted: access.Access) -> dict:
    base = f"ws://127.0.0.1:{granted.port}"
    url = f"{base}/api/live?token={granted.operator_token}"
    seen: dict = {"answers": {}, "estimates": {}, "marks": [], "joined": 0}
    crowd: list[asyncio.Task] = []
    answered, cue = 0, None
    async with connect(f"{base}/screen/live?token={granted.screen_token}") as screen:
        while answered < STRETCHES * STRETCH_TRIALS:
            view, now_s = json.loads(await screen.recv()).get("screen"), time.monotonic()
            await screen.send("")
            if not view or cue == (cue := view["cue"]):
                continue
            if view["phase"] == "interval":
                seen["marks"].append(now_s)
            elif view["phase"] in ("ready", "answer"):
                await screen.send(json.dumps({"cue": cue, "buttons": [2 if view["buttons"] else 1]}))
            elif view["phase"] in ("right", "wrong") and (answered := answered + 1) % STRETCH_TRIALS == 0:
                for task in crowd:
                    task.cancel()
                work = (
                    []
                    if crowd
                    else [_stall(url, granted.port), *(_watch(url, seen) for _ in range(CLIENTS - 1))]
                )
                crowd, seen["joined"] = [asyncio.create_task(item) for item in work], answered
    return seen


def _run(folder: Path) -> None:
    save_checked(CALIBRATION, folder / "booth.toml")
    (folder / "quick.toml").write_text(STUDY)
    Queue(folder).add(Job(listener="robot", study=str(folder / "quick.toml")))
    command = [sys.executable, "-m", "hearsteer", "serve", "--box", "screen", "--port", "0"]
    command += ["--calibration", str(folder / "booth.toml"), "--data", str(folder)]
    with subprocess.Popen(command, env=os.environ | {"XDG_STATE_HOME": str(folder)}) as booth:
        try:
            while not (granted := access.load(folder / access.NAME)):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    sys.exit(booth.wait(0.1))
            print(json.dumps(asyncio.run(_be_the_robot(granted))))
        finally:
            booth.terminate()


if __name__ == "__main__":
    _run(Path(sys.argv[1]))
