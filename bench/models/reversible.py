"""Each transform, fitted to one training window, with its way back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.core.errors import plural
from bench.models.boxcox import automatic_lambda, boxcox, inverse_boxcox
from bench.models.lengths import too_short
from bench.models.outliers import find_outliers

# A negative lambda maps infinity to a finite value, which a bound can pass.
CEILING = 1000.0  # times the largest training value
# Where y^lambda is this small, subtracting 1 loses its digits, so y is rescaled first.
SMALLEST_POWER = 1e-4
# Positive data is adjusted by ratios unless differences leave under this share of their remainder.
CLEARLY_BETTER = 0.5


class Transformed(NamedTuple):
    y: Floats
    undo: Callable[[Floats, Ints], Floats]
    """From transformed values, and the positions of their last axis counted from the window's
    start, to values on the earlier scale. It never reverses their order."""
    label: str


def power(y: Floats, name: str) -> Transformed:
    """The transforms with nothing to estimate."""
    forward, back = _POWERS[name]
    return Transformed(forward(y), lambda z, _: back(z), name)


_POWERS: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]] = {
    "log": (np.log, np.exp),
    "log1p": (np.log1p, np.expm1),
    "sqrt": (np.sqrt, lambda z: np.maximum(z, 0.0) ** 2),
    "cbrt": (np.cbrt, lambda z: z**3),
}


def fitted_boxcox(y: Floats, season: int, given: float | None) -> Transformed:
    lam = automatic_lambda(y, season) if given is None else given
    largest = float(y.max())
    unit = largest if lam * np.log(largest) < np.log(SMALLEST_POWER) else 1.0
    ceiling = CEILING * largest if lam < 0 else np.inf

    def undo(z: Floats, _: Ints) -> Floats:
        return np.minimum(unit * inverse_boxcox(z, lam), ceiling)

    return Transformed(boxcox(y / unit, lam), undo, f"boxcox({lam:g})")


def detrend(y: Floats) -> Transformed:
    """Subtract the least-squares line."""
    if len(y) < 2:
        raise too_short("detrend", 2, len(y), "for a slope")
    middle, level = (len(y) - 1) / 2, y.mean()
    time = np.arange(len(y)) - middle
    slope = (time * (y - level)).sum() / (time * time).sum()
    return Transformed(
        y - level - slope * time, lambda z, at: z + level + slope * (at - middle), "detrend"
    )


def deseasonalize(y: Floats, season: int, allow_ratios: bool) -> Transformed:
    """Remove the indices of a classical decomposition, about a centred moving average."""
    if season == 1:
        return Transformed(y, lambda z, _: z, "deseasonalize(no season)")
    if len(y) < 2 * season:
        raise too_short("deseasonalize", 2 * season, len(y), "two seasons")
    weights = np.ones(season) if season % 2 else np.convolve(np.ones(season), [0.5, 0.5])
    trend = np.convolve(y, weights / season, "valid")
    slots = np.arange(len(y)) % season
    inner = slice(season // 2, season // 2 + len(trend))

    def by_slot(values: Floats) -> Floats:
        return np.bincount(slots[inner], values) / np.bincount(slots[inner])

    shifts = by_slot(y[inner] - trend)
    shifts -= shifts.mean()
    if allow_ratios and y.min() > 0:
        ratios = by_slot(y[inner] / trend)
        ratios /= ratios.mean()
        left_by_shifts = np.square(y[inner] - trend - shifts[slots[inner]]).sum()
        left_by_ratios = np.square(y[inner] - trend * ratios[slots[inner]]).sum()
        if left_by_shifts >= CLEARLY_BETTER * left_by_ratios:
            label = "deseasonalize(multiplicative)"
            return Transformed(y / ratios[slots], lambda z, at: z * ratios[at % season], label)
    label = "deseasonalize(additive)"
    return Transformed(y - shifts[slots], lambda z, at: z + shifts[at % season], label)


def clean(y: Floats, season: int) -> Transformed:
    outlying, cleaned = find_outliers(y, season)
    return Transformed(cleaned, lambda z, _: z, f"clean({plural(int(outlying.sum()), 'outlier')})")
