"""A study: its design, the procedure that chooses its trials, and the estimator of what they mean."""

import importlib
import numbers
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import msgspec

from runner.audiogram import Audiogram
from runner.errors import InputError, suggest
from runner.plugins import Plugin, is_built_in
from runner.randomness import random_for
from runner.schema import convert
from runner.study.audibility import suited
from runner.study.design import Design
from runner.study.estimator import Estimator, SimulatedListener
from runner.study.labels import Labels, built_in_labels
from runner.study.own_procedure import OwnProcedureSettings
from runner.study.procedure import ProcedureSettings
from runner.study.run import Run
from runner.study.without_code import EstimatorWithoutCode, TaskWithoutCode
from runner.tasks import TASKS
from runner.tasks.base import Task
from runner.tasks.comparison import Comparison

T = TypeVar("T")


class Study(Design, frozen=True, kw_only=True):
    """What is played, what is asked, how the trials are chosen, and what the answers mean.

    `load_study` makes one. Its attributes are the sections of its file.

    Attributes
    ----------
    name : str
    conditions : list of dict
    levels : Levels
        With `lowest`, `highest`, `step`, `unit` and `scale`.
    task : Task
    estimator : Estimator

    Examples
    --------
    >>> study = hearsteer.load_study("binaural")
    >>> len(study.conditions), study.levels.unit
    (7, 'dB SNR')
    """

    procedure: ProcedureSettings

    def __reduce__(self) -> tuple[object, ...]:
        """Only the settings travel to another process, which keeps what it derives from them."""
        # Without a folder, as from a log, it has no files to compare, and a lab's code cannot be loaded.
        code = None if self.folder is None else tuple(self.code_sha256.items())
        return _revive, (msgspec.msgpack.encode(self.as_table()), self.folder, code)

    def start(
        self, seed: int = 0, part: int = 0, audiogram: Mapping[str, Mapping[float, float]] | None = None
    ) -> Run:
        """Begin a run.

        Parameters
        ----------
        seed : int
            Gives the order of the trials, the targets and the noise.
        part : int
            The study's place in a visit, from 0. Each part draws its own.
        audiogram : dict, optional
            The listener's thresholds in dB HL, by ear and frequency in Hz, for a study that starts from them.

        Returns
        -------
        Run
        """
        if not isinstance(seed, numbers.Integral) or seed < 0:
            raise InputError(f"The seed must be a whole number, 0 or more, and not {seed!r}.")
        if audiogram is not None:
            given = msgspec.structs.replace(self, audiogram=_given_audiogram(audiogram))
            return suited(given).start(seed, part)
        return Run(self, self.procedure, self.estimator, int(seed), part)

    @cached_property
    def estimator(self) -> Estimator:
        """The study's own, or else that of its [model], or else the one that suits its procedure."""
        own_code = (self.task.kind, self.own_estimator or "")
        if self.folder is None and not all(map(is_built_in, own_code)):
            return EstimatorWithoutCode(self, self.procedure)
        if self.own_estimator:
            return _own_class(self.own_estimator, self.folder, Estimator)(self, self.procedure)
        name = "model" if self.model_settings else self.procedure.estimator
        if name == ProcedureSettings.estimator:
            name = self.task.estimator(bool(self.procedure.fixed_levels))
        return _ours("estimators")[name](self, self.procedure)

    @cached_property
    def labels(self) -> Labels:
        """The words that reports use for its estimates and conditions."""
        subjects = [self.stimulus.function, self.model_settings.function if self.model_settings else ""]
        named = {self.label(condition): condition for condition in self.conditions}
        is_diotic = self.stimulus.function == "tone_in_noise" and "rho" not in self.conditions[0]
        rho = self.stimulus.settings.get("rho", 1 if is_diotic else "ρ")
        quantities, settings = self.estimator.quantities(), self.stimulus.settings
        return Labels(built_in_labels(subjects), self.own_labels, quantities, named, rho, settings)

    def simulated_listener(self, seed: int = 0, index: int = 0) -> SimulatedListener:
        """The listener with that index among those of that seed."""
        return self.estimator.simulated_listener(random_for(seed, "listener", index))

    @cached_property
    def code_sha256(self) -> dict[str, str]:
        """Of each file of code or sound that it names."""
        own = [name for name in (self.task.kind, self.procedure.kind, self.own_estimator) if name]
        plugins = self.plugins + [Plugin.load(name, "", self.folder) for name in own if not is_built_in(name)]
        sounds = {f"sound:{name}": sound.sha256 for name, sound in self.sounds.items()}
        return {plugin.reference: plugin.sha256 for plugin in plugins} | sounds

    def as_table(self) -> dict[str, Any]:
        """All of its settings with the defaults resolved, as a log stores them."""
        table = msgspec.to_builtins(self) | {
            "task": self.task.as_table(),
            "procedure": self.procedure.as_table(),
        }
        del table["folder"]
        if self.own_estimator is None:
            del table["estimator"]
        if not self.own_labels:
            del table["labels"]
        return table

    def with_code_from(self, folder: str | None) -> "Study":
        """The same study, with a lab's own files looked for in that folder."""
        return study_from_table(self.as_table(), folder, self.name)

    def check(self) -> None:
        """Refuse a study whose sections do not fit together. This loads its code."""
        super().check()
        self._check_task_suits()
        self.procedure.check(self)
        if self.own_estimator and is_built_in(self.own_estimator):
            raise InputError('estimator: name your own as "file.py:Class", or leave the key out.')
        self.estimator.quantities()

    def _check_task_suits(self) -> None:
        """A procedure or a model that goes by right and wrong would take all other answers for wrong."""
        task, procedure = self.task, self.procedure
        marks_target = self.trigger is not None and self.trigger.at == "target"
        if (
            marks_target
            and isinstance(task, Comparison)
            and task.intervals > 1
            and not task.buttons_are_intervals
        ):
            raise InputError(f"trigger.at: the task '{task.kind}' has no target interval. Use 'intervals'.")
        if task.procedures and self.model_settings:
            raise InputError(f"model: the task '{task.kind}' cannot have one.")
        is_general = is_built_in(procedure.kind) and procedure.estimator == ProcedureSettings.estimator
        if task.procedures and is_general and procedure.kind not in task.procedures:
            raise InputError(f"procedure.kind: the task '{task.kind}' needs {' or '.join(task.procedures)}.")


def study_from_table(table: Mapping[str, Any], folder: str | None, source: object) -> Study:
    """Without a folder it can load no code but ours. `source` names the table in errors."""
    # What each of these holds depends on its kind, so they are read by themselves.
    sections = {name: table[name] for name in ("task", "procedure") if isinstance(table.get(name), dict)}
    bare = {name: {"kind": ""} for name in sections}
    study = convert({**table, **bare, "folder": folder}, Study, source)
    task = _task(sections["task"], folder, source)
    return msgspec.structs.replace(study, task=task, procedure=_procedure(sections["procedure"], source))


def _given_audiogram(levels: Mapping[str, Mapping[float, float]]) -> Audiogram:
    try:
        points = [
            {"ear": ear, "frequency_hz": float(hz), "level_db_hl": float(level)}
            for ear, by_frequency in levels.items()
            for hz, level in by_frequency.items()
        ]
    except (AttributeError, TypeError, ValueError):
        raise InputError('Give the audiogram as in {"right": {500: 30}, "left": {500: 25}}.') from None
    for point in points:
        if not (20 <= point["frequency_hz"] <= 20_000 and -20 <= point["level_db_hl"] <= 130):  # type: ignore[operator]
            raise InputError(
                "The audiogram needs frequencies from 20 to 20,000 Hz, and levels from -20 to 130 dB HL."
            )
    return convert({"method": "given", "points": points}, Audiogram, "The audiogram")


def _task(table: dict[str, Any], folder: str | None, source: object) -> Task:
    kind = str(table.get("kind", ""))
    if is_built_in(kind):
        return convert(table, _known(kind, TASKS, "task", source), source, "task")
    if folder is None:
        return TaskWithoutCode(kind=kind, keys=table)
    return convert(table, _own_class(kind, folder, Task), source, "task")


def _procedure(table: dict[str, Any], source: object) -> ProcedureSettings:
    kind = str(table.get("kind", ""))
    if is_built_in(kind):
        return convert(table, _known(kind, _ours("procedures"), "procedure", source), source, "procedure")
    return OwnProcedureSettings(kind=kind, keys={key: table[key] for key in table if key != "kind"})


def _ours(package: str) -> dict[str, Any]:
    """Built-in procedures and estimators build on this package, so they are found by name, as a lab's are."""
    return importlib.import_module(f"runner.{package}").BUILT_IN


def _known(kind: str, known: Mapping[str, T], section: str, source: object) -> T:
    if kind not in known:
        raise InputError(f"{source}: {section}.kind: '{kind}' is not known. {suggest(kind, known)}")
    return known[kind]


def _own_class(reference: str, folder: str | None, base: type) -> Any:
    found = Plugin.load(reference, "", folder).function
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"'{reference}' must be a subclass of hearsteer.{base.__name__}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"'{reference}' needs a method `{missing[0]}`.")
    return found


@lru_cache(maxsize=4)
def _revive(table: bytes, folder: str | None, code_sha256: tuple[tuple[str, str], ...] | None) -> Study:
    study = study_from_table(msgspec.msgpack.decode(table), folder, "A study")
    if code_sha256 is not None and study.code_sha256 != dict(code_sha256):
        raise InputError(
            f"A worker has other code for '{study.name}'. Give all machines the same files and release."
        )
    return study
