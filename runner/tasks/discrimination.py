"""Same/different and ABX. The listener need not know in what way the two sounds differ."""

from typing import ClassVar, Literal

from runner.tasks.base import Presentation, Sounds
from runner.tasks.comparison import Comparison
from runner.trial import Answer, Response, Trial

SAME, DIFFERENT = 1, 2


class Discrimination(Comparison, frozen=True, kw_only=True):
    # How the listener is taken to decide, which d' depends on (Macmillan and Creelman 2005).
    rule: Literal["differencing", "independent"] = "differencing"
    feedback: bool = True

    reads_answers: ClassVar[bool] = True

    @property
    def alternatives(self) -> int:
        return 2

    @property
    def gives_feedback(self) -> bool:
        return self.feedback

    @property
    def wording(self) -> str:
        return self.kind

    def estimator(self, has_fixed_levels: bool) -> str:
        return "sensitivity" if has_fixed_levels else super().estimator(has_fixed_levels)

    def response(
        self, target: Answer | None, answer: Answer | None = None, correct: bool | None = None
    ) -> Response:
        """Hits and false alarms need the answer, which follows from a known target."""
        if answer is None and target is not None:
            answer = next(button for button in self.buttons if (button == target) == correct)
        return super().response(target, answer, correct)


class SameDifferent(Discrimination, frozen=True, kw_only=True):
    kind: str = "same-different"

    @property
    def labels(self) -> tuple[str, ...]:
        return "same", "different"

    @property
    def question(self) -> str:
        return "Press 1 for same or 2 for different."

    def present(self, trial: Trial, sounds: Sounds) -> Presentation:
        """All four pairs are equally likely."""
        first, second = map(bool, sounds.rng.randint(2, size=2))
        return self._lay_out(sounds, [first, second], SAME if first == second else DIFFERENT)

    def describe_answer(self, response: Response) -> str:
        return self.label(response.answer)

    def methods(self) -> str:
        return "The listener said whether two sounds were the same; all four pairs were equally likely."


class Abx(Discrimination, frozen=True, kw_only=True):
    kind: str = "abx"

    @property
    def intervals(self) -> int:
        return 3

    @property
    def buttons_are_intervals(self) -> bool:
        return True

    @property
    def question(self) -> str:
        return "Was the last sound like the first or the second? Press 1 or 2."

    def present(self, trial: Trial, sounds: Sounds) -> Presentation:
        first, last = map(bool, sounds.rng.randint(2, size=2))
        return self._lay_out(sounds, [first, not first, last], 1 if last == first else 2)

    def methods(self) -> str:
        return "The task was ABX: the listener said which of two sounds, in random order, a third repeated."
