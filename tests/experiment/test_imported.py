"""Forecasts made elsewhere, ranked beside the models. Scores are checked with pandas."""

import numpy as np
import pandas as pd
import pytest

import bench

MONTHS = pd.date_range("2020-01", periods=48, freq="MS")
ACTUALS = pd.DataFrame(
    {
        "sku": np.repeat(["007", "7", "=b"], 48),
        "month": np.tile(MONTHS, 3),
        "units": np.random.default_rng(0).integers(80, 120, 144).astype(float),
    }
)


def later(months, by):
    return pd.DatetimeIndex(months) + pd.DateOffset(months=by)


def vintages(cutoffs=MONTHS[[35, 38, 41, 44]], steps=(1, 2, 3)):
    """Forecasts that are too high by their step, in a shuffled order."""
    rows = pd.MultiIndex.from_product([["007", "7", "=b"], cutoffs, steps])
    rows = rows.to_frame(False, ["sku", "cutoff", "step"])
    rows["month"] = [
        c + pd.DateOffset(months=s) for c, s in zip(rows.cutoff, rows.step, strict=True)
    ]
    rows = rows.merge(ACTUALS, how="left")
    return rows.assign(erp=rows.units.fillna(100) + rows.step).sample(frac=1, random_state=0)


@pytest.fixture
def run(here):
    def run(forecasts=None, params=(), data=ACTUALS, models=("naive",), keys=(), **top):
        data.to_csv("sales.csv", index=False)
        params = dict(params)
        if forecasts is not None:
            forecasts.to_csv("erp.csv", index=False)
            params["path"] = "erp.csv"
        config = {
            "datasets": [{"path": "sales.csv", "value": "units", **dict(keys)}],
            "models": [*models, {"name": "erp", "model": "imported", "params": params}],
            "metrics": ["mae"],
        }
        return bench.run(config | top, jobs=1, report=False, cache=False, quiet=True)

    return run


def board(result):
    return result.leaderboard.set_index("model")


def cutoffs(result):
    return sorted(set(result.forecasts.cutoff))


def notes(result):
    return " ".join(result.stored.manifest["datasets"][0]["notes"])


def test_a_column_of_the_data_is_scored_where_it_has_forecasts(run):
    data = ACTUALS.assign(
        erp=(ACTUALS.units + 2).where(ACTUALS.month.between("2023-03", "2023-10"))
    )
    result = run(params={"column": "ERP"}, data=data)
    assert board(result).loc["erp", ["rank", "mae", "failed"]].tolist() == [1, 2, 0]
    assert sorted(set(result.forecasts.ds)) == MONTHS[38:46].tolist()
    assert "lead time of erp is unknown" in notes(result)


def test_with_a_split_an_empty_cell_fails_its_fold(run):
    data = ACTUALS.assign(erp=ACTUALS.units + 2)
    data.loc[47, "erp"] = np.nan
    result = run(params={"column": "erp"}, data=data, split={"horizon": 1, "origins": 4})
    fallback = abs(data.units[47] - data.units[35])
    assert board(result).loc["erp", "failed"] == 1
    assert board(result).loc["erp", "mae"] == pytest.approx((11 * 2 + fallback) / 12, rel=1e-4)


def test_a_column_is_rolled_up_with_the_values_but_never_from_part_of_a_period(run):
    days = pd.date_range("2024-01-01", periods=70)
    data = pd.DataFrame({"day": days, "units": 10, "erp": [np.nan] * 45 + [11] * 25})
    keys = {"frequency": "weekly", "duplicates": "sum", "season": 1}
    rows = run(params={"column": "erp"}, data=data, keys=keys).forecasts.query("model == 'erp'")
    assert rows.forecast.tolist() == [77] * 3


@pytest.mark.parametrize(
    ("made", "form"),
    [
        (lambda cutoff: later(cutoff, 1), "%Y-%m-%d"),
        (lambda cutoff: later(cutoff, 1) + pd.Timedelta(days=14), "%d/%m/%Y"),
        (lambda cutoff: later(cutoff, 1) - pd.Timedelta(days=1), "%Y-%m-%d"),
    ],
)
def test_snapshots_set_the_cutoffs_to_the_last_month_that_had_ended(run, made, form):
    rows = vintages()
    snapshots = rows[["erp", "month", "sku"]].assign(snapshot=made(rows.cutoff).strftime(form))
    result = run(snapshots)
    assert cutoffs(result) == MONTHS[[35, 38, 41, 44]].tolist()
    last_known = rows.merge(ACTUALS, left_on=["sku", "cutoff"], right_on=["sku", "month"])
    naive = (last_known.units_x - last_known.units_y).abs().mean()
    assert board(result).mae[["erp", "naive"]].tolist() == pytest.approx([2, naive], rel=1e-4)


def test_a_snapshot_that_skips_its_own_month_gives_the_models_no_more_than_it_had(run):
    rows = vintages(steps=(2, 3))
    snapshots = rows[["sku", "month", "erp"]].assign(made=later(rows.cutoff, 1))
    assert cutoffs(run(snapshots)) == MONTHS[[35, 38, 41, 44]].tolist()
    assert cutoffs(run(snapshots, {"cutoff": "made"})) == MONTHS[[36, 39, 42, 45]].tolist()


def test_rows_that_match_nothing_are_counted_and_shown(run):
    rows = vintages(MONTHS[[38, 41, 44, 46]])
    rows = pd.concat([rows, rows[:2].assign(sku="gone")])[["sku", "month", "cutoff", "erp"]]
    said = notes(run(rows))
    assert "2 for series that are not in the data ('gone'; the first in row 38)" in said
    assert "6 for times after the last actual" in said and "3 in no fold" in said
    assert "scored 27 of 38 forecasts" in said


def test_with_a_split_a_cutoff_that_the_file_lacks_is_a_failed_fold(run):
    rows = vintages()[1:]
    result = run(rows[["sku", "month", "cutoff", "erp"]], split={"horizon": 3, "origins": 4})
    assert board(result).failed.to_dict() == {"erp": 1, "naive": 0}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda rows: pd.concat([rows, rows[3:4].assign(erp=0)]),
            "rows 5 and 38: .* two forecasts",
        ),
        (lambda rows: rows.assign(made=later(rows.month, 1)), "row 2: .* is after the time"),
        (lambda rows: rows.assign(sku="x" + rows.sku), "no forecast to score.* not in the data"),
        (lambda rows: rows.drop(columns="sku"), "names the series"),
        (lambda rows: rows.assign(other=1), "Set `column`"),
    ],
)
def test_a_file_that_cannot_be_matched_safely_is_refused(run, change, words):
    rows = vintages()
    with pytest.raises(bench.InputError, match=words):
        run(change(rows[["sku", "month", "erp"]].assign(made=later(rows.cutoff, 1))))


@pytest.mark.parametrize(("actual", "forecast"), [("W-MON", "D"), ("D", "MS"), ("MS", "D")])
def test_forecasts_of_other_periods_are_refused_though_some_dates_match(run, actual, forecast):
    data = pd.DataFrame({"day": pd.date_range("2024-01", "2024-12", freq=actual), "units": 7})
    with pytest.raises(bench.InputError, match="do not go by the periods"):
        run(
            pd.DataFrame({"day": pd.date_range("2024-07", "2024-11", freq=forecast), "erp": 1}),
            data=data,
        )


@pytest.mark.parametrize("across", ["month", "sku"])
def test_a_wide_plan_is_matched_by_id_and_time(run, across):
    plan = ACTUALS[ACTUALS.month >= "2023-07"].assign(month=lambda d: d.month.dt.strftime("%b %Y"))
    down = "sku" if across == "month" else "month"
    wide = plan.pivot(index=down, columns=across, values="units") + 3
    assert board(run(wide.reset_index())).loc["erp", ["mae", "folds"]].tolist() == [3, 3]


def test_a_nixtla_frame_gives_an_entry_for_each_model_with_its_intervals(here):
    rows = vintages().rename(columns={"sku": "unique_id", "month": "ds", "units": "y"})
    frame = rows[["unique_id", "ds", "cutoff", "y"]].assign(High=rows.erp, Low=rows.y - 1)
    frame["High-lo-80"], frame["High-hi-80"] = frame.High - 2.5, frame.High + 2.5
    both = {"name": "both", "model": "ensemble", "params": {"of": ["High", "Low"]}}
    keys = {"models": [both], "levels": [80], "metrics": ["mae", "coverage_80"]}
    result = bench.run(ACTUALS, forecasts=frame, quiet=True, **keys)
    assert board(result).mae.to_dict() == {"both": 0.5, "Low": 1, "High": 2}
    high = result.forecasts.query("model == 'High'")
    assert high.y.between(high["lo_80"], high["hi_80"]).mean() == pytest.approx(2 / 3)
    assert "High" in (result.folder / "report.html").read_text(encoding="utf-8")


def test_a_submission_forecasts_the_test_file_by_id(forebench, here):
    (here / "train.csv").write_text("V1,V2,V3,V4,V5,V6,V7,V8\nH1,1,2,3,4,5,6,7\nH2,9,8,7,6,5,4,\n")
    (here / "test.csv").write_text("V1,V2,V3\nH1,8,9\nH2,3,2\n")
    (here / "entry.csv").write_text("id,F1,F2,F3\nD9,1,1,1\nH2,3,4,NA\nH1,8,9,NA\n")
    command = "run train.csv --layout rows --forecasts entry.csv --models naive --metrics mae"
    command += " --no-report --jobs 1 --out run"
    assert "`test_path`" in forebench(*command.split(), status=2).output
    forebench(*command.split(), "--test-path", "test.csv")
    assert board(bench.load("run")).mae.to_dict() == {"entry": 0.5, "naive": 1.5}


def test_last_months_forecast_is_scored_and_then_passed_over(forebench, here):
    ACTUALS[ACTUALS.month < "2023-11"].to_csv("sales.csv", index=False)
    options = ["--metrics", "mae", "--no-report", "--jobs", "1"]
    forebench("run", "sales.csv", "--models", "mean", "--out", "old", *options)
    forebench("forecast", "old", "--out", "october.csv", "--jobs", "1")
    means = ACTUALS[ACTUALS.month < "2023-11"].groupby("sku").units.mean()
    ACTUALS.assign(
        units=ACTUALS.units.where(ACTUALS.month < "2023-11", ACTUALS.sku.map(means) + 0.25)
    ).to_csv("sales.csv", index=False)
    options += ["--forecasts", "october.csv"]
    forebench("run", "sales.csv", "--models", "naive", "--out", "new", *options)
    result = bench.load("new")
    assert cutoffs(result) == [MONTHS[45]] and len(result.forecasts) == 2 * 3 * 2
    assert board(result).loc["october", ["rank", "mae"]].tolist() == pytest.approx([1, 0.25], 1e-3)
    (here / "october.csv").unlink()
    assert "passing over 'october'" in forebench("forecast", "new", "--out", "next.csv").output
    assert set(pd.read_csv("next.csv").model) == {"naive"}
    assert "imported" in forebench("forecast", "new", "--model", "october", status=2).output


def stack(exports, form, folder):
    """Saves the exports as a planner might, and returns the `path` that names them."""
    texts = [export.to_csv(index=False) for export in exports]
    if form == "files":
        for number, text in enumerate(texts[::-1]):
            (folder / f"erp_{number}.csv").write_text(text)
        return "erp_*.csv"
    whole = "".join(texts) if form == "headers" else pd.concat(exports).to_csv(index=False)
    (folder / "stacked.csv").write_text(whole)
    return "stacked.csv"


@pytest.mark.parametrize("form", ["files", "headers", "rows"])
@pytest.mark.parametrize("kind", ["undated", "wide", "own", "cumulative"])
def test_monthly_exports_that_overlap_are_each_scored_from_their_own_cutoff(run, here, kind, form):
    rows = vintages(MONTHS[[42, 43, 44, 47]]).sort_values(["cutoff", "sku", "month"])
    rows["made"] = later(rows.cutoff, 1)
    exports = [each[["sku", "month", "erp"]] for _, each in rows.groupby("cutoff")]
    if kind == "wide":
        exports = [e.pivot(index="sku", columns="month", values="erp") for e in exports]
        exports = [export.reset_index() for export in exports]
    elif kind == "own":
        exports = [e.set_axis(["unique_id", "ds", "forecast"], axis=1) for e in exports]
        exports = [export.assign(model="ets") for export in exports]
    elif kind == "cumulative":
        dated = rows[["sku", "made", "month", "erp"]]
        exports = [dated[dated.made <= made] for made in dated.made.unique()]
    result = run(params={"path": stack(exports, form, here)})
    assert cutoffs(result) == MONTHS[42:45].tolist()
    assert board(result).loc["erp", ["mae", "failed"]].tolist() == [2, 0]
    assert "Skipped" not in notes(result)


def test_launches_and_blanks_do_not_shift_the_cutoffs_of_undated_exports(run):
    rows = vintages(MONTHS[42:45]).sort_values(["cutoff", "sku", "month"])
    # One series has a shorter history, and its first export lacks its first month.
    rows = rows[(rows.sku != "7") | (rows.month > MONTHS[43])]
    result = run(rows[["sku", "month", "erp"]], data=ACTUALS.drop(range(48, 58)))
    assert board(result).loc["erp", ["mae", "failed"]].tolist() == [2, 0]
    folds = result.forecasts.groupby("unique_id").cutoff.nunique()
    assert folds.to_dict() == {"007": 3, "7": 2, "=b": 3}


def test_a_second_table_with_a_title_is_not_taken_for_an_export(run, here):
    plan, sold = (ACTUALS[ACTUALS.month.dt.year == y].to_csv(index=False) for y in (2023, 2022))
    (here / "plan.csv").write_text(f"{plan}\nLast year's sales\n{sold}")
    with pytest.raises(bench.InputError, match="`last_row: 37`"):
        run(params={"path": "plan.csv"})


@pytest.mark.parametrize("order", [["sku", "month"], ["month"], ["erp"]])
def test_exports_that_were_sorted_together_are_refused_with_a_fix_that_works(run, order):
    rows = vintages(MONTHS[[43, 44]]).sort_values(order)
    with pytest.raises(bench.InputError, match="add a column `made`"):
        run(rows[["sku", "month", "erp"]])
    result = run(rows[["sku", "month", "erp"]].assign(made=later(rows.cutoff, 1)))
    assert board(result).mae["erp"] == 2


def test_our_own_forecasts_keep_their_cutoffs_when_stacked_end_to_end_or_sorted(run):
    rows = vintages(MONTHS[[41, 44]]).sort_values(["cutoff", "sku", "month"])
    own = pd.DataFrame(
        {"unique_id": rows.sku, "ds": rows.month, "model": "x", "forecast": rows.erp}
    )
    assert cutoffs(run(own)) == MONTHS[[41, 44]].tolist()
    for order in ("ds", "forecast"):
        assert cutoffs(run(own[9:].sort_values(order))) == [MONTHS[44]]


def test_a_correction_below_a_plan_is_not_taken_for_an_export(run):
    plan = ACTUALS[ACTUALS.month >= "2023"]
    for row in (plan[3:4], plan[11:12], plan[3:6]):
        with pytest.raises(bench.InputError, match="two forecasts for one period"):
            run(pd.concat([plan, row.assign(units=0)]))


def test_imported_forecasts_join_the_default_roster(here):
    rows = vintages(MONTHS[[44]])[["sku", "cutoff", "month", "erp"]]
    result = bench.run(ACTUALS, forecasts=rows, jobs=1, report=False, quiet=True)
    assert board(result).mae["imported"] == 2 and "auto" in board(result).index


def test_last_months_workbook_is_scored_too(run):
    run(vintages(), data=ACTUALS[ACTUALS.month < "2023-11"]).forecast(
        "naive", out="plan.xlsx", jobs=1, quiet=True
    )
    table = ACTUALS.pivot(index="month", columns="sku", values="units")
    expected = (table[-2:] - table.iloc[-3]).abs().to_numpy().mean()
    assert board(run(params={"path": "plan.xlsx"})).mae["erp"] == pytest.approx(expected)


def test_the_index_that_pandas_saves_is_no_model(run):
    rows = vintages().rename(columns={"sku": "unique_id", "month": "ds", "units": "y"})
    rows = rows[["unique_id", "ds", "cutoff", "y", "erp"]].reset_index(names="")
    assert set(board(run(rows)).index) == {"naive", "erp"}


def test_an_entry_is_not_applicable_to_the_datasets_that_it_does_not_match(run):
    datasets = [{"path": "sales.csv", "value": "units"}, "air_passengers"]
    data = ACTUALS.assign(erp=ACTUALS.units + 2)
    result = run(params={"column": "erp"}, data=data, datasets=datasets)
    assert result.leaderboard.query("model == 'erp'")["rank"].notna().tolist() == [True, False]


def test_a_missing_actual_needs_no_forecast(run):
    data = ACTUALS.assign(erp=ACTUALS.units + 2)
    data.loc[44, ["units", "erp"]] = np.nan
    result = run(params={"column": "erp"}, data=data)
    assert board(result).loc["erp", ["mae", "failed"]].tolist() == [2, 0]
