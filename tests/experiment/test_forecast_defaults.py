"""What a planner gets from `forecast` with no options, and in a workbook."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.escape import unescape

import bench
from bench.core.dataset import Dataset
from bench.experiment.review import series_to_review
from bench.runs.xlsx import Sheet, save_workbook

MONTHS = pd.date_range("2021-01-01", periods=30, freq="MS")
LINES = {
    "007": ("north", "toys", 10.0 + np.arange(30)),
    "=1+1": ("north", "toys", 60.0 - 2 * np.arange(30)),
    "<r>late</r>": ("south", "tools", 100.0 + 3 * np.arange(28)),
    "gone": ("south", "tools", 50.0 + np.arange(15)),
    "returns": ("south", "toys", 20.0 - np.arange(30)),
}


def run(config, **options):
    return bench.run(config, cache=False, report=False, quiet=True, jobs=1, **options)


def config(**keys):
    frame = pd.concat(
        pd.DataFrame({"sku": sku, "region": region, "kind": kind, "ds": MONTHS[: len(y)], "y": y})
        for sku, (region, kind, y) in LINES.items()
    )
    dataset = {"frame": frame, "id": ["sku", "region"], "attributes": "kind", "value": "y"}
    return {"datasets": [dataset], "models": ["drift"], "metrics": ["mae"], **keys}


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    return run(config(levels=[90]), out=tmp_path_factory.mktemp("lines"))


def test_forecasts_end_together_a_year_on_and_ended_series_are_named(lines, forebench):
    assert lines.forecasts["step"].max() < 12
    printed = forebench("forecast", lines.folder, "--out", "next.csv", "--jobs", 1).stderr
    assert "1 series left out, having ended" in printed and "gone" in printed
    table = pd.read_csv("next.csv", dtype={"sku": str})
    assert list(table)[4:] == ["forecast", "lo_90", "hi_90", "sku", "region"]
    by_sku = table.groupby("sku")
    assert set(by_sku["ds"].max()) == {"2024-06-01"}
    assert {sku: rows.tolist() for sku, rows in by_sku["forecast"]} == {
        "007": list(range(40, 52)),
        "'=1+1": [0] * 12,
        "<r>late</r>": list(range(184, 224, 3)),
        "returns": list(range(-10, -22, -1)),
    }
    assert table.query("sku != 'returns'")["lo_90"].min() == 0


@pytest.mark.parametrize("model", ["drift", lambda panel: np.ones((len(panel.ids), panel.horizon))])
def test_one_value_dated_far_ahead_does_not_end_the_other_series(here, capsys, model):
    keys = config(models=[model])
    frame = keys["datasets"][0]["frame"]
    preorder = frame[:1].assign(ds=pd.Timestamp("2024-10-01"))
    keys["datasets"][0]["frame"] = pd.concat([frame, preorder])
    ends = run(keys).forecast(jobs=1).groupby("sku")["ds"].max()
    assert ends.to_dict() == dict.fromkeys(["<r>late</r>", "=1+1", "returns"], MONTHS.shift(12)[-1])
    assert "long after all the others end: '007/north'" in capsys.readouterr().err


def test_a_series_that_no_fold_tested_is_named(here, capsys):
    keys = config()
    frame = keys["datasets"][0]["frame"]
    keys["datasets"][0]["frame"] = pd.concat([frame, frame[28:30].assign(sku="new")])
    assert "new" in set(run(keys).forecast(jobs=1)["sku"])
    assert "check 'new/north': the series took no part" in capsys.readouterr().err

    run(keys | {"models": ["ses", "naive"]}).forecast("ses", jobs=1)
    said = " ".join(capsys.readouterr().err.split())
    assert "ses failed on 'new/north'" in said and "fewer origins" not in said


def test_align_end_and_nonnegative_false_give_each_series_its_own_unclipped_forecast(here):
    table = run(config(), align="end", nonnegative=False, horizon=2).forecast(quiet=True)
    last = table.groupby("sku").last()
    assert last.loc["gone", "ds"] == MONTHS[16] and last.loc["=1+1", "forecast"] == -2
    assert list(table)[5:9] == ["lo_80", "hi_80", "lo_95", "hi_95"]


def test_a_backtest_is_clipped_by_each_training_window_but_not_on_a_benchmark(here):
    def below_zero(task):
        return np.full(task.horizon, -1.0)

    frame = pd.DataFrame({"y": [5.0] * 6 + [-3.0] + [5.0] * 6})
    split = {"horizon": 1, "origins": "all", "window": 4, "step": 1}
    datasets = [{"frame": frame, "split": split}, {"name": "ny_births", "split": {"origins": 1}}]
    points = run({"datasets": datasets, "models": [below_zero]}).forecasts.groupby("dataset")
    assert points.get_group("data")["forecast"].tolist() == [0] * 3 + [-1] * 4 + [0] * 2
    assert set(points.get_group("ny_births")["forecast"]) == {-1}


def test_levels_and_quantiles_are_those_of_the_naive_methods_normal_errors(forebench):
    frame = pd.DataFrame({"y": [100.0, 102.0] * 10})
    run({"datasets": [frame], "models": ["naive"]}, out="run")
    flags = ("--horizon", 1, "--levels", "50,90", "--quantiles", 0.975)
    header, row = forebench("forecast", "run", *flags).stdout.splitlines()
    assert header.endswith("forecast,lo_50,hi_50,lo_90,hi_90,q_0.975")
    z = np.array([-0.67449, 0.67449, -1.64485, 1.64485, 1.95996])
    assert list(map(float, row.split(",")[-5:])) == pytest.approx(102 + 2 * z, abs=1e-4)
    assert "between 0 and 1" in forebench("forecast", "run", "--quantiles", 95, status=2).stderr


def test_the_workbook_has_text_ids_totals_that_add_up_and_the_series_to_review(lines, here):
    lines.forecast(horizon=3, out="plan.xlsx", quiet=True, jobs=1)
    book = openpyxl.load_workbook("plan.xlsx")
    assert book.sheetnames == ["Forecast", "Totals", "Intervals", "To review", "Leaderboard"]
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    header, *rows = book["Forecast"].values
    assert header == ("sku", "region", "kind", "model", "2023-07-01", "2023-08-01", "2023-09-01")
    assert {row[0]: row[4:] for row in rows} == {
        "007": (40, 41, 42),
        "=1+1": (0, 0, 0),
        "<r>late</r>": (190, 193, 196),
        "returns": (-10, -11, -12),
    }
    totals = {row[:2]: row[2] for row in book["Totals"].values}
    assert (totals["kind", "toys"], totals["kind", "tools"]) == (30, 190)
    assert (totals["region", "north"], totals["Total", "Total"]) == (40, 220)
    assert book["Intervals"].max_row == 1 + 2 * len(rows)
    review = {row[1]: row[3] for row in book["To review"].values}
    assert "left out" in review["gone/south"] and "all zeros" in review["=1+1/north"]
    assert [path.name for path in Path().iterdir()] == ["plan.xlsx"]


def test_any_text_and_every_digit_come_back_from_a_workbook(tmp_path, monkeypatch):
    monkeypatch.setattr("bench.runs.xlsx._CELLS_AT_ONCE", 1)
    names = [
        " a ",
        "a&b<c>",
        "a\rb\nc",
        "\x1b[0m",
        "_x0041_",
        "=1+1",
        "日本",
        *map(str, range(200)),
    ]
    numbers = np.random.default_rng(0).normal(size=len(names)) * 10.0 ** np.arange(-100, 107)
    numbers[3] = np.nan
    table = pd.DataFrame({"<id>": names, "2024-01-01": numbers})
    save_workbook([Sheet("a/b", table.iloc[:, :1], table.iloc[:, 1:])], tmp_path / "a.xlsx")
    read = pd.read_excel(tmp_path / "a.xlsx", "a_b", dtype=object, keep_default_na=False)
    assert read.columns.tolist() == table.columns.tolist()
    assert list(map(unescape, read["<id>"])) == names
    assert read["2024-01-01"].tolist() == ["" if np.isnan(each) else each for each in numbers]


@pytest.mark.parametrize(
    ("history", "forecast", "reason"),
    [
        ([0, 0, 3, 0, 0, 1, 11], [60, 130], "far outside"),
        ([100, 104, 110], [80, 40], "far outside"),
        ([0, 0, 3, 0] * 3 + [11], [11, 11], "last value"),
        ([100, 120, 140], [160, 180], None),
        ([0, 3, 0, 2, 0], [0, 0], "all zeros"),
        ([0, 0, 0, 0], [0, 0], None),
        ([0] * 9 + [50] * 30 + [0], [50, 50], "unusual zeros"),
        ([50] * 30 + [0, np.nan, 0], [50, 50], "unusual zeros"),
        ([0, 0, 1] * 10 + [0] * 3, [0.3, 0.3], None),
        (([9] * 9 + [0] * 3) * 3, [9, 9], None),
    ],
)
def test_which_series_deserve_a_look(history, forecast, reason):
    values = np.array([7, 0, *history], float)  # after another series, which must not count
    offsets, ids = np.array([0, 1, 2, len(values)]), np.array(["a", "b", "c"], object)
    dataset = Dataset("d", ids, offsets, values, np.arange(len(values)))
    found = series_to_review(dataset, np.arange(3), np.array([[7, 7], [0, 0], forecast], float))
    assert [(reason in why, list(at)) for why, at in found.items()] == [(True, [2])] * bool(reason)
