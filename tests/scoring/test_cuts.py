"""`Run.score` and `show`, against figures worked out with pandas from forecasts.parquet."""

import io
import re

import numpy as np
import pandas as pd
import pytest

import bench

OPTIONS = {"cache": False, "report": False, "jobs": 1, "quiet": True}
KINDS = {"a": "Tea & 50%", "b": "Tea & 50%", "c": "Coffee", "d": "Coffee", "late": "Coffee"}


def worst(actual, forecast):
    return np.abs(actual - forecast).max()


@pytest.fixture(scope="module")
def frame(make_panel):
    """One series starts too late for the first origins, and one lacks a scored value."""
    frame = make_panel(list(KINDS)).drop(range(240, 264))
    frame["y"] *= frame["unique_id"].map({"a": 100, "b": 10, "c": 1, "d": 1, "late": 1})
    frame.loc[175, "y"] = np.nan
    frame.loc[frame["unique_id"] == "d", "y"] *= np.tile([0.1, 1.9], 30)
    return frame.assign(kind=frame["unique_id"].map(KINDS), price=1 + frame.index % 7)


@pytest.fixture(scope="module")
def run(tmp_path_factory, frame):
    dataset = {"name": "d", "frame": frame, "value": "y", "id": "unique_id"}
    config = {
        "datasets": [dataset | {"attributes": ["kind"], "weight": "price"}],
        "models": ["naive", "seasonal_naive", "drift"],
        "split": {"horizon": 4, "origins": 5, "gap": 1},
        "metrics": ["mase", "wape", worst],
        "levels": [80],
    }
    return bench.run(config, out=tmp_path_factory.mktemp("run"), **OPTIONS)


@pytest.fixture(scope="module")
def points(run, frame):
    columns = ["unique_id", "model", "cutoff", "ds", "step", "y", "forecast"]
    points = run.forecasts[columns].astype({"unique_id": str, "model": str}).dropna()
    return points.merge(frame[["unique_id", "ds", "kind", "price"]])


def pooled(points, keys):
    error, size = (
        (points["forecast"] - points["y"]) * points["price"],
        points["y"] * points["price"],
    )
    sums = points.assign(wape=error.abs(), bias=error, size=size).groupby(keys)
    return 100 * sums[["wape", "bias"]].sum().div(sums["size"].sum(), axis=0)


def assert_agree(table, expected):
    found = table.set_index(expected.index.names).loc[expected.index, expected.columns]
    np.testing.assert_allclose(found.to_numpy(float), expected, rtol=1e-9)


def test_no_cut_gives_the_stored_leaderboard(run, points):
    pd.testing.assert_frame_equal(run.score(), run.leaderboard, rtol=1e-9)
    assert_agree(run.leaderboard, pooled(points, ["model"])[["wape"]])


def test_groups_at_some_steps_are_pooled_by_value_and_ranked(run, points):
    table = run.score(by="kind", steps=[2, 4], metrics=["wape", "bias"])
    assert list(table.columns[:6]) == ["dataset", "kind", "rank", "model", "wape", "bias"]
    assert_agree(table, pooled(points[points["step"].isin([2, 4])], ["kind", "model"]))
    assert list(table["rank"]) == list(table.groupby("kind")["wape"].rank())


@pytest.mark.parametrize(("by", "sum_to"), [(None, "kind"), (None, "total"), ("kind", "total")])
def test_sums_cover_the_same_series_in_forecasts_and_actuals(run, points, by, sum_to):
    groups = ["kind"] if "kind" in (by, sum_to) else []
    keys, outer = [*groups, "model", "cutoff", "ds"], [by, "model"] if by else ["model"]
    valued = points.assign(
        y=points["y"] * points["price"], forecast=points["forecast"] * points["price"]
    )
    values, units = (each.groupby(keys)[["y", "forecast"]].sum() for each in (valued, points))
    table = run.score(by=by, sum_to=sum_to, metrics=["wape", "bias", "mae"])
    assert_agree(table, pooled(values.reset_index().assign(price=1), outer))
    mae = (units["y"] - units["forecast"]).abs().groupby([*groups, "model"]).mean()
    assert_agree(table, mae.groupby(outer).mean().to_frame("mae"))


def test_mase_of_a_sum_is_that_of_the_summed_series(run, frame, tmp_path):
    tea = frame[frame["kind"] == KINDS["a"]].groupby("ds", as_index=False)["y"].sum()
    split = {"horizon": 4, "origins": 5, "gap": 1}
    alone = bench.run(tea, models=["naive", "drift"], out=tmp_path, **split, **OPTIONS)
    table = run.score(by="kind", sum_to="kind")
    assert "msis_80" not in table and "worst" in table
    expected = alone.leaderboard.set_index("model")[["mase"]]
    assert_agree(table[table["kind"] == KINDS["a"]], expected)


def test_first_step_of_overlapping_origins_is_evidence_as_if_they_did_not_overlap(frame, tmp_path):
    one = frame.loc[frame["unique_id"] == "a", ["ds", "y"]]
    keys = {"models": ["naive", "mean"], "origins": 8, "step": 1, "out": tmp_path} | OPTIONS
    short = bench.run(one, horizon=1, end="2019-01", **keys).leaderboard
    long = bench.run(one, horizon=12, **keys)
    assert long.leaderboard["tied_with_best"].all() and not short["tied_with_best"].all()
    pd.testing.assert_frame_equal(long.score(steps=1), short, rtol=1e-9)


def test_classes_come_from_the_volume_and_variation_before_the_first_cutoff(run):
    def classes(kind):
        return run.score(by=["unique_id", kind]).groupby("unique_id")[kind].first().to_dict()

    assert classes("abc") == {"a": "A", "b": "B", "c": "C", "d": "C", "late": "C"}
    assert classes("xyz") == {"a": "X", "b": "X", "c": "X", "d": "Y", "late": "X"}


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        ({"by": "knd"}, "Did you mean 'kind'"),
        ({"steps": 1}, "steps 2 to 5"),
        ({"steps": 2.5}, "whole numbers"),
        ({"sum_to": "total", "metrics": "coverage_80"}, "not the sums"),
        ({"metrics": "sql"}, "did not forecast"),
        ({"metrics": "wap"}, "Did you mean 'wape'"),
    ],
)
def test_impossible_cut_is_refused_with_its_cause(run, cut, message):
    with pytest.raises(bench.InputError, match=message):
        run.score(**cut)


def test_series_with_different_cutoffs_are_not_summed(frame, tmp_path):
    ragged = frame[["unique_id", "ds", "y"]].drop([58, 59])
    done = bench.run(ragged, models=["naive"], origins=1, align="end", out=tmp_path, **OPTIONS)
    with pytest.raises(bench.InputError, match="align: calendar"):
        done.score(sum_to="total")


def test_show_prints_the_same_cut_and_runs_no_plugin_unasked(run, forebench):
    cut = ["--by", "kind", "--steps", "2-3,5"]
    printed = forebench(
        "show", run.folder, *cut, "--metrics", "wape,bias", "--format", "csv"
    ).stdout
    expected = run.score(by="kind", steps=[2, 3, 5], metrics=["wape", "bias"])
    spelt = run.score(by="KIND", steps="2-3,5", metrics=["wape", "bias"])
    pd.testing.assert_frame_equal(spelt.rename(columns=str.lower), expected)
    assert_agree(pd.read_csv(io.StringIO(printed)), expected.set_index(["kind", "model"])[["wape"]])
    text = " ".join(forebench("show", run.folder, *cut).stdout.split())
    assert "d, kind Coffee, at steps 2, 3 and 5: ranked by mase" in text
    assert "a plugin is run only if `metrics` names it: worst" in text


def test_wide_table_marks_the_best_and_its_ties_in_every_format(run, forebench):
    def shown(style):
        return forebench("show", run.folder, "--wide", "--by", "kind", "--format", style).stdout

    table = run.score(by="kind").set_index("model")
    best, tied = (
        table[table["rank"] == 1]["mase"],
        table.query("rank > 1 and tied_with_best")["mase"],
    )
    assert len(best) == 2 and len(tied)
    marks = {"table": ("{}**", "{}* "), "markdown": ("**{}**", "{}†")}
    marks["latex"] = (r"\textbf{{{}}}", r"{}$^\dagger$")
    for style, forms in marks.items():
        text = shown(style).replace("\n", " ")
        for scores, form in zip((best, tied), forms, strict=True):
            assert all(form.format(f"{score:.3f}") in text for score in scores), style
    assert r"model & Coffee & Tea \& 50\% \\" in shown("latex")
    plain = pd.read_csv(io.StringIO(shown("csv")), index_col="model")
    assert plain["Coffee"].to_dict() == pytest.approx(
        table.query("kind == 'Coffee'")["mase"].to_dict()
    )
    assert set(plain["best_on"].dropna().index) == set(best.index)


def test_wide_table_has_the_overall_skill_by_each_metric_that_it_shows(make_panel, forebench):
    datasets = [{"name": f"d{seed}", "frame": make_panel(seed=seed)} for seed in (0, 1)]
    config = {
        "datasets": datasets,
        "models": ["seasonal_naive", "mean"],
        "metrics": ["mase", "wape"],
    }
    board = bench.run(config, origins=2, out="run", **OPTIONS).leaderboard
    wape = board.pivot(index="model", columns="dataset", values="wape")
    skill = 1 - (wape.loc["mean"] / wape.loc["seasonal_naive"]).prod() ** 0.5
    wide = ["show", "run", "--wide", "--metrics", "mase,wape", "--format"]
    plain = pd.read_csv(io.StringIO(forebench(*wide, "csv").stdout), index_col="model")
    assert plain.loc["mean", "overall_skill (wape)"] == pytest.approx(skill)
    assert rf"$-${-100 * skill:.1f}\% (" in forebench(*wide, "latex").stdout


def test_each_group_counts_only_the_points_that_it_left_out(forebench, make_panel):
    frame = make_panel(["a", "b", "c"])
    frame.loc[[58, 59, 119], "y"] = 0
    frame.to_csv("zeros.csv", index=False)
    flags = ["--models", "naive", "--origins", "1", "--metrics", "mape", "--jobs", "1"]
    assert "3 zero actuals" in forebench("run", "zeros.csv", "--no-report", *flags).stdout
    shown = forebench("show", "results/zeros", "--by", "unique_id").stdout
    assert re.findall(r"(\d+) zero actual", shown) == ["2", "1"]


def small_run(frame, out, **split):
    dataset = {"name": "d", "frame": frame, "value": "y", "id": "unique_id"}
    dataset |= {"attributes": ["kind"]} if "kind" in frame else {}
    models = ["naive", "seasonal_naive", "drift", "mean"]
    config = {"datasets": [dataset], "models": models, "split": split, "metrics": ["mae"]}
    return bench.run(config, out=out, **OPTIONS)


def test_sum_of_one_series_has_its_verdict_though_the_origins_overlap(
    make_panel, tmp_path, forebench
):
    run = small_run(make_panel(["a"]), tmp_path, horizon=6, origins=20, step=1)
    assert "20 overlapping origins" in run.verdict["d"]
    shown = forebench("show", tmp_path, "--sum-to", "total").stdout
    assert run.verdict["d"] in " ".join(shown.split())


def test_group_has_the_verdict_of_its_series_run_alone(make_panel, tmp_path, forebench):
    frame = make_panel(["old", *(f"new{i}" for i in range(20))])
    frame["kind"] = frame["unique_id"].str[:3]
    frame = frame[(frame["kind"] == "old") | (frame.index % 60 >= 30)]
    split = {"horizon": 3, "origins": 12}
    small_run(frame, tmp_path / "all", **split)
    shown = " ".join(forebench("show", tmp_path / "all", "--by", "kind").stdout.split())
    for kind, own in frame.groupby("kind"):
        assert small_run(own, tmp_path / kind, **split).verdict["d"] in shown
