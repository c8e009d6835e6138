from dataclasses import fields, replace
from types import SimpleNamespace

import numpy as np
import pytest

from bench.core.errors import InputError
from bench.core.results import Backtest, Block, Fits, Status
from bench.core.specs import ModelSpec, TransformSpec
from bench.scoring.combinations import resolve_combinations
from bench.scoring.combine import combine
from bench.scoring.selection import final_choices


def entry(name, model, of, **params):
    return ModelSpec(name, model, {"of": list(of), **params})


@pytest.fixture
def make(make):
    def backtest(*args, **kwargs):
        run = make.backtest(*args, **kwargs)
        (models,) = (list(block.values()) for block in run.blocks())
        point = np.stack([each.point for each in models], axis=1)
        lower, upper = np.split(np.stack([each.quantiles for each in models], axis=1), 2, axis=2)
        block = Block(slice(0, len(point)), run.status, point, lower, upper)
        return Backtest(
            run.dataset, run.folds, run.models, run.levels, run.status, [block].__iter__
        )

    return SimpleNamespace(backtest=backtest, metrics=make.metrics)


@pytest.fixture
def combined(make):
    """The columns of the entries, which stand first on the roster."""

    def call(run, *entries, metric="mae"):
        specs = [*entries, *(ModelSpec(name, "naive") for name in run.models)]
        (block,) = run.blocks()
        blank = {field.name: np.ones(block.status.shape) for field in fields(Fits)}
        text = np.full(block.status.shape, "why", object)
        fits = Fits(**blank | {"spec": text, "message": text})
        roster, combinations = [spec.name for spec in specs], resolve_combinations(specs)
        ranking = make.metrics(metric, levels=run.levels)[0]
        return combine(
            run.dataset, run.folds, block, fits, run.models, roster, combinations, ranking
        )

    return call


def test_ensembles_average_forecasts_and_bounds_and_may_nest(make, combined):
    forecasts = {"a": [[1]], "b": [[2]], "c": [[9]]}
    run = make.backtest([[0, 0]], forecasts, levels=(80,), bounds={"a": (0, 2), "b": (1, 5)})
    block, fits = combined(
        run,
        entry("outer", "ensemble", ["mid", "ab"]),
        entry("mid", "ensemble", "abc", method="median"),
        entry("ab", "ensemble", "ab"),
    )
    assert block.forecast.ravel().tolist() == [1.75, 2, 1.5, 1, 2, 9]
    assert (block.lower[0, 2, 0, 0], block.upper[0, 2, 0, 0]) == (0.5, 3.5)
    assert np.isnan(block.lower[0, :2]).all() and fits.spec[0, 1] == "median of a, b, c"


def test_ensemble_fails_where_a_member_does(make, combined):
    run = make.backtest([[0, 0, 0]], {"a": [[1], [1]], "b": [[3], [3]]}, status={"b": [1, 0]})
    block, fits = combined(run, entry("e", "ensemble", "ab"))
    assert list(block.status[:, 0]) == [Status.ERROR, Status.OK]
    np.testing.assert_array_equal(block.forecast[:, 0, 0], [np.nan, 2])
    assert fits.message[0, 0] == "its member b has no forecast: why"


def test_select_starts_with_its_first_entry_then_follows_each_series_record(make, combined):
    forecasts = {"a": [[5], [1], [1], [1], [1], [1]], "b": [[2], [9], [2], [3], [3], [3]]}
    block, fits = combined(make.backtest(np.zeros((2, 5)), forecasts), entry("s", "select", "ab"))
    assert list(block.forecast[:, 0, 0]) == [5, 9, 1, 1, 1, 1]
    assert list(fits.spec[:3, 0]) == ["chose a", "chose b", "chose a"]


def test_select_passes_over_a_member_that_cannot_fit_and_compares_on_common_folds(make, combined):
    forecasts = {"a": [[0], [3], [3], [3]], "b": [[90], [2], [2], [2]], "c": [[0]] * 4}
    status = {"a": [1, 0, 0, 0], "b": [0, 0, 0, 1], "c": Status.NOT_APPLICABLE}
    run = make.backtest([np.zeros(6)], forecasts, status=status)
    block, _ = combined(run, entry("s", "select", "cab"))
    assert list(block.forecast[:, 0, 0]) == [90, 2, 2, 3] and not block.status[:, 0].any()


def test_select_fails_where_no_member_fits_or_one_was_stopped(make, combined):
    status = {"a": [1, 0, 0], "b": [2, Status.ABANDONED, 0]}
    run = make.backtest([np.zeros(5)], {"a": [[1]] * 3, "b": [[2]] * 3}, status=status)
    block, _ = combined(run, entry("s", "select", "ab"))
    assert list(block.status[:, 0]) == [Status.INVALID, Status.ABANDONED, Status.OK]


def mean_miss(actual, forecast):
    return np.abs(actual - forecast).mean()


def random_run(make, rng, step, gap, failures):
    series = [rng.normal(size=length) for length in (45, 50, 47)]
    forecasts = {name: rng.normal(size=(18, 4)) for name in "abc"}
    status = {name: rng.random(18) < failures for name in "abc"}
    return make.backtest(series, forecasts, step=step, gap=gap, status=status)


@pytest.mark.parametrize("metric", ["mae", mean_miss])
@pytest.mark.parametrize(("step", "gap"), [(4, 0), (1, 0), (2, 3), (5, 1)])
def test_select_matches_a_plain_loop_over_known_errors(make, combined, metric, step, gap):
    run = random_run(make, np.random.default_rng(0), step, gap, failures=0)
    block, _ = combined(run, entry("s", "select", "abc"), metric=metric)
    folds, rows, members = run.folds, run.folds.test_rows, block.forecast[:, 1:]
    misses = np.abs(run.dataset.values[rows][:, None] - members).transpose(0, 2, 1)
    for fold in range(len(folds)):
        known = (folds.series == folds.series[fold])[:, None] & (rows < folds.end[fold])
        best = misses[known].sum(axis=0).argmin()
        assert list(block.forecast[fold, 0]) == list(members[fold, best])
    (select,) = resolve_combinations(
        [entry("s", "select", "abc"), *(ModelSpec(n, "x") for n in "abc")]
    )
    hindsight = misses.reshape(3, -1, 3).sum(axis=1).argmin(axis=1)
    assert list(final_choices(run, select, make.metrics(metric)[0])) == list(hindsight)


@pytest.mark.parametrize("metric", ["mase", "wape", mean_miss])
@pytest.mark.parametrize(("step", "gap"), [(4, 0), (1, 0), (2, 3)])
def test_changing_what_follows_a_cutoff_changes_no_combination_there(
    make, combined, metric, step, gap
):
    rng = np.random.default_rng(1)
    entries = entry("s", "select", ["a", "b", "e"]), entry("e", "ensemble", "bc")
    run = random_run(make, rng, step, gap, failures=0.15)
    before, _ = combined(run, *entries, metric=metric)
    (block,), folds = run.blocks(), run.folds
    for fold in range(len(folds)):
        values = 1e9 * rng.normal(size=len(run.dataset.values))
        past = slice(folds.start[fold], folds.end[fold])
        values[past] = run.dataset.values[past]
        later = (np.arange(len(folds)) > fold) | (folds.series != folds.series[fold])
        spoiled = replace(
            block,
            forecast=np.where(later[:, None, None], rng.normal(size=(18, 3, 4)), block.forecast),
            status=np.where(later[:, None], rng.random((18, 3)) < 0.3, block.status),
        )
        other = replace(run, dataset=replace(run.dataset, values=values), blocks=[spoiled].__iter__)
        after, _ = combined(other, *entries, metric=metric)
        np.testing.assert_array_equal(after.forecast[fold], before.forecast[fold])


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
