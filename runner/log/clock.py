"""How long ago a session began, on a board whose date may jump."""

import contextlib
import ctypes
import math
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Protocol

from runner.log.reader import Log
from runner.log.records import Session

BOOT_ID, UPTIME = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/uptime")
TIME_SERVER_HEARD = Path("/run/systemd/timesync/synchronized")
HARDWARE_CLOCK = Path("/sys/class/rtc/rtc0/since_epoch")
MOST_ZONE_S = 14 * 3600 + 60  # a hardware clock may keep local time
NOT_SYNCHRONISED = 5  # adjtimex's TIME_ERROR


class Moment(Protocol):
    """The start of a session."""

    @property
    def started(self) -> str: ...
    @property
    def boot_id(self) -> str | None: ...
    @property
    def uptime_s(self) -> float | None: ...


def system_time() -> tuple[str, float] | tuple[None, None]:
    """Which boot this is, and the seconds since it, on Linux. Setting the date changes neither."""
    if not BOOT_ID.exists():
        return None, None
    return BOOT_ID.read_text().strip(), float(UPTIME.read_text().split()[0])


def is_date_checked() -> bool:
    """Whether a time server or a hardware clock vouches for the date. Other systems than Linux have both."""
    if sys.platform != "linux" or TIME_SERVER_HEARD.exists() or _is_kernel_synchronised():
        return True
    # One without a battery starts years in the past, and the system then guesses a later date.
    with contextlib.suppress(OSError):
        return abs(int(HARDWARE_CLOCK.read_text()) - time.time()) < MOST_ZONE_S
    return False


def _is_kernel_synchronised() -> bool:
    """Chrony and ntpd tell only the kernel. A request that is all zeros sets nothing."""
    return 0 <= ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) < NOT_SYNCHRONISED


def certain_age_s(session: Moment) -> float | None:
    """Known only if the system has stayed up since."""
    boot_id, uptime_s = system_time()
    if uptime_s is None or session.uptime_s is None or boot_id != session.boot_id:
        return None
    return uptime_s - session.uptime_s


def age_s(session: Moment) -> float:
    """By the date if need be, and never negative."""
    age = certain_age_s(session)
    if age is None:
        age = (datetime.now().astimezone() - datetime.fromisoformat(session.started)).total_seconds()
    return max(age, 0.0)


def clock_now(log: Log) -> float:
    """The log's clock runs on across a break, and never backwards."""
    sessions = log.of_type(Session)[-1:]
    return max([_last_trial_s(log), *(session.time_s + age_s(session) for session in sessions)])


def break_s(log: Log) -> float:
    """Since the last trial. After a restart the date may be stale, so the break counts as endless."""
    sessions = log.of_type(Session)
    if not sessions or certain_age_s(sessions[-1]) is None:
        return math.inf
    return clock_now(log) - _last_trial_s(log)


def _last_trial_s(log: Log) -> float:
    ends = (
        item.response_s or item.presented.scheduled_s + item.presented.duration_s for item in log.outcomes
    )
    return max(ends, default=0.0)
