"""What is done on the analysis PC with one log, with a folder of logs, and with other programs' files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import hearsteer
from tools.bench.waits._cases import Call, Case, Command
from tools.quick_logs import records_of, write_log

PAPER_TRIALS = 840
LISTENERS = 15
AFC_TRACKS = 300
AFC_ENTRY = (
    "% new entry (date/experiment/exppar1[Hz]/signalpos/response/expvar[dB]/measurement points/mean+std)\n"
    "3-2-2026 9:5:7\nmasking_L{}_left\n{}\n"
)


def cases(folder: Path, scale: int) -> Iterator[Case]:
    yield from _one_log(folder, scale)
    yield from _many_logs(folder, scale)
    yield from _other_programs(folder, scale)


def _one_log(folder: Path, scale: int) -> Iterator[Case]:
    paper = hearsteer.load_study("binaural-paper")
    study = replace(paper, procedure=replace(paper.procedure, blocks=28 * scale))
    listener = study.simulated_listener(scale)
    path = write_log(folder, records_of(listener), "P01").rename(folder / "one.msgpack")
    size = f"{scale * PAPER_TRIALS:,} trials"
    for line in ("fit {}", "export {}", "export {} --format mat --out one.mat", "report {}", "verify {}"):
        yield Command(line.format(path.name), size)
    log = hearsteer.read_log(path)
    yield Call("hearsteer.read_log", lambda: hearsteer.read_log(path), size)
    yield Call("hearsteer.read_log, then trial_rows", log.trial_rows, size)
    yield Call("hearsteer.read_log, then result_rows", log.result_rows, size)
    yield Call("hearsteer.fit", lambda: hearsteer.fit(path), size)
    yield Call("hearsteer.make_report", lambda: hearsteer.make_report(path), size)
    yield Command(f"report {path.name} --figures figures", size)
    # Only the first row of a quick log has its own sound's digest.
    yield Call("hearsteer.regenerate", lambda: hearsteer.regenerate(path, 0), size)
    yield Command(f"annotate {path.name} --exclude-trials 40-60 --reason door", size)

    # A program without a grid of levels hardly ever plays one twice.
    table = np.array(
        [[row[name] for name in ("rho", "tone_ipd_deg", "level", "correct")] for row in log.trial_rows()]
    )
    table[:, 2] += listener.rng.uniform(-0.25, 0.25, len(table))
    np.savetxt(folder / "trials.csv", table, "%g", ",", header="rho,tone_ipd_deg,level,correct", comments="")
    yield Command("fit trials.csv --study binaural-paper", f"{size}, each at another level")


def _many_logs(folder: Path, scale: int) -> Iterator[Case]:
    """A few listeners' answers serve for all, since no command keeps a fit for the next."""
    study = hearsteer.load_study("binaural")
    drawn = [study.simulated_listener(scale, index) for index in range(5)]
    visits = [{visit: records_of(listener, visit) for visit in (1, 2)} for listener in drawn]
    for number in range(scale * LISTENERS):
        for visit, records in visits[number % len(visits)].items():
            write_log(folder / "lab", records, f"P{number}", visit)
    people = (f"P{number},{'AB'[number % 2]}" for number in range(scale * LISTENERS))
    (folder / "people.csv").write_text("\n".join(["listener,group", *people]))
    size = f"{2 * scale * LISTENERS} logs"
    for line in (
        "results lab",
        "results lab --habits",
        "report lab",
        "results lab --participants people.csv --group group --contrasts",
        "results lab --tidy --out tidy.csv",
        "export lab",
        "export lab --format bids --out bids",
        "verify lab",
    ):
        yield Command(line, size)
    yield Command("fit lab --listener P3", size)
    yield Call("hearsteer.read_results", lambda: hearsteer.read_results(folder / "lab"), size)
    yield Call("hearsteer.read_cohort", lambda: hearsteer.read_cohort(folder / "lab").contrasts, size)
    yield Call(
        "hearsteer.plan_effect", lambda: hearsteer.plan_effect("gap-detection", 1.5, 1.4), "50 listeners"
    )
    yield Command("link P3 --data lab", size)
    yield Command("withdraw P3 --data lab --yes", size)


def _other_programs(folder: Path, scale: int) -> Iterator[Case]:
    rng, entries = np.random.RandomState(scale), []
    for track in range(scale * AFC_TRACKS):
        levels, targets = rng.normal(40, 5, 40).round(), rng.randint(1, 4, 40)
        answers = np.where(levels > rng.normal(38, 4, 40), targets, rng.randint(1, 4, 40))
        lines = [500 * (1 + track % 5)], targets, answers, levels, levels[-6:], [levels[-6:].mean(), 1]
        entries.append(AFC_ENTRY.format(track // 30, "\n".join("  ".join(map(str, line)) for line in lines)))
    (folder / "afc.pro").write_text("".join(entries))
    for line in ("fit afc.pro --listener L3", "export afc.pro", "report afc.pro"):
        yield Command(line, f"{scale * AFC_TRACKS:,} tracks")
    levels = rng.normal(40, 5, scale * 10_000).round()
    rows = (f"A,{trial},{at:g},{int(at > rng.normal(38, 4))}" for trial, at in enumerate(levels, 1))
    (folder / "table.csv").write_text("\n".join(["subj,trial,level,correct", *rows]))
    for line in ("inspect table.csv", "fit table.csv --set alternatives=1", "export table.csv"):
        yield Command(line, f"{len(levels):,} trials")
