"""A run folder of format 1 still opens, shows, compares, plots and forecasts as it did.

Release 0.1.0 wrote `project/results`, and `expected/` holds what that release returned for it.
Never regenerate either. The only edit is that run.json calls the config's folder `/project`.

The run has a dated panel with a regressor and a gap, an undated series with a sliding window,
intervals, a library model, a plugin that fails once, one that is set aside, an ensemble, a
selection and an earlier run in its history. Later releases may add columns to any table.
"""

import json
import shutil
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bench

PROJECT, EXPECTED = (Path(__file__).parent / name for name in ("project", "expected"))
OTHER = json.loads((EXPECTED / "other.json").read_text(encoding="utf-8"))
RUN = "moved/results/study"
TABLES = [
    *("leaderboard", "overall", "scores", "failures", "by_step", "by_origin"),
    *("mean_ranks", "win_rates", "forecasts", "fits"),
]
REFIT_TOLERANCE = 1e-4
"""An optimiser's last digits depend on the processor."""


def contents(folder):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture(autouse=True)
def moved_project(here):
    shutil.copytree(PROJECT, "moved")
    yield
    assert contents(RUN) == contents(PROJECT / "results/study"), "reading changed the folder"


def assert_holds(found, expected, rtol=1e-9):
    """Every expected column has its values, in the same rows."""
    assert set(expected) <= set(found)
    for name, column in expected.items():
        assert found[name].isna().tolist() == column.isna().tolist(), name
        values = column.dropna().tolist()
        if pd.api.types.is_float_dtype(column):
            values = pytest.approx(values, rel=rtol)
        assert found[name].dropna().tolist() == values, name


@pytest.mark.parametrize("table", TABLES)
def test_each_table_loads(table):
    assert_holds(getattr(bench.load(RUN), table), pd.read_parquet(EXPECTED / f"{table}.parquet"))


def test_show_prints_the_leaderboard_and_the_verdict(forebench):
    printed = forebench("show", RUN, "--format", "csv").stdout
    assert_holds(pd.read_csv(StringIO(printed)), pd.read_csv(EXPECTED / "show.csv"))
    assert bench.load(RUN).verdict == OTHER["verdict"]
    words = " ".join(forebench("show", RUN).stdout.split())
    assert all(verdict in words for verdict in OTHER["verdict"].values())
    assert "broken: set aside" in words


def test_it_compares_with_its_history(forebench):
    comparison = bench.compare(RUN)
    assert_holds(comparison.table, pd.read_parquet(EXPECTED / "compare.parquet"))
    assert comparison.regressions(1) == OTHER["regressions"]
    assert "params.window 24 -> 5" in forebench("compare", RUN).stdout
    forebench("compare", RUN, "--fail-if-worse", 1, status=1)


def test_plot_draws_the_history_and_the_forecasts(forebench, monkeypatch):
    figures, save = [], Figure.savefig

    def record(figure, *args, **options):
        figures.append(figure)
        save(figure, *args, **options)

    monkeypatch.setattr(Figure, "savefig", record)
    forebench("plot", RUN, "--series", OTHER["plot"]["series"], "--out", "plot.png")
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    drawn = np.concatenate([line.get_ydata() for axes in figures[0].axes for line in axes.lines])
    assert set(OTHER["plot"]["values"]) <= {round(float(value), 4) for value in drawn}


def test_the_winners_forecast(forebench):
    printed = forebench("forecast", RUN, "--jobs", 1).stdout
    expected = pd.read_csv(EXPECTED / "forecast.csv")
    assert_holds(pd.read_csv(StringIO(printed)), expected, REFIT_TOLERANCE)


@pytest.mark.parametrize("model", ["promo_arima", "library", "mine", "blend", "pick"])
def test_each_kind_of_model_forecasts(model):
    expected = pd.read_parquet(EXPECTED / "forecast_by_model.parquet").query("model == @model")
    assert_holds(bench.load(RUN).forecast(model, jobs=1, quiet=True), expected, REFIT_TOLERANCE)
