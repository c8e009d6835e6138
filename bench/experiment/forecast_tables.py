"""A forecast of the future, and its two layouts: the long table, and a workbook's sheets."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Floats, Ints, Texts, Times
from bench.core.forecasts import Backtest, Forecasts
from bench.data.reading.closed import closed_for_series
from bench.runs.parquet import ID_COLUMN, time_column, time_type
from bench.runs.xlsx import Sheet

TOTAL = "Total"


@dataclass
class DatasetForecast:
    """One dataset's forecasts, as they are filled in. The arrays have a row for each series."""

    backtest: Backtest
    horizon: int
    shared_end: bool
    """Whether the horizon counts from the end of the data, and not from each series' own."""
    behind: Ints
    """By how many steps each series stops short of where the horizon starts."""
    candidates: list[str]
    """The roster entries not yet tried, the best first."""
    model: Texts
    """The entry that forecast each series, or ''."""
    forecasts: Forecasts
    """From each series' own last value. Only its first `behind + horizon` steps count."""
    keeps_closed_times: bool
    """Whether a series is forecast even for the days or hours on which it has no value."""
    remarks: dict[str, Ints] = field(default_factory=dict)
    """The series that are left out or deserve a look, by the reason."""

    @property
    def most_steps(self) -> int:
        return self.forecasts.point.shape[1]

    @property
    def live(self) -> Bools:
        """The series to forecast. The others ended more than a horizon ago, or are strays."""
        return (self.behind >= 0) & (self.behind <= self.horizon)

    @property
    def waiting(self) -> Ints:
        return np.flatnonzero(self.live & (self.model == ""))

    @property
    def served(self) -> Ints:
        return np.flatnonzero(self.model != "")

    @property
    def times(self) -> Times:
        """(series, steps), like the forecasts."""
        dataset = self.backtest.dataset
        steps = np.arange(1, self.most_steps + 1)
        return dataset.calendar.advance(dataset.last_times[:, None], steps)

    @cached_property
    def closed(self) -> Bools:
        """(series, steps): the times that get no forecast, as the series is closed then."""
        if self.keeps_closed_times:
            return np.zeros(self.forecasts.point.shape, bool)
        return closed_for_series(self.backtest.dataset, self.times)

    def while_open(self, cells: Floats) -> Floats:
        """`ahead(cells)`, with NaN where a series is closed."""
        return np.where(self.ahead(self.closed), np.nan, self.ahead(cells))

    def ahead(self, cells: Any) -> Any:
        """(served series, horizon): an array like the forecasts, without the steps behind."""
        served = self.served[:, None]
        return cells[served, self.behind[served] + np.arange(self.horizon)]


def long_table(parts: Sequence[DatasetForecast], quantiles: Mapping[str, float]) -> pd.DataFrame:
    """A row for each series and time. `quantiles` are the columns' names and probabilities."""
    kind = time_type(part.backtest.dataset.calendar for part in parts)
    frames = []
    for part in parts:
        dataset, forecasts = part.backtest.dataset, part.forecasts
        steps = np.where(part.model != "", part.behind + part.horizon, 0)
        shown = (np.arange(part.most_steps) < steps[:, None]) & ~part.closed
        steps = shown.sum(axis=1)
        columns = {
            "dataset": dataset.name,
            "unique_id": np.repeat(dataset.ids, steps),
            "ds": time_column(part.times[shown], dataset.calendar, kind).to_pandas(),
            "model": np.repeat(part.model, steps),
            "forecast": forecasts.point[shown],
            **{name: forecasts.quantile(p)[shown] for name, p in quantiles.items()},
        }
        for name, column in dataset.id_columns.items():
            if name != "unique_id" or len(dataset.id_columns) > 1:
                columns[_apart(name, columns)] = np.repeat(column, steps)
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def workbook_sheets(
    parts: Sequence[DatasetForecast], quantiles: Mapping[str, float], leaderboard: pd.DataFrame
) -> list[Sheet]:
    """Each dataset's forecasts, then its totals and its intervals, then what all of them share."""
    sheets: list[Sheet] = []
    for layout in (_forecast_sheet, _totals_sheet, _intervals_sheet):
        for part in parts:
            suffix = f" {part.backtest.dataset.name}" if len(parts) > 1 else ""
            if len(part.served) and (sheet := layout(part, quantiles)):
                sheets.append(Sheet(sheet.name + suffix, sheet.labels, sheet.numbers))
    review = pd.DataFrame(_remarks(parts), columns=["dataset", "series", "model", "reason"])
    names = ["dataset", "rank", "model"]
    return [
        *sheets,
        Sheet("To review", review),
        Sheet("Leaderboard", leaderboard[names], leaderboard.drop(columns=names)),
    ]


def _forecast_sheet(part: DatasetForecast, _: Mapping[str, float]) -> Sheet:
    labels = _series_labels(part)
    return Sheet("Forecast", labels, _across(part, part.while_open(part.forecasts.point)))


def _totals_sheet(part: DatasetForecast, _: Mapping[str, float]) -> Sheet | None:
    """The sums by each column that groups the series, and over all. Only like periods add up."""
    if len(part.served) == 1 or _periods(part) is None:
        return None
    dataset, point = part.backtest.dataset, pd.DataFrame(part.while_open(part.forecasts.point))
    labels, sums = [], []
    groupings = {
        **dataset.attributes,
        **(dataset.id_columns if len(dataset.id_columns) > 1 else {}),
    }
    for name, column in groupings.items():
        totals = point.groupby(column[part.served], dropna=False).sum()
        labels += [(name, group) for group in totals.index.tolist()]
        sums.append(totals.to_numpy())
    table = pd.DataFrame([*labels, (TOTAL, TOTAL)], columns=["by", "group"], dtype=object)
    return Sheet("Totals", table, _across(part, np.vstack([*sums, point.sum().to_numpy()])))


def _intervals_sheet(part: DatasetForecast, quantiles: Mapping[str, float]) -> Sheet | None:
    if not quantiles:
        return None
    labels = _series_labels(part)
    labels = labels.loc[labels.index.repeat(len(quantiles))]
    labels[_apart("bound", labels.columns)] = np.tile(list(quantiles), len(part.served))
    bounds = [part.while_open(part.forecasts.quantile(p)) for p in quantiles.values()]
    rows = np.stack(bounds, axis=1).reshape(-1, part.horizon)
    return Sheet("Intervals", labels, _across(part, rows))


def _remarks(parts: Sequence[DatasetForecast]) -> Iterator[tuple[str, str, str, str]]:
    for part in parts:
        dataset = part.backtest.dataset
        for reason, series in part.remarks.items():
            yield from ((dataset.name, dataset.ids[at], part.model[at], reason) for at in series)


def _series_labels(part: DatasetForecast) -> pd.DataFrame:
    """The columns that name and describe each served series."""
    dataset = part.backtest.dataset
    own = {**(dataset.id_columns or {"series": dataset.ids}), **dataset.attributes}
    columns: dict[str, Any] = {name: column[part.served] for name, column in own.items()}
    columns["forecast model" if "model" in own else "model"] = part.model[part.served]
    if _periods(part) is None:
        columns["step 1 is"] = dataset.calendar.labels(part.ahead(part.times)[:, 0])
    return pd.DataFrame(columns)


def _periods(part: DatasetForecast) -> list[str] | None:
    """The times of the horizon, or None if each series has its own."""
    times = part.ahead(part.times)
    if part.shared_end or (times == times[0]).all():
        return part.backtest.dataset.calendar.labels(times[times[:, 0].argmax()])
    return None


def _across(part: DatasetForecast, rows: Floats) -> pd.DataFrame:
    steps = [f"step {step + 1}" for step in range(part.horizon)]
    return pd.DataFrame(rows, columns=_periods(part) or steps)


def _apart(name: str, taken: Collection[str]) -> str:
    """A column's name, with a prefix if another column has it."""
    return _apart(ID_COLUMN + name, taken) if name in taken else name
