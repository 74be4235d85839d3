"""Threads for the compiled kernels, which share large arrays and release the interpreter's lock."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from hearsteer.parallel import cores

Map = Callable[[Callable, Iterable], Iterator]


@contextlib.contextmanager
def thread_map(threads: int | None = None) -> Iterator[Map]:
    """A `map` over all cores. BLAS gets one thread per call, so no sum's order depends on their number."""
    threads = threads or cores()
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        yield pool.map if threads > 1 else map


def batches(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
