"""A study: what is played, what is asked, how stimuli are chosen, and which model explains the answers."""

import itertools
import math
from functools import cached_property, lru_cache
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from calibration import RATE_HZ
from rtcore.table import ModelTable
from runner import models, stimuli
from runner.errors import InputError, suggest
from runner.inference.listener_model import ListenerModel, load_model
from runner.inference.parameters import ModelSettings
from runner.inference.table_store import table_for
from runner.plugins import Plugin
from runner.procedures import Procedure, ProcedureSettings
from runner.randomness import random_for
from runner.schema import Count, Positive, Scalar, Section
from runner.stimuli import StimulusSettings
from runner.tasks import Presentation, Task
from runner.trial import Condition, Trial

MOST_LEVELS = 1_000
MOST_CONDITIONS = 1_000


class Levels(Section, frozen=True, kw_only=True):
    """What a procedure may vary. A higher level must be easier."""

    lowest: float = msgspec.field(name="from")
    highest: float = msgspec.field(name="to")
    step: Positive
    unit: str = "dB"

    def __post_init__(self) -> None:
        steps = (self.highest - self.lowest) / self.step
        if not 1 <= steps < MOST_LEVELS:
            raise ValueError(f"'from' must be below 'to', by 1 to {MOST_LEVELS - 1} steps")
        if abs(steps - round(steps)) > 1e-6:
            raise ValueError(f"steps of {self.step:g} from {self.lowest:g} do not end at {self.highest:g}")

    def values(self) -> NDArray:
        count = round((self.highest - self.lowest) / self.step) + 1
        return np.linspace(self.lowest, self.highest, count).round(10)


class Rests(Section, frozen=True, kw_only=True):
    every_blocks: Count
    duration_s: Annotated[float, msgspec.Meta(gt=0, le=3600)]


class Study(Section, frozen=True, kw_only=True, dict=True):
    format: Literal[1] = 1
    name: Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]{0,63}$")]
    description: str = ""
    practice: bool = False
    cap_db_spl: Annotated[float, msgspec.Meta(ge=0, le=120)] | None = None  # can only lower the booth's
    task: Task
    stimulus: StimulusSettings
    levels: Levels
    # Each table stands for all combinations of the values that it lists.
    condition_sets: tuple[dict[str, Scalar | list[Scalar]], ...] = msgspec.field(
        name="conditions", default_factory=lambda: ({},)
    )
    procedure: ProcedureSettings
    rests: Rests | None = None
    model_settings: ModelSettings | None = msgspec.field(name="model", default=None)
    # Where a lab's own code is looked for. Only `load_study` sets it.
    folder: str | None = None

    def __reduce__(self) -> tuple:
        """Only the settings travel to another process, which keeps what it derives from them."""
        return _revive, (msgspec.msgpack.encode(self), tuple(plugin.sha256 for plugin in self.plugins))

    def start(self, seed: int = 0, part: int = 0) -> Procedure:
        """A procedure that has seen no trial yet."""
        return self.procedure.start(self, seed, part)

    @cached_property
    def conditions(self) -> list[Condition]:
        found: list[Condition] = []
        for fields in self.condition_sets:
            choices = [value if isinstance(value, list) else [value] for value in fields.values()]
            if not 0 < math.prod(map(len, choices)) <= MOST_CONDITIONS - len(found):
                raise InputError(
                    f"conditions: a study needs 1 to {MOST_CONDITIONS} of them, and no empty list."
                )
            if fields.keys() != self.condition_sets[0].keys():
                raise InputError("conditions: every [[conditions]] table must name the same fields.")
            combinations = (dict(zip(fields, values, strict=True)) for values in itertools.product(*choices))
            found += [condition for condition in combinations if condition not in found]
        if not found:
            raise InputError("conditions: the list is empty.")
        return found

    @cached_property
    def stimulus_function(self) -> Plugin:
        return Plugin(self.stimulus.function, stimuli.__name__, self.folder)

    @cached_property
    def model(self) -> ListenerModel:
        if self.model_settings is None:
            raise InputError(f"The study '{self.name}' has no [model] section, which this needs.")
        function = load_model(self.model_settings, self.folder)
        return ListenerModel(self.model_settings, function, self.stimulus.settings, self.task.alternatives)

    @cached_property
    def table(self) -> ModelTable:
        return table_for(self.model, self.conditions, self.levels.values())

    @property
    def plugins(self) -> list[Plugin]:
        return [self.stimulus_function, *([self.model.function] if self.model_settings else [])]

    def rest_before_s(self, block: int) -> float:
        if self.rests and block > 1 and (block - 1) % self.rests.every_blocks == 0:
            return self.rests.duration_s
        return 0.0

    def booth_s(self, trials: int, blocks: int) -> float:
        """The time that a typical listener needs for them, with every rest taken in full."""
        rests_s = max(blocks - 1, 0) // self.rests.every_blocks * self.rests.duration_s if self.rests else 0
        return trials * self.task.trial_s + rests_s

    def present(self, trial: Trial, seed: int, part: int = 0, attempt: int = 0) -> Presentation:
        """The trial's sound and question. The same arguments always give the same."""
        rng = random_for(seed, "stimulus", part, trial.number, attempt)
        values = {
            **self.stimulus.settings,
            **trial.condition,
            "level": trial.level,
            "rate_hz": RATE_HZ,
            "rng": rng,
        }

        def make_interval(frames: int, is_target: bool) -> NDArray:
            sound = np.asarray(self.stimulus_function(**values, frames=frames, is_target=is_target))
            if sound.shape != (frames, 2) or sound.dtype.kind != "f":
                raise InputError(
                    f"The stimulus '{self.stimulus.function}' must return floats of shape ({frames}, 2), "
                    f"not {sound.dtype} of shape {sound.shape}."
                )
            return sound

        return self.task.present(make_interval, random_for(seed, "target", part, trial.number, attempt))

    def check(self) -> None:
        """Refuse a study whose sections do not fit together. This loads its functions."""
        fields, settings = set(self.conditions[0]), set(self.stimulus.settings)
        parameters = set(self.model.parameters) if self.model_settings else set()
        names = [*fields, *settings, *parameters, *(stimuli.PROVIDED | models.PROVIDED)]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(
                f"'{twice[0]}' has two meanings. Conditions, settings and parameters need names of their own."
            )
        wanted = {name for plugin in self.plugins for name in plugin.arguments}
        if unused := sorted((fields | settings | parameters) - wanted):
            raise InputError(
                f"no stimulus or model here takes '{unused[0]}'. {suggest(unused[0], sorted(wanted))}"
            )
        self.stimulus_function.check_given(fields | settings | stimuli.PROVIDED)
        if self.model_settings:
            self.model.function.check_given(fields | settings | parameters | models.PROVIDED)
        self.procedure.check(self)


@lru_cache(maxsize=4)
def _revive(settings: bytes, code_sha256: tuple[str, ...]) -> Study:
    study = msgspec.msgpack.decode(settings, type=Study)
    if tuple(plugin.sha256 for plugin in study.plugins) != code_sha256:
        raise InputError(
            f"A worker has other code for '{study.name}'. Give all machines the same files and release."
        )
    return study
