"""The booth's own settings: its device, how loud that plays, and its cap. Stored as TOML."""

import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from calibration.errors import CalibrationError

DEFAULT_CAP_DB_SPL = 90.0


class Calibration(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    device: str
    full_scale_sine_db_spl: Annotated[float, msgspec.Meta(ge=40, le=150)]
    cap_db_spl: Annotated[float, msgspec.Meta(ge=0, le=120)] = DEFAULT_CAP_DB_SPL
    date: datetime.date | None = None


def load_calibration(path: Path) -> Calibration:
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=Calibration)
    except FileNotFoundError:
        raise CalibrationError(
            f"{path}: there is no such calibration. Make one with `hearsteer calibrate`."
        ) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CalibrationError(
            f"{path} is no valid calibration: {error}. Correct it, or make one with `hearsteer calibrate`."
        ) from None


def save_calibration(calibration: Calibration, path: Path) -> None:
    try:
        fields = msgspec.to_builtins(msgspec.convert(msgspec.to_builtins(calibration), Calibration))
    except msgspec.ValidationError as error:
        raise CalibrationError(f"That calibration cannot be right: {error}.") from None
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.toml.encode({key: value for key, value in fields.items() if value is not None}))
