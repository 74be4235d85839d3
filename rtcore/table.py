"""The model table: for each condition, a level × instance matrix stored as a few factors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FULL_SCALE = np.iinfo(np.int16).max


@dataclass(frozen=True)
class ModelTable:
    """Probabilities of a wrong answer, without lapses.

    For condition c, with rows = slice(starts[c], starts[c + 1]), the level × instance matrix
    is `loadings[rows].T @ factors[rows]`. Storing the wrong answer keeps easy levels exactly zero.
    """

    starts: NDArray[np.int64]  # (conditions + 1,)
    loadings: NDArray[np.float32]  # (total rank, levels)
    factors: NDArray[np.int16]  # (total rank, instances)

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.loadings.nbytes + self.factors.nbytes

    def probabilities(self, condition: int, instances: NDArray | slice = slice(None)) -> NDArray:
        """(levels, instances) probabilities of a correct answer."""
        rows = slice(self.starts[condition], self.starts[condition + 1])
        return np.clip(1 - self.loadings[rows].T @ self.factors[rows][:, instances], 0, 1)

    @staticmethod
    def joined_starts(tables: Sequence["ModelTable"]) -> NDArray[np.int64]:
        return np.cumsum(np.concatenate([[0], *(np.diff(table.starts) for table in tables)]), dtype=np.int64)

    @classmethod
    def join(cls, tables: Sequence["ModelTable"]) -> "ModelTable":
        """One table that holds the conditions of all of them, in order."""
        return cls(
            cls.joined_starts(tables),
            np.concatenate([table.loadings for table in tables]),
            np.concatenate([table.factors for table in tables]),
        )


def factorise(sample: NDArray, chunks: Iterable[NDArray], tolerance: float) -> ModelTable:
    """Compress one condition to the rank that keeps every probability within `tolerance`.

    `chunks` are (levels, some instances) probabilities of a correct answer, in instance order.
    `sample` is such a matrix of typical instances. It only orders a complete basis, so a poor
    sample costs rank and never accuracy. Rounding to 16 bits adds an error of about 2e-5.
    """
    missed = 1 - np.asarray(sample, np.float64)
    basis = np.linalg.eigh(missed @ missed.T).eigenvectors.T[::-1].astype(np.float32)
    rank = 1
    pieces = []
    for chunk in chunks:
        residual = np.subtract(1, chunk, dtype=np.float32)
        scores = basis[:rank] @ residual
        residual -= basis[:rank].T @ scores
        while rank < len(basis) and max(residual.max(), -residual.min()) > tolerance:
            score = basis[rank] @ residual
            residual -= basis[rank, :, None] * score
            scores = np.vstack([scores, score])
            rank += 1
        pieces.append(scores)

    # Chunks that met the tolerance at a lower rank keep zeros in the later factors.
    peaks = np.max([np.pad(np.abs(piece).max(axis=1), (0, rank - len(piece))) for piece in pieces], axis=0)
    units = np.maximum(peaks, 1e-12)[:, None] / FULL_SCALE
    factors = [
        np.pad(np.rint(piece / units[: len(piece)]).astype(np.int16), ((0, rank - len(piece)), (0, 0)))
        for piece in pieces
    ]
    loadings = np.ascontiguousarray(basis[:rank] * units, np.float32)
    return ModelTable(np.array([0, rank], np.int64), loadings, np.hstack(factors))
