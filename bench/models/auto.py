"""`auto`: a robust average of built-in models, chosen for each fold by its training window alone.

It is the median of its members, moved a third of the way to `boosted`. The median keeps any one
member from running away with it, and `boosted` is the only member that learns across series.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.dataset import Dataset
from bench.core.demand import INTERMITTENT_INTERVAL, mean_intervals
from bench.core.forecasts import Forecasts, Status
from bench.core.specs import ModelSpec
from bench.core.text import listed

AUTO = "auto"
MEMBERS = ("boosted", "ets", "auto_arima", "theta", "mstl", "imapa")
_USUAL = ("boosted", "ets", "auto_arima", "theta", "mstl")
_RICH = ("boosted", "auto_arima", "mstl")
"""For several seasons or known regressors. A majority that misses those would decide the median."""
_INTERMITTENT = ("boosted", "imapa")
"""The others aim at a smooth level, and their Gaussian quantiles do not suit a demand of 0 or 3."""
BOOSTED_WEIGHT = 1 / 3
SPREAD = 0.96
"""The combination errs less than its members, so with `boosted` their intervals are narrowed."""


class TrainingWindows(NamedTuple):
    """The rows `start:end` of a dataset, for each row of a block."""

    dataset: Dataset
    start: Ints
    end: Ints


def is_auto(spec: ModelSpec) -> bool:
    return isinstance(spec.model, str) and spec.model == AUTO


def members_of(auto: ModelSpec, roster: Sequence[ModelSpec]) -> list[ModelSpec]:
    """An entry for each of MEMBERS, with the options of `auto`: the roster's own, if it has one."""

    def member(model: str) -> ModelSpec:
        own = replace(auto, name=f"{model} (in {auto.name})", model=model, member_of=auto.name)
        named = (each for each in roster if isinstance(each.model, str) and not each.params)
        return next((e for e in named if replace(own, name=e.name, base=e.base) == e), own)

    return [member(model) for model in MEMBERS]


def with_members(roster: Sequence[ModelSpec]) -> list[ModelSpec]:
    """The roster, and then those members of its `auto` entries that it does not have itself."""
    entries = {spec.name: spec for spec in roster}
    for auto in filter(is_auto, roster):
        _check_options(auto)
        entries |= {spec.name: spec for spec in members_of(auto, [*entries.values()])}
    return list(entries.values())


def _check_options(auto: ModelSpec) -> None:
    """Refuse the options that some member could not take, in the entry's own name."""
    refused = {
        "params": auto.params,
        "refit": (auto.refit or 1) > 1,
        "intervals": auto.intervals == "bootstrap",
    }
    for option in filter(refused.get, refused):
        raise auto.where.at(option).error(
            f"`auto` sets up its own members, so it takes no `{option}`. Remove it, or put "
            "models with your own settings in an `ensemble`."
        )


def combine(
    own: Forecasts, members: Sequence[Forecasts], windows: TrainingWindows, seasons: Sequence[int]
) -> Bools:
    """Fill in `own` from the forecasts of MEMBERS. Returns which of them each fold called for.

    `seasons` are the entry's own, if it has any. A member that has no forecast is passed over.
    """
    wanted = suitable_members(windows, seasons)
    used = wanted & np.column_stack([each.ok for each in members])
    own.point[:] = _average([each.point for each in members], used)
    if own.probabilities:
        quantiles = _average([each.quantiles for each in members], used)
        narrowed = used[:, 0] & ~wanted[:, MEMBERS.index("imapa")]
        centre = own.point[narrowed, None]
        quantiles[narrowed] = centre + SPREAD * (quantiles[narrowed] - centre)
        own.quantiles[:] = np.sort(quantiles, axis=1)
    own.cached[:] = np.all([each.cached | ~each.ok for each in members], axis=0)
    kinds, kind = np.unique(used, axis=0, return_inverse=True)
    specs = [_describe([m for m, uses in zip(MEMBERS, row, strict=True) if uses]) for row in kinds]
    own.spec[:] = np.array(specs, object)[kind.ravel()]
    _note_passed_over(own, members, wanted)
    return wanted


def _note_passed_over(own: Forecasts, members: Sequence[Forecasts], wanted: Bools) -> None:
    """Say why a member could not fit, since one that is not on the roster shows nowhere else."""
    for name, member, suits in zip(MEMBERS, members, wanted.T, strict=True):
        for row in np.flatnonzero(suits & np.isin(member.status, (Status.ERROR, Status.INVALID))):
            cause = member.message[row].partition("\n")[0]
            own.message[row] = f"{own.message[row]}\npassed over {name}: {cause}".lstrip()


def suitable_members(windows: TrainingWindows, seasons: Sequence[int]) -> Bools:
    """(folds, MEMBERS): whether each member suits each fold's training window."""
    lengths, seasons = windows.end - windows.start, seasons or windows.dataset.seasons
    held = sum((lengths >= 2 * season for season in seasons if season > 1), np.zeros_like(lengths))
    usual, rich, sparse = (np.isin(MEMBERS, names) for names in (_USUAL, _RICH, _INTERMITTENT))
    is_rich = (held > 1) | (windows.dataset.regressors is not None)
    smooth = np.where(is_rich[:, None], rich, usual)
    return np.where(_is_erratic(windows, seasons[0])[:, None], sparse, smooth)


def _is_erratic(windows: TrainingWindows, season: int) -> Bools:
    """Whether each window is intermittent, with zeros that its season does not explain.

    Solar output is zero every night, but there the last cycle forecasts better than the mean does.
    """
    first = windows.start.min()
    values = windows.dataset.values[first : windows.end.max()]
    start, end = windows.start - first, windows.end - first
    erratic = mean_intervals(values, start, end) >= INTERMITTENT_INTERVAL
    folds = np.flatnonzero(erratic & (end - start >= 2 * season))
    if len(folds):
        y, start, end = np.nan_to_num(values), start[folds], end[folds]
        variance = _window_means(y**2, start, end) - _window_means(y, start, end) ** 2
        changes = y[season:] - y[:-season]
        erratic[folds] = _window_means(changes**2, start, end - season) > variance
    return erratic


def _window_means(values: Floats, start: Ints, end: Ints) -> Floats:
    """The mean of each `values[start:end]`, summed alone so that no other series can round it."""
    edges = np.column_stack((start, end)).ravel()
    return np.asarray(np.add.reduceat(np.append(values, 0.0), edges)[::2] / (end - start))


def _average(values: Sequence[Floats], used: Bools) -> Floats:
    """The median of the used members' values, moved towards the first member's."""
    stacked = np.stack(values, axis=-1)
    unused = ~used.reshape(len(used), *[1] * (stacked.ndim - 2), -1)
    stacked = np.where(unused, np.nan, stacked)
    ordered, count = np.sort(stacked), np.count_nonzero(~np.isnan(stacked), axis=-1, keepdims=True)
    middle = np.concatenate(((count - 1) // 2, count // 2), axis=-1)
    median = np.take_along_axis(ordered, middle, axis=-1).mean(axis=-1)
    return np.asarray(median + BOOSTED_WEIGHT * np.nan_to_num(stacked[..., 0] - median))


def _describe(names: list[str]) -> str:
    if len(names) < 2:
        return "".join(names)
    return ("1/3 boosted + 2/3 " if "boosted" in names else "") + f"median of {listed(names)}"
