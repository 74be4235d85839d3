"""The method of constant stimuli: every listed level equally often, in random order."""

from typing import Annotated

import msgspec

from runner.procedures.base import WatchedProcedure
from runner.schema import Count
from runner.study.design import Design
from runner.study.procedure import ProcedureSettings, Random
from runner.trial import Response, Trial


class Constant(ProcedureSettings, frozen=True, kw_only=True):
    kind: str = "constant"
    levels: Annotated[tuple[float, ...], msgspec.Meta(min_length=1, max_length=100)]
    repeats: Count = 20
    interleaved: bool = False  # then a block is one round through all conditions, and not one condition

    def check(self, study: Design) -> None:
        study.levels.check_within("procedure.levels", *self.levels)

    @property
    def fixed_levels(self) -> tuple[float, ...]:
        return self.levels

    def methods(self, study: Design) -> str:
        levels = f"{', '.join(f'{level:g}' for level in self.levels)} {study.levels.unit}".strip()
        return f"Each level ({levels}) was presented {self.repeats} times in each condition, in random order."

    def start(self, study: Design, random: Random) -> "ConstantProcedure":
        return ConstantProcedure(study, self, random)


class ConstantProcedure(WatchedProcedure):
    """Each round holds every stimulus once, so a run that is cut short is still balanced."""

    def __init__(self, study: Design, settings: Constant, random: Random) -> None:
        super().__init__(study, settings)
        self.settings, self.random = settings, random

    @property
    def planned_trials(self) -> int:
        return len(self.study.conditions) * len(self.settings.levels) * self.settings.repeats

    @property
    def stop_reason(self) -> str | None:
        return "all trials done" if self.answered >= self.planned_trials else None

    def _choose(self) -> Trial:
        conditions, levels = self.study.conditions, self.settings.levels
        size = len(levels) * (len(conditions) if self.settings.interleaved else 1)
        block, place = divmod(self.answered, size)
        stimulus = self.random("stimulus order", block).permutation(size)[place]
        condition, level = divmod(stimulus, len(levels))
        if not self.settings.interleaved:
            block //= self.settings.repeats
            order = self.random("condition order").permutation(len(conditions))
            condition = order[block]
        return Trial(block=block + 1, condition=conditions[condition], level=levels[level])

    def _apply(self, trial: Trial, response: Response) -> None:
        pass
