import csv

import numpy as np
import pandas as pd

from bench.runs.csv import parse_csv, save_csv

NAMES = [
    "007",
    "NA",
    "=1+1",
    "+a",
    "-b",
    "@c",
    " =d",
    "'=e",
    "'f",
    'a,"b"',
    "two\nlines",
    "日本",
    "a\rb",
]


def read_csv(path):
    return parse_csv(path.read_bytes().decode())


def test_names_round_trip_and_none_starts_a_formula(tmp_path):
    save_csv(pd.DataFrame({"series": NAMES, "mae": -1.5}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))[1:]
    assert not any(name.lstrip().startswith(("=", "+", "-", "@")) for name, _ in rows)
    assert {number for _, number in rows} == {"-1.5"}
    assert read_csv(tmp_path / "t.csv")["series"].tolist() == NAMES


def test_numbers_have_ten_digits_and_missing_cells_are_empty(tmp_path):
    table = pd.DataFrame(
        {
            "rank": pd.array([1, None], "Int64"),
            "mae": [1e-11 / 3, np.nan],
            "mse": [2.0, 3.0],
            "tied_with_best": pd.array([True, None], "boolean"),
        }
    )
    save_csv(table, tmp_path / "t.csv")
    assert (
        tmp_path / "t.csv"
    ).read_bytes() == b"rank,mae,mse,tied_with_best\n1,3.333333333e-12,2,True\n,,3,\n"
    pd.testing.assert_frame_equal(read_csv(tmp_path / "t.csv"), table)


def test_every_number_has_the_ten_digits_that_python_gives_it(tmp_path):
    rng, powers = np.random.default_rng(0), 10.0 ** np.arange(-6, 12)
    anywhere = rng.normal(size=5_000) * 10.0 ** rng.integers(-7, 13, 5_000)
    ties = (rng.integers(10**9, 10**10, 2_000) + 0.5) / 10.0 ** rng.integers(0, 14, 2_000)
    edges = np.outer(powers, [1, 1 - 1e-16, 1 - 4e-11, 1 - 6e-11]).ravel()
    numbers = np.concatenate((anywhere, ties, edges, [0, np.inf, -np.inf, 5e-324]))
    save_csv(pd.DataFrame({"mae": numbers}), tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().split()[1:] == [f"{x:.10g}" for x in numbers]
