"""The frameworks by name, and their results as one table."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from hearsteer.audiograms.collection import PTA4_HZ, Audiograms, Ears, pta4
from hearsteer.io.wording import count_of, some_names
from hearsteer.profiles.assignment import INSUFFICIENT_CODE, UNIDENTIFIED_CODE, Assignment
from hearsteer.profiles.choices import Choices
from hearsteer.profiles.rule_based.bounds import PossibleEars, with_no_response
from hearsteer.profiles.rule_based.rules import our_rules, read_rules
from hearsteer.profiles.rule_based.standard import bisgaard, extend_who
from runner.errors import InputError, suggest

RULES = ("baseline", "bisgaard", "who", "warhics", "audiometric", "general", "bear")
FITTED = ("hearing4all", "bear-archetypes")
Assigned = dict[str, tuple[Ears, Assignment]]


def assign_all(audiograms: Audiograms, frameworks: str | Sequence[str], choices: Choices) -> Assigned:
    rules = our_rules() | (read_rules(Path(choices.cutoffs)) if choices.cutoffs else {})
    by_rule = list(dict.fromkeys([*RULES, *rules]))
    groups = {"rules": by_rule, "all": [*by_rule, "hearing4all"]}
    wanted = [frameworks] if isinstance(frameworks, str) else frameworks
    names = list(dict.fromkeys(name for word in wanted for name in groups.get(word.lower(), [word.lower()])))
    if not names:
        raise InputError("No framework was named.")
    for name in set(names) - {*by_rule, *FITTED}:
        raise InputError(f"There is no framework '{name}'. {suggest(name, [*by_rule, *FITTED, *groups])}")
    if (choices.model or choices.save) and ("hearing4all" not in names or (choices.model and choices.save)):
        raise InputError("A model is either saved or applied, and only for the framework 'hearing4all'.")

    def classify(name: str, ears: Ears) -> Assignment:
        found = rules[name].assign(ears) if name in rules else bisgaard(ears)
        return (
            extend_who(found, ears, choices.who_complete, choices.who_unilateral) if name == "who" else found
        )

    usual, assigned = PossibleEars(audiograms, choices.ear or "better"), {}
    for name in names:
        ears = usual.ears
        if name in by_rule:
            assignment = usual.assign(partial(classify, name))
        elif name == "hearing4all":
            from hearsteer.profiles.fitted.hearing4all import hearing4all

            ends = PossibleEars(audiograms, choices.ear or "worse")
            ears, assignment = ends.ears, hearing4all(ends, choices)
        else:
            from hearsteer.profiles.fitted.archetypes import bear_archetypes
            from hearsteer.profiles.fitted.unheard import with_likely_thresholds

            ears = with_likely_thresholds(audiograms).ears(choices.ear or "better")
            assignment = bear_archetypes(ears, audiograms, choices)
        assigned[name] = ears, assignment
    return assigned


def assignment_table(assigned: Assigned) -> dict[str, Sequence]:
    """One framework after another."""
    parts = [_columns(ears, assignment) for ears, assignment in assigned.values()]
    columns: dict[str, list] = {name: [] for part in parts for name in part}
    for part in parts:
        for name, values in columns.items():
            values += part.get(name) or [None] * len(part["listener"])
    if not any(columns["date"]):
        del columns["date"]
    return dict(columns)


def _columns(ears: Ears, assignment: Assignment) -> dict[str, list]:
    frequencies = assignment.frequencies_hz
    is_bound = (ears.no_response_at(PTA4_HZ) | ears.at_floor_at(PTA4_HZ)).any(1)
    return {
        "listener": ears.listeners,
        "date": ears.dates,
        "ear": ears.names,
        "framework": [assignment.title] * len(ears),
        "profile": assignment.profiles.tolist(),
        "status": [assignment.status] * len(ears),
        "pta4": np.where(is_bound, np.nan, pta4(ears.at(PTA4_HZ))).tolist(),
        "no_response": with_no_response(assignment, ears).tolist(),
        "untested_hz": _untested(np.isnan(ears.at(frequencies)), frequencies),
        **{name: values.tolist() for name, values in assignment.extras.items()},
    }


def _untested(lacking: np.ndarray, frequencies: Sequence[float]) -> list[str]:
    packed = np.packbits(lacking, 1)
    _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
    texts = [" ".join(f"{hz:g}" for hz in np.compress(lacking[row], frequencies)) for row in first]
    return np.array(texts, object)[pattern].tolist()


def cautions(assigned: Assigned) -> list[str]:
    """What a reader of the profiles should know, framework by framework."""
    lines = []
    for ears, assignment in assigned.values():
        classed = assignment.codes != INSUFFICIENT_CODE
        lacking = np.isnan(ears.at(assignment.frequencies_hz))[classed]
        untested = ", ".join(f"{hz:g}" for hz in np.compress(lacking.any(0), assignment.frequencies_hz))
        counts = {
            "could not be classed for lack of data": (~classed).sum(),
            f"had untested frequencies ({untested} Hz), so the others were used": lacking.any(1).sum(),
            "got no single profile, since a threshold lies somewhere beyond the levels tested": (
                assignment.codes < UNIDENTIFIED_CODE
            ).sum(),
        }
        said = "; ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        if said:
            lines.append(f"{assignment.title}: of {count_of(len(ears), 'ear')}, {said}.")
        lines += [f"{assignment.title}: {remark}" for remark in assignment.remarks]
    return lines + (_lone_ears(ears.audiograms) if ears.by_hearing else [])


def pooled_visits(audiograms: Audiograms) -> list[str]:
    """For whatever shows counts or means, which could pass for those of people."""
    if (people := len(set(audiograms.listeners))) == len(audiograms):
        return []
    return [
        f"The counts pool {len(audiograms):,} visits of {count_of(people, 'listener')}. "
        "To count each listener once, choose a visit with --visit or --where."
    ]


def _lone_ears(audiograms: Audiograms) -> list[str]:
    """Among people with two ears, since the other ear may be the better."""
    tested = np.isfinite(audiograms.levels["air"][:, :2]).any(-1)
    lone = np.flatnonzero(tested.sum(1) == 1).tolist()
    if not lone or not tested.any(0).all():
        return []
    whose = some_names(audiograms.listeners[row] for row in lone)
    return [f"Only one ear was tested, which counts as both the better and the worse: {whose}."]
