"""A study's model, bound to its task and stimulus: from parameters to the probability of a correct answer."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from runner import models
from runner.errors import InputError, suggest
from runner.inference.model.array_model import ArrayModel, is_array_file
from runner.inference.model.parameters import MOST_PARAMETERS, USUAL_LAPSES, Derived, ModelSettings
from runner.inference.observer import guess_rate, rate_in_lapse, with_lapses
from runner.plugins import Plugin
from runner.schema import Scalar
from runner.trial import Condition, describe

MOST_GRID_INSTANCES = 100_000
D_PRIME_STEP = 1 / 256  # linear interpolation is then good to 1e-6
D_PRIME_POINTS = 12 * 256
YES_NO_LAPSES = [(0.005, 0.35), (0.04, 0.3), (0.13, 0.22), (0.3, 0.13)]  # (rate, prior weight)
IN_YES_NO_LAPSE = (0.12, 0.88)


def load_model(settings: ModelSettings, folder: str | None) -> Plugin:
    if is_array_file(settings.function):
        return ArrayModel(settings, folder)
    return Plugin.load(settings.function, models.__name__, folder)


class ListenerModel:
    def __init__(
        self,
        settings: ModelSettings,
        function: Plugin,
        fixed: Mapping[str, Scalar],
        alternatives: int,
        conditions: Sequence[Condition] = ({},),
        folder: str | None = None,
    ) -> None:
        # A parameter with `each` becomes several, such as "sharpness (frequency_hz 500)".
        self._written, self._conditions = settings.parameters, conditions
        self._members = {name: self._members_of(name) for name in self._written}
        self.parameters = {
            member: item for name, item in self._written.items() for member in self._members[name].values()
        }
        if len(self.parameters) > MOST_PARAMETERS:
            raise InputError(
                f"model.parameters: 'each' makes {len(self.parameters)}, and the limit is {MOST_PARAMETERS}."
            )
        self.settings = msgspec.structs.replace(settings, parameters=self.parameters)
        self.derived: dict[str, Derived] = {}
        self.derivations: dict[str, tuple[Plugin, Condition]] = {}
        for name, item in settings.derived.items():
            plugin = Plugin.load(item.function, models.__name__, folder)
            each = {self._written[key].each for key in plugin.arguments if key in self._written}
            for member, condition in self._cases(name, each | set(plugin.arguments)).items():
                self.derived[member], self.derivations[member] = item, (plugin, condition)
        self.function = function
        self.alternatives = alternatives
        self.guess_rate = guess_rate(alternatives)
        self.fixed = {**fixed, "alternatives": alternatives}

    def _cases(self, name: str, fields: set[str | None]) -> dict[str, Condition]:
        """A name, and a condition that stands for it, for each combination of those fields."""
        first = self._conditions[0]
        varying = [
            key
            for key in first
            if key in fields and any(item[key] != first[key] for item in self._conditions)
        ]
        if not varying:
            return {name: first}
        return {
            f"{name} ({describe({key: item[key] for key in varying})})": item for item in self._conditions
        }

    def _members_of(self, name: str) -> dict[Scalar | None, str]:
        """The parameter's names by the value of its field. Numbers are in rising order, for the ties."""
        if (field := self._written[name].each) is None:
            return {None: name}
        if field not in self._conditions[0]:
            raise InputError(
                f"model.parameters.{name}.each: the conditions have no '{field}'. "
                f"{suggest(field, self._conditions[0])}"
            )
        found = [(item[field], member) for member, item in self._cases(name, {field}).items()]
        return dict(found if any(isinstance(value, str) for value, _ in found) else sorted(found))

    def _values(self, steps: Sequence[NDArray] | NDArray, condition: Condition) -> dict[str, NDArray]:
        """The parameters that hold in that condition, by the names that a function knows."""
        at, values = dict(zip(self.parameters, steps, strict=True)), {}
        for name, parameter in self._written.items():
            key = condition.get(parameter.each) if parameter.each else None
            if key not in self._members[name]:
                raise InputError(f"The study has no {name} for {parameter.each} {key}. Add that condition.")
            values[name] = parameter.value(at[self._members[name][key]])
        return values

    @property
    def instances(self) -> int:
        """The points of the whole grid."""
        return math.prod(len(parameter.grid) for parameter in self.parameters.values())

    @property
    def is_small(self) -> bool:
        """Whether it is quick to go through the whole grid."""
        return self.instances <= MOST_GRID_INSTANCES

    def log_prior(self, steps: Sequence[NDArray] | NDArray) -> NDArray:
        """The joint prior, up to a constant: each parameter's own, with correlations and ties."""
        at, (names, matrix) = dict(zip(self.parameters, steps, strict=True)), self.settings.correlated
        total = sum(item.log_prior(at[name]) for name, item in self.parameters.items() if name not in names)
        if names:  # Student's t in several dimensions, whose margins are the parameters' own priors
            scores = [self.parameters[name].score(at[name]) for name in names]
            white = np.tensordot(np.linalg.inv(np.linalg.cholesky(matrix)), np.broadcast_arrays(*scores), 1)
            total = total - (5 + len(names)) / 2 * np.log1p((white**2).sum(axis=0) / 3)
        for name, item in self._written.items():
            if item.tie_steps:
                for first, second in itertools.pairwise(self._members[name].values()):
                    total = total - 3 * np.log1p(((at[first] - at[second]) / item.tie_steps) ** 2 / 3)
        return np.asarray(total)

    def within_reach(self, steps: NDArray) -> NDArray:
        """Of (parameters, draws) steps."""
        low, high = self.reach.T[:, :, None]
        return ((low <= steps) & (steps <= high)).all(axis=0)

    def derived_value(self, name: str, steps: Sequence[NDArray] | NDArray) -> NDArray:
        plugin, condition = self.derivations[name]
        values = self._values(steps, condition)
        with np.errstate(all="ignore"):
            result = np.asarray(plugin(**{**self.fixed, **condition, **values}))
        shape = np.broadcast_shapes(*map(np.shape, steps))
        if result.dtype.kind not in "fiub" or not _broadcasts(result.shape, shape):
            raise InputError(f"'{plugin.reference}' must return one real number for each set of parameters.")
        return np.broadcast_to(result.astype(float), shape)

    def in_steps(self, name: str, steps: Sequence[NDArray] | NDArray) -> NDArray:
        """A parameter or a derived quantity."""
        if name in self.derived:
            return self.derived[name].steps(self.derived_value(name, steps))
        return steps[list(self.parameters).index(name)]

    @functools.cached_property
    def aim_weights(self) -> dict[str, float]:
        """What steering and stopping aim at, with weights whose mean is 1."""
        weights = {name: self.parameters[name].weight for name in self.settings.of_interest}
        weights |= {name: item.weight for name, item in self.derived.items() if item.weight}
        return {name: weight * len(weights) / sum(weights.values()) for name, weight in weights.items()}

    @property
    def has_nuisance(self) -> bool:
        return any(name not in self.aim_weights for name in self.parameters)

    @property
    def in_lapse(self) -> tuple[float, float]:
        """The chances of a wrong and a right answer in a lapse."""
        return 1 - rate_in_lapse(self.alternatives), rate_in_lapse(self.alternatives)

    def steering_lapses(self, by_entropy: bool) -> tuple[list[tuple[float, float]], tuple[float, float]]:
        """The lapse axis and `in_lapse`. In yes/no, a lapse that is mostly a yes stands for false alarms."""
        if self.alternatives == 1 and not by_entropy and self.settings.lapses == USUAL_LAPSES:
            return YES_NO_LAPSES, IN_YES_NO_LAPSE
        return self.settings.lapse_axis, self.in_lapse

    def aims(self, steps: Sequence[NDArray] | NDArray) -> NDArray:
        """One row for each aim, in steps, scaled so that their variances carry the weights."""
        found = np.empty((len(self.aim_weights), *np.broadcast_shapes(*map(np.shape, steps))), np.float32)
        for index, (name, weight) in enumerate(self.aim_weights.items()):
            found[index] = math.sqrt(weight) * self.in_steps(name, steps)
        return found

    @functools.cached_property
    def reach(self) -> NDArray:
        """(parameters, 2): the steps between which the final estimate is sought."""
        known = self.function.ranges if isinstance(self.function, ArrayModel) else {}
        return np.array(
            [
                np.clip(parameter.reach, *parameter.steps(known.get(name, (-math.inf, math.inf))))
                for name, parameter in self._written.items()
                for _ in self._members[name]
            ]
        )

    def probability(
        self,
        steps: Sequence[NDArray] | NDArray,
        condition: Condition,
        level: ArrayLike,
        lapse: ArrayLike = 0,
        yes_bias: ArrayLike = 0,
    ) -> NDArray:
        """`steps` has one array per parameter; they broadcast with `level` and `lapse`.

        For trials from another study, `condition` also holds the settings and `alternatives` that differ.
        The result is NaN where the model fails for parameters beyond the grid.
        """
        values = {**self.fixed, **condition}
        alternatives = int(values["alternatives"])
        arrays = self._values(steps, values)
        arrays["level"] = np.array(level, float)  # a copy, which a model may change
        with np.errstate(all="ignore"):
            result = np.asarray(self.function(**values | arrays, guess_rate=guess_rate(alternatives)))
        if result.dtype.kind not in "fiub":
            raise InputError(
                f"The model '{self.settings.function}' must return real numbers, and not "
                f"{'complex ones' if result.dtype.kind == 'c' else repr(result.item(0))}."
            )
        if self.settings.returns == "probability":  # rounding may overstep 1
            result = np.where(np.abs(result - 1) < 1e-9, 1, result)
        impossible = self._impossible(result, arrays, condition)
        if impossible is not None:
            result = np.where(impossible, 0, result)
        if self.settings.returns == "d_prime":
            result = proportion_correct(result, alternatives)
        if impossible is not None:
            result[impossible] = np.nan
        if np.any(lapse) or np.any(yes_bias):
            result = with_lapses(result, lapse, alternatives, yes_bias)
        shape = np.broadcast(result, level, *steps).shape
        return result if result.shape == shape else np.broadcast_to(result, shape)

    def _impossible(
        self, result: NDArray, arrays: dict[str, NDArray], condition: Condition
    ) -> NDArray | None:
        """Where a result is no probability or d'. On the grid that is an error; beyond it, a limit."""
        name, shape = self.settings.function, np.broadcast(*arrays.values()).shape
        try:
            everywhere = result if result.shape == shape else np.broadcast_to(result, shape)
        except ValueError:
            raise InputError(
                f"The model '{name}' returned the shape {result.shape} for inputs that broadcast to {shape}."
            ) from None
        top = math.inf if self.settings.returns == "d_prime" else 1
        if result.min() >= 0 and result.max() <= top:
            return None
        wrong = impossible = ~((everywhere >= 0) & (everywhere <= top))
        for key, parameter in self._written.items():
            low, high = parameter.value(parameter.grid[[0, -1]])
            wrong = wrong & (low <= arrays[key]) & (arrays[key] <= high)
        if not wrong.any():
            return impossible
        at = np.unravel_index(np.argmax(wrong), shape)
        point = {key: float(np.broadcast_to(array, shape)[at]) for key, array in arrays.items()}
        raise InputError(
            f"The model '{name}' returned {everywhere[at]:g} at {describe(condition | point)}. "
            f"It must lie between 0 and {top:g}: correct the model, or narrow the ranges."
            + (' If it returns d\', add returns = "d_prime".' if everywhere[at] > top else "")
        )


def _broadcasts(shape: tuple[int, ...], to: tuple[int, ...]) -> bool:
    pairs = zip(shape[::-1], to[::-1], strict=False)
    return len(shape) <= len(to) and all(size in (1, wanted) for size, wanted in pairs)


def proportion_correct(d_prime: NDArray, alternatives: int) -> NDArray:
    """How often the target's interval gives the largest of that many normal draws."""
    values, slopes = _proportion_table(alternatives)
    position = np.minimum(d_prime / D_PRIME_STEP, D_PRIME_POINTS - 1)
    index = position.astype(np.intp)
    return values.take(index) + (position - index) * slopes.take(index)


@functools.cache
def _proportion_table(alternatives: int) -> tuple[NDArray, NDArray]:
    """∫ φ(x)·Φ(x + d')^(m − 1) dx on a grid of d'. math.erfc spares the booth SciPy's memory."""
    half = round(8 / D_PRIME_STEP)
    x = np.arange(-half, half + D_PRIME_POINTS + 1) * D_PRIME_STEP
    below = np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in x])
    density = np.exp(-(x[: 2 * half + 1] ** 2) / 2)
    values = np.minimum(np.correlate(below ** (alternatives - 1), density / density.sum()), 1)
    return values[:-1], np.diff(values)
