"""Runs nutpie's NUTS on a hierarchy until the draws have converged."""

import contextlib
import ctypes
import importlib
import itertools
import platform
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from hearsteer.ema.density import Density
from hearsteer.ema.model.convergence import MOST_DIVERGENT, Convergence, judge
from hearsteer.ema.model.coordinates import Coordinates, tuned_coordinates
from hearsteer.ema.model.hierarchy import Hierarchy
from hearsteer.parallel import cores
from runner.errors import InputError, require
from runner.progress import progress

CHAINS = 4
WARM_UP = 300
ACCEPTANCE = 0.85  # with few people, larger steps diverge
ACCEPTANCE_WHEN_LARGE, LARGE_FROM = 0.8, 2000  # coordinates; from there on, 0.85 would double the steps
MOST_NUMBERS = 500_000_000  # held as draws or as coordinates: 1 to 4 GB
THREADS_PAY_FROM = 20_000  # multiplications in a gradient; below that, chains only queue for the GIL


class People(NamedTuple):
    """Their draws are most of a fit's memory. Half precision keeps a distance to within 0.05 % of itself."""

    mode: NDArray  # (people, coefficients)
    distances: NDArray  # (draws, people, coefficients)

    def draws(self, person: int) -> NDArray:
        """Shaped (draws, coefficients)."""
        return self.mode[person] + self.distances[:, person]


class Chains(NamedTuple):
    population: NDArray  # (draws, any): fixed effects, spreads, weights and offsets
    people: People
    diverging: NDArray  # (chains, iterations), thinned or not


@dataclass(frozen=True)
class Posterior:
    """Every array's first axis holds the chains' draws, end to end."""

    hierarchy: Hierarchy
    fixed: NDArray  # (draws, between-person columns, coefficients)
    spreads: NDArray  # (draws, spreads), within a mixture component
    weights: NDArray  # (draws, components)
    offsets: NDArray  # (draws, components, mixed coefficients)
    people: People
    diverging: NDArray
    convergence: Convergence

    def deviations(self, rng: np.random.Generator) -> NDArray:
        """How a new person differs from the population's mean: (draws, coefficients)."""
        hierarchy, draws = self.hierarchy, len(self.fixed)
        z = rng.standard_normal((draws, len(hierarchy.random_target)))
        z[:, hierarchy.mixed] += self.offsets[np.arange(draws), choose(self.weights, rng)]
        deviations = np.zeros((draws, hierarchy.size))
        deviations[:, hierarchy.random_target] = z * self.spreads[:, hierarchy.random_spread]
        return deviations


def choose(weights: NDArray, rng: np.random.Generator) -> NDArray:
    """One index for each row of probabilities."""
    return (rng.random((len(weights), 1)) > weights.cumsum(axis=1)[:, :-1]).sum(axis=1)


def sample(
    name: str, hierarchy: Hierarchy, draws: int, attempts: int, seed: list[int], quiet: bool = False
) -> Posterior:
    """Each further attempt is twice as long, thinned to the same size, with smaller steps if any diverged."""
    if len(hierarchy.between) * hierarchy.size * max(CHAINS * draws, 8 * hierarchy.size) > MOST_NUMBERS:
        raise InputError(
            f"The model of {name} is too large: {len(hierarchy.between):,} participants with "
            f"{hierarchy.size:,} coefficients each. Use fewer situations, effects, grades or draws."
        )
    load_nutpie()
    with threadpool_limits(1):
        coordinates, mode = tuned_coordinates(hierarchy)
        attempt, acceptance = 0, ACCEPTANCE if len(mode) < LARGE_FROM else ACCEPTANCE_WHEN_LARGE
        while True:
            label = f"Fitting {name}" + (", longer, as it has not converged" if attempt else "")
            chains = _run_chains(
                hierarchy, coordinates, mode, draws, attempt, acceptance, seed, "" if quiet else label
            )
            posterior = _posterior(name, hierarchy, Density(hierarchy, coordinates), chains)
            if posterior.convergence.converged or attempt == attempts - 1:
                return posterior
            if chains.diverging.mean() > MOST_DIVERGENT / 2:
                acceptance = 1 - (1 - acceptance) / 3
            del chains, posterior
            attempt += 1


def load_nutpie() -> ModuleType:
    """nutpie imports ArviZ (90 MB) for results that we never ask for, so that import waits for its use."""

    def from_arviz(name: str) -> object:
        withdraw()
        return getattr(importlib.import_module("arviz"), name)

    def withdraw() -> None:
        vars(stand_in).pop("InferenceData", None)
        if sys.modules.get("arviz") is stand_in:
            del sys.modules["arviz"]

    stand_in = ModuleType("arviz")
    vars(stand_in).update(__getattr__=from_arviz, InferenceData=object)  # its annotations name that class
    sys.modules.setdefault("arviz", stand_in)
    try:
        require("nutpie.compiled_pyfunc", "analysis")
        return require("nutpie", "analysis")
    finally:
        withdraw()


def _run_chains(
    hierarchy: Hierarchy,
    coordinates: Coordinates,
    mode: NDArray,
    draws: int,
    attempt: int,
    acceptance: float,
    seed: list[int],
    label: str,
) -> Chains:
    nutpie, thinning = load_nutpie(), 2**attempt
    warm_up = WARM_UP * min(thinning, 4)
    (at_mode := Density(hierarchy, coordinates))(mode)
    *shared, personal = at_mode.parameters()
    population = np.empty((CHAINS * draws, sum(part.size for part in shared)), np.float32)
    people = People(personal.copy(), np.empty((CHAINS * draws, *personal.shape), np.float16))
    diverging = np.empty((CHAINS, draws * thinning), bool)
    bar = progress(label=label, total=CHAINS * (warm_up + draws * thinning)) if label else None

    def start(chain: int) -> Any:
        density, iterations = Density(hierarchy, coordinates), itertools.count(-warm_up)
        *parts, values = density.parameters()

        def keep(point: NDArray) -> dict[str, NDArray]:
            """nutpie would store every iteration, so it gets only the number of each."""
            iteration = next(iterations)
            if iteration >= 0 and iteration % thinning == 0:
                density(point)
                draw = chain * draws + iteration // thinning
                np.concatenate(parts, axis=None, out=population[draw])
                people.distances[draw] = values - people.mode
            if bar:
                bar.update()
            return {"iteration": np.array([iteration], np.int64)}

        model = nutpie.compiled_pyfunc.from_pyfunc(
            len(mode),
            lambda: Density(hierarchy, coordinates),
            lambda *_seeds: keep,
            [np.dtype(np.int64)],
            [(1,)],
            ["iteration"],
            make_initial_point_fn=lambda start: mode + np.random.default_rng(start).uniform(-2, 2, len(mode)),
        )
        return nutpie.sample(
            model,
            draws=draws * thinning,
            tune=warm_up,
            chains=1,
            seed=int(np.random.default_rng([*seed, attempt, chain]).integers(2**63)),
            target_accept=acceptance,
            progress_bar=False,
            return_raw_trace=True,
            blocking=False,
        )

    together = min(cores(), CHAINS) if coordinates.coupling.size > THREADS_PAY_FROM else 1
    running: dict[int, Any] = {}
    try:
        for chain in range(CHAINS):
            for other in range(chain + len(running), min(chain + together, CHAINS)):
                running[other] = start(other)
            (numbers,), (statistics,) = running[chain].wait().get_arrow_trace()
            del running[chain]
            if numbers.column("iteration").to_pylist() != [[n] for n in range(-warm_up, draws * thinning)]:
                raise RuntimeError("nutpie did not hand over each iteration once.")
            diverging[chain] = statistics.column("diverging").to_numpy()[warm_up:]
            del statistics
            _return_freed_memory()
    finally:
        if bar:
            bar.close()
        for sampler in running.values():
            with contextlib.suppress(ValueError, RuntimeError):  # one that failed has already ended
                sampler.cancel()
    return Chains(population, people, diverging)


def _return_freed_memory() -> None:
    """nutpie takes 16 bytes a parameter and iteration, and glibc would keep them for each of its threads."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _posterior(name: str, hierarchy: Hierarchy, density: Density, chains: Chains) -> Posterior:
    population, people, diverging = chains
    count, parts = len(population), density.parameters()[:-1]
    pieces = np.split(population, np.cumsum([part.size for part in parts])[:-1], axis=1)
    fixed, spreads, weights, offsets = (
        piece.reshape(count, *part.shape) for piece, part in zip(pieces, parts, strict=True)
    )

    # Components may swap their numbers, so a mixture is judged by the SD that it implies.
    total = spreads[:, hierarchy.random_spread[hierarchy.mixed]] * np.sqrt(
        1 + np.einsum("dm,dmj->dj", weights, offsets**2)
    )
    personal = (
        people.distances[:, n, hierarchy.random_target].astype(np.float32) for n in range(len(people.mode))
    )
    quantities = (
        part.reshape(CHAINS, count // CHAINS, -1)
        for part in itertools.chain([fixed, spreads, total], personal)
        if part.size
    )
    convergence = judge(name, quantities, int(diverging.sum()), diverging.size)
    kept = diverging.reshape(count, -1).sum(axis=1) > 0
    return Posterior(hierarchy, hierarchy.table(fixed), spreads, weights, offsets, people, kept, convergence)
