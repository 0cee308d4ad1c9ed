"""Checks of the numbers that a caller or a settings file gives."""

import math
import numbers

from skiff._errors import Error


def whole_number(name: str, value: object, least: int = 0) -> int:
    """JSON may spell one as 50.0."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    if isinstance(whole, numbers.Integral) and int(whole) >= least:
        return int(whole)
    raise Error(f"'{name}' must be a whole number from {least}, not {value!r}")


def real_number(name: str, value: object, least: float = 0, most: float = math.inf) -> float:
    if isinstance(value, numbers.Real) and math.isfinite(value) and least <= float(value) <= most:
        return float(value)
    end = f" to {most}" if math.isfinite(most) else ""
    raise Error(f"'{name}' must be a number from {least}{end}, not {value!r}")
