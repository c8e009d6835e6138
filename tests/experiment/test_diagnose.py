import json

import numpy as np
import pandas as pd
import pytest

import bench
from bench.core.errors import InputError


def read_strictly(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def test_the_command_prints_seven_plain_steps_and_writes_both_files(forebench, here, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = forebench(
        "diagnose", "air_passengers", "--transform", "log", "--model", "airline"
    ).stdout
    steps = ["Examine", "Transform", "Decompose", "Identify", "Estimate", "Check", "Forecast"]
    lines = text.splitlines()
    assert [line[3:] for line in lines if line[1:3] == ". "] == steps
    assert max(map(len, lines)) <= 80 and text.isascii() and "\x1b" not in text
    for figure in ("-0.4018", "0.0731", "244.70", "-6.4215", "0.11267", "-0.2947", "450.42"):
        assert figure in text
    folder = here / "results" / "air_passengers-diagnosis"
    assert sorted(path.name for path in folder.iterdir()) == ["diagnosis.html", "diagnosis.json"]
    data = read_strictly(folder / "diagnosis.json")
    (model,) = data["models"]
    assert {"spec", "coef", "se", "sigma2", "loglik", "aic", "aicc", "bic", "rss"} <= set(model)
    tests = [
        data[when][name]
        for when in ("tests", "differenced_tests")
        for name in ("adf", "kpss_level", "kpss_trend")
    ]
    assert all(
        {"statistic", "p_value", "lags"} <= set(each) for each in [*tests, model["ljung_box"]]
    )


def test_the_printed_roster_runs_and_forecasts_as_the_diagnosis_did(forebench, here):
    flags = ["--transform", "clean,boxcox:0.3", "--out", "d", "--horizon", 3]
    models = [word for m in ("auto_arima", "2,1,0+drift", "naive") for word in ("--model", m)]
    text = forebench("diagnose", "air_passengers", *flags, *models).stdout
    (here / "pasted.yaml").write_text(
        "datasets: [air_passengers]\nsplit: {origins: 1}\n" + text[text.index("\nmodels:\n") :]
    )
    run = bench.run("pasted.yaml", jobs=1, cache=False, report=False, quiet=True)
    assert run.leaderboard["rank"].notna().sum() == 4
    again = run.forecast("clean_boxcox_auto_arima", 3, jobs=1, quiet=True)["forecast"]
    diagnosed = read_strictly(here / "d" / "diagnosis.json")["forecast"]
    assert again.tolist() == pytest.approx([row["forecast"] for row in diagnosed])


def test_of_a_panel_the_first_series_is_taken_and_it_says_so(forebench, here, make_panel):
    panel = make_panel(("007", "a\x1b[31mb"), length=9)
    panel.to_csv("sales.csv", index=False)
    assert "first of 2 series, '007'" in forebench("diagnose", "sales.csv").stderr
    result = forebench("diagnose", "sales.csv", "--series", "a\x1b[31mb")
    assert "a\\x1b[31mb" in result.stdout and "first of" not in result.stderr
    data = read_strictly(here / "results" / "sales-diagnosis" / "diagnosis.json")
    assert data["statistics"]["mean"] == pytest.approx(panel["y"][9:].mean())


def test_of_a_config_any_dataset_can_be_picked(here):
    config = {"name": "both", "datasets": ["air_passengers", "ny_births"]}
    found = bench.diagnose(config, dataset="ny_births", models="naive")
    assert (found["observations"], found.folder.name) == (72, "both-diagnosis")


@pytest.mark.parametrize(
    ("source", "first"),
    [
        (np.array([3.0, 1, 4, 1, 5]), "1"),
        (pd.Series([3, 1, 4, 1, 5], pd.period_range("2020Q2", periods=5, freq="Q")), "2020-04-01"),
        (pd.DataFrame({"year": range(2001, 2006), "sales": [3, 1, 4, 1, 5]}), "2001-01-01"),
    ],
)
def test_values_in_memory_give_an_object_with_tables_and_a_page(here, source, first):
    found = bench.diagnose(source, models=["mean", (0, 1, 0)], horizon=2)
    assert (found["first"], found["observations"]) == (first, 5)
    assert found.models["name"].tolist() == ["mean", "arima_010"]
    assert found.forecast["forecast"].tolist() == pytest.approx([5, 5])
    assert "7. Forecast" in repr(found) and "srcdoc=" in found._repr_html_()


@pytest.mark.parametrize("name", ["diagnosis.html", "diagnosis.json"])
def test_a_file_that_forebench_did_not_write_is_never_replaced(here, name):
    (here / name).write_text("mine")
    with pytest.raises(InputError, match="not written by Forebench"):
        bench.diagnose("air_passengers", out=here)
    assert [(path.name, path.read_text()) for path in here.iterdir()] == [(name, "mine")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["air_passengers", "--transform", "lg"], "Did you mean 'log'?"),
        (["air_passengers", "--model", "0,2,1+drift"], "--model: `constant: true` with 2"),
        (["air_passengers", "--model", "999,0,0"], "--model"),
        (["air_passengers", "--dataset", "other"], "no dataset 'other'"),
        (["air_passengers", "--horizon", "20000"], "at most 10,000 steps"),
        (["air_passengers", "--out", "zeros.csv/x"], "cannot write there: Not a directory"),
        (["m3_other", "--series", "N0"], "has no series 'N0'"),
        (["zeros.csv", "--transform", "log"], "log1p"),
    ],
)
def test_bad_arguments_exit_2_with_the_cause_and_write_nothing(forebench, here, arguments, message):
    (here / "zeros.csv").write_text("sales\n3\n0\n4\n")
    assert message in forebench("diagnose", *arguments, status=2).stderr
    assert not (here / "results").exists()


def test_ets_after_a_log_is_additive_as_in_a_backtest(here):
    bench.diagnose("air_passengers", transform="log", models=["ets"], out="out")
    (model,) = json.loads((here / "out/diagnosis.json").read_text())["models"]
    assert model["spec"].startswith("ETS(A,") and "M" not in model["spec"]
