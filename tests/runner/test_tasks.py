"""What a model is handed, and what is made of its answer."""

import random
import warnings
from dataclasses import replace

import numpy as np
import pytest

from bench import Forecast
from bench.core.forecasts import Status
from bench.core.specs import ModelSpec
from bench.models.roster import resolve


def raw(function, **options):
    """A plugin with some of its model's properties overruled."""
    return replace(resolve(ModelSpec(function.__name__, function)), **options)


def with_prices(make_workload, *models, **more):
    prices = np.arange(360.0).reshape(180, 2)
    return make_workload(*models, regressors=prices, regressor_names=("a", "b"), **more)


def test_no_array_of_a_task_reaches_further_or_can_be_written(fit, make_workload):
    def pry(task):
        for name in ("y", "times", "future_times", "regressors", "future_regressors"):
            array = root = getattr(task, name)
            while isinstance(root, np.ndarray):
                try:
                    root.setflags(write=True)
                    raise AssertionError(f"{name} became writable")
                except ValueError:
                    root = root.base
            assert type(root) is bytes and len(root) == array.nbytes, name
        return Forecast(np.zeros(task.horizon))

    values = np.arange(180.0).reshape(6, 30)
    values[0, 5] = np.nan
    workload = with_prices(
        make_workload, raw(pry, uses_regressors=True), values=values, ends=(10, 20)
    )
    assert fit(workload).message.ravel().tolist() == [""] * 12


def test_a_model_that_alters_its_task_by_force_harms_no_other(fit, make_workload):
    def vandal(task):
        import ctypes

        ctypes.memset(task.y.ctypes.data, 0, task.y.nbytes)
        object.__setattr__(task, "horizon", 1)
        return Forecast(task.y[:3])

    done = fit(make_workload(raw(vandal), "naive", series=2, ends=(10, 20)))
    assert done.point[:, :, 0].tolist() == [[0, 9], [0, 19], [0, 109], [0, 119]]


def test_sliding_windows_with_a_gap_see_their_own_rows_and_drop_the_gap(fit, make_workload):
    def echo(task):
        day = (task.future_times - task.times[0]) / np.timedelta64(1, "D")
        assert task.regressors.shape == (4, 2) and task.regressor_names == ("a", "b")
        return Forecast(task.y[0] + 1000 * day + 1e6 * task.future_regressors[:, 1])

    workload = with_prices(make_workload, raw(echo, uses_regressors=True), ends=(5, 7, 22), gap=2)
    workload = replace(workload, folds=replace(workload.folds, start=workload.folds.end - 4))
    first = workload.dataset.values[workload.folds.start, None]
    expected = (
        first
        + 1000 * np.arange(6, 9)
        + 1e6 * workload.dataset.regressors[workload.folds.test_rows, 1]
    )
    assert (fit(workload).point[:, 0] == expected).all()


def test_a_missing_value_is_filled_from_the_window_and_never_scored_in_sample(fit, make_workload):
    def constant(task):
        return Forecast(task.y[-3:], fitted=np.r_[np.nan, np.full(len(task.y) - 1, 4.0)])

    values = np.array([[9.0, 2, np.nan, 0, 8, np.nan, 1e6, 1e6, 1e6]])
    done = fit(make_workload(raw(constant), values=values, ends=(6,), season=1))
    assert done.point[0, 0].tolist() == [0, 8, 8]
    assert done.train_mae[0, 0] == pytest.approx((2 + 4 + 4) / 3)
    assert done.train_rmse[0, 0] == pytest.approx(np.sqrt((4 + 16 + 16) / 3))
    assert done.train_mape[0, 0] == pytest.approx(100 * (2 / 2 + 4 / 8) / 2)


def test_seeds_follow_the_input_and_not_the_position_or_the_name(fit, make_workload):
    def draw(task):
        return Forecast(np.array([task.seed, random.random(), np.random.rand()]))

    values = np.random.default_rng(0).random((8, 30))
    first = fit(make_workload(raw(draw), values=values)).point[:, 0]
    later_changed = np.where(np.arange(30) >= 20, 7.0, values)[::-1]
    moved = make_workload("naive", replace(raw(draw), name="other"), values=later_changed)
    assert (fit(moved, workers=2).point[::-1, 1] == first).all()
    assert len(np.unique(first)) == first.size
    assert first[0, 1] == random.Random(int(first[0, 0])).random()
    assert (fit(make_workload(raw(draw), values=values), seed=1).point[:, 0] != first).all()


def test_warnings_and_notes_belong_to_their_fit_and_survive_the_cache(fit, make_workload, tmp_path):
    def fussy(task):
        if task.y[0] != 100:
            for _ in range(3):
                warnings.warn("did not\nconverge", stacklevel=1)
        warnings.simplefilter("error")
        return Forecast(task.y[-3:], notes=("a note",), spec="odd\x1b\ud800")

    workload = make_workload(replace(raw(fussy), cacheable=True), series=3)
    both = "a note\nUserWarning: did not converge"
    for cached in (False, True):
        done = fit(workload, cache_dir=tmp_path)
        assert done.message[:, 0].tolist() == [both, "a note", both]
        assert (done.spec == "odd").all() and (done.cached == cached).all()


def test_each_unusable_answer_is_a_failed_fit_with_its_reason(fit, make_workload):
    ones, bounds = np.ones(3), np.ones((2, 3))
    answers = [
        (Forecast(np.ones(2)), "2 values"),
        (Forecast(np.float64(1)), "1 value"),
        (Forecast(np.ones(1)), "1 value"),
        (Forecast(np.ones((3, 2))), "shape (3, 2)"),
        (Forecast(np.array([10, np.nan, np.nan])), "NaN or infinite"),
        (Forecast(ones * np.inf), "NaN or infinite"),
        (Forecast(np.ma.masked_equal([1.0, 2, 3], 2)), "NaN or infinite"),
        (Forecast(ones * 1j), "complex"),
        (Forecast(np.array(["1", "2", "3"])), "not real numbers"),
        (Forecast(ones, lower=bounds), "no upper"),
        (Forecast(ones, ones, ones), "(2, 3) is needed"),
        (Forecast(ones, bounds * np.nan, bounds), "bound that is NaN"),
        (Forecast(ones, bounds + 1, bounds), "lower bound above"),
        (Forecast(ones, fitted=ones), "one for each training value"),
        (Forecast(ones, fitted=np.full(20, np.inf)), "infinite fitted"),
        (Forecast(ones, quantiles=bounds), "(4, 3) is needed"),
        (Forecast(ones, quantiles=np.tile([1, np.nan, 1], (4, 1))), "quantile that is NaN"),
        (Forecast(ones, aicc="low"), "no usable Forecast"),
        (None, "`return` missing"),
    ]
    given = [answer for answer, _ in answers] + [Forecast([1, 2, 3], -bounds, bounds)]

    def answer(task):
        return given[int(task.y[0] // 100)]

    done = fit(make_workload(raw(answer), series=len(given)), levels=(80, 95))
    assert done.status[:, 0].tolist() == [Status.INVALID] * len(answers) + [Status.OK]
    for (_, words), message in zip(answers, done.message[:, 0], strict=False):
        assert words in message
    assert np.isnan(done.point[:-1]).all() and np.isnan(done.quantiles[:-1]).all()
    assert done.point[-1, 0].tolist() == [1, 2, 3] and (done.quantiles[-1, 0, :2] == -1).all()


def test_a_model_that_reuses_its_buffer_keeps_each_answer(fit, make_workload):
    buffer = np.zeros(3)

    def thrifty(task):
        buffer[:] = task.y[0]
        return Forecast(buffer)

    assert (fit(make_workload(raw(thrifty), series=50)).point[:, 0, 0] == 100 * np.arange(50)).all()


def test_nonnegative_clips_bounds_too_and_a_seasonal_model_skips_data_with_no_season(
    fit, make_workload
):
    def low(task):
        mean = np.array([-1.0, 1, 5])
        return Forecast(mean, [mean - 2], [mean + 0.5])

    workload = make_workload(
        raw(low), raw(low, name="seasonal", needs_season=True), season=1, nonnegative=True, series=1
    )
    done = fit(workload, levels=(80,))
    assert done.status.tolist() == [[Status.OK, Status.NOT_APPLICABLE]]
    assert done.point[0, 0].tolist() == [0, 1, 5]
    assert done.quantiles[0, 0].tolist() == [[0, 0, 3], [0, 1.5, 5.5]]


@pytest.mark.parametrize("quantiles", [(), (0.1, 0.9)])
def test_a_baseline_fitted_to_many_windows_at_once_gives_the_bits_of_single_fits(
    make_workload, model, fit, quantiles
):
    values = np.random.default_rng(0).lognormal(size=(20, 220)).round(1)
    values[3, 7], values[4, 150], values[5] = np.nan, np.nan, 1e300 * values[5]
    stacked = [model(name) for name in ("naive", "seasonal_naive", "drift", "mean")]
    single = [replace(each, name=f"{each.name} alone", takes_stacks=False) for each in stacked]
    assert all(each.takes_stacks for each in stacked)
    workload = make_workload(*stacked, *single, values=values, ends=(1, 2, 3, 20, 200), gap=1)
    done = fit(workload, quantiles=quantiles)
    assert {Status.OK, Status.ERROR} <= set(done.status.ravel())
    for name, field in vars(done).items():
        if name != "seconds":
            np.testing.assert_array_equal(field[:, :4], field[:, 4:], name)
