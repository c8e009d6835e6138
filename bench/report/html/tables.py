"""Tables with a row for each model. The macro `model_table` in parts.html lays them out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bench.core.arrays import Floats
from bench.report.formats import percent, score_texts
from bench.report.html.dataset import as_loss, unit_of

OFF_SCALE = 3.0
"""A bar stops at this many times the median, so that one wild score does not flatten the rest."""


@dataclass(frozen=True)
class TableCell:
    text: str
    order: str = ""
    """The number by which the cell sorts. A cell without one stays last."""
    shade: int = 0
    """The depth of its background, from 0 to 100."""
    bar: tuple[float, float] | None = None
    """Where a bar starts and ends, in percent of its track."""
    strong: bool = False


@dataclass(frozen=True)
class TableColumn:
    heading: str
    cells: list[TableCell]
    term: str = ""
    """The glossary's entry for the heading, if it has one."""
    higher_is_better: bool = False
    """The first click on a heading puts the best first."""
    is_text: bool = False


@dataclass(frozen=True)
class ModelTable:
    models: list[str]
    columns: list[TableColumn]
    ranks: Sequence[int] = ()
    tied: Collection[str] = ()
    """The leader, and the models not shown to be worse."""
    note: str = ""


def number_column(heading: str, texts: list[str], order: ArrayLike, term: str = "") -> TableColumn:
    keys = [
        "" if np.isnan(value) else f"{value:.10g}".replace("inf", "Infinity")
        for value in np.asarray(order, float)
    ]
    return TableColumn(heading, list(map(TableCell, texts, keys)), term)


def metric_column(metric: str, scores: ArrayLike, heading: str | None = None) -> TableColumn:
    """Scores, which sort from best to worst. With no heading, the metric's name and its term."""
    values = np.asarray(scores, float)
    texts = score_texts(values, unit_of(metric))
    column = number_column(metric, texts, as_loss(metric, values), metric)
    return column if heading is None else replace(column, heading=heading, term="")


def share_column(heading: str, shares: ArrayLike, term: str = "", decimals: int = 1) -> TableColumn:
    """Shares, as percentages, of which more is better."""
    texts = [percent(share, decimals) for share in np.asarray(shares, float)]
    return replace(number_column(heading, texts, shares, term), higher_is_better=True)


def with_bars(column: TableColumn, losses: Floats) -> TableColumn:
    """The column with a bar from zero for each loss."""
    finite = losses[np.isfinite(losses)]
    if not len(finite) or finite.min() < 0 or not finite.any():
        return column
    full = min(finite.max(), OFF_SCALE * np.median(finite[finite > 0]))
    ends = (100 * np.minimum(np.nan_to_num(losses), full) / full).round(1)
    cells = [replace(cell, bar=(0, end)) for cell, end in zip(column.cells, ends, strict=True)]
    return replace(column, cells=cells)


def shaded(column: TableColumn, merit: Floats) -> TableColumn:
    """The column shaded by each cell's merit, from 0 to 1. A merit of 1 is also set in bold."""
    # Squared, so that the first few places stand out from the middle of the field.
    depths = (100 * np.nan_to_num(merit) ** 2).round().astype(int).tolist()
    cells = [
        replace(cell, shade=depth, strong=bool(value == 1))
        for cell, depth, value in zip(column.cells, depths, merit, strict=True)
    ]
    return replace(column, cells=cells)


def shaded_by_rank(column: TableColumn, ranks: Floats, ranked: int) -> TableColumn:
    return shaded(column, 1 - (ranks - 1) / max(ranked - 1, 1))
