"""Which column is which, gaps and repeats, and a second file of later values."""

import numpy as np
import pandas as pd
import pytest

from bench.core.specs import SplitSpec
from bench.data.splits import make_folds


def contents(dataset):
    values = np.nan_to_num(dataset.values, nan=-1)
    return {name: values[dataset.rows(n)].tolist() for n, name in enumerate(dataset.ids)}


def long(header, *keys):
    rows = [f"{key},2020-0{m},{10 * n + m}" for n, key in enumerate(keys) for m in (1, 2, 3)]
    return "\n".join([header, *rows]) + "\n"


def test_ids_stay_text(read):
    assert list(contents(read(long("id,ds,y", "007", "07", "7", "NA")))) == ["007", "07", "7", "NA"]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (long("StoreID,month,units", 1, 2), ["1", "2"]),
        (long("Filiale,Monat,Menge", "Nord", "Süd"), ["Nord", "Süd"]),
        (long("store,item,month,units", "1,1", "1,2", "2,1"), ["1/1", "1/2", "2/1"]),
        (long("shop,currency,month,units", "a,EUR", "b,EUR"), ["a", "b"]),
        (long("sku,month,units", "10-200", "10-300"), ["10-200", "10-300"]),
        ("OrderID,date,y\n901,2020-01,1\n907,2020-02,1\n950,2020-03,1\n", ["y"]),
        (long("sku,month,units", "only"), ["only"]),
        ("month,column height\n2020-01,1\n2020-02,2\n2020-03,3\n", ["column height"]),
        (long("code,name,month,units", "a,Ann", "b,Bob"), ["a", "b"]),
        (long("id,month,units", "b", "é") + "e\u0301,2020-04,1", ["b", "é"]),
        (long("id,month,units", "a", "A"), ["a", "A"]),
        ("name,y\na,1\na,2\na,3\nb,4\nb,5\n", ["a", "b"]),
        (
            "date,weather,y\n" + "".join(f"2020-01-0{d},{'rs'[d % 2]},1\n" for d in range(1, 9)),
            ["y"],
        ),
        ("id,date,y\n" + "".join(f"{d},2020-01-0{d},1\n" for d in range(1, 9)), ["y"]),
    ],
)
def test_the_id_is_found_where_there_is_no_doubt(read, text, ids):
    assert read(text).ids.tolist() == ids


@pytest.mark.parametrize(
    ("text", "keys", "words"),
    [
        (long("city,name,month,units", "a,A", "a,A", "b,B"), {}, ["'city' and 'name'", "`id`"]),
        (long("price,month,units", 3.5), {}, ["'price' and 'units'", "`value`"]),
        ("date,store,sold\n2020-01,1,1.2K\n2020-02,1,1.3K\n", {}, ["'sold'", "`value`"]),
        ("sales,price\n1900,3\n1937,3\n1974,3\n1921,3\n", {}, ["`value`"]),
        (
            "d,y\n2024-01-05,1\n2024-01-06,1\n2024-01-08,1\n",
            {"frequency": "B"},
            ["row 3", "business"],
        ),
        (long("shipped,ordered,units", "2020-05-01", "2020-06-01"), {}, ["`time`"]),
        (long("id,month,units", "a", ""), {}, ["row 5", "no 'id'"]),
        (long("id,month,units", "a"), {"value": ("unit",)}, ["Did you mean 'units'"]),
        (long("id,month,y", "a"), {"value": ("y",), "regressors": ("Y",)}, ["one role"]),
        (long("id,month,y", "North", "b") + "north,2020-04,1", {}, ["rows 2 and 8", "alike"]),
        ("d,a,a\n2020-01,1,2\n2020-02,3,4\n", {"layout": "columns"}, ["two series are named"]),
        ("V1,V2,V3\nH1,1,2\nH2,3,4\n", {}, ["layout: rows"]),
        ("sku,2020-01,2020-O2,2020-03,2020-04\na,1,2,3,4\n", {}, ["'2020-O2'"]),
        ("month,y\nJan,1\nFeb,2\nMar,3\n", {}, ["row 2", "time_format"]),
    ],
)
def test_columns_in_doubt_are_refused_with_the_key(refusal, text, keys, words):
    message = refusal(text, **keys)
    assert all(word in message for word in words), message


def test_a_spare_column_is_unused_unless_declared(read):
    text = "date,units,revenue,promo\n2020-01,1,10,TRUE\n2020-02,2,20,false\n"
    assert read(text, value=("units",)).regressors is None
    declared = read(text, value=("units",), regressors=("PROMO", "revenue"))
    assert declared.regressors.tolist() == [[1, 10], [0, 20]]
    assert declared.regressor_names == ("promo", "revenue")


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("date,a,b\n2020-01,1,\n2020-02,2,5\n2020-03,3,6\n", {"layout": "columns"}),
        ("date,a,x,b\n2020-01,1,0,\n2020-02,2,0,5\n2020-03,3,0,6\n", {"value": ("a", "b")}),
        ("sku,Jan 2020,Feb 2020,Mar 2020,Total\na,1,2,3,6\nb,,5,6,11\nTotal,1,7,9,17\n", {}),
        ("Title\nname,unit,2003,2002,2001\na,kg,3,2,1\nb,kg,6,5,..\n", {}),
        ("name,X2001,X2002,X2003\na,1,2,3\nb,,5,6\n", {}),
        (",2020 Q1,2020 Q2,2020 Q3\na,1,2,3\nb,,5,6\n", {}),
        ("sku,43831,43862,43891\na,1,2,3\nb,,5,6\n", {}),
        ("V1,V2,V3,V4\na,1,2,3\nb,5,6,\n", {"layout": "rows"}),
        ("sku,1,2,3\na,1,2,3\nb,5,6,\n", {"layout": "rows"}),
        ("a,1,2,3\nb,5,6\n", {"layout": "rows"}),
    ],
)
def test_wide_layouts_give_a_series_for_each_column_or_row(read, text, keys):
    assert contents(read(text, **keys)) == {"a": [1, 2, 3], "b": [5, 6]}


def test_columns_named_like_years_beside_a_date_column_are_series(read):
    dataset = read("date,2001,2002,2003\n2020-01,7,2,9\n2020-02,4,5,1\n", layout="columns")
    assert contents(dataset) == {"2001": [7, 4], "2002": [2, 5], "2003": [9, 1]}


def test_a_row_for_each_year_and_a_column_for_each_month_is_one_series(read):
    months = pd.date_range("2020", periods=12, freq="MS").strftime("%b")
    rows = [[year, *range(start, start + 12), 99] for year, start in ((2020, 5), (2021, 17))]
    dataset = read(pd.DataFrame(rows, columns=["Year", *months, "Annual"]).to_csv(index=False))
    assert dataset.values.tolist() == list(range(5, 29))
    assert dataset.times.tolist() == pd.date_range("2020", periods=24, freq="MS").tolist()


def test_an_empty_series_is_named_and_does_not_stop_the_rest(read):
    dataset = read(long("id,ds,y", "a") + "b,2020-01,\nb,2020-02,NA\n")
    assert contents(dataset) == {"a": [1, 2, 3]}
    assert "1 series left out, with no values: 'b'." in dataset.notes


REPEATED = "id,ds,y\n7,2024-03-01,1\n7,2024-03-02,2\n7,2024-03-01,5\n7,2024-03-03,4\n"


def test_a_repeated_time_names_the_rows_and_the_key(refusal):
    message = refusal(REPEATED)
    assert "rows 2 and 4" in message and "2024-03-01" in message and "`duplicates" in message


@pytest.mark.parametrize(("how", "first"), [("sum", 6), ("mean", 3), ("last", 5)])
def test_duplicates_are_merged_as_asked(read, how, first):
    assert read(REPEATED, duplicates=how).values.tolist() == [first, 2, 4]


SPARSE = "sku,day,sold\na,2024-01-01,1\na,2024-01-02,2\na,2024-01-07,3\nb,2024-01-04,4\n"


def test_with_many_timestamps_absent_the_meaning_of_a_gap_is_asked(read, refusal):
    assert "rows 3 and 4" in refusal(SPARSE, id=("sku",)) and "`missing: zero`" in refusal(SPARSE)
    assert contents(read(SPARSE, missing="fill")) == {"a": [1, 2, -1, -1, -1, -1, 3], "b": [4]}


def test_zeros_run_to_the_end_of_the_dataset_and_never_before_a_first_row(read):
    dataset = read(SPARSE, missing="zero")
    assert contents(dataset) == {"a": [1, 2, 0, 0, 0, 0, 3], "b": [4, 0, 0, 0]}


def test_series_and_limit_take_a_part(read, refusal):
    text = long("id,ds,y", "c", "a", "b")
    assert list(contents(read(text, limit=2))) == ["c", "a"]
    assert contents(read(text, series=("b",))) == {"b": [21, 22, 23]}
    assert "no series 'd'" in refusal(text, series=("d",))


def test_later_values_are_appended_by_id_and_one_origin_is_the_published_split(read, save):
    later = save("V1,V2,V3\nb,30,31\na,8,9\n", "test.csv")
    text = "V1,V2,V3,V4,V5,V6,V7,V8\na,1,2,3,4,5,6,7\nb,24,25,26,27,28,29,\n"
    dataset = read(text, layout="rows", test_path=later, season=4)
    folds = make_folds(dataset, SplitSpec(origins=1))
    assert dataset.values[folds.test_rows].tolist() == [[8, 9], [30, 31]]
    assert (folds.end - folds.start).tolist() == [7, 6]


def test_a_short_later_file_is_read_day_first_like_the_earlier(read, save):
    later = save("d,y\n01/02/2020,3\n02/02/2020,4\n", "test.csv")
    dataset = read("d,y\n30/01/2020,1\n31/01/2020,2\n", test_path=later)
    assert (dataset.values.tolist(), dataset.horizon) == ([1, 2, 3, 4], 2)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,2020-03,1\nb,2020-04,1", "not after"),
        ("a,2020-04,1\nc,2020-04,1", "'c'"),
        ("a,2020-04,1\na,2020-05,1\nb,2020-04,1", "same number"),
    ],
)
def test_a_later_file_that_does_not_follow_on_is_refused(refusal, save, rows, cause):
    later = save("id,ds,y\n" + rows, "test.csv")
    assert cause in refusal(long("id,ds,y", "a", "b"), test_path=later)


LABELLED = (
    "shop,item,family,area,zip,month,y,price,footfall\n"
    "a,1,,30,007,2020-01,1,9,70\na,1,food,30,007,2020-02,2,8,71\n"
    "b,1,toys,45.5,010,2020-01,3,7,72\nb,1,toys,45.5,010,2020-02,4,6,73\n"
    "b,1,toys,45.5,010,2020-03,,5,74\n"
)


def test_id_columns_attributes_and_past_regressors_are_kept_apart(read):
    dataset = read(
        LABELLED,
        id=("shop", "item"),
        attributes=("family", "area", "zip"),
        regressors=("price",),
        past_regressors=("footfall",),
    )
    static = {**dataset.id_columns, **dataset.attributes}
    assert {name: column.tolist() for name, column in static.items()} == {
        "shop": ["a", "b"],
        "item": ["1", "1"],
        "family": ["food", "toys"],
        "area": [30, 45.5],
        "zip": ["007", "010"],
    }
    assert dataset.regressors.tolist() == [[9], [8], [7], [6]]
    assert dataset.past_regressors.tolist() == [[70], [71], [72], [73]]
    assert dataset.future.regressors.tolist() == [[5]]


def test_attributes_follow_their_series_in_every_layout(read):
    rows = read("sku,kind,2020,2021,2022\na,x,1,2,3\nb,y,,,\nc,z,1,2,3\n", attributes=("kind",))
    assert rows.attributes["kind"].tolist() == ["x", "z"]
    columns = read(LABELLED, id=("shop",), value=("y", "price"), attributes=("family",))
    assert columns.ids.tolist() == ["a/y", "a/price", "b/y", "b/price"]
    assert columns.id_columns["variable"].tolist() == ["y", "price"] * 2
    assert columns.attributes["family"].tolist() == ["food", "food", "toys", "toys"]


def test_an_attribute_that_changes_within_a_series_is_refused(refusal):
    message = refusal(LABELLED, id=("shop",), value=("y",), attributes=("price",))
    assert "row 3" in message and "row 2" in message and "one value for each series" in message
