"""Charts with a row for each model, which charts.html lays out as tables.

They stay legible with thirty models and long names, and cost next to nothing to draw.
"""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from bench.report.formats import tick_labels

OFF_SCALE = 6.0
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
        cut = max(one, other) > self.high or min(one, other) < self.low
        return [Mark(f"{kind} cut" if cut else kind, left, round(right - left, 1))]


@dataclass(frozen=True)
class Column:
    """A track of marks, a text, or the two side by side, for each of the chart's models."""

    title: str
    texts: list[str] = field(default_factory=list)
    marks: list[list[Mark]] = field(default_factory=list)
    ticks: tuple[str, ...] = ()


@dataclass(frozen=True)
class RowChart:
    models: list[str]
    columns: list[Column]


@dataclass(frozen=True)
class HeatMap:
    models: list[str]
    headings: list[str]
    cells: list[list[tuple[str, int]]]
    """Each cell's text and depth of colour, from 0 to 9."""
    last: Column | None = None
    note: str = ""


def depth(share: float) -> int:
    return 0 if np.isnan(share) else round(9 * share)


def extent(values: ArrayLike) -> Scale:
    """A scale from zero that holds the values, but for any that would flatten the rest."""
    known = np.asarray(values, float).ravel()
    known = known[np.isfinite(known)]
    if not known.any():
        return Scale(0.0, 1.0)
    typical = np.quantile(np.abs(known[known != 0]), 0.5, method="lower")
    kept = known if len(known) < 3 else known[np.abs(known) <= OFF_SCALE * typical]
    room = 1.0 if len(kept) == len(known) else 1.25
    reach = room * np.abs(kept).max()
    return Scale(float(max(min(known.min(), 0), -reach)), float(min(max(known.max(), 0), reach)))


def ticked(scale: Scale, most_ticks: int = 8) -> Scale:
    """The scale, widened to round numbers and labelled."""
    ticks = list(MaxNLocator(most_ticks, steps=[1, 2, 5, 10]).tick_values(scale.low, scale.high))
    return Scale(float(ticks[0]), float(ticks[-1]), tuple(tick_labels(ticks)))
