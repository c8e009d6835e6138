"""From observations to a dataset: regular series, with gaps as missing values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bench.core.arrays import Bools, Floats, Ints, Texts, Times, offsets_of, ranges
from bench.core.calendar import Calendar
from bench.core.dataset import Dataset, FutureRows
from bench.core.errors import InputError, plural
from bench.core.specs import DatasetSpec
from bench.data.reading.frequency import Grid, fit_grid
from bench.data.reading.times import RowTimes
from bench.data.wording import left_out, listed, quoted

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


_SAMPLED_PAIRS = 100_000


@dataclass(frozen=True)
class Placed:
    """Some observations, sorted by series and then time."""

    source: Observations
    grid: Grid
    which: Ints
    """Their positions in `source`."""
    series: Ints
    codes: Ints
    """Their times, as positions in the grid's arrays."""

    def __getitem__(self, kept: np.ndarray) -> "Placed":
        return replace(
            self, which=self.which[kept], series=self.series[kept], codes=self.codes[kept]
        )

    @cached_property
    def ticks(self) -> Ints:
        return self.grid.ticks[self.codes]

    def name(self, at: int) -> str:
        many = len(self.source.ids) > 1
        return f"series {quoted(self.source.ids[self.series[at]])}" if many else "the series"

    def when(self, at: int) -> str:
        return self.grid.calendar.labels(self.grid.times[self.codes[[at]]])[0]

    def error(self, places: Sequence[int], message: str) -> InputError:
        return self.source.error([int(self.which[at]) for at in places], message)


def place(source: Observations, stated: Calendar | None) -> tuple[Placed, Placed]:
    """Those with a value, and those without."""
    reading, codes = source.times.parsed, source.times.codes
    valued = ~np.isnan(source.values)
    if not valued.any():
        raise source.error([], "every value is missing. Check `value` and `na_values`.")
    if (timeless := valued & (codes == -1) & (source.series >= 0)).any():
        at = int(timeless.argmax())
        why = f"the value {source.values[at]:.10g} has no time. Fill it in, or remove the row."
        raise source.error([at], why)
    _, ranks = np.unique(reading.exact, return_inverse=True)
    ordered = _in_order(source, ranks)
    which, series, codes = ordered
    used = np.flatnonzero(np.bincount(codes))
    follows = np.flatnonzero((series[1:] == series[:-1]) & (codes[1:] != codes[:-1]))
    if len(follows) > _SAMPLED_PAIRS:
        # At random, because every nth pair could always be the same one of each series.
        follows = np.random.default_rng(0).choice(follows, _SAMPLED_PAIRS)
    rising = used[np.argsort(ranks[used])]
    pairs = (codes[follows], codes[follows + 1]) if len(follows) else (rising[:-1], rising[1:])
    placed = Placed(source, fit_grid(reading, used, pairs, stated), *ordered)
    valued = valued[which]
    return placed if valued.all() else placed[valued], placed[~valued]


def _in_order(source: Observations, ranks: Ints) -> tuple[Ints, Ints, Ints]:
    series, codes = source.series, source.times.codes
    which = np.flatnonzero((codes >= 0) & (series >= 0))
    if len(which) < len(series):
        series, codes = series[which], codes[which]
    keys = series * len(ranks) + ranks[codes]
    if (keys[1:] >= keys[:-1]).all():
        return which, series, codes
    if int(keys.max()) * len(keys) < 2**62:
        # With the position in each key a plain sort is stable, and several times quicker.
        order = np.sort(keys * len(keys) + np.arange(len(keys))) % len(keys)
    else:
        order = np.argsort(keys, kind="stable")
    return which[order], series[order], codes[order]


def merge_repeats(placed: Placed, how: str | None) -> tuple[Placed, Floats, Floats | None]:
    """One observation for each series and time, with its value and its regressors."""
    source, ticks = placed.source, placed.ticks
    values = source.values[placed.which]
    regressors = None if source.regressors is None else source.regressors[placed.which]
    repeats = (placed.series[1:] == placed.series[:-1]) & (ticks[1:] == ticks[:-1])
    if not repeats.any():
        return placed, values, regressors
    if how is None:
        raise _repeated(placed, int(repeats.argmax()), int(repeats.sum()))
    firsts = np.flatnonzero(np.concatenate(([True], ~repeats)))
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
    if how == "last":
        return values[np.append(firsts[1:], len(values)) - 1]
    totals = np.add.reduceat(np.nan_to_num(values), firsts)
    counts = np.add.reduceat(~np.isnan(values), firsts, dtype=np.int64)
    return np.where(counts > 0, totals / (np.maximum(counts, 1) if how == "mean" else 1), np.nan)


def _repeated(placed: Placed, at: int, count: int) -> InputError:
    more = f", and {count - 1:,} more rows repeat a time" if count > 1 else ""
    fix = "Set `duplicates: sum`, `mean` or `last`."
    if placed.source.unused and count > 0.05 * len(placed.which):
        fix += (
            f" If another column ({listed(placed.source.unused)}) tells the rows apart, add it to "
            "`id` or `time`."
        )
    return placed.error(
        [at, at + 1], f"{placed.name(at)} has two values for {placed.when(at)}{more}. {fix}"
    )


MOST_SLOTS = 100_000_000
"""Values in one dataset, missing ones included."""
MOST_ABSENT = 0.2
"""With more of its timestamps absent, a dataset must say what a gap means."""
_LEAST_FILLED = 0.01
"""Times within the day that fill less of their calendar are a log, and have none."""


@dataclass(frozen=True)
class _Spans:
    """Where each series that has a value lies on the grid."""

    kept: Ints
    """Their numbers among the observations' series."""
    first_ticks: Ints
    first_times: Times
    lengths: Ints

    def locate(self, placed: Placed) -> tuple[Ints, Ints, Bools]:
        """Each observation's series, its slot in it, and whether it truly lies on one."""
        number = np.full(len(placed.source.ids), -1)
        number[self.kept] = np.arange(len(self.kept))
        series = number[placed.series]
        slots, rest = np.divmod(placed.ticks - self.first_ticks[series], placed.grid.step)
        return series, slots, (series >= 0) & (rest == 0) & ~placed.grid.closed[placed.codes]


def to_dataset(source: Observations, spec: DatasetSpec, stated: Calendar | None) -> Dataset:
    raw, empty = place(source, stated)
    _check_strays(raw)
    spans = _spans(raw, spec)
    _check_calendar(raw, spans, stated)
    offsets, calendar = offsets_of(spans.lengths), raw.grid.calendar
    series, slots, on_grid = spans.locate(raw)
    if not on_grid.all():
        raise _off_grid(raw, int(on_grid.argmin()), stated)
    full, present, known = merge_repeats(raw, spec.duplicates)
    filled = offsets[series] + slots
    filled = filled if full is raw else filled[np.diff(filled, prepend=-1) > 0]
    values = np.full(offsets[-1], np.nan)
    values[filled] = present

    series, slots, on_grid = spans.locate(empty)
    inside = np.flatnonzero(on_grid & (slots >= 0) & (slots < spans.lengths[series]))
    listed = offsets[series[inside]] + slots[inside]
    absent = np.isnan(values) & (not source.positional)
    absent[listed] = False
    if spec.missing is None and absent.mean() > MOST_ABSENT:
        raise _too_many_absent(full, int(absent.sum()), len(values))
    regressors = future = None
    if known is not None and source.regressors is not None:
        regressors = np.full((len(values), known.shape[1]), np.nan)
        regressors[listed] = source.regressors[empty.which[inside]]
        regressors[filled] = known
        future = _future(empty[on_grid & (slots >= spans.lengths[series])], spans, spec)
    notes = [
        *source.notes,
        *source.times.notes,
        *left_out(np.delete(source.ids, spans.kept), "with no values"),
        *_merged_note(raw, full, spec),
        *_trimmed_note(source, len(empty.which) - len(inside), future),
        *_missing_notes(values, int(absent.sum()), spec),
    ]
    return Dataset(
        spec.name,
        source.ids[spans.kept],
        offsets,
        np.nan_to_num(values) if spec.missing == "zero" else values,
        full.grid.times[full.codes] if len(filled) == len(values) else _times(spans, calendar),
        calendar,
        ((calendar if calendar.dated or not stated else stated).season,),
        source.horizon,
        regressors,
        source.regressor_names,
        future=future,
        id_columns={name: cells[spans.kept] for name, cells in source.id_columns.items()},
        attributes={name: cells[spans.kept] for name, cells in source.attributes.items()},
        reading=source.reading,
        notes=tuple(notes),
    )


def _spans(full: Placed, spec: DatasetSpec) -> _Spans:
    firsts = np.flatnonzero(np.diff(full.series, prepend=-1))
    first, last = full[firsts], full[np.append(firsts[1:], len(full.series)) - 1]
    end = last.ticks.max() if spec.missing == "zero" else last.ticks
    lengths = (end - first.ticks) // full.grid.step + 1
    return _Spans(first.series, first.ticks, full.grid.times[first.codes], lengths)


def _times(spans: _Spans, calendar: Calendar) -> Times:
    """Each distinct start is advanced once, because month arithmetic is slow."""
    starts, start = np.unique(spans.first_times, return_inverse=True)
    longest = np.zeros(len(starts), np.int64)
    np.maximum.at(longest, start, spans.lengths)
    times = calendar.advance(np.repeat(starts, longest), ranges(0 * longest, longest))
    return times[ranges(offsets_of(longest)[start], spans.lengths)]


def _future(later: Placed, spans: _Spans, spec: DatasetSpec) -> FutureRows | None:
    later, _, regressors = merge_repeats(later, spec.duplicates)
    if regressors is None or np.isnan(regressors).all():
        return None
    return FutureRows(spans.locate(later)[0], later.grid.times[later.codes], regressors)


def _check_strays(full: Placed) -> None:
    """A mistyped year stands far from all other times, and would stretch its series."""
    used = np.flatnonzero(np.bincount(full.codes))
    ticks, firsts = np.unique(full.grid.ticks[used], return_index=True)
    if len(ticks) < 10:
        return
    gaps = np.diff(ticks)
    widest = int(gaps.argmax())
    fewer = min(widest + 1, len(ticks) - widest - 1)
    if gaps[widest] > 3 * (gaps.sum() - gaps[widest]) and fewer <= max(1, 0.02 * len(ticks)):
        sides = (widest, widest + 1) if fewer == widest + 1 else (widest + 1, widest)
        stray, near = (int((full.codes == used[firsts[side]]).argmax()) for side in sides)
        raise full.error(
            [stray],
            f"{full.when(stray)} lies far from the other times, of which the nearest is "
            f"{full.when(near)}. Correct it, or remove the row.",
        )


def _check_calendar(full: Placed, spans: _Spans, stated: Calendar | None) -> None:
    slots, calendar = float(spans.lengths.sum(dtype=float)), full.grid.calendar
    if calendar.within_day and not stated and len(full.which) < _LEAST_FILLED * slots:
        raise full.error(
            [0, 1],
            f"the times, such as {full.when(0)} and {full.when(1)}, follow no regular calendar. "
            "To roll them up, set `frequency` (such as daily) and `duplicates: sum` or `mean`; "
            "for sales, also `missing: zero`.",
        )
    if slots > MOST_SLOTS:
        at = _widest_gap(full)
        raise full.error(
            [at, at + 1],
            f"with gaps like that from {full.when(at)} to {full.when(at + 1)}, the series would "
            f"hold {slots:,.0f} values, and the limit is {MOST_SLOTS:,}. Correct a mistyped "
            "time, or set a coarser `frequency`.",
        )


def _widest_gap(full: Placed) -> int:
    return int((np.diff(full.ticks) * (np.diff(full.series) == 0)).argmax())


def _off_grid(full: Placed, at: int, stated: Calendar | None) -> InputError:
    calendar = full.grid.calendar
    if full.grid.closed[full.codes[at]]:
        why = "is not a business day. Remove the row, or set `frequency: daily`."
    elif stated or not calendar.dated:
        why = "is out of step with the other times. Correct it, or remove the row."
    else:
        why = (
            f"is out of step with the other times, which are {calendar.name}. Correct it, or set "
            f"`frequency: {calendar.name}` to move each time to its period."
        )
    # Steps are counted from a series' first time, which may itself be the stray.
    own = np.flatnonzero(full.series == full.series[at])
    phases = (full.ticks[own] - full.ticks[at]) % full.grid.step
    if not full.grid.closed[full.codes[at]] and (phases == 0).mean() > 0.5:
        at = int(own[0])
    return full.error([at], f"{full.when(at)} {why}")


def _too_many_absent(full: Placed, absent: int, slots: int) -> InputError:
    at, calendar = _widest_gap(full), full.grid.calendar
    read = f", read as {calendar.name}," if calendar.dated else ""
    return full.error(
        [at, at + 1],
        f"{absent / slots:.0%} of the timestamps{read} have no row; the longest gap, in "
        f"{full.name(at)}, is from "
        f"{full.when(at)} to {full.when(at + 1)}. Set `missing: zero` if no row means no sale, "
        "`missing: fill` if the values are unknown, or another `frequency`.",
    )


def _merged_note(raw: Placed, full: Placed, spec: DatasetSpec) -> list[str]:
    if not (merged := len(raw.which) - len(full.which)):
        return []
    notes = [f"Merged {plural(merged, 'row')} into others of the same time, by {spec.duplicates}."]
    wall, calendar = raw.source.times.parsed.local, raw.grid.calendar
    if spec.duplicates == "sum" and spec.frequency and calendar.unit in ("week", "month"):
        used = np.flatnonzero(np.bincount(raw.codes))
        _, counts = np.unique(raw.grid.ticks[used], return_counts=True)
        for end, count, time in (("first", counts[0], np.min), ("last", counts[-1], np.max)):
            if count < 0.8 * np.median(counts):
                day = time(wall[used]).astype("datetime64[D]")
                notes.append(f"The {end} period may be incomplete: the {end} row is of {day}.")
    return notes


def _trimmed_note(source: Observations, outside: int, future: FutureRows | None) -> list[str]:
    if future is not None:
        return [f"{plural(len(future.series), 'row')} with regressors alone: kept for forecasting."]
    if source.positional or not outside:
        return []
    return [f"{plural(outside, 'empty value')} before a series starts or after it ends: left out."]


def _missing_notes(values: Floats, absent: int, spec: DatasetSpec) -> list[str]:
    notes, empty = [], int(np.isnan(values).sum()) - absent
    counts = {"absent timestamp": absent, "empty value": empty}
    if what := " and ".join(plural(count, noun) for noun, count in counts.items() if count):
        fate = "filled inside each training window and never scored"
        notes.append(f"{what}: {'taken as zero' if spec.missing == 'zero' else fate}.")
    return notes
