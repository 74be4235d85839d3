"""The one way to show progress."""

import sys
from collections.abc import Iterable

from tqdm import tqdm

tqdm.monitor_interval = 0  # no background thread beside the trial loop, or across a fork


def progress(items: Iterable | None = None, *, label: str, total: int | None = None, done: int = 0) -> tqdm:
    """A bar on standard error that appears only if the work takes a while."""
    return tqdm(
        items,
        desc=label,
        total=total,
        initial=done,
        unit="",
        delay=0.5,
        mininterval=0.1 if sys.stderr.isatty() else 2,
    )
