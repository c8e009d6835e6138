from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from bench.core.dataset import Dataset, Folds
from bench.core.errors import InputError
from bench.core.forecasts import Backtest, Forecasts, Status
from bench.core.specs import MetricSpec, ModelSpec, TransformSpec
from bench.experiment.selection import choose_for_future, choose_in_backtest
from bench.models.auto import TrainingWindows
from bench.models.combinations import resolve_combinations, with_combinations
from bench.scoring.metrics import resolve_metrics


def entry(name, model, of, **params):
    return ModelSpec(name, model, {"of": list(of), **params})


def backtest(series, points, status=None, step=None, gap=0, quantiles=None):
    """Each series' folds end at its last value. `points` has a row for each fold of each model."""
    offsets = np.cumsum([0, *map(len, series)])
    count, horizon = np.shape(next(iter(points.values())))
    origins = count // len(series)
    back = gap + horizon + (step or horizon) * np.arange(origins)[::-1]
    owner = np.repeat(np.arange(len(series)), origins)
    ids = np.array([f"s{number}" for number in range(len(series))], object)
    values = np.concatenate(series).astype(float)
    dataset = Dataset("d", ids, offsets, values, np.concatenate([range(len(y)) for y in series]))
    end, origin = (offsets[1:, None] - back).ravel(), np.arange(count) % origins
    folds = Folds(owner, offsets[owner], end, horizon, gap, origin=origin)
    block = {}
    for name, point in points.items():
        own = block[name] = Forecasts.empty(np.arange(count), horizon, (0.1, 0.9), Status.OK)
        own.point[:], own.status[:] = point, (status or {}).get(name, 0)
        own.quantiles[:] = np.reshape((quantiles or {}).get(name, np.nan), (-1, 1))
        own.fail(~own.ok, own.status[~own.ok], "why")
    codes = np.column_stack([each.status for each in block.values()])
    return Backtest(dataset, folds, tuple(block), (80,), (), codes, [block].__iter__)


def ranking(metric):
    return resolve_metrics([MetricSpec(metric)], ())[0]


def combined(run, *entries, metric="mae"):
    combinations = resolve_combinations([*entries, *(ModelSpec(n, "naive") for n in run.models)])
    choose = partial(choose_in_backtest, run.dataset, run.folds, ranking(metric))
    windows = TrainingWindows(run.dataset, run.folds.start, run.folds.end)
    return with_combinations(next(run.blocks()), combinations, choose, windows)


def test_ensembles_average_points_and_quantiles_and_may_nest():
    points = {"a": [[1]], "b": [[2]], "c": [[9]]}
    block = combined(
        backtest([[0, 0]], points, quantiles={"a": (0, 2), "b": (1, 5)}),
        entry("outer", "ensemble", ["mid", "ab"]),
        entry("mid", "ensemble", "abc", method="median"),
        entry("ab", "ensemble", "ab"),
    )
    assert [block[name].point.item() for name in ("outer", "mid", "ab")] == [1.75, 2, 1.5]
    assert block["ab"].quantiles.ravel().tolist() == [0.5, 3.5]
    assert np.isnan(block["outer"].quantiles).all()
    assert block["mid"].spec[0] == "median of a, b, c"


def test_ensemble_fails_where_a_member_does():
    run = backtest([[0, 0, 0]], {"a": [[1], [1]], "b": [[3], [3]]}, status={"b": [1, 0]})
    own = combined(run, entry("e", "ensemble", "ab"))["e"]
    assert list(own.status) == [Status.ERROR, Status.OK]
    np.testing.assert_array_equal(own.point[:, 0], [np.nan, 2])
    assert own.message[0] == "its member b has no forecast: why"


def test_select_starts_with_its_first_entry_then_follows_each_series_record():
    points = {"a": [[5], [1], [1], [1], [1], [1]], "b": [[2], [9], [2], [3], [3], [3]]}
    run = backtest(np.zeros((2, 5)), points, quantiles={"a": (0, 2), "b": (1, 5)})
    own = combined(run, entry("s", "select", "ab"))["s"]
    assert list(own.point[:, 0]) == [5, 9, 1, 1, 1, 1]
    assert list(own.spec[:3]) == ["chose a", "chose b", "chose a"]
    assert list(own.quantile(0.9)[:3, 0]) == [2, 5, 2]


def test_select_passes_over_a_member_that_cannot_fit_and_compares_on_common_folds():
    points = {"a": [[0], [3], [3], [3]], "b": [[90], [2], [2], [2]], "c": [[0]] * 4}
    status = {"a": [1, 0, 0, 0], "b": [0, 0, 0, 1], "c": Status.NOT_APPLICABLE}
    own = combined(backtest([np.zeros(6)], points, status), entry("s", "select", "cab"))["s"]
    assert list(own.point[:, 0]) == [90, 2, 2, 3] and own.ok.all()


def test_select_fails_where_no_member_fits_or_one_was_stopped():
    status = {"a": [1, 0, 0], "b": [2, Status.ABANDONED, 0]}
    run = backtest([np.zeros(5)], {"a": [[1]] * 3, "b": [[2]] * 3}, status)
    own = combined(run, entry("s", "select", "ab"))["s"]
    assert list(own.status) == [Status.INVALID, Status.ABANDONED, Status.OK]


def mean_miss(actual, forecast):
    return np.abs(actual - forecast).mean()


def random_run(rng, step, gap, failures):
    series = [rng.normal(size=length) for length in (45, 50, 47)]
    points = {name: rng.normal(size=(18, 4)) for name in "abc"}
    return backtest(series, points, {name: rng.random(18) < failures for name in "abc"}, step, gap)


@pytest.mark.parametrize("metric", ["mae", mean_miss])
@pytest.mark.parametrize(("step", "gap"), [(4, 0), (1, 0), (2, 3), (5, 1)])
def test_select_matches_a_plain_loop_over_known_errors(metric, step, gap):
    run = random_run(np.random.default_rng(0), step, gap, failures=0)
    block = combined(run, entry("s", "select", "abc"), metric=metric)
    folds, rows = run.folds, run.folds.test_rows
    members = np.stack([block[name].point for name in "abc"], axis=2)
    misses = np.abs(run.dataset.values[rows][:, :, None] - members)
    for fold in range(len(folds)):
        known = (folds.series == folds.series[fold])[:, None] & (rows < folds.end[fold])
        best = misses[known].sum(axis=0).argmin()
        assert list(block["s"].point[fold]) == list(members[fold, :, best])

    series, order = np.arange(3), misses.reshape(3, -1, 3).sum(axis=1).argsort(axis=1)
    future = {name: Forecasts.empty(series, 7, (), Status.OK) for name in "abc"}
    future["abc"[order[1, 0]]].fail(1, Status.ERROR, "the best cannot fit all of this series")
    choices = choose_for_future(run, series, ranking(metric), future)
    assert list(choices) == [order[0, 0], order[1, 1], order[2, 0]]


@pytest.mark.parametrize("metric", ["mase", "wape", mean_miss])
@pytest.mark.parametrize(("step", "gap"), [(4, 0), (1, 0), (2, 3)])
def test_changing_what_follows_a_cutoff_changes_no_combination_there(metric, step, gap):
    rng = np.random.default_rng(1)
    entries = entry("s", "select", ["a", "b", "e"]), entry("e", "ensemble", "bc")
    run = random_run(rng, step, gap, failures=0.15)
    before, folds = combined(run, *entries, metric=metric)["s"], run.folds
    for fold in range(len(folds)):
        values = 1e9 * rng.normal(size=len(run.dataset.values))
        past = slice(folds.start[fold], folds.end[fold])
        values[past] = run.dataset.values[past]
        known = (np.arange(len(folds)) <= fold) & (folds.series == folds.series[fold])
        spoiled = next(random_run(rng, step, gap, failures=0.3).blocks())
        for name, forecasts in next(run.blocks()).items():
            spoiled[name].put(known, forecasts[known])
        other = replace(run, dataset=replace(run.dataset, values=values), blocks=[spoiled].__iter__)
        after = combined(other, *entries, metric=metric)["s"]
        np.testing.assert_array_equal(after.point[fold], before.point[fold])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([ModelSpec("e", "ensemble")], "needs `of`"),
        ([entry("e", "select", [])], "needs `of`"),
        ([entry("e", "ensemble", ["naive", "drfit"])], "Did you mean 'drift'"),
        ([entry("e", "ensemble", ["naive", "naive"])], "twice"),
        ([entry("e", "ensemble", ["naive"], method="mode")], "unknown method"),
        ([entry("e", "select", ["naive"], method="mean")], "no parameter 'method'"),
        ([entry("e", "ensemble", "f"), entry("f", "select", "e")], "made of itself"),
        ([entry("e", "ensemble", "e")], "made of itself"),
        ([replace(entry("e", "select", ["naive"]), transform=(TransformSpec("log"),))], "members"),
    ],
)
def test_bad_combination_is_refused(entries, message):
    with pytest.raises(InputError, match=message):
        resolve_combinations([ModelSpec("naive", "naive"), ModelSpec("drift", "drift"), *entries])
