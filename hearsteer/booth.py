"""Puts a visit together from its parts, for `run` and `demo`."""

import contextlib
import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from calibration import Calibration, Gate
from runner.audio import Output
from runner.audio.silent import SilentOutput
from runner.audio.sound_card import SoundCard
from runner.boxes import Box, open_box
from runner.boxes.simulated import SimulatedBox
from runner.listeners import SimulatedListener
from runner.log.records import Kind, Outcome, Record, Result
from runner.loop import Observer, TrialLoop
from runner.presenter import Presenter
from runner.progress import progress
from runner.study import Study
from runner.visit import Visit, check_loudest, find_unfinished

logger = logging.getLogger("hearsteer")
SIMULATED = Calibration(device="silent", full_scale_sine_db_spl=110)


def measure(
    study: Study,
    listener: str,
    calibration: Calibration,
    box_name: str,
    folder: Path,
    *,
    trials: int | None = None,
    seed: int | None = None,
    resume: bool = False,
    kind: Kind = "measured",
) -> tuple[Path, list[Result]]:
    """A person at the sound card and a response box. Whatever can be refused is, before a log is made."""
    check_loudest(study, Gate(calibration))
    unfinished = find_unfinished(folder, listener, study) if resume else None
    study.start()  # any table is built before the stream has to keep time
    with (
        contextlib.closing(open_box(box_name)) as box,
        contextlib.closing(SoundCard(calibration.device)) as output,
    ):
        if unfinished:
            visit = Visit.resume([study], unfinished)
        else:
            visit = Visit.begin([study], listener, calibration, folder, seed, kind)
        for warning in visit.warnings:
            logger.warning(warning)
        # The keyboard draws on the terminal, where a progress bar would be in its way.
        return conduct(visit, calibration, output, box, trials, show_progress=box_name != "keyboard")


def measure_simulated(
    listener: SimulatedListener, folder: Path, seed: int, trials: int | None = None, name: str = "demo"
) -> tuple[Path, list[Result]]:
    """The same loop, gate and log, with a silent output."""
    output = SilentOutput()
    box = SimulatedBox(output, listener.choose_button)
    visit = Visit.begin([listener.study], name, SIMULATED, folder, seed, "simulated", listener.truth)
    return conduct(visit, SIMULATED, output, box, trials, [box.observe])


def conduct(
    visit: Visit,
    calibration: Calibration,
    output: Output,
    box: Box,
    trials: int | None = None,
    observers: Sequence[Observer] = (),
    show_progress: bool = True,
) -> tuple[Path, list[Result]]:
    presenter = Presenter(output, box, visit.clock_s)
    with contextlib.ExitStack() as stack:
        stack.callback(visit.close)
        stack.enter_context(_stopping_on_signals(presenter))
        if show_progress:
            observers = [*observers, stack.enter_context(_trial_progress(visit, trials))]
        visit.log_session(calibration, presenter)
        return visit.writer.path, TrialLoop(visit, Gate(calibration), presenter, observers).run(trials)


@contextlib.contextmanager
def _stopping_on_signals(presenter: Presenter) -> Iterator[None]:
    """Ctrl-C, or a closed terminal, fades the sound and ends the loop between two records."""
    wanted = (
        (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if threading.current_thread() is threading.main_thread()
        else ()
    )
    heeded = [number for number in wanted if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: presenter.request_stop()) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _trial_progress(visit: Visit, trials: int | None) -> Iterator[Observer]:
    planned = [part.procedure.planned_trials for part in visit.parts]
    limits = [limit for limit in (trials, sum(filter(None, planned)) if all(planned) else None) if limit]
    with progress(label="Trials", total=min(limits, default=None), done=visit.answered) as bar:

        def observe(record: Record) -> None:
            if isinstance(record, Outcome) and record.void is None:
                bar.update()

        yield observe
