"""`ensemble` and `select`: roster entries made from the forecasts of others, with no refit."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.dataset import Dataset, Folds
from bench.core.results import Block, Fits, Status
from bench.scoring.bridge import points_of
from bench.scoring.combinations import Combination
from bench.scoring.measures import Metric
from bench.scoring.points import Points
from bench.scoring.selection import choose

STOPPED = (Status.TIMEOUT, Status.CRASH, Status.ABANDONED)
VALUES = ("forecast", "lower", "upper")
BLANKS: dict[str, Any] = {"O": "", "f": np.nan, "b": False, "i": Status.OK}
"""What a new column holds, by the kind of its array."""


@np.errstate(all="ignore")
def combine(
    dataset: Dataset,
    folds: Folds,
    block: Block,
    fits: Fits,
    fitted: Sequence[str],
    roster: Sequence[str],
    combinations: Sequence[Combination],
    metric: Metric,
    levels: tuple[float, ...] = (),
) -> tuple[Block, Fits]:
    """From a column for each of `fitted` to a column for each of `roster`, in its order."""
    if list(fitted) == list(roster):
        return block, fits
    column = {name: index for index, name in enumerate(roster)}
    known = [column[name] for name in fitted]
    block, fits = _widened(block, known, len(roster)), _widened(fits, known, len(roster))
    for combination in combinations:
        own, members = column[combination.name], np.array([column[n] for n in combination.of])
        if combination.kind == "select":
            points = points_of(dataset, folds, block, levels, members)
            _select(block, fits, own, members, combination, points, metric)
        else:
            _average(block, fits, own, members, combination)
        # It takes as long as its members do, which is what a user must weigh it against.
        fits.seconds[:, own] = np.nansum(fits.seconds[:, members], axis=1)
    return block, fits


def blend(combination: Combination, values: Floats) -> Floats:
    """An ensemble's values, from those of its members on axis 0."""
    return np.median(values, axis=0) if combination.method == "median" else values.mean(axis=0)


def _widened(record: Any, known: list[int], models: int) -> Any:
    wide = {}
    for field in fields(record):
        array = getattr(record, field.name)
        if isinstance(array, np.ndarray):
            shape = (len(array), models, *array.shape[2:])
            wide[field.name] = np.full(shape, BLANKS[array.dtype.kind], dtype=array.dtype)
            wide[field.name][:, known] = array
    return replace(record, **wide)


def _average(block: Block, fits: Fits, own: int, members: Ints, entry: Combination) -> None:
    """Bounds are averaged like the forecasts, so one member without any leaves it with none."""
    for name in VALUES:
        values = getattr(block, name)
        values[:, own] = blend(entry, values[:, members].swapaxes(0, 1)) if values.size else np.nan
    fits.spec[:, own] = f"{entry.method} of {', '.join(entry.of)}"
    _fail(block, fits, own, members, entry, block.status[:, members] != Status.OK)


def _select(
    block: Block,
    fits: Fits,
    own: int,
    members: Ints,
    entry: Combination,
    points: Points,
    metric: Metric,
) -> None:
    """A member that cannot fit a fold is passed over there.

    One that was stopped fails the fold: whether it ran depends on the machine, and the choice
    must not.
    """
    status = block.status[:, members]
    done = status == Status.OK
    choice = choose(points, done, metric)
    for name in VALUES:
        values = getattr(block, name)
        values[:, own] = values[np.arange(len(choice)), members[choice]]
    fits.spec[:, own] = np.array([f"chose {name}" for name in entry.of], dtype=object)[choice]
    applicable = status != Status.NOT_APPLICABLE
    none_fit = ~done.any(axis=1, keepdims=True) & (applicable | ~applicable.any())
    _fail(block, fits, own, members, entry, none_fit | np.isin(status, STOPPED))


def _fail(
    block: Block, fits: Fits, own: int, members: Ints, entry: Combination, fatal: Bools
) -> None:
    """Fail where a member's failure is fatal, with the gravest status among them."""
    rows = np.flatnonzero(fatal.any(axis=1))
    status = np.where(fatal, block.status[:, members], Status.OK)[rows]
    culprits = status.argmax(axis=1)
    block.status[rows, own] = status.max(axis=1)
    for name in VALUES:
        getattr(block, name)[rows, own] = np.nan
    fits.spec[rows, own] = ""
    causes = fits.message[rows, members[culprits]]
    fits.message[rows, own] = [
        f"its member {entry.of[culprit]} has no forecast: {cause}".partition("\n")[0]
        for culprit, cause in zip(culprits, causes, strict=True)
    ]
