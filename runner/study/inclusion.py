"""A battery's rule for who may take part, by their audiogram."""

from typing import Annotated

import msgspec

from runner.audiogram import CLINICAL_STEP_DB, EARS, Audiogram, Point
from runner.schema import Positive, Section


class Inclusion(Section, frozen=True, kw_only=True):
    frequencies_hz: Annotated[tuple[Positive, ...], msgspec.Meta(min_length=1, max_length=100)]
    highest_db_hl: float | None = None
    most_difference_db: Annotated[float, msgspec.Meta(ge=0)] | None = None  # between the ears

    def __post_init__(self) -> None:
        if self.highest_db_hl is None and self.most_difference_db is None:
            raise ValueError("it needs 'highest_db_hl', 'most_difference_db' or both")

    def __str__(self) -> str:
        clauses = []
        if self.highest_db_hl is not None:
            clauses.append(f"no threshold over {self.highest_db_hl:g} dB HL")
        if self.most_difference_db is not None:
            clauses.append(f"ears within {self.most_difference_db:g} dB")
        return f"{' and '.join(clauses)}, at {', '.join(f'{hz:g}' for hz in self.frequencies_hz)} Hz"

    def doubts(self, audiogram: Audiogram) -> list[str]:
        """Why this audiogram cannot show that the rule is met."""
        if audiogram.flaw:
            return [audiogram.flaw]
        found = []
        for ear in EARS:
            if missing := [f"{hz:g}" for hz in self.frequencies_hz if audiogram.point(ear, hz) is None]:
                found.append(f"no threshold for the {ear} ear at {', '.join(missing)} Hz")
        return found

    def breaches(self, audiogram: Audiogram) -> list[str]:
        def level(point: Point) -> float:
            """Such rules are written for a clinic's 5 dB steps, so a finer threshold is rounded to them."""
            step = CLINICAL_STEP_DB
            return (
                (point.level_db_hl + step / 2) // step * step
                if audiogram.method == "steered"
                else point.level_db_hl
            )

        found = []
        for hz in self.frequencies_hz:
            points = [point for ear in EARS if (point := audiogram.point(ear, hz))]
            for point in points:
                if point.no_response:
                    found.append(f"no response in the {point.ear} ear at {hz:g} Hz")
                elif self.highest_db_hl is not None and level(point) > self.highest_db_hl:
                    found.append(f"{level(point):g} dB HL in the {point.ear} ear at {hz:g} Hz")
            heard = [level(point) for point in points if not point.no_response]
            difference = max(heard, default=0) - min(heard, default=0)
            if self.most_difference_db is not None and difference > self.most_difference_db:
                found.append(f"{difference:g} dB between the ears at {hz:g} Hz")
        return found
