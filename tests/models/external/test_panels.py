"""Panel plugins: what they are given, the forms in which they may answer, and refitting."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import bench
from bench import FitError, Forecast, InputError, Panel, Task
from bench.core.errors import InvalidForecast
from bench.core.specs import ModelSpec, TransformSpec
from bench.models.roster import resolve

TIMES = np.arange("2020-01-01", "2020-01-06", dtype="datetime64[D]").astype("datetime64[us]")
LEVELS, QUANTILES = (80.0,), (0.1, 0.5, 0.9)
MEAN = np.array([[1.0, 2.0], [3.0, 4.0]])
SPREAD = MEAN[:, None] + np.array([[-1.0], [0.0], [1.0]])


def task(*y, horizon=2):
    future = TIMES[3 : 3 + horizon]
    return Task(np.array(y, float), horizon, 1, LEVELS, 0, TIMES[:3], future, quantiles=QUANTILES)


# The ids are not in the order into which pandas would sort them.
PANEL = Panel(("9", "10"), (task(1, 2, 4), task(8, 9, 27)), 2, (1,), LEVELS, QUANTILES)
LONG = PANEL.future.assign(mean=MEAN.ravel())


def answers(model, panel=PANEL, **options):
    return resolve(ModelSpec("entry", model, **options)).panel_forecaster()(panel)


def run(frame, *models, origins=2, dataset=(), **keys):
    config = {
        "datasets": [{"name": "panel", "frame": frame, **dict(dataset)}],
        "split": {"horizon": 3, "origins": origins, "step": 3},
        "models": list(models),
    }
    return bench.run(config | keys, jobs=1, report=False, quiet=True)


def forecasts_of(done, model):
    return done.forecasts[done.forecasts.model == model].sort_values(["unique_id", "cutoff", "ds"])


@pytest.mark.parametrize(
    "answer",
    [
        MEAN,
        [[1, 2], [3, 4]],
        [Forecast([1, 2]), {"mean": [3, 4]}],
        {10: [3, 4], "9": Forecast([1, 2]), "other": [0, 0]},
        Forecast(MEAN),
        LONG[::-1],
        LONG.rename(columns={"mean": "LGBM"}).astype({"unique_id": int}),
        LONG.assign(ds=LONG.ds.dt.as_unit("ns").dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        LONG.assign(weekday=3),
        pd.concat([LONG.assign(unique_id=LONG.unique_id + "x", mean=0.0), LONG]),
        LONG.set_index(["ds", "unique_id"])["mean"].sort_index(),
        LONG.pivot(index="unique_id", columns="ds", values="mean"),
        Forecast(LONG[::-1]),
    ],
)
def test_every_form_of_answer_reaches_the_right_series(answer):
    forecasts = answers(lambda panel: answer)
    assert [each.mean.tolist() for each in forecasts] == MEAN.tolist()
    assert all(each.mean.dtype == np.float64 and each.quantiles is None for each in forecasts)


def columns(*names):
    return LONG.assign(**{name: SPREAD[:, at].ravel() for at, name in enumerate(names)})[::-1]


@pytest.mark.parametrize(
    ("answer", "has_median"),
    [
        (Forecast(MEAN, quantiles=SPREAD), True),
        (Forecast(MEAN, MEAN - 1, MEAN + 1), False),
        (Forecast(MEAN, SPREAD[:, :1], SPREAD[:, 2:]), False),
        (columns("0.1", "0.5", "0.9"), True),
        (columns("q_0.1", "q0.4", "hi_80"), False),
        (columns("LGBM-lo-80", "LGBM-lo-0", "LGBM-hi-80"), True),
    ],
)
def test_quantiles_and_bounds_become_rows_of_quantiles(answer, has_median):
    expected = SPREAD if has_median else SPREAD * [[1], [np.nan], [1]]
    np.testing.assert_array_equal([f.quantiles for f in answers(lambda panel: answer)], expected)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (None, "`return` missing"),
        (MEAN.ravel(), r"shape \(4,\) where \(2, 2\) is needed"),
        ([[1, 2]], "1 forecasts where 2 are needed"),
        (Forecast(MEAN, quantiles=SPREAD.swapaxes(0, 1)), "3 rows of `quantiles`"),
        (LONG[["mean"]], "without the columns `unique_id` and `ds`"),
        (LONG.drop(columns="ds"), "without the columns `unique_id` and `ds`"),
        (LONG.rename(columns={"mean": "a"}).assign(b=1), "the columns a and b"),
        (pd.concat([LONG, LONG]), "several rows"),
        (LONG.assign(ds=[1, 2, 1, 2]), "none of the `unique_id` and `ds`"),
        ({"mean": MEAN}, "none of panel.ids"),
    ],
)
def test_an_answer_that_is_wrong_as_a_whole_says_how(answer, words):
    with pytest.raises(InvalidForecast, match=words):
        answers(lambda panel: answer)


@pytest.mark.parametrize(
    "answer", [LONG[1:], LONG[2:], [[1], [3, 4]], [FitError("no"), [3, 4]], {"10": [3, 4]}]
)
def test_a_fault_in_one_series_fails_it_alone(answer):
    first, second = answers(lambda panel: answer)
    assert isinstance(first, FitError) and second.mean.tolist() == [3, 4]


def test_transform_covers_every_series_and_one_that_cannot_take_it_fails_alone():
    def geometric_means(panel):
        assert panel.attributes.to_numpy().tolist() == [["b", "B"], ["ended", "E"]]
        return panel.future.assign(mean=panel.history.y.mean())

    others = {"negative": task(1, -1, 1, horizon=0), "ended": task(8, 8, 8, horizon=0)}
    static = {"kind": np.array(list("ABNE"))}
    tasks = (task(1, 0, 1), task(1, 2, 4))
    panel = Panel(("a", "b"), tasks, 2, (1,), LEVELS, QUANTILES, 0, others, static)
    failed, worked = answers(geometric_means, panel, transform=(TransformSpec("log"),))
    assert "log needs values above zero" in str(failed)
    assert worked.mean == pytest.approx([4, 4])


def test_bias_adjustment_reads_the_panel_models_own_quantiles():
    def lognormal(panel):
        z = {0.1: -1.2815515655, 0.5: 0.0, 0.9: 1.2815515655}
        return panel.future.assign(mean=0.0, **{str(q): 0.2 * z[q] for q in panel.quantiles})

    first, _ = answers(lognormal, transform=(TransformSpec("log"),), bias_adjust=True)
    assert first.mean == pytest.approx(1 + 0.2**2 / 2, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "keys", "words"),
    [
        (lambda panel: 0, {"refit": 2}, "is fitted at every origin"),
        (lambda task: 0, {"refit": 2}, "is fitted at every origin"),
        ("ets", {"refit": 2}, "is fitted at every origin"),
        (lambda panel: 0, {"intervals": "bootstrap"}, "return quantiles"),
        (lambda panel, lags: 0, {}, "needs the parameter 'lags'"),
    ],
)
def test_a_key_that_cannot_apply_is_refused(model, keys, words):
    with pytest.raises(InputError, match=words):
        resolve(ModelSpec("entry", model, **keys))


class Remembers:
    """Forecasts the length of history at its fit, that at its prediction, and its season."""

    def __init__(self, season=0, add=0):
        self.season, self.add, self.lengths = season, add, []

    def fit(self, panel):
        self.lengths.append(len(panel.tasks[0].y))

    def predict(self, panel):
        row = [sum(self.lengths) + self.add, len(panel.tasks[0].y), self.season]
        return np.tile(row, (len(panel.ids), 1))


def test_classes_objects_grids_and_regressors_through_a_run(here, make_panel):
    def counts(panel, add: int):
        row = [panel.history.shape[1], panel.future.shape[1], add]
        return np.tile(row, (len(panel.ids), 1))

    frame = make_panel().assign(price=np.arange(120.0) % 7)
    done = run(
        frame,
        {"name": "class", "model": Remembers, "refit": 2, "params": {"add": 100}},
        {"name": "object", "model": Remembers(season=5)},
        {"name": "with", "model": counts, "grid": {"add": [1, 2]}},
        {"name": "without", "model": counts, "params": {"add": 3}, "regressors": False},
        origins=4,
        dataset={"regressors": ["price"]},
    )

    def rows(model):
        return forecasts_of(done, model).forecast.to_numpy().reshape(2, 4, 3)[1].tolist()

    assert rows("class") == [[148, 48, 12], [148, 51, 12], [154, 54, 12], [154, 57, 12]]
    assert rows("object") == [[length, length, 5] for length in (48, 51, 54, 57)]
    names = ("with(add=1)", "with(add=2)", "without")
    assert [rows(name)[0] for name in names] == [[4, 3, 1], [4, 3, 2], [3, 2, 3]]


def test_shipped_pooled_regression_is_least_squares_on_all_series(here, make_panel, checkout):
    frame = make_panel(ids=("a", "b", "c"))
    entry = {"name": "pooled", "model": f"{checkout}/configs/plugins/pooled.py:pooled"}
    done = run(frame, entry | {"params": {"lags": 2}}, origins=1)
    y = frame.y.to_numpy().reshape(3, 60)[:, :57]
    z = y / y.mean(axis=1, keepdims=True)
    lagged = np.column_stack((z[:, :-2].ravel(), z[:, 1:-1].ravel()))
    peer = LinearRegression(fit_intercept=False).fit(lagged, z[:, 2:].ravel())
    first_steps = forecasts_of(done, "pooled").forecast.to_numpy()[::3]
    np.testing.assert_allclose(first_steps, peer.predict(z[:, -2:]) * y.mean(axis=1), rtol=1e-6)
