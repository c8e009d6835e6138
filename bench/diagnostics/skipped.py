"""A step that does not apply to a series gives its reason, and the other steps go on."""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Floats

ROUNDING = 1e-13
"""Variation below this share of a series' size is floating-point error, not data."""


@dataclass(frozen=True)
class Skipped:
    """Stands in for the result of a step that does not apply."""

    reason: str


NO_SEASON = Skipped("The series has no season. If it should have one, give it with --season.")


def is_constant(values: Floats, source: Floats | None = None) -> bool:
    """Whether `values` vary by no more than rounding error.

    If they were computed from another series, as differences and residuals are, pass that series
    as `source`: its size sets the size of the rounding error.
    """
    size = np.nanmax(np.abs(values if source is None else source), initial=0.0)
    return not len(values) or bool(np.nanmax(values) - np.nanmin(values) <= ROUNDING * size)


def skip_if_short_or_constant(values: Floats, min_values: int, what: str) -> Skipped | None:
    """The reason to skip `what`, such as 'A correlogram', or None if the values will do."""
    count = int(np.isfinite(values).sum())
    if count < min_values:
        return Skipped(f"{what} needs at least {min_values} values, and has {count}.")
    if is_constant(values):
        return Skipped(f"{what} needs values that vary, and these are constant.")
    return None
