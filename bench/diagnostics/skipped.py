"""A step of the method that does not apply to a series says why, and the others go on."""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Floats

ROUNDING = 1e-13
"""Variation below this share of a series' size is floating-point error, not data."""


@dataclass(frozen=True)
class Skipped:
    reason: str


def is_flat(values: Floats, source: Floats | None = None) -> bool:
    """Whether `values` vary by no more than the rounding of `source`, from which they came."""
    size = np.nanmax(np.abs(values if source is None else source), initial=0.0)
    return not len(values) or bool(np.nanmax(values) - np.nanmin(values) <= ROUNDING * size)


def unfit(values: Floats, least: int, what: str) -> Skipped | None:
    """Why `what` cannot be had from too few values or from equal ones; None if it can."""
    count = int(np.isfinite(values).sum())
    if count < least:
        return Skipped(f"{what} needs at least {least} values, and has {count}.")
    if is_flat(values):
        return Skipped(f"{what} needs values that vary, and these are constant.")
    return None


def standardised(values: Floats) -> Floats:
    """Tests do not depend on the unit, but their regressions do on values near 1e9 or 1e-11."""
    centred = values - np.nanmean(values)
    return np.asarray(centred / np.nanmax(np.abs(centred)))
