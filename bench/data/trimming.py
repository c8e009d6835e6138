"""The ends of the data: the keys `start` and `end`, and the incomplete periods of a roll-up.

A week that holds one day's sales looks like a collapse, and every model would forecast from it.
But a log also has days without a row, so a period is not incomplete just because its last day is
absent. It is incomplete where so long a silence would be a surprise, given how often the same
weekdays and hours are silent in the rest of the data.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench.core.arrays import Bools, Ints, Texts, Times, offsets_of
from bench.core.calendar import DATE, ONE_DAY, SHORTEST_DAY, Calendar
from bench.core.dataset import Dataset
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.data.wording import left_out, listed, quoted

_INSTANT = np.timedelta64(1, "us")
_SURPRISING = 0.05
"""A silence less likely than this is taken for the end of the data."""
_SELDOM = 0.1
"""A single series can show an incomplete period of its own only if it is silent less than this."""
_NEGLIGIBLE = 0.01
"""A period that lacks less than this share of its rows is complete enough."""


@dataclass(frozen=True)
class StatedRange:
    """`start` and `end`, each as its first and its last instant: `end: 2024-06` is all of June."""

    start: tuple[Any, Any] | None
    end: tuple[Any, Any] | None

    def before(self, times: Times) -> Bools:
        return times < self.start[0] if self.start else np.zeros(len(times), bool)

    def after(self, times: Times) -> Bools:
        return times > self.end[1] if self.end else np.zeros(len(times), bool)


def stated_range(spec: DatasetSpec, local: Times) -> StatedRange:
    """The range that the keys keep, which has to hold some of these local times or steps."""
    calendar = Calendar("day" if local.dtype.kind == "M" else "step")
    first, last = calendar.labels(np.array([local.min(), local.max()]))
    spans: dict[str, Any] = {"start": None, "end": None}
    for key in spans:
        if (text := getattr(spec, key)) is not None:
            try:
                spans[key] = calendar.span(text)
            except (ValueError, OverflowError):
                raise spec.where.at(key).error(
                    f"`{key}` is {quoted(text)}, which is not a time of dataset '{spec.name}'. "
                    f"Write it like {last}."
                ) from None
    kept = StatedRange(**spans)
    if (kept.before(local) | kept.after(local)).all():
        raise spec.where.at("start" if kept.start else "end").error(
            f"`start` and `end` keep nothing of dataset '{spec.name}', which runs from {first} to "
            f"{last}."
        )
    return kept


def range_notes(spec: DatasetSpec, before: int, after: int) -> list[str]:
    """The note that counts the values before `start` and after `end`."""
    counts = ((before, f"before {spec.start}"), (after, f"after {spec.end}"))
    parts = [f"{count:,} {side}" for count, side in counts if count]
    return [f"Values left out, as asked: {' and '.join(parts)}."] if parts else []


def within_range(dataset: Dataset, spec: DatasetSpec) -> Dataset:
    """A built-in dataset from `start` to `end`. It has no missing values, and no time zone."""
    if spec.start is None and spec.end is None:
        return dataset
    kept = stated_range(spec, dataset.times)
    before, after = kept.before(dataset.times), kept.after(dataset.times)
    lengths = np.add.reduceat(~(before | after), dataset.offsets[:-1], dtype=np.int64)
    series = np.flatnonzero(lengths)
    notes = range_notes(spec, int(before.sum()), int(after.sum()))
    notes += left_out(dataset.ids[lengths == 0], "with no values")
    part = dataset.excerpt(series, np.flatnonzero(~(before | after)), offsets_of(lengths[series]))
    # A competition's horizon and its published split belong to the series' own ends.
    return replace(part, horizon=None if after.any() else part.horizon, notes=(*part.notes, *notes))


@dataclass(frozen=True)
class RollUp:
    """The values that are to be merged into periods, sorted by series and then by time."""

    series: Ints
    codes: Ints
    """Each value's time, as a position in the next three arrays."""
    local: Times
    begins: Times
    """Where the time's period begins."""
    ends: Times
    """Where the next period begins."""


def incomplete_periods(
    rows: RollUp, ids: Texts, spec: DatasetSpec, kept: StatedRange, cut: Times
) -> tuple[Bools, list[str]]:
    """Which values lie in an incomplete first or last period, and the notes that name those.

    `cut` holds the times that `start` and `end` left out. Unless no row means no sale, each
    series' own first and last periods are looked at as well as those of the whole data.
    """
    dropped, notes = np.zeros(len(rows.codes), bool), list[str]()
    used = np.flatnonzero(np.bincount(rows.codes))
    used = used[np.argsort(rows.local[used])]
    begins = rows.begins[rows.codes]
    same_period = (np.diff(rows.series) == 0) & (begins[1:] == begins[:-1])
    merged_times = (same_period & (np.diff(rows.codes) != 0)).sum()
    if 2 * merged_times < len(np.unique(rows.begins[used])):
        return dropped, notes  # Most periods have one time, so nothing is being rolled up.

    unit = _finer_unit(rows.local[used], (rows.ends - rows.begins)[used[0]])
    whole_data = _lacks_an_end(replace(rows, series=0 * used, codes=used), unit)
    own_ends = _lacks_an_end(rows, unit, _SELDOM) if spec.missing != "zero" else None
    firsts = np.flatnonzero(np.diff(rows.series, prepend=-1))
    lengths = np.diff(firsts, append=len(rows.series))
    # The last value of a period does not depend on when its rows begin.
    for side in ("last",) if spec.duplicates == "last" else ("first", "last"):
        edge = used[0 if side == "first" else -1]
        begin, end = rows.begins[edge], rows.ends[edge]
        key, stated = ("start", kept.start) if side == "first" else ("end", kept.end)
        first_time, last_time, seen = _labels(begin, end, rows.local[edge])
        period = first_time if first_time == last_time else f"{first_time} to {last_time}"
        in_period = begins == begin
        if ((cut >= begin) & (cut < end)).any():
            why = f"`{key}` cuts it short."
        elif stated and _takes_in(stated, begin, end, side):
            why = ""
        elif whole_data[side][0] and not _is_habitual(rows, used, side):
            why = (
                f"the data {key}s at {seen}. To keep it, set "
                f"`{key}: {first_time if side == 'first' else last_time}`."
            )
        else:
            why, in_period = "", in_period & False
        if why:
            notes.append(f"Left out the incomplete {side} period, {period}: {why}")
            dropped |= in_period
        if own_ends is not None:
            own_edges = firsts if side == "first" else firsts + lengths - 1
            short = own_ends[side] & ~in_period[own_edges]
            dropped |= np.repeat(short, lengths) & (begins == np.repeat(begins[own_edges], lengths))
            if short.any():
                notes.append(
                    f"Left out the incomplete {side} period of {short.sum():,} series with another "
                    f"{key} than the data's: {listed(ids[rows.series[firsts[short]]])}."
                )
    if dropped.all():
        raise InputError(f"{spec.name}: no period is complete. {' '.join(notes)}")
    return dropped, notes


def _takes_in(stated: tuple[Any, Any], begin: Any, end: Any, side: str) -> bool:
    """Whether `start` or `end` asks for this period, by lying in it or on its outer edge."""
    shares_edge = stated[0] == begin if side == "first" else stated[1] + _INSTANT == end
    return bool(shares_edge or (begin <= stated[0] and stated[1] < end))


def _is_habitual(rows: RollUp, used: Ints, side: str) -> bool:
    """Whether most other periods begin as late, or end as early, as with orders up to the 20th."""
    used = used if side == "first" else used[::-1]
    edges = used[np.flatnonzero(np.append(True, rows.begins[used][1:] != rows.begins[used][:-1]))]
    bounds = rows.begins if side == "first" else rows.ends
    silences = np.abs(rows.local[edges] - bounds[edges])
    return len(edges) > 3 and bool((silences[1:] >= silences[0]).mean() > 0.5)


def _labels(begin: Any, end: Any, seen: Any) -> list[str]:
    """A period's first and last day or second, and a time within it, as a config writes them."""
    unit = "D" if end - begin >= ONE_DAY and begin == begin.astype(DATE) else "s"
    bounds = [str(time.astype(f"datetime64[{unit}]")) for time in (begin, end - _INSTANT)]
    return [*bounds, *Calendar("day").labels(np.array([seen]))]


def _finer_unit(times: Times, period: np.timedelta64) -> tuple[str, int]:
    """The NumPy unit in which to look for rows within a period, and the length of its cycle."""
    gap = np.median(np.diff(times))
    if gap >= 28 * ONE_DAY:
        return "M", 12
    if gap >= SHORTEST_DAY and period > ONE_DAY:
        return "D", 7
    if period >= ONE_DAY:
        # It takes a few weeks to tell each weekday's hours apart.
        return "h", 7 * 24 if times[-1] - times[0] > 21 * ONE_DAY else 24
    return ("m", 60) if gap >= np.timedelta64(1, "m") else ("s", 60)


def _lacks_an_end(rows: RollUp, unit: tuple[str, int], most_silent: float = 1) -> dict[str, Bools]:
    """For each series, whether its `first` period is incomplete, and whether its `last` is.

    Time is cut into slots, such as days, and each slot has a phase, such as its weekday. The chance
    of a silence is the product, over its slots, of how often that phase has no row. A series with
    more than `most_silent` of its usual slots silent is taken to be complete.
    """
    name, cycle = unit

    def slot_of(times: Times) -> Ints:
        return times.astype(f"datetime64[{name}]").astype(np.int64)

    def phases(first: Ints, stop: Ints) -> Ints:
        """For each series, how many of the slots in range(first, stop) have each phase."""
        shift = cycle - 1 - np.arange(cycle)
        return np.asarray((stop[:, None] + shift) // cycle - (first[:, None] + shift) // cycle)

    slots, opens = slot_of(rows.local)[rows.codes], np.diff(rows.series, prepend=-1) != 0
    firsts = np.flatnonzero(opens)
    lasts = np.append(firsts[1:], len(slots)) - 1
    distinct = opens | (np.diff(slots, prepend=0) != 0)
    cells = (np.cumsum(opens) - 1)[distinct] * cycle + slots[distinct] % cycle
    filled = np.bincount(cells, minlength=len(firsts) * cycle).reshape(-1, cycle)
    spanned = phases(slots[firsts], slots[lasts] + 1)
    overall = 1 - filled.sum(axis=1) / (spanned * (filled > 0)).sum(axis=1)
    # Each phase's share is drawn toward the overall one, by the weight of one slot, so that a short
    # log is not thought to be never silent. A phase that never has a row is always silent.
    silent = (spanned - filled + overall[:, None]) / (spanned + 1)
    silent[(filled == 0) & (spanned > 0)] = 1

    found = {}
    for side, edges in (("first", firsts), ("last", lasts)):
        begin, end = (slot_of(times[rows.codes[edges]]) for times in (rows.begins, rows.ends))
        absent = phases(begin, slots[edges]) if side == "first" else phases(slots[edges] + 1, end)
        expected = (phases(begin, end) * (1 - silent)).sum(axis=1)
        shortfall = (absent * (1 - silent)).sum(axis=1) / np.maximum(expected, 1e-9)
        chance = (silent**absent).prod(axis=1)
        # A small shortfall does little harm, so it has to be that much less likely.
        surprising = chance < np.minimum(_SURPRISING, shortfall / 4)
        found[side] = surprising & (shortfall > _NEGLIGIBLE) & (overall <= most_silent)
    return found
