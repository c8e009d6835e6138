import pandas as pd
import pytest

from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.data.future import with_future
from bench.data.load import load_dataset

DATA = "store,date,y,price,promo\n" + "".join(
    f"{store},2024-01-{day},5,1,0\n" for store in ("07", "7") for day in (15, 22, 29)
)


@pytest.fixture
def ahead(save):
    """The future rows, as (id, time, regressors...)."""

    def ahead(future, data=DATA, **keys):
        spec = DatasetSpec("x", save(data), **{"regressors": ("price", "promo"), **keys})
        dataset = load_dataset(spec)
        source = save(future, "future.csv") if isinstance(future, str) else future
        rows = with_future(dataset, spec, source, 2).future
        times = dataset.calendar.labels(rows.times)
        return list(zip(dataset.ids[rows.series], times, *rows.regressors.T, strict=True))

    return ahead


EXPECTED = [("07", "2024-02-05", 2.5, 0), ("07", "2024-02-12", 3, 1), ("7", "2024-02-05", 4, 1)]


def test_columns_and_rows_in_another_order_are_matched_by_name_and_time(ahead):
    text = "Promo;Date;Price;Store\n1;05/02/2024;4;7\n1;12/02/2024;3;07\n0;05/02/2024;2,5;07\n"
    assert ahead(text) == EXPECTED
    assert (
        ahead(pd.DataFrame(EXPECTED[::-1], columns=["unique_id", "ds", "price", "promo"]))
        == EXPECTED
    )


def test_rows_of_the_data_with_no_value_yet_are_the_future(ahead):
    rows = "".join(f"{store},{time},,{price},{promo}\n" for store, time, price, promo in EXPECTED)
    assert ahead(None, DATA + rows) == EXPECTED


def test_without_an_id_column_every_series_gets_the_rows_after_its_end(ahead):
    text = "date,price,promo\n2024-01-29,9,9\n2024-02-05,2,1\n"
    assert ahead(text) == [("07", "2024-02-05", 2, 1), ("7", "2024-02-05", 2, 1)]


def test_a_month_is_matched_whichever_day_dates_it(ahead):
    data = "date,y,price,promo\n2023-12-31,5,1,0\n2024-01-31,6,1,0\n"
    assert ahead("date,price,promo\nFeb 2024,2,1\n", data) == [("y", "2024-02-29", 2, 1)]


def test_without_dates_rows_follow_on_in_order(ahead):
    data = "y,price,promo\n5,1,0\n6,1,0\n"
    assert ahead("price,promo\n2,1\n3,0\n", data) == [("y", "3", 2, 1), ("y", "4", 3, 0)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("store,date,price\n7,2024-02-05,1\n", "no column 'promo'"),
        ("store,date,price,promo\n7,2024-02-06,1,0\n", "row 2: .*not on the data's calendar"),
        ("store,date,price,promo\n7,2024-02-05,1,0\n7,2024-02-05,2,0\n", "rows 2 and 3"),
        ("store,date,price,promo\n8,2024-02-05,1,0\n", "'8' are not those"),
        ("store,date,price,promo\n7,2024-01-22,1,0\n", "no row lies after"),
    ],
)
def test_a_future_file_that_does_not_match_is_refused(ahead, text, words):
    with pytest.raises(InputError, match=words):
        ahead(text)
