"""The automatic models on shapes that competitions lack: curves, spikes, sparse and hourly counts.

Run as `python -m perf.robustness [--series N] [--suite FOLDER]`. A missed target ends it with
status 1. The folder holds m4_hourly.parquet and carparts.parquet, each as `unique_id, ds, y`.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.core.arrays import Floats
from bench.core.contract import Forecast, Task
from bench.core.errors import FitError
from bench.core.specs import TransformSpec
from bench.engine.ets.forms import forms_matching, name_of
from bench.models.arima import auto_arima
from bench.models.baselines import seasonal_naive
from bench.models.ets import ets, ets_blend, ses
from bench.models.mstl import mstl
from bench.models.transforms import DOMAINS, forecast_transformed
from perf import shapes

Forecaster = Callable[[Task], Forecast]

SEARCHING: dict[str, Forecaster] = {"ets": ets, "ets_blend": ets_blend, "auto_arima": auto_arima}
AUTOMATIC = SEARCHING | {"mstl": mstl}
TRANSFORMS = ("", "log", "log1p", "sqrt", "cbrt", "boxcox", "detrend", "deseasonalize", "clean")
HORIZON = 12
MOST_RUNAWAYS = 0.005
PLAUSIBLE_SIZE = 10.0  # times the largest training value
MOST_OVER_BEST_FORM = 1.1


class Holdout(NamedTuple):
    task: Task
    actual: Floats


def made_up(shape: shapes.Shape, count: int, seed: int = 0) -> Iterator[Holdout]:
    """Series of 24 to 120 training values, half of them said to be monthly."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        n, season = int(rng.integers(24, 121)), int(rng.choice([1, 12]))
        y = shape(rng, np.arange(1.0, n + HORIZON + 1))
        yield Holdout(Task(y[:n], HORIZON, season, seasons=(season,)), y[n:])


def hourly_counts(count: int) -> Iterator[Holdout]:
    """Two days ahead, after 2 to 9 weeks that end at any hour."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        y = shapes.hourly_counts(rng, np.arange(1.0, rng.integers(400, 1_500)))
        yield Holdout(Task(y[:-48], 48, 24), y[-48:])


def forecasts(
    model: Forecaster, holdouts: Sequence[Holdout], transform: str = ""
) -> Iterator[tuple[Holdout, Floats]]:
    """Each holdout that the transform can take, with its forecast: NaN if the fit failed."""
    transforms = (TransformSpec(transform),) if transform else ()
    for holdout in holdouts:
        if transform in DOMAINS and DOMAINS[transform].excludes(holdout.task.y).any():
            continue
        try:
            yield holdout, forecast_transformed(model, holdout.task, transforms, False).mean
        except FitError:
            yield holdout, np.full(holdout.task.horizon, np.nan)


def runaway_share(model: Forecaster, holdouts: Sequence[Holdout], transform: str = "") -> float:
    """Of forecasts that fail, or miss by more than the series' largest value."""
    close = [
        np.abs(mean - actual).max() <= max(task.y.max(), actual.max())
        for (task, actual), mean in forecasts(model, holdouts, transform)
    ]
    return 1 - float(np.mean(close))


def sizes(model: Forecaster, holdouts: Sequence[Holdout], transform: str = "") -> Floats:
    """Each series' largest forecast over its largest training value, both in absolute value."""
    found = forecasts(model, holdouts, transform)
    return np.array([np.abs(mean).max() / (np.abs(task.y).max() or 1) for (task, _), mean in found])


def scaled_error(model: Forecaster, holdouts: Sequence[Holdout], power: int = 1) -> float:
    """The mean over series of the MASE, or at a `power` of 2 of the mean squared scaled error."""
    errors = []
    for (task, actual), mean in forecasts(model, holdouts):
        changes = task.y[task.season :] - task.y[: -task.season]
        if changes.any():
            errors.append(np.mean(abs(mean - actual) ** power) / np.mean(abs(changes) ** power))
    return float(np.mean(errors))


def always_zero(task: Task) -> Forecast:
    return Forecast(np.zeros(task.horizon))


def _from_file(path: Path, horizon: int, season: int, origins: int = 1) -> list[Holdout]:
    series = [each.to_numpy(float) for _, each in pd.read_parquet(path).groupby("unique_id").y]
    return [
        Holdout(Task(y[: -horizon * back], horizon, season), y[-horizon * back :][:horizon])
        for y in series
        for back in range(1, origins + 1)
    ]


def _report(label: str, figures: dict[str, float], form: str, met: bool) -> bool:
    listed = ", ".join(f"{name} {value:{form}}" for name, value in figures.items())
    print(f"{label:44}{listed}{'' if met else '  MISSED'}", flush=True)
    return met


def _curves(count: int) -> Iterator[bool]:
    curves = [each for shape in shapes.CURVES for each in made_up(shape, count)]
    for transform in ("", "log"):
        shares = {name: runaway_share(fit, curves, transform) for name, fit in AUTOMATIC.items()}
        label = f"Runaways on {len(curves):,} curves{' after log' if transform else ''}"
        yield _report(label, shares, ".2%", max(shares.values()) <= MOST_RUNAWAYS)


def _every_shape(count: int) -> Iterator[bool]:
    series = [each for shape in shapes.CURVES + shapes.ROUGH for each in made_up(shape, count, 1)]
    for transform in TRANSFORMS:
        largest = {name: sizes(fit, series, transform).max() for name, fit in AUTOMATIC.items()}
        label = f"Largest forecast / value, {transform or 'untransformed'}"
        yield _report(label, largest, ".3g", all(x <= PLAUSIBLE_SIZE for x in largest.values()))


def _hourly_counts(count: int) -> bool:
    series = list(hourly_counts(count))
    codes = [name_of(form)[4:-1].replace(",", "") for form in forms_matching("ZZZ") if form.season]
    fixed = {code: scaled_error(partial(ets, form=code), series) for code in codes}
    best = min(fixed, key=lambda code: np.nan_to_num(fixed[code], nan=np.inf))
    mase = {name: scaled_error(AUTOMATIC[name], series) for name in ("ets", "ets_blend")}
    met = max(mase.values()) <= MOST_OVER_BEST_FORM * fixed[best]
    return _report("MASE on hourly counts", mase | {f"best form {best}": fixed[best]}, ".3f", met)


def _against(
    label: str, series: Sequence[Holdout], power: int, benchmark: Forecaster, *others: Forecaster
) -> bool:
    models = (*SEARCHING.values(), *others, benchmark)
    errors = {model.__name__: scaled_error(model, series, power) for model in models}
    met = all(errors[name] <= errors[benchmark.__name__] for name in SEARCHING)
    return _report(label, errors, ".3f", met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=200, help="how many of each shape")
    parser.add_argument("--suite", type=Path, help="the folder of real data")
    options = parser.parse_args()
    count = options.series
    met = [*_curves(count), *_every_shape(count // 2), _hourly_counts(count // 2)]
    sparse = list(made_up(shapes.sparse_sales, 5 * count))
    met.append(_against("MSSE on sparse sales", sparse, 2, always_zero, ses))
    if options.suite:
        hourly = _from_file(options.suite / "m4_hourly.parquet", 48, 24)
        parts = _from_file(options.suite / "carparts.parquet", 12, 12, origins=2)
        met.append(_against("MASE on M4 hourly", hourly, 1, seasonal_naive))
        met.append(_against("MSSE on car parts, two origins", parts, 2, always_zero, ses))
    if not all(met):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
