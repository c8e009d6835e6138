import html
import re

import numpy as np
import pandas as pd
import pytest
import yaml

import bench
from bench.config.load import load_config
from bench.report.html import page as run_page
from bench.report.html.methods import config_text, methods_paragraph
from bench.report.html.page import notebook_html, render_report

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
RISING = 100 + np.arange(72) + np.random.default_rng(0).normal(0, 4, 72)


def series(y, frequency="MS", **zone):
    return pd.DataFrame(
        {"ds": pd.date_range("2015", periods=len(y), freq=frequency, **zone), "y": y}
    )


def words(page):
    return html.unescape(re.sub(r"<(style|script)>.*?</\1>|<[^>]+>", " ", page, flags=re.DOTALL))


def broken(task):
    raise ValueError(f"cannot fit {len(task.y)} values")


def wild(task):
    return np.full(task.horizon, 1e300)


def test_a_panel_with_intervals_has_every_section_in_order(make_run, make_panel):
    models = ["naive", "seasonal_naive", {"model": "select", "params": {"of": ["naive", "mean"]}}]
    page = render_report(make_run({"d": make_panel("abcd")}, [*models, "mean"], levels=[80, 95]))
    assert re.findall(r"<h3>(.*?)</h3>", page) == [
        "Each metric",
        "Forecasts against actuals",
        "Error by step ahead",
        "Rank by origin",
        "Spread over series",
        "Mean rank over series",
        "Head to head",
        "Accuracy against fitting time",
        "Interval coverage",
        "In-sample against out-of-sample error",
        "Forms chosen",
        "Data",
        "Metrics",
        "Config",
    ]
    assert page.index('class="verdict"') < page.index('class="leaderboard') < page.index("<h3>")


AWKWARD = {
    "constant": (series([5.0] * 48), {"levels": [80]}),
    "zeros": (pd.concat([series([0.0] * 48).assign(unique_id=name) for name in "ab"]), {}),
    "gaps": (series(np.where(np.arange(72) % 3 == 1, np.nan, RISING)), {"levels": [50, 80, 95]}),
    "no dates": (pd.DataFrame({"y": RISING - 130}), {"metrics": ["me", "smape"]}),
    "one point": (series(RISING), {"split": {"horizon": 1, "origins": 1}, "models": ["naive"]}),
    "tiny": (series(RISING * 1e-11, "h", tz="Europe/Berlin"), {}),
    "overflow": (series(RISING), {"models": ["naive", wild], "metrics": ["rmse", "mae"]}),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gets_its_charts_and_no_raw_missing_value(make_run, case):
    frame, config = AWKWARD[case]
    page = render_report(make_run({"d": frame}, **config))
    assert "Forecasts against actuals" in page
    assert not re.search(r"\b(nan|None|NaT)\b|&lt;NA", page)


def test_when_nothing_is_ranked_the_page_gives_the_reasons_and_no_chart(make_run):
    page = render_report(make_run({"a": series(RISING), "b": series(RISING)}, [broken]))
    assert "No model could be ranked" in page and "cannot fit" in page
    assert "<svg" not in page and "Models were ranked" not in page


def test_an_unranked_model_is_listed_with_its_reason_and_left_out_of_the_charts(make_run):
    run = make_run({"d": series(RISING)}, ["naive", broken])
    top, charts = render_report(run).split('<h2 id="notes">')[0].split("<h3>Each metric")
    assert run.table("leaderboard")["note"].iloc[-1] in words(top)
    assert "broken" not in charts


def test_thirty_models_on_ten_datasets_are_all_charted_in_under_3_mb(make_run, make_panel):
    frames = {f"set {seed}": make_panel("abcd", seed=seed) for seed in range(10)}
    models = [{"name": f"model number {index}", "model": "drift"} for index in range(30)]
    page = render_report(make_run(frames, models, levels=[80, 95]))
    assert len(page.encode()) < 3e6
    assert page.count("<h3>Each metric") == 10 and "The charts keep to" not in page


def test_a_series_of_45_000_points_adds_little_to_the_page(make_run):
    y = np.random.default_rng(0).normal(size=45_000)
    split = {"horizon": 8760, "origins": 3}
    page = render_report(
        make_run({"d": series(y, "h")}, ["naive", "mean"], split=split, levels=[80])
    )
    assert len(page) < 200_000


def test_past_the_size_limit_charts_go_and_leaderboards_stay(make_run, monkeypatch):
    run = make_run({name: series(RISING) for name in "abc"}, ["naive"])
    limit = len(render_report(run).encode()) - 5000
    monkeypatch.setattr(run_page, "MOST_BYTES", limit)
    page = render_report(run)
    assert len(page.encode()) < limit
    assert (page.count("<h3>Each metric"), page.count('<table class="leaderboard')) == (2, 4)
    assert "charts are left out" in page


def test_the_methods_give_the_split_and_a_config_that_loads(make_run):
    models = ["naive", {"name": "NO", "model": "drift", "transform": "log"}]
    config = {"datasets": ["air_passengers"], "split": {"horizon": 6, "origins": 3}, "seed": 7}
    manifest = make_run({}, models, **config).manifest
    paragraph = methods_paragraph(manifest)
    for fact in ("144 observations", "horizon 6", "3 origins", "MASE", "Diebold-Mariano", "seed 7"):
        assert fact in paragraph
    assert "Diebold-Mariano" in paragraph
    again = load_config(yaml.safe_load(config_text(manifest)))
    assert [model.name for model in again.models] == ["naive", "NO"]
    assert (again.datasets[0].split.horizon, again.models[1].transform[0].name) == (6, "log")


def test_in_a_notebook_names_are_text_and_every_style_is_scoped(make_run):
    run = make_run({"<i>d</i>": series(RISING)}, [{"name": "<script>", "model": "naive"}, "drift"])
    fragment = notebook_html(run)
    assert run.manifest["findings"]["<i>d</i>"]["verdict"][0] in words(fragment)
    assert "mathjax_ignore" in fragment
    assert "<script" not in fragment and "<i>d" not in fragment
    (style,) = re.findall(r"<style>(.*?)</style>", fragment, re.DOTALL)
    selectors = ",".join(re.findall(r"([^{}]+)\{", style)).split(",")
    assert all(selector.strip().startswith(".forebench-run ") for selector in selectors)


def leaky(task, api_key, folder):
    raise ValueError(f"{api_key} was refused; see {folder}/log.txt")


def test_no_secret_or_absolute_path_is_in_a_page(make_run, tmp_path):
    series(RISING).to_csv(tmp_path / "sales.csv", index=False)
    model = {"model": leaky, "params": {"api_key": "hunter2hunter2", "folder": str(tmp_path)}}
    run = make_run({}, ["naive", model], datasets=[{"path": str(tmp_path / "sales.csv")}])
    for page in (render_report(run), notebook_html(run)):
        assert "was refused" in page
        assert "hunter2" not in page and str(tmp_path) not in page
    found = bench.diagnose(tmp_path / "sales.csv", models="naive", out=tmp_path / "d", quiet=True)
    assert "sales.csv" in found.html and str(tmp_path) not in found.html
