"""What a study plays and asks, and the model that explains the answers. Procedures choose among that."""

import contextlib
import itertools
import math
from functools import cached_property
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from calibration import RATE_HZ
from rtcore.table import ModelTable
from runner import models, stimuli
from runner.audiogram import Audiogram
from runner.errors import InputError, suggest
from runner.inference.estimates import Estimate
from runner.inference.model.listener_model import ListenerModel, load_model
from runner.inference.model.parameters import ModelSettings
from runner.inference.steering.table_store import TableStore
from runner.plugins import Plugin, is_built_in
from runner.schema import Count, Scalar, Section
from runner.speech_material import USUAL_WORDS, PreparedSpeech
from runner.stimuli import StimulusSettings
from runner.study import background as backgrounds
from runner.study import digit_files
from runner.study.background import BackgroundSettings, make_loop
from runner.study.labels import Label
from runner.study.levels import Levels
from runner.study.relative import Relative, relative_among
from runner.study.screen import Screen
from runner.study.sound_files import SoundFile, read_sounds
from runner.study.trial_sounds import TrialSounds, Trigger
from runner.tasks.base import Presentation, Task
from runner.trial import Condition, Trial, describe

MOST_CONDITIONS = 1_000
OF_SPEECH = {"sentence", "maskers"}  # what a stimulus is handed if the task plays sentences
OF_BACKGROUND = "background."  # before the name of one of its settings

Name = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]{0,63}$")]


class HearingLevel(Section, frozen=True, kw_only=True):
    """What dB HL means in one booth, for one condition."""

    zero_db_spl: float
    highest: float  # that the gate admits


class Suited(Section, frozen=True, kw_only=True):
    """What an audiogram has made of a tone in noise. The stimulus's settings hold the noise that plays."""

    usual_noise_db_spl: float
    quiet_db_spl: tuple[float, float]  # between which the tone's threshold in quiet lies


class Rests(Section, frozen=True, kw_only=True):
    every_blocks: Count
    duration_s: Annotated[float, msgspec.Meta(gt=0, le=3600)]


class Design(Section, frozen=True, kw_only=True, dict=True):
    """A study without its procedure."""

    format: Literal[1] = 1
    name: Name
    description: str = ""
    practice: bool = False
    cap_db_spl: Annotated[float, msgspec.Meta(ge=0, le=120)] | None = None  # can only lower the booth's
    follow_audiogram: bool = False  # whether a tone in noise is suited to the listener's thresholds
    task: Task
    stimulus: StimulusSettings
    background: BackgroundSettings | None = None
    trigger: Trigger | None = None
    levels: Levels
    # Each table stands for all combinations of the values that it lists.
    condition_sets: tuple[dict[str, Scalar | list[Scalar]], ...] = msgspec.field(
        name="conditions", default_factory=lambda: ({},)
    )
    rests: Rests | None = None
    screen: Screen = msgspec.field(default_factory=Screen)
    own_labels: dict[str, str | Label] = msgspec.field(name="labels", default_factory=dict)
    model_settings: ModelSettings | None = msgspec.field(name="model", default=None)
    own_estimator: str | None = msgspec.field(name="estimator", default=None)  # as "file.py:Class"
    # One for each condition, if the stimulus is in dB HL. The booth sets it, and the log keeps it.
    hearing_levels: tuple[HearingLevel, ...] = ()
    # The material of a task that plays sentences. The booth sets it, and the log keeps it.
    speech: PreparedSpeech | None = None
    # For each condition, its relative levels as numbers. The booth sets these three as a part begins.
    resolved: tuple[dict[str, float], ...] = ()
    audiogram: Audiogram | None = None  # the listener's latest, if the study uses it
    earlier: dict[str, dict[str, Estimate]] = {}  # noqa: RUF012 (their estimates in other studies)
    suited: Suited | None = None  # set with the audiogram, if the study follows it
    # Where a lab's own code is looked for. Only `load_study` sets it.
    folder: str | None = None

    @cached_property
    def conditions(self) -> list[Condition]:
        """Every combination of the values in [[conditions]]."""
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

    def condition_index(self, condition: Condition) -> int:
        """Its place among the conditions. A procedure may have added fields, such as a masker's level."""
        return self.conditions.index({name: condition.get(name) for name in self.conditions[0]})  # type: ignore[misc]

    def telling(self, condition: Condition) -> Condition:
        """Only the fields that tell the conditions apart: none if there is one condition."""
        return {
            name: value
            for name, value in condition.items()
            if any(other.get(name) != value for other in self.conditions)
        }

    def label(self, condition: Condition) -> str:
        """Those fields in words."""
        return describe(telling) if (telling := self.telling(condition)) else ""

    def estimate_name(self, quantity: str, condition: Condition) -> str:
        """Such as "threshold (ear left)"."""
        label = self.label(condition)
        return f"{quantity} ({label})" if label else quantity

    @property
    def in_db_hl(self) -> bool:
        """Whether the levels need the earphone's reference thresholds."""
        return "zero_hl_db_spl" in self.stimulus_function.arguments

    @property
    def words_per_sentence(self) -> int:
        """Of its speech material."""
        return len(self.speech.words) if self.speech else USUAL_WORDS

    def highest_level(self, condition: Condition) -> float:
        """The highest that may be played in that condition."""
        if self.hearing_levels:
            with contextlib.suppress(ValueError):  # a table may hold other conditions
                return self.hearing_levels[self.condition_index(condition)].highest
        return self.levels.highest

    def levels_in(self, condition: Condition) -> Levels:
        """Those that may be played in that condition."""
        highest = self.highest_level(condition)
        if highest >= self.levels.highest:
            return self.levels
        on_a_step = self.levels.values()[max(self.levels.index(highest), 1)]  # a table may hold any number
        return msgspec.structs.replace(self.levels, highest=float(on_a_step))

    def clip(self, level: float, condition: Condition) -> float:
        """The nearest level that may be played in that condition."""
        return min(max(level, self.levels.lowest), self.highest_level(condition))

    @cached_property
    def sounds(self) -> dict[str, SoundFile]:
        """The sound files that its settings and conditions name."""
        if not any("sounds" in function.arguments for function in self._sound_functions):
            return {}
        tables = (
            self.stimulus.settings,
            self.background.settings if self.background else {},
            *self.conditions,
        )
        sounds = read_sounds((value for table in tables for value in table.values()), self.folder)
        for source in {str(table[digit_files.SETTING]) for table in tables if digit_files.SETTING in table}:
            wanted = self.task.as_table().get("drawn_from", "")
            spoken = digit_files.read_digits(digit_files.folder_of(source, self.folder), wanted)
            sounds |= {f"{source}/{name}": sound for name, sound in spoken.items()}
        return sounds

    @cached_property
    def stimulus_function(self) -> Plugin:
        """The function that makes one interval."""
        return Plugin.load(self.stimulus.function, stimuli.__name__, self.folder)

    @cached_property
    def background_function(self) -> Plugin:
        assert self.background
        return Plugin.load(self.background.function, stimuli.__name__, self.folder)

    @property
    def _sound_functions(self) -> list[Plugin]:
        return [self.stimulus_function, *([self.background_function] if self.background else [])]

    @cached_property
    def model(self) -> ListenerModel:
        """The [model], bound to the task and the stimulus."""
        if self.model_settings is None:
            raise InputError(
                f"The study '{self.name}' has no [model] section, which this needs. "
                "`simulate` and `demo` work without one."
            )
        function = load_model(self.model_settings, self.folder)
        fixed = self.stimulus.settings | ({models.LEVEL_SIGN: -1} if self.levels.sign < 0 else {})
        return ListenerModel(
            self.model_settings, function, fixed, self.task.alternatives, self.conditions, self.folder
        )

    @cached_property
    def table_store(self) -> TableStore:
        """Knows whether steering starts on a grid, and has its tables."""
        return TableStore(self.model, self.conditions, self.levels.values())

    @property
    def table(self) -> ModelTable:
        """The model at every point of its grid, for steering."""
        return self.table_store.table

    @property
    def plugins(self) -> list[Plugin]:
        """The functions of the stimulus, the background, the model and its derived quantities."""
        if not self.model_settings:
            return list(self._sound_functions)
        derived = (plugin for plugin, _ in self.model.derivations.values())
        return [*self._sound_functions, self.model.function, *dict.fromkeys(derived)]

    def rest_before_s(self, block: int) -> float:
        """The rest that comes before that block, in seconds."""
        if self.rests and block > 1 and (block - 1) % self.rests.every_blocks == 0:
            return self.rests.duration_s
        return 0.0

    def booth_s(self, trials: int, blocks: int) -> float:
        """The seconds that a typical listener needs for them, with every rest taken in full."""
        rests_s = max(blocks - 1, 0) // self.rests.every_blocks * self.rests.duration_s if self.rests else 0
        return trials * self.task.trial_s + rests_s

    def present(self, trial: Trial, seed: int, part: int = 0, attempt: int = 0) -> Presentation:
        """The trial's sound, and the answer that it takes. The same arguments always give the same."""
        values, place = self._provided(trial), (seed, part, trial.number, attempt)
        sounds = TrialSounds(self.stimulus_function, self.stimulus, values, self.speech, place)
        presentation = sounds.present(self.task, trial)
        return self.trigger.added_to(presentation) if self.trigger else presentation

    def background_values(self, trial: Trial) -> dict[str, object]:
        """What the background asks for in that trial. It runs on for as long as these stay the same."""
        if self.background is None:
            return {}
        resolved = self._resolved(trial.condition)
        own = {
            name: resolved.get(OF_BACKGROUND + name, value)
            for name, value in self.background.settings.items()
        }
        values = self._provided(trial) | own | {"sounds": self._samples}
        return {name: values[name] for name in self.background_function.arguments if name in values}

    def background_loop(self, trial: Trial) -> NDArray[np.float32] | None:
        """What repeats in the background of that trial, in pascals, if anything."""
        if self.background is None:
            return None
        return make_loop(self.background_function, self.background_values(trial))

    def values_in(self, condition: Condition) -> dict[str, Scalar]:
        """The stimulus's settings and the condition's fields, with each relative level as a number."""
        values, resolved = self.stimulus.settings | condition, self._resolved(condition)
        return {name: resolved.get(name, value) for name, value in values.items()}

    def level_zero(self, condition: Condition) -> float:
        """What the level counts from: 0, unless it is relative to a result."""
        return self._resolved(condition).get("level", 0.0)

    def relative_levels(self, condition: Condition) -> dict[str, Relative]:
        """By the name of the setting or the field, and "level" for the level itself."""
        found = relative_among(self.stimulus.settings | condition)
        if self.background:
            found |= relative_among(self.background.settings, OF_BACKGROUND)
        if self.levels.relative_to:
            found["level"] = Relative.to(self.levels.relative_to)
        return found

    @cached_property
    def relative_to(self) -> set[str]:
        """The results that its levels count from: "audiogram", and the names of studies."""
        return {
            item.source for condition in self.conditions for item in self.relative_levels(condition).values()
        }

    def _resolved(self, condition: Condition) -> dict[str, float]:
        if self.resolved:
            return self.resolved[self.condition_index(condition)]
        # Outside a booth, as in a preview, such levels count from 0.
        relative = self.relative_levels(condition) if self.relative_to else {}
        return {name: item.above_db for name, item in relative.items()}

    @cached_property
    def _samples(self) -> dict[str, NDArray]:
        return {name: sound.samples for name, sound in self.sounds.items()}

    def _provided(self, trial: Trial) -> dict[str, object]:
        # Outside a booth, as in a preview, dB HL stands for dB SPL.
        zero_db_spl = 0.0
        if self.hearing_levels:
            zero_db_spl = self.hearing_levels[self.condition_index(trial.condition)].zero_db_spl
        return {
            **self.values_in(trial.condition),
            "level": trial.level + self.level_zero(trial.condition),
            "rate_hz": RATE_HZ,
            "sounds": self._samples,
            "zero_hl_db_spl": zero_db_spl,
        }

    def example_trial(self, condition: Condition, level: float) -> Trial:
        """A first trial with that condition and level."""
        return Trial(number=1, condition=condition, level=level, alternatives=self.task.alternatives)

    def check(self) -> None:
        """Refuse a study whose sections do not fit together. This loads its functions."""
        fields, settings = set(self.conditions[0]), set(self.stimulus.settings)
        parameters = set(self.model_settings.parameters) if self.model_settings else set()
        names = [*fields, *settings, *parameters, *(stimuli.PROVIDED | models.PROVIDED)]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(
                f"'{twice[0]}' has two meanings. Conditions, settings and parameters need names of their own."
            )
        wanted = {name for plugin in self.plugins for name in plugin.arguments}
        if unused := sorted((fields | settings | parameters) - wanted - set(self.task.condition_fields)):
            raise InputError(
                f"no stimulus or model here takes '{unused[0]}'. {suggest(unused[0], sorted(wanted))}"
            )
        of_speech = OF_SPEECH if self.task.speech_material else set()
        if not of_speech <= wanted:
            raise InputError(
                f"stimulus: a {self.task.kind} task needs one that plays a sentence, as matrix_sentence does."
            )
        if missing := sorted(set(self.task.stimulus_values) - wanted):
            raise InputError(f"stimulus: a {self.task.kind} task needs one that takes '{missing[0]}'.")
        of_task = of_speech | set(self.task.stimulus_values)
        self.stimulus_function.check_given(
            fields | settings | stimuli.PROVIDED | stimuli.ALSO_PROVIDED | of_task,
            "Write it in [stimulus.settings], or in [[conditions]] to vary it.",
        )
        for plugin in self.plugins:
            plugin.check_types(_as_numbers(self.stimulus.settings), "stimulus.settings")
            for condition in self.conditions:
                plugin.check_types(_as_numbers(condition), "conditions")
        self._check_sound(fields | settings)
        if self.model_settings:
            self.model.function.check_given(fields | settings | parameters | models.PROVIDED)
            for plugin, _ in self.model.derivations.values():
                plugin.check_given(fields | settings | parameters)
            self._check_model_unit()
            if self.model_settings.returns == "d_prime" and self.task.alternatives == 1:
                raise InputError("model.returns: without a forced choice, a model must return a probability.")
        if self.levels.sign < 0 and self.task.speech_material:
            raise InputError(
                "levels.easier: the level of a sentence test is the speech's, so higher is easier."
            )
        if self.in_db_hl and "frequency_hz" not in fields | settings:
            raise InputError("a stimulus in dB HL needs 'frequency_hz', as a setting or in the conditions.")
        _ = self.sounds, self.task.buttons

    def _check_model_unit(self) -> None:
        """A model says which unit it takes by its `level_unit`, or by that of its parameter `threshold`."""
        name, unit = self.model.settings.function, self.levels.unit
        function = getattr(self.model.function, "function", None)  # an array has none
        wanted = getattr(function, "level_unit", models.LEVEL_UNITS.get(name))
        if wanted is None and is_built_in(name) and "threshold" in self.model.settings.parameters:
            wanted = self.model.settings.parameters["threshold"].unit
        # "dB" stands for any reference.
        if wanted and wanted != unit and not ({wanted, unit} & {"dB"} and "dB" in wanted and "dB" in unit):
            raise InputError(
                f"model.function: '{name}' takes levels in {wanted}, and levels.unit is '{unit}'. Give the "
                f"levels in {wanted}, or use a model for {unit}, such as logistic."
            )

    def _check_sound(self, given: set[str]) -> None:
        """The parts that only some studies have: a whole trial, a background, and relative levels."""
        arguments = self.stimulus_function.arguments
        if (self.stimulus.before_s or self.stimulus.after_s) and "intervals_s" not in arguments:
            raise InputError("stimulus: 'before_s' and 'after_s' need a function that takes `intervals_s`.")
        if "are_targets" in arguments and "intervals_s" not in arguments and "are_targets" not in given:
            raise InputError("stimulus: a function that takes `are_targets` must also take `intervals_s`.")
        if self.background:
            function, own = self.background_function, self.background.settings
            function.check_known(own, "background.settings")
            function.check_given(given | own.keys() | backgrounds.PROVIDED)
            function.check_types(_as_numbers(own), "background.settings")
            if "zero_hl_db_spl" in function.arguments and not self.in_db_hl:
                raise InputError("background: it can be in dB HL only if the stimulus is.")
        if self.levels.relative_to and self.levels.scale == "log":
            raise InputError("levels.relative_to: such levels are in dB, so their scale is linear.")
        relative = {name for condition in self.conditions for name in self.relative_levels(condition)} - {
            "level"
        }
        if self.model_settings and (shared := sorted(relative & self.model.function.arguments.keys())):
            raise InputError(
                f"the model takes '{shared[0]}', so that must be a number, and the same for every listener."
            )


def _as_numbers(values: dict[str, Scalar]) -> dict[str, Scalar]:
    return values | {name: item.above_db for name, item in relative_among(values).items()}
