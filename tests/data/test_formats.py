"""Workbooks, Parquet, frames, .tsf and the built-in datasets."""

from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from bench.core.errors import InputError
from bench.core.specs import DatasetSpec, SplitSpec
from bench.data.builtin import BUILTIN_DATASETS
from bench.data.load import load_dataset
from bench.data.splits import make_folds
from bench.data.summary import describe, summarise

MONTHS = pd.date_range("2020-01", periods=4, freq="MS")
VALUES = [1.234, 2.345, 987, 4.567]
ROWS = [["month", "sales"], *zip(MONTHS.date, VALUES, strict=True)]


@pytest.fixture
def workbook(tmp_path):
    def workbook(sheets, merged=(), **keys):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return load_dataset(DatasetSpec("book", tmp_path / "book.xlsx", **keys))

    return workbook


@pytest.mark.parametrize("keys", [{}, {"decimal": ","}])
def test_the_one_sheet_with_data_is_read_and_its_numbers_are_never_in_doubt(workbook, keys):
    dataset = workbook(
        {"Cover": [["Report", date(2020, 5, 1)]], "Data": [["Title"], [], *ROWS]}, **keys
    )
    assert (dataset.values.tolist(), dataset.times.tolist()) == (VALUES, MONTHS.tolist())


def test_two_sheets_with_data_need_the_key(workbook):
    sheets = {"North": ROWS, "South": [*ROWS, [date(2020, 5, 1), 9]]}
    with pytest.raises(InputError, match="'North' and 'South'.*`sheet`"):
        workbook(sheets)
    assert workbook(sheets, sheet="south").values[-1] == 9


def test_an_error_cell_is_refused_with_the_row_of_the_sheet(workbook):
    with pytest.raises(InputError, match="row 7: '#DIV/0!'"):
        workbook({"Data": [[], *ROWS, [date(2020, 5, 1), "#DIV/0!"]]})


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="as far as XFD1048576. Delete stray"):
        load_dataset(DatasetSpec("book", tmp_path / "book.xlsx"))


def test_an_id_merged_down_its_rows_belongs_to_each(workbook):
    rows = [["shop", "month", "y"], *([shop, m, 1] for shop in "ab" for m in MONTHS.date)]
    assert workbook({"Data": rows}, merged=["A2:A5", "A6:A9"]).lengths.tolist() == [4, 4]


def test_hours_that_drifted_by_milliseconds_are_whole_hours(workbook):
    hours = pd.date_range("2020-01-01 22:00", periods=4, freq="h")
    drifted = hours - pd.to_timedelta(range(4), "ms") * 5
    dataset = workbook({"Data": [["t", "y"], *([time, 1] for time in drifted.to_pydatetime())]})
    assert dataset.times.tolist() == hours.tolist()


def test_a_date_cell_and_a_time_cell_make_one_time(workbook):
    rows = [["Date", "Time", "y"], *([date(2020, 1, 1), time(hour), 1] for hour in range(4))]
    assert workbook({"Data": rows}).times[-1] == datetime(2020, 1, 1, 3)


@pytest.mark.parametrize(
    "frame",
    [
        pd.Series(VALUES, MONTHS),
        pd.Series(VALUES, MONTHS.to_period("M"), name="sales"),
        pd.DataFrame({"ds": MONTHS, "y": VALUES}, index=[7, 3, 9, 1]),
        pd.DataFrame({"ds": MONTHS.date, "y": [Decimal(str(value)) for value in VALUES]}),
        pd.DataFrame({"ds": MONTHS.strftime("%b %Y"), "y": [1.234, "2.345", 987, 4.567]}),
        pd.DataFrame({"id": pd.Categorical([7] * 4), "ds": MONTHS, "y": VALUES}).set_index(
            ["id", "ds"]
        ),
        pd.DataFrame({"ds": MONTHS, "y": VALUES}).set_index("ds", drop=False),
        pd.DataFrame([VALUES], index=["a"], columns=MONTHS),
        pl.DataFrame({"unique_id": ["a"] * 4, "ds": list(MONTHS.date), "y": VALUES}, strict=False),
        pl.LazyFrame({"ds": list(MONTHS.date), "y": VALUES, "tags": [[1]] * 4}, strict=False),
    ],
)
def test_frames_of_every_shape_give_the_series(frame):
    dataset = load_dataset(DatasetSpec("x", frame=frame))
    assert (dataset.values.tolist(), dataset.times.tolist()) == (VALUES, MONTHS.tolist())


def test_parquet_keeps_an_index_of_periods(tmp_path):
    pd.DataFrame({"y": VALUES}, MONTHS.to_period("M")).to_parquet(tmp_path / "a.parquet")
    assert load_dataset(DatasetSpec("x", tmp_path / "a.parquet")).times.tolist() == MONTHS.tolist()


@pytest.mark.parametrize(
    "frame", [pd.DataFrame({"y": []}), {"y": [1]}, pd.DataFrame({"y": [None]})]
)
def test_what_is_no_frame_of_values_is_refused(frame):
    with pytest.raises(InputError, match="the frame of 'x'"):
        load_dataset(DatasetSpec("x", frame=frame))


def test_a_file_that_is_not_there_gets_the_nearest_name(save):
    with pytest.raises(InputError, match="Did you mean 'sales.csv'"):
        load_dataset(DatasetSpec("x", save("", "sales.csv").with_name("sale.csv")))


def test_tsf_brings_its_own_frequency_starts_and_horizon(read):
    dataset = read(
        "# Notes\n@relation R\n@attribute series_name string\n@attribute start_timestamp date\n"
        "@frequency quarterly\n@horizon 2\n@data\n"
        "T1:1990-01-01 00-00-00:1.125,?,3\nT2:1991-07-01 00-00-00:4,5\n",
        "data.tsf",
    )
    np.testing.assert_array_equal(dataset.values, [1.125, np.nan, 3, 4, 5])
    assert dataset.calendar.labels(dataset.times[2:]) == ["1990-07-01", "1991-07-01", "1991-10-01"]
    assert (dataset.ids.tolist(), dataset.season, dataset.horizon) == (["T1", "T2"], 4, 2)


def test_tsf_without_starts_takes_its_season_from_the_frequency(read):
    dataset = read("@attribute name string\n@frequency half_hourly\n@data\nA:1,2\n", "data.tsf")
    assert (dataset.calendar.dated, dataset.season) == (False, 48)


def test_air_passengers_is_box_and_jenkins_series_g():
    dataset = load_dataset(DatasetSpec("air_passengers"))
    assert summarise(dataset, make_folds(dataset, SplitSpec(origins=8))) == {
        "name": "air_passengers",
        "series": 1,
        "observations": 144,
        "missing": 0,
        "first": "1949-01-01",
        "last": "1960-12-01",
        "frequency": "monthly",
        "season": 12,
        "sum": 40363,
        "folds": 8,
        "notes": [],
    }
    assert "1949-01-01 to 1960-12-01, season 12" in describe(dataset)


@pytest.mark.parametrize(("competition", "size"), [("m1", 1001), ("m3", 3003), ("tourism", 1311)])
def test_one_origin_gives_every_series_of_a_competition_its_fold(competition, size):
    names = [name for name in BUILTIN_DATASETS if name.startswith(competition)]
    datasets = [load_dataset(DatasetSpec(name)) for name in names]
    assert sum(len(make_folds(dataset, SplitSpec(origins=1))) for dataset in datasets) == size


def test_the_naive_forecast_of_m3_yearly_has_its_published_smape():
    dataset = load_dataset(DatasetSpec("m3_yearly"))
    folds = make_folds(dataset, SplitSpec(origins=1))
    actual, naive = dataset.values[folds.test_rows], dataset.values[folds.end - 1, None]
    assert dataset.ids[0] == "N0001"
    assert np.mean(200 * abs(actual - naive) / (actual + naive)) == pytest.approx(17.88, abs=0.005)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (DatasetSpec("m3_montly"), "Did you mean 'm3_monthly'"),
        (DatasetSpec("ny_births", value=("y",)), "is built in"),
    ],
)
def test_a_built_in_dataset_asked_for_wrongly_is_refused(spec, words):
    with pytest.raises(InputError, match=words):
        load_dataset(spec)
