"""Which folds of different series belong together: as one origin, and as one stretch of time."""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Ints, offsets_of
from bench.core.dataset import Dataset, Folds

MOSTLY = 0.8


@dataclass(frozen=True)
class Timeline:
    """Where in time each fold lies."""

    series: Ints
    period: Ints
    """Counts the spacing between origins, back from the latest."""
    reach: float
    """How many periods a forecast spans, gap included. Above 1, folds overlap."""
    dated: bool
    aligned: bool
    """The series have dates, or most end on the same number, which then stands for one."""


def origin_numbers(dataset: Dataset, folds: Folds) -> Ints:
    """From 0, the oldest. Where cutoffs differ by series, each series' last fold is the last."""
    back = np.searchsorted(folds.series, folds.series, side="right") - np.arange(len(folds)) - 1
    cutoffs, numbers = np.unique(dataset.times[folds.end - 1], return_inverse=True)
    return numbers if len(cutoffs) == back.max() + 1 else back.max() - back


def timeline(dataset: Dataset, folds: Folds) -> Timeline:
    """Dated series are aligned by their dates, and others by their ends."""
    span = folds.gap + folds.horizon
    spacings = np.diff(folds.end)[np.diff(folds.series) == 0]
    spacing = max(float(np.median(spacings)), 1.0) if len(spacings) else span
    ago = (dataset.offsets[folds.series + 1] - folds.end).astype(float)
    dated, ends = dataset.calendar.dated, dataset.times[dataset.offsets[1:] - 1]
    aligned = dated or np.unique(ends, return_counts=True)[1].max() >= MOSTLY * len(ends)
    if dated:
        many = 1000  # Months and business days vary in length, so take the mean of many.
        step = (dataset.calendar.advance(ends[:1], np.array([many]))[0] - ends[0]) / many
        ago += np.rint((ends.max() - ends) / step)[folds.series]
    reach = max(span / spacing, 1.0)
    periods, which = np.unique(np.floor((ago - ago.min()) / spacing + 0.5), return_inverse=True)
    # Periods out of each other's reach are alike however far apart, and a long gap costs memory.
    gaps = np.minimum(np.diff(periods), np.ceil(reach)).astype(np.int64)
    return Timeline(folds.series, offsets_of(gaps)[which], reach, dated, bool(aligned))
