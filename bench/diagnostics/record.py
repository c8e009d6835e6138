"""A workup as the plain data of diagnosis.json. What is undefined or infinite becomes null."""

from collections.abc import Callable
from dataclasses import asdict
from math import isfinite
from typing import Any, TypeVar

import numpy as np

from bench.diagnostics.arma import Theory
from bench.diagnostics.choice import Choice
from bench.diagnostics.correlogram import Correlogram
from bench.diagnostics.decompose import Decomposition
from bench.diagnostics.estimate import Fit
from bench.diagnostics.hypotheses import Test
from bench.diagnostics.outlook import Outlook
from bench.diagnostics.power import LAMBDAS, Power
from bench.diagnostics.series import LEVELS, Series
from bench.diagnostics.skipped import Skipped
from bench.diagnostics.workup import Workup

GENERATOR = "forebench diagnose"
FORMAT = 1
Record = dict[str, Any]
Step = TypeVar("Step")


def record_of(workup: Workup) -> Record:
    series, found, season = workup.series, workup.identification, workup.series.task.season
    skipped: dict[str, str] = {}

    def part(key: str, step: Step | Skipped, show: Callable[[Step], Any]) -> Record:
        if isinstance(step, Skipped):
            skipped[key] = step.reason
            return {key: None}
        return {key: show(step)}

    decompositions: Record = {}
    for name, each in workup.decompositions.items():
        decompositions |= part(name, each, _strengths)
    record = {
        "generator": GENERATOR,
        "format": FORMAT,
        **_series(workup),
        "transform": workup.transform or None,
        **part("boxcox", workup.power, _power),
        "decompositions": decompositions,
        "tests": {name: _test(test) for name, test in found.tests.items()},
        "differenced_tests": {name: _test(test) for name, test in found.differenced_tests.items()},
        "d": found.d,
        "D": found.D,
        **part("correlogram", found.correlogram, _correlogram),
        **part("differenced_correlogram", found.differenced_correlogram, _correlogram),
        "suggested_orders": [
            {"spec": orders.label(season)} | asdict(orders) for orders in found.suggested
        ],
        "readings": found.reasons + found.readings,
        "models": [_model(fit) for fit in workup.fits],
        "unfitted": workup.unfitted,
        **part("best", workup.choice, _best),
        **part("theory", workup.theory, _theory),
        **part(
            "residuals",
            workup.check,
            lambda check: {
                "ljung_box": _test(check.ljung_box),
                "normality": _test(check.normality),
                "acf": check.correlogram.acf,
            },
        ),
        **part("forecast", workup.outlook, lambda outlook: _forecast(outlook, series)),
        "roster": workup.roster,
        "skipped": skipped,
    }
    return dict(_plain(record))


def _series(workup: Workup) -> Record:
    series, task, seen = workup.series, workup.series.task, workup.examination
    first, last = task.calendar.labels(task.times[[0, -1]])
    times = task.calendar.labels(task.times[seen.outliers])
    return {
        "dataset": series.dataset,
        "series": series.id,
        "observations": (~series.missing).sum(),
        "missing": series.missing.sum(),
        "first": first,
        "last": last,
        "frequency": task.calendar.name,
        "season": task.season,
        "regressors": task.regressor_names,
        "notes": workup.notes,
        "statistics": seen.statistics,
        "outliers": [
            {"time": time, "value": value, "expected": expected}
            for time, value, expected in zip(
                times, task.y[seen.outliers], seen.expected, strict=True
            )
        ],
    }


def _power(power: Power) -> Record:
    return {
        "guerrero": power.guerrero,
        "likelihood": power.likelihood,
        "likelihood_interval": power.interval,
        "profile": {"lambda": LAMBDAS.round(2), "loglik": power.profile},
        "suggested": power.suggested,
        "reading": power.reading,
    }


def _strengths(parts: Decomposition) -> Record:
    return {"trend_strength": parts.trend_strength, "seasonal_strength": parts.seasonal_strength}


def _test(test: Test) -> Record:
    return {key: value for key, value in asdict(test).items() if key != "p_text"}


def _correlogram(found: Correlogram) -> Record:
    return {key: getattr(found, key) for key in ("acf", "pacf", "band", "bartlett_band")}


def _model(fit: Fit) -> Record:
    estimates = fit.estimates
    return {
        "name": fit.entry.name,
        "spec": fit.forecast.spec,
        "order": estimates.order,
        "seasonal_order": estimates.seasonal_order,
        "equation": fit.equation,
        "coef": estimates.coef,
        "se": {name: estimates.se.get(name) for name in estimates.coef},
        "sigma2": estimates.sigma2,
        "loglik": fit.forecast.loglik,
        "aic": estimates.aic,
        "aicc": fit.forecast.aicc,
        "bic": estimates.bic,
        "rss": fit.rss,
        "residual_count": fit.count,
        "residual_rmse": fit.residual_rmse,
        "errors": {name.lower(): value for name, value in fit.errors.items()},
        "ljung_box": _test(fit.ljung_box),
        "group": fit.family,
        "notes": fit.forecast.notes,
    }


def _best(choice: Choice) -> Record:
    best = choice.best
    return {"name": best.entry.name, "spec": best.forecast.spec, "readings": choice.readings}


def _theory(theory: Theory) -> Record:
    roots = {
        key: [
            {"real": z.real, "imaginary": z.imag, "modulus": abs(z)} for z in getattr(theory, key)
        ]
        for key in ("ar_roots", "ma_roots")
    }
    return roots | {key: getattr(theory, key) for key in ("psi", "pi", "acf", "reading")}


def _forecast(outlook: Outlook, series: Series) -> list[Record]:
    columns: Record = {"ds": series.task.calendar.labels(series.task.future_times)}
    columns["forecast"] = outlook.forecast
    for level, lower, upper in zip(LEVELS, outlook.lower, outlook.upper, strict=True):
        columns |= {f"lo_{level:g}": lower, f"hi_{level:g}": upper}
    if outlook.bias_adjusted is not None:
        columns["bias_adjusted"] = outlook.bias_adjusted
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not isfinite(value) else value
