"""One listener's visit: its log, and the procedures that the log has brought to their present state."""

import platform
import secrets
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import msgspec

from calibration import Calibration, Check, Gate
from runner.errors import InputError
from runner.log.clock import break_s, clock_now, is_date_checked, system_time
from runner.log.reader import STEERED_IN_0_1_0, Log, as_it_ran
from runner.log.records import INTERRUPTED, Cap, Header, Kind, Outcome, Prepared, Result, Session
from runner.log.versions import Version
from runner.log.writer import LogWriter
from runner.plugins import is_built_in
from runner.study.battery import BatteryVisit
from runner.study.run import Run
from runner.study.study import Study, study_from_table
from runner.study.versions import fingerprint
from runner.trial import Trial
from runner.visit.earlier import Finished, Lookup, finished_among
from runner.visit.presenter import Presenter
from runner.visit.replay import answered_trial

MOST_ID_CHARACTERS = 100


@dataclass
class Part:
    index: int
    study: Study
    run: Run
    attempt: int = 0
    is_prepared: bool = False
    _easiest: dict[tuple, float] = field(default_factory=dict)

    def begin_with(self, study: Study) -> None:
        """Take the study as earlier results and the cap have shaped it."""
        self.study, self.run, self.is_prepared = study, study.start(self.run.seed, self.index), True

    def easier(self, trial: Trial) -> Trial:
        """Uncounted, and at the easiest level that the listener has got right in that condition."""
        known = self._easiest.get(tuple(trial.condition.values()), trial.level)
        level = self.study.levels.easier_of(trial.level, known)
        return msgspec.structs.replace(trial, level=level, counted=False, catch=False)

    def apply(self, outcome: Outcome) -> None:
        trial = outcome.presented.trial
        if outcome.void is not None and outcome.answer is not None:
            self.run.heed(trial, outcome.answer)
        if outcome.void is None:
            self.run.add(answered_trial(outcome, self.study, self.run.seed))
            self.attempt = 0
            if outcome.correct and not trial.catch:
                self._easiest[tuple(trial.condition.values())] = self.easier(trial).level
        elif outcome.void != INTERRUPTED:  # after a crash, the run goes on as if there had been none
            self.attempt += 1


@dataclass
class Visit:
    writer: LogWriter
    seed: int
    parts: list[Part]
    clock_s: float = 0.0  # where the log's clock goes on from
    warnings: list[str] = field(default_factory=list)
    break_s: float = 0.0  # since the log's last trial; infinite if that cannot be known
    battery: BatteryVisit | None = None
    results: dict[int, Result] = field(default_factory=dict)  # the latest of each part
    before: Lookup = tuple  # the listener's results from outside this visit
    is_simulated: bool = False
    cap_db_spl: float | None = None  # that the listener's answers have set in other runs
    new_cap_db_spl: Callable[[], float | None] = lambda: None  # one that has come to hold during the run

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
        serial: int = 1,
        booth: str | None = None,
        battery: BatteryVisit | None = None,
    ) -> "Visit":
        check_listener_id(listener)
        seed = secrets.randbits(32) if seed is None else seed
        parts = _start_parts(studies, seed)
        header = Header(
            listener=listener,
            kind=kind,
            started=_wall_time(),
            seed=seed,
            parts=[study.as_table() for study in studies],
            code_sha256=_code_hashes(studies),
            calibration=msgspec.to_builtins(calibration),
            versions=_versions(),
            truth=truth,
            serial=serial,
            booth=booth,
            battery=battery,
            fingerprints=tuple(map(fingerprint, studies)),
        )
        return cls(
            LogWriter.create(folder, header), seed, parts, battery=battery, is_simulated=kind == "simulated"
        )

    @classmethod
    def resume(cls, studies: Sequence[Study], path: Path, gate: Gate | None = None) -> "Visit":
        writer, log = LogWriter.reopen(path)
        try:
            studies = _as_begun(log, studies)
            _check_unchanged(log, studies, gate)
            parts = _start_parts(studies, log.header.seed)
            for index in {record.part for record in log.of_type(Prepared)}:
                parts[index].begin_with(log.studies[index].with_code_from(studies[index].folder))
            for outcome in log.outcomes:
                part = parts[outcome.presented.part]
                if outcome.presented.trial.number != part.run.answered + 1:
                    raise InputError(
                        f"{path} has lost a trial to damage, so it cannot go on. Start a new run."
                    )
                part.apply(outcome)
        except InputError:
            writer.close()
            raise
        header = log.header
        return cls(
            writer,
            header.seed,
            parts,
            clock_now(log),
            log.warnings_with(msgspec.to_builtins(gate.calibration)) if gate else log.warnings,
            break_s(log),
            header.battery,
            log.results,
            is_simulated=header.kind == "simulated",
        )

    @property
    def answered(self) -> int:
        return sum(part.run.answered for part in self.parts)

    def finished(self) -> Iterator[Finished]:
        """What a part may start from, the newest first."""
        yield from finished_among("this visit", [part.study for part in self.parts], self.results)
        yield from self.before()

    def unfinished_parts(self) -> Iterator[Part]:
        finished = {index for index, result in self.results.items() if result.finished}
        return (part for part in self.parts if part.index not in finished)

    def log_session(
        self,
        gate: Gate,
        presenter: Presenter,
        check: Check | None,
        listener_cap_db_spl: float | None,
        cap: Cap | None = None,
        cap_is_new: bool = False,
    ) -> None:
        boot_id, uptime_s = system_time()
        self.writer.append(
            Session(
                started=_wall_time(),
                time_s=presenter.now(),
                clock_offset_s=presenter.offset_s,
                calibration=msgspec.to_builtins(gate.calibration),
                versions=_versions(),
                output=presenter.output.description,
                box=presenter.box.description,
                boot_id=boot_id,
                uptime_s=uptime_s,
                date_checked=is_date_checked(),
                listener_cap_db_spl=listener_cap_db_spl,
                cap=cap,
                cap_is_new=cap_is_new,
                dose=gate.dose,
                check=msgspec.to_builtins(check),
            )
        )

    def close(self) -> None:
        self.writer.close()


def check_listener_id(listener: str) -> None:
    plain = unicodedata.normalize("NFKC", listener)  # a pasted ID may hold a no-break space
    if not (plain.strip() and plain.isprintable() and len(listener) <= MOST_ID_CHARACTERS):
        raise InputError(f"A listener's ID needs 1 to {MOST_ID_CHARACTERS} printable characters.")


def _start_parts(studies: Sequence[Study], seed: int) -> list[Part]:
    return [Part(index, study, study.start(seed, index)) for index, study in enumerate(studies)]


def _as_begun(log: Log, studies: Sequence[Study]) -> list[Study]:
    """A steered run of 0.1.0 goes on under that release's rules, for which `binaural` had other blocks."""
    begun = list(studies)
    for index, (part, study) in enumerate(zip(log.header.parts, studies, strict=False)):
        logged = part.get("procedure", {})
        if study.procedure.kind == logged.get("kind") == "steered" and not STEERED_IN_0_1_0.keys() & logged:
            table = study.as_table()
            table["procedure"] |= STEERED_IN_0_1_0 | {
                "familiarisation_trials": logged["familiarisation_trials"]
            }
            begun[index] = study_from_table(table, study.folder, study.name)
    return begun


def _check_unchanged(log: Log, studies: Sequence[Study], gate: Gate | None) -> None:
    """The listener's texts may be mended meanwhile. A part that has begun keeps its noise in any case."""
    planned = [study_from_table(as_it_ran(part), None, log.path) for part in log.header.parts]
    free = {"screen": None, "follow_audiogram": None}
    logged, given = ([study.as_table() | free for study in side] for side in (planned, studies))
    hashes, logged_hashes = _code_hashes(studies), log.header.code_sha256
    # Nothing but its text can show that a lab's own procedure is still the same.
    procedures = [study.procedure.kind for study in studies if not is_built_in(study.procedure.kind)]
    if (
        logged != given
        or any(hashes[name] != logged_hashes.get(name) for name in procedures)
        or any(
            Version.in_log(log, part).edited_since(Version(study, fingerprint(study), hashes))
            for part, study in enumerate(studies)
        )
    ):
        if (release := log.header.versions["hearsteer"]) != version("hearsteer"):
            raise InputError(
                f"{log.path} began under hearsteer {release}, and its study is no longer the same. Unless "
                "you changed the study or the booth's levels, the new release did, and the run cannot go on. "
                "Its answers are kept. Start a new run."
            )
        afresh = new_run(log.header.battery)
        advice = f"Another model of earphone also changes levels in dB HL. Restore them, or start {afresh}."
        if gate and (first_db_spl := _first_cap_db_spl(log)) not in (None, gate.cap_db_spl):
            advice = (
                f"The cap was {first_db_spl:g} dB SPL then, and is {gate.cap_db_spl:g} now. "
                f"The answers so far are kept. To measure under the new cap, start {afresh}."
            )
        raise InputError(
            "The study, its code, its sounds or the levels that the booth allows have changed since "
            f"{log.path} began. {advice}"
        )


def new_run(battery: BatteryVisit | None) -> str:
    """Name the run that takes the place of one that cannot go on."""
    return f"a new run with --visit {battery.visit}" if battery else "a new run"


def _first_cap_db_spl(log: Log) -> float | None:
    first = next(iter(log.of_type(Session)), None)
    caps = (first.calibration.get("cap_db_spl"), first.listener_cap_db_spl) if first else ()
    return min((cap for cap in caps if cap is not None), default=None)


def _code_hashes(studies: Sequence[Study]) -> dict[str, str]:
    return {name: digest for study in studies for name, digest in study.code_sha256.items()}


def _wall_time() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("hearsteer", "numpy", "msgpack")}
    return packages | {
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
    }
