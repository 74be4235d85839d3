"""The two ways to measure an audiogram."""

from runner.procedures.audiometry.base import AudiogramSettings
from runner.procedures.audiometry.hughson_westlake import HughsonWestlake
from runner.procedures.audiometry.steered import SteeredAudiogram

__all__ = ["AudiogramSettings", "HughsonWestlake", "SteeredAudiogram"]
