"""From observations to a dataset: regular series, with gaps as missing values."""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Bools, Floats, Ints, Times, offsets_of, ranges
from bench.core.calendar import Calendar
from bench.core.dataset import Dataset, FutureRows
from bench.core.errors import InputError, plural
from bench.core.specs import DatasetSpec
from bench.data.reading.observations import Observations
from bench.data.reading.placing import Placed, merge_repeats, place
from bench.data.wording import left_out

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


def assemble(source: Observations, spec: DatasetSpec, stated: Calendar | None) -> Dataset:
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
        *source.stamps.notes,
        *left_out(np.delete(source.ids, spans.kept), "with no values"),
        *_merged_note(raw, full, spec),
        *_trimmed_note(source, len(empty.which) - len(inside), future),
        *_missing_notes(values, int(absent.sum()), regressors, spec),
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
        future,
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
    wall, calendar = raw.source.stamps.reading.wall, raw.grid.calendar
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


def _missing_notes(
    values: Floats, absent: int, regressors: Floats | None, spec: DatasetSpec
) -> list[str]:
    notes, empty = [], int(np.isnan(values).sum()) - absent
    counts = {"absent timestamp": absent, "empty value": empty}
    if what := " and ".join(plural(count, noun) for noun, count in counts.items() if count):
        fate = "filled inside each training window and never scored"
        notes.append(f"{what}: {'taken as zero' if spec.missing == 'zero' else fate}.")
    if regressors is not None and (unknown := int(np.isnan(regressors).sum())):
        notes.append(f"{plural(unknown, 'missing regressor value')}: the last known one is used.")
    return notes
