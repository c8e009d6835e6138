"""Step 1: what the series holds, before any model."""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.core.errors import plural
from bench.diagnostics.cycles import Cycles, cycles_of
from bench.diagnostics.series import Series
from bench.diagnostics.skipped import Skipped, is_flat
from bench.models.outliers import find_outliers


@dataclass(frozen=True)
class Examination:
    statistics: dict[str, float]
    outliers: Ints
    """Their positions, the furthest from what was expected first."""
    expected: Floats
    """For each outlier, the value that the `clean` transform puts in its place."""
    cycles: Cycles | Skipped
    readings: list[str]


def examine(series: Series) -> Examination:
    y, seen = series.task.y, series.observed[~series.missing]
    outlying, cleaned = find_outliers(y, series.task.season)
    outliers = np.flatnonzero(outlying & ~series.missing)
    outliers = outliers[np.argsort(-np.abs(y - cleaned)[outliers], kind="stable")]
    statistics = {
        "minimum": float(seen.min()),
        "median": float(np.median(seen)),
        "mean": float(seen.mean()),
        "maximum": float(seen.max()),
        "sd": float(seen.std(ddof=1)) if len(seen) > 1 else np.nan,
    }
    cycles = cycles_of(series)
    readings = [_missing(series), _outliers(series, outliers)]
    if is_flat(seen):
        readings.append(f"Every value is {seen[0]:g}, so there is no pattern to model.")
    elif isinstance(cycles, Cycles):
        high, low = (cycles.slots[pick(cycles.means)] for pick in (np.nanargmax, np.nanargmin))
        at = "at position" if high.isdigit() else "at"
        readings.append(f"Within the season, the mean is highest {at} {high} and lowest at {low}.")
    return Examination(statistics, outliers, cleaned[outliers], cycles, readings)


def _missing(series: Series) -> str:
    if not series.missing.any():
        return "No value is missing."
    longest = np.diff(np.flatnonzero(~series.missing)).max() - 1
    return (
        f"{plural(int(series.missing.sum()), 'value is', 'values are')} missing "
        f"(of {len(series.missing):,}; at most {longest:,} in a row). Gaps are filled as in a "
        "backtest, and left out of the training errors and the residual checks."
    )


def _outliers(series: Series, outliers: Ints) -> str:
    if not len(outliers):
        return "No outlier was found."
    (worst,) = series.task.calendar.labels(series.task.times[outliers[:1]])
    return (
        f"Found {plural(len(outliers), 'outlier')}{', the largest' if len(outliers) > 1 else ','} "
        f"at {worst}. Outliers stay in the series unless `--transform clean` replaces them."
    )
