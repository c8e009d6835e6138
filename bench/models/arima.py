"""Seasonal ARIMA with regressors: of given orders, the airline model, and chosen automatically.

Box and Jenkins (1970); Hyndman and Khandakar (2008) for the search.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from inspect import signature
from itertools import product
from math import inf, nan
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le

from bench.core.contract import Estimates, Forecast, Task
from bench.core.errors import FitError, too_short
from bench.core.text import plural
from bench.models.intervals import with_normal_quantiles

if TYPE_CHECKING:
    from bench.engine.arima.design import Differences
    from bench.engine.arima.fit import ArimaFit
    from bench.engine.arima.likelihood import Orders
    from bench.engine.arima.predict import Prediction

Order = tuple[int, int, int]

# Far beyond any useful model, and low enough that a slip of the finger cannot hang a run.
Lags = Annotated[int, Ge(0), Le(60)]
SeasonalLags = Annotated[int, Ge(0), Le(10)]
DifferenceOrder = Annotated[int, Ge(0), Le(4)]
SeasonalDifferenceOrder = Annotated[int, Ge(0), Le(2)]
Harmonics = Annotated[int, Ge(0), Le(100)]
MOST_MODELS_TRIED = 1_000


def arima(
    task: Task,
    order: tuple[Lags, DifferenceOrder, Lags] = (2, 1, 2),
    seasonal_order: tuple[SeasonalLags, SeasonalDifferenceOrder, SeasonalLags] = (0, 0, 0),
    constant: bool | None = None,
    fourier: Harmonics | tuple[Harmonics, ...] = 0,
) -> Forecast:
    """ARIMA(p,d,q)(P,D,Q) of the given orders, by exact maximum likelihood.

    `constant` is a mean, or with one difference a drift. By default only the mean is fitted.
    `fourier` is the number of harmonics for the seasons after the first: for all, or for each.
    """
    from bench.engine.arima import design, fit, predict

    task = task.with_indicators()
    (p, d, q), (seasonal_p, seasonal_d, seasonal_q) = order, seasonal_order
    if any(seasonal_order) and task.season == 1:
        raise FitError("A seasonal ARIMA needs a season. Set `season` on the dataset.")
    differences = design.Differences(d, seasonal_d, task.season)
    constant = differences.total == 0 if constant is None else constant
    orders = p, seasonal_p, q, seasonal_q
    extended, harmonics, notes = _with_fourier_terms(task, fourier, seasonal_d)
    regression = design.make_design(extended, differences, constant)
    if harmonics:
        regression = regression._replace(fourier_seasons=tuple(harmonics))
    coefficients = fit.count_coefficients(regression, orders)
    needed = differences.lost + coefficients + fit.SPARE_POINTS
    two_seasons = 2 * task.season if any(seasonal_order) else 0
    if len(task.y) < max(needed, two_seasons):
        why = (
            "two seasons" if needed < two_seasons else f"for {plural(coefficients, 'coefficient')}"
        )
        name = name_of(order, seasonal_order, task.season)
        raise too_short(name, max(needed, two_seasons), len(task.y), why)
    return _to_forecast(predict.predict(fit.fit_orders(regression, orders)), task, notes)


def airline(task: Task) -> Forecast:
    """Box and Jenkins' airline model, ARIMA(0,1,1)(0,1,1)."""
    return arima(task, (0, 1, 1), (0, 1, 1))


def auto_arima(
    task: Task,
    d: DifferenceOrder | None = None,
    D: SeasonalDifferenceOrder | None = None,
    max_p: Lags = 5,
    max_q: Lags = 5,
    max_P: SeasonalLags = 2,
    max_Q: SeasonalLags = 2,
    max_d: DifferenceOrder = 2,
    max_D: SeasonalDifferenceOrder = 1,
    max_order: Annotated[int, Ge(0)] = 6,
    seasonal: bool = True,
    constant: bool | None = None,
    criterion: Literal["aicc", "aic", "bic"] = "aicc",
    stepwise: bool = True,
) -> Forecast:
    """ARIMA with its differences chosen by tests, and its orders by a search on the AICc.

    `max_order` bounds p + q + P + Q. Without `stepwise`, every model within the bounds is tried.
    Seasons after the first get Fourier terms where the window shows them.
    """
    from bench.engine.arima import automatic, search

    task = task.with_indicators()
    if not seasonal:
        task = replace(task, season=1, seasons=())
    space = search.SearchSpace((max_p, max_P, max_q, max_Q), max_order, criterion, stepwise)
    differencing = automatic.Differencing(d, D, max_d, max_D)
    prediction, notes = automatic.choose_model(task, differencing, constant, space)
    return _to_forecast(prediction, task, notes)


def check_params(model: str, params: dict[str, Any]) -> None:
    """Refuse parameters that are each valid, but not together."""
    if model == "arima":
        given = _defaults(arima) | params
        _check_constant(given["constant"], given["order"][1] + given["seasonal_order"][1])
    if model == "auto_arima":
        given = _defaults(auto_arima) | params
        _check_constant(given["constant"], (given["d"] or 0) + (given["D"] or 0))
        if given["D"] and not given["seasonal"]:
            raise ValueError("`D` asks for a seasonal difference, but `seasonal` is false.")
        if not given["stepwise"]:
            _check_search_size([given[f"max_{name}"] for name in "pqPQ"], given["max_order"])


def _defaults(model: Callable[..., Forecast]) -> dict[str, Any]:
    return {name: part.default for name, part in signature(model).parameters.items()}


def _check_search_size(limits: list[int], max_order: int) -> None:
    every = product(*(range(most + 1) for most in limits))
    if (count := sum(sum(orders) <= max_order for orders in every)) > MOST_MODELS_TRIED:
        raise ValueError(
            f"`stepwise: false` would try {count:,} sets of orders in every fold, and the "
            f"limit is {MOST_MODELS_TRIED:,}. Lower `max_order`."
        )


def _check_constant(constant: bool | None, differences: int) -> None:
    if constant and differences > 1:
        raise ValueError(
            f"`constant: true` with {differences} differences would fit a trend of degree "
            f"{differences}. Remove `constant`, or difference at most once."
        )


def _with_fourier_terms(
    task: Task, fourier: int | tuple[int, ...], seasonal_d: int
) -> tuple[Task, dict[int, int], tuple[str, ...]]:
    """The task with those terms among its regressors, their harmonics by season, and notes."""
    if not fourier:
        return task, {}, ()
    from bench.engine.arima.design import regressor_names
    from bench.engine.arima.fourier import fourier_terms, further_seasons

    n, seasons = len(task.y), further_seasons(task)
    counts = (fourier,) * len(seasons) if isinstance(fourier, int) else fourier
    if not seasons or len(counts) != len(seasons):
        raise FitError(
            "`fourier` takes one number, or one for each season after the first, and this dataset "
            f"has {plural(len(seasons), 'such season')}. List them, as in `season: [24, 168]`."
        )
    asked = {season: count for season, count in zip(seasons, counts, strict=True) if count}
    harmonics = {season: count for season, count in asked.items() if n >= 2 * season}
    notes = tuple(
        f"Season {season} has no Fourier terms: the training window does not hold it twice."
        for season in asked
        if season not in harmonics
    )
    terms = fourier_terms(harmonics, n + task.horizon, task.season if seasonal_d else 1)
    if not terms:
        return task, {}, notes
    columns = list(terms.values())
    if task.regressors is not None and task.future_regressors is not None:
        columns.insert(0, np.concatenate((task.regressors, task.future_regressors)))
    past, future = np.split(np.column_stack(columns), [n])
    names = (*regressor_names(task), *terms)
    extended = replace(task, regressors=past, future_regressors=future, regressor_names=names)
    return extended, harmonics, notes


def name_of(order: Order, seasonal_order: Order, season: int) -> str:
    """Such as 'ARIMA(0,1,1)(0,1,1)[12]'."""
    name = "ARIMA({},{},{})".format(*order)
    return name + "({},{},{})[{}]".format(*seasonal_order, season) if any(seasonal_order) else name


def _to_forecast(prediction: "Prediction", task: Task, notes: tuple[str, ...] = ()) -> Forecast:
    fit = prediction.fit
    forecast = Forecast(
        prediction.mean,
        fitted=task.y - prediction.residuals,
        spec=_spec(fit, task),
        loglik=fit.loglik,
        aicc=_criterion(fit, "aicc"),
        notes=notes + fit.design.notes,
        estimates=partial(_estimates, prediction),
    )
    if not task.quantiles:
        return forecast
    return with_normal_quantiles(forecast, task, prediction.standard_errors())


def _in_r_order(orders: "Orders", differences: "Differences") -> tuple[Order, Order]:
    (p, seasonal_p, q, seasonal_q), (d, seasonal_d, _) = orders, differences
    return (p, d, q), (seasonal_p, seasonal_d, seasonal_q)


@lru_cache(maxsize=4096)
def _name_with_constant(orders: "Orders", differences: "Differences", constant: bool) -> str:
    name = name_of(*_in_r_order(orders, differences), differences.season)
    if not differences.total:
        return name + (" with non-zero mean" if constant else " with zero mean")
    return name + " with drift" if constant else name


def _spec(fit: "ArimaFit", task: Task) -> str:
    design = fit.design
    spec = _name_with_constant(fit.orders, design.differences, design.constant)
    if design.fourier_seasons:
        spec += f", Fourier terms for {' and '.join(map(str, design.fourier_seasons))}"
    if design.regressors:
        from bench.engine.arima.design import regressor_names

        if own := [name for name in design.regressors if name in regressor_names(task)]:
            spec += f", regressors: {', '.join(own)}"
    return spec


def _criterion(fit: "ArimaFit", name: str) -> float:
    value = fit.criterion(name)
    return value if value < inf else nan


def _estimates(prediction: "Prediction") -> Estimates:
    from bench.engine.arima.coefficients import coefficients

    fit = prediction.fit
    coef, se = coefficients(fit)
    order, seasonal_order = _in_r_order(fit.orders, fit.design.differences)
    return Estimates(
        prediction.residuals,
        prediction.simulate,
        coef,
        se,
        sigma2=prediction.sigma * prediction.sigma,
        aic=_criterion(fit, "aic"),
        bic=_criterion(fit, "bic"),
        order=order,
        seasonal_order=seasonal_order,
    )
