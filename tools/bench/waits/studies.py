"""Writing and piloting a study, and keeping a battery's books."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

import hearsteer
from hearsteer.booth.simulated_battery import SimulatedPerson, simulate_visits
from runner.log.framing import frames
from runner.log.reader import read_log
from runner.log.writer import LogWriter
from runner.simulation.runs import take
from runner.study.battery import Battery
from runner.study.battery_files import load_study_or_battery
from tools.bench.waits._cases import Call, Case, Command

BRIEF = "task = { interval_s = 0.1, gap_s = 0 }"  # so that logs are quick to make


def cases(folder: Path, scale: int) -> Iterator[Case]:
    yield Command("demo --data demo")
    yield Command("demo --study hearing-profile --data demo")
    yield Command("studies")
    yield Command("studies binaural")
    yield from _piloting(folder, scale)
    yield from _on_earlier_listeners(folder, scale)


def _piloting(folder: Path, scale: int) -> Iterator[Case]:
    rhos = np.linspace(-1, 1, 7 * scale).round(3).tolist()
    (folder / "wide.toml").write_text(
        f'extends = "binaural"\nconditions = [{{ rho = {rhos}, tone_ipd_deg = 180 }}]\nprocedure.opening = []'
    )
    conditions = f"{len(rhos)} conditions"
    yield Call("hearsteer.load_study", lambda: hearsteer.load_study("wide.toml"), conditions)
    yield Command("table build wide.toml", conditions)
    yield Command("plan wide.toml --out plan.html", conditions)
    yield Call("hearsteer.plan", lambda: hearsteer.plan("wide.toml"), conditions)

    wide = hearsteer.load_study("wide.toml")
    yield Call(
        "hearsteer.Study.start, a whole run and its estimates",
        lambda: take(wide.start(seed=1), wide.simulated_listener(scale)).estimates(),
        conditions,
    )

    listeners = 50 * scale
    yield Command(f"simulate binaural --listeners {listeners}", f"{listeners} listeners")
    yield Command(f"simulate audiogram --listeners {listeners}", f"{listeners} listeners")
    yield Call(
        "hearsteer.simulate", lambda: hearsteer.simulate("gap-detection", listeners), f"{listeners} listeners"
    )

    (folder / "long.toml").write_text(f'extends = "gap-detection"\ntask.interval_s = {0.6 * scale}')
    yield Command("preview long.toml", f"intervals of {0.6 * scale:g} s")


def _on_earlier_listeners(folder: Path, scale: int) -> Iterator[Case]:
    (folder / "brief.toml").write_text(f'extends = "binaural"\n{BRIEF}')
    (folder / "visit.toml").write_text('visits = [{ parts = ["audiogram", "brief.toml"] }]')
    battery = load_study_or_battery("visit.toml")
    assert isinstance(battery, Battery)
    first = next(simulate_visits(battery, SimulatedPerson(seed=1), folder / "first"))
    header, content = read_log(first).header, first.read_bytes()
    after_headers = content[list(frames(content))[2].start :]
    listeners = 20 * scale
    for number in range(listeners):
        writer = LogWriter.create(folder / "data", msgspec.structs.replace(header, listener=f"P{number}"))
        writer.close()
        writer.path.write_bytes(writer.path.read_bytes() + after_headers)
    yield Command("visits data", f"{listeners} logs")
    yield Command("prior data --study brief.toml", f"{listeners} logs")
