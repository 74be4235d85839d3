"""Procedures choose the trials. They do no I/O, so a log can rebuild any of them."""

from runner.procedures.base import Procedure
from runner.procedures.practice import Practice
from runner.procedures.staircase import Staircase
from runner.procedures.steered import Steered

ProcedureSettings = Steered | Staircase | Practice

__all__ = ["Procedure", "ProcedureSettings"]
