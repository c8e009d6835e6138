"""The report's text and embedded data, without a browser."""

import html
import json
import re
import subprocess
import sys
from io import StringIO

import numpy as np
import pandas as pd
import pytest
import yaml

import bench

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
RISING = 100 + np.arange(72) + np.random.default_rng(0).normal(0, 4, 72)


def series(y, frequency="MS", **zone):
    return pd.DataFrame(
        {"ds": pd.date_range("2015", periods=len(y), freq=frequency, **zone), "y": y}
    )


def page_of(run):
    return (run.folder / "report.html").read_text(encoding="utf-8")


def words(page):
    bare = re.sub(r"<(style|script).*?</\1>|<[^>]+>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(bare).split())


def embedded(page):
    return [json.loads(text) for text in re.findall(r'application/json">(.*?)</script>', page)]


def table_after(page, heading):
    """The cells of the first table after a heading, by model and column."""
    table = re.search(r"<table.*?</table>", page[page.index(heading) :], re.DOTALL)[0]
    header, *rows = (
        [words(cell).removesuffix(" baseline") for cell in re.findall(r"<t[hd].*?</t[hd]>", row)]
        for row in re.findall(r"<tr.*?</tr>", table.replace("\n", ""))
    )
    return pd.DataFrame(rows, columns=header).set_index("model")


def broken(task):
    raise ValueError(f"cannot fit {len(task.y)} values")


def wild(task):
    return np.full(task.horizon, 1e300)


def picky(task):
    """Naive, with a form that depends on the window, and one failure."""
    if len(task.y) == 36 and task.y[0] > 1e5:
        raise ValueError(f"no fit on {len(task.y)} values")
    fitted = np.r_[np.nan, task.y[:-1]]
    form = "long" if len(task.y) > 50 else "short"
    return bench.Forecast(np.full(task.horizon, task.y[-1]), fitted=fitted, spec=form)


def leaky(task, api_key, folder):
    raise ValueError(f"{api_key} was refused; see {folder}/log.txt")


def worst_miss(actual, forecast):
    return float(np.abs(actual - forecast).max())


AWKWARD = {
    "constant": (series([5.0] * 48), {"levels": [80]}),
    "zeros": (pd.concat([series([0.0] * 48).assign(unique_id=name) for name in "abc"]), {}),
    "gaps": (series(np.where(np.arange(72) % 3 == 1, np.nan, RISING)), {"levels": [50, 80, 95]}),
    "no dates": (pd.DataFrame({"y": RISING - 130}), {"metrics": ["me", "smape"]}),
    "one point": (series(RISING), {"split": {"horizon": 1, "origins": 1}, "models": ["naive"]}),
    "tiny": (series(RISING * 1e-11, "h", tz="Europe/Berlin"), {"quantiles": [0.1, 0.9]}),
    "overflow": (series(RISING), {"models": ["naive", wild], "metrics": ["rmse", "mae"]}),
    "ragged": (
        pd.concat([series(RISING[:n]).assign(unique_id=f"s{n}") for n in (3, 50, 60, 72)]),
        {"metrics": [worst_miss]},
    ),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_is_drawn_with_no_raw_missing_value(make_run, visit, case):
    frame, config = AWKWARD[case]
    seen = visit(make_run({"d": frame}, **config).folder / "report.html")
    seen.unfold()
    assert seen.page.locator(".viewer path[data-label=actual]").count()
    assert not re.search(r"\b(nan|NaN|None|NaT)\b", seen.page.inner_text("main"))
    assert seen.errors == []


def test_when_nothing_is_ranked_the_page_gives_the_reasons_and_no_chart(make_run):
    page = page_of(make_run({"a": series(RISING), "b": series(RISING)}, [broken]))
    assert "No model could be ranked" in page and "cannot fit" in page
    assert embedded(page) == [] and "Models were ranked" not in page


@pytest.fixture(scope="module")
def frame(make_panel):
    frame = make_panel(list("abcde"))
    frame.loc[frame["unique_id"] == "e", "y"] *= 1e6
    return frame


@pytest.fixture(scope="module")
def panel(make_run, frame):
    split = {"horizon": 6, "origins": 4, "step": 6}
    return page_of(make_run({"d": frame}, ["naive", "drift", "mean", picky], split=split))


def naive_errors(y, end):
    """In sample, at the first step and at all steps, each over the fold's MASE scale."""
    scale, errors = np.abs(y[12:end] - y[: end - 12]).mean(), np.abs(y[end : end + 6] - y[end - 1])
    return np.array([np.abs(np.diff(y[:end])).mean(), errors[0], errors.mean()]) / scale


def test_errors_in_and_out_of_sample_are_on_the_same_folds_and_forms_are_counted(panel, frame):
    by_series = [
        np.mean([naive_errors(rows["y"].to_numpy(), end) for end in ends], axis=0)
        for name, rows in frame.groupby("unique_id")
        for ends in [(42, 48, 54) if name == "e" else (36, 42, 48, 54)]
    ]
    fits = table_after(panel, "The fits:")
    shown = fits.loc["naive", ["mase in sample", "at the first step", "at all steps"]]
    assert list(map(float, shown)) == pytest.approx(np.mean(by_series, axis=0), abs=6e-4)
    assert fits["forms"]["picky"] == f"short: {14 / 19:.0%}; long: {5 / 19:.0%}"


def test_each_mean_ranks_bar_is_one_critical_difference_long_on_a_track_from_1(panel):
    critical = 2.569 * np.sqrt(4 * 5 / (6 * 5))  # Demšar (2006), table 5: 4 models, 5 series
    pattern = r'left:([\d.]+)%;right:([\d.]+)%"></i></span>([\d.]+)'
    bars = re.findall(pattern, panel[panel.index("from 1 to 4") :])
    assert len(bars) == 4
    for left, right, mean in np.array(bars, float):
        expected = np.clip([mean - critical / 2, mean + critical / 2], 1, 4)
        assert [1 + 3 * left / 100, 4 - 3 * right / 100] == pytest.approx(expected, abs=0.01)


def test_the_total_has_the_actuals_of_just_the_series_that_were_forecast(make_run):
    old, new = series(RISING).assign(unique_id="old"), series(RISING).assign(unique_id="new")[-9:]
    split = {"horizon": 6, "origins": 1, "min_train": 24}
    _, total = embedded(page_of(make_run({"d": pd.concat([old, new])}, ["naive"], split=split)))
    (chart,) = total["series"]
    assert chart["y"][-6:] == pytest.approx(2 * RISING[-6:], rel=1e-4)
    assert total["models"][-1]["name"].startswith("actual")
    ((forecast,),), ((actuals,),) = chart["forecasts"]
    assert forecast + actuals == pytest.approx([*[RISING[-7]] * 6, *RISING[-6:]], rel=1e-4)


def test_a_period_counts_once_in_the_volume_however_many_folds_score_it(make_run, frame):
    run = make_run({"d": frame}, ["naive"], split={"horizon": 6, "origins": 5, "step": 1})
    columns = {each["heading"]: each["values"] for each in embedded(page_of(run))[0]["columns"]}
    expected = frame.groupby("unique_id").tail(10).groupby("unique_id")["y"].sum()
    assert columns["y volume"] == pytest.approx(expected[columns["unique_id"]].tolist())


def test_a_volume_that_is_weighted_names_its_weight(make_run, frame):
    keys, split = {"value": "y", "weight": "price"}, {"horizon": 6, "origins": 1}
    run = make_run({"d": frame.assign(price=3)}, ["naive"], keys=keys, split=split)
    columns = {each["heading"]: each["values"] for each in embedded(page_of(run))[0]["columns"]}
    expected = 3 * frame.groupby("unique_id").tail(6).groupby("unique_id")["y"].sum()
    assert columns["y volume × price"] == pytest.approx(expected[columns["unique_id"]].tolist())


def test_five_hundred_origins_become_a_few_columns_of_mean_ranks(make_run):
    y = np.random.default_rng(0).normal(size=600).cumsum()
    split = {"horizon": 1, "origins": 500, "step": 1}
    page = page_of(make_run({"d": pd.DataFrame({"y": y})}, ["naive", "mean"], split=split))
    wins = np.array([abs(y[t] - y[t - 1]) < abs(y[t] - y[:t].mean()) for t in range(100, 600)])
    first, *means = table_after(page, "Rank by").loc["naive"]
    assert first == f"{wins.sum()} of 500"
    assert means == [f"{2 - share:.1f}" for share in wins.reshape(25, 20).mean(axis=1)]


def test_with_many_models_head_to_head_keeps_the_baseline_and_says_what_it_drops(make_run, frame):
    models = [{"name": f"copy {index}", "model": "seasonal_naive"} for index in range(20)]
    run = make_run({"d": frame}, [*models, "mean"], baseline="mean", split={"origins": 1})
    assert run.leaderboard["model"].iloc[-1] == "mean"
    assert table_after(page_of(run), "Head to head").index[-1] == "mean"
    assert "14 of the 21 models" in page_of(run)


def test_long_series_are_cut_to_their_latest_origins_with_the_right_times(make_run, monkeypatch):
    monkeypatch.setattr("bench.report.html.page.MAX_BYTES", limit := 200_000)
    frame = series(np.random.default_rng(0).normal(100, 5, 45_000), "h", tz="Europe/Berlin")
    split = {"horizon": 500, "origins": 30, "step": 500, "gap": 2}
    run = make_run({"d": frame}, ["naive", "drift"], split=split)
    (data,) = embedded(page := page_of(run))
    (chart,), (steps,) = data["series"], data["clocks"].values()
    assert len(page.encode()) < limit and "of its 30 origins" in chart["note"]
    times = pd.to_datetime(np.cumsum(steps), unit="s")
    assert (times == frame["ds"].dt.tz_localize(None)[-len(times) :]).all()
    stored = run.forecasts.query("model == @data['models'][0]['name']")[-500:]
    assert chart["forecasts"][0][-1][0] == pytest.approx(stored["forecast"].tolist(), rel=1e-4)
    assert times[chart["cutoffs"][-1] + 3] == stored["ds"].iloc[0].tz_localize(None)


def test_past_the_size_limit_sections_go_and_leaderboards_stay(make_run, monkeypatch):
    monkeypatch.setattr("bench.report.html.page.MAX_BYTES", limit := 120_000)
    page = page_of(make_run({name: series(RISING) for name in "abcdef"}, ["naive", "drift"]))
    assert len(page.encode()) < limit
    assert 0 < len(embedded(page)) < 6 and page.count('class="models leaderboard') == 7
    assert "charts are left out" in page


def test_the_methods_give_the_split_and_a_config_that_runs(make_run, tmp_path):
    models = ["naive", {"name": "NO", "model": "drift", "transform": "log"}]
    config = {"datasets": ["air_passengers"], "split": {"horizon": 6, "origins": 3}, "seed": 7}
    page = page_of(run := make_run({}, models, **config))
    paragraph = words(re.search(r'<p class="methods">.*?</p>', page)[0])
    for fact in ("144 observations", "horizon 6", "3 origins", "MASE", "Diebold-Mariano", "seed 7"):
        assert fact in paragraph
    config = yaml.safe_load(StringIO(html.unescape(re.search(r"<pre>(.*?)</pre>", page, re.S)[1])))
    again = bench.run(config, out=tmp_path / "again", jobs=1, cache=False, report=False, quiet=True)
    pd.testing.assert_frame_equal(again.leaderboard, run.leaderboard)


def test_no_secret_or_absolute_path_is_in_a_page(make_run, tmp_path):
    series(RISING).to_csv(tmp_path / "sales.csv", index=False)
    model = {"model": leaky, "params": {"api_key": "hunter2hunter2", "folder": str(tmp_path)}}
    run = make_run({}, ["naive", model], datasets=[{"path": str(tmp_path / "sales.csv")}])
    for page in (page_of(run), run._repr_html_()):
        assert "was refused" in page
        assert "hunter2" not in page and str(tmp_path) not in page
    found = bench.diagnose(tmp_path / "sales.csv", models="naive", out=tmp_path / "d", quiet=True)
    assert "sales.csv" in found.html and str(tmp_path) not in found.html


def test_in_a_notebook_names_are_text_and_every_style_is_scoped(make_run):
    models = [{"name": "<script>", "model": "naive"}, "drift"]
    run = make_run({"<i>d</i>": series(RISING)}, models, report=False)
    fragment = run._repr_html_()
    assert run.stored.manifest["findings"]["<i>d</i>"]["verdict"][0] in words(fragment)
    assert "mathjax_ignore" in fragment
    assert "<script" not in fragment and "<i>d" not in fragment and "href" not in fragment
    (style,) = re.findall(r"<style>(.*?)</style>", fragment, re.DOTALL)
    selectors = ",".join(re.findall(r"([^{}]+)\{", style)).split(",")
    assert all(selector.strip().startswith(".forebench-run ") for selector in selectors)


def test_the_report_does_not_load_matplotlib():
    code = "import sys, bench.report.html.page; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
