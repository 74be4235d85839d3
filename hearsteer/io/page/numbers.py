"""How numbers and intervals are written for people."""

import math
import numbers


def cell(value: object) -> str:
    """Three significant digits for a float, and nothing for a missing value."""
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        number = float(value)
        if math.isnan(number):
            return ""
        return f"{number:.0f}" if abs(number) >= 99.95 else f"{number:#.3g}"
    return "" if value is None else str(value)


def span(low: float, high: float) -> str:
    """An interval, which may be open on either side."""
    if math.isinf(low) and math.isinf(high):
        return "not determined"
    if math.isinf(low):
        return f"below {cell(high)}"
    return f"above {cell(low)}" if math.isinf(high) else f"{cell(low)} to {cell(high)}"
