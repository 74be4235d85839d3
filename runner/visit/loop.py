"""The one trial loop: procedure → stimulus → gate → output → response → log → procedure."""

import logging
from collections.abc import Callable, Sequence

import msgspec

from calibration import CalibrationError, DoseReached, Gate, TooLoud, UnsafeSound
from runner.audio import DriverStuck
from runner.errors import DeviceLost, InputError
from runner.log.records import (
    CHANGEOVER,
    FAMILIARISATION,
    SKIPPED,
    Continued,
    Limited,
    Outcome,
    Paused,
    Prepared,
    Presented,
    Record,
    Result,
)
from runner.log.writer import LogFailed, has_room
from runner.study.estimator import Fit
from runner.study.versions import sound_digest
from runner.trial import Trial
from runner.visit.background import RunningBackground, admitted_loop
from runner.visit.barriers import barrier
from runner.visit.earlier import sources_of, with_results
from runner.visit.preflight import describe_level, fit_to_booth, is_too_loud
from runner.visit.presenter import ListenerSilent, OperatorPause, Presenter, Stopped
from runner.visit.visit import Part, Visit, new_run

LEAD_IN_S = 0.75  # before the first trial, and after a rest or a pause
MOST_VOIDS_IN_A_ROW = 10
LONG_BREAK_S = 600.0
FAMILIARISATION_TRIALS = 2
OFFERED_REST_S = 120.0
LEAST_CHANGEOVER_S = 5.0  # a press before then is a late answer to the last tone
TOO_LOUD = "too loud"


class Changeover(Exception):
    """The operator has to move an earphone or the vibrator."""


# What cuts a trial short: the reason for its void, and for the pause that follows.
INTERRUPTIONS = {
    Stopped: "stopped",
    OperatorPause: "operator",
    ListenerSilent: "no answer",
    DeviceLost: "device lost",
    Changeover: CHANGEOVER,
}

Observer = Callable[[Record], None]


class TrialLoop:
    """Observers see each record once it is on the disk. They must return quickly.

    With `rest_every_s`, a listener whom the study has given no rest for that long is offered one.
    """

    def __init__(
        self,
        visit: Visit,
        gate: Gate,
        presenter: Presenter,
        observers: Sequence[Observer] = (),
        rest_every_s: float | None = None,
    ) -> None:
        self.visit, self.gate, self.presenter, self.observers = visit, gate, presenter, observers
        self.rest_every_s = rest_every_s or float("inf")
        self._familiarisations_due = 0
        self._fitted: str | None = None  # the last changeover
        self._too_loud: TooLoud | None = None  # the gate's last refusal
        self._next_start_s = self._rested_s = 0.0
        self._background = RunningBackground(gate, presenter, self._log)
        self._opening_cap_db_spl = gate.cap_db_spl
        self._lower_cap()
        self._after_break(visit.break_s)

    def run(self, most_trials: int | None = None) -> list[Result]:
        """Measure until the visit ends, the log holds that many answers, or a stop is requested."""
        results: list[Result] = []
        battery = self.visit.battery
        for part in self.visit.unfinished_parts():
            if battery and (found := barrier(battery, self.visit.results)):
                results.append(self._conclude(part, f"{SKIPPED}: {found.reason}", skipped=True))
                continue
            try:
                if refusal := self._prepare(part):
                    logging.getLogger("hearsteer").warning(refusal)
                    results.append(self._conclude(part, f"{SKIPPED}: {refusal}", skipped=True))
                    continue
                reason = self._run_part(part, most_trials, battery.rest_s if battery and results else 0)
            except Stopped as stop:
                reason = str(stop)
            except DoseReached:
                reason = "daily dose reached"
            except UnsafeSound:
                self._conclude(part, "unsafe sound")
                raise
            finally:
                self._background.end()
            results.append(self._conclude(part, reason))
            if not results[-1].finished:
                break
        return results

    def _prepare(self, part: Part) -> str | None:
        """Shape a part that has not begun by what is known by now. Returns why it cannot run, if so."""
        is_lowered = self.gate.cap_db_spl < self._opening_cap_db_spl
        has_begun = part.is_prepared or part.run.answered or part.run.procedure.cap_db_spl is not None
        if has_begun or not (is_lowered or sources_of(part.study)):
            return None
        try:
            study, sources = with_results(
                part.study, self.visit.finished, self.gate.calibration, self.visit.is_simulated
            )
            if not (is_lowered or sources or study.relative_to):
                return None
            study = fit_to_booth(study, self.gate)
        except DoseReached:
            raise
        except (InputError, CalibrationError) as error:
            return str(error)
        for _ in range(2):  # as with the header, damage to one costs nothing
            self._log(Prepared(part=part.index, study=study.as_table(), sources=sources))
        part.begin_with(study)
        return None

    def _lower_cap(self) -> None:
        caps = [self.visit.cap_db_spl, self.visit.new_cap_db_spl()]
        caps += [part.run.procedure.cap_db_spl for part in self.visit.parts]
        lowest = min((cap for cap in caps if cap is not None), default=self.gate.cap_db_spl)
        if lowest < self.gate.cap_db_spl:
            self.gate.cap_db_spl = lowest
            self._background.end()  # it has to pass the gate again

    def _run_part(self, part: Part, most_trials: int | None, first_rest_s: float) -> str:
        block, voids = None, 0
        while (trial := part.run.next()) is not None:
            if most_trials is not None and self.visit.answered >= most_trials:
                return "trial limit"
            if not has_room(self.visit.writer.path):
                return "disk full"
            if block is None:
                rest_s = first_rest_s
            else:
                rest_s = part.study.rest_before_s(trial.block) if trial.block != block else 0
            block = trial.block
            try:
                self._change_over(part.run.procedure.changeover)
                self._rest(rest_s)
                void = self._present(part, trial).void
            except (Stopped, LogFailed):
                raise
            except (OperatorPause, ListenerSilent, DeviceLost) as cause:
                self._pause(cause)
                continue
            voids = voids + 1 if void not in (None, FAMILIARISATION) else 0
            if voids == MOST_VOIDS_IN_A_ROW:
                if void == TOO_LOUD:
                    self._refuse_unless_at_cap(part, trial)
                    return "not reached"
                self._conclude(part, "device lost")
                raise DeviceLost(
                    f"The sound dropped out in {voids} trials in a row. Is the machine too busy?"
                )
        return str(part.run.stop_reason)

    def _refuse_unless_at_cap(self, part: Part, trial: Trial) -> None:
        """Levels that were cut to fit a lowered cap may just miss it in other draws. All else is a fault."""
        study = part.study
        lowered = self.gate.cap_for(study.cap_db_spl) < self.gate.calibration.cap_db_spl
        if part.run.procedure.cap_db_spl is not None:  # its own answers have lowered it
            return
        is_over = lowered and is_too_loud(study, self.gate, trial.condition, trial.level)
        if lowered and part.run.answered and not is_over:
            return
        level = describe_level(study, trial.condition, trial.level)
        if is_over and self.gate.cap_db_spl < self._opening_cap_db_spl:
            raise TooLoud(
                f"'{study.name}' needs {level}, and that was not played. It is too loud for the listener's "
                f"cap of {self.gate.cap_db_spl:g} dB SPL, which was lowered during this run. "
                f"The answers so far are kept. Start {new_run(self.visit.battery)}, under the new cap."
            )
        raise TooLoud(f"'{study.name}' is too loud at {level}, and that was not played. {self._too_loud}")

    def _present(self, part: Part, trial: Trial) -> Outcome:
        self._lower_cap()  # one may have been given in a rest or a pause
        task = part.study.task
        # Without a right answer there is no easy trial, and an adjustment would seem not to respond.
        familiarising = self._familiarisations_due > 0 and part.run.answered > 0 and task.has_target
        trial = part.easier(trial) if familiarising else trial
        presentation = part.study.present(trial, self.visit.seed, part.index, part.attempt)
        presented = Presented(
            part=part.index,
            trial=trial,
            attempt=part.attempt,
            target=presentation.target,
            scheduled_s=self._next_start_s + presentation.wait_s,
            duration_s=0.0,
            short_term_db_spl=float("-inf"),
            peak_db_spl=float("-inf"),
            words=presentation.words,
            word_buttons=presentation.word_buttons,
            values=presentation.values,
        )
        try:
            loop = admitted_loop(part.study, self.gate, trial)
            sound = self.gate.admit(
                presentation.sound_pa,
                part.study.cap_db_spl,
                presentation.channels,
                loop.sound if loop else None,
            )
        except TooLoud as refusal:
            self._too_loud = refusal
            # The study's levels were tried beforehand, but one draw of a noise can be louder than another.
            return self._settle(part, Outcome(presented=presented, void=TOO_LOUD))
        needed_s = presentation.wait_s + max(presentation.duration_s, presentation.deadline_s or 0)
        start_s = self._background.play(part, loop, self._next_start_s, needed_s, sound.exposure_pa2s)
        scheduled_s = start_s + presentation.wait_s
        of_background_pa2s = self._background.spend_until(scheduled_s + presentation.duration_s)
        presented = msgspec.structs.replace(
            presented,
            scheduled_s=scheduled_s,
            duration_s=presentation.duration_s,
            short_term_db_spl=sound.short_term_db_spl,
            peak_db_spl=sound.peak_db_spl,
            exposure_pa2s=sound.exposure_pa2s + of_background_pa2s,
            sound_digest=sound_digest(presentation),
            background_digest=loop.digest if loop else (),
        )
        self._log(presented)
        self.gate.spend(sound)
        try:
            outcome = self.presenter.present(presented, presentation, sound, task)
        except tuple(INTERRUPTIONS) as cause:
            self.presenter.output.stop()
            onset_s, answer = self.presenter.onset_s, self.presenter.early_answer(presentation, task)
            self._settle(
                part, Outcome(presented=presented, onset_s=onset_s, answer=answer, void=_reason(cause))
            )
            raise
        if loop and outcome.void is None:
            outcome = _over_background(outcome, self._background.frame_at_onset(sound))
        if outcome.void is None:
            self._familiarisations_due = self._familiarisations_due - 1 if familiarising else 0
            if familiarising:
                outcome = msgspec.structs.replace(outcome, void=FAMILIARISATION, correct=None)
        # A detection can be answered while it still sounds.
        end_s = (outcome.onset_s or 0) + presented.duration_s
        self._next_start_s = task.next_start_s(end_s, outcome.response_s or self.presenter.now())
        return self._settle(part, outcome)

    def _settle(self, part: Part, outcome: Outcome) -> Outcome:
        self._log(outcome)
        before_db_spl = part.run.procedure.cap_db_spl
        part.apply(outcome)
        self._lower_cap()
        if (cap_db_spl := part.run.procedure.cap_db_spl) is not None and cap_db_spl != before_db_spl:
            number, time_s = outcome.presented.trial.number, self.presenter.now()
            self._log(Limited(part=part.index, trial=number, time_s=time_s, cap_db_spl=float(cap_db_spl)))
        return outcome

    def _change_over(self, wanted: str | None) -> None:
        if wanted != self._fitted:
            self._pause(
                Changeover(f"{wanted or 'Put both earphones on.'} Then the listener presses a button.")
            )
            self._fitted = wanted

    def _rest(self, duration_s: float) -> None:
        if not duration_s and self.presenter.now() - self._rested_s > self.rest_every_s:
            duration_s = OFFERED_REST_S
        if duration_s:
            self._background.end()
            self.presenter.rest(duration_s)
            self._after_break(0)

    def _pause(self, cause: Exception | None) -> None:
        """Wait until the cause has gone, and any other that arises meanwhile."""
        self._background.end()
        began_s, logged = self.presenter.now(), None
        changeover = cause if isinstance(cause, Changeover) else None  # which only a press can end

        def report(detail: str) -> None:
            nonlocal logged
            if logged != (reason, detail):
                logged = (reason, detail)
                self._log(Paused(time_s=self.presenter.now(), reason=reason, detail=detail))

        while cause is not None:
            reason = _reason(cause)
            report(str(cause))
            try:
                if isinstance(cause, DeviceLost):
                    self.presenter.wait_for_devices(report)
                elif isinstance(cause, OperatorPause):
                    self.presenter.wait_for_operator()
                else:
                    self.presenter.wait_for_listener(LEAST_CHANGEOVER_S if changeover else 0)
                    changeover = None
                cause = changeover
            except (LogFailed, DriverStuck):
                raise
            except (OperatorPause, DeviceLost) as other:
                cause = other
        self._log(Continued(time_s=self.presenter.now()))
        self._after_break(self.presenter.now() - began_s)

    def _after_break(self, duration_s: float) -> None:
        self.presenter.go_on()
        self._rested_s = self.presenter.now()
        self._next_start_s = self.presenter.now() + LEAD_IN_S
        if duration_s > LONG_BREAK_S:
            self._familiarisations_due = FAMILIARISATION_TRIALS

    def _conclude(self, part: Part, reason: str, skipped: bool = False) -> Result:
        run = part.run
        self._background.end()
        try:
            fit = run.fit()
        except InputError as error:  # the trials are on the disk, and can be fitted once that is mended
            logging.getLogger("hearsteer").warning(f"There are no estimates: {error}")
            fit = Fit()
        bounds = [name for name, item in fit.estimates.items() if item.is_bound]
        result = Result(
            part=part.index,
            finished=skipped or run.stop_reason is not None or reason == "not reached",
            stop_reason=part.study.procedure.ending(part.study, reason, bounds),
            estimates=fit.estimates,
            tracks=fit.tracks,
            audiogram=fit.audiogram,
            findings=fit.findings,
            quantities={name: run.estimator.quantity(name) for name in fit.estimates | fit.habits},
            method=fit.method,
            dropped=tuple(sorted(fit.dropped)),
            habits=fit.habits,
        )
        self.visit.results[part.index] = result
        self._log(result)
        return result

    def _log(self, record: Record) -> None:
        self.visit.writer.append(record)
        for observer in self.observers:
            observer(record)


def _over_background(outcome: Outcome, frame: int | None) -> Outcome:
    if frame is None:
        return msgspec.structs.replace(outcome, void="dropout", correct=None, words_correct=None)
    return msgspec.structs.replace(outcome, background_frame=frame)


def _reason(cause: Exception) -> str:
    return next(reason for kind, reason in INTERRUPTIONS.items() if isinstance(cause, kind))
