"""The daily check's results. They are kept in a folder beside the calibration, one numbered file each."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from calibration.errors import CalibrationError
from calibration.settings import Calibration, Table
from calibration.toml_files import load_toml, save_toml

DUE_AFTER = datetime.timedelta(hours=24)
ESSENTIAL = ("ears", "polarity", "level")

Verdict = Literal["passed", "failed", "skipped"]


class Item(Table, frozen=True, kw_only=True):
    name: str
    verdict: Verdict
    detail: str


class Check(Table, frozen=True, kw_only=True):
    format: Literal[1] = 1
    time: datetime.datetime
    calibration_sha256: str
    items: tuple[Item, ...]

    @property
    def failures(self) -> list[Item]:
        return [item for item in self.items if item.verdict == "failed"]


def last_check(calibration_path: Path) -> Check | None:
    """By number and not by date, since a board without a battery may not know the date."""
    number = _last_number(calibration_path)
    if not number:
        return None
    return load_toml(_path(calibration_path, number), Check, "check", "Remove it, and run `hearsteer check`.")


def save_check(calibration_path: Path, calibration: Calibration, items: Sequence[Item]) -> Check:
    """A failure stands until that same item passes: skipping it clears nothing."""
    last = last_check(calibration_path)
    standing = {item.name: item for item in (last.failures if last else ())}
    check = Check(
        time=datetime.datetime.now().astimezone().replace(microsecond=0),
        calibration_sha256=calibration.sha256,
        items=tuple(standing.get(item.name, item) if item.verdict == "skipped" else item for item in items),
    )
    save_toml(check, _path(calibration_path, _last_number(calibration_path) + 1))
    return check


def check_warning(check: Check | None, calibration: Calibration) -> str | None:
    """Refuses a failed check, and returns a warning if one is due."""
    if check is None:
        return "This booth has had no daily check. Run `hearsteer check`."
    if check.failures:
        failures = "; ".join(f"{item.name}: {item.detail}" for item in check.failures)
        raise CalibrationError(
            f"The daily check of {check.time:%Y-%m-%d %H:%M} failed ({failures}). "
            "Mend that, and run `hearsteer check` again."
        )
    if check.calibration_sha256 != calibration.sha256:
        return "The calibration has changed since the last daily check. Run `hearsteer check`."
    if abs(datetime.datetime.now().astimezone() - check.time.astimezone()) > DUE_AFTER:
        return f"The daily check is overdue: the last was on {check.time:%Y-%m-%d}. Run `hearsteer check`."
    passed = {item.name for item in check.items if item.verdict == "passed"}
    if missing := [name for name in ESSENTIAL if name not in passed]:
        return f"The last daily check left out: {', '.join(missing)}."
    return None


def _folder(calibration_path: Path) -> Path:
    return calibration_path.resolve().with_suffix(".checks")


def _path(calibration_path: Path, number: int) -> Path:
    return _folder(calibration_path) / f"{number:05}.toml"


def _last_number(calibration_path: Path) -> int:
    stems = (path.stem for path in _folder(calibration_path).glob("*.toml"))
    return max((int(stem) for stem in stems if stem.isdecimal()), default=0)
