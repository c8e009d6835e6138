"""Charts with a row for each model, which charts.html lays out as tables.

They stay legible with thirty models and long names, and cost next to nothing to draw.
"""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from bench.core.arrays import Bools
from bench.report.formats import tick_labels

OFF_SCALE = 10.0
"""A value this many times the median would flatten the others, so it runs off the scale."""


@dataclass(frozen=True)
class Mark:
    kind: str
    """A class of report.css."""
    left: float
    """In percent of the track, as is the width."""
    width: float | None = None


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: tuple[str, ...] = ()
    """Evenly spaced from `low` to `high`."""

    def place(self, value: float) -> float:
        return round(min(max(100 * (value - self.low) / (self.high - self.low), 0.0), 100.0), 1)

    def point(self, kind: str, value: float) -> list[Mark]:
        if np.isnan(value):
            return []
        return [Mark("beyond" if value > self.high else kind, self.place(value))]

    def span(self, kind: str, one: float, other: float) -> list[Mark]:
        if np.isnan(one) or np.isnan(other):
            return []
        left, right = sorted((self.place(one), self.place(other)))
        cuts = " cut" * bool(max(one, other) > self.high) + " sunk" * bool(
            min(one, other) < self.low
        )
        return [Mark(kind + cuts, left, round(right - left, 1))]


@dataclass(frozen=True)
class ChartColumn:
    """A track of marks, a text, or the two side by side, for each of the chart's models."""

    title: str
    texts: list[str] = field(default_factory=list)
    marks: list[list[Mark]] = field(default_factory=list)
    ticks: tuple[str, ...] = ()


@dataclass(frozen=True)
class RowChart:
    models: list[str]
    columns: list[ChartColumn]


@dataclass(frozen=True)
class HeatMap:
    models: list[str]
    headings: list[str]
    cells: list[list[tuple[str, int]]]
    """Each cell's text and depth of colour, from 0 to 9."""
    last: ChartColumn | None = None
    note: str = ""


def depth(share: float) -> int:
    return 0 if np.isnan(share) else round(9 * share)


def tame(values: ArrayLike) -> Bools:
    """Which values are finite, and not so large that they would flatten the rest."""
    sizes = np.abs(np.asarray(values, float))
    usual = sizes[np.isfinite(sizes) & (sizes > 0)]
    typical = np.quantile(usual, 0.5, method="lower") if len(usual) else 0.0
    return np.asarray(sizes / OFF_SCALE <= typical)


def extent(values: ArrayLike) -> Scale:
    """A scale from zero that holds the tame values, with room to show that others run off it."""
    every = np.nan_to_num(np.asarray(values, float).ravel())
    kept = tame(values).ravel()
    reach = np.abs(every[kept]).max(initial=0) * 1.6 or 1.0
    low, high = max(every.min(initial=0), -reach), min(every.max(initial=0), reach)
    return Scale(float(low), float(high)) if low < high else Scale(0.0, 1.0)


def ticked(scale: Scale, most_ticks: int = 8) -> Scale:
    """The scale, widened to round numbers and labelled."""
    ticks = list(MaxNLocator(most_ticks, steps=[1, 2, 5, 10]).tick_values(scale.low, scale.high))
    return Scale(float(ticks[0]), float(ticks[-1]), tuple(tick_labels(ticks)))
