"""Charts as plain data, which templates/chart.js draws in the page at the reader's own width."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import ceil, floor, log10
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bench.core.arrays import Floats, Ints, Times
from bench.core.calendar import Calendar

SIGNIFICANT_DIGITS = 5


@dataclass(frozen=True)
class Layer:
    """One set of marks. NaN in `y` leaves a gap."""

    kind: Literal["line", "dots", "spikes", "band", "horizontal", "vertical"]
    """A band is filled from `y` to `upper`. The last two are rules at each `y`, or at each `x`."""
    x: ArrayLike = ()
    y: ArrayLike = ()
    colour: str = "var(--ink)"
    """Any CSS colour. The variables of base.css follow the theme."""
    label: str = ""
    """A layer with a label is in the legend, and shows its value under the pointer."""
    upper: ArrayLike = ()
    size: float = 0
    """A line's width or a dot's radius, in pixels; 0 for the default."""
    dashed: bool = False


@dataclass(frozen=True)
class ChartAxis:
    label: str = ""
    kind: Literal["number", "integer", "time"] = "number"
    """Times are those of `time_coordinates`."""
    limits: tuple[float, float] | None = None
    """None fits the layers."""
    ticks: Sequence[tuple[float, str]] = ()
    """Positions and their labels, thinned evenly to what fits. Without them, round numbers."""


@dataclass(frozen=True)
class Chart:
    description: str
    """What a screen reader says."""
    layers: Sequence[Layer]
    x: ChartAxis = ChartAxis()
    y: ChartAxis = ChartAxis()
    height: int = 220
    square: bool = False

    def to_json(self) -> dict[str, Any]:
        layers = [
            _stated(layer)
            | {"x": json_numbers(layer.x), "y": json_numbers(layer.y)}
            | {"upper": json_numbers(layer.upper)}
            for layer in self.layers
        ]
        return _stated(self) | {"layers": layers, "x": _stated(self.x), "y": _stated(self.y)}


def _stated(part: Any) -> dict[str, Any]:
    return {field.name: getattr(part, field.name) for field in fields(part)}


def time_axis(calendar: Calendar, limits: tuple[float, float] | None = None) -> ChartAxis:
    return ChartAxis(kind="time" if calendar.dated else "integer", limits=limits)


def time_coordinates(times: Times, calendar: Calendar) -> Ints:
    """Seconds since 1970 on the data's own clock, or the step numbers of data with no dates."""
    if not calendar.dated:
        return times.astype(np.int64)
    return calendar.to_local(times).astype("M8[s]").astype(np.int64)


def decimals_for(values: Floats) -> int:
    """How many decimals keep SIGNIFICANT_DIGITS of both the typical value and the range."""
    finite = values[np.isfinite(values)]
    sizes = np.abs(finite[finite != 0])
    if not len(sizes):
        return SIGNIFICANT_DIGITS
    typical = float(np.median(sizes))
    scale = min(typical, max(float(finite.max() - finite.min()), typical * 1e-9))
    return min(max(SIGNIFICANT_DIGITS - 1 - floor(log10(scale)), 0), 300)


def json_numbers(values: ArrayLike, decimals: int | None = None) -> Any:
    """Nested lists that are short as JSON: rounded, and with null for what is not finite."""
    array = np.asarray(values, float)
    with np.errstate(over="ignore"):
        rounded = array.round(decimals_for(array) if decimals is None else decimals)
    array = np.where(np.isfinite(rounded), rounded, array)
    numbers = array.astype(object)
    whole = (array == array.round()) & (np.abs(array) < 2**53)
    numbers[whole] = array[whole].astype(np.int64)
    numbers[~np.isfinite(array)] = None
    return numbers.tolist()


def downsample(y: Floats, max_points: int) -> Ints:
    """The positions to draw of a long line: both ends, and each stretch's lowest and highest."""
    if len(y) <= max_points:
        return np.arange(len(y))
    size = ceil(2 * len(y) / max_points)
    stretches = np.pad(y, (0, -len(y) % size), constant_values=np.nan).reshape(-1, size)
    missing, firsts = np.isnan(stretches), np.arange(0, len(y), size)
    lowest = np.where(missing, np.inf, stretches).argmin(axis=1)
    highest = np.where(missing, -np.inf, stretches).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(y) - 1], firsts + lowest, firsts + highest]))
