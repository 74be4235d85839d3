"""Procedures choose the trials. They do no I/O, so a log can rebuild any of them."""

from runner.procedures.audiometry import HughsonWestlake, SteeredAudiogram
from runner.procedures.base import Procedure
from runner.procedures.constant import Constant
from runner.procedures.matrix import BrandKollmeier
from runner.procedures.plomp import SteeredPlomp
from runner.procedures.practice import Practice
from runner.procedures.staircase import Staircase
from runner.procedures.steered import Steered
from runner.procedures.steered_threshold import SteeredThreshold

ProcedureSettings = (
    Steered
    | SteeredThreshold
    | Staircase
    | Constant
    | Practice
    | HughsonWestlake
    | SteeredAudiogram
    | BrandKollmeier
    | SteeredPlomp
)

__all__ = ["Procedure", "ProcedureSettings"]
