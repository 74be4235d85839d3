"""Tells the web server what the booth is doing, from what the trial loop has at hand anyway."""

import logging
import math
import os
from collections import deque
from typing import TYPE_CHECKING

import msgspec

from hearsteer.booth.console.link import Link
from hearsteer.booth.console.messages import Answer, Health, Order, Part, Run, Status, Wording
from hearsteer.booth.console.screen_watch import LOST_SCREEN, NO_SCREEN, STALLED_SCREEN
from runner.log.records import FAMILIARISATION, Outcome, Presented, Record, Result
from runner.study.study import Study
from runner.visit.replay import answered_trial

if TYPE_CHECKING:
    from hearsteer.booth.queue.server import Server

LAST_ANSWERS = 40
MOST_CHARACTERS = 200


def wording_of(study: Study) -> Wording:
    return Wording(
        study.task.wording,
        msgspec.to_builtins(study.screen),
        buttons_are_intervals=study.task.buttons_are_intervals,
        is_unannounced=study.task.random_wait is not None,
        layout=study.task.layout,
        labels=study.task.labels,
    )


class Reporter(logging.Handler):
    """As a handler, it picks up the warnings that arise while a job is prepared or measured."""

    def __init__(self, link: Link, server: "Server") -> None:
        super().__init__()
        self.link, self.server = link, server
        self.truth: dict[str, float] = {}
        self._run: Run | None = None
        self._begin()
        link.on_order, link.on_fault = self._obey, self.report

    def _begin(self) -> None:
        self._answers: deque[Answer] = deque(maxlen=LAST_ANSWERS)
        self._notes: deque[str] = deque(maxlen=5)
        self._presented: Presented | None = None
        self._ended: str | None = None
        self._outcomes = self._dropouts = 0
        self._uncounted: Outcome | None = None

    def _obey(self, order: Order) -> None:
        {"start": self.server.start, "pause": self.server.pause, "stop": self.server.stop}[order]()

    def emit(self, record: logging.LogRecord) -> None:
        # The daily check has a line of its own, and a pause its own state.
        text, job = record.getMessage(), self.server.job
        if job and self.server.status.state in ("preparing", "measuring") and "daily check" not in text:
            self._notes.append(f"{job.listener}: {text}")  # it stays in view while the next listener waits

    def on_status(self, status: object) -> None:
        self.link.screens.follow(self.server.status.state)
        if self.server.status.state == "preparing":
            self._begin()
        self.report()

    def observe(self, record: Record) -> None:
        # The procedure learns of an outcome only after its observers.
        self._uncounted = record if isinstance(record, Outcome) and record.void is None else None
        if isinstance(record, Presented):
            self._presented = record
        elif isinstance(record, Outcome):
            self._outcomes += 1
            self._dropouts += record.void == "dropout"
            self._answers.append(self._answer(record))
        elif isinstance(record, Result):
            self._outcomes += 1
            self._ended = record.stop_reason
            if record.finished and self.server.visit and record.part + 1 < len(self.server.visit.parts):
                self._answers.clear()
        self.report()

    def report(self) -> None:
        status = self.server.status
        self._run = self._current_run() or self._run
        self.link.send(Status(status.state, status.job, status.detail, self._run, self._health()))

    def _current_run(self) -> Run | None:
        visit, gate, job = self.server.visit, self.server.gate, self.server.job
        if not (visit and gate and job):
            return None
        unfinished = [part.index for part in visit.unfinished_parts()]
        current = visit.parts[unfinished[0] if unfinished else -1]
        parts = [
            Part(
                name=part.study.name,
                unit=part.study.levels.unit,
                wording=wording_of(part.study) if part is current else Wording(),
                folder=part.study.folder,
                planned=part.run.planned_trials,
                answered=part.run.answered + (self._uncounted is not None and part is current),
                finished=part.index not in unfinished,
                expected=part.run.procedure.expected_length if part.run.planned_trials else None,
            )
            for part in visit.parts
        ]
        presented = self._presented
        return Run(
            listener=job.listener,
            name=f"{visit.battery.name}, visit {visit.battery.visit}"
            if visit.battery
            else current.study.name,
            log=os.path.relpath(visit.writer.path, self.server.queue.data),
            parts=parts,
            part=current.index,
            outcomes=self._outcomes,
            answers=list(self._answers),
            dose=gate.dose,
            level_db_spl=presented.short_term_db_spl
            if presented and presented.short_term_db_spl > -math.inf
            else None,
            cap_db_spl=gate.cap_for(current.study.cap_db_spl),
            sentence=list(zip(presented.word_buttons, presented.words, strict=True) if presented else ()),
            truth=self.truth,
            ended=self._ended,
        )

    def _answer(self, outcome: Outcome) -> Answer:
        trial = outcome.presented.trial
        assert self.server.visit
        study = self.server.visit.parts[outcome.presented.part].study
        answer = study.task.describe_answer(answered_trial(outcome, study, self.server.visit.seed).response)
        condition = study.label(trial.condition) and study.labels.condition(trial.condition)[:MOST_CHARACTERS]
        level = None if trial.catch else trial.level
        void = "warm-up" if outcome.void == FAMILIARISATION else outcome.void
        return Answer(trial.number, condition, level, answer, outcome.correct, trial.counted, void)

    def _health(self) -> tuple[Health, ...]:
        status, buttons, fault = self.server.status, self.link.buttons, self.link.fault
        if (
            status.state == "paused"
            and not fault
            and status.detail not in ("operator", "no answer", NO_SCREEN, LOST_SCREEN, STALLED_SCREEN)
        ):
            sound = Health("Sound", "bad", status.detail)
        elif status.state not in ("measuring", "paused"):
            sound = Health("Sound", "idle", "Opens for each test")
        elif self._dropouts:
            sound = Health("Sound", "warning", f"Trials repeated after a dropout: {self._dropouts}")
        else:
            sound = Health("Sound", "good", "No dropouts")
        box = [Health("Buttons", "bad" if fault else "good", fault or buttons.description)] if buttons else []
        return sound, *box, *(Health("Note", "warning", note) for note in self._notes)
