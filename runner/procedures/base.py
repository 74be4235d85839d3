"""The book-keeping that our procedures share."""

from abc import abstractmethod

from runner.study.design import Design
from runner.study.procedure import BaseProcedure, ProcedureSettings
from runner.trial import AnsweredTrial, Response, Trial

STOPPED_LISTENING, STOPPED_FOR_A_WHILE = "stopped listening", "stopped listening for a while"


class CountingProcedure(BaseProcedure):
    """Keeps apart when to stop, what to choose, and what a response changes."""

    def __init__(self, study: Design) -> None:
        self.study = study
        self.answered = 0

    @property
    @abstractmethod
    def stop_reason(self) -> str | None: ...

    @abstractmethod
    def _choose(self) -> Trial: ...

    @abstractmethod
    def _apply(self, trial: Trial, response: Response) -> None: ...

    def next(self) -> Trial | str:
        return self.stop_reason or self._choose()

    def record(self, trial: Trial, response: Response) -> None:
        self._apply(trial, response)
        self.answered += 1


class WatchedProcedure(CountingProcedure):
    """Tells the operator of a listener who stops listening."""

    def __init__(self, study: Design, settings: ProcedureSettings) -> None:
        super().__init__(study)
        self.watch = settings.watch(study)
        self._absences = 0
        self._notices: list[str] = []

    @property
    def notices(self) -> list[str]:
        return self._notices

    @property
    def guessed(self) -> set[int]:
        """The places of the answers that the watch takes for guesses, counted from 0."""
        return {place for stretch in self.watch.stretches for place in stretch}

    def record(self, trial: Trial, response: Response) -> None:
        self.watch.add(AnsweredTrial(trial, response))
        super().record(trial, response)
        if len(self.watch.stretches) > self._absences:
            self._absences += 1
            self._notices.append(
                f"The listener seems to have stopped listening: by trial {trial.number or self.answered}, "
                "their answers have become guesses. Pause and speak to them."
            )
