import numpy as np
import pandas as pd
import pytest

import bench
from bench.core.errors import InputError
from bench.scoring.compare import compare_runs

IDS = [f"s{index:02}" for index in range(12)]
HEADER = "dataset,rank,model,mase,me,coverage_80,skill,tied_with_best,folds,failed,note\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory, make_panel):
    """Runs `naive`, and `model` under the name `mine`."""

    def call(model="drift", frame=None, **config):
        config = {
            "datasets": [{"name": "d", "frame": make_panel(IDS) if frame is None else frame}],
            "models": ["naive", {"name": "mine", "model": model}],
            "split": {"horizon": 3, "origins": 8},
            "metrics": ["mase", "mae"],
        } | config
        folder = tmp_path_factory.mktemp("run") / "out"
        bench.run(config, out=folder, cache=False, report=False, jobs=1, quiet=True)
        return folder

    return call


@pytest.fixture(scope="module")
def base(run):
    return run()


def rows(comparison):
    return comparison.table.set_index(["model", "metric"]).sort_index()


def test_changed_model_is_like_for_like_significant_and_trips_the_gate(run, base):
    newer = run("mean", metrics=["mase", "rmse"])
    comparison = compare_runs(base, newer)
    table = rows(comparison)
    old, new = (bench.load(f).leaderboard.set_index("model")["mase"]["mine"] for f in (base, newer))
    mine = table.loc["mine", "mase"]
    assert list(mine[["older", "newer", "change"]]) == pytest.approx([old, new, new - old])
    assert (mine["result"], mine["basis"]) == ("worse", "like for like")
    assert list(table.loc["naive"]["result"][["mae", "mase", "rmse"]]) == ["same"] * 3
    assert "Config of model mine changed: model drift -> mean." in comparison.notes
    worse_by = 100 * (new / old - 1)
    assert len(comparison.regressions(worse_by - 1)) == 1 and not comparison.regressions(
        worse_by + 1
    )
    assert not compare_runs(newer, base).regressions(0)


def test_change_within_the_noise_is_not_significant(run, base):
    assert rows(compare_runs(base, run("naive")))["result"]["mine", "mase"] == "not significant"


def test_revised_and_reordered_data_is_rescored_on_the_untouched_folds(run, base, make_panel):
    frame = make_panel(IDS)
    frame.loc[0, "y"] += 1  # In every training window of the first series.
    frame.loc[119, "y"] += 1  # In the last test window of the second.
    shuffled = frame.sort_values(["unique_id", "ds"], ascending=[False, True])
    comparison = compare_runs(base, run(frame=shuffled))
    assert set(comparison.table["basis"]) == {"shared folds"}
    assert set(comparison.table["result"]) == {"same"}
    assert any("87 folds in common" in note for note in comparison.notes)
    assert any("The data of d changed" in note for note in comparison.notes)
    assert "the leader is still" in comparison.notes[-1]

    points = bench.load(base).forecasts.query("model == 'naive' and unique_id != 's00'")
    kept = points[(points["unique_id"] != "s01") | (points["cutoff"] < points["cutoff"].max())]
    expected = (kept["y"] - kept["forecast"]).abs().groupby(kept["unique_id"], observed=True).mean()
    assert rows(comparison)["newer"]["naive", "mae"] == pytest.approx(expected.mean())


def test_other_split_is_not_comparable_and_does_not_pass_the_gate(run, base):
    comparison = compare_runs(base, run(split={"horizon": 2, "origins": 3}))
    assert set(comparison.table["basis"]) == {"not comparable"}
    assert comparison.table["change"].isna().all()
    assert "cannot be checked" in comparison.regressions(1000)[0]


def test_model_that_now_fails_trips_the_gate(run, base):
    comparison = compare_runs(base, run(lambda task: np.full(task.horizon, np.nan)))
    assert rows(comparison)["result"]["mine", "rank"] == "no longer ranked"
    assert comparison.regressions(1000) == ["d: mine was ranked, and no longer is."]


def test_plugin_metric_of_a_stored_run_is_not_executed(run, tmp_path):
    plugin, mark = tmp_path / "loss.py", tmp_path / "ran"
    plugin.write_text(
        f"def worst(a, f):\n    open({str(mark)!r}, 'w').close()\n    return abs(a - f).max()\n"
    )
    folder = run(metrics=[f"{plugin}:worst", "mae"])
    mark.unlink()
    basis = rows(compare_runs(folder, folder))["basis"]["mine"]
    assert not mark.exists()
    assert (basis["worst"], basis["mae"]) == ("unverified", "like for like")


def test_csv_saved_by_a_german_spreadsheet_reads_the_same_but_unverified(base, tmp_path):
    board = pd.read_csv(base / "leaderboard.csv").assign(tied_with_best="WAHR", remark="fine")
    saved = tmp_path / "saved.csv"
    board[::-1].to_csv(saved, sep=";", decimal=",", encoding="utf-8-sig", index=False)
    comparison = compare_runs(saved, base)
    assert set(comparison.table["result"]) == {"same"} and not comparison.regressions(0)
    assert set(comparison.table["basis"]) == {"unverified"} and "Unverified" in comparison.notes[0]


def test_row_numbers_remarks_and_shown_digits_of_a_saved_csv_are_no_change(base, tmp_path):
    board = pd.read_csv(base / "leaderboard.csv").assign(remark="", budget=[1, 2])
    board.to_csv(tmp_path / "a.csv", float_format="%.6g")
    board[::-1].reset_index(drop=True).assign(budget=[9, 9]).to_csv(tmp_path / "b.csv")
    comparison = compare_runs(tmp_path / "a.csv", tmp_path / "b.csv")
    assert set(comparison.table["metric"]) == {"rank", "mase", "mae"}
    assert set(comparison.table["result"]) == {"same"} and not comparison.regressions(0)


@pytest.mark.parametrize("percent", [np.nan, -1])
def test_gate_with_no_usable_percentage_is_refused_and_does_not_pass(base, percent):
    with pytest.raises(InputError, match="0 or more"):
        compare_runs(base, base).regressions(percent)


def test_bare_csvs_keep_names_and_judge_each_metric_by_its_ideal(tmp_path):
    older, newer = tmp_path / "a.csv", tmp_path / "b.csv"
    older.write_text(HEADER + "007,1,'=x,1,-2,70,0,True,3,0,\n007,2,NA,2,1,80,0,True,3,0,\n")
    newer.write_text(HEADER + "007,1,'=x,1.5,1,75,0,True,3,0,\nnew,1,ets,inf,1,80,,True,3,0,\n")
    comparison = compare_runs(older, newer)
    results = rows(comparison)["result"]
    assert results["=x"].to_dict() == {
        "rank": "same",
        "mase": "worse",
        "me": "better",
        "coverage_80": "better",
    }
    assert (results["NA", "rank"], results["ets", "rank"]) == ("removed", "added")
    assert comparison.notes[1:] == [
        "Datasets added: new.",
        "Models added: ets.",
        "Models removed: NA.",
    ]
    assert comparison.regressions(49) == [
        "007: =x is 50% worse (mase 1 -> 1.5).",
        "007: NA was ranked, and no longer is.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("month,sales\n2020-01,3\n2020-02,4\n", "not a leaderboard"),
        (HEADER + "d,1,a,1,1,1,0,True,3,0,\n" * 2, "twice"),
        (HEADER + "d,1,a,1,1,1,0,True,3,0,\nd,2,b,oops,1,1,0,True,3,0,\n", "oops"),
        ("", "bad.csv"),
    ],
)
def test_file_that_is_no_leaderboard_is_refused(tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        compare_runs(tmp_path / "bad.csv", tmp_path / "bad.csv")


def test_a_leader_that_changed_with_a_new_month_is_named(forebench):
    months = pd.date_range("2020-01", periods=31, freq="MS")
    frame = pd.DataFrame({"month": months, "units": [*range(1, 31), 2]})
    flags = "--models naive,mean --metrics mae --horizon 1 --origins 2 --jobs 1 --no-report"
    for rows in (30, 31):
        frame[:rows].to_csv("sales.csv", index=False)
        forebench("run", "sales.csv", *flags.split())
    said = " ".join(forebench("compare", "results/sales").stdout.split())
    assert "the leader changed from naive (mae 1) to mean (mae 14.25)" in said


def test_series_that_grew_unevenly_are_tested_on_the_same_stretches_of_time(make_panel, tmp_path):
    """Counted back from each series' end, a shared fold has another origin in each run."""
    frame = make_panel(["a", "b", "c"])

    def run_on(rows, model, out):
        config = {
            "datasets": [{"name": "d", "frame": rows}],
            "models": [{"name": "m", "model": model}],
            "split": {"horizon": 3, "origins": 10, "align": "end"},
            "metrics": ["mae"],
        }
        return bench.run(config, out=tmp_path / out, cache=False, report=False, jobs=1, quiet=True)

    def far_too_high(task):
        return np.full(task.horizon, task.y[-1] + 1000)

    older = run_on(frame.drop(range(45, 60)), "naive", "older")
    table = bench.compare(older, run_on(frame, far_too_high, "newer")).table
    (row,) = table.query("metric == 'mae'").itertuples()
    assert (row.result, row.basis) == ("worse", "shared folds")
