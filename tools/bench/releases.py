"""The longest waits, beside another release: python -m tools.bench.releases FOLDER [ROW...].

FOLDER is that release's source, with its modules built in place. Each release makes its own inputs, but for
the ratings, and the two take turns. The rows are demo, export, ema, speech, growth, help and run.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from tools.bench import startup, timing
from tools.bench.waits._cases import Command
from tools.findings import Finding, show
from tools.loopback import run_with_robot

OURS = Path(__file__).parents[2]
Places = list[tuple[Path, Path]]  # ours and then the other's: the release, and a folder to work in


def measure(other: Path | None = None, wanted: Sequence[str] = ()) -> Iterator[Finding]:
    if other is None or not (other / "hearsteer").is_dir():
        sys.exit(__doc__)
    if unknown := set(wanted) - set(ROWS):
        sys.exit(f"There is no {', '.join(sorted(unknown))}. Choose from: {', '.join(ROWS)}")
    for row in wanted or ROWS:
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            yield from ROWS[row]([(OURS, Path(first)), (other.resolve(), Path(second))])


def _compared(
    what: str, line: str, places: Places, repeats: int, faster: float = 0, most_mb: float = 0
) -> Iterator[Finding]:
    turns = [[Command(line).cost(folder, release) for release, folder in places] for _ in range(repeats)]
    ours, theirs = ([*map(statistics.median, zip(*runs, strict=True))] for runs in zip(*turns, strict=True))
    for index, clock in enumerate(("on the clock", "CPU")):
        ratio = theirs[index] / ours[index]
        figures = f"{ours[index]:.2f} s against {theirs[index]:.2f} s, {ratio:.2f}× faster"
        yield _judged(f"{what}, {clock}", figures, f"{faster:g}×" if faster else "", ratio >= faster)
    figures = f"{ours[2]:.0f} MB against {theirs[2]:.0f} MB"
    yield _judged(f"{what}, memory", figures, f"{most_mb:g} MB" if most_mb else "", ours[2] <= most_mb)


def _judged(what: str, figures: str, target: str, met: bool) -> Finding:
    return Finding(what, figures, target, met if target else None)


def _inputs(kind: str, places: Places) -> list[str]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("_release_inputs.py")), kind]
    return [
        subprocess.check_output(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(release)}, text=True)
        for release, folder in places
    ]


def _demo(places: Places) -> Iterator[Finding]:
    yield from _compared("demo", "demo", places, 3, faster=2)


def _export(places: Places) -> Iterator[Finding]:
    _inputs("logs", places)
    yield from _compared("export of 300 logs", "export lab", places, 3, faster=2, most_mb=150)


def _ema(places: Places) -> Iterator[Finding]:
    for _, folder in places:
        Command("ema simulate --paper --participants 130 --seed 5 --out study").cost(folder, OURS)
    line = "ema fit study/study.csv --settings study/study.toml --out results"
    yield from _compared("ema fit with 130 people", line, places, 1, faster=2, most_mb=400)
    ours, theirs = ((folder / "results/convergence.csv").read_text("utf-8-sig") for _, folder in places)
    yield Finding("its convergence", f"\n{ours}against\n{theirs}".rstrip())


def _speech(places: Places) -> Iterator[Finding]:
    _inputs("sentences", places)
    line = "speech simulate --audiogram N2 --material lab"
    yield from _compared("speech simulate with 1,200 sentences", line, places, 1, most_mb=500)


def _growth(places: Places) -> Iterator[Finding]:
    ours, theirs = ([*map(float, text.split())] for text in _inputs("growth", places))
    for index, name in enumerate(("read_log", "regenerate")):
        growth, other = (times[index + 2] / times[index] for times in (ours, theirs))
        figures = f"{growth:.1f}× the time against {other:.1f}×"
        yield Finding(f"{name} at ten times the size", figures, "at most 15×", growth <= 15)


def _help(places: Places) -> Iterator[Finding]:
    yield from _compared("--help", "--help", places, 9)


def _run(places: Places) -> Iterator[Finding]:
    """Its targets are no ratios, so only this release runs."""
    yield from startup.measure()
    peak_mb = run_with_robot("binaural-paper", timing.TRIALS, places[0][1]).peak_memory_mb
    yield Finding("run binaural-paper, memory", f"{peak_mb:.0f} MB", "100 MB", peak_mb <= 100)


ROWS: dict[str, Callable[[Places], Iterator[Finding]]] = {
    "demo": _demo,
    "export": _export,
    "ema": _ema,
    "speech": _speech,
    "growth": _growth,
    "help": _help,
    "run": _run,
}

if __name__ == "__main__":
    findings = measure(Path(sys.argv[1]) if sys.argv[1:] else None, sys.argv[2:])
    sys.exit(not show(sys.modules[__name__], findings))
