"""Any model on transformed values: the checks before a run, each transform, and the way back.

Box and Cox (1964) for the power transform, and Guerrero (1993) for the choice of its lambda.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import NamedTuple, Protocol

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.contract import Estimates, Forecast, Task, all_quantiles, bounds_of
from bench.core.dataset import Dataset
from bench.core.errors import FitError, suggest, too_short
from bench.core.specs import ModelSpec, TransformSpec
from bench.core.text import plural
from bench.models.intervals import bootstrap, is_sound
from bench.models.outliers import find_outliers

NONLINEAR = ("log", "log1p", "sqrt", "cbrt", "boxcox")
"""The transforms whose way back turns a mean into a median."""
TRANSFORMS = (*NONLINEAR, "detrend", "deseasonalize", "clean")
SEASON_KINDS = ("additive", "multiplicative")
LARGEST_LAMBDA = 5.0  # in size; higher powers of everyday values overflow when squared
SPREAD_LEVEL = 80.0  # the interval from which bias adjustment reads a standard deviation

LAMBDA_RANGE = (-1.0, 2.0)
GRID_POINTS, GRID_ROUNDS = 31, 4  # each round is 15 times finer, which ends within 2e-5
# A negative lambda maps infinity to a finite value, which a bound can pass.
CEILING = 1000.0  # times the largest training value
# Where y^lambda is this small, subtracting 1 loses its digits, so y is rescaled first.
SMALLEST_POWER = 1e-4
# Positive data is adjusted by ratios unless differences leave under this share of their remainder.
CLEARLY_BETTER = 0.5


Inverse = Callable[[Floats, Ints], Floats]
"""From transformed values back to the earlier scale. It never reverses their order.

Its second argument has the time of each column, counted from the start of the window.
"""


class Transformed(NamedTuple):
    """A training window after a transform that was fitted to it."""

    y: Floats
    undo: Inverse
    label: str


class Restore(Protocol):
    """Takes a forecast of the transformed window back to the scale of the data.

    `model` is refitted if bias adjustment needs a variance that the forecast does not give.
    """

    def __call__(
        self, forecast: Forecast, model: Callable[[Task], Forecast] | None = None
    ) -> Forecast: ...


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


def _domain_of(transform: TransformSpec) -> Domain | None:
    return _POSITIVE if transform.kind == "multiplicative" else DOMAINS.get(transform.name)


def _name_of(transform: TransformSpec) -> str:
    return f"{transform.name}({transform.kind})" if transform.kind else transform.name


def check_transforms(spec: ModelSpec) -> None:
    """Refuse a list of transforms that no data could make right."""
    names = [transform.name for transform in spec.transform]
    for position, transform in enumerate(spec.transform):
        name, argument, where = transform.name, transform.argument, spec.where.at("transform")
        if len(names) > 1:
            where = where.at(position)
        if name not in TRANSFORMS:
            raise where.error(f"unknown transform '{name}'. {suggest(name, TRANSFORMS)}")
        if name == "deseasonalize" and argument not in (None, *SEASON_KINDS):
            raise where.error(
                f"deseasonalize is additive or multiplicative, not {argument!r}. Write "
                "`{deseasonalize: additive}`, or `deseasonalize` alone to have it chosen."
            )
        if name == "boxcox" and transform.kind is not None:
            raise where.error(f"boxcox takes a number, as in `{{boxcox: 0.3}}`, not {argument!r}.")
        if argument is not None and name not in ("boxcox", "deseasonalize"):
            raise where.error(
                f"only boxcox takes a number, and only deseasonalize a kind. Write `{name}` alone."
            )
        if transform.number is not None and not abs(transform.number) <= LARGEST_LAMBDA:
            raise where.error(
                f"the Box-Cox lambda must be from {-LARGEST_LAMBDA:g} to {LARGEST_LAMBDA:g}, not "
                f"{argument:g}. Write `boxcox` alone to have it chosen."
            )
        if _domain_of(transform) and "detrend" in names[:position]:
            raise where.error(
                f"{name} cannot follow detrend, which leaves negative values. Put {name} first."
            )
    if spec.bias_adjust and not names:
        raise spec.where.at("bias_adjust").error(
            "`bias_adjust` corrects the way back from a transform, and this model has none. "
            "Add one, such as `transform: log`, or remove `bias_adjust`."
        )


def check_domain(spec: ModelSpec, dataset: Dataset) -> None:
    """Refuse data that the first nonlinear transform cannot take. The fit checks later ones."""
    first = next((t for t in spec.transform if t.name in NONLINEAR or _domain_of(t)), None)
    if first is None or (domain := _domain_of(first)) is None:
        return
    rows = np.flatnonzero(domain.excludes(dataset.values))
    if not len(rows):
        return
    series = np.unique(np.searchsorted(dataset.offsets, rows, side="right") - 1)
    (time,) = dataset.calendar.labels(dataset.times[rows[:1]])
    others = plural(len(series) - 1, "other series", "other series")
    raise spec.where.at("transform").error(
        f"model '{spec.name}': {_name_of(first)} needs {domain.needs}, but series "
        f"'{dataset.ids[series[0]]}' of {dataset.name} has {dataset.values[rows[0]]:g} at {time}"
        f"{f' (as with {others})' if len(series) > 1 else ''}. "
        + (
            "Use `{deseasonalize: additive}`."
            if first.kind
            else "Use `log1p` for data with zeros, or `cbrt` for data with negative values."
        )
    )


def apply_transforms(y: Floats, season: int, transforms: tuple[TransformSpec, ...]) -> Transformed:
    """Fit each transform to what the one before it left, and join them into one."""
    chain: list[Transformed] = []
    for position, transform in enumerate(transforms):
        stabilised = stabilises(transforms[:position])
        chain.append(_apply(transform, chain[-1].y if chain else y, season, stabilised))

    def undo(values: Floats, at: Ints) -> Floats:
        with np.errstate(over="ignore"):  # an infinite forecast is reported as a failed fit
            for link in reversed(chain):
                values = link.undo(values, at)
        return values

    return Transformed(chain[-1].y if chain else y, undo, ", ".join(link.label for link in chain))


def stabilises(transforms: tuple[TransformSpec, ...]) -> bool:
    """Whether any of them is a log, a root or Box-Cox."""
    return any(transform.name in NONLINEAR for transform in transforms)


def deseasonalizes(transforms: tuple[TransformSpec, ...]) -> bool:
    """Whether any of them removes the season."""
    return any(transform.name == "deseasonalize" for transform in transforms)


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
    inner_task, restore = transform_task(task, transforms, bias_adjust)
    return restore(model(inner_task), model)


def transform_task(
    task: Task, transforms: tuple[TransformSpec, ...], bias_adjust: bool
) -> tuple[Task, Restore]:
    """The task that a model is to see, and the way back for its forecast."""
    return _task_after(
        task, apply_transforms(task.y, task.season, transforms), transforms, bias_adjust
    )


def forecast_after(
    model: Callable[[Task], Forecast], task: Task, adjusted: Transformed
) -> Forecast:
    """The model's forecast of a window that another model has adjusted, on the task's own scale."""
    inner_task, restore = _task_after(task, adjusted, (), False)
    return restore(model(inner_task))


def _task_after(
    task: Task, transformed: Transformed, transforms: tuple[TransformSpec, ...], bias_adjust: bool
) -> tuple[Task, Restore]:
    y, undo, label = transformed
    y.flags.writeable = False
    inner_task = replace(task, y=y, stabilised=task.stabilised or stabilises(transforms))
    if adjust := bias_adjust and inner_task.stabilised:
        levels = tuple(sorted({*task.levels, SPREAD_LEVEL}))
        inner_task = replace(
            inner_task, levels=levels, quantiles=all_quantiles(levels, task.quantiles)
        )

    def restore(forecast: Forecast, model: Callable[[Task], Forecast] | None = None) -> Forecast:
        if not is_sound(forecast, inner_task):
            return forecast
        past, future = np.arange(len(y)), np.arange(len(y), len(y) + task.horizon)
        if any(transform.name == "boxcox" for transform in transforms):
            _refuse_infinity(undo, forecast.mean, future)
        sd = _standard_deviation(forecast, inner_task, model) if adjust else None
        quantiles = fitted = None
        if task.quantiles and forecast.quantiles is not None:
            wanted = np.searchsorted(inner_task.quantiles, task.quantiles)
            quantiles = undo(forecast.quantiles[wanted], future)
        if forecast.fitted is not None and np.shape(forecast.fitted) == y.shape:
            fitted = _back_transform(undo, forecast.fitted, past, None if sd is None else sd[:1])
        return replace(
            forecast,
            mean=_back_transform(undo, forecast.mean, future, sd),
            quantiles=quantiles,
            fitted=fitted,
            spec=f"{forecast.spec} after {label}{', bias-adjusted' if adjust else ''}".lstrip(),
            estimates=forecast.estimates and partial(_restored_estimates, forecast.estimates, undo),
        )

    return inner_task, restore


def _refuse_infinity(undo: Inverse, centre: Floats, at: Ints) -> None:
    """Fail a point forecast that reaches Box-Cox's CEILING. Only a quantile may stop there."""
    if (undo(centre, at) >= undo(centre + np.inf, at)).any():
        raise FitError(
            "The forecast runs off to infinity on the way back from boxcox. Use `log`, or fix a "
            "lambda of zero or more, as in `{boxcox: 0.3}`."
        )


def _standard_deviation(
    forecast: Forecast, task: Task, model: Callable[[Task], Forecast] | None
) -> Floats:
    """Each step's standard deviation, from the model's interval or else from its past errors."""
    rows = np.searchsorted(task.quantiles, bounds_of(SPREAD_LEVEL))
    z = NormalDist().inv_cdf(bounds_of(SPREAD_LEVEL)[1])
    if forecast.quantiles is None or np.isnan(forecast.quantiles[rows]).all(axis=1).any():
        if model is None:
            raise FitError(
                "`bias_adjust` needs a variance, and this model gives no 80% interval. Have it "
                "return the quantiles that it is asked for, or remove `bias_adjust`."
            )
        forecast = bootstrap(forecast, task, model)
    if forecast.quantiles is None:
        raise FitError(
            "`bias_adjust` needs a variance, and this training window is too short to estimate "
            "one. Raise `min_train`."
        )
    lower, upper = forecast.quantiles[rows]
    return (upper - lower) / (2 * z)


def _back_transform(undo: Inverse, centre: Floats, at: Ints, sd: Floats | None) -> Floats:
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


def _restored_estimates(estimate: Callable[[], Estimates], undo: Inverse) -> Estimates:
    inner = estimate()

    def simulate(innovations: Floats) -> Floats:
        future = len(inner.residuals) + np.arange(innovations.shape[1])
        return undo(inner.simulate(innovations), future)

    return replace(inner, simulate=simulate)


def _apply(transform: TransformSpec, y: Floats, season: int, stabilised: bool) -> Transformed:
    name = transform.name
    if (domain := _domain_of(transform)) and domain.excludes(y).any():
        instead = "{deseasonalize: additive}" if transform.kind else "cbrt"
        raise FitError(
            f"{_name_of(transform)} needs {domain.needs}, and this training window has others by "
            f"the time that it is applied. Put {name} first, or use `{instead}`."
        )
    match name:
        case "boxcox":
            return _fitted_boxcox(y, season, transform.number)
        case "detrend":
            return _detrend(y)
        case "deseasonalize":
            # A log or a root is there to make the season additive.
            return _deseasonalize(y, season, transform.kind, allow_ratios=not stabilised)
        case "clean":
            return _clean(y, season)
    return _fixed_power(y, name)


def _fixed_power(y: Floats, name: str) -> Transformed:
    """The transforms with nothing to estimate."""
    forward, back = _POWERS[name]
    return Transformed(forward(y), lambda z, _: back(z), name)


_POWERS: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]] = {
    "log": (np.log, np.exp),
    "log1p": (np.log1p, np.expm1),
    "sqrt": (np.sqrt, lambda z: np.maximum(z, 0.0) ** 2),
    "cbrt": (np.cbrt, lambda z: z**3),
}


def _detrend(y: Floats) -> Transformed:
    """Subtract the least-squares line."""
    if len(y) < 2:
        raise too_short("detrend", 2, len(y), "for a slope")
    middle, level = (len(y) - 1) / 2, y.mean()
    time = np.arange(len(y)) - middle
    slope = (time * (y - level)).sum() / (time * time).sum()
    return Transformed(
        y - level - slope * time, lambda z, at: z + level + slope * (at - middle), "detrend"
    )


def _deseasonalize(y: Floats, season: int, kind: str | None, allow_ratios: bool) -> Transformed:
    """Remove the indices of a classical decomposition: of the given kind, or of the better one."""
    if season == 1:
        return Transformed(y, lambda z, _: z, "deseasonalize(no season)")
    if len(y) < 2 * season:
        raise too_short("deseasonalize", 2 * season, len(y), "two seasons")
    if kind:
        return remove_season(y, season, by_ratios=kind == "multiplicative")
    return remove_season(y, season, allow_ratios and y.min() > 0 and _suits_ratios(y, season))


def _suits_ratios(y: Floats, season: int) -> bool:
    """Whether seasonal ratios explain positive values about as well as shifts do, or better."""
    from bench.engine.ets.decomposition import classical_decomposition

    trend, shifts, ratios = classical_decomposition(y, season)
    slots = np.arange(len(y)) % season
    left_by_shifts = np.nansum(np.square(y - trend - shifts[slots]))
    left_by_ratios = np.nansum(np.square(y - trend * ratios[slots]))
    return bool(left_by_shifts >= CLEARLY_BETTER * left_by_ratios)


def remove_season(y: Floats, season: int, by_ratios: bool) -> Transformed:
    """Divide by a classical decomposition's seasonal ratios, or subtract its shifts."""
    from bench.engine.ets.decomposition import classical_decomposition

    _, shifts, ratios = classical_decomposition(y, season)
    slots = np.arange(len(y)) % season
    if by_ratios:
        label = "deseasonalize(multiplicative)"
        return Transformed(y / ratios[slots], lambda z, at: z * ratios[at % season], label)
    label = "deseasonalize(additive)"
    return Transformed(y - shifts[slots], lambda z, at: z + shifts[at % season], label)


def _clean(y: Floats, season: int) -> Transformed:
    outlying, cleaned = find_outliers(y, season)
    return Transformed(cleaned, lambda z, _: z, f"clean({plural(int(outlying.sum()), 'outlier')})")


def _fitted_boxcox(y: Floats, season: int, given: float | None) -> Transformed:
    lam = automatic_lambda(y, season) if given is None else given
    largest = float(y.max())
    unit = largest if lam * np.log(largest) < np.log(SMALLEST_POWER) else 1.0
    ceiling = CEILING * largest if lam < 0 else np.inf

    def undo(z: Floats, _: Ints) -> Floats:
        return np.minimum(unit * inverse_boxcox(z, lam), ceiling)

    return Transformed(boxcox(y / unit, lam), undo, f"boxcox({lam:g})")


def boxcox(y: Floats, lam: float) -> Floats:
    """(y^lambda - 1) / lambda, which is log y at zero."""
    return np.expm1(lam * np.log(y)) / lam if lam else np.log(y)


def inverse_boxcox(z: Floats, lam: float) -> Floats:
    """Outside the transform's range this is the limit: zero, or infinity for a negative lambda."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.exp(np.log1p(np.maximum(lam * z, -1.0)) / lam if lam else z)


def automatic_lambda(y: Floats, season: int) -> float:
    """Guerrero's, unless it is so far below zero that an ordinary forecast could be infinite.

    The way back is infinite where y^lambda reaches zero. That stays further off than the window's
    whole range as long as the largest y^lambda is at most twice the smallest.
    """
    lam, span = guerrero_lambda(y, season), np.log(y.max() / y.min())
    return lam if -lam * span <= np.log(2) else round(float(-np.log(2) / span), 4)


def guerrero_lambda(y: Floats, season: int) -> float:
    """The lambda that makes sd / mean^(1 - lambda) most nearly equal over whole seasons.

    Without a season the groups are pairs. It is 1 where the window has too little to tell.
    """
    size = max(season, 2)
    if len(y) <= 2 * size:
        return 1.0
    groups = y[len(y) % size :].reshape(-1, size) / y.mean()
    log_means, spreads = np.log(groups.mean(axis=1)), groups.std(axis=1)
    if np.ptp(log_means) < 1e-12 or spreads.max() < 1e-12:  # every lambda does equally well
        return 1.0
    low, high = LAMBDA_RANGE
    for _ in range(GRID_ROUNDS):
        grid = np.linspace(low, high, GRID_POINTS)
        ratios = spreads * np.exp(np.outer(grid - 1, log_means))
        best = int(np.argmin(ratios.std(axis=1) / ratios.mean(axis=1)))
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, GRID_POINTS - 1)]
    return round(float(grid[best]), 4)
