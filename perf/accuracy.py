"""The built-in models against R's forecast package on M3, M1 and Tourism.

Run as `python -m perf.accuracy [--sample N]`. Unsampled, a missed target ends it with status 1.

r_forecast_m3.csv.gz has a row for each M3 series and model that R 4.2 with forecast 8.20 could fit
on the competition's own split: the MASE, and the log-likelihood or the form that R chose.
"""

import argparse
import csv
import gzip
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.core.contract import Forecast, Task
from bench.core.errors import FitError
from bench.data.builtin import BUILTIN_DATASETS, load_builtin
from bench.engine.compiled import load_family
from bench.models.arima import airline, arima, auto_arima
from bench.models.ets import ets, ets_blend, holt, holt_winters, ses

FIXED: dict[str, Callable[[Task], Forecast]] = {
    "ses": ses,
    "holt": holt,
    "holt_damped": partial(holt, damped=True),
    "holt_winters_add": holt_winters,
    "holt_winters_mul": partial(holt_winters, seasonal="multiplicative"),
    "airline": airline,
    "arima_212": arima,
}
AUTOMATIC: dict[str, Callable[[Task], Forecast]] = {
    "auto_arima": auto_arima,
    "ets": ets,
    "ets_blend": ets_blend,
}
M3 = [name for name in BUILTIN_DATASETS if name.startswith("m3_")]

LOGLIK_SLACK = 0.1
LEAST_REACHED = 0.97
SMOOTHING = [name for name in FIXED if name.startswith(("ses", "holt"))]
MOST_EXCESS = 0.01  # of a smoothing model's mean MASE over R's, on each M3 subset
MOST_MASE_RATIO = {"auto_arima": 1.01, "ets": 1.01, "ets_blend": 1.0}

# R's mean MASE on the other competitions' own splits, from `ets` and `auto.arima` with their
# defaults in R 4.5 with forecast 9.0.2. The two marked are the ETS means of Godahewa et al. (2021),
# Monash Time Series Forecasting Archive, table 5.
R_MEANS = {
    "m1_yearly": {"ets": 3.7712, "auto_arima": 3.4672},
    "m1_quarterly": {"ets": 1.6570, "auto_arima": 1.6955},
    "m1_monthly": {"ets": 1.0743, "auto_arima": 1.1348},
    "tourism_yearly": {"ets": 3.0002, "auto_arima": 3.1970},
    "tourism_quarterly": {"ets": 1.592, "auto_arima": 1.5861},  # ets: Monash
    "tourism_monthly": {"ets": 1.526, "auto_arima": 1.4874},  # ets: Monash
}
R_SAMPLES = {("auto_arima", "m1_monthly"): 176}
"""Where R fitted only the sample that `outcomes` draws, its size."""


class Reference(NamedTuple):
    spec: str
    loglik: float
    mase: float


class Outcome(NamedTuple):
    """One series and model. The figures are NaN if our fit failed."""

    spec: str
    loglik: float
    mase: float
    seconds: float
    r: Reference | None


@cache
def references() -> dict[tuple[str, str], Reference]:
    with gzip.open(Path(__file__).with_name("r_forecast_m3.csv.gz"), "rt") as file:
        return {
            (row["series"], row["model"]): Reference(
                row["spec"], float(row["loglik"] or "nan"), float(row["mase"])
            )
            for row in csv.DictReader(file)
        }


def outcomes(model: str, dataset_name: str, sample: int | None = None) -> list[Outcome]:
    """Fit all of a dataset's series, or a seeded sample: also those on which R failed."""
    dataset = load_builtin(dataset_name)
    if dataset.season == 1 and model.startswith(("holt_winters", "airline")):
        return []
    horizon, lag = dataset.horizon or 0, dataset.season
    found = []
    for index in np.random.default_rng(0).permutation(len(dataset.ids))[:sample]:
        r = references().get((dataset.ids[index], model.removesuffix("_blend")))
        y, actual = np.split(dataset.values[dataset.rows(index)], [-horizon])
        started = time.process_time()
        try:
            forecast = (FIXED | AUTOMATIC)[model](Task(y, horizon, dataset.season))
        except FitError:
            forecast = Forecast(np.full(horizon, np.nan))
        seconds = time.process_time() - started
        mase = np.abs(actual - forecast.mean).mean() / np.abs(y[lag:] - y[:-lag]).mean()
        found.append(Outcome(forecast.spec, forecast.loglik, mase, seconds, r))
    return found


def reached(found: list[Outcome]) -> float:
    """The share of R's fits at which our log-likelihood is as high, or nearly."""
    return float(np.mean([one.loglik >= one.r.loglik - LOGLIK_SLACK for one in found if one.r]))


def failures(found: list[Outcome]) -> int:
    return sum(not np.isfinite(one.mase) for one in found)


def mean_mase(found: list[Outcome]) -> float:
    return float(np.mean([one.mase for one in found]))


def against_r(
    model: str, dataset_name: str, sample: int | None = None
) -> tuple[list[Outcome], float]:
    """Our outcomes, and R's mean MASE on the same series. Only M3 can be sampled."""
    if dataset_name in R_MEANS:
        found = outcomes(model, dataset_name, R_SAMPLES.get((model, dataset_name)))
        return found, R_MEANS[dataset_name][model.removesuffix("_blend")]
    found = outcomes(model, dataset_name, sample)
    return found, float(np.mean([one.r.mase if one.r else np.nan for one in found]))


def same_form(found: list[Outcome]) -> float:
    return float(np.mean([one.spec == one.r.spec for one in found if one.r]))


def _report(label: str, found: list[Outcome], figures: str, met: bool) -> bool:
    milliseconds = 1e3 * np.mean([one.seconds for one in found])
    met = met and not failures(found)
    print(
        f"{label:30}{len(found):6,}{failures(found):7}{milliseconds:7.2f}  {figures}"
        + ("" if met else "  MISSED")
    )
    return met


def excess_mase(found: list[Outcome]) -> float:
    """How far our mean MASE is above R's, as a share of it, on the series that R could fit."""
    ours, theirs = np.mean([(one.mase, one.r.mase) for one in found if one.r], axis=0)
    return float(ours / theirs - 1)


def _fixed(model: str, sample: int | None) -> bool:
    subsets = {name: found for name in M3 if (found := outcomes(model, name, sample))}
    found = [one for subset in subsets.values() for one in subset]
    excess = {name.removeprefix("m3_"): excess_mase(subset) for name, subset in subsets.items()}
    figures = f"reaches R's likelihood on {reached(found):.1%}; MASE against R's: "
    figures += ", ".join(f"{name} {value:+.1%}" for name, value in excess.items())
    accurate = model not in SMOOTHING or max(excess.values()) <= MOST_EXCESS
    return _report(f"{model}, M3", found, figures, accurate and reached(found) >= LEAST_REACHED)


def _automatic(model: str, dataset_name: str, sample: int | None) -> bool:
    found, theirs = against_r(model, dataset_name, sample)
    ours = mean_mase(found)
    figures = f"MASE {ours:.3f}, R {theirs:.3f} ({ours / theirs - 1:+.1%})"
    if dataset_name in M3 and model != "ets_blend":
        figures += f", R's form on {same_form(found):.0%}"
    met = ours <= MOST_MASE_RATIO[model] * theirs
    return _report(f"{model}, {dataset_name}", found, figures, met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="only this many series, from each M3 subset")
    sample = parser.parse_args().sample
    for family in ("arima", "ets"):
        load_family(family)
    print(f"{'':30}series failed CPU ms")
    met = [_fixed(model, sample) for model in FIXED]
    names = M3 if sample else [*M3, *R_MEANS]
    met += [_automatic(model, name, sample) for model in AUTOMATIC for name in names]
    if sample is None and not all(met):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
