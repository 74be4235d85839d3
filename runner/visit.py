"""One listener's visit: its log, and the procedures that the log has brought to their present state."""

import platform
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import msgspec

from calibration import Calibration, Gate, UnsafeSound
from runner.errors import InputError
from runner.log.reader import INTERRUPTED, Log, read_log
from runner.log.records import Header, Kind, Outcome, Session
from runner.log.writer import LogWriter, file_stem
from runner.plugins import is_built_in
from runner.presenter import Presenter
from runner.procedures import Procedure
from runner.study import Study
from runner.study_files import study_to_log
from runner.trial import Trial, describe

MOST_ID_CHARACTERS = 100


@dataclass
class Part:
    index: int
    study: Study
    procedure: Procedure
    attempt: int = 0
    finished: bool = False

    def apply(self, outcome: Outcome) -> None:
        if outcome.void is None:
            self.procedure.record(bool(outcome.correct), outcome.presented.trial)
            self.attempt = 0
        elif outcome.void != INTERRUPTED:  # after a crash, the run goes on as if there had been none
            self.attempt += 1


@dataclass
class Visit:
    writer: LogWriter
    seed: int
    parts: list[Part]
    clock_s: float = 0.0  # where the log's clock goes on from
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def begin(
        cls,
        studies: Sequence[Study],
        listener: str,
        calibration: Calibration,
        folder: Path,
        seed: int | None = None,
        kind: Kind = "measured",
        truth: dict[str, float] | None = None,
    ) -> "Visit":
        if not (listener.strip() and listener.isprintable() and len(listener) <= MOST_ID_CHARACTERS):
            raise InputError(f"A listener's ID needs 1 to {MOST_ID_CHARACTERS} printable characters.")
        seed = secrets.randbits(32) if seed is None else seed
        parts = _start_parts(studies, seed)
        header = Header(
            listener=listener,
            kind=kind,
            started=_wall_time(),
            seed=seed,
            parts=[study_to_log(study) for study in studies],
            code_sha256=_code_hashes(studies),
            calibration=msgspec.to_builtins(calibration),
            versions=_versions(),
            truth=truth,
        )
        return cls(LogWriter.create(folder, header), seed, parts)

    @classmethod
    def resume(cls, studies: Sequence[Study], path: Path) -> "Visit":
        writer, log = LogWriter.reopen(path)
        try:
            _check_unchanged(log, studies)
            parts = _start_parts(studies, log.header.seed)
            for outcome in log.outcomes:
                part = parts[outcome.presented.part]
                if outcome.presented.trial.number != part.procedure.answered + 1:
                    raise InputError(
                        f"{path} has lost a trial to damage, so it cannot go on. Start a new run."
                    )
                part.apply(outcome)
        except InputError:
            writer.close()
            raise
        for index, result in log.results.items():
            parts[index].finished = result.finished
        return cls(writer, log.header.seed, parts, _clock_now(log), log.warnings)

    @property
    def answered(self) -> int:
        return sum(part.procedure.answered for part in self.parts)

    def unfinished_parts(self) -> Iterator[Part]:
        return (part for part in self.parts if not part.finished)

    def log_session(self, calibration: Calibration, presenter: Presenter) -> None:
        self.writer.append(
            Session(
                started=_wall_time(),
                time_s=presenter.now(),
                clock_offset_s=presenter.offset_s,
                calibration=msgspec.to_builtins(calibration),
                versions=_versions(),
                output=presenter.output.description,
                box=presenter.box.description,
            )
        )

    def close(self) -> None:
        self.writer.close()


def find_unfinished(folder: Path, listener: str, study: Study, kind: Kind = "measured") -> Path:
    """That listener's newest unfinished log of the study."""
    found = []
    for path in folder.glob(f"{file_stem(listener, study.name)}_*.msgpack"):
        try:
            log = read_log(path)
        except InputError:
            continue  # cut off before its first trial
        header = log.header
        if (header.listener, header.parts[0]["name"], header.kind) == (
            listener,
            study.name,
            kind,
        ) and not log.finished:
            found.append((datetime.fromisoformat(header.started), path))
    if not found:
        raise InputError(
            f"{folder} has no unfinished log of '{study.name}' for listener '{listener}'. "
            "Leave out --resume to start a new one."
        )
    return max(found)[1]


def check_loudest(study: Study, gate: Gate) -> None:
    """Refuse, before anyone listens, a study whose highest level the gate would refuse."""
    for condition in study.conditions:
        trial = Trial(
            number=1,
            block=1,
            condition=condition,
            level=study.levels.highest,
            alternatives=study.task.alternatives,
        )
        try:
            gate.admit(study.present(trial, seed=0).sound_pa)
        except UnsafeSound as error:
            raise UnsafeSound(
                f"'{study.name}' cannot be played at {trial.level:g} {study.levels.unit} "
                f"({describe(condition)}). {error}"
            ) from None


def _start_parts(studies: Sequence[Study], seed: int) -> list[Part]:
    return [Part(index, study, study.start(seed, index)) for index, study in enumerate(studies)]


def _check_unchanged(log: Log, studies: Sequence[Study]) -> None:
    logged, given = ([study_to_log(study) for study in side] for side in (log.studies, studies))
    own_code = {name: digest for name, digest in _code_hashes(studies).items() if not is_built_in(name)}
    if logged != given or not own_code.items() <= log.header.code_sha256.items():
        raise InputError(
            f"The study or its code has changed since {log.path} began. Restore it, or start a new run."
        )


def _clock_now(log: Log) -> float:
    """The log's clock follows wall time across a break, but never runs backwards."""
    times = [
        (item.response_s or item.presented.scheduled_s + item.presented.duration_s) for item in log.outcomes
    ]
    for session in log.of_type(Session)[-1:]:
        since_s = (datetime.now().astimezone() - datetime.fromisoformat(session.started)).total_seconds()
        times += [session.time_s, session.time_s + since_s]
    return max(times, default=0.0)


def _code_hashes(studies: Sequence[Study]) -> dict[str, str]:
    return {plugin.reference: plugin.sha256 for study in studies for plugin in study.plugins}


def _wall_time() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("hearsteer", "numpy", "msgpack")}
    return packages | {
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
    }
