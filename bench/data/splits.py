"""Rolling-origin folds, with defaults that suit the dataset's typical series."""

from dataclasses import dataclass, replace

import numpy as np

from bench.core.arrays import Bools, Ints, offsets_of, ranges
from bench.core.dataset import Dataset, Folds, origins_from_end
from bench.core.errors import InputError, plural
from bench.core.specs import SplitSpec
from bench.data.cutoffs import values_until
from bench.data.wording import left_out, quoted

USUAL_LEAST_TRAIN = 6
LEAST_TRAIN = 3
"""The default min_train never shrinks below this."""
LEAST_ORIGINS = 3
FEW_SERIES = 10
LEAST_ORIGINS_FOR_FEW = 8
"""With few series to average over, a ranking needs more origins to be steady."""
MOST_POINTS = 500_000_000
"""Forecast points for one model on one dataset."""


@dataclass(frozen=True)
class _Sizes:
    horizon: int
    min_train: int


def make_folds(dataset: Dataset, split: SplitSpec) -> Folds:
    """The folds that each series has room for. It is an error if no series has any."""
    usual = _usual_sizes(dataset, split)
    cut = _at_cutoffs if split.cutoffs else _rolling
    sizes, series, trained, placing = cut(dataset, split, usual)
    end = dataset.offsets[series] + trained
    if split.window != "expanding":
        trained = np.minimum(trained, min(split.window, len(dataset.values)))
    planned = Folds(
        series,
        end - trained,
        end,
        sizes.horizon,
        split.gap,
        origin=origins_from_end(series),
        window=None if split.window == "expanding" else split.window,
    )
    folds = planned[np.flatnonzero(_usable(dataset, planned))]
    if not len(folds):
        raise split.where.error(
            f"every fold of dataset '{dataset.name}' has only missing values to train on or to "
            "score. Use a longer `horizon` or `window`, or other origins."
        )
    notes = [
        *_shortened(usual, sizes),
        *_short_of_folds(dataset, split, planned, sizes),
        *_short_windows(split, folds),
        *_emptied(dataset, planned, folds),
        *_unscored_season(dataset, folds),
    ]
    return replace(folds, description=_describe(split, sizes, folds, placing), notes=tuple(notes))


def _usual_sizes(dataset: Dataset, split: SplitSpec) -> _Sizes:
    horizon = split.horizon or dataset.horizon or dataset.calendar.horizon
    min_train = max(2 * dataset.season, USUAL_LEAST_TRAIN)
    if split.origins == 1 and horizon == dataset.horizon:
        # A published split covers its short series too.
        min_train = USUAL_LEAST_TRAIN
    if split.window != "expanding":
        if split.min_train and split.min_train > split.window:
            raise split.where.at("window").error(
                f"a window of {split.window} can never hold the {split.min_train} values that "
                "`min_train` asks for. Lengthen `window`, or lower `min_train`."
            )
        min_train = min(min_train, split.window)
    return _Sizes(horizon, split.min_train or min_train)


def _least_sizes(dataset: Dataset, split: SplitSpec, usual: _Sizes) -> _Sizes:
    """Only defaults shrink. The data's own horizon is not one."""
    return _Sizes(
        split.horizon or dataset.horizon or 1, split.min_train or min(LEAST_TRAIN, usual.min_train)
    )


def _typical(lengths: Ints, least: int) -> int:
    """The length that half of the series reach; of those that reach `least`, if most do not."""
    if 2 * (lengths >= least).sum() < len(lengths):
        lengths = lengths[lengths >= least]
    return int(np.sort(lengths)[len(lengths) // 2])


def _shrink(usual: _Sizes, least: _Sizes, room: int) -> _Sizes:
    """Sizes that give a fold to a series with `room` values, the horizon giving way first."""
    if room >= usual.min_train + least.horizon:
        return _Sizes(min(usual.horizon, room - usual.min_train), usual.min_train)
    # Two seasons are out of reach anyway, so keep a third back: one point would rank nothing.
    min_train = max(min(2 * room // 3, room - least.horizon, usual.min_train), least.min_train)
    horizon = max(min((room - min_train) // LEAST_ORIGINS, usual.horizon), least.horizon)
    return _Sizes(horizon, min_train)


def _rolling(dataset: Dataset, split: SplitSpec, usual: _Sizes) -> tuple[_Sizes, Ints, Ints, str]:
    """Origins that count back from each series' own end."""
    lengths, least = dataset.lengths, _least_sizes(dataset, split, usual)
    longest, needed = int(lengths.max()), least.min_train + split.gap + least.horizon
    if longest < needed:
        raise _too_short(dataset, split, least)
    sizes = _shrink(usual, least, _typical(lengths, needed) - split.gap)
    step = min(split.step or sizes.horizon, longest)
    latest = lengths - split.gap - sizes.horizon
    counts = np.maximum((latest - sizes.min_train) // step + 1, 0)
    if split.origins != "all":
        origins = split.origins or _usual_origins(dataset, sizes.horizon, step)
        counts = np.minimum(counts, min(origins, longest))
    if (points := int(counts.sum()) * sizes.horizon) > MOST_POINTS:
        raise split.where.at("origins").error(
            f"this split of dataset '{dataset.name}' asks each model for {points:,} forecasts, and "
            f"the limit is {MOST_POINTS:,}. Use fewer `origins` or a longer `step`."
        )
    series = np.repeat(np.arange(len(lengths)), counts)
    trained = latest[series] + step * ranges(1 - counts, counts)
    return sizes, series, trained, f"step {step}" if counts.max() > 1 else ""


def _usual_origins(dataset: Dataset, horizon: int, step: int) -> int:
    whole_season = 1 - (horizon - dataset.season) // min(step, horizon)
    few = len(dataset.ids) < FEW_SERIES
    return max(whole_season, LEAST_ORIGINS_FOR_FEW if few else LEAST_ORIGINS)


def _too_short(dataset: Dataset, split: SplitSpec, least: _Sizes) -> InputError:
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


def _at_cutoffs(
    dataset: Dataset, split: SplitSpec, usual: _Sizes
) -> tuple[_Sizes, Ints, Ints, str]:
    """Origins at stated times. Each must suit at least one series."""
    least, where = _least_sizes(dataset, split, usual), split.where.at("cutoffs")
    if int(dataset.lengths.max()) < least.min_train + split.gap + least.horizon:
        raise _too_short(dataset, split, least)
    sizes, places = usual, []
    for index, cutoff in enumerate(split.cutoffs):
        before = values_until(dataset, cutoff, where.at(index))
        after = dataset.lengths - before - split.gap
        fits = (before >= least.min_train) & (after >= least.horizon)
        if not fits.any():
            raise where.at(index).error(_misplaced(dataset, cutoff, before, after, least))
        sizes = _Sizes(
            min(sizes.horizon, _typical(after[fits], 0)),
            min(sizes.min_train, _typical(before[fits], 0)),
        )
        places.append(before)
    trained = np.sort(np.column_stack(places), axis=1)
    kept = (trained >= sizes.min_train) & (np.diff(trained, axis=1, prepend=-1) > 0)
    kept &= trained + split.gap + sizes.horizon <= dataset.lengths[:, None]
    return sizes, np.nonzero(kept)[0], trained[kept], "at the given cutoffs"


def _misplaced(dataset: Dataset, cutoff: str, before: Ints, after: Ints, least: _Sizes) -> str:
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


def _usable(dataset: Dataset, folds: Folds) -> Bools:
    """Whether each fold has a value to train on and one to score."""
    present = ~np.isnan(dataset.values)
    if present.all():
        return np.ones(len(folds), bool)
    seen, first = offsets_of(present.astype(np.int64)), folds.end + folds.gap
    return (seen[folds.end] > seen[folds.start]) & (seen[first + folds.horizon] > seen[first])


def _shortened(usual: _Sizes, sizes: _Sizes) -> list[str]:
    changes = [
        f"{name} from {was} to {now}"
        for name, was, now in (
            ("the horizon", usual.horizon, sizes.horizon),
            ("min_train", usual.min_train, sizes.min_train),
        )
        if now < was
    ]
    return [f"Shortened {' and '.join(changes)}, to fit the data."] if changes else []


def _short_of_folds(dataset: Dataset, split: SplitSpec, folds: Folds, sizes: _Sizes) -> list[str]:
    counts = np.bincount(folds.series, minlength=len(dataset.ids))
    needed = sizes.min_train + split.gap + sizes.horizon
    why = "with no room at any cutoff" if split.cutoffs else f"too short for a fold of {needed}"
    notes = left_out(dataset.ids[counts == 0], why)
    asked = len(split.cutoffs) or split.origins
    if isinstance(asked, int) and (fewer := int(((counts > 0) & (counts < asked)).sum())):
        notes.append(
            f"{fewer:,} series {'has' if fewer == 1 else 'have'} room for fewer than the "
            f"{asked:,} origins asked for, with min_train {sizes.min_train}."
        )
    return notes


def _short_windows(split: SplitSpec, folds: Folds) -> list[str]:
    if split.window == "expanding" or not (short := (folds.end - folds.start < split.window).sum()):
        return []
    fix = f" `min_train: {split.window}` leaves those out." if short < len(folds) else ""
    return [f"The window is not yet full in {short:,} of {plural(len(folds), 'fold')}.{fix}"]


def _emptied(dataset: Dataset, planned: Folds, folds: Folds) -> list[str]:
    if len(folds) == len(planned):
        return []
    why = "with only missing values to train on or to score"
    lost = dataset.ids[np.setdiff1d(planned.series, folds.series)]
    return [f"{plural(len(planned) - len(folds), 'fold')} left out, {why}.", *left_out(lost, why)]


def _unscored_season(dataset: Dataset, folds: Folds) -> list[str]:
    counts = np.bincount(folds.series)
    typical = np.argmax(counts == _typical(counts[counts > 0], 0))
    rows = folds[np.flatnonzero(folds.series == typical)].test_rows
    scored = len(np.unique(rows % dataset.season))
    if scored == dataset.season:
        return []
    return [
        f"Part of the season is never scored: a typical series' folds cover {scored} of its "
        f"{dataset.season} periods."
    ]


def _describe(split: SplitSpec, sizes: _Sizes, folds: Folds, placing: str) -> str:
    counts = np.bincount(folds.series)
    fewest, most = int(counts[counts > 0].min()), int(counts.max())
    parts = [
        f"horizon {sizes.horizon}",
        (f"{fewest:,} to " if fewest < most else "") + plural(most, "origin"),
        placing,
        f"gap {split.gap}" if split.gap else "",
        "expanding window" if split.window == "expanding" else f"sliding window of {split.window}",
        f"min_train {sizes.min_train}",
    ]
    return ", ".join(filter(None, parts))
