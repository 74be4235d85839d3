"""Real-time priority, where the user has the right to it."""

import contextlib
import os
from collections.abc import Iterator

SOUND_PRIORITY = 70
LOOP_PRIORITY = 10  # under the sound's, which no computation may delay


@contextlib.contextmanager
def real_time(priority: int) -> Iterator[bool]:
    """Raises the calling thread, and tells whether that was allowed. Threads born meanwhile inherit it."""
    policy, before = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
        allowed = True
    except PermissionError:
        allowed = False
    try:
        yield allowed
    finally:
        if allowed:
            os.sched_setscheduler(0, policy, before)
