"""Seasonal ARIMA with regressors: of given orders, the airline model, and chosen automatically.

Box and Jenkins (1970); Hyndman and Khandakar (2008) for the search.
"""

from collections.abc import Callable
from functools import partial
from inspect import signature
from itertools import product
from math import inf, nan
from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Ge, Le

from bench.core.contract import Estimates, Forecast, Task
from bench.core.errors import FitError, plural, too_short
from bench.models.intervals import with_normal_quantiles

if TYPE_CHECKING:
    from bench.engine.arima.fit import ArimaFit
    from bench.engine.arima.predict import Prediction

Order = tuple[int, int, int]

# Far beyond any useful model, and low enough that a slip of the finger cannot hang a run.
Lags = Annotated[int, Ge(0), Le(60)]
SeasonalLags = Annotated[int, Ge(0), Le(10)]
DifferenceOrder = Annotated[int, Ge(0), Le(4)]
SeasonalDifferenceOrder = Annotated[int, Ge(0), Le(2)]
MOST_MODELS_TRIED = 1_000


def arima(
    task: Task,
    order: tuple[Lags, DifferenceOrder, Lags] = (2, 1, 2),
    seasonal_order: tuple[SeasonalLags, SeasonalDifferenceOrder, SeasonalLags] = (0, 0, 0),
    constant: bool | None = None,
) -> Forecast:
    """ARIMA(p,d,q)(P,D,Q) of the given orders, by exact maximum likelihood.

    `constant` is a mean, or with one difference a drift. By default only the mean is fitted.
    """
    from bench.engine.arima import design, fit

    task = task.with_indicators()
    (p, d, q), (seasonal_p, seasonal_d, seasonal_q) = order, seasonal_order
    if any(seasonal_order) and task.season == 1:
        raise FitError("A seasonal ARIMA needs a season. Set `season` on the dataset.")
    differences = design.Differences(d, seasonal_d, task.season)
    constant = differences.total == 0 if constant is None else constant
    orders = p, seasonal_p, q, seasonal_q
    regression = design.make_design(task, differences, constant)
    coefficients = fit.count_coefficients(regression, orders)
    needed = differences.lost + coefficients + fit.SPARE_POINTS
    why = f"for {plural(coefficients, 'coefficient')}"
    if any(seasonal_order) and needed < 2 * task.season:
        needed, why = 2 * task.season, "two seasons"
    if len(task.y) < needed:
        raise too_short(name_of(order, seasonal_order, task.season), needed, len(task.y), why)
    return _to_forecast(fit.fit_orders(regression, orders), task)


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
    """
    from bench.engine.arima import search

    task = task.with_indicators()
    season = task.season if seasonal else 1
    differences, notes = search.differences_for(task, season, d, D, max_d, max_D)
    designs = search.designs_for(task, differences, constant)
    most = max_p, max_P, max_q, max_Q
    best = search.search(designs, most, max_order, criterion, stepwise)
    return _to_forecast(best, task, notes)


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


def name_of(order: Order, seasonal_order: Order, season: int) -> str:
    """Such as 'ARIMA(0,1,1)(0,1,1)[12]'."""
    name = "ARIMA({},{},{})".format(*order)
    return name + "({},{},{})[{}]".format(*seasonal_order, season) if any(seasonal_order) else name


def _to_forecast(fit: "ArimaFit", task: Task, notes: tuple[str, ...] = ()) -> Forecast:
    from bench.engine.arima.predict import predict

    prediction = predict(fit)
    fit = prediction.fit
    forecast = Forecast(
        prediction.mean,
        fitted=task.y - prediction.residuals,
        spec=_spec(fit),
        loglik=fit.loglik,
        aicc=_criterion(fit, "aicc"),
        notes=notes + fit.design.notes,
        estimates=partial(_estimates, prediction),
    )
    if not (task.quantiles or task.levels):
        return forecast
    return with_normal_quantiles(forecast, task, prediction.standard_errors())


def _orders(fit: "ArimaFit") -> tuple[Order, Order]:
    (p, seasonal_p, q, seasonal_q), (d, seasonal_d, _) = fit.orders, fit.design.differences
    return (p, d, q), (seasonal_p, seasonal_d, seasonal_q)


def _spec(fit: "ArimaFit") -> str:
    design = fit.design
    spec = name_of(*_orders(fit), design.differences.season)
    if not design.differences.total:
        spec += " with non-zero mean" if design.constant else " with zero mean"
    elif design.constant:
        spec += " with drift"
    return f"{spec}, regressors: {', '.join(design.regressors)}" if design.regressors else spec


def _criterion(fit: "ArimaFit", name: str) -> float:
    value = fit.criterion(name)
    return value if value < inf else nan


def _estimates(prediction: "Prediction") -> Estimates:
    from bench.engine.arima.coefficients import coefficients

    fit = prediction.fit
    coef, se = coefficients(fit)
    order, seasonal_order = _orders(fit)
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
