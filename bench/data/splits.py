"""Cuts a dataset into rolling-origin folds.

Origins lie at stated cutoffs, or are counted back from an end: the panel's, so that all series
share their cutoffs (`align: calendar`), or each series' own (`align: end`).
"""

from dataclasses import dataclass, replace

import numpy as np

from bench.core.arrays import Bools, Ints, Times, offsets_of, ranges
from bench.core.dataset import Dataset, Folds
from bench.core.errors import InputError, Location
from bench.core.specs import SplitSpec
from bench.core.text import plural
from bench.data.default_split import (
    Sizes,
    fitted_sizes,
    least_sizes,
    leaves_origins_open,
    origins_for_step,
    periods_in_year,
    spread_origins,
    usual_sizes,
)
from bench.data.wording import left_out, listed, quoted

STRAY_SHARE = 0.1
"""Series that run on after the rest are strays if they are at most this share of the panel."""
MOST_STRETCHES_NAMED = 3
MOST_POINTS = 500_000_000
"""Forecast points for one model on one dataset."""


@dataclass(frozen=True)
class Placement:
    """Where the origins fall. The arrays have an entry for each fold, by series and then time."""

    sizes: Sizes
    series: Ints
    trained: Ints
    """How many of the series' values lie at or before the cutoff."""
    origin: Ints
    """Rises with time, and is the same for the folds of one origin. It may skip numbers."""
    shared_clock: bool
    """Whether the folds of one origin have the same cutoff."""
    spacing: str
    """How the origins were placed, in a phrase. It may be empty."""
    notes: tuple[str, ...] = ()


def make_folds(dataset: Dataset, split: SplitSpec) -> Folds:
    """The folds that each series has room for. It is an error if no series has any."""
    usual, least = usual_sizes(dataset, split), least_sizes(dataset, split)
    if int(dataset.lengths.max()) < least.fold_length(split.gap):
        raise _too_short_error(dataset, split, least)
    place = _at_cutoffs if split.cutoffs else _counted_back
    placement = place(dataset, split, usual, least)
    notes = (*_note_shortened(usual, placement.sizes), *placement.notes)
    return folds_at(dataset, split, replace(placement, notes=notes))


def folds_at(dataset: Dataset, split: SplitSpec, placement: Placement) -> Folds:
    """The folds at these origins, with the split's `gap` and `window`. Empty ones are left out."""
    window = None if split.window == "expanding" else split.window
    end = dataset.offsets[placement.series] + placement.trained
    start = end - np.minimum(placement.trained, window or len(dataset.values))
    planned = Folds(
        *(placement.series, start, end, placement.sizes.horizon, split.gap),
        origin=placement.origin,
        window=window,
    )
    folds = planned[np.flatnonzero(_has_values(dataset, planned))]
    if not len(folds):
        raise split.where.error(
            f"every fold of dataset '{dataset.name}' has only missing values to train on or to "
            "score. Use a longer `horizon` or `window`, or other origins."
        )
    folds = replace(folds, origin=np.unique(folds.origin, return_inverse=True)[1])
    notes = (
        *placement.notes,
        *_note_unfilled_windows(folds),
        *_note_empty_folds(dataset, planned, folds),
    )
    return replace(
        folds,
        cutoffs=_cutoff_times(dataset, folds) if placement.shared_clock else None,
        description=_describe(folds, placement),
        notes=notes,
        unscored=_unscored(dataset, folds),
    )


def _has_values(dataset: Dataset, folds: Folds) -> Bools:
    """Whether each fold has a value to train on and one to score."""
    present = ~np.isnan(dataset.values)
    if present.all():
        return np.ones(len(folds), bool)
    seen, first = offsets_of(present.astype(np.int64)), folds.end + folds.gap
    return (seen[folds.end] > seen[folds.start]) & (seen[first + folds.horizon] > seen[first])


def _cutoff_times(dataset: Dataset, folds: Folds) -> Times:
    """Each origin's latest training time. Series may date a period differently, as weeks can."""
    times = dataset.times[folds.end - 1]
    cutoffs = np.full(folds.origin.max() + 1, times.min())
    np.maximum.at(cutoffs, folds.origin, times)
    return cutoffs


def _typical(lengths: Ints, least: int = 0) -> int:
    """The median length. If most series are under `least`, the median of the others."""
    if 2 * (lengths >= least).sum() < len(lengths):
        lengths = lengths[lengths >= least]
    return int(np.sort(lengths)[len(lengths) // 2])


def _too_short_error(dataset: Dataset, split: SplitSpec, least: Sizes) -> InputError:
    longest = int(dataset.lengths.max())
    asked = {"horizon": least.horizon, "min_train": least.min_train, "gap": split.gap}
    excess = sum(asked.values()) - longest
    key = max(asked, key=lambda key: (bool(getattr(split, key)), asked[key]))
    fix = f"Set `{key}` to {asked[key] - excess} or less."
    if asked[key] <= excess:
        fix = "Use longer series, or a smaller `horizon`, `min_train` and `gap`."
    gap = f", a gap of {split.gap}" if split.gap else ""
    return split.where.at(key).error(
        f"no fold fits dataset '{dataset.name}': its longest series has "
        f"{plural(longest, 'value')}, and a fold needs {least.min_train} to train on{gap} and "
        f"{least.horizon} to score. {fix}"
    )


# Origins that are counted back from an end


def _counted_back(dataset: Dataset, split: SplitSpec, usual: Sizes, least: Sizes) -> Placement:
    has_clock = dataset.calendar.dated and dataset.horizon is None
    on_calendar = split.align == "calendar" if split.align else has_clock
    # How many steps before the end of the last fold each series stops. Negative if it runs on.
    early = np.zeros_like(dataset.lengths)
    if on_calendar:
        early = steps_before_latest_end(dataset)
        early -= _panel_end(early, dataset.lengths, least.fold_length(split.gap), usual.horizon)
    until_end = dataset.lengths + early
    length = _typical(until_end[early <= 0], least.fold_length(split.gap))
    sizes = fitted_sizes(dataset, split, length - split.gap)
    held_back = split.gap + sizes.horizon
    latest = until_end - held_back
    steps_back = _steps_back(dataset, split, sizes, length - held_back, int(latest.max()))

    # A series takes the origins that leave it `min_train` values before and a whole horizon after.
    newest = np.searchsorted(steps_back, early)
    beyond_oldest = np.searchsorted(steps_back, latest - sizes.min_train, side="right")
    counts = np.maximum(beyond_oldest - newest, 0)
    if (points := int(counts.sum()) * sizes.horizon) > MOST_POINTS:
        raise split.where.at("origins").error(
            f"this split of dataset '{dataset.name}' asks each model for {points:,} forecasts, and "
            f"the limit is {MOST_POINTS:,}. Use fewer `origins` or a longer `step`."
        )
    series = np.repeat(np.arange(len(counts)), counts)
    back = steps_back[-ranges(1 - beyond_oldest, counts)]
    trained = latest[series] - back
    shared_clock = on_calendar or _end_together(dataset, counts > 0)
    spacing = f"step {split.step or sizes.horizon}"
    if leaves_origins_open(split):
        cutoffs = dataset.times[dataset.offsets[series] + trained - 1]
        first, last = dataset.calendar.labels(np.array([cutoffs.min(), cutoffs.max()]))
        extent = f" from {first} to {last}" if shared_clock else ""
        spacing = f"spread{extent} (`origins` and `step` overrule)"
    return Placement(
        sizes,
        series,
        trained,
        origin=-back,
        shared_clock=shared_clock,
        spacing=spacing if counts.max() > 1 else "",
        notes=(
            *_note_ragged_ends(dataset, early, counts),
            *_note_few_folds(dataset, split, sizes, counts, among=early <= 0),
        ),
    )


def _steps_back(dataset: Dataset, split: SplitSpec, sizes: Sizes, typical: int, most: int) -> Ints:
    """Each origin as a number of steps before the latest one, ascending from 0.

    At the latest, a typical series has run for `typical` steps, and the oldest for `most`.
    """
    if leaves_origins_open(split):
        return spread_origins(dataset, sizes, typical, most)
    step, stop = split.step or sizes.horizon, most - sizes.min_train + 1
    if split.origins != "all":
        stop = min(stop, step * (split.origins or origins_for_step(dataset, sizes.horizon, step)))
    return np.arange(0, stop, step)


def steps_before_latest_end(dataset: Dataset) -> Ints:
    """The whole steps from each series' last time to the latest of them, found by bisection."""
    ends, which = np.unique(dataset.last_times, return_inverse=True)

    def reached(steps: Ints) -> Bools:
        return np.asarray(dataset.calendar.advance(ends, steps) <= ends[-1])

    steps, stride = np.zeros(len(ends), np.int64), 1
    while reached(steps + stride).any():
        stride *= 2
    while stride := stride // 2:
        steps += stride * reached(steps + stride)
    return steps[which]


def _panel_end(early: Ints, lengths: Ints, fold_length: int, horizon: int) -> int:
    """Where the last fold ends, in steps before the latest end. `early` is that for each series.

    It is the latest end that is reached by most of the series which were running a horizon before
    it, and by more than strays. So discontinued series do not hold the backtest in the past, and
    a few late ones do not take the last fold from the rest. Series under `fold_length` get no
    fold, and have no say.
    """
    long_enough = lengths >= fold_length
    ends, starts = np.sort(early[long_enough]), np.sort((early + lengths)[long_enough])
    reaching = np.searchsorted(ends, ends, side="right")
    running_before = np.searchsorted(ends, ends + horizon)
    most_at_once = (reaching - np.searchsorted(starts, ends, side="right")).max()
    strays = max(STRAY_SHARE * most_at_once, 1) if most_at_once > 2 else 0
    suitable = (2 * reaching > running_before) & (reaching > strays)
    return int(ends[np.argmax(suitable)])


def _end_together(dataset: Dataset, chosen: Bools) -> bool:
    """Whether these series are known to end in the same period. Without dates, nobody knows."""
    if not dataset.calendar.dated:
        return len(dataset.ids) == 1
    ends = dataset.last_times[chosen]
    return bool(dataset.calendar.advance(ends.min(keepdims=True), np.array([1]))[0] > ends.max())


# Origins at stated cutoffs


def _at_cutoffs(dataset: Dataset, split: SplitSpec, usual: Sizes, least: Sizes) -> Placement:
    """Place the folds at the stated cutoffs. Each cutoff must suit at least one series."""
    sizes, columns = usual, []
    for index, cutoff in enumerate(split.cutoffs):
        where = split.where.at("cutoffs", index)
        before = _values_until(dataset, cutoff, where)
        after = dataset.lengths - before - split.gap
        fits = (before >= least.min_train) & (after >= least.horizon)
        if not fits.any():
            raise where.error(_why_no_series_fits(dataset, cutoff, before, after, least))
        sizes = Sizes(
            min(sizes.horizon, _typical(after[fits])), min(sizes.min_train, _typical(before[fits]))
        )
        columns.append(before)
    # A row for each series, and a column for each cutoff in order of time.
    trained = np.sort(np.column_stack(columns), axis=1)
    kept = (trained >= sizes.min_train) & (np.diff(trained, axis=1, prepend=-1) > 0)
    kept &= trained + split.gap + sizes.horizon <= dataset.lengths[:, None]
    series, origin = np.nonzero(kept)
    return Placement(
        sizes,
        series,
        trained[kept],
        origin,
        shared_clock=True,
        spacing="at the given cutoffs",
        notes=tuple(_note_few_folds(dataset, split, sizes, kept.sum(axis=1))),
    )


def _values_until(dataset: Dataset, cutoff: str, where: Location) -> Ints:
    """How many of each series' values, missing ones included, lie at or before the cutoff."""
    try:
        _, last = dataset.calendar.span(cutoff)
    except (ValueError, OverflowError):
        example = dataset.calendar.labels(dataset.times[[dataset.lengths[0] // 2]])[0]
        raise where.error(
            f"the cutoff {quoted(cutoff)} is not a time of dataset '{dataset.name}'. "
            f"Write it like {example}."
        ) from None
    return np.add.reduceat(dataset.times <= last, dataset.offsets[:-1], dtype=np.int64)


def _why_no_series_fits(
    dataset: Dataset, cutoff: str, before: Ints, after: Ints, least: Sizes
) -> str:
    first, last = dataset.calendar.labels(np.array([dataset.times.min(), dataset.times.max()]))
    opening = (
        f"dataset '{dataset.name}' runs from {first} to {last}, so the cutoff {quoted(cutoff)}"
    )
    trainable = before >= least.min_train
    if not trainable.any():
        return (
            f"{opening} leaves {plural(int(before.max()), 'value')} to train on, and "
            f"{least.min_train} are needed. Use a later cutoff, or a smaller `min_train`."
        )
    return (
        f"{opening} leaves {plural(max(int(after[trainable].max()), 0), 'value')} to score, and "
        f"the horizon is {least.horizon}. Use an earlier cutoff, or a shorter `horizon`."
    )


# What the run says about the split


def _describe(folds: Folds, placement: Placement) -> str:
    counts = np.bincount(folds.series)
    fewest, most = int(counts[counts > 0].min()), int(counts.max())
    parts = [
        f"horizon {folds.horizon}",
        (f"{fewest:,} to " if fewest < most else "") + plural(most, "origin"),
        placement.spacing,
        f"gap {folds.gap}" if folds.gap else "",
        f"sliding window of {folds.window}" if folds.window else "expanding window",
        f"min_train {placement.sizes.min_train}",
    ]
    return ", ".join(filter(None, parts))


def _note_shortened(usual: Sizes, sizes: Sizes) -> list[str]:
    changes = [
        f"{name} from {was} to {now}"
        for name, was, now in (
            ("the horizon", usual.horizon, sizes.horizon),
            ("min_train", usual.min_train, sizes.min_train),
        )
        if now < was
    ]
    if not changes:
        return []
    keys = " or ".join(f"`{key}`" for key, size in vars(sizes).items() if size < vars(usual)[key])
    return [f"Shortened {' and '.join(changes)}, to fit the data. State {keys} to overrule."]


def _note_ragged_ends(dataset: Dataset, early: Ints, counts: Ints) -> list[str]:
    """Names the series that do not end where the shared folds do."""
    if not early.any():
        return []
    (end,) = dataset.calendar.labels(dataset.last_times[early == 0].max(keepdims=True))
    groups = {
        "Scored at earlier origins only": ((early > 0) & (counts > 0), "sooner"),
        "Left out, with no whole fold": ((early > 0) & (counts == 0), "sooner"),
        "Not scored after that time": (early < 0, "later"),
    }
    sentences = [
        f"{outcome}: {chosen.sum():,} series ending {when} ({listed(dataset.ids[chosen])})."
        for outcome, (chosen, when) in groups.items()
        if chosen.any()
    ]
    return [
        f"All series share their cutoffs, and the last fold ends at {end}. {' '.join(sentences)} "
        "`align: end` counts back from each series' own end instead."
    ]


def _note_few_folds(
    dataset: Dataset, split: SplitSpec, sizes: Sizes, counts: Ints, among: Bools | bool = True
) -> list[str]:
    """Names the series with no fold, and counts those with fewer than the config asks for."""
    why = f"too short for a fold of {sizes.fold_length(split.gap)}"
    notes = left_out(
        dataset.ids[among & (counts == 0)], "with no room at any cutoff" if split.cutoffs else why
    )
    asked = len(split.cutoffs) or split.origins
    if isinstance(asked, int) and (fewer := int((among & (counts > 0) & (counts < asked)).sum())):
        notes.append(
            f"{fewer:,} series {'has' if fewer == 1 else 'have'} room for fewer than the "
            f"{asked:,} origins asked for, with min_train {sizes.min_train}."
        )
    return notes


def _note_unfilled_windows(folds: Folds) -> list[str]:
    if not folds.window or not (short := (folds.end - folds.start < folds.window).sum()):
        return []
    fix = f" `min_train: {folds.window}` leaves those out." if short < len(folds) else ""
    return [f"The window is not yet full in {short:,} of {plural(len(folds), 'fold')}.{fix}"]


def _note_empty_folds(dataset: Dataset, planned: Folds, folds: Folds) -> list[str]:
    if len(folds) == len(planned):
        return []
    why = "with only missing values to train on or to score"
    lost = dataset.ids[np.setdiff1d(planned.series, folds.series)]
    return [f"{plural(len(planned) - len(folds), 'fold')} left out, {why}.", *left_out(lost, why)]


def _unscored(dataset: Dataset, folds: Folds) -> str:
    """A sentence on the times of year that a typical series is never scored at, or "" if none.

    It speaks of the season instead where there are no dates, or not a year of them.
    """
    counts = np.bincount(folds.series)
    series = int(np.argmax(counts == _typical(counts[counts > 0])))
    rows = folds[np.flatnonzero(folds.series == series)].test_rows
    year, end = periods_in_year(dataset), int(rows.max()) + 1
    by_year = 1 < year <= end - dataset.offsets[series]
    # Whether each of the last `cycle` periods was scored, then or in an earlier cycle.
    cycle = year if by_year else dataset.season
    scored = np.zeros(cycle, bool)
    scored[(rows - end) % cycle] = True
    if scored.all():
        return ""
    if not by_year:
        return f"The folds score only {scored.sum():,} of the season's {cycle:,} periods."

    # The first and last period of each unscored stretch. The year's last period is always scored.
    stretches = np.flatnonzero(np.diff(scored, prepend=True)).reshape(-1, 2) - [0, 1]
    longest = np.argsort(stretches[:, 0] - stretches[:, 1], kind="stable")[:MOST_STRETCHES_NAMED]
    named = []
    for stretch in stretches[np.sort(longest)]:
        labels = dataset.calendar.labels(dataset.times[end - year + stretch])
        named.append(" to ".join(dict.fromkeys(label.partition("T")[0] for label in labels)))
    if others := len(stretches) - len(named):
        named.append(
            f"and {plural(others, 'other stretch', 'other stretches')} no longer than these"
        )
    return (
        f"The folds score {scored.mean():.0%} of the year. "
        f"Never scored, in that year or any other: {', '.join(named)}."
    )
