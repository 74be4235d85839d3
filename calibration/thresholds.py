"""Reference thresholds (RETSPL): the dB SPL, in one coupler, of 0 dB HL through one earphone."""

import math
from typing import Annotated

import msgspec
import numpy as np

from calibration.errors import CalibrationError

Hertz = Annotated[float, msgspec.Meta(ge=20, le=20_000)]


class ReferenceThresholds(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    earphone: str
    coupler: str
    source: Annotated[str, msgspec.Meta(min_length=1)]
    frequencies_hz: Annotated[tuple[Hertz, ...], msgspec.Meta(min_length=1)]
    db_spl: tuple[Annotated[float, msgspec.Meta(ge=-20, le=80)], ...]

    def __post_init__(self) -> None:
        if len(self.db_spl) != len(self.frequencies_hz) or np.any(np.diff(self.frequencies_hz) <= 0):
            raise ValueError("reference thresholds need rising frequencies, and one level for each")

    def covers(self, frequency_hz: float) -> bool:
        return self.frequencies_hz[0] <= frequency_hz <= self.frequencies_hz[-1]

    def at(self, frequency_hz: float) -> float:
        """Interpolated over log frequency, and never extrapolated."""
        if not self.covers(frequency_hz):
            low, high = self.frequencies_hz[0], self.frequencies_hz[-1]
            raise CalibrationError(
                f"The reference thresholds of the {self.earphone} cover {low:g} to {high:g} Hz, so there "
                f"is no dB HL at {frequency_hz:g} Hz. Leave that frequency out, or supply your own table."
            )
        return float(np.interp(math.log(frequency_hz), np.log(self.frequencies_hz), self.db_spl))


def _table(earphone: str, coupler: str, source: str, *db_spl: float) -> ReferenceThresholds:
    frequencies_hz = (125, 250, 500, 1000, 1500, 2000, 3000, 4000, 6000, 8000)[-len(db_spl) :]
    return ReferenceThresholds(
        earphone=earphone,
        coupler=coupler,
        source=f"{source} (a secondary source, not checked against the standard)",
        frequencies_hz=frequencies_hz,
        db_spl=db_spl,
    )


_AA222 = "Interacoustics AA222 manual, p. 73"
_QCLS = "tables that refer to BoysTownOrg/qCLS"
_BEST = "PeteDBest/Audiometer"
# fmt: off
SHIPPED = (
    _table("TDH-39", "IEC 60318-3", f"{_AA222}; {_BEST}",
           45, 25.5, 11.5, 7, 6.5, 9, 10, 9.5, 15.5, 13),
    _table("TDH-49", "IEC 60318-3", f"only {_QCLS}",
           26.5, 13.5, 7.5, 7.5, 11, 9.5, 10.5, 13.5, 13),
    _table("DD45", "IEC 60318-3", f"only the {_AA222}",
           47.5, 27, 13, 6, 8, 8, 8, 9, 20.5, 12),
    _table("HDA 200", "IEC 60318-1", f"{_BEST}; a public table citing ISO 389-8:2004",
           30.5, 18, 11, 5.5, 5.5, 4.5, 2.5, 9.5, 17, 17.5),
    _table("supra-aural", "IEC 60318-1", f"{_BEST}; a public table citing ANSI S3.6-2010",
           45, 27, 13.5, 7.5, 7.5, 9, 11.5, 12, 16, 15.5),
    _table("ER-3A", "HA-2", f"{_AA222}; {_QCLS}",
           26, 14, 5.5, 0, 2, 3, 3.5, 5.5, 2, 0),
    _table("IP30", "HA-2", _AA222,
           26, 14, 5.5, 0, 2, 3, 3.5, 5.5, 2, 0),
    _table("ER-3A", "occluded-ear simulator", f"BenGurer/toy_works, citing ISO 389-2; {_QCLS}",
           28, 17.5, 9.5, 5.5, 9.5, 11.5, 13, 15, 16, 15.5),
)
# fmt: on


def shipped_thresholds(earphone: str, coupler: str) -> ReferenceThresholds:
    """Both must match, since the coupler alone changes a threshold by up to 15 dB."""
    for table in SHIPPED:
        if (_key(table.earphone), _key(table.coupler)) == (_key(earphone), _key(coupler)):
            return table
    known = "; ".join(f"{table.earphone} on {table.coupler}" for table in SHIPPED)
    raise CalibrationError(
        f"There are no reference thresholds for '{earphone}' on '{coupler}'. "
        f"Supply your own with --thresholds, or choose from: {known}."
    )


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()
