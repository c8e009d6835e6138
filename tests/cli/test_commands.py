import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bench

QUICK = ("--no-cache", "--no-report")


def test_the_log_airline_holdout_gives_the_published_errors(forebench, checkout):
    forebench("run", checkout / "configs/airline_holdout.yaml", *QUICK)
    board = pd.read_csv("results/airline_holdout/leaderboard.csv", index_col="model")
    errors = board.loc["log_airline", ["mae", "rmse", "mape"]].tolist()
    assert errors == pytest.approx([39.447, 43.184, 8.516], abs=0.01)


@pytest.mark.parametrize("name", ["quickstart", "airline_holdout", "births", "plugin"])
def test_the_shipped_leaderboards_are_current(forebench, checkout, name):
    printed = forebench("run", checkout / f"configs/{name}.yaml", *QUICK).stdout
    assert max(map(len, printed.splitlines())) <= 80
    fresh, shipped = (
        pd.read_csv(root / f"results/{name}/leaderboard.csv", index_col=["dataset", "model"])
        .drop(columns="rank")  # models that tie to the tolerance may swap
        .sort_index()
        for root in (Path(), checkout)
    )
    pd.testing.assert_frame_equal(fresh, shipped, rtol=5e-3, atol=2e-3)


def test_a_data_file_runs_with_no_config_and_so_does_its_starter_config(forebench, make_panel):
    make_panel().to_csv("sales.csv", index=False)
    result = forebench("run", "sales.csv", "--horizon", 6, "--origins", 2, *QUICK)
    assert "2 series" in result.stderr and "monthly" in result.stderr
    assert "\x1b" not in result.output
    forebench("init", "sales.csv", "--horizon", 6, "--origins", 2)
    forebench("run", "sales.yaml", "--out", "again", *QUICK)
    assert (
        Path("again/leaderboard.csv").read_bytes()
        == Path("results/sales/leaderboard.csv").read_bytes()
    )
    assert "--out" in forebench("init", "sales.csv", status=2).stderr


def test_check_prints_json_and_writes_nothing(forebench, here):
    (dataset,) = json.loads(forebench("check", "air_passengers", "--json").stdout)["datasets"]
    assert dataset | {"notes": []} == {
        "name": "air_passengers", "series": 1, "observations": 144, "missing": 0,
        "first": "1949-01-01", "last": "1960-12-01", "frequency": "monthly", "season": 12,
        "sum": 40363, "folds": 24, "notes": [],
    }  # fmt: skip
    assert list(here.iterdir()) == []


def test_check_shows_a_broken_plugin_with_its_line(forebench):
    Path("mine.py").write_text("def broken(task):\n    return 1 / 0\n")
    Path("a.yaml").write_text("datasets: [air_passengers]\nmodels: [naive, 'mine.py:broken']")
    message = forebench("check", "a.yaml", status=2).stderr
    assert 'mine.py", line 2' in message and "ZeroDivisionError" in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("models: [naive, holtwinters]", "Did you mean 'holt_winters'?"),
        ("models: [{model: holt, params: {dampd: true}}]", "Did you mean 'damped'?"),
        ("models: [{model: arima, params: {order: [1, 1]}}]", "order"),
        ("models: [{model: ses, transform: logg}]", "Did you mean 'log'?"),
        ("metrics: [rsme]", "Did you mean 'rmse'?"),
        ("split: {horizon: 200}", "horizon"),
    ],
)
def test_a_bad_config_exits_with_2_before_anything_is_written(forebench, here, text, words):
    Path("bad.yaml").write_text(f"datasets: [air_passengers]\n{text}\n")
    message = forebench("run", "bad.yaml", status=2).stderr
    assert message.startswith("bad.yaml, line 2: ") and words in message
    assert [path.name for path in here.iterdir()] == ["bad.yaml"]


@pytest.mark.parametrize("command", ["run", "check", "init", "show", "compare", "forecast"])
def test_a_missing_file_is_named(forebench, command):
    assert "nowhere.csv" in forebench(command, "nowhere.csv", status=2).stderr


def test_a_run_that_ranks_nothing_exits_with_1_and_groups_its_failures(forebench):
    Path("mine.py").write_text("def broken(task):\n    raise ValueError(f'{len(task.y)} points')\n")
    Path("a.yaml").write_text("datasets: [air_passengers]\nmodels: ['mine.py:broken']")
    result = forebench("run", "a.yaml", status=1)
    assert "broken, 24 fits: ValueError: 45 points" in result.stderr
    assert "no model could be ranked" in result.stdout


def test_compare_gates_on_the_previous_run(forebench):
    for model in ("seasonal_naive", "mean"):
        Path("a.yaml").write_text(
            f"datasets: [air_passengers]\nmodels: [{{name: m, model: {model}}}]"
        )
        forebench("run", "a.yaml", *QUICK)
    assert "mase" in forebench("compare", "results/a").stdout
    forebench("compare", "results/a", "--fail-if-worse", 5, status=1)
    forebench("compare", "results/a", "--fail-if-worse", 5000)


def test_names_stay_text_in_every_format(forebench):
    names = ["=1+1", "[bold]a|b", "50%_$x$", "\x1b[31mred"]
    models = [{"name": name, "model": "naive"} for name in names]
    bench.run({"datasets": ["ny_births"], "models": models}, out="run", cache=False, report=False)
    assert set(bench.load("run").leaderboard["model"]) == set(names)
    table, csv, markdown, latex = (
        forebench("show", "run", "--format", style).stdout
        for style in ("table", "csv", "markdown", "latex")
    )
    assert "[bold]a|b" in table and "\\x1b[31mred" in table
    assert "'=1+1" in pd.read_csv(io.StringIO(csv))["model"].tolist()
    assert r"| \[bold\]a\|b |" in markdown
    assert r"& 50\%\_\$x\$ &" in latex
    assert set(bench.compare("run/leaderboard.csv", "run").table["model"]) == set(names)


def test_list_names_what_a_config_can_use(forebench):
    assert "auto_arima" in forebench("list", "models").stdout
    assert "tourism_quarterly" in forebench("list", "datasets").stdout
    assert "rmsse" in forebench("list", "metrics").stdout


@pytest.mark.parametrize(
    ("args", "unwanted"),
    [
        (["--help"], {"numpy", "pandas", "pydantic", "rich"}),
        (["run", "ny_births", *QUICK], {"sktime", "statsforecast", "matplotlib", "dask"}),
    ],
)
def test_a_command_imports_only_what_it_uses(here, args, unwanted):
    code = (
        "import sys; from bench.cli.main import main; "
        f"main({args}, standalone_mode=False); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert unwanted.isdisjoint(done.stdout.splitlines()[-1].split())


def test_exported_table_keeps_what_was_left_out_and_a_forecast_is_never_misnamed(forebench):
    frame = pd.DataFrame({"y": [3.0, 0.0, 4.0, 1.0] * 10})
    bench.run({"datasets": [frame], "models": ["naive", "mean"]}, out="run", report=False)
    assert "zero actuals left out" in forebench("show", "run", "--format", "markdown").stdout
    assert ".csv" in forebench("forecast", "run", "--out", "next.parquet", status=2).stderr
    assert not Path("next.parquet").exists()
