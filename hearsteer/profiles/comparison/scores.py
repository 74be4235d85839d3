"""Davies–Bouldin, Calinski–Harabasz and the silhouette, for many labellings and bootstrap samples at once.

Somebody drawn twice is one person of weight two, and a sample's distances serve all labellings.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from hearsteer.parallel import parallel_map
from hearsteer.profiles.assignment import UNIDENTIFIED_CODE
from hearsteer.profiles.kernels import add_distances, measures

STANDARD = ("davies_bouldin", "calinski_harabasz", "silhouette")
MEASURES = (*STANDARD, *(f"normalised_{name}" for name in STANDARD))
BLOCK_CELLS, SAMPLES_PER_TASK = 64_000, 50


class Scorer:
    """For features x, and class codes shaped (labelling, person)."""

    def __init__(
        self, x: NDArray, codes: NDArray, silhouette: bool = True, without_copies: bool = False
    ) -> None:
        self.order = np.lexsort(codes)
        self.x, codes = np.ascontiguousarray((x - x.mean(0))[self.order], float), codes[:, self.order]
        self.named = np.maximum(codes.max(1), -1) + 1
        self.has_unidentified = (codes == UNIDENTIFIED_CODE).any(1)
        self.labels = np.where(codes < 0, self.named[:, None], codes).astype(np.intp)
        self.first_rows = np.append(0, np.cumsum(self.named + 1))
        self.silhouette, self.without_copies = silhouette, without_copies

    def scores(self, weights: NDArray | None = None) -> NDArray:
        """Shaped (with and without the unidentified, labelling, MEASURES)."""
        weights = np.ones(len(self.x)) if weights is None else weights[self.order]
        drawn = np.flatnonzero(weights)
        x, weights, labels = self.x[drawn], weights[drawn].astype(float), self.labels.take(drawn, 1)
        sums = self._distance_sums(x, weights, labels) if self.silhouette else None
        found = np.empty((2, len(labels), 4))
        for index, named in enumerate(self.named.tolist()):
            own = None if sums is None else sums[self.first_rows[index] : self.first_rows[index + 1]]
            found[:, index] = measures(x, weights, labels[index], named + 1, own, self.without_copies)
            if self.has_unidentified[index]:
                found[1, index] = measures(x, weights, labels[index], named, own, self.without_copies)
        # Classes of one person each have no spread, however often that person is drawn.
        people = np.array([np.full(len(labels), len(x)), (labels < self.named[:, None]).sum(1)])
        found[people <= found[..., 3], :3] = np.nan
        bits = np.log2(np.maximum(found[..., 3:], 2))
        return np.concatenate([found[..., :3], found[..., :3] * bits ** [-1, 1, 1]], -1)

    def _distance_sums(self, x: NDArray, weights: NDArray, labels: NDArray) -> NDArray:
        sums, norms = np.zeros((self.first_rows[-1], len(x))), np.einsum("ij,ij->i", x, x)
        classes, across = np.ascontiguousarray(labels.T + self.first_rows[:-1]), np.ascontiguousarray(x.T)
        block = max(16, BLOCK_CELLS // len(x))
        for first in range(0, len(x), block):
            add_distances(x[first : first + block] @ across, first, norms, weights, classes, sums)
        return sums

    def bootstrap(self, samples: int, size: int, seed: int) -> NDArray:
        """`scores` for each sample. The same seed draws the same people, whatever the labellings."""
        tasks = [
            range(first, min(first + SAMPLES_PER_TASK, samples))
            for first in range(0, samples, SAMPLES_PER_TASK)
        ]
        task = functools.partial(self._samples, size, seed)
        return np.concatenate(list(parallel_map(task, tasks, label="Bootstrap")))

    def _samples(self, size: int, seed: int, numbers: range) -> NDArray:
        draws = (draw(len(self.x), size, seed, number) for number in numbers)
        return np.array([self.scores(np.bincount(people, minlength=len(self.x))) for people in draws])


def draw(people: int, size: int, seed: int, number: int) -> NDArray:
    return np.random.default_rng([seed, number]).integers(people, size=size)
