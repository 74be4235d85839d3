"""The daily check's results. They are kept in a folder beside the calibration, one numbered file each.

A full disk still takes an empty file. So a failure that cannot be written leaves one, named for its item.
"""

import contextlib
import datetime
import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from calibration.channels import TRIGGER, UNPROVEN_TRIGGER
from calibration.errors import CalibrationError
from calibration.settings import Calibration, Table, load_calibration
from calibration.toml_files import load_toml, save_toml
from calibration.whole_files import sync_folder

DUE_AFTER = datetime.timedelta(hours=24)
ESSENTIAL = ("ears", "polarity", "level")
CHANNELS = "channels"  # the item for the level of the named channels that are heard
FAILED_SUFFIX = ".check-failed"

Verdict = Literal["passed", "failed", "skipped"]


class Item(Table, frozen=True, kw_only=True):
    name: str
    verdict: Verdict
    detail: str


class Check(Table, frozen=True, kw_only=True):
    format: Literal[1] = 1
    time: datetime.datetime
    calibration_sha256: str
    levels_sha256: str | None = None  # of the calibration whose level last passed
    wiring: str | None = None  # where the trigger was when it last passed
    items: tuple[Item, ...]

    @property
    def failures(self) -> list[Item]:
        return [item for item in self.items if item.verdict == "failed"]

    def proves_level(self, calibration: Calibration) -> bool:
        """Whether the level has passed with this calibration's levels, and has not failed since."""
        if any(item.name == "level" for item in self.failures):
            return False
        return self.proven_levels(calibration) == calibration.levels_sha256

    def proven_levels(self, calibration: Calibration) -> str | None:
        """The hash of the levels that last passed, or None if none has.

        A check of 0.1.0 cites only the whole calibration, so any change there may be one of levels.
        """
        if self.levels_sha256 or not any(_is_passed_level(item) for item in self.items):
            return self.levels_sha256
        unchanged = self.calibration_sha256 == calibration.sha256
        return calibration.levels_sha256 if unchanged else self.calibration_sha256


def last_check(calibration_path: Path) -> Check | None:
    """By number and not by date, since a board without a battery may not know the date."""
    return _own_check(calibration_path) or _failed_under_another_name(calibration_path)


def _failed_under_another_name(calibration_path: Path) -> Check | None:
    """A copy of a calibration, or a renamed one, plays just as loud."""
    path = calibration_path.resolve()
    for folder in sorted(path.parent.glob("*.checks")):
        other = folder.with_suffix(path.suffix)
        with contextlib.suppress(CalibrationError, OSError):
            if (check := _own_check(other)) and check.failures:
                own = load_calibration(path)
                if check.calibration_sha256 == own.sha256:
                    return check
                theirs = load_calibration(other)
                if (theirs.device, theirs.levels_sha256) == (own.device, own.levels_sha256):
                    return check
    return None


def _own_check(calibration_path: Path) -> Check | None:
    check = None
    if number := _last_number(calibration_path):
        remedy = "Remove it, and run `hearsteer check`."
        check = load_toml(_path(calibration_path, number), Check, "check", remedy)
    for marker in _markers(calibration_path):
        name = Path(marker.stem).suffix.removeprefix(".")
        failure = Item(name=name, verdict="failed", detail="the details could not be stored")
        time = datetime.datetime.fromtimestamp(int(marker.stat().st_mtime)).astimezone()
        check = check or Check(time=time, calibration_sha256="", items=())
        others = [item for item in check.items if item.name != name]
        check = msgspec.structs.replace(check, time=time, items=(failure, *others))
    return check


def new_check(last: Check | None, calibration: Calibration, items: Sequence[Item]) -> Check:
    """A failure stands until that same item passes: skipping it, or leaving it out, clears nothing."""
    results = {item.name: item for item in items}
    for failure in last.failures if last else ():
        if failure.name == "noise" and not (calibration.microphone and calibration.thresholds):
            continue  # this calibration could never pass it
        if failure.name == TRIGGER and TRIGGER not in (calibration.channels or {}):
            continue
        if failure.name == CHANNELS and not calibration.heard_channels:
            continue
        if failure.name not in results or results[failure.name].verdict == "skipped":
            results[failure.name] = failure
    proven_levels = last.proven_levels(calibration) if last else None
    if any(_is_passed_level(item) for item in items):
        proven_levels = calibration.levels_sha256
    has_failed = TRIGGER in results and results[TRIGGER].verdict == "failed"
    wiring = last.wiring if last and not has_failed and TRIGGER in (calibration.channels or {}) else None
    if any(item.name == TRIGGER and item.verdict == "passed" for item in items):
        wiring = _wiring(calibration)
    return Check(
        wiring=wiring,
        time=datetime.datetime.now().astimezone().replace(microsecond=0),
        calibration_sha256=calibration.sha256,
        levels_sha256=proven_levels,
        items=tuple(results.values()),
    )


def passed_today(last: Check | None, calibration: Calibration) -> list[Item]:
    """What need not be done again when one item is repeated."""
    is_of_today = last is not None and last.time.astimezone().date() == datetime.date.today()
    if not (last and is_of_today and last.calibration_sha256 == calibration.sha256):
        return []
    passed = (item for item in last.items if item.verdict == "passed")
    return [msgspec.structs.replace(item, detail="earlier today") for item in passed]


def save_check(calibration_path: Path, calibration: Calibration, items: Sequence[Item]) -> Check:
    """Store a check. If the disk does not take it, its failures block runs all the same."""
    check = new_check(last_check(calibration_path), calibration, items)
    try:
        save_toml(check, _path(calibration_path, _last_number(calibration_path) + 1))
    except (OSError, CalibrationError) as error:
        outcome = _mark_failures(calibration_path, check)
        cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
        raise CalibrationError(
            f"The check could not be stored in {_folder(calibration_path)}: {cause}. {outcome}"
        ) from None
    for marker in _markers(calibration_path):
        marker.unlink()
    return check


def check_warning(check: Check | None, calibration: Calibration) -> str | None:
    """Refuses a failed check, or a typed level that none has measured. Returns a warning if one is due."""
    # Measuring also records the hardware, so a response without it was written by hand.
    is_typed = calibration.response is None or calibration.hardware is None
    if is_typed and not (check and (check.failures or check.proven_levels(calibration))):
        raise CalibrationError(
            "No measurement has confirmed this calibration's level. If it was typed too low, every sound "
            "would be too loud. Measure it with `hearsteer check --only level`, which needs a sound level "
            "meter and the earphone's coupler."
        )
    if check is None:
        return "This booth has had no daily check. Run `hearsteer check`."
    if check.failures:
        failures = "; ".join(f"{item.name}: {item.detail}" for item in check.failures)
        raise CalibrationError(
            f"The daily check of {check.time:%Y-%m-%d %H:%M} failed ({failures}). "
            "Mend that, and run `hearsteer check` again."
        )
    if check.proven_levels(calibration) not in (None, calibration.levels_sha256):
        raise CalibrationError(
            "The calibration has changed since a daily check last measured its level, so sounds could play "
            "too loud. Run `hearsteer check`."
        )
    if check.calibration_sha256 != calibration.sha256:
        return "The calibration has changed since the last daily check. Run `hearsteer check`."
    if abs(datetime.datetime.now().astimezone() - check.time.astimezone()) > DUE_AFTER:
        return f"The daily check is overdue: the last was on {check.time:%Y-%m-%d}. Run `hearsteer check`."
    passed = {item.name for item in check.items if item.verdict == "passed"}
    needed = (*ESSENTIAL, CHANNELS) if calibration.heard_channels else ESSENTIAL
    if missing := [name for name in needed if name not in passed]:
        return f"The last daily check left out: {', '.join(missing)}."
    return None


def is_trigger_proven(check: Check | None, calibration: Calibration) -> bool:
    """Whether there is a trigger, and a check has shown that it reaches no ear."""
    return (
        check is not None and TRIGGER in (calibration.channels or {}) and check.wiring == _wiring(calibration)
    )


def check_trigger_wiring(check: Check | None, calibration: Calibration) -> None:
    """Refuse to send pulses until a check has shown that they reach no ear."""
    if not is_trigger_proven(check, calibration):
        raise CalibrationError(UNPROVEN_TRIGGER)


def _wiring(calibration: Calibration) -> str:
    return f"output {calibration.channel(TRIGGER).output} of {calibration.device}"


def _is_passed_level(item: Item) -> bool:
    return item.name == "level" and item.verdict == "passed"


def _mark_failures(calibration_path: Path, check: Check) -> str:
    """Returns what that means for the operator."""
    if not check.failures:
        return "Mend that, and check again."
    path = calibration_path.resolve()
    try:
        for item in check.failures:
            path.with_name(f"{path.name}.{item.name}{FAILED_SUFFIX}").touch()
        sync_folder(path.parent)
    except OSError:
        return "It failed, and not even that could be stored. Let nobody listen until a check has passed."
    return "It failed, and no run starts until what failed has passed."


def _markers(calibration_path: Path) -> list[Path]:
    path = calibration_path.resolve()
    return sorted(path.parent.glob(f"{glob.escape(path.name)}.*{FAILED_SUFFIX}"))


def _folder(calibration_path: Path) -> Path:
    return calibration_path.resolve().with_suffix(".checks")


def _path(calibration_path: Path, number: int) -> Path:
    return _folder(calibration_path) / f"{number:05}.toml"


def _last_number(calibration_path: Path) -> int:
    stems = (path.stem for path in _folder(calibration_path).glob("*.toml"))
    return max((int(stem) for stem in stems if stem.isdecimal()), default=0)


def verdict(name: str, passed: bool, detail: str) -> Item:
    """An item that has passed or failed."""
    return Item(name=name, verdict="passed" if passed else "failed", detail=detail)
