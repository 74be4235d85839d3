"""What every task offers. Its defaults are those of a question that one press answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from calibration import RATE_HZ
from runner.boxes.base import Cue, Phase
from runner.errors import InputError
from runner.schema import Scalar, Seconds, Section
from runner.trial import Answer, Press, Response, Trial

ANSWER_S = 0.75  # what a listener is taken to need, when booth time is planned or simulated

Interval = Annotated[float, msgspec.Meta(ge=0.001, le=10)]
Timeout = Annotated[float, msgspec.Meta(gt=0, le=600)]


@dataclass(frozen=True)
class Presentation:
    """One trial's sound, and the answer that it takes. Times are in seconds from its onset.

    Attributes
    ----------
    sound_pa : ndarray
        Shaped (frames, 2), in pascals at 48 kHz, left ear first.
    target : int, float, str or None
        The right answer, if there is one.
    intervals_s : tuple of (float, float)
        The start and end of each interval that is marked for the listener.
    opens_s : float or None
        When presses begin to count. None means at the end of the sound.
    deadline_s : float or None
        When the answer times out, if ever.
    wait_s : float
        The silence before the onset, after the last trial's pause.
    words, word_buttons : tuple
        A sentence's words, and the button of each.
    grid : tuple of tuple of str
        The words to choose from, slot by slot.
    channels : dict of str to ndarray
        What plays in any named channel beside the ears, such as "bone" or "trigger".
    values : dict
        What the stimulus has logged of its own.

    Examples
    --------
    >>> presentation = hearsteer.load_study("gap-detection").start(seed=1).presentation()
    >>> presentation.sound_pa.shape, len(presentation.intervals_s)
    ((100800, 2), 3)
    """

    sound_pa: NDArray[np.float32]
    target: Answer | None = None
    intervals_s: tuple[tuple[float, float], ...] = ()
    opens_s: float | None = None
    deadline_s: float | None = None
    wait_s: float = 0.0
    words: tuple[str, ...] = ()
    word_buttons: tuple[int, ...] = ()
    grid: tuple[tuple[str, ...], ...] = ()
    channels: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    values: dict[str, Scalar] = field(default_factory=dict)

    @property
    def duration_s(self) -> float:
        """The sound's length in seconds."""
        return len(self.sound_pa) / RATE_HZ

    @property
    def answer_from_s(self) -> float:
        """When presses begin to count, in seconds."""
        return self.duration_s if self.opens_s is None else self.opens_s


@dataclass(frozen=True)
class Sentence:
    """One drawn from a study's speech material."""

    frames: int
    labels: list[int]  # which word of each slot
    grid: tuple[tuple[str, ...], ...]


class Sounds(Protocol):
    """What a task makes one trial's sound from. The log's seed makes all of it again.

    Examples
    --------
    >>> def one_interval(sounds: hearsteer.Sounds) -> hearsteer.Presentation:
    ...     return hearsteer.Presentation(sounds.interval(0.5, is_target=True))
    """

    @property
    def rng(self) -> np.random.RandomState:
        """For the task's own draws, such as the target's interval."""

    def interval(self, duration_s: float, is_target: bool, **values: object) -> NDArray[np.float32]:
        """One interval of the study's stimulus, shaped (frames, 2), in pascals. It is handed any `values`."""

    def sentence(self) -> Sentence:
        """Draw the sentence that later intervals play."""


@dataclass(frozen=True)
class RandomWait:
    """The timing of a sound that nothing announces."""

    shortest_s: float
    longest_s: float
    deadline_s: float  # from the onset
    trial_s: float


class Task(Section, frozen=True, kw_only=True):
    """What is played when, and what counts as an answer. Its fields are the keys of a study's [task].

    A lab's own task is a subclass with `buttons` and `present`. It is named as "file.py:Class".

    Attributes
    ----------
    kind : str
        Its name in the study.
    pause_s : float
        From the press to the next trial, in seconds.

    Examples
    --------
    >>> class Rating(hearsteer.Task):
    ...     categories: int = 5
    ...
    ...     @property
    ...     def buttons(self):
    ...         return tuple(range(1, self.categories + 1))
    ...
    ...     def present(self, trial, sounds):
    ...         return hearsteer.Presentation(sounds.interval(0.5, is_target=True))
    """

    kind: str
    pause_s: Seconds = 0.5

    # Keys that set only the pace, so that runs which differ in them measure the same.
    pace_keys: ClassVar[tuple[str, ...]] = ("pause_s", "timeout_s", "feedback")
    has_target: ClassVar[bool] = True  # False spares a script's `record` the making of the sound
    reads_answers: ClassVar[bool] = False  # whether a fit needs more than right and wrong
    keeps_early_presses: ClassVar[bool] = False  # whether those during a marked interval count
    procedures: ClassVar[tuple[str, ...]] = ()  # which of the general ones can run it, if not all
    stimulus_values: ClassVar[tuple[str, ...]] = ()  # the names that it hands to the stimulus

    @property
    def buttons(self) -> tuple[int, ...]:
        """Those that answer."""
        raise InputError(f"The task '{self.kind}' must say which `buttons` answer it.")

    def present(self, trial: Trial, sounds: Sounds) -> Presentation:
        """Lay out the trial's sound."""
        raise InputError(f"The task '{self.kind}' needs a method `present`.")

    @property
    def alternatives(self) -> int:
        """How many answers a guess chooses among, or 1 if there is no forced choice."""
        return 1

    @property
    def buttons_are_intervals(self) -> bool:
        """Whether each button stands for the interval with its number."""
        return False

    @property
    def trial_s(self) -> float:
        """Booth time in seconds: the sound, a typical answer and the pause."""
        return 1 + ANSWER_S + self.pause_s

    @property
    def gives_feedback(self) -> bool:
        """Whether the listener is shown "right" or "wrong"."""
        return False

    @property
    def catch_probability(self) -> float:
        """Of a trial without the signal, which the procedure never sees."""
        return 0.0

    @property
    def random_wait(self) -> RandomWait | None:
        """Set if nothing announces the sound. Silence is then an answer, and an early press a false alarm."""
        return None

    @property
    def speech_material(self) -> str | None:
        """The name or the folder of the sentences that it plays, if any."""
        return None

    @property
    def condition_fields(self) -> tuple[str, ...]:
        """The fields of the conditions that it reads, and that no stimulus need take."""
        return ()

    def estimator(self, has_fixed_levels: bool) -> str:
        """The built-in one for its answers, where neither the study nor the procedure has its own."""
        return "curves"

    @property
    def wording(self) -> str:
        """Which of the screen's texts it takes."""
        return "buttons"

    @property
    def layout(self) -> str:
        """How the screen sets out the buttons: "row", "scale", "grid" or "keypad"."""
        return "row"

    @property
    def labels(self) -> tuple[str, ...]:
        """What the buttons stand for, in their order, if the study names that."""
        return ()

    def label(self, answer: Answer | None) -> str:
        """What that answer stands for, or nothing."""
        labelled: dict[Answer | None, str] = dict(zip(self.buttons, self.labels, strict=False))
        return labelled.get(answer, "")

    @property
    def editing_buttons(self) -> tuple[int, ...]:
        """Those that type, correct and confirm an answer, if it is built from several presses."""
        return ()

    def entry(self, presses: Sequence[Press]) -> str:
        """What the listener is shown of an answer that these presses have begun."""
        return ""

    @property
    def question(self) -> str:
        """For a display of one line, such as the terminal."""
        return f"Press {' or '.join(map(str, self.buttons))}."

    def cue(self, presentation: Presentation, phase: Phase, marked: int | None = None) -> Cue | None:
        """What the listener sees in that phase of the trial. None leaves the display as it is."""
        if phase == "before":
            return None
        intervals = len(presentation.intervals_s)
        return Cue(
            phase,
            intervals,
            self.buttons,
            marked,
            self.wording,
            question=self.question,
            editing=self.editing_buttons,
            entry=self.entry([]),
        )

    def score(self, presentation: Presentation, presses: Sequence[Press]) -> tuple[Response, float] | None:
        """The response that these presses give and its time, or None if they give none yet.

        The presses are those since the answer opened. Until a time that is still to come, more are taken.
        """
        for press in presses:
            if press.button in self.buttons:
                return self.response(presentation.target, answer=press.button), press.time_s
        return None

    def check_answer(self, answer: Answer) -> None:
        """Refuse what a script cannot record. Change it if `score` gives answers that are no buttons."""
        if answer not in self.buttons:
            raise InputError(f"The answer must be one of {list(self.buttons)}, and not {answer!r}.")

    def false_alarms(self, presses: Sequence[Press]) -> int:
        """How many of a trial's presses answered no sound."""
        return 0

    def response(
        self, target: Answer | None, answer: Answer | None = None, correct: bool | None = None
    ) -> Response:
        """The response for an answer, or for a script's word on whether it was correct."""
        if correct is None and target is not None:
            correct = answer == target
        return Response(answer=answer, correct=correct)

    def sentence_response(self, words_correct: int, words: int) -> Response:
        """The response for a sentence with that many words right."""
        raise InputError(f"The task '{self.kind}' plays no sentences, so it takes no words.")

    def completed(self, response: Response, target: Answer | None) -> Response:
        """Add to a logged response what follows from its answer and the target."""
        return response

    def from_cell(self, cell: Answer) -> Answer:
        """The answer or target that a table's cell stands for."""
        return cell

    def with_timing(
        self, response: Response, presses_s: Sequence[float], rng: Callable[[], np.random.RandomState]
    ) -> Response:
        """Add to a logged response what the times of its presses say. `rng` repeats the task's draws."""
        return response

    def next_start_s(self, end_s: float, response_s: float) -> float:
        """When the next trial begins, given the end of this sound and the time of its answer or timeout."""
        return max(response_s, end_s) + self.pause_s

    def presses_for(
        self,
        response: Response,
        target: Answer | None,
        word_buttons: Sequence[int],
        rng: np.random.RandomState,
    ) -> list[int]:
        """The buttons with which a simulated listener gives that response."""
        answer = response.answer
        if answer is None and response.correct:
            answer = target
        if answer is not None:
            return [int(answer)]
        others = [button for button in self.buttons if button != target]
        return [int(rng.choice(others))] if others else []

    def describe_answer(self, response: Response) -> str:
        """In a word or two, for the console."""
        return "none" if response.answer is None else str(response.answer)

    def methods(self) -> str:
        """A sentence for a paper's methods."""
        return ""

    def as_table(self) -> dict[str, Any]:
        """Its keys with the defaults resolved, as a log stores them."""
        return msgspec.to_builtins(self)
