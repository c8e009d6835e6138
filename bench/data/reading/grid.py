"""From observations to a dataset: regular series on one calendar, with gaps as missing values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bench.core.arrays import Bools, Floats, Ints, Texts, Times, offsets_of, ranges
from bench.core.calendar import Calendar
from bench.core.dataset import Categories, Dataset, FutureRows
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.core.text import plural
from bench.data.reading.advice import KeyNeededError
from bench.data.reading.closed import close_unused_times
from bench.data.reading.frequency import TimeGrid, UnevenTimesError, date_numbered_weeks, fit_grid
from bench.data.reading.times import NO_TIME, RowTimes
from bench.data.trimming import RollUp, incomplete_periods, range_notes, stated_range
from bench.data.wording import left_out, listed, quoted

MOST_SLOTS = 100_000_000
"""Values in one dataset, missing ones included."""
MOST_ABSENT = 0.2
"""With a larger share of its times absent, a dataset must say what a gap means."""
_LEAST_FILLED = 0.01
"""Times within the day that fill less of their calendar than this are a log, and have none."""
_SAMPLED_NEIGHBOURS = 100_000
"""The frequency is inferred from at most this many pairs of consecutive times."""
_LOG_FREQUENCIES = {"daily": 24, "weekly": 7 * 24, "monthly": 730}
"""What a log may be advised to roll up to, with the hours in each period."""

MergeRule = Literal["mean", "max", "weighted", "value"]
"""How a further column is merged where rows share a series and a period.

`mean` is the mean, or the last one under `duplicates: last`. `max` is the largest. `weighted` is
the mean weighted by the size of the values, as for a price. `value` is merged as the values are.
"""


@dataclass(frozen=True)
class Observations:
    """A series, a time and a value for each cell that was read. Every layout is brought to this.

    They are in the file's order, with repeated times and empty values still among them.
    """

    ids: Texts
    series: Ints
    """Each observation's position in `ids`, or -1 if its series is left out."""
    times: RowTimes
    values: Floats
    rows: Ints
    """The row of the file that each came from."""
    label: str
    """The file, as messages name it."""
    reading: str
    """Which columns were used, in a phrase."""
    later_file: tuple[int, str] | None = None
    """Where a second file was appended: the position of its first observation, and its label."""
    regressors: Floats | None = None
    """Every further column of numbers: a row for each observation and a column for each name."""
    regressor_names: tuple[str, ...] = ()
    merge_by: tuple[MergeRule, ...] = ()
    """A rule for each of those columns. With none given, all take the mean."""
    categories: Categories = field(default_factory=dict)
    """The labels of those columns that hold codes."""
    id_columns: Mapping[str, Texts] = field(default_factory=dict)
    """The columns that were joined into `ids`, by name: a text for each id."""
    attributes: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """The static columns, by name: a text or a number for each id."""
    positional: bool = False
    """Whether the file has no times, so that its values were numbered in order."""
    horizon: int | None = None
    keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns that were used, under the config keys that would name them."""
    unused: tuple[str, ...] = ()
    """The other columns, which might tell series or times apart."""
    notes: tuple[str, ...] = ()

    @property
    def valued(self) -> Bools:
        """Which observations have a series, a time and a value."""
        return ~np.isnan(self.values) & (self.series >= 0) & (self.times.codes >= 0)

    def error(self, positions: Sequence[int], message: str) -> InputError:
        """An error that names the file and the rows of these observations."""
        first_later, later_label = self.later_file or (len(self.rows), "")
        rows: dict[str, set[int]] = {}
        for at in sorted(positions):
            label = self.label if at < first_later else later_label
            rows.setdefault(label, set()).add(int(self.rows[at]))
        places = [
            f"{label}, row{'s' * (len(own) > 1)} {' and '.join(map(str, sorted(own)))}"
            for label, own in rows.items()
        ]
        return InputError(f"{' and '.join(places) or self.label}: {message}")


@dataclass(frozen=True)
class _Placed:
    """Some of the observations, with their places on the calendar. Sorted by series, then time."""

    source: Observations
    grid: TimeGrid
    positions: Ints
    """Where each is in `source`."""
    series: Ints
    codes: Ints
    """Each one's time, as a position in the grid's arrays."""

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, kept: Ints | Bools) -> "_Placed":
        return replace(
            self, positions=self.positions[kept], series=self.series[kept], codes=self.codes[kept]
        )

    @cached_property
    def ticks(self) -> Ints:
        return self.grid.ticks[self.codes]

    @cached_property
    def repeats(self) -> Bools:
        """For each but the last, whether the next one has the same series and period."""
        series, ticks = self.series, self.ticks
        return np.asarray((series[1:] == series[:-1]) & (ticks[1:] == ticks[:-1]))

    def name(self, at: int) -> str:
        """An observation's series, for a message."""
        many = len(self.source.ids) > 1
        return f"series {quoted(self.source.ids[self.series[at]])}" if many else "the series"

    def when(self, at: int) -> str:
        """An observation's own time, for a message. Its period may be dated otherwise."""
        parsed, calendar = self.source.times.parsed, self.grid.calendar
        if parsed.dated and not calendar.dated:
            calendar = Calendar("day")
        times = parsed.exact if calendar.timezone else parsed.local
        return calendar.labels(times[self.codes[[at]]])[0]

    def error(self, places: Sequence[int], message: str) -> InputError:
        return self.source.error([int(self.positions[at]) for at in places], message)


@dataclass(frozen=True)
class _Spans:
    """The stretch of the calendar that each series with a value covers: a slot for each step."""

    kept: Ints
    """Those series' positions among the observations' ids."""
    first_ticks: Ints
    first_times: Times
    lengths: Ints

    def locate(self, placed: _Placed) -> tuple[Ints, Ints, Bools]:
        """Each observation's series among those kept, its slot, and whether it lies on one."""
        count = len(placed.source.ids)
        is_kept, renumbered = np.zeros(count, bool), np.zeros(count, np.int64)
        is_kept[self.kept], renumbered[self.kept] = True, np.arange(len(self.kept))
        series = renumbered[placed.series]
        slots, rest = np.divmod(placed.ticks - self.first_ticks[series], placed.grid.step)
        on_grid = (rest == 0) & ~placed.grid.outside[placed.codes]
        return series, slots, on_grid & is_kept[placed.series]

    def times(self, calendar: Calendar) -> Times:
        """The time of every slot. Each distinct start is advanced once, as months are slow."""
        starts, start = np.unique(self.first_times, return_inverse=True)
        longest = np.zeros(len(starts), np.int64)
        np.maximum.at(longest, start, self.lengths)
        times = calendar.advance(np.repeat(starts, longest), ranges(0 * longest, longest))
        return times[ranges(offsets_of(longest)[start], self.lengths)]


def to_dataset(source: Observations, spec: DatasetSpec, stated: Calendar | None) -> Dataset:
    """The observations as regular series, on the stated calendar or the one that they imply."""
    _check_times(source)
    try:
        valued, empty, notes = _place(source, spec, stated)
    except UnevenTimesError as uneven:
        season = uneven.periods_in_year
        why = f"{uneven}, or set `frequency: none` and `season: {season}` to take them in order."
        raise KeyNeededError(source.error([], why), frequency="none", season=season) from None
    _check_no_stray_time(valued)
    spans = _spans(valued, spec)
    _check_size(valued, spans, spec, stated)
    series, slots, on_grid = spans.locate(valued)
    if not on_grid.all():
        raise _off_grid_error(valued, int(on_grid.argmin()), stated)
    if valued.repeats.any() and not spec.duplicates:
        raise _repeated_time_error(valued)

    offsets, calendar = offsets_of(spans.lengths), valued.grid.calendar
    merged, present, columns = _merge_repeats(valued, spec.duplicates)
    filled = offsets[series] + slots
    filled = filled if merged is valued else filled[np.append(True, ~valued.repeats)]
    values = np.full(offsets[-1], np.nan)
    values[filled] = present

    # A row with no value still shows that its time is not absent, and may hold regressors.
    series, slots, on_grid = spans.locate(empty)
    inside = on_grid & (slots >= 0) & (slots < spans.lengths[series])
    blank = offsets[series[inside]] + slots[inside]
    absent = np.isnan(values) & (not source.positional)
    absent[blank] = False
    closed = valued.grid.closed_share
    if spec.missing is None and absent.mean() > closed + MOST_ABSENT * (1 - closed):
        raise _absent_times_error(merged, float(absent.mean()), stated)
    regressors = future = None
    if columns is not None and source.regressors is not None:
        regressors = np.full((len(values), columns.shape[1]), np.nan)
        regressors[blank] = source.regressors[empty.positions[inside]]
        regressors[filled] = columns
        future = _future_rows(empty[on_grid & (slots >= spans.lengths[series])], spans, spec)

    notes += left_out(np.delete(source.ids, spans.kept), "with no values")
    if count := len(valued) - len(merged):
        notes.append(
            f"Merged {plural(count, 'row')} into others of the same time, by {spec.duplicates}."
        )
    is_open = ~empty.grid.outside[empty.codes]
    notes += _unused_rows_notes(empty[~inside & is_open], future if spec.regressors else None)
    if calendar.utc_offsets:
        notes.append(
            "The times have offsets but no named zone, so they are written in UTC, and no coming "
            "clock change is known. Set `timezone` to name the zone."
        )
    notes += _missing_notes(values, int(absent.sum()), spec)
    return Dataset(
        spec.name,
        source.ids[spans.kept],
        offsets,
        np.nan_to_num(values) if spec.missing == "zero" else values,
        merged.grid.times[merged.codes] if len(filled) == len(values) else spans.times(calendar),
        calendar,
        seasons=(calendar if calendar.dated or not stated else stated).seasons,
        horizon=source.horizon,
        regressors=regressors,
        regressor_names=source.regressor_names,
        id_columns={name: cells[spans.kept] for name, cells in source.id_columns.items()},
        attributes={name: cells[spans.kept] for name, cells in source.attributes.items()},
        future=future,
        reading=source.reading,
        notes=(*source.notes, *source.times.notes, *notes),
    )


def _place(
    source: Observations, spec: DatasetSpec, stated: Calendar | None
) -> tuple[_Placed, _Placed, list[str]]:
    """The observations whose values are used, the others, and notes on what was left out.

    Rows after `end` and those of an incomplete period count as having no value, so that their
    regressors can still serve a forecast.
    """
    parsed = date_numbered_weeks(source.times.parsed, stated)
    source = replace(source, times=replace(source.times, parsed=parsed))
    _, ranks = np.unique(parsed.exact, return_inverse=True)
    positions, series, codes = _sorted(source, ranks)
    has_value = ~np.isnan(source.values)[positions]
    valued_times = np.bincount(codes[has_value], minlength=len(ranks))
    kept = stated_range(spec, parsed.local[valued_times > 0])
    before, after = kept.before(parsed.local), kept.after(parsed.local)
    notes = range_notes(spec, int(valued_times[before].sum()), int(valued_times[after].sum()))
    in_range = ~(before | after)[codes] if (before | after).any() else slice(None)

    used, neighbours = _neighbours(series[in_range], codes[in_range], ranks)
    grid = fit_grid(parsed, used, neighbours, stated)
    if grid.calendar.retail:
        notes.append(_retail_note(grid.calendar, grid.times[used].max()))
    has_value &= ~(before | after)[codes]
    if not (spec.frequency and spec.missing):  # Together, those two ask for every period.
        open_times = (valued_times > 0) & ~(before | after)
        grid, more_notes = close_unused_times(grid, open_times, spec, stated)
        notes += more_notes
    if grid.calendar.dated:
        grid = replace(grid, calendar=replace(grid.calendar, season_by=spec.season_by))
    placed = _Placed(source, grid, positions, series, codes)
    if spec.duplicates and grid.bounds:
        rolled = RollUp(series[has_value], codes[has_value], parsed.local, *grid.bounds)
        cut = parsed.local[(before | after) & (valued_times > 0)]
        incomplete, more_notes = incomplete_periods(rolled, source.ids, spec, kept, cut)
        has_value[has_value] = ~incomplete
        notes += more_notes
    return placed if has_value.all() else placed[has_value], placed[~has_value], notes


def _sorted(source: Observations, ranks: Ints) -> tuple[Ints, Ints, Ints]:
    """The positions, series and time codes of the observations that have both, in that order."""
    series, codes = source.series, source.times.codes
    positions = np.flatnonzero((codes >= 0) & (series >= 0))
    if len(positions) < len(series):
        series, codes = series[positions], codes[positions]
    keys = series * len(ranks) + ranks[codes]
    if (keys[1:] >= keys[:-1]).all():
        return positions, series, codes
    if int(keys.max()) * len(keys) < 2**62:
        # With the position in each key a plain sort is stable, and several times quicker.
        order = np.sort(keys * len(keys) + np.arange(len(keys))) % len(keys)
    else:
        order = np.argsort(keys, kind="stable")
    return positions[order], series[order], codes[order]


def _neighbours(series: Ints, codes: Ints, ranks: Ints) -> tuple[Ints, tuple[Ints, Ints]]:
    """The times that are in use, and pairs of them that follow each other in a series."""
    used = np.flatnonzero(np.bincount(codes))
    earlier = np.flatnonzero((series[1:] == series[:-1]) & (codes[1:] != codes[:-1]))
    if not len(earlier):
        ascending = used[np.argsort(ranks[used])]
        return used, (ascending[:-1], ascending[1:])
    if len(earlier) > _SAMPLED_NEIGHBOURS:
        # At random, because every nth pair could always be the same one of each series.
        earlier = np.random.default_rng(0).choice(earlier, _SAMPLED_NEIGHBOURS)
    return used, (codes[earlier], codes[earlier + 1])


def _spans(valued: _Placed, spec: DatasetSpec) -> _Spans:
    firsts = np.flatnonzero(np.append(True, valued.series[1:] != valued.series[:-1]))
    first, last = valued[firsts], valued[np.append(firsts[1:], len(valued)) - 1]
    end = last.ticks.max() if spec.missing == "zero" else last.ticks
    lengths = (end - first.ticks) // valued.grid.step + 1
    return _Spans(first.series, first.ticks, valued.grid.times[first.codes], lengths)


def _future_rows(later: _Placed, spans: _Spans, spec: DatasetSpec) -> FutureRows | None:
    """The regressors in the rows that come after their series' last value."""
    if later.repeats.any() and not spec.duplicates:
        raise _repeated_time_error(later)
    later, _, regressors = _merge_repeats(later, spec.duplicates)
    if regressors is None or np.isnan(regressors).all():
        return None
    return FutureRows(spans.locate(later)[0], later.grid.times[later.codes], regressors)


def _merge_repeats(placed: _Placed, how: str | None) -> tuple[_Placed, Floats, Floats | None]:
    """One observation for each series and period, with its value and its further columns."""
    source = placed.source
    values = source.values[placed.positions]
    regressors = None if source.regressors is None else source.regressors[placed.positions]
    if how is None or not placed.repeats.any():
        return placed, values, regressors
    firsts = np.flatnonzero(np.append(True, ~placed.repeats))
    if regressors is not None:
        regressors = merged_regressors(regressors, firsts, how, source.merge_by, values)
    return placed[firsts], _reduce(values, firsts, how), regressors


def merged_regressors(
    regressors: Floats,
    firsts: Ints,
    duplicates: str | None,
    rules: Sequence[MergeRule] = (),
    values: Floats | None = None,
) -> Floats:
    """One row for each run of rows that begins at `firsts`. `values` weigh a `weighted` column."""
    merged = _reduce(regressors, firsts, "last" if duplicates == "last" else "mean")
    for at, rule in enumerate(rules):
        column = regressors[:, at]
        if rule == "value":
            merged[:, at] = _reduce(column, firsts, duplicates or "mean")
        elif rule == "max":
            merged[:, at] = np.fmax.reduceat(column, firsts)
        elif rule == "weighted" and values is not None and duplicates != "last":
            weights = np.where(np.isnan(column), np.nan, np.abs(values))
            total = _reduce(weights, firsts, "sum")
            weighted_sum = _reduce(weights * column, firsts, "sum")
            np.divide(weighted_sum, total, out=merged[:, at], where=total > 0)
    return merged


def _reduce(values: Floats, firsts: Ints, how: str) -> Floats:
    """The `sum`, `mean` or `last` of each run. The first two pass over NaN."""
    if how == "last":
        return values[np.append(firsts[1:], len(values)) - 1]
    totals = np.add.reduceat(np.nan_to_num(values), firsts)
    counts = np.add.reduceat(~np.isnan(values), firsts, dtype=np.int64)
    return np.where(counts > 0, totals / (np.maximum(counts, 1) if how == "mean" else 1), np.nan)


# What is refused, and the keys that would settle it.


def _check_times(source: Observations) -> None:
    valued = ~np.isnan(source.values) & (source.series >= 0)
    if (timeless := valued & (source.times.codes == NO_TIME)).any():
        at = int(timeless.argmax())
        why = f"the value {source.values[at]:.10g} has no time. Fill it in, or remove the row."
        raise source.error([at], why)
    if not (valued & (source.times.codes >= 0)).any():
        raise source.error([], "every value is missing. Check `value` and `na_values`.")


def _check_no_stray_time(valued: _Placed) -> None:
    """Refuse a few times that lie far from all the others, as a mistyped year does."""
    used = np.flatnonzero(np.bincount(valued.codes))
    ticks, firsts = np.unique(valued.grid.ticks[used], return_index=True)
    if len(ticks) < 10:
        return
    gaps = np.diff(ticks)
    widest = int(gaps.argmax())
    strays = min(widest + 1, len(ticks) - widest - 1)
    if gaps[widest] > 3 * (gaps.sum() - gaps[widest]) and strays <= max(1, 0.02 * len(ticks)):
        early = strays == widest + 1
        key = "start" if early else "end"
        sides = (widest, widest + 1) if early else (widest + 1, widest)
        stray, near = (int((valued.codes == used[firsts[side]]).argmax()) for side in sides)
        raise valued.error(
            [stray],
            f"{valued.when(stray)} lies far from the other times, of which the nearest is "
            f"{valued.when(near)}. Correct it, or leave it out with `{key}`.",
        )


def _check_size(valued: _Placed, spans: _Spans, spec: DatasetSpec, stated: Calendar | None) -> None:
    """Refuse a log that has not been rolled up, and series too long to hold."""
    slots, calendar = float(spans.lengths.sum(dtype=float)), valued.grid.calendar
    if calendar.dated and not stated:
        irregular = calendar.within_day and len(valued) < _LEAST_FILLED * slots
        repeats = 0 if spec.duplicates else int(valued.repeats.sum())
        sparse = len(valued) - repeats < (1 - MOST_ABSENT) * slots
        if irregular or (sparse and repeats > 0.01 * len(valued)):
            raise _log_error(valued, irregular)
    if slots > MOST_SLOTS:
        at = _widest_gap(valued)
        raise valued.error(
            [at, at + 1],
            f"with gaps like that from {valued.when(at)} to {valued.when(at + 1)}, the series "
            f"would hold {slots:,.0f} values, and the limit is {MOST_SLOTS:,}. Correct a mistyped "
            "time, or set a coarser `frequency` and `duplicates`.",
        )


def _widest_gap(placed: _Placed) -> int:
    """The observation after which its series has the longest gap of all."""
    return int((np.diff(placed.ticks) * (np.diff(placed.series) == 0)).argmax())


def _log_error(valued: _Placed, irregular: bool) -> InputError:
    frequency = _log_frequency(valued)
    if irregular:
        at = 0
        why = f"times such as {valued.when(0)} and {valued.when(1)} follow no regular calendar"
    else:
        at = int(valued.repeats.argmax())
        why = (
            f"{valued.name(at)} has two values for {valued.when(at)}, and none for many other times"
        )
    why += (
        f", as in a log of orders. To add them up, set `frequency: {frequency}` or another, "
        "`duplicates: sum` and `missing: zero`. For measurements, use `mean` and `fill`."
    )
    if valued.source.unused and not irregular:
        why += f" If another column ({listed(valued.source.unused)}) names series, add it to `id`."
    error = valued.error([at, at + 1], why)
    return KeyNeededError(error, frequency=frequency, duplicates="sum", missing="zero")


def _log_frequency(valued: _Placed) -> str:
    """The finest frequency at which most periods of a log's series would have a row."""
    hours = valued.source.times.parsed.local.astype("datetime64[h]").astype(np.int64)[valued.codes]
    same_series, advice = np.diff(valued.series) == 0, "hourly"
    for frequency, length in _LOG_FREQUENCIES.items():
        if np.ptp(hours) < 10 * length:
            break  # There would be too few periods to forecast from.
        advice, steps = frequency, np.diff(hours // length)[same_series]
        if 2 * (steps > 0).sum() >= steps.sum():
            break
    return advice


def _off_grid_error(valued: _Placed, at: int, stated: Calendar | None) -> InputError:
    calendar = valued.grid.calendar
    if valued.grid.outside[valued.codes[at]]:
        why = "is not a business day. Remove the row, or set `frequency: daily`."
        return KeyNeededError(valued.error([at], f"{valued.when(at)} {why}"), frequency="daily")
    # Steps are counted from a series' first time. If most agree with this one, that is the stray.
    own = np.flatnonzero(valued.series == valued.series[at])
    if ((valued.ticks[own] - valued.ticks[at]) % valued.grid.step == 0).mean() > 0.5:
        at = int(own[0])
    why = f"{valued.when(at)} is out of step with the other times"
    if stated or not calendar.dated:
        return valued.error([at], f"{why}. Correct it, or remove the row.")
    why += (
        f", which are {calendar.name}. Correct it, or set `frequency: {calendar.name}` to move "
        "each time to its period."
    )
    return KeyNeededError(valued.error([at], why), frequency=calendar.name)


def _repeated_time_error(placed: _Placed) -> InputError:
    at, count = int(placed.repeats.argmax()), int(placed.repeats.sum())
    first, second = placed.when(at), placed.when(at + 1)
    when = f"for {first}" if first == second else f"in one period, for {first} and {second}"
    more = f", and {count - 1:,} more rows repeat a time" if count > 1 else ""
    fix = "Set `duplicates: sum`, `mean` or `last`."
    if placed.source.unused and count > 0.05 * len(placed) and first == second:
        fix = (
            f"If another column ({listed(placed.source.unused)}) tells the rows apart, add it to "
            "`id` or `time`. Otherwise, set `duplicates: sum`, `mean` or `last`."
        )
    elif _may_be_clock_change(placed, at):
        fix = (
            "If the clocks went back then, set `duplicates: mean`, which keeps the hour at its "
            "usual level. Otherwise, set `duplicates: sum` or `last`."
        )
    elif last_row := _end_of_first_block(placed):
        fix = (
            f"If a second table starts after row {last_row}, set `last_row: {last_row}`. If the "
            "rows belong together, set `duplicates: sum`, `mean` or `last`."
        )
    why = f"{placed.name(at)} has two values {when}{more}. {fix}"
    return KeyNeededError(placed.error([at, at + 1], why), duplicates="sum")


def _may_be_clock_change(placed: _Placed, at: int) -> bool:
    """Whether this repeated time is a local one in the small hours, and few others repeat."""
    calendar, time = placed.grid.calendar, placed.grid.times[placed.codes[at]]
    is_local = calendar.within_day and not calendar.timezone and placed.grid.bounds is None
    return bool(is_local and time.item().hour <= 3 and placed.repeats.mean() < 0.01)


def _end_of_first_block(placed: _Placed) -> int | None:
    """The row after which the file only repeats the series and times above it, if most are."""
    rows, again = placed.source.rows[placed.positions], np.append(False, placed.repeats)
    last, repeated_time = int(rows[~again].max()), np.diff(placed.codes)[placed.repeats] == 0
    if rows[again].min() > last and repeated_time.all() and 2 * again.sum() > (~again).sum() > 2:
        return last
    return None


def _absent_times_error(merged: _Placed, share: float, stated: Calendar | None) -> InputError:
    at, calendar = _widest_gap(merged), merged.grid.calendar
    read_as = f", read as {calendar.name}," if calendar.dated else ""
    why = (
        f"{share:.0%} of the timestamps{read_as} have no row; the longest gap, in "
        f"{merged.name(at)}, is from {merged.when(at)} to {merged.when(at + 1)}. Set `missing: "
        "zero` if no row means no sale, or `missing: fill` if the values are unknown."
    )
    if calendar.dated and not stated:
        why += " To add up longer periods, also set `frequency` and `duplicates: sum`."
    return KeyNeededError(merged.error([at, at + 1], why), missing="zero")


# Notes on how the data was read.


def _retail_note(calendar: Calendar, last: np.datetime64) -> str:
    assert calendar.retail is not None
    periods = calendar.retail
    if not calendar.retail_steps:
        return (
            "The weeks are numbered in a retail calendar, whose week 53 is not ISO's. They are "
            f"taken in a row, and dated so that the first year begins on {periods.first}."
        )
    dates = periods.dates(np.array(periods.longer, np.int64) + 1)
    if not len(coming := dates[dates > last]):
        return "The times are a retail calendar's. Coming years are taken to have 52 weeks."
    return f"The times are a retail calendar's. Its next 53rd week is expected before {coming[0]}."


def _unused_rows_notes(outside: _Placed, future: FutureRows | None) -> list[str]:
    """Notes on the rows with no value that lie before or after their series."""
    if future is not None:
        return [f"{plural(len(future.series), 'row')} with regressors alone: kept for forecasting."]
    count = int(np.isnan(outside.source.values[outside.positions]).sum())
    if outside.source.positional or not count:
        return []
    return [f"{plural(count, 'empty value')} before a series starts or after it ends: left out."]


def _missing_notes(values: Floats, absent: int, spec: DatasetSpec) -> list[str]:
    counts = {"absent timestamp": absent, "empty value": int(np.isnan(values).sum()) - absent}
    what = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
    fate = "filled inside each training window and never scored"
    return [f"{what}: {'taken as zero' if spec.missing == 'zero' else fate}."] if what else []
