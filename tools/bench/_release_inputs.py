"""Makes the inputs of `releases` in the working folder, with whichever release is on the path."""

import importlib
import itertools
import sys
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

import hearsteer
from hearsteer import speech
from tools.findings import median_s
from tools.quick_logs import records_of, write_log


def _listener(study: Any, seed: int, index: int = 0) -> Any:
    if hasattr(study, "simulated_listener"):
        return study.simulated_listener(seed, index)
    return importlib.import_module("runner.listeners").SimulatedListener.draw(study, seed, index)  # in 0.1.0


def logs() -> None:
    study = hearsteer.load_study("binaural")
    visits = [records_of(_listener(study, 10, index)) for index in range(3)]
    for number in range(300):
        write_log(Path("lab"), visits[number % len(visits)], f"P{number}")


def sentences() -> None:
    Path("lab").mkdir()
    for path, copy in itertools.product(speech.load_material("espeak-en").folder.glob("*.wav"), range(10)):
        Path("lab", f"{'0' * copy}{'_'.join(path.stem)}.wav").symlink_to(path)
    speech.load_material("lab").noise("stationary")


def growth() -> None:
    """Prints the seconds of `read_log` and `regenerate`, for 840 trials and then for 8,400."""
    paper = hearsteer.load_study("binaural-paper")
    for scale in (1, 10):
        study = replace(paper, procedure=replace(paper.procedure, blocks=28 * scale))
        path = write_log(Path(), records_of(_listener(study, scale)), f"P{scale}")
        print(median_s(partial(hearsteer.read_log, path), 5))
        print(median_s(partial(hearsteer.regenerate, path, 0), 5))


if __name__ == "__main__":
    {"logs": logs, "sentences": sentences, "growth": growth}[sys.argv[1]]()
