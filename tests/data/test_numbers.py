import numpy as np
import pytest

from bench.data.reading.numbers import parse_numbers


def column(cells, separator=";"):
    rows = (f'2020-{month:02}{separator}"{cell}"\n' for month, cell in enumerate(cells, 1))
    return f"month{separator}sales\n" + "".join(rows)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,5", "2.000", "3"], [1234.5, 2000, 3]),
        (["1,234.5", "2,000", "3"], [1234.5, 2000, 3]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1 234,5", "1\u202f000", "2\u00a0000"], [1234.5, 1000, 2000]),
        (["1'234.50", "CHF 7"], [1234.5, 7]),
        (["1,23,456", "12"], [123456, 12]),
        (["$1,200.00", "($30.00)", "-$4", "$ -5"], [1200, -30, -4, -5]),
        (["12,5 €", "3,0- €", "−4 €"], [12.5, -3, -4]),
        (["Fr. 1'302.-", "Fr. 12.–", "Fr. 4.50"], [1302, 12, 4.5]),
        (["12,-", "3,50", "7-"], [12, 3.5, -7]),
        (["12.5%", "0", "3 %"], [12.5, 0, 3]),
        (["1.5e3", "1E-2", "+3", ".5"], [1500, 0.01, 3, 0.5]),
        (["123456789", "9007199254740992"], [123456789, 2**53]),
    ],
)
def test_numbers_are_read_as_people_write_them(read, cells, values):
    assert read(column(cells)).values.tolist() == values


@pytest.mark.parametrize(
    ("cells", "separator"),
    [(["1.234", "2.345"], ";"), (["1,234", "2,345"], "\t"), (["987", "1.012"], ",")],
)
def test_a_mark_that_could_be_decimal_or_thousands_asks(refusal, cells, separator):
    assert "`decimal" in refusal(column(cells, separator))


@pytest.mark.parametrize(
    ("text", "keys", "first"),
    [
        (column(["1.234", "2.345"]), {"decimal": ","}, 1234),
        (column(["1.234", "2.345"]), {"decimal": "."}, 1.234),
        (column(["1.234", "2.345"], ","), {}, 1.234),
        (column(["1,234", "2,345"], ","), {}, 1234),
        (column(["1,012", "987"], "\t"), {}, 1012),
        ("m;v;price\n2020-01;1.234;2,5\n2020-02;2.345;3\n", {"value": ("v",)}, 1234),
    ],
)
def test_the_key_or_the_rest_of_the_file_settles_the_mark(read, text, keys, first):
    assert read(text, **keys).values[0] == first


@pytest.mark.parametrize(
    ("cells", "key"),
    [
        (["1", "12 units", "3"], "`na_values`"),
        (["1", "#DIV/0!", "3"], "`na_values`"),
        (["1", "inf", "3"], "`na_values`"),
        (["1", "1e999", "3"], "`na_values`"),
        (["1", "<5", "3"], "`na_values`"),
        (["1", "1,2,3", "3"], "`na_values`"),
        (["1", "-999", "3"], "na_values: [-999]"),
        (["1.5", "2,5", "3.5"], "`decimal`"),
        (["$1", "€2", "$3"], "one unit"),
        (["11%", "0.12", "13%"], "one unit"),
    ],
)
def test_a_cell_that_does_not_belong_is_refused_with_its_row(refusal, cells, key):
    message = refusal(column(cells))
    assert "row 3" in message and cells[1] in message and key in message


def test_in_a_comma_file_a_comma_is_thousands_unless_the_file_is_continental(read, refusal):
    text = 'day,price\n13/01/2020,"1,842"\n14/01/2020,"1,799"\n'
    assert "'1,842' as thousands" in read(text).notes[0]
    assert "`decimal" in refusal(text.replace("/", "."))
    assert read(text.replace("/", "."), decimal=",").values.tolist() == [1.842, 1.799]


def test_every_mark_that_is_no_number_is_named_at_once(refusal):
    message = refusal(column(["1", "?0.2", "3", "?0.8", "?0.2", "4"]))
    assert "row 3: '?0.2'" in message and "nor is '?0.8'." in message


def test_known_marks_are_missing_and_counted(read):
    dataset = read(column(["1", "NA", "n/a", "NA", "", "#N/A", "7"]))
    assert np.isnan(dataset.values).sum() == 5
    assert "'NA' in 2 cells" in dataset.notes[0]


@pytest.mark.parametrize("cell", ["-200", "-200,0", "-200,00", "closed"])
def test_na_values_match_text_and_any_spelling_of_a_number(read, cell):
    dataset = read(column(["1,5", cell, "3"]), na_values=("-200", "closed"))
    np.testing.assert_array_equal(dataset.values, [1.5, np.nan, 3])


def test_dotted_dates_beside_decimal_commas_stay_dates(read):
    dataset = read("Datum;Umsatz\n31.01.2020;1.234,5\n01.02.2020;2,0\n")
    assert dataset.calendar.labels(dataset.times) == ["2020-01-31", "2020-02-01"]
    assert dataset.values.tolist() == [1234.5, 2]


def test_in_a_leaderboard_a_lone_mark_is_decimal():
    np.testing.assert_array_equal(parse_numbers(["1,234", "", "2,500"]), [1.234, np.nan, 2.5])
    np.testing.assert_array_equal(parse_numbers(["1.234", "1E-05"]), [1.234, 1e-5])
