"""An analysis as the plain data of diagnosis.json, whose keys docs/diagnose.md lists."""

from collections.abc import Callable
from dataclasses import asdict
from math import isfinite
from typing import Any, TypeVar

import numpy as np

from bench.core.calendar import Calendar
from bench.diagnostics.analysis import Analysis
from bench.diagnostics.arma import ArimaProperties
from bench.diagnostics.check import ResidualCheck
from bench.diagnostics.correlogram import Correlogram
from bench.diagnostics.decompose import Decomposition
from bench.diagnostics.estimate import FittedModel, ModelChoice
from bench.diagnostics.forecast import FinalForecast
from bench.diagnostics.hypotheses import HypothesisTest
from bench.diagnostics.series import LEVELS
from bench.diagnostics.skipped import Skipped
from bench.diagnostics.transform import LAMBDAS, TransformAdvice

GENERATOR = "forebench diagnose"
FORMAT = 1
Record = dict[str, Any]
Result = TypeVar("Result")


def record_of(analysis: Analysis) -> Record:
    """Strict JSON data. A step that was skipped is null, with its reason under `skipped`."""
    task, identified = analysis.series.task, analysis.identification
    skipped: dict[str, str] = {}

    def optional(key: str, result: Result | Skipped, convert: Callable[[Result], Any]) -> Record:
        if isinstance(result, Skipped):
            skipped[key] = result.reason
            return {key: None}
        return {key: convert(result)}

    decompositions: Record = {}
    for name, decomposition in analysis.decompositions.items():
        decompositions |= optional(name, decomposition, _strengths)
    record = {
        "generator": GENERATOR,
        "format": FORMAT,
        **_examination(analysis),
        "transform": analysis.transform or None,
        **optional("boxcox", analysis.advice, _boxcox),
        "decompositions": decompositions,
        "tests": {name: _test(test) for name, test in identified.tests.items()},
        "differenced_tests": {
            name: _test(test) for name, test in identified.differenced_tests.items()
        },
        "d": identified.d,
        "D": identified.D,
        **optional("correlogram", identified.correlogram, _correlogram),
        **optional("differenced_correlogram", identified.differenced_correlogram, _correlogram),
        "suggested_orders": [
            {"spec": arima.label(task.season)} | asdict(arima) for arima in identified.suggested
        ],
        "readings": identified.difference_reasons + identified.order_reasons,
        "models": [_model(fit) for fit in analysis.fits],
        "unfitted": analysis.unfitted,
        **optional("best", analysis.choice, _best),
        **optional("theory", analysis.properties, _theory),
        **optional("residuals", analysis.check, _residuals),
        **optional("forecast", analysis.forecast, lambda final: _forecast(final, task.calendar)),
        "roster": analysis.roster,
        "skipped": skipped,
    }
    return dict(_json_safe(record))


def _examination(analysis: Analysis) -> Record:
    series, task, examined = analysis.recorded, analysis.recorded.task, analysis.examination
    first, last = task.calendar.labels(task.times[[0, -1]])
    times = task.calendar.labels(task.times[examined.outliers])
    return {
        "dataset": series.dataset,
        "series": series.id,
        "observations": (~series.missing).sum(),
        "missing": series.missing.sum(),
        "first": first,
        "last": last,
        "frequency": task.calendar.name,
        "season": task.season,
        "seasons": task.seasons,
        "regressors": task.regressor_names,
        "notes": analysis.notes,
        "statistics": examined.statistics,
        "outliers": [
            {"time": time, "value": value, "expected": expected}
            for time, value, expected in zip(
                times, task.y[examined.outliers], examined.expected, strict=True
            )
        ],
    }


def _boxcox(advice: TransformAdvice) -> Record:
    return {
        "guerrero": advice.guerrero_lambda,
        "likelihood": advice.likelihood_lambda,
        "likelihood_interval": advice.likelihood_interval,
        "profile": {"lambda": LAMBDAS.round(2), "loglik": advice.profile},
        "suggested": advice.suggested,
        "reading": advice.conclusion,
    }


def _strengths(parts: Decomposition) -> Record:
    strengths = parts.seasonal_strengths
    if len(strengths) > 1:
        seasonal = {"seasons": [*strengths], "seasonal_strengths": [*strengths.values()]}
        return {"trend_strength": parts.trend_strength} | seasonal
    (strength,) = strengths.values()
    return {"trend_strength": parts.trend_strength, "seasonal_strength": strength}


def _test(test: HypothesisTest) -> Record:
    figures = {key: getattr(test, key) for key in ("statistic", "p_value", "lags", "df", "rejects")}
    return {"name": test.name, "null": test.null, "reading": test.conclusion} | figures


def _correlogram(sample: Correlogram) -> Record:
    return {key: getattr(sample, key) for key in ("acf", "pacf", "band", "bartlett_band")}


def _model(fit: FittedModel) -> Record:
    estimates = fit.estimates
    return {
        "name": fit.entry.name,
        "spec": fit.forecast.spec,
        "order": estimates.order,
        "seasonal_order": estimates.seasonal_order,
        "equation": fit.equations,
        "coef": estimates.coef,
        "se": {name: estimates.se.get(name) for name in estimates.coef},
        "sigma2": estimates.sigma2,
        "loglik": fit.forecast.loglik,
        "aic": estimates.aic,
        "aicc": fit.forecast.aicc,
        "bic": estimates.bic,
        "rss": fit.rss,
        "residual_count": fit.residual_count,
        "residual_rmse": fit.residual_rmse,
        "errors": {name.lower(): value for name, value in fit.errors.items()},
        "ljung_box": _test(fit.ljung_box),
        "group": fit.group,
        "notes": fit.forecast.notes,
    }


def _best(choice: ModelChoice) -> Record:
    best = choice.best
    return {"name": best.entry.name, "spec": best.forecast.spec, "readings": choice.conclusions}


def _theory(properties: ArimaProperties) -> Record:
    def root(z: complex) -> Record:
        return {"real": z.real, "imaginary": z.imag, "modulus": abs(z)}

    return {
        "ar_roots": [root(z) for z in properties.ar_roots],
        "ma_roots": [root(z) for z in properties.ma_roots],
        "psi": properties.psi,
        "pi": properties.pi,
        "acf": properties.acf,
        "reading": properties.conclusion,
    }


def _residuals(check: ResidualCheck) -> Record:
    return {
        "ljung_box": _test(check.ljung_box),
        "normality": _test(check.normality),
        "acf": check.correlogram.acf,
    }


def _forecast(forecast: FinalForecast, calendar: Calendar) -> list[Record]:
    columns: Record = {"ds": calendar.labels(forecast.times), "forecast": forecast.median}
    for level, lower, upper in zip(LEVELS, forecast.lower, forecast.upper, strict=True):
        columns |= {f"lo_{level:g}": lower, f"hi_{level:g}": upper}
    if forecast.mean is not None:
        columns["bias_adjusted"] = forecast.mean
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _json_safe(value: Any) -> Any:
    """The value with lists for arrays and tuples, and None for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _json_safe(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_json_safe(each) for each in value]
    return None if isinstance(value, float) and not isfinite(value) else value
