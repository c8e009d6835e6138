"""An ARIMA fit as a Forecast: its name, intervals and estimates."""

from functools import partial
from math import inf, nan
from typing import TYPE_CHECKING

from bench.core.contract import Estimates, Forecast, Task
from bench.models.intervals import with_normal_bounds

if TYPE_CHECKING:
    from bench.engine.arima.fit import Fit
    from bench.engine.arima.predict import Prediction

Order = tuple[int, int, int]


def name_of(order: Order, seasonal_order: Order, season: int) -> str:
    name = "ARIMA({},{},{})".format(*order)
    return name + "({},{},{})[{}]".format(*seasonal_order, season) if any(seasonal_order) else name


def to_forecast(fit: "Fit", task: Task, notes: tuple[str, ...] = ()) -> Forecast:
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
    if not task.levels:
        return forecast
    return with_normal_bounds(forecast, prediction.standard_errors(), task.levels)


def _orders(fit: "Fit") -> tuple[Order, Order]:
    (p, seasonal_p, q, seasonal_q), (d, seasonal_d, _) = fit.orders, fit.design.differences
    return (p, d, q), (seasonal_p, seasonal_d, seasonal_q)


def _spec(fit: "Fit") -> str:
    design = fit.design
    spec = name_of(*_orders(fit), design.differences.season)
    if not design.differences.total:
        spec += " with non-zero mean" if design.constant else " with zero mean"
    elif design.constant:
        spec += " with drift"
    return f"{spec}, regressors: {', '.join(design.regressors)}" if design.regressors else spec


def _criterion(fit: "Fit", name: str) -> float:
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
