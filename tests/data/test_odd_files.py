"""Files that are easy to misread, through the public API, and the advice that they get."""

import gzip
import re
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import bench

MONTHS = pd.date_range("2019-01", periods=24, freq="MS")
SALES = np.arange(101, 125)
TOTAL = SALES.sum()


def reading(source, **keys):
    return bench.check(source, quiet=True, **keys).datasets[0]


def size(source, **keys):
    found = reading(source, **keys)
    return found["series"], found["observations"], found["sum"]


def message(source, **keys):
    with pytest.raises(bench.InputError) as caught:
        reading(source, **keys)
    return str(caught.value)


def advised(text, key):
    """The key with the value that a message gives it."""
    return yaml.safe_load(re.search(rf"`({key}: [^`]+)`", text)[1])


def lines(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def wide(*rows):
    return lines(["Product", *MONTHS.strftime("%b %Y")], *([name, *row] for name, row in rows))


def monthly(header, *columns, form="%Y-%m"):
    return header + lines(*zip(MONTHS.strftime(form), *columns, strict=True))


PRODUCTS = [("Soap", SALES), ("Floss", 2 * SALES)]
NAMED_LIKE_TOTALS = [("Total Care Mouthwash", SALES + 7), ("Total Repair Shampoo", SALES // 2)]


@pytest.mark.parametrize(
    ("last_rows", "series"),
    [
        (NAMED_LIKE_TOTALS, 4),
        ([("Sum Product", SALES)], 3),
        ([("Total", SALES + 40)], 3),
        ([("Total", 3 * SALES)], 2),
        ([("Total units", 3 * SALES + SALES % 2)], 2),
        ([("Average", 1.5 * SALES)], 2),
        ([NAMED_LIKE_TOTALS[0], ("Grand Total", 4 * SALES + 7)], 3),
    ],
)
def test_a_last_row_is_a_total_only_if_it_adds_up(save, last_rows, series):
    rows = PRODUCTS + last_rows
    expected = sum(values.sum() for _, values in rows[:series])
    assert size(save(wide(*rows))) == (series, 24 * series, expected)


OTHERS = [("Gel", SALES % 7), NAMED_LIKE_TOTALS[0]]
NORTH, SOUTH = 3 * SALES, SALES % 7 + SALES + 7


@pytest.mark.parametrize(
    "rows",
    [
        [("Total", NORTH + SOUTH), *PRODUCTS, *OTHERS],
        [*PRODUCTS, *OTHERS, ("All products", NORTH + SOUTH)],
        [*PRODUCTS, *OTHERS, ("Company Total", NORTH + SOUTH)],
        [*PRODUCTS, *OTHERS, ("Total", NORTH + SOUTH), ("Average", (NORTH + SOUTH) / 4)],
        [
            ("All", NORTH + SOUTH),
            ("North total", NORTH),
            *PRODUCTS,
            ("South total", SOUTH),
            *OTHERS,
        ],
        [*PRODUCTS, ("Total N", NORTH), *OTHERS, ("Total S", SOUTH), ("Total", NORTH + SOUTH)],
    ],
)
def test_totals_anywhere_in_a_wide_table_are_left_out(save, rows):
    expected = (4, 96, (NORTH + SOUTH).sum())
    assert size(save(wide(*rows))) == expected
    names, columns = zip(*rows, strict=True)
    assert size(save(monthly(lines(["month", *names]), *columns)), layout="columns") == expected


def test_a_total_is_kept_where_it_is_asked_for_or_is_a_series_of_a_long_table(save, forebench):
    rows = [("Total", NORTH), *PRODUCTS]
    assert size(save(wide(*rows)), series="Total") == (1, 24, NORTH.sum())
    long = "id,month,y\n" + "".join(monthly("", y, form=f"{name},%Y-%m") for name, y in rows)
    shown = forebench("check", save(long), "--models", "naive").output
    assert "3 series" in shown and "totals of others: 'Total'" in shown


def test_yearly_totals_between_the_months_are_not_used(save):
    names = [*MONTHS[:12].strftime("%b %Y"), "Total 2019", *MONTHS[12:].strftime("%b %Y")]
    rows = ([name, *np.insert(y, 12, y[:12].sum())] for name, y in PRODUCTS)
    assert size(save(lines(["Product", *names], *rows))) == (2, 48, 3 * TOTAL)


def test_a_second_table_with_no_title_gets_advice_that_works(save):
    path = save(monthly("month,y\n", SALES) + "\n2019,1278\n2020,1422\n")
    assert size(path, **advised(message(path), "last_row")) == (1, 24, TOTAL)
    path = save(wide(*PRODUCTS, ("Soap", 9 * SALES), ("Floss", 8 * SALES)))
    assert size(path, **advised(message(path), "last_row")) == (2, 48, 3 * TOTAL)


def test_columns_that_a_flag_joins_with_commas_get_advice_that_works(save):
    path = save(monthly("a,b,month,y\n", SALES, form="x,z,%Y-%m"))
    assert size(path, **advised(message(path, id="a,b"), "id")) == (1, 24, TOTAL)


@pytest.mark.parametrize(("last", "series"), [(3 * SALES, 2), (SALES + 7, 3)])
def test_a_last_column_is_a_total_only_if_it_adds_up(save, last, series):
    path = save(monthly("month,Soap,Floss,Colgate Total\n", SALES, 2 * SALES, last))
    assert size(path, layout="columns")[0] == series


@pytest.mark.parametrize(
    "second",
    [
        "\nYearly totals\n,Units\n2019,1278\n2020,1422\n",
        "\nTotals 2019 to 2020\n2019,1278\n2020,1422\n",
        ",Units\n2019,1278\n2020,1422\n",
        "Total,2700\n\nYear,Sold\n2019,1278\n2020,1422\n",
        "\n" + monthly("", SALES + 1, form="%Y%m"),
    ],
)
def test_a_second_table_is_named_and_the_advised_last_row_reads_the_first(save, second):
    path = save(monthly(",Units\n", SALES, form="%Y%m") + second)
    text = message(path)
    assert "second table" in text and "duplicates" not in text and "na_values" not in text
    assert size(path, **advised(text, "last_row")) == (1, 24, TOTAL)


def test_the_advised_header_reads_the_second_table(save):
    path = save(monthly("month,net\n", SALES) + "\nGross\n" + monthly("month,gross\n", 2 * SALES))
    text = message(path)
    assert "row 27" in text and "'Gross'" in text
    assert size(path, **advised(text, "header")) == (1, 24, 2 * TOTAL)


def test_a_small_wider_table_below_does_not_replace_the_first(save):
    path = save(monthly("month,net\n", SALES) + "\nmonth,net,tax\n" + "2030-01,1,2\n2030-02,1,2\n")
    assert size(path, **advised(message(path), "last_row")) == (1, 24, TOTAL)


@pytest.mark.parametrize("divider", ["ADJUSTED\n", "\n", wide()])
@pytest.mark.parametrize("keys", [{}, {"duplicates": "sum"}])
def test_a_second_block_of_the_same_series_is_never_added_to_the_first(save, divider, keys):
    adjusted = lines(*([name, *values * 0 + 50] for name, values in PRODUCTS))
    path = save(wide(("NOT ADJUSTED", []), *PRODUCTS) + divider + adjusted)
    text = message(path, **keys)
    assert "row 5: a second table" in text or "row 6: a second table" in text
    assert "duplicates" not in text
    assert size(path, **advised(text, "last_row")) == (2, 48, 3 * TOTAL)


def test_empty_rows_between_series_or_in_a_log_divide_nothing(save):
    shops = (lines(*((shop, m, 1) for m in MONTHS.date)) for shop in ("a", "b"))
    assert size(save("shop,month,y\n" + "\n".join(shops))) == (2, 48, 48)
    log = monthly("month,y\n", SALES) + monthly("", SALES) + "\n" + monthly("", SALES)
    assert size(save(log), duplicates="sum") == (1, 24, 3 * TOTAL)


def test_a_header_that_lacks_the_last_name_is_read_with_the_advised_key(save):
    path = save(monthly("month,level\n", SALES, SALES / 8))
    keys = advised(message(path, value="level"), "header")
    assert size(path, value="level", **keys) == (1, 24, TOTAL)


def test_a_stated_header_does_not_excuse_one_row_with_a_shifted_cell(save):
    path = save(monthly("month,level\n", SALES).replace(",110", ",1,100"))
    assert "row 11: more cells" in message(path, header=1)


STACKED = ",Index,,Real,Real\n,Comp.,Dividend,Total,Scaled\nDate,P,D,Price,Price\n"


@pytest.mark.parametrize(
    ("keys", "multiple"),
    [
        ({"value": "P"}, 1),
        ({"value": "P", "header": 3}, 1),
        ({"value": "P", "header": [1, 2, 3]}, 1),
        ({"value": "Dividend/D", "header": [1, 2, 3]}, 2),
        ({"value": "Scaled/Price", "header": [1, 2, 3]}, 4),
        ({"value": "column 4", "header": "none"}, 3),
    ],
)
def test_any_column_of_a_stacked_header_can_be_named(save, keys, multiple):
    path = save(monthly(STACKED, *(n * SALES for n in (1, 2, 3, 4))))
    assert size(path, **keys) == (1, 24, multiple * TOTAL)


def test_the_advised_rows_of_a_stacked_header_give_every_column_a_name(save):
    path = save(monthly(STACKED, *(n * SALES for n in (1, 2, 4, 3))))
    keys = advised(message(path), "header")
    assert size(path, layout="columns", **keys) == (4, 96, 10 * TOTAL)


def test_stated_years_above_months_name_the_periods(save):
    years = ["", 2019, *[""] * 11, 2020, *[""] * 11]
    path = save(lines(years, ["sku", *MONTHS.strftime("%b")], ["a", *SALES], ["b", *SALES]))
    found = reading(path, header=[1, 2])
    assert (found["series"], found["first"], found["last"]) == (2, "2019-01-01", "2020-12-01")


@pytest.mark.parametrize(
    ("keys", "words"), [({"header": 2}, "is empty"), ({"header": 99}, "past the end")]
)
def test_a_header_that_is_not_there_is_refused(save, keys, words):
    assert words in message(save(monthly("Title\n\nmonth,y\n", SALES)), **keys)


def test_a_stated_header_may_lie_below_any_number_of_comments(save):
    path = save(monthly("# line 1\r\n\r\n" * 150 + "month,y\n", SALES))
    assert size(path, header=301) == (1, 24, TOTAL)


def test_a_frame_takes_no_header():
    assert "no meaning" in message(pd.DataFrame({"ds": MONTHS, "y": SALES}), header=1)


def test_columns_of_flags_between_the_years_are_passed_over(save):
    years = [cell for year in range(2001, 2025) for cell in (year, "")]
    flagged = [cell for value in SALES for cell in (value, "" if value % 3 else "e")]
    path = save(lines(["TIME", *years], ["GEO (Labels)"], ["North", *flagged], ["South", *flagged]))
    assert size(path) == (2, 48, 2 * TOTAL)


def test_a_header_line_over_a_megabyte_is_split(save):
    names = [f"product {n} " + "x" * 1000 for n in range(1100)]
    rows = ([month, *[1] * 1100] for month in MONTHS.date)
    assert size(save(lines(["month", *names], *rows)), layout="columns") == (1100, 26400, 26400)


def test_too_many_columns_are_refused_as_such(save):
    rows = ([month, *[123456] * 200_001] for month in MONTHS.date[:2])
    assert "200,000 columns" in message(save(lines(["month", *range(200_001)], *rows)))


def test_a_text_file_past_the_limit_is_refused_by_its_size(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2_200_000_000)
    assert "limit of 2 GB" in message(tmp_path / "huge.csv")


def test_spaces_or_a_decimal_comma_are_asked_about(save):
    path = save(monthly("month sales\n", SALES + 0.5).replace(",", " ").replace(".", ","))
    assert size(path, **advised(message(path), "separator")) == (1, 24, TOTAL + 12)


def test_one_message_names_every_key_that_an_order_log_needs(save):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2019-01-01") + pd.to_timedelta(
        np.r_[0, 1095, rng.integers(0, 1096, 900)], "D"
    )
    log = pd.DataFrame({"Order Date": days, "Quantity": 1, "Sales": 2.5})
    log["Region"], log["Category"] = (rng.choice(list(names), 902) for names in ("NESW", "abc"))
    path = save(log.to_csv(index=False))
    text = message(path)
    assert all(f"`{key}" in text for key in ("value", "id", "frequency", "duplicates", "missing"))
    keys = yaml.safe_load(re.search(r"read with `(.*)`", text)[1])
    assert reading(path, **keys)["sum"] == 902


def panel_with(ids):
    return pa.table(
        {"sku": ids.take([0] * 24 + [1] * 24), "month": [*MONTHS.date] * 2, "y": [*SALES] * 2}
    )


@pytest.mark.parametrize(
    ("ids", "texts"),
    [
        (pa.array([4006381333931.0, 4006381333948.0]), ["4006381333931", "4006381333948"]),
        *(
            (
                pa.array([Decimal(10**17 + 1), Decimal(10**17 + 2)], pa.decimal128(38, scale)),
                ["100000000000000001", "100000000000000002"],
            )
            for scale in (0, 9)
        ),
    ],
)
def test_ids_that_parquet_holds_as_numbers_keep_every_digit(tmp_path, ids, texts):
    pq.write_table(panel_with(ids), tmp_path / "a.parquet")
    assert size(tmp_path / "a.parquet", series=texts) == (2, 48, 2 * TOTAL)


@pytest.mark.parametrize("keys", [{}, {"duplicates": "sum"}])
def test_ids_that_rounding_has_merged_are_refused(save, keys):
    rows = lines(*(("4.00638E+12", month, 1) for month in MONTHS.date for _ in "ab"))
    floats = panel_with(pa.array([float(10**17 + 1), float(10**17 + 2)])).to_pandas()
    for source, value in ((save("Artikel,month,units\n" + rows), "units"), (floats, "y")):
        text = message(source, value=value, **keys)
        assert "rounded" in text and "duplicates" not in text


def test_a_partitioned_folder_is_read_and_its_keys_stay_text(tmp_path):
    folder = tmp_path / "sales"
    pq.write_to_dataset(panel_with(pa.array(["007", "7"])), folder, partition_cols=["sku"])
    (folder / "_SUCCESS").touch()
    (folder / "notes.txt").write_text("Exported on Monday")
    assert size(folder, series=["007", "7"]) == (2, 48, 2 * TOTAL)


def test_a_folder_that_pandas_partitioned_by_a_number_is_read(tmp_path):
    frame = panel_with(pa.array([7, 8])).to_pandas().astype({"sku": "Int64"})
    frame.to_parquet(tmp_path / "sales", partition_cols=["sku"])
    assert size(tmp_path / "sales", series="8") == (1, 24, TOTAL)


def tsf(attributes, *series, comment=b""):
    head = "".join(f"@attribute {attribute}\n" for attribute in attributes)
    values = ",".join(map(str, SALES))
    body = "".join(f"{fields}:{values}\n" for fields in series)
    return comment + f"{head}@frequency monthly\n@data\n{body}".encode()


@pytest.mark.parametrize(("name", "pack"), [("a.tsf", bytes), ("a.tsf.gz", gzip.compress)])
def test_a_comment_in_a_tsf_file_need_not_be_utf_8(save, name, pack):
    content = tsf(["name string"], "a", comment=b"# First\r\n# pp. 54\x9674\r\n")
    assert size(save(pack(content), name)) == (1, 24, TOTAL)


def test_the_horizon_attribute_of_a_tsf_file_is_the_horizon(save):
    path = save(tsf(["name string", "horizon numeric"], "a:5", "b:5", "c:3"), "a.tsf")
    assert "horizon 5" in " ".join(bench.check(path, quiet=True).lines)
    assert "horizons differ" in reading(path)["notes"][0]
    assert "horizon 3" in " ".join(bench.check(path, quiet=True, series="c").lines)


def test_each_line_of_a_tsf_file_is_a_series_however_its_attributes_name_it(save):
    attributes = ["state string", "station string", "start date"]
    fields = ("NSW:x:2019-01-01 00-00-00", "NSW:y:2021-01-01 00-00-00")
    path = save(tsf(attributes, *fields), "a.tsf")
    assert size(path, series=["NSW/x", "NSW/y"]) == size(path, id="station") == (2, 48, 2 * TOTAL)
    assert "also named 'NSW'" in message(path, id="state")


def workbook(path, rows, formats=(), from_1904=False):
    book = openpyxl.Workbook()
    if from_1904:
        book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    for row in rows:
        book.active.append(row)
    for column, number_format in formats:
        for cell in book.active[column]:
            cell.number_format = number_format
    book.save(path)
    return path


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize("number_format", ["h:mm", "[h]:mm"])
def test_the_hour_ending_24_00_is_the_next_midnight(tmp_path, number_format, from_1904):
    hours = [*map(time, range(1, 24)), timedelta(days=1)]
    rows = [["Date", "Hour", "MW"], *([date(2024, 1, d), h, 1] for d in (1, 2, 3) for h in hours)]
    found = reading(workbook(tmp_path / "a.xlsx", rows, [("B", number_format)], from_1904))
    assert (found["observations"], found["missing"], found["last"][:10]) == (72, 0, "2024-01-04")


@pytest.mark.parametrize("across", [False, True])
def test_day_numbers_in_a_1904_workbook_count_from_1904(tmp_path, across):
    numbers = (MONTHS - pd.Timestamp("1904-01-01")).days.tolist()
    rows = [["sku" if across else "Date", *numbers], ["Sales", *SALES.tolist()]]
    path = workbook(tmp_path / "a.xlsx", rows if across else zip(*rows, strict=True), (), True)
    assert reading(path)["first"] == "2019-01-01"


def test_one_far_cell_is_refused_by_its_address_before_the_sheet_is_laid_out(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["CQ1048576"] = 1, "x"
    book.save(tmp_path / "a.xlsx")
    assert "CQ1048576" in message(tmp_path / "a.xlsx")
