"""The protocol of a procedure, which chooses the trials and does nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self

import msgspec
import numpy as np

from runner.errors import InputError
from runner.inference.direct.tracks import TrackResult
from runner.inference.observer import guess_rate
from runner.inference.people.absence_watch import AbsenceWatch, Watch
from runner.schema import Scalar, Section
from runner.study.design import Design
from runner.trial import Answer, AnsweredTrial, Condition, Response, Trial

# Gives the random numbers for a purpose, and for any numbers that tell its draws apart.
Random = Callable[..., np.random.RandomState]


class Procedure(Protocol):
    """Chooses the trials. A lab's own is a class with these two methods, named as "file.py:Class".

    Its constructor is handed what it names: the keys of [procedure], `study`, and `rng`, a
    `numpy.random.RandomState`. It does no I/O, and draws from nothing else.

    Examples
    --------
    >>> class Descending:
    ...     def __init__(self, study, start_level: float):
    ...         self.condition, self.level = study.conditions[0], start_level
    ...
    ...     def next(self):
    ...         return hearsteer.Trial(condition=self.condition, level=self.level) if self.level else "done"
    ...
    ...     def record(self, trial, response):
    ...         self.level -= 1
    """

    def next(self) -> Trial | str:
        """The trial to present, or the reason to stop."""

    def record(self, trial: Trial, response: Response) -> None:
        """Take in a response. When a run is resumed, `trial` is the logged one."""


class BaseProcedure(ABC):
    """What the booth may ask of a running procedure beside its trials, with the usual answers."""

    @abstractmethod
    def next(self) -> Trial | str: ...

    @abstractmethod
    def record(self, trial: Trial, response: Response) -> None: ...

    def heed(self, trial: Trial, answer: Answer | None) -> None:  # noqa: B027 (most have no use for it)
        """Take in the answer to a void trial. It enters no estimate, but a "too loud" is still obeyed."""

    @property
    def planned_trials(self) -> int | None:
        """The most trials that it will ask for, if that is known."""
        return None

    @property
    def expected_length(self) -> tuple[int, int] | None:
        """The trials and blocks that it will probably have had at its end, if it can tell."""
        return (self.planned_trials, 1) if self.planned_trials else None

    @property
    def cap_db_spl(self) -> float | None:
        """A cap that the responses so far put on every later sound of the visit."""
        return None

    @property
    def notices(self) -> list[str]:
        """What the operator should be told at once. The list only grows."""
        return []

    @property
    def changeover(self) -> str | None:
        """How the listener must be fitted for the next trial, if not with both earphones."""
        return None


class ProcedureSettings(Section, frozen=True, kw_only=True):
    """The keys of a study's [procedure], and what others need to know of the trials that it chooses."""

    kind: str

    estimator: ClassVar[str] = "curves"  # unless the study has a [model], or names its own
    needs_table: ClassVar[bool] = False
    run_columns: ClassVar[tuple[str, ...]] = ()  # the names that `run_cells` may give
    added_fields: ClassVar[tuple[str, ...]] = ()  # numbers that it adds to some trials' conditions
    uses_audiogram: ClassVar[bool] = False  # whether the booth sets `study.audiogram`
    shows_width: ClassVar[bool] = True  # whether its levels spread enough to rule out a flat curve

    @property
    def starts_from_audiogram(self) -> bool:
        """Whether its levels follow that audiogram."""
        return self.uses_audiogram

    @property
    def uses_results(self) -> tuple[str, ...]:
        """The studies whose estimates the booth puts into `study.earlier`, if the listener has them."""
        return ()

    def resolve(self, study: Design, is_too_loud: Callable[[Design, Condition, float], bool]) -> Design:
        """The study with any levels that it picks for this listener in `resolved`."""
        return study

    def starting_within(self, study: Design) -> Self:
        """These settings with a mere starting point moved into the levels that a cap has left."""
        return self

    def fit_to_booth(self, study: Design, is_too_loud: Callable[[Condition, float], bool]) -> Self:
        """These settings with any limits of their own that the booth and the caps set."""
        return self

    def run_cells(self, study: Design, condition: Condition) -> dict[str, Scalar]:
        """What the booth or an earlier result set for that condition, and a fit of an export needs."""
        return {}

    def as_it_ran(self, study: Design, rows: Sequence[tuple[Condition, Mapping[str, object]]]) -> Design:
        """The study, with what the `run_columns` of an export's rows say."""
        return study

    def start(self, study: Design, random: Random) -> BaseProcedure:
        """A procedure that has seen no trial yet."""
        raise InputError(f"The procedure '{self.kind}' cannot be started.")

    def check(self, study: Design) -> None:
        """Refuse a study that it cannot run."""

    def watch(self, study: Design) -> Watch:
        """What finds the stretches in which a listener did not listen, unless a model's fit does."""
        return AbsenceWatch(study.task.alternatives, study.levels.sign)

    def ending(self, study: Design, stop_reason: str, bounds: Collection[str]) -> str:
        """The reason to log, once the fit has shown which estimates are only bounds."""
        return stop_reason

    def as_table(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)

    @property
    def fixed_levels(self) -> tuple[float, ...]:
        """The levels that it plays, if they do not depend on the answers."""
        return ()

    def proportion_at_threshold(self, study: Design) -> float:
        """The proportion correct that it aims at: by default, halfway from guessing to certainty."""
        return (1 + guess_rate(study.task.alternatives)) / 2

    def tracks(self, study: Design, trials: Sequence[AnsweredTrial]) -> tuple[TrackResult, ...]:
        """The tracks that one run's trials form, if it has any."""
        return ()

    def measured_among(self, reversals: Sequence[float]) -> list[float]:
        """Those of a track's reversals that its threshold is the mean of."""
        return []

    def repetitions(self, study: Design, trials: Sequence[AnsweredTrial]) -> list[list[AnsweredTrial]]:
        """One run's trials, in stretches that each measure every condition."""
        return [list(trials)]

    def methods(self, study: Design) -> str:
        """A sentence or two for a paper's methods."""
        return f"Levels were set by the {self.kind} procedure of the study '{study.name}'."
