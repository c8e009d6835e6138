"""The imported forecasts that are scored: one for each series, cutoff and target.

A planner adds an export every month, as a new file or below the last. Exports that are dated by
a column simply join up. Those that are not are told apart by the periods that they share.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.dataset import Dataset
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.core.text import plural
from bench.data.imported.rows import ForecastRows, ForecastSource, other_frequency_error, read_rows
from bench.data.matching import steps_ahead
from bench.data.reading.advice import NoMatchError
from bench.data.reading.sources import label_of
from bench.data.reading.time_formats import ParsedTimes
from bench.data.wording import listed, quoted

_ROW_FIELDS = ("files", "numbers", "ids", "series", "position", "on_calendar", "actuals")
_NO_ACTUAL_YET = "for times after the last actual"
_EXPORTS_NOTE = (
    "Several exports forecast the same periods, and none is dated. Each is taken as made just "
    "before the first period that it forecasts. If it was not, add a column `made` with its date."
)


@dataclass(frozen=True)
class ImportedForecasts:
    """The forecasts of one table that fall on a dataset's rows, sorted by `end` and `target`."""

    label: str
    target: Ints
    """The position in the dataset's arrays of the value that each row forecasts."""
    end: Ints | None
    """The position after the last value that was known to it. None if the table does not say."""
    points: Mapping[str, Floats]
    """Each column of forecasts, by its name. NaN is no forecast."""
    quantiles: Mapping[str, Mapping[float, Floats]] = field(default_factory=dict)
    """For each of those columns, the quantiles that came with it, by probability."""
    notes: tuple[str, ...] = ()
    names_models: bool = False
    """Whether its columns are named for the models that made them, as Nixtla's are."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many of the table's other forecasts cannot be scored, by a phrase that says why."""

    def rows_for(self, target: Ints, end: Ints) -> Ints:
        """The row that forecasts each target from its cutoff, or -1. The arguments broadcast."""
        own, wanted = self.target, target
        if self.end is not None:
            size = max(own.max(), wanted.max(initial=0)) + 1
            own, wanted = self.end * size + own, end * size + wanted
        rows = np.minimum(np.searchsorted(own, wanted), len(own) - 1)
        return np.where(own[rows] == wanted, rows, -1)


def from_own_column(name: str, values: Floats, dataset: Dataset) -> ImportedForecasts:
    """The forecasts in a column of the dataset's own file, given as one for each of its values."""
    target = np.flatnonzero(~np.isnan(values))
    if not len(target):
        raise NoMatchError(f"column {quoted(name)} has no forecast of a value of '{dataset.name}'.")
    return ImportedForecasts(f"column {quoted(name)}", target, None, {name: values[target]})


def read_imported(source: ForecastSource, dataset: Dataset, own: DatasetSpec) -> ImportedForecasts:
    """The forecasts that files or a frame have for this dataset, which `own` describes."""
    tables = read_rows(source, dataset, own)
    placed, label = _joined(tables), tables[0].files[0]
    if source.spec.path and tables[-1].files[0] != label:
        label = label_of(source.spec.path)
    if placed.trained is None:
        table = np.repeat(np.arange(len(tables)), [len(each.series) for each in tables])
        placed = _with_export_cutoffs(placed, table, dataset)
    rows, left_out = _matching_rows(placed, label, dataset)
    if not len(rows):
        why = f"It has {counted(left_out)}."
        if (placed.series < 0).all():
            why += f" The data's series have ids such as {listed(dataset.ids, 2)}."
        raise NoMatchError(f"{label} has no forecast to score on '{dataset.name}'. {why}")
    start = dataset.offsets[placed.series[rows]]
    target = start + placed.position[rows]
    notes = (*placed.notes, _compare_actuals(placed, rows, dataset.values[target]))
    return ImportedForecasts(
        label,
        target,
        None if placed.trained is None else start + placed.trained[rows],
        {name: column[rows] for name, column in placed.points.items()},
        {name: {p: q[rows] for p, q in each.items()} for name, each in placed.quantiles.items()},
        tuple(f"{label}: {note}" for note in notes if note),
        placed.names_models,
        left_out,
    )


def counted(reasons: Mapping[str, int]) -> str:
    """Such as '3 that repeat another row; 12 in no fold'."""
    return "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())


def _joined(tables: Sequence[ForecastRows]) -> ForecastRows:
    """The tables' rows, end to end, with the quantiles that all of them have."""
    first = tables[0]
    for other in tables[1:]:
        dated_alike = all(
            (getattr(first, name) is None) == (getattr(other, name) is None)
            for name in ("trained", "made")
        )
        if first.points.keys() != other.points.keys() or not dated_alike:
            raise InputError(
                f"{other.files[0]}, row {other.numbers[0]}: this table's columns are not those of "
                f"the first, in {first.files[0]}. Give every export the same columns, or set "
                "`last_row` to read one table."
            )
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(table, name) for table in tables])
        for name in (*_ROW_FIELDS, "trained", "made")
        if getattr(first, name) is not None
    }
    return replace(
        first,
        points={name: np.concatenate([t.points[name] for t in tables]) for name in first.points},
        quantiles={
            name: {
                p: np.concatenate([table.quantiles[name][p] for table in tables])
                for p in own
                if all(p in table.quantiles[name] for table in tables)
            }
            for name, own in first.quantiles.items()
        },
        notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
        **columns,
    )


def _with_export_cutoffs(placed: ForecastRows, table: Ints, dataset: Dataset) -> ForecastRows:
    """Undated rows, with a cutoff just before each export's first period where that is safe.

    It is safe for exports that share periods and roll forward, and for our own forecasts. `table`
    numbers each row's table.
    """
    rows = np.flatnonzero(placed.series >= 0)
    series, table = placed.series[rows], table[rows]
    # Positions count from each series' own start, and periods from one time for all.
    latest = ParsedTimes(dataset.last_times.max(keepdims=True))
    behind, _ = steps_ahead(dataset, series, latest, np.zeros_like(series))
    period = placed.position[rows] - dataset.lengths[series] - behind
    shares_periods = _has_repeats(series, period)
    if not len(rows) or not (shares_periods or placed.is_own):
        return placed
    export = _exports(series, period, table, placed.is_own)
    if shares_periods and not _roll_forward(export, period):
        return placed
    if not shares_periods and not _is_series_by_series(series, period):
        export = table  # One forecast of ours, whose rows were sorted.
    # In our own, a series whose data stopped early is forecast from there.
    first = _least_in_group(period, export * len(dataset.ids) + series if placed.is_own else export)
    if _has_repeats(series, period, first):
        return placed
    trained = np.zeros_like(placed.position)
    trained[rows] = placed.position[rows] - (period - first)
    notes = () if placed.is_own else (_EXPORTS_NOTE,)
    return replace(placed, trained=trained, notes=(*placed.notes, *notes))


def _exports(series: Ints, period: Ints, table: Ints, is_own: bool) -> Ints:
    """A number for each row's export, in a file that has them one below the other.

    The next begins with a new table, or where a series goes back in time. Our own keep each
    series' rows together, so the next also begins where those resume.
    """
    order = np.argsort(series, kind="stable")
    same_series = np.diff(series[order]) == 0
    before, row = order[:-1][same_series], order[1:][same_series]
    again = (period[row] < period[before]) | (is_own & (row > before + 1))
    again &= table[row] == table[before]
    begins, latest = np.diff(table, prepend=0) != 0, 0
    for this, previous in sorted(zip(row[again].tolist(), before[again].tolist(), strict=True)):
        if previous >= latest:
            begins[this], latest = True, this
    return np.cumsum(begins)


def _roll_forward(export: Ints, period: Ints) -> bool:
    """Whether each export covers several periods, and none that begins later ends sooner."""
    firsts = np.flatnonzero(np.diff(export, prepend=-1))
    first, last = np.minimum.reduceat(period, firsts), np.maximum.reduceat(period, firsts)
    return bool((last > first).all() and (np.diff(last[np.lexsort((last, first))]) >= 0).all())


def _is_series_by_series(series: Ints, period: Ints) -> bool:
    """Whether the rows go series by series, each through several periods in order, as ours do."""
    goes_on = np.diff(series) == 0
    lengths = np.diff(np.flatnonzero(np.concatenate(([True], ~goes_on, [True]))))
    return bool((lengths > 1).all() and (np.diff(period)[goes_on] > 0).all())


def _least_in_group(values: Ints, groups: Ints) -> Ints:
    """For each value, the least of those in its group."""
    distinct, group = np.unique(groups, return_inverse=True)
    least = np.full(len(distinct), values.max())
    np.minimum.at(least, group, values)
    return least[group]


def _has_repeats(*keys: Ints) -> bool:
    """Whether two rows agree in all these keys."""
    order = np.lexsort(keys)
    return bool(np.all([np.diff(key[order]) == 0 for key in keys], axis=0).any())


def _matching_rows(
    placed: ForecastRows, label: str, dataset: Dataset
) -> tuple[Ints, dict[str, int]]:
    """The rows to score, in order of cutoff and target, and the others' counts by reason."""
    position = placed.position
    trained = np.ones_like(position) if placed.trained is None else placed.trained
    made = np.zeros_like(position) if placed.made is None else placed.made
    rows = np.flatnonzero((placed.series >= 0) & placed.on_calendar)
    rows = rows[np.lexsort([key[rows] for key in (made, position, trained, placed.series)])]
    same_fold = (np.diff(placed.series[rows]) == 0) & (np.diff(trained[rows]) == 0)
    strides = np.diff(position[rows])
    if _has_other_frequency(placed, strides[same_fold]):
        raise other_frequency_error(label, dataset)
    repeats = same_fold & (strides == 0)
    twice = repeats & (np.diff(made[rows]) == 0)
    _check_copies(placed, rows[:-1][twice], rows[1:][twice])

    def among(chosen: Bools) -> Bools:
        return np.isin(np.arange(len(position)), rows[1:][chosen])

    reasons = {
        "for series that are not in the data": placed.series < 0,
        "for times that are not on the data's calendar": ~placed.on_calendar,
        "that repeat another row": among(twice),
        _NO_ACTUAL_YET: position >= dataset.lengths[placed.series],
        "from before their series starts": (position < 0) | (trained < 1),
        # Of several snapshots in one period, the first is nearest to what the other models know.
        "from a second snapshot in one period": among(repeats),
    }
    kept, left_out = np.ones(len(position), bool), {}
    for reason, applies in reasons.items():
        if len(lost := np.flatnonzero(kept & applies)):
            ids = listed(list(dict.fromkeys(placed.ids[lost])), 3)
            # Every current forecast runs past the actuals, so those need no example.
            example = f" ({ids}; the first in {_row(placed, lost[0])})"
            left_out[reason if reason == _NO_ACTUAL_YET else reason + example] = len(lost)
        kept &= ~applies
    return rows[kept[rows]], left_out


def _row(placed: ForecastRows, at: int) -> str:
    """Such as 'row 5', with its file if there are several."""
    several = placed.files[0] != placed.files[-1]
    return f"row {placed.numbers[at]}" + f" of {placed.files[at]}" * several


def _has_other_frequency(placed: ForecastRows, strides: Ints) -> bool:
    """Whether these are days for data in weeks, or the reverse, though some dates would match.

    `strides` are the steps from one target to the next of the same series and cutoff.
    """
    stray = ~placed.on_calendar[placed.series >= 0]
    return bool((stray.any() and stray.mean() >= 0.5) or (len(strides) > 1 and strides.min() > 1))


def _check_copies(placed: ForecastRows, earlier: Ints, later: Ints) -> None:
    """Refuse these pairs of rows of one series, cutoff and target, unless each pair agrees."""
    points = np.column_stack(list(placed.points.values()))
    differs = ~np.isclose(points[earlier], points[later], equal_nan=True).all(axis=1)
    if not differs.any():
        return
    one, other = sorted((earlier[differs.argmax()], later[differs.argmax()]))
    place = f"rows {placed.numbers[one]} and {placed.numbers[other]}"
    if placed.files[one] != placed.files[other]:
        place = f"row {placed.numbers[one]} and {placed.files[other]}, row {placed.numbers[other]}"
    fix = " from one cutoff. Remove one, or correct its date."
    if placed.trained is None:
        fix = (
            ". If they are from different exports, add a column `made` with the date of each, or "
            "set `made_on` to one that has it. Otherwise, remove one."
        )
    raise InputError(
        f"{placed.files[one]}, {place}: series {quoted(placed.ids[one])} has two forecasts for "
        f"one period{fix}"
    )


def _compare_actuals(placed: ForecastRows, rows: Ints, actuals: Floats) -> str:
    """A warning where the table has its own column `y`, and the data says otherwise."""
    # The tolerance is that of single precision, in which some libraries return the actuals.
    differs = np.abs(placed.actuals[rows] - actuals) > 1e-5 * np.abs(actuals) + 1e-8
    if not differs.any():
        return ""
    return (
        f"Its 'y' differs from the data in {plural(int(differs.sum()), 'row')}, the first being "
        f"{_row(placed, rows[differs].min())}. The data's values are the ones scored."
    )
