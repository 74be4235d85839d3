"""Every command and public function, on an input of the usual size and on one ten times as large.

Each module here has `cases(folder, scale)`, which makes its inputs in `folder` and yields the same cases
for a `scale` of 1 and of 10. `python -m tools.bench.waits MODULE...` times some of them.
"""

import contextlib
import importlib
import inspect
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

import click

from hearsteer.cli import main
from tools.findings import Finding, subjects

PUBLIC_PACKAGES = ("", ".audiograms", ".ema", ".outcome", ".profiles", ".speech")
# They last as long as a person does. The benchmarks `startup`, `timing` and `console` time their steps.
UNENDING = {"run", "serve", "console"}


def measure(wanted: Sequence[str] = ()) -> Iterator[Finding]:
    names: list[str] = []
    for subject in subjects(__name__, wanted):
        for (name, usual), (_, large) in zip(_timed(subject, 1), _timed(subject, 10), strict=True):
            names.append(name)
            yield Finding(name, f"{usual}; {large}" if large else usual)
    if not wanted:
        untimed = [
            each for each in _interface() if not any(f"{name} ".startswith(f"{each} ") for name in names)
        ]
        yield Finding("Commands and functions left out", ", ".join(untimed) or "none", "none", not untimed)


def _timed(subject: ModuleType, scale: int) -> list[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        return [
            (case.name, f"{case.timed(Path(name))} {case.size}".strip() if scale == 1 or case.size else "")
            for case in subject.cases(Path(name), scale)
        ]


def _interface() -> Iterator[str]:
    yield from (command for command in _commands(main) if command not in UNENDING)
    for suffix in PUBLIC_PACKAGES:
        package = importlib.import_module(f"hearsteer{suffix}")
        functions = (name for name in package.__all__ if inspect.isroutine(getattr(package, name)))
        yield from (f"{package.__name__}.{name}" for name in functions)


def _commands(group: click.Group) -> Iterator[str]:
    context = click.Context(group)
    for name in group.list_commands(context):
        if isinstance(command := group.get_command(context, name), click.Group):
            yield from (f"{name} {inner}" for inner in _commands(command))
        else:
            yield name
