"""The ends of the data: the keys `start` and `end`, and the incomplete periods of a roll-up.

A week that holds one day's sales looks like a collapse, and every model would forecast from it.
But a log also has days without a row, so a period is not incomplete just because its last day is
absent. It is incomplete where so long a silence would be a surprise, given how often the same
weekdays and hours are silent in the rest of the data.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from bench.core.arrays import Bools, Floats, Ints, Texts, Times, offsets_of, remainder_counts
from bench.core.calendar import DATE, MONTH, ONE_DAY, SHORTEST_DAY, Calendar
from bench.core.dataset import Dataset
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.core.text import plural
from bench.data.wording import left_out, listed, quoted

_INSTANT = np.timedelta64(1, "us")
_SURPRISING = 0.05
"""Only a silence less likely than this is taken for the end of the data."""
_CHANCE_FOR_ONE_DEVIATION = {"first": 0.003, "last": 0.03}
"""How unlikely a silence must be that costs its period one standard deviation of its rows. This
grows with the square of the cost. A short first period does less harm, as no forecast starts there.
"""
_DOUBTFUL = 0.2
"""A last period that is kept is still named, if its silence is rarer than this and it lacks more
than this share of its rows."""
_TRICKLE = 0.1
"""A day or an hour with under this share of the recent median of rows holds only stragglers."""
_RECENT_PERIODS = 6
"""That median is taken over this many periods."""
_LONG_WEEKEND = 4 * ONE_DAY
"""A yearly shutdown is longer than this, and may begin this much sooner or later."""
_SELDOM = 0.1
"""A single series can show an incomplete period of its own only if it is silent less than this."""
_NEGLIGIBLE = 0.01
"""A period that lacks less than this share of its rows is complete enough."""

Side = Literal["first", "last"]
_KEYS: dict[Side, str] = {"first": "start", "last": "end"}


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


class _Slots(NamedTuple):
    """The pieces of a period in which rows are looked for, such as its days."""

    unit: str
    """A NumPy unit of time."""
    cycle: int
    """After how many slots their pattern repeats, as weekdays do after 7."""

    def of(self, times: Times) -> Ints:
        return times.astype(f"datetime64[{self.unit}]").astype(np.int64)


class _Silence(NamedTuple):
    """For each series, the stretch with no row between its edge and that of its period."""

    chance: Floats
    """That of so long a silence in a complete period."""
    shortfall: Floats
    """The share of the period's usual rows that it would have held."""
    incomplete: Bools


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

    slots = _slots_within(rows.local[used], (rows.ends - rows.begins)[used[0]])
    own = _silences(rows, slots, _SELDOM) if spec.missing != "zero" else None
    firsts = np.flatnonzero(np.diff(rows.series, prepend=-1))
    lengths = np.diff(firsts, append=len(rows.series))
    for side, key in _KEYS.items():
        if side == "first" and spec.duplicates == "last":
            continue  # The last value of a period does not depend on when its rows begin.
        times = used if own or side == "first" else _without_stragglers(rows, used, slots)
        at_edge, incomplete, note = _judge_edge(rows, times, slots, side, getattr(kept, key), cut)
        dropped |= at_edge & incomplete
        notes += [note] if note else []
        if own:
            edges = firsts if side == "first" else firsts + lengths - 1
            short = own[side].incomplete & ~at_edge[edges]
            dropped |= np.repeat(short, lengths) & (begins == np.repeat(begins[edges], lengths))
            if short.any():
                notes.append(
                    f"Left out the incomplete {side} period of {short.sum():,} series with another "
                    f"{key} than the data's: {listed(ids[rows.series[firsts[short]]])}."
                )
    if dropped.all():
        raise InputError(f"{spec.name}: no period is complete. {' '.join(notes)}")
    return dropped, notes


def _judge_edge(
    rows: RollUp, used: Ints, slots: _Slots, side: Side, stated: tuple[Any, Any] | None, cut: Times
) -> tuple[Bools, bool, str]:
    """Decide on the first or last period of the `used` times, which are in order.

    Returns the values that the decision covers, whether they are left out, and a note.
    """
    key, edge = _KEYS[side], used[0 if side == "first" else -1]
    begin, end = rows.begins[edge], rows.ends[edge]
    first_time, last_time, seen = _labels(begin, end, rows.local[edge])
    period = first_time if first_time == last_time else f"{first_time} to {last_time}"
    begins = rows.begins[rows.codes]
    settled = begins == begin if side == "first" else begins >= begin
    left_out_note = f"Left out the incomplete {side} period, {period}"
    if ((cut >= begin) & (cut < end)).any():
        return settled, True, f"{left_out_note}: `{key}` cuts it short."

    silence = _silence_at_edge(rows, used, slots, side)
    habitual = _is_habitual(rows, used, side)
    incomplete = silence.incomplete[0] and not habitual
    fact = f"the data {key}s at {seen}"
    if side == "last" and (later := int((rows.local > rows.local[edge])[rows.codes].sum())):
        fact += f", but for {plural(later, 'row')}"
    kept_note = f"Kept the {side} period, {period}, though {fact}"
    if stated and _takes_in(stated, begin, end, side):
        return settled, False, f"{kept_note}: `{key}` asks for it." if incomplete else ""
    if incomplete:
        whole = first_time if side == "first" else last_time
        return settled, True, f"{left_out_note}: {fact}. To keep it, set `{key}: {whole}`."
    note = ""
    if side == "last" and not habitual and silence.chance[0] < _DOUBTFUL < silence.shortfall[0]:
        before = _labels(begin - (end - begin), begin, begin)[1]
        note = f"{kept_note}: such gaps are usual here. If it is incomplete, set `end: {before}`."
    return np.zeros_like(settled), False, note


def _without_stragglers(rows: RollUp, used: Ints, slots: _Slots) -> Ints:
    """The `used` times in busy slots, if those end in an incomplete period. Otherwise all of them.

    An export that stops on the 12th may still have a few post-dated orders, or one late store.
    """
    _, slot = np.unique(slots.of(rows.local[used]), return_inverse=True)
    counts = np.bincount(slot, np.bincount(rows.codes)[used])
    periods = np.unique(rows.begins[used])
    recent = np.unique(slot[rows.begins[used] >= periods[-_RECENT_PERIODS:][0]])
    busy = used[counts[slot] >= _TRICKLE * np.median(counts[recent])]
    if busy[-1] == used[-1] or rows.begins[busy[-1]] < periods[-2:][0]:
        return used
    silence = _silence_at_edge(rows, busy, slots, "last")
    cut_short = silence.incomplete[0] and silence.shortfall[0] > _DOUBTFUL
    return busy if cut_short and not _is_habitual(rows, busy, "last") else used


def _takes_in(stated: tuple[Any, Any], begin: Any, end: Any, side: Side) -> bool:
    """Whether `start` or `end` asks for this period, by lying in it or on its outer edge."""
    shares_edge = stated[0] == begin if side == "first" else stated[1] + _INSTANT == end
    return bool(shares_edge or (begin <= stated[0] and stated[1] < end))


def _is_habitual(rows: RollUp, used: Ints, side: Side) -> bool:
    """Whether other periods begin as late, or end as early.

    Either most of them do, as with orders up to the 20th, or the same month does in every other
    year, as with a Christmas shutdown.
    """
    used = used if side == "first" else used[::-1]
    edges = used[np.flatnonzero(np.append(True, rows.begins[used][1:] != rows.begins[used][:-1]))]
    bounds = rows.begins if side == "first" else rows.ends
    silences = np.abs(rows.local[edges] - bounds[edges])
    own, others = silences[0], silences[1:]
    if len(others) > 2 and (others >= own).mean() > 0.5:
        return True
    months = rows.begins[edges].astype(MONTH).astype(np.int64)
    if own <= _LONG_WEEKEND or len(np.unique(months)) < len(months):
        return False
    same_month = (months[1:] - months[0]) % 12 == 0
    alike = others > max(own - _LONG_WEEKEND, own / 2)
    # In a log so sparse that other months have such gaps too, the likeness may be chance.
    rare = alike[~same_month].sum() <= _SURPRISING * len(others)
    return bool(same_month.any() and alike[same_month].all() and rare)


def _labels(begin: Any, end: Any, seen: Any) -> list[str]:
    """A period's first and last day or second, and a time within it, as a config writes them."""
    unit = "D" if end - begin >= ONE_DAY and begin == begin.astype(DATE) else "s"
    bounds = [str(time.astype(f"datetime64[{unit}]")) for time in (begin, end - _INSTANT)]
    return [*bounds, *Calendar("day").labels(np.array([seen]))]


def _slots_within(times: Times, period: np.timedelta64) -> _Slots:
    """The slots that suit rows at these times, in periods of this length."""
    gap = np.median(np.diff(times))
    if gap >= 28 * ONE_DAY:
        return _Slots("M", 12)
    if gap >= SHORTEST_DAY and period > ONE_DAY:
        return _Slots("D", 7)
    if period >= ONE_DAY:
        # It takes a few weeks to tell each weekday's hours apart.
        return _Slots("h", 7 * 24 if times[-1] - times[0] > 21 * ONE_DAY else 24)
    return _Slots("m" if gap >= np.timedelta64(1, "m") else "s", 60)


def _silence_at_edge(rows: RollUp, used: Ints, slots: _Slots, side: Side) -> _Silence:
    """The silence at one end of the `used` times, taken together as one series."""
    return _silences(replace(rows, series=0 * used, codes=used), slots)[side]


def _silences(rows: RollUp, slots: _Slots, most_silent: float = 1) -> dict[Side, _Silence]:
    """The silences before each series' first row and after its last.

    Each slot has a phase, such as its weekday. The chance of a silence is the product, over its
    slots, of how often that phase has no row. A series with more than `most_silent` of its usual
    slots silent is taken to be complete.
    """
    cycle, phases = slots.cycle, partial(remainder_counts, cycle=slots.cycle)
    slot, opens = slots.of(rows.local)[rows.codes], np.diff(rows.series, prepend=-1) != 0
    firsts = np.flatnonzero(opens)
    lasts = np.append(firsts[1:], len(slot)) - 1
    distinct = opens | (np.diff(slot, prepend=0) != 0)
    cells = (np.cumsum(opens) - 1)[distinct] * cycle + slot[distinct] % cycle
    filled = np.bincount(cells, minlength=len(firsts) * cycle).reshape(-1, cycle)
    spanned = phases(slot[firsts], slot[lasts] + 1)
    overall = 1 - filled.sum(axis=1) / (spanned * (filled > 0)).sum(axis=1)
    # Each phase's share is drawn toward the overall one, by the weight of one slot, so that a short
    # log is not thought to be never silent. A phase that never has a row is always silent.
    silent = (spanned - filled + overall[:, None]) / (spanned + 1)
    silent[(filled == 0) & (spanned > 0)] = 1

    found = {}
    for side, edges in zip(_KEYS, (firsts, lasts), strict=True):
        begin, end = (slots.of(times[rows.codes[edges]]) for times in (rows.begins, rows.ends))
        absent = phases(begin, slot[edges]) if side == "first" else phases(slot[edges] + 1, end)
        period, lacking = phases(begin, end), (absent * (1 - silent)).sum(axis=1)
        shortfall = lacking / np.maximum((period * (1 - silent)).sum(axis=1), 1e-9)
        variance = np.maximum((period * silent * (1 - silent)).sum(axis=1), 1e-9)
        chance = (silent**absent).prod(axis=1)
        limit = np.minimum(_CHANCE_FOR_ONE_DEVIATION[side] * lacking**2 / variance, _SURPRISING)
        incomplete = (chance < limit) & (shortfall > _NEGLIGIBLE) & (overall <= most_silent)
        found[side] = _Silence(chance, shortfall, incomplete)
    return found
