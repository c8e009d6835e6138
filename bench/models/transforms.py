"""Any model on transformed values: the checks before a run, and the way there and back."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.contract import Estimates, Forecast, Task
from bench.core.dataset import Dataset
from bench.core.errors import FitError, plural, suggest
from bench.core.specs import ModelSpec, TransformSpec
from bench.models import reversible
from bench.models.intervals import bootstrap, is_sound
from bench.models.reversible import Transformed

CURVED = ("log", "log1p", "sqrt", "cbrt", "boxcox")
"""The transforms whose way back turns a mean into a median."""
TRANSFORMS = (*CURVED, "detrend", "deseasonalize", "clean")
LARGEST_LAMBDA = 5.0  # in size; higher powers of everyday values overflow when squared
SPREAD_LEVEL = 80.0  # the interval from which bias adjustment reads a standard deviation


class Domain(NamedTuple):
    excludes: Callable[[Floats], Bools]
    needs: str


_POSITIVE = Domain(lambda y: y <= 0, "values above zero")
DOMAINS = {
    "log": _POSITIVE,
    "boxcox": _POSITIVE,
    "log1p": Domain(lambda y: y <= -1, "values above -1"),
    "sqrt": Domain(lambda y: y < 0, "values of zero or more"),
}


def check_transforms(spec: ModelSpec) -> None:
    """Refuse a list of transforms that no data could make right."""
    names = [transform.name for transform in spec.transform]
    for position, transform in enumerate(spec.transform):
        name, argument, where = transform.name, transform.argument, spec.where.at("transform")
        if len(names) > 1:
            where = where.at(position)
        if name not in TRANSFORMS:
            raise where.error(f"unknown transform '{name}'. {suggest(name, TRANSFORMS)}")
        if argument is not None and name != "boxcox":
            raise where.error(f"only boxcox takes a number. Write `{name}` alone.")
        if argument is not None and not abs(argument) <= LARGEST_LAMBDA:
            raise where.error(
                f"the Box-Cox lambda must be from {-LARGEST_LAMBDA:g} to {LARGEST_LAMBDA:g}, not "
                f"{argument:g}. Write `boxcox` alone to have it chosen."
            )
        if name in DOMAINS and "detrend" in names[:position]:
            raise where.error(
                f"{name} cannot follow detrend, which leaves negative values. Put {name} first."
            )
    if spec.bias_adjust and not names:
        raise spec.where.at("bias_adjust").error(
            "`bias_adjust` corrects the way back from a transform, and this model has none. "
            "Add one, such as `transform: log`, or remove `bias_adjust`."
        )


def check_domain(spec: ModelSpec, dataset: Dataset) -> None:
    """Refuse data that the first curved transform cannot take. The fit checks later ones."""
    name = next((each.name for each in spec.transform if each.name in CURVED), "")
    if name not in DOMAINS:
        return
    rows = np.flatnonzero(DOMAINS[name].excludes(dataset.values))
    if not len(rows):
        return
    series = np.unique(np.searchsorted(dataset.offsets, rows, side="right") - 1)
    (time,) = dataset.calendar.labels(dataset.times[rows[:1]])
    others = plural(len(series) - 1, "other series", "other series")
    raise spec.where.at("transform").error(
        f"model '{spec.name}': {name} needs {DOMAINS[name].needs}, but series "
        f"'{dataset.ids[series[0]]}' of {dataset.name} has {dataset.values[rows[0]]:g} at {time}"
        f"{f' (as with {others})' if len(series) > 1 else ''}. "
        "Use `log1p` for data with zeros, or `cbrt` for data with negative values."
    )


def apply_transforms(y: Floats, season: int, transforms: tuple[TransformSpec, ...]) -> Transformed:
    """Fit each transform to what the one before it left, and join them into one."""
    chain: list[Transformed] = []
    for position, transform in enumerate(transforms):
        after_curve = any(earlier.name in CURVED for earlier in transforms[:position])
        chain.append(_apply(transform, chain[-1].y if chain else y, season, after_curve))

    def undo(values: Floats, at: Ints) -> Floats:
        with np.errstate(over="ignore"):  # an infinite forecast is reported as a failed fit
            for link in reversed(chain):
                values = link.undo(values, at)
        return values

    return Transformed(chain[-1].y if chain else y, undo, ", ".join(link.label for link in chain))


def stabilises(transforms: tuple[TransformSpec, ...]) -> bool:
    return any(transform.name in CURVED for transform in transforms)


def forecast_transformed(
    model: Callable[[Task], Forecast],
    task: Task,
    transforms: tuple[TransformSpec, ...],
    bias_adjust: bool,
) -> Forecast:
    """The model's forecast of the transformed window, on the scale of the data.

    The likelihood and the residuals in `estimates` stay on the scale on which they were fitted.
    """
    if not transforms:
        return model(task)
    y, undo, label = apply_transforms(task.y, task.season, transforms)
    y.flags.writeable = False
    curved = stabilises(transforms)
    adjust = bias_adjust and curved
    levels = tuple(sorted({*task.levels, SPREAD_LEVEL})) if adjust else task.levels
    inner_task = replace(task, y=y, levels=levels, stabilised=curved)
    inner = model(inner_task)
    if not is_sound(inner, inner_task):
        return inner
    past, future = np.arange(len(y)), np.arange(len(y), len(y) + task.horizon)
    if any(transform.name == "boxcox" for transform in transforms):
        _refuse_infinity(undo, inner.mean, future)
    sd = _spread(inner, inner_task, model) if adjust else None
    rows = [levels.index(level) for level in task.levels]
    lower, upper = (
        undo(side[rows], future) if rows and side is not None else None
        for side in (inner.lower, inner.upper)
    )
    fitted = None
    if inner.fitted is not None and np.shape(inner.fitted) == y.shape:
        fitted = _carry_back(undo, inner.fitted, past, None if sd is None else sd[:1])
    return replace(
        inner,
        mean=_carry_back(undo, inner.mean, future, sd),
        lower=lower,
        upper=upper,
        fitted=fitted,
        spec=f"{inner.spec} after {label}{', bias-adjusted' if adjust else ''}".lstrip(),
        estimates=inner.estimates and partial(_carried_estimates, inner.estimates, undo),
    )


def _apply(transform: TransformSpec, y: Floats, season: int, after_curve: bool) -> Transformed:
    name = transform.name
    if name in DOMAINS and DOMAINS[name].excludes(y).any():
        raise FitError(
            f"{name} needs {DOMAINS[name].needs}, and this training window has others by the "
            f"time that it is applied. Put {name} first, or use `cbrt`."
        )
    match name:
        case "boxcox":
            return reversible.fitted_boxcox(y, season, transform.argument)
        case "detrend":
            return reversible.detrend(y)
        case "deseasonalize":
            # A log or a root is there to make the season additive.
            return reversible.deseasonalize(y, season, allow_ratios=not after_curve)
        case "clean":
            return reversible.clean(y, season)
    return reversible.power(y, name)


def _refuse_infinity(undo: Callable[[Floats, Ints], Floats], centre: Floats, at: Ints) -> None:
    """A bound may stop at the ceiling that stands for infinity, but that is no one's forecast."""
    if (undo(centre, at) >= undo(centre + np.inf, at)).any():
        raise FitError(
            "The forecast runs off to infinity on the way back from boxcox. Use `log`, or fix a "
            "lambda of zero or more, as in `{boxcox: 0.3}`."
        )


def _spread(forecast: Forecast, task: Task, model: Callable[[Task], Forecast]) -> Floats:
    """Each step's standard deviation, from the model's interval or else from its past errors."""
    if forecast.lower is None or forecast.upper is None:
        forecast = bootstrap(forecast, task, model)
    if forecast.lower is None or forecast.upper is None:
        raise FitError(
            "`bias_adjust` needs a variance, and this training window is too short to estimate "
            "one. Raise `min_train`."
        )
    row = task.levels.index(SPREAD_LEVEL)
    quantile = NormalDist().inv_cdf(0.5 + SPREAD_LEVEL / 200)
    return (forecast.upper[row] - forecast.lower[row]) / (2 * quantile)


def _carry_back(
    undo: Callable[[Floats, Ints], Floats], centre: Floats, at: Ints, sd: Floats | None
) -> Floats:
    """The median g(m) or, given `sd`, the mean to second order: g(m) + g''(m) sd² / 2.

    The curvature is taken numerically, so that it serves any list of transforms.
    """
    if sd is None:
        return undo(centre, at)
    nudge, far = 0.01, 3.0  # in standard deviations
    offsets = np.array([[-far], [-nudge], [0.0], [nudge], [far]])
    lowest, below, median, above, highest = undo(centre + offsets * sd, at)
    # Where an inverse meets its limit the curvature is a spike, and says nothing of the mean.
    return np.clip(median + (below - 2 * median + above) / (2 * nudge**2), lowest, highest)


def _carried_estimates(
    estimate: Callable[[], Estimates], undo: Callable[[Floats, Ints], Floats]
) -> Estimates:
    inner = estimate()

    def simulate(innovations: Floats) -> Floats:
        future = len(inner.residuals) + np.arange(innovations.shape[1])
        return undo(inner.simulate(innovations), future)

    return replace(inner, simulate=simulate)
