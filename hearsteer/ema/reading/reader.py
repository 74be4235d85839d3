"""From tables to a study's arrays: what is kept, what is left out, and what is refused."""

import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsteer.ema.reading.data import MOST_CELLS, MOST_GRADES, MOST_GROUPS, MOST_LEVELS, Data
from hearsteer.ema.reading.duplicates import drop_doubled_rows, drop_repeats, refuse_copies
from hearsteer.ema.reading.labels import Columns, Factor, listing
from hearsteer.ema.reading.participants import Roster, drop_nameless
from hearsteer.ema.reading.sources import read_source
from hearsteer.ema.settings import Settings
from hearsteer.io.categories import is_nominal
from hearsteer.io.stray_codes import stray_code
from runner.errors import InputError

logger = logging.getLogger("hearsteer")


def read_data(reports: Any, settings: Settings, people: Any = None) -> Data:
    """`people` has one row a participant, and supplies the groups and covariates that `reports` lacks."""
    people = settings.people if people is None else people
    skip = [Path(people)] if isinstance(people, str | Path) else []
    source = read_source(reports, settings, skip)
    doubled = drop_doubled_rows(source, settings)
    repeats = drop_repeats(source, settings)
    refuse_copies(source.tables, settings)
    left_out = {f"notes, such as {name}": len(source.notes) for name in source.notes[:1]}
    left_out["reports that an earlier file holds too"] = repeats
    left_out["reports that stand twice in one file"] = doubled
    left_out[f"summary rows, or rows without {settings.participant}"] = drop_nameless(
        source, settings.participant
    )
    columns = Columns(source, settings)
    columns.check_names()
    roster = Roster(columns, people, settings)
    names, person = roster.names, roster.person
    dimensions = [columns.categories(name) for name in settings.dimensions]
    rated = {
        factor.name: (factor, codes) for tied in settings.scales() for factor, codes in columns.grades(tied)
    }
    groupings = [roster.categories(name) for name in settings.groups]
    covariates, traits = roster.covariates()

    keep = np.ones(len(person), bool)
    required = {
        **{factor.name: codes >= 0 for factor, codes in dimensions},
        **{factor.name: codes[person] >= 0 for factor, codes in groupings},
        **{name: ~np.isnan(values[person]) for name, values in traits.items()},
    }
    for name, given in required.items():
        left_out[f"rows without {name}"] = int(np.sum(keep & ~given))
        keep &= given
    if not keep.any():
        raise InputError(f"No row has a value in each of {listing(required)}.")
    grades = {name: rated[name][1][keep] for name in settings.attributes}
    left_out |= {f"missing ratings of {name}": int(np.sum(codes < 0)) for name, codes in grades.items()}
    for name, values in covariates.items():
        absent = np.isnan(values[keep])
        left_out[f"rows without {name}, not used for ratings"] = int(absent.sum())
        for codes in grades.values():
            codes[absent] = -1

    present, person = np.unique(person[keep], return_inverse=True)
    data = Data(
        participants=tuple(names[index] for index in present),
        dimensions=tuple(factor for factor, _ in dimensions),
        phased=bool(settings.phase),
        groupings=tuple(factor for factor, _ in groupings),
        attributes={name: rated[name][0] for name in settings.attributes},
        person=person,
        cell=_combined(dimensions, np.flatnonzero(keep), MOST_CELLS, "phases and situations"),
        grades=grades,
        covariates={name: values[keep] for name, values in covariates.items()},
        group=_combined(groupings, present, MOST_GROUPS, "groups"),
        traits={name: values[present] for name, values in traits.items()},
        left_out={reason: count for reason, count in left_out.items() if count},
    )
    _check_usable(data, settings)
    return data


def _combined(factors: list[tuple[Factor, NDArray]], rows: NDArray, most: int, what: str) -> NDArray:
    count = math.prod(len(factor) for factor, _ in factors)
    if count > most or any(len(factor) > MOST_LEVELS for factor, _ in factors):
        sizes = ", ".join(f"{len(factor)} in '{factor.name}'" for factor, _ in factors)
        raise InputError(
            f"The {what} have {count:,} combinations ({sizes}). The limit is {most}, and "
            f"{min(most, MOST_LEVELS)} in one column. A measured quantity goes under --covariate."
        )
    combined = np.zeros(len(rows), np.intp)
    for factor, codes in factors:
        combined = combined * len(factor) + codes[rows]
    return combined


def _check_usable(data: Data, settings: Settings) -> None:
    for names in settings.scales():
        scale = data.attributes[names[0]]
        if len(scale) > MOST_GRADES:
            raise InputError(
                f"'{scale.name}' has {len(scale):,} grades. Round them to at most {MOST_GRADES}."
            )
    for name, grades in data.grades.items():
        if len(np.unique(grades[grades >= 0])) < 2:
            raise InputError(f"The usable rows hold fewer than two different grades of '{name}'.")
    for name, values in (data.covariates | data.traits).items():
        _check_covariate(name, np.unique(values[~np.isnan(values)]))
    if not data.attributes and math.prod(map(len, data.situations)) < 2:
        raise InputError("There is one situation and no attribute, so there is nothing to estimate.")
    if len(data.participants) < 3:
        logger.warning(
            "With fewer than three participants, what is said of the population is mostly the prior."
        )


def _check_covariate(name: str, values: NDArray) -> None:
    """`values` are distinct, and rise."""
    if len(values) < 2:
        raise InputError(f"The covariate '{name}' does not vary in the usable rows, so it explains nothing.")
    if np.abs(values).max() > 1e100 or np.ptp(values) < 1e-100:
        raise InputError(f"The covariate '{name}' is too large or too small to compute with. Rescale it.")
    if is_nominal(name) and len(values) > 2:
        raise InputError(
            f"The numbers in '{name}' seem to name categories, which have no slope. Give it as --group or "
            "--situation. If it is a measured quantity, rename the column."
        )
    if (code := stray_code(values)) is not None:
        raise InputError(
            f"The covariate '{name}' holds {code:g}, unlike its other values, as a code for 'not measured' "
            f"would be. Name it with --missing '{name}={code:g}'. If it is true, write it as {code:g}.01."
        )
