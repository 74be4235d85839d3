"""Logs of simulated listeners in a forced choice, made without sound so that a large folder takes seconds."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hearsteer.booth.measuring import measure_simulated
from runner.log.framing import pack
from runner.log.reader import read_log
from runner.log.records import Header, Outcome, Presented, Record, Result
from runner.log.writer import file_stem
from runner.simulation.listeners import ModelListener, ThresholdListener
from runner.simulation.runs import buttons_of
from runner.study.estimator import SimulatedListener
from runner.study.study import Study
from runner.visit.replay import answered_trial


def records_of(listener: SimulatedListener, seed: int = 1, trials: int | None = None) -> list[Record]:
    """A real log's first trial is the pattern for all others."""
    assert isinstance(listener, ModelListener | ThresholdListener) and isinstance(listener.study, Study)
    study = listener.study
    with tempfile.TemporaryDirectory() as name:
        log = read_log(measure_simulated(study, Path(name), seed, trials=1, listener=listener)[0])
    records: list[Record] = [
        item for item in log.records if not isinstance(item, Presented | Outcome | Result)
    ]
    pattern, task, run = log.outcomes[0], study.task, study.start(seed)
    while run.answered != trials and (trial := run.next()):
        onset_s, target = trial.number * task.trial_s, int(listener.rng.choice(task.buttons))
        presented = replace(pattern.presented, trial=trial, target=target, scheduled_s=onset_s)
        (answer,) = buttons_of(listener, study, presented)
        outcome = replace(
            pattern,
            presented=presented,
            onset_s=onset_s,
            answer=answer,
            response_s=onset_s + presented.duration_s + listener.rng.uniform(),
            correct=answer == target,
        )
        records += presented, outcome
        run.add(answered_trial(outcome, study, seed))
    fit = run.fit()
    result = Result(
        part=0,
        finished=bool(run.stop_reason),
        stop_reason=run.stop_reason or "stopped",
        estimates=fit.estimates,
        tracks=fit.tracks,
        findings=fit.findings,
        quantities={name: run.estimator.quantity(name) for name in fit.estimates | fit.habits},
        method=fit.method,
        habits=fit.habits,
    )
    return [*records, result]


def write_log(
    folder: Path, records: Sequence[Record], listener: str, visit: int = 1, **header: object
) -> Path:
    """`visit` is also the day of the month."""
    header |= {"listener": listener, "serial": visit, "started": f"2026-03-{visit:02}T10:00:00+00:00"}
    folder.mkdir(parents=True, exist_ok=True)
    with (path := folder / f"{file_stem(listener, str(visit))}.msgpack").open("wb") as file:
        for seq, record in enumerate(records):
            fields = replace(record, **header) if isinstance(record, Header) else record
            file.write(pack(seq, type(record).__name__.lower(), msgspec.to_builtins(fields, str_keys=True)))
    return path
