"""Every random draw derives from the run's seed, its place and its purpose, so it can be made again."""

import zlib

import numpy as np


def random_for(seed: int, purpose: str, *place: int) -> np.random.RandomState:
    # NumPy promises the same numbers in every release for RandomState, and not for Generator.
    sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *place))
    return np.random.RandomState(np.random.PCG64(sequence))
