"""One listener's answers, in the terms of the study that they are fitted with."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass, field

from msgspec.structs import replace

from hearsteer.io.ids import id_key
from hearsteer.logs.annotated import AnnotatedLog
from runner.errors import InputError
from runner.schema import Scalar
from runner.study.estimator import Fit, Sitting
from runner.study.study import Study
from runner.trial import AnsweredTrial, Condition

LoggedRun = tuple[AnnotatedLog, int]  # a log, and one of its parts


@dataclass
class Gathered:
    study: Study
    sittings: list[Sitting] = field(default_factory=list)
    listeners: set[str] = field(default_factory=set)
    kinds: set[str] = field(default_factory=set)  # measured, simulated or uncalibrated
    runs: list[LoggedRun] = field(default_factory=list)  # of the sittings that come from logs

    @property
    def counted(self) -> list[AnsweredTrial]:
        return [item for sitting in self.sittings for item in sitting.counted]

    @property
    def logs(self) -> list[AnnotatedLog]:
        return list({log.path: log for log, _ in self.runs}.values())

    def fit(self) -> Fit:
        return self.study.estimator.fit(self.sittings)


def refuse_several(listeners: Collection[str]) -> None:
    if len(set(map(id_key, listeners))) > 1:
        names = ", ".join(sorted(listeners))
        raise InputError(f"These trials come from several listeners ({names}). Pick one with --listener.")


def refuse_several_kinds(kinds: Collection[str]) -> None:
    if len(kinds) > 1:
        names = " and ".join(sorted(kinds))
        raise InputError(f"Trials that are {names} cannot be pooled. Choose with --where kind=KIND.")


def usual_settings(study: Study) -> dict[str, Scalar]:
    """What the fit would be told of the task and the stimulus, unless a trial says otherwise."""
    wanted = study.model.function.arguments if study.model_settings else study.stimulus.settings
    settings = {name: value for name, value in study.stimulus.settings.items() if name in wanted}
    return settings | {"alternatives": study.task.alternatives}


def condition_for(study: Study, usual: dict[str, Scalar], known: dict[str, Scalar]) -> Condition:
    """From all that is `known` of a trial: the study's fields, and what differs from its `usual` settings."""
    differing = {name: known[name] for name, value in usual.items() if known.get(name, value) != value}
    if "alternatives" in differing and not study.model_settings:
        raise InputError(
            f"'{study.name}' has {usual['alternatives']} alternatives, and some of these trials have "
            f"{known['alternatives']:g}. Fit them with a study of their own."
        )
    condition = {name: known[name] for name in study.conditions[0]} | differing
    # The study's own spelling, since a table has 1.0 for 1.
    spelt = next((own for own in study.conditions if own == condition), condition)
    return spelt | {name: known[name] for name in study.procedure.added_fields if known.get(name) is not None}


def in_terms_of(study: Study, sitting: Sitting) -> Sitting:
    """A logged run's trials, with any settings that differ from the study's among their conditions."""
    usual, settings = usual_settings(study), sitting.study.stimulus.settings
    conditions: dict[tuple, Condition] = {}
    trials = []
    for item in sitting.trials:
        trial = item.trial
        if (key := tuple(trial.condition.items())) not in conditions:
            known = {**settings, **trial.condition, "alternatives": trial.alternatives}
            conditions[key] = condition_for(study, usual, known)
        trials.append(replace(item, trial=replace(trial, condition=conditions[key])))
    return dataclasses.replace(sitting, trials=trials)
