"""Separators, headers, titles and footers."""

import gzip

import numpy as np
import pytest

from bench.core.errors import InputError
from bench.data.reading import csv
from bench.data.reading.sources import read_text_table

BODY = "2020-01,1.5\n2020-02,2\n2020-03,4\n"


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "\ufeff Month ,#SALES \n" + BODY,
        ("m,v\n" + BODY).replace("\n", "\r"),
        ("m,v\n" + BODY).replace("\n", "\r\r\n"),
        ("m,v\n" + BODY).replace(",", "\t"),
        ("m,v\n" + BODY).replace(",", " | "),
        ("m,v\n" + BODY).replace(",", "    "),
        ("m,v\n" + BODY).replace(",", ";").replace(".", ","),
        ("m,v\n" + BODY).replace(",", " ").replace(".", ","),
        "Title,GDP\nCode,AB\nReleased,01-02-2020\nNotes,\n" + BODY,
        "sep=;\n" + ("m,v\n" + BODY).replace(",", ";"),
        "Sales, by month, all shops\nDraft, 2, final\n\n" + ("m,v\n" + BODY).replace(",", ";"),
        "Monthly sales\n" + BODY,
        "Source,ERP\nExported,2024-01-01\nRows,3\n\nMonat,Umsatz\n" + BODY,
        "# a comment\n# another, with a comma\nm,v\n" + BODY,
        "month,sales\nyyyy-mm,EUR\n" + BODY,
        "month,sales\n-----,-----\n" + BODY,
        ",0\n" + BODY,
        ",sales\n" + BODY,
        "m,v\n" + BODY + "Total,7.5\n\nSource: our books, 2020\n",
        "m,v\n" + BODY + ",\n" * 300,
        ",,,\n,m,v,\n,2020-01,1.5,\n,,,\n,2020-02,2,\n,2020-03,4,\n",
        '"","m","v"\n"1","2020-01",1.5\n"2","2020-02",2\n"3","2020-03",4\n',
        'm, note, v\n2020-01, "a, b", 1.5\n2020-02, , 2\n2020-03, , 4\n',
        'm,note,v\n2020-01,"two\nlines",1.5\n2020-02,,2\n2020-03,,4\n',
        '"m","v"\n"1",2020-01,1.5\n"2",2020-02,2\n"3",2020-03,4\n',
        "sasdate,v\nTransform:,5\n" + BODY,
        "m,v\n" + BODY + ",7.5\n",
        "m,v\n" + BODY + "\nRain in Melbourne, Australia, 1981-1990\n",
        "# rain at the top of the hill\n# mm\n" + BODY.replace(",", "  "),
        "Notes: these are sales of all shops\nDATE VALUE\n" + BODY.replace(",", "  "),
        "v,m\n4,2020-03\n1.5,2020-01\n2,2020-02\n",
        "m;v;;,,\n2020-01;1,5;;\n2020-02;2;;,\n2020-03;4;;\n" + ";;;,,\n" * 150,
    ],
)
def test_however_the_table_is_framed_its_rows_are_the_series(read, text):
    dataset = read(text)
    assert dataset.values.tolist() == [1.5, 2, 4]
    assert dataset.calendar.labels(dataset.times) == ["2020-01-01", "2020-02-01", "2020-03-01"]


@pytest.mark.parametrize(
    ("text", "keys", "values"),
    [
        ("sales\n10\n12\n11\n", {}, [10, 12, 11]),
        ("Total sales\n1 200\n1 300\n950\n", {}, [1200, 1300, 950]),
        ("  26.663\n  23.598\n  26.931\n", {}, [26.663, 23.598, 26.931]),
        ("sales\n10,5\n12,25\n11,5\n", {}, [10.5, 12.25, 11.5]),
        ("10,5\n12,25\n11,5\n", {"decimal": ","}, [10.5, 12.25, 11.5]),
        ("1,266\n2,145\n3,183\n", {"separator": ","}, [266, 145, 183]),
        ("t,y\n1,266\n2,145\n3,183\n", {}, [266, 145, 183]),
        ("y\n10\n\n12\n11\n", {}, [10, np.nan, 12, 11]),
        ("y\n10\n12\n\n11\n13\n\n14\n", {}, [10, 12, 11, 13, 14]),
        ("y\n\n10\n\n12\n\n11\n", {}, [10, 12, 11]),
        ("2001\n2002\n2003\n2004\n", {}, [2001, 2002, 2003, 2004]),
    ],
)
def test_a_column_of_numbers_is_one_undated_series(read, text, keys, values):
    dataset = read(text, **keys)
    np.testing.assert_array_equal(dataset.values, values)
    assert "`season`" in dataset.notes[-1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ["empty"]),
        ("sales\n10\n12\n11\n13x\n", ["row 5", "`na_values`"]),
        ('{"a": [1,2,3]}', ["JSON"]),
        ("date,sales\n", ["no rows of numbers"]),
        ("10,5\n12,25\n11,5\n", ["`decimal`", "`separator"]),
        ("m,v\n2020-01,900\n2020-02,1,200\n2020-03,950\n", ["row 3", "more cells"]),
        ("week,v\n1,12,5\n2,13,5\n3,14,5\n", ["row 2", "more cells"]),
        ('m,v,note\n2020-01,1,ok\n2020-02,2,"5 in\n2020-03,3,ok\n', ["row 3", "quotation"]),
        (b"m,v\n2020-01,1\ncaf\xe9,2\n", ["row 3", "`encoding`"]),
        ("m,v\n2020-01,1\n".encode("utf-16-le"), ["`encoding`"]),
        ("m,v\nunknown,9\n" + BODY, ["row 2", "'unknown'"]),
        ("m,v\n" + BODY + "2020-04,lots\n", ["row 5", "'lots'"]),
        ("m,v\n" + BODY + "Subtotal,7.5\n2020-04,1\n", ["row 5", "'Subtotal'"]),
    ],
)
def test_a_file_in_doubt_is_refused_with_its_row_and_cause(refusal, text, words):
    message = refusal(text)
    assert all(word in message for word in words), message


@pytest.mark.parametrize("header", ["", "week no,sales\n"])
def test_a_space_in_a_label_does_not_make_the_comma_decimal(read, header):
    assert read(header + "Week 1,10\nWeek 2,20\nWeek 3,30\n").values.tolist() == [10, 20, 30]


def test_rows_around_the_table_are_quoted_in_a_note(read):
    (note,) = read("Sales report\n\nm,v\n" + BODY + "Total,7.5\n").notes
    assert "row 1 'Sales report'" in note and "row 7 'Total, 7.5'" in note


def test_a_large_file_with_a_title_and_a_footer_keeps_its_rows_and_their_numbers(read, refusal):
    rows = "".join(f"{step},{step % 97}\r\n" for step in range(20_000))
    text = "Title\r\n\r\nt,y\r\n" + rows + "\r\nThe end\r\n"
    assert read(text).values.tolist() == [step % 97 for step in range(20_000)]
    assert "row 9704:" in refusal(text.replace("\n9700,0", "\n9700,oops"))


def test_gzip_and_a_stated_encoding_are_read(read):
    content = gzip.compress(("m,café\n" + BODY).encode("cp1252"))
    assert read(content, "data.csv.GZ", encoding="cp1252").ids.tolist() == ["café"]


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.parquet", "a.tsf", "a.zip"])
def test_a_file_that_is_not_what_its_name_says_is_refused(refusal, name):
    assert name in refusal("m,v\n" + BODY, name)


def test_text_that_unpacks_past_the_limit_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(csv, "MOST_BYTES", 1000)
    assert "limit" in refusal(gzip.compress(b"1\n" * 1000), "data.gz")


def test_a_file_that_is_no_dataset_is_refused_without_a_dataset_key(save, tmp_path):
    with pytest.raises(InputError, match=r"Save the file as UTF-8\.$"):
        read_text_table(save(b"model,mase\ncaf\xe9,1\n"))
    with pytest.raises(InputError, match="^there is no file"):
        read_text_table(tmp_path / "nope.csv")


def test_a_leaderboard_keeps_its_last_row_though_it_has_no_numbers(save):
    table = read_text_table(save("model;mase;note\nets;0,5;\nnaive;1,25;\nholt;;failed\n"))
    assert table.to_dict("list") == {
        "model": ["ets", "naive", "holt"],
        "mase": ["0,5", "1,25", ""],
        "note": ["", "", "failed"],
    }
