"""How long ago a session began, on a board whose date may jump."""

from datetime import datetime
from pathlib import Path

from runner.log.records import Session

BOOT_ID, UPTIME = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/uptime")


def system_time() -> tuple[str, float] | tuple[None, None]:
    """Which boot this is, and the seconds since it, on Linux. Setting the date changes neither."""
    if not BOOT_ID.exists():
        return None, None
    return BOOT_ID.read_text().strip(), float(UPTIME.read_text().split()[0])


def certain_age_s(session: Session) -> float | None:
    """Known only if the system has stayed up since."""
    boot_id, uptime_s = system_time()
    if uptime_s is None or session.uptime_s is None or boot_id != session.boot_id:
        return None
    return uptime_s - session.uptime_s


def age_s(session: Session) -> float:
    """By the date if need be, and never negative."""
    age = certain_age_s(session)
    if age is None:
        age = (datetime.now().astimezone() - datetime.fromisoformat(session.started)).total_seconds()
    return max(age, 0.0)
