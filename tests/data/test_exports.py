"""Small likenesses of what statistics offices, pivot tables, pandas and R write."""

import numpy as np
import pandas as pd
import pytest

TWO = {"a": [1, 2, 3], "b": [4, 5, 6]}
COLUMNS = {"layout": "columns"}
ROWS = {"layout": "rows"}
DOWN = "2020-01,1,4\n2020-02,2,5\n2020-03,3,6\n"


def contents(dataset):
    return {name: dataset.values[dataset.rows(n)].tolist() for n, name in enumerate(dataset.ids)}


def long(header, row):
    cells = ((name, n, value) for name in TWO for n, value in enumerate(TWO[name], 1))
    return header + "".join(f"\n{row}".format(id=name, n=n, y=y) for name, n, y in cells)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (",y,y\nunique_id,a,b\nds,,\n" + DOWN, COLUMNS),
        ("Title,a,b\nRelease date,13-02-2024,13-02-2024\nNotes,,\n" + DOWN, COLUMNS),
        (",x,x\nStart,2020-01,2020-01\nNo. Obs,3,3\nSeries ID,a,b\n" + DOWN, COLUMNS),
        ("day,a,b\nfactors,0,1\n" + DOWN, {**COLUMNS, "na_values": ("factors",)}),
        ("Row Labels,a,b,Grand Total\n2020-01,1,4,5\n2020-02,2,5,7\n2020-03,3,6,9\n", COLUMNS),
        ("id,2020-01,2020-02,2020-03,All\na,1,2,3,6\nb,4,5,6,15\nAll,5,7,9,21\n", {}),
        ("Name;01/2020;02/2020;03/2020\na;1;2;3\nb;4;5;6\nGesamtergebnis;5;7;9\n", {}),
        (",2019,,2020,,\nsku,Nov,Dec,Jan,Nov,Dec\na,1,2,3,,\nb,4,5,6,,\n", {}),
        ("geo\\time\t2020 \t2021 \t2022 \t2023 \na\t1 \t2 \t3 p\t: c\nb\t4 \t5 be\t6 \t: \n", {}),
        ("sku,Week 1,Week 2,Week 3,Total\na,1,2,3,6\nb,4,5,6,15\n", ROWS),
        ("Series,N,Kind,1,2,3,4\na,3,MICRO,1,2,3,\nb,3,MICRO,4,5,6,\n", ROWS),
        ("sku,W0,W1,W2,MAX,Share 0,Share 1\na,1,2,3,3,.3,.6\nb,4,5,6,6,.6,.8\n", ROWS),
        (long("LAST UPDATE,geo,TIME_PERIOD,OBS_VALUE", "21/03/24 11:00,{id},202{n},{y}"), {}),
        ("shop,month,y\na,2020,1\n,2021,2\n,2022,3\nb,2020,4\n,2021,5\n,2022,6\n", {}),
        (long(",shop,month,units", "{n}70,{id},2020-0{n},{y}"), {}),
        (long("Date,Time,shop,y", "2020-01-0{n},2020-01-0{n} 06:00,{id},{y}"), {"time": ("Time",)}),
        (long("item_id,timestamp,target,price", "{id},2020-0{n},{y},9.5"), {}),
    ],
)
def test_details_totals_and_flags_are_no_part_of_the_series(read, text, keys):
    assert contents(read(text, **keys)) == TWO


@pytest.mark.parametrize(
    ("text", "keys", "last"),
    [
        ("ticker,2020,2021,2022\nAAPL,1,2,3\nALL,4,5,6\n", {}, "ALL"),
        ("date,Min,Max,Total rain\n" + DOWN.replace("\n", ",9\n"), COLUMNS, "Total rain"),
        (
            "sku,launch,2020-01,2020-02,2020-03\n1,2019-01,1,2,3\n2,2019-02,1,2,3\n3,,1,2,3\n",
            {"id": ("sku",)},
            "3",
        ),
    ],
)
def test_a_last_series_that_only_looks_like_a_total_is_kept(read, text, keys, last):
    assert read(text, **keys).ids[-1] == last


def test_a_header_of_two_levels_names_each_column_by_both(read):
    text = "Price,Close,Close,Open,Open\nTicker,A,B,A,B\nDate,,,,\n" + DOWN.replace("\n", ",0,0\n")
    assert read(text, time=("Date",), value=("Close/B",)).values.tolist() == [4, 5, 6]


def test_a_label_written_once_serves_its_group_only_where_rows_would_repeat(read):
    pivot = "Region,Product,2020,2021,2022\nEast,a,1,2,3\n,b,1,2,3\nWest,a,1,2,3\n,b,1,2,3\n"
    assert read(pivot).ids.tolist() == ["East/a", "East/b", "West/a", "West/b"]
    places = "State,Country,2020,2021,2022\nVIC,AU,1,2,3\nNSW,AU,1,2,3\n,AT,1,2,3\n,BE,1,2,3\n"
    assert read(places).ids.tolist() == ["VIC/AU", "NSW/AU", "/AT", "/BE"]


def test_subtotals_are_named_and_left_out(read):
    rows = [
        "East,a,1,2,3",
        "East Total,,1,2,3",
        "West,a,4,5,6",
        "West,b,1,1,1",
        "West Total,,5,6,7",
    ]
    dataset = read("\n".join(["Region,Product,2020,2021,2022", *rows, "Grand Total,,6,8,10"]))
    assert contents(dataset) == {"East/a": [1, 2, 3], "West/a": [4, 5, 6], "West/b": [1, 1, 1]}
    assert "2 series left out, as subtotals" in dataset.notes[1]


@pytest.mark.parametrize("names", ["Actual,Target", "Quantity,Value"])
def test_a_column_is_not_the_value_for_its_name_alone(refusal, names):
    assert "Set `value`" in refusal(f"month,{names}\n" + DOWN)


def test_the_hour_is_the_time_beside_a_column_of_its_day(read):
    hours = pd.date_range("2020", periods=30, freq="h")
    text = pd.DataFrame({"Date": hours.date, "Time": hours, "y": 1}).to_csv(index=False)
    assert read(text).times.tolist() == hours.tolist()


@pytest.mark.parametrize(
    ("frequency", "values"), [("yearly", [1, 2, 3]), ("Q", [4, 5, 6]), ("monthly", [7, 8, 9])]
)
def test_of_years_quarters_and_months_in_one_column_frequency_keeps_one(
    read, refusal, frequency, values
):
    times = [2018, 2019, 2020, "2020 Q1", "2020 Q2", "2020 Q3", "2020 JAN", "2020 FEB", "2020 MAR"]
    text = "period,y\n" + "".join(f"{time},{n}\n" for n, time in enumerate(times, 1))
    assert "Set `frequency`" in refusal(text, duplicates="sum")
    dataset = read(text, frequency=frequency)
    assert dataset.values.tolist() == values and "Skipped 6 rows" in dataset.notes[0]


def seasons(start, frequency="MS", years=3):
    """Values that count the periods, with each one's year as a planner would label it."""
    size = {"MS": 12, "QS": 4}[frequency]
    times = pd.date_range(start, periods=years * size, freq=frequency)
    names = times.strftime("%b") if size == 12 else "Q" + times.quarter.astype(str)
    year = np.repeat(range(2020, 2020 + years), size)
    return pd.DataFrame({"Year": year, "Period": names, "Sales": range(len(times))}), times


def layouts(frame):
    grid = frame.pivot_table("Sales", "Year", "Period", "sum", sort=False)
    once = frame.assign(Year=frame.Year.astype(str).mask(frame.Year.duplicated(), ""))
    flat = (table.to_csv(index=False) for table in (frame, once))
    return [*flat, grid.to_csv(), grid.T.to_csv(), grid[::-1].to_csv()]


@pytest.mark.parametrize("frequency", ["MS", "QS"])
def test_years_by_seasons_are_one_series_however_they_are_laid_out(read, frequency):
    frame, times = seasons("2020-01", frequency)
    for text in layouts(frame):
        dataset = read(text)
        assert dataset.times.tolist() == times.tolist(), text
        assert dataset.values.tolist() == frame.Sales.tolist(), text


def test_a_fiscal_year_is_refused_and_the_keys_that_it_offers_keep_the_order(read, refusal):
    frame, _ = seasons("2019-07")
    for text in layouts(frame):
        assert "fiscal year" in refusal(text) and "`time: none`" in refusal(text)
        assert read(text, time=("none",), season=12).values.tolist() == frame.Sales.tolist(), text


def test_years_among_their_own_months_are_not_taken_for_ids(refusal):
    rows = [f"{label},5\n" for year in (2020, 2021) for label in (year, "Jan", "Feb", "Mar")]
    assert "pivot table" in refusal("Row Labels,Sum of Sales\n" + "".join(rows))


def test_in_a_log_ids_that_differ_in_case_are_two_series_and_are_named(read):
    text = "code,day,qty\n85A,2020-01-01,1\n85A,2020-01-02,2\n85a,2020-01-03,3\n"
    dataset = read(text, id=("code",), duplicates="sum", missing="zero")
    assert contents(dataset) == {"85A": [1, 2, 0], "85a": [3]}
    assert "'85A' and '85a'" in dataset.notes[0]
