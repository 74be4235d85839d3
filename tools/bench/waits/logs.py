"""What is done with logs on the analysis PC."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

import hearsteer
from hearsteer.booth import measure_simulated
from runner.listeners import SimulatedListener
from tools.bench.waits._cases import Call, Case, Command

PAPER_TRIALS = 840


def cases(folder: Path, scale: int) -> Iterator[Case]:
    paper = hearsteer.load_study("binaural-paper")
    endless = msgspec.structs.replace(paper, procedure=msgspec.structs.replace(paper.procedure, blocks=999))
    measure_simulated(SimulatedListener.draw(endless, scale), folder / "data", scale, scale * PAPER_TRIALS)
    (log,) = (folder / "data").glob("*.msgpack")
    trials = f"{scale * PAPER_TRIALS:,} trials"
    for command in ("fit", "export", "report", "verify", "results"):
        yield Command(f"{command} data", trials)
    yield Call("hearsteer.read_log", lambda: hearsteer.read_log(log), trials)
