"""Built-in stimuli: one function per module, under the module's name."""

from typing import Any, Protocol

from numpy.typing import NDArray

from runner.schema import Scalar, Section

# What the trial loop can hand to a stimulus, beside the study's settings and the condition's fields.
PROVIDED = {"frames", "rate_hz", "is_target", "level", "rng", "sounds", "zero_hl_db_spl"}


class Stimulus(Protocol):
    def __call__(self, **wanted: Any) -> NDArray:
        """One interval as (frames, 2) pascals. All its randomness must come from `rng`."""


class StimulusSettings(Section, frozen=True, kw_only=True):
    function: str
    settings: dict[str, Scalar] = {}  # noqa: RUF012 (msgspec copies it)
