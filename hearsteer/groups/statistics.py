"""Which means and contrasts a cohort has, each from the hierarchical model."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hearsteer.groups.model import Effect, Measured, Regression, fit_difference, fit_one
from hearsteer.groups.participants import Participants, category_name
from hearsteer.io.categories import is_nominal
from hearsteer.io.formats.imported import Row
from runner.errors import InputError
from runner.inference.estimates import Estimate, Quantity
from runner.inference.people.false_alarms import CRITERION, FALSE_ALARM_RATE
from runner.study.labels import Label, Labels
from runner.trial import Condition, describe

MOST_PAIRS = 100  # of conditions; beyond that, only neighbours are compared
BETWEEN, WITHIN, INTERACTION, SLOPE = "between groups", "within listeners", "interaction", "covariate"
PROPORTIONS = ("proportion_correct", FALSE_ALARM_RATE)
FROM_COUNTS = (*PROPORTIONS, "d_prime", CRITERION)


@dataclass
class Cell:
    """One condition's estimates, by listener."""

    condition: Condition
    estimates: dict[str, Estimate] = field(default_factory=dict)
    modelled: dict[str, Estimate] = field(default_factory=dict)  # where the model takes another error


@dataclass
class Measure:
    """One quantity of one study, in each of its conditions."""

    study: str
    kind: str
    name: str
    quantity: Quantity
    label: Label
    labels: Labels
    participants: Participants
    cells: list[Cell] = field(default_factory=list)

    def words(self, condition: Condition) -> str:
        return self.labels.condition(condition) if condition else ""

    @property
    def is_proportion(self) -> bool:
        return self.name in PROPORTIONS and not self.quantity.unit and self.quantity.scale == "linear"

    @cached_property
    def means(self) -> list[Row]:
        rows = []
        for cell, fitted in zip(self.cells, self._fits, strict=True):
            for index, group in enumerate(fitted.groups if fitted else ()):
                assert fitted
                own = fitted.model.member[:, index] > 0
                plain, mean = fitted.plain[own].mean(), fitted.effect({index: 1})
                if self.is_proportion:
                    mean = Effect(*np.clip([mean.value, mean.low, mean.high], 0, 1))
                rows.append(
                    self._origin(cell.condition)
                    | {"group": group or None, "listeners": int(own.sum())}
                    | {"bounds": int(fitted.is_bound[own].sum())}
                    | self._numbers(mean)
                    | {"between_sd": self._value(fitted.model.between_sd[index])}
                    | {"plain_mean": self._value(plain)}
                )
        return rows

    @cached_property
    def contrasts(self) -> list[Row]:
        """On a log scale they are ratios. Holm's adjustment counts all of one type."""
        rows: list[Row] = []
        for cell, fitted in zip(self.cells, self._fits, strict=True):
            if fitted:
                rows += self._between(fitted, BETWEEN, cell.condition, None)
                for index, name in enumerate(fitted.slopes, len(fitted.groups)):
                    rows.append(self._contrast(SLOPE, name, fitted, {index: 1}, cell.condition))
        for first, second in self._pairs():
            if fitted := self._fit(first, second):
                text = self._pair_in_words(second.condition, first.condition)
                for index, group in enumerate(fitted.groups):
                    place = second.condition, first.condition, group
                    rows.append(self._contrast(WITHIN, text, fitted, {index: 1}, *place))
                rows += self._between(fitted, INTERACTION, second.condition, first.condition, f"{text}: ")
        for kind in {row["type"] for row in rows}:
            tested = sorted(
                (row for row in rows if row["type"] == kind and row["p"] is not None),
                key=lambda row: row["p"],
            )
            adjusted = np.maximum.accumulate(
                [row["p"] * (len(tested) - rank) for rank, row in enumerate(tested)]
            )
            for row, p in zip(tested, adjusted.tolist(), strict=True):
                row["p_holm"] = min(p, 1.0)
        return rows

    @cached_property
    def _fits(self) -> list["_Fitted | None"]:
        return [self._fit(cell) for cell in self.cells]

    def _pairs(self) -> list[tuple[Cell, Cell]]:
        """Conditions that differ in one field. If there are no such, each is compared with the first."""
        lines: dict[tuple, list[Cell]] = {}
        for cell in self.cells:
            for name in cell.condition:
                others = tuple(item for item in cell.condition.items() if item[0] != name)
                lines.setdefault((name, others), []).append(cell)
        if sum(math.comb(len(line), 2) for line in lines.values()) > MOST_PAIRS:
            return [pair for line in lines.values() for pair in itertools.pairwise(line)]
        pairs = [pair for line in lines.values() for pair in itertools.combinations(line, 2)]
        return pairs or [(self.cells[0], cell) for cell in self.cells[1:]]

    def _fit(self, *cells: Cell) -> "_Fitted | None":
        """Of the listeners who have all these conditions."""
        people = self.participants
        names = [
            name for name in cells[0].estimates if name in cells[-1].estimates and is_modelled(name, people)
        ]
        if not names:
            return None
        present = list(map(people.group_of, names))
        groups = [group for group in people.groups or [""] if group in present]
        group = np.array([groups.index(name or "") for name in present])
        slopes, covariates = _covariates(people, names, group)
        estimates = [cell.estimates | cell.modelled for cell in cells]
        intervals = [
            self.quantity.to_axis(
                [(item.value, item.low, item.high) for item in map(own.__getitem__, names)]
            ).T
            for own in estimates
        ]
        data = [Measured.from_intervals(*item) for item in intervals]
        plain = data[0].value
        if self.name in FROM_COUNTS:
            data = [_with_common_error(item, group) for item in data]
        if self.name == CRITERION:
            data = [_bounded_at(own[0], item, group) for own, item in zip(intervals, data, strict=True)]
        model = (
            fit_difference(data[0], data[1], group, covariates)
            if data[1:]
            else fit_one(data[0], group, covariates)
        )
        return _Fitted(model, groups, slopes, plain, np.any([item.side for item in data], axis=0))

    def _between(
        self, fitted: "_Fitted", kind: str, condition: Condition, versus: Condition | None, prefix: str = ""
    ) -> Iterator[Row]:
        for (a, first), (b, second) in itertools.combinations(enumerate(fitted.groups), 2):
            text = prefix + self._versus(second, first)
            yield self._contrast(kind, text, fitted, {b: 1, a: -1}, condition, versus, second, first)

    def _contrast(
        self,
        kind: str,
        text: str,
        fitted: "_Fitted",
        weights: dict[int, int],
        condition: Condition,
        versus_condition: Condition | None = None,
        group: str = "",
        versus_group: str = "",
    ) -> Row:
        effect = fitted.effect(weights)
        own = fitted.model.x[:, list(weights)].any(1) | (kind == SLOPE)
        return (
            self._origin(condition)
            | ({"label": self.label.text} if versus_condition else {})
            | {"versus_condition": versus_condition and describe(versus_condition)}
            | {"group": group or None, "versus_group": versus_group or None, "type": kind, "contrast": text}
            | {"listeners": int(own.sum()), "bounds": int(fitted.is_bound[own].sum())}
            | self._numbers(effect)
            | {"unit": "ratio" if self.quantity.scale == "log" else _unit_of_difference(self.label.unit)}
            | {"p": None if math.isnan(effect.p) else effect.p, "p_holm": None}
        )

    def _pair_in_words(self, second: Condition, first: Condition) -> str:
        """What the two share is said once, unless it is part of a symbol such as N0Sπ."""
        ours, theirs = (self.words(condition).split(", ") for condition in (second, first))
        shared = [part for part in ours if part in theirs]
        own = (", ".join(part for part in parts if part not in shared) for parts in (ours, theirs))
        return ", ".join([*shared, self._versus(*own)])

    def _versus(self, second: str, first: str) -> str:
        return f"{second} {'÷' if self.quantity.scale == 'log' else '−'} {first}"

    def _origin(self, condition: Condition) -> Row:
        return {
            "study": self.study,
            "kind": self.kind,
            "parameter": self.name,
            "condition": describe(condition) if condition else None,
            "label": ", ".join(filter(None, [self.label.text, self.words(condition)])),
        }

    def _numbers(self, effect: Effect) -> Row:
        numbers = {name: self._value(getattr(effect, name)) for name in ("value", "low", "high")}
        return numbers | {"unit": self.label.unit or None, "scale": self.quantity.scale}

    def _value(self, place: float) -> float | None:
        with np.errstate(over="ignore"):
            return None if math.isnan(place) else float(self.quantity.from_axis(place))


@dataclass(frozen=True)
class _Fitted:
    model: Regression
    groups: list[str]
    slopes: list[str]
    plain: NDArray  # the listeners' values, with bounds at their limits
    is_bound: NDArray

    def effect(self, weights: dict[int, int]) -> Effect:
        contrast = np.zeros(len(self.groups) + len(self.slopes))
        contrast[list(weights)] = list(weights.values())
        return self.model.effect(contrast)


def _with_common_error(data: Measured, group: NDArray) -> Measured:
    """A count's error depends on the count itself, so as a weight it would bias the mean."""
    return replace(data, variance=(np.bincount(group, data.variance) / np.bincount(group))[group])


def _bounded_at(value: NDArray, data: Measured, group: NDArray) -> Measured:
    """No false alarm ranks above one, but its 95 % limit lies below the criterion for one.

    So where the group's others can place such a bound, it starts at the criterion for half a false alarm.
    """
    can_place = np.bincount(group, data.side == 0)[group] > 1
    return replace(data, value=np.where(can_place & np.isfinite(value), value, data.value))


def is_modelled(listener: str, people: Participants) -> bool:
    """That takes a group and every covariate, where there are any."""
    row = people.of(listener)
    return people.group_of(listener) is not None and all(row[name] is not None for name in people.covariates)


def _covariates(people: Participants, names: Sequence[str], group: NDArray) -> tuple[list[str], NDArray]:
    """Centred on these listeners. A category is compared with the first."""
    columns: dict[str, list] = {}
    for name in people.covariates:
        cells = [people.of(listener)[name] for listener in names]
        if isinstance(cells[0], str) or is_nominal(name):
            first, *others = (
                cell for cell in dict.fromkeys(row[name] for row in people.rows.values()) if cell in cells
            )
            for other in others:
                contrast = f"{name}: {category_name(other)} against {category_name(first)}"
                columns[contrast] = [cell == other for cell in cells]
        elif len(set(cells)) > 1:
            columns[f"per unit of {name}"] = cells
    values = np.array(list(columns.values()), float).reshape(len(columns), len(names)).T
    values -= values.mean(0)
    design = np.c_[np.eye(group.max() + 1)[group], values / values.std(0)]
    if np.linalg.matrix_rank(design) < design.shape[1]:
        raise InputError(
            f"Among the {len(names)} listeners of one condition, {' and '.join(people.covariates)} "
            "cannot be told from the groups or from each other. Leave a covariate out."
        )
    return list(columns), values


def _unit_of_difference(unit: str) -> str | None:
    return "dB" if unit in ("dB SPL", "dB HL", "dB SNR", "dB SL") else unit or None
