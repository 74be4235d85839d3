"""The one trial loop: procedure → stimulus → gate → output → response → log → procedure."""

from collections.abc import Callable, Sequence

from calibration import RATE_HZ, Gate
from runner.errors import DeviceLost
from runner.log.records import Outcome, Presented, Record, Result
from runner.presenter import Presenter, Stopped
from runner.trial import Trial
from runner.visit import Part, Visit

LEAD_IN_S = 0.75  # before the first trial, and after a rest
MOST_VOIDS_IN_A_ROW = 10

Observer = Callable[[Record], None]


class TrialLoop:
    """Observers see each record once it is on the disk. They must return quickly."""

    def __init__(
        self, visit: Visit, gate: Gate, presenter: Presenter, observers: Sequence[Observer] = ()
    ) -> None:
        self.visit, self.gate, self.presenter, self.observers = visit, gate, presenter, observers
        self._next_start_s = presenter.now() + LEAD_IN_S

    def run(self, most_trials: int | None = None) -> list[Result]:
        """Measure until the visit ends, the log holds that many answers, or a stop is requested."""
        results = []
        for part in self.visit.unfinished_parts():
            try:
                reason = self._run_part(part, most_trials)
            except Stopped:
                reason = "stopped by the operator"
            except DeviceLost:
                self._conclude(part, "device lost")
                raise
            results.append(self._conclude(part, reason))
            if not results[-1].finished:
                break
        return results

    def _run_part(self, part: Part, most_trials: int | None) -> str:
        block, voids = None, 0
        while (trial := part.procedure.next()) is not None:
            if most_trials is not None and self.visit.answered >= most_trials:
                return "trial limit"
            if block not in (None, trial.block) and (rest_s := part.study.rest_before_s(trial.block)):
                self.presenter.rest(rest_s)
                self._next_start_s = self.presenter.now() + LEAD_IN_S
            block = trial.block
            voids = voids + 1 if self._present(part, trial).void else 0
            if voids == MOST_VOIDS_IN_A_ROW:
                raise DeviceLost(
                    f"The sound dropped out in {voids} trials in a row. Is the machine too busy?"
                )
        return str(part.procedure.stop_reason)

    def _present(self, part: Part, trial: Trial) -> Outcome:
        task = part.study.task
        presentation = part.study.present(trial, self.visit.seed, part.index, part.attempt)
        sound = self.gate.admit(presentation.sound_pa)
        presented = Presented(
            part=part.index,
            trial=trial,
            attempt=part.attempt,
            target=presentation.question.target,
            scheduled_s=self._next_start_s,
            duration_s=len(sound.samples) / RATE_HZ,
            short_term_db_spl=sound.short_term_db_spl,
            peak_db_spl=sound.peak_db_spl,
        )
        self._log(presented)
        try:
            outcome = self.presenter.present(presented, presentation, sound, task.feedback)
        except (Stopped, DeviceLost) as error:
            self.presenter.output.stop()
            reason = "stopped" if isinstance(error, Stopped) else "device lost"
            self._log(Outcome(presented=presented, onset_s=self.presenter.onset_s, void=reason))
            raise
        self._log(outcome)
        part.apply(outcome)
        self._next_start_s = (outcome.response_s or self.presenter.now()) + task.pause_s
        return outcome

    def _conclude(self, part: Part, reason: str) -> Result:
        finished = part.procedure.stop_reason is not None
        result = Result(
            part=part.index, finished=finished, stop_reason=reason, estimates=part.procedure.estimates()
        )
        self._log(result)
        return result

    def _log(self, record: Record) -> None:
        self.visit.writer.append(record)
        for observer in self.observers:
            observer(record)
