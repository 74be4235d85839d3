"""Puts a visit together from its parts, for `run`, `serve` and `demo`."""

import contextlib
import functools
import logging
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from calibration import Calibration, Check, Gate, check_warning
from calibration.channels import BONE, DEFAULT_PULSE, REFERENCE_FORCE_DB, TRIGGER, Channel
from calibration.checks import check_trigger_wiring, is_trigger_proven
from calibration.thresholds import shipped_thresholds
from hearsteer.booth.batteries.next_visit import plan_visit
from hearsteer.booth.cap_watch import CapWatch
from hearsteer.booth.earlier_results import check_relative_levels, results_before
from hearsteer.interrupts import on_interrupt
from hearsteer.logs import given_caps
from hearsteer.logs.booths import booth_of, keep_booth
from hearsteer.logs.data_folders import note_calibration
from hearsteer.logs.finding import KnownLog
from hearsteer.logs.history import History
from hearsteer.logs.identities import Identity
from hearsteer.speech.booth import with_speech
from runner.audio import Output
from runner.audio.silent import SilentOutput
from runner.audiogram import Audiogram
from runner.boxes import Box, open_box
from runner.errors import InputError
from runner.log.records import Cap, Kind, Limited, Outcome, Paused, Record, Result
from runner.plugins import open_own
from runner.progress import progress
from runner.simulation.box import SimulatedBox
from runner.simulation.runs import buttons_of
from runner.study.battery import Battery
from runner.study.estimator import SimulatedListener
from runner.study.study import Study
from runner.visit.background import as_background_output
from runner.visit.loop import Observer, TrialLoop
from runner.visit.preflight import fit_to_booth, has_trigger
from runner.visit.presenter import Presenter
from runner.visit.visit import Visit

logger = logging.getLogger("hearsteer")
SIMULATED = Calibration(
    device="silent",
    full_scale_sine_db_spl=110,
    thresholds=shipped_thresholds("HDA 200", "IEC 60318-1"),
    channels={
        BONE: Channel(
            output=3,
            frequencies_hz=tuple(REFERENCE_FORCE_DB),
            full_scale_db=tuple(force_db + 80 for force_db in REFERENCE_FORCE_DB.values()),
            reference_db=tuple(REFERENCE_FORCE_DB.values()),
            cap_db_spl=80,
        ),
        TRIGGER: Channel(output=4, pulse=DEFAULT_PULSE),
    },
)

# Called before the first trial, by whoever wants to pause or stop the run from another thread.
Attach = Callable[[Visit, Presenter, Gate], None]
KEPT_BYTES = 30_000_000


def measure(
    study: Study | Battery,
    listener: str,
    calibration: Calibration,
    box: str | Box,
    folder: Path,
    *,
    trials: int | None = None,
    seed: int | None = None,
    resume: bool | Path | str = False,
    kind: Kind = "measured",
    check: Check | None = None,
    cap_db_spl: float | None = None,
    observers: Sequence[Observer] = (),
    attach: Attach | None = None,
    rest_every_s: float | None = None,
    output: Output | str | None = None,
    visit_number: int | None = None,
    audiogram: Audiogram | None = None,
    booth: str | None = None,
    cap_number: int | None = None,
    calibration_file: Path | None = None,
) -> tuple[Path, list[Result]]:
    """A person at the sound card and a response box. Whatever can be refused is, before a log is made.

    `check` is the last daily check, and `cap_db_spl` the listener's own cap, which later runs keep.
    With `cap_number`, it was given earlier. It then limits this run, and so does any cap given since.
    `resume` is True for their newest unfinished log, or else the path or the ID of one.
    `booth` is the name that the log carries; by default, that which the folder has.
    Beside `calibration_file`, `folder` is noted, and the path to the ear if the calibration lacks it.
    A `box` or an `output` that is given open is left open.
    A battery runs the listener's next visit, or `visit_number`. A clinic's `audiogram` replaces its own.
    """
    booth = booth or booth_of(folder)
    history = History.for_new_run(folder, listener, kind, booth, calibration_file)
    if cap_db_spl is not None and cap_number is None:
        cap_number = history.give_cap(cap_db_spl)
    if kind == "measured" and (warning := check_warning(check, calibration)):
        logger.warning(warning)
    cap, binding = history.cap(cap_number)
    cap_is_new = cap is not None and cap.number == cap_number
    if binding and (cap_db_spl is None or binding.db_spl < cap_db_spl):
        logger.warning(_cap_warning(binding, cap, history.is_borrowed(binding)))
        cap_db_spl = binding.db_spl
    if isinstance(study, Battery):
        study = study.with_channels(calibration.channels or {})
    plan = plan_visit(study, history, seed, _to_resume(history, study, resume), visit_number, audiogram)
    studies, place, unfinished = plan.studies, plan.place, plan.resume
    before = functools.partial(results_before, history, audiogram or (place.audiogram if place else None))
    if isinstance(box, str) and (speaking := [part.name for part in studies if part.task.speech_material]):
        raise InputError(
            f"'{speaking[0]}' is answered on the listener's screen or at the console, and not with buttons. "
            "Start `hearsteer serve`, and queue it there."
        )
    # The keyboard draws on the terminal, where a progress bar would be in its way.
    show_progress = isinstance(box, str) and box != "keyboard"
    with contextlib.ExitStack() as stack:
        gate = Gate(calibration, cap_db_spl)

        def prepare() -> tuple[list[Study], Box]:
            fitted = [fit_to_booth(with_speech(part), gate) for part in plan.studies]
            if not unfinished:
                check_relative_levels(fitted, before, gate, kind == "simulated")
            for part in fitted:
                part.start()  # any table is built before the stream has to keep time
            if isinstance(box, str):
                return fitted, stack.enter_context(contextlib.closing(open_box(box)))
            return fitted, box

        if isinstance(output, str):
            output = stack.enter_context(
                contextlib.closing(open_own(output, Output, calibration=calibration))
            )
        if output is None:  # only Linux can import these
            from runner.audio.opening import open_during
            from runner.audio.sound_card import open_calibrated
            from runner.visit.first_use import hold_to_first_use

            (studies, box), card = open_during(
                prepare, lambda: open_calibrated(calibration, watched=kind != "uncalibrated")
            )
            output = stack.enter_context(contextlib.closing(card))
            if card.hardware and not calibration.hardware:  # only now is its sample format known
                if calibration_file:
                    hold_to_first_use(calibration, calibration_file, card.hardware, folder)
                gate = Gate(msgspec.structs.replace(calibration, hardware=card.hardware), cap_db_spl)
                for part in studies:
                    fit_to_booth(part, gate)
        else:
            studies, box = prepare()
        for part in studies:
            if kind == "measured" and has_trigger(part, calibration):
                check_trigger_wiring(check, calibration)
            if part.background:
                as_background_output(output, part.name)
        # A stimulus may send pulses in only some of its trials.
        gate.may_trigger = kind != "measured" or is_trigger_proven(check, calibration)
        gate.dose_pa2s = history.dose_pa2s
        if unfinished:
            visit = Visit.resume(studies, unfinished, gate)
            if seed not in (None, visit.seed):
                logger.warning(f"A resumed run keeps its own seed, {visit.seed}.")
        else:
            visit = Visit.begin(
                studies,
                listener,
                calibration,
                folder,
                seed,
                kind,
                serial=history.next_serial,
                booth=booth,
                battery=place,
            )
        stack.callback(visit.close)
        visit.before = before
        visit.new_cap_db_spl = CapWatch(history, visit.writer, gate, calibration_file).new_cap_db_spl
        if limit := history.lowest_limit(besides=unfinished):
            visit.cap_db_spl = limit[0].cap_db_spl
            logger.warning(_limit_warning(*limit))
        with contextlib.suppress(OSError):  # a full disk is told of before the first trial
            keep_booth(folder, booth)
        if calibration_file:
            note_calibration(calibration_file, folder)
        for warning in visit.warnings:
            logger.warning(warning)
        presenter = Presenter(output, box, visit.clock_s)
        visit.log_session(gate, presenter, check, cap_db_spl, cap, cap_is_new)
        if cap and cap_is_new:
            with contextlib.suppress(OSError):
                given_caps.hand_over(folder, cap)
        if attach:
            attach(visit, presenter, gate)
        return conduct(visit, gate, presenter, trials, observers, show_progress, rest_every_s)


def measure_simulated(
    study: Study,
    folder: Path,
    seed: int,
    trials: int | None = None,
    name: str = "demo",
    listener: SimulatedListener | None = None,
) -> tuple[Path, list[Result]]:
    """The same loop, gate and log, with a silent output. By default, the seed picks the listener."""
    output, gate = SilentOutput(), Gate(SIMULATED)
    listener = listener or with_speech(study).simulated_listener(seed)
    study = fit_to_booth(with_speech(study), gate)
    box = SimulatedBox(output, functools.partial(buttons_of, listener, study))
    serial = History.read(folder, name, "simulated").next_serial
    visit = Visit.begin([study], name, SIMULATED, folder, seed, "simulated", listener.truth, serial)
    visit.writer.is_synced = False
    # Once a large block has been freed, the C library keeps the sounds' memory from one trial to the next.
    np.empty(KEPT_BYTES, np.uint8)
    with contextlib.closing(visit):
        presenter = Presenter(output, box, visit.clock_s)
        visit.log_session(gate, presenter, None, None)
        return conduct(visit, gate, presenter, trials, [box.observe])


def conduct(
    visit: Visit,
    gate: Gate,
    presenter: Presenter,
    trials: int | None = None,
    observers: Sequence[Observer] = (),
    show_progress: bool = True,
    rest_every_s: float | None = None,
) -> tuple[Path, list[Result]]:
    observers = [*observers, _warn_of_pauses, _passing_on_notices(visit)]
    with contextlib.ExitStack() as stack:
        stack.enter_context(on_interrupt(presenter.request_stop))
        if show_progress:
            observers.append(stack.enter_context(_trial_progress(visit, trials)))
        results = TrialLoop(visit, gate, presenter, observers, rest_every_s).run(trials)
    return visit.writer.path, results


def _to_resume(history: History, study: Study | Battery, resume: bool | Path | str) -> KnownLog | None:
    if isinstance(resume, bool):
        return history.to_resume(study.name) if resume else None
    if isinstance(resume, Path):
        if not (identity := Identity.of_file(resume)):
            raise InputError(f"{resume} is no hearsteer log, or it is cut off or damaged within its header.")
        resume = identity.id
    return history.resumable(history.log_with_id(resume))


def _cap_warning(binding: Cap, own: Cap | None, is_borrowed: bool) -> str:
    if is_borrowed:
        return (
            f"A cap of {binding.db_spl:g} dB SPL holds, which was given in another data folder or for an ID "
            "that looks like this one. If that was another person, give this listener a cap of their own."
        )
    if binding == own:
        return f"This listener's cap of {binding.db_spl:g} dB SPL, given earlier, still holds."
    return (
        f"A cap of {binding.db_spl:g} dB SPL holds, from a log that may be this listener's: "
        "one of another booth, or one whose annotations are unclear."
    )


def _limit_warning(limit: Limited, log: Path) -> str:
    return (
        f"This listener found a sound too loud, so none exceeds {limit.cap_db_spl:.0f} dB SPL for 24 hours. "
        f"If that was a slip, run: hearsteer annotate {shlex.quote(str(log))} --part {limit.part + 1} "
        f"--exclude-trials {limit.trial} --reason slip"
    )


def _warn_of_pauses(record: Record) -> None:
    if isinstance(record, Paused):
        logger.warning(f"Paused ({record.reason}). {record.detail}".strip())


def _passing_on_notices(visit: Visit) -> Observer:
    told = [len(part.run.procedure.notices) for part in visit.parts]

    def observe(record: Record) -> None:
        for index, part in enumerate(visit.parts):
            for notice in part.run.procedure.notices[told[index] :]:
                logger.warning(notice)
                told[index] += 1

    return observe


@contextlib.contextmanager
def _trial_progress(visit: Visit, trials: int | None) -> Iterator[Observer]:
    planned = [part.run.planned_trials for part in visit.parts]
    limits = [limit for limit in (trials, sum(filter(None, planned)) if all(planned) else None) if limit]
    with progress(label="Trials", total=min(limits, default=None), done=visit.answered) as bar:

        def observe(record: Record) -> None:
            if isinstance(record, Outcome) and record.void is None:
                bar.update()

        yield observe
