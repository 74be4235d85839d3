"""Digests of sounds and of a model's predictions, by which a study's versions are told apart.

A hash of the code would miss what it imports or reads, and would change with every comment. A hash of the
samples would differ between machines, which round differently. So a digest is a few weighted sums, and two
digests are compared with a tolerance.
"""

import functools
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from runner.plugins import is_built_in
from runner.study.design import Design
from runner.tasks.base import Presentation
from runner.trial import describe

SUMS = 4
PERIOD = 8191  # a prime, so that no usual tone repeats in step with the weights
ROWS_AT_ONCE = 16  # so few can be summed in single precision, which is several times as fast
TOLERANCE = 1e-5  # of the whole, which is 100 dB down
MOST_LEVELS = 64
MOST_CONDITIONS = 32

Digest = tuple[float, ...]
Fingerprint = dict[str, Digest]  # by what was digested


def digest(values: NDArray) -> Digest:
    """The number of values, their norm, and their sums with fixed random weights."""
    flat = np.ravel(values)
    flat = flat if flat.dtype == np.float32 else flat.astype(float, copy=False)
    whole = len(flat) // PERIOD * PERIOD
    rows, rest = flat[:whole].reshape(-1, PERIOD), flat[whole:].astype(float)
    folded = np.pad(rest, (0, PERIOD - len(rest)))
    for first in range(0, len(rows), ROWS_AT_ONCE):
        folded += rows[first : first + ROWS_AT_ONCE].sum(axis=0)
    norm = float(np.sqrt(np.vecdot(rows, rows).sum(dtype=float) + rest @ rest))
    return float(len(flat)), norm, *np.vecdot(_weights(), folded).tolist()


def sound_digest(presentation: Presentation) -> Digest:
    """Of the ears, and of any named channels."""
    if not presentation.channels:
        return digest(presentation.sound_pa)
    named = [samples for _, samples in sorted(presentation.channels.items())]
    return digest(np.column_stack([presentation.sound_pa, *named]))


def is_same(first: Sequence[float], second: Sequence[float]) -> bool:
    """Whether two digests differ by no more than rounding."""
    if len(first) != len(second) or first[0] != second[0]:
        return False
    return bool(np.allclose(first[1:], second[1:], rtol=0, atol=TOLERANCE * first[1], equal_nan=True))


def fingerprint(study: Design) -> Fingerprint:
    """Digests of what a lab's own code and files make. Ours are known by their settings alone."""
    found = {f"sound:{name}": digest(sound.samples) for name, sound in study.sounds.items()}
    if not is_built_in(study.stimulus.function) or not is_built_in(study.task.kind):
        found |= _example_sounds(study)
    if study.background and not is_built_in(study.background.function):
        anywhere = msgspec.structs.replace(study, hearing_levels=(), resolved=())
        trial = study.example_trial(study.conditions[0], study.levels.lowest)
        if (loop := anywhere.background_loop(trial)) is not None:
            found[f"background at {trial.level:g}, {describe(trial.condition)}"] = digest(loop)
    if study.model_settings and not is_built_in(study.model_settings.function):
        found |= _example_predictions(study)
    return found


def agree(first: Mapping[str, Digest], second: Mapping[str, Digest], subject: str) -> bool | None:
    """Whether two fingerprints agree on "stimulus", "model" or a sound. None if they share no example."""
    shared = [key for key in first if key in second and key.partition(" at ")[0] == subject]
    return all(is_same(first[key], second[key]) for key in shared) if shared else None


def _example_levels(study: Design) -> list[float]:
    """Every level, or every second, fourth and so on, so that a range that a cap has cut shares them."""
    levels = study.levels.values().tolist()
    while len(levels) > MOST_LEVELS:
        levels = levels[::2]
    return levels


def _example_sounds(study: Design) -> Fingerprint:
    """The first condition at each level, and the others at the lowest and at a middling one."""
    anywhere = msgspec.structs.replace(study, hearing_levels=(), resolved=())  # these are no version
    levels, (first, *others) = _example_levels(study), study.conditions[:MOST_CONDITIONS]
    middling = levels[2 ** (len(levels).bit_length() - 2)]
    examples = [(first, level) for level in levels]
    examples += [(condition, level) for condition in others for level in (levels[0], middling)]
    return {
        f"stimulus at {level:g}, {describe(condition)}": sound_digest(
            anywhere.present(study.example_trial(condition, level), seed=0)
        )
        for condition, level in examples
    }


def _example_predictions(study: Design) -> Fingerprint:
    """For some listeners from all over the parameters' ranges."""
    model, levels = study.model, np.array(_example_levels(study))
    parameters = model.parameters.values()
    shares = np.random.RandomState(0).uniform(size=(len(parameters), 16))
    steps = [share * (item.points - 1) for share, item in zip(shares, parameters, strict=True)]
    ranges = describe({name: f"{item.first:g} to {item.last:g}" for name, item in model.parameters.items()})
    conditions = study.conditions[:MOST_CONDITIONS]
    predictions = np.stack([model.probability(steps, item, levels[:, None]) for item in conditions], axis=1)
    found = {}
    # The lower half of the levels stands apart too, since a cap may cut the rest.
    for count in {len(levels), 2 ** (len(levels).bit_length() - 2)}:
        for index, condition in enumerate(conditions):
            key = (
                f"model at {levels[0]:g} to {levels[count - 1]:g} in {count}, {describe(condition)}, {ranges}"
            )
            found[key] = digest(predictions[:count, index])
    return found


@functools.cache
def _weights() -> NDArray:
    return np.random.RandomState(0).standard_normal((SUMS, PERIOD))
