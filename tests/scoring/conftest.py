from types import SimpleNamespace

import numpy as np
import pytest

from bench.core.arrays import offsets_of
from bench.core.calendar import Calendar
from bench.core.contract import all_quantiles, bounds_of
from bench.core.dataset import Dataset, Folds, origins_from_end
from bench.core.forecasts import Backtest, Forecasts, Status
from bench.core.specs import MetricSpec
from bench.scoring.leaderboard import score_run
from bench.scoring.metrics import resolve_metrics


def backtest(
    series,
    forecasts,
    *,
    step=None,
    gap=0,
    season=1,
    status=None,
    bounds=None,
    levels=(),
    dated=False,
    block=10**6,
    name="data",
    reasons=None,
):
    """`forecasts` maps a model to (folds, horizon); every series gets the same number of folds."""
    values = np.stack([np.asarray(each, float) for each in forecasts.values()], axis=1)
    origins, horizon = len(values) // len(series), values.shape[2]
    offsets = offsets_of(np.array([len(each) for each in series]))
    times = np.concatenate([np.arange(len(each)) for each in series])
    dataset = Dataset(
        name,
        np.array([f"s{i}" for i in range(len(series))], object),
        offsets,
        np.concatenate(series).astype(float),
        times.astype("datetime64[D]").astype("datetime64[us]") if dated else times,
        Calendar("day" if dated else "step"),
        (season,),
    )
    owner = np.repeat(np.arange(len(series)), origins)
    back = np.tile(np.arange(origins)[::-1], len(series)) * (step or horizon) + horizon + gap
    folds = Folds(
        owner,
        offsets[owner],
        offsets[owner + 1] - back,
        horizon,
        gap,
        origin=origins_from_end(owner),
    )
    probabilities, models = all_quantiles(levels), {}
    for column, model in enumerate(forecasts):
        own = models[model] = Forecasts.empty(np.arange(len(folds)), horizon, probabilities, 0)
        own.point[:] = values[:, column]
        for side, given in enumerate((bounds or {}).get(model, ())):
            own.quantiles[:, [probabilities.index(bounds_of(at)[side]) for at in levels]] = given
        codes = np.broadcast_to((status or {}).get(model, Status.OK), len(folds))
        own.fail(codes != Status.OK, codes[codes != Status.OK], "")
    codes = np.column_stack([own.status for own in models.values()])

    def blocks():
        return ({model: own[span] for model, own in models.items()} for span in folds.spans(block))

    return Backtest(dataset, folds, tuple(forecasts), levels, (), codes, blocks, reasons or {})


def metrics(*names, levels=()):
    return resolve_metrics([MetricSpec(name) for name in names], levels)


def score(backtest, *names, baseline=None):
    chosen = metrics(*names or ["mae"], levels=backtest.levels)
    scored = score_run([backtest], chosen, baseline or backtest.models[0])
    findings = scored.findings[backtest.dataset.name]
    return SimpleNamespace(
        board=scored.tables["leaderboard"].set_index("model"),
        tables=scored.tables,
        findings=findings,
        verdict=" ".join(findings["verdict"]),
        notes=" ".join(findings["notes"]),
    )


@pytest.fixture(scope="session")
def make():
    return SimpleNamespace(backtest=backtest, metrics=metrics, score=score)
