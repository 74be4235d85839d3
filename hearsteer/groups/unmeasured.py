"""Parameters about which a group's answers say next to nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hearsteer.groups.observations import Observation
from hearsteer.groups.participants import Participants

MOST_OF_THE_RANGE = 0.75


def without_unmeasured(
    observations: Sequence[Observation], people: Participants
) -> tuple[list[Observation], list[str]]:
    """Such estimates all repeat the prior, so their mean would look precise. Also gives warnings."""
    shares: dict[tuple, list[float]] = {}

    def cell(item: Observation) -> tuple:
        return item.study, item.kind, item.name, tuple(item.condition.items()), people.group_of(item.listener)

    for item in observations:
        if item.parameter and item.estimate and item.is_usable:
            last = item.parameter.points - 1
            low, high = np.clip(item.parameter.steps([item.estimate.low, item.estimate.high]), 0, last)
            shares.setdefault(cell(item), []).append((high - low) / last)
    unmeasured = {key for key, own in shares.items() if np.median(own) > MOST_OF_THE_RANGE}
    marked, names = list(observations), dict[tuple, dict[str, None]]()
    for index, item in enumerate(observations):
        if item.parameter and cell(item) in unmeasured:
            marked[index] = replace(item, is_prior=True)
            where = f" ({item.labels.condition(item.condition)})" if item.condition else ""
            names.setdefault((item.study, people.group_of(item.listener)), {})[item.name + where] = None
    return marked, [
        f"{study}: the answers{f' of {group}' if group else ''} say too little about {', '.join(own)} "
        "for a mean. The listeners' estimates mostly repeat the prior."
        for (study, group), own in names.items()
    ]
