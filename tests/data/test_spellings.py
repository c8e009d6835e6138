"""One panel, written in many ways, comes back the same from each."""

import csv
import gzip
import random

import numpy as np
import pandas as pd
import pytest

from bench.core.specs import DatasetSpec
from bench.data.load import load_dataset

IDS = ["007", "NA", "Zürich, HB", "7"]
TIME_FORMS = {
    "MS": ["%Y-%m-%d", "%Y-%m", "%b %Y", "%Y%m", "%d.%m.%Y", "%m/%d/%Y", "%YM%m"],
    "W-MON": ["%Y-%m-%d", "%G-W%V", "%d/%m/%Y", "%d %B %Y"],
    "D": ["%Y%m%d", "%m/%d/%y", "%d-%b-%Y", "%Y-%m-%dT%H:%M:%S"],
    "h": ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M %p"],
}
NUMBER_FORMS = [
    lambda x: f"{x}",
    lambda x: f"{x:.6e}",
    lambda x: f"{x:,.2f}",
    lambda x: f"${x:,.2f}" if x >= 0 else f"(${-x:,.2f})",
    lambda x: f"{x:.2f}".replace(".", ","),
    lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
    lambda x: f"{x:,.2f}".translate(str.maketrans(",.", "\u00a0,")),
]


def make_panel(pick, frequency):
    times = pd.date_range("2019-12-23", periods=40, freq=frequency)
    values = [[round(pick.uniform(-500, 9000), 2) for _ in IDS] for _ in times]
    panel = pd.DataFrame(values, times, IDS)
    panel.iloc[: pick.randrange(5), 1] = np.nan
    panel.iloc[pick.sample(range(6, 39), 3), 2] = np.nan
    return panel


def lay_out(pick, panel, time_form):
    """The header, the rows, and the keys that this layout needs."""
    number, mark = pick.choice(NUMBER_FORMS), pick.choice(["", "NA", "n/a", "#N/A", "null", "."])
    cells = panel.map(lambda x: mark if np.isnan(x) else number(x))
    cells.index = cells.index.strftime(time_form)
    layout = pick.choice(["long", "columns", "periods"])
    if layout == "columns":
        return ["Date", *IDS], cells.reset_index().to_numpy().tolist(), {"layout": "columns"}
    if layout == "periods":
        return ["Store", *cells.index], cells.T.reset_index().to_numpy().tolist(), {}
    order, case = pick.sample(range(3), 3), pick.choice([str.upper, str.lower, " {} ".format])
    absent = pick.random() < 0.5
    rows = [[t, i, x] for (t, i), x in cells.stack().items() if not (absent and x == mark)]
    header = [case(["Date", "Store", "Sales"][n]) for n in order]
    return header, [[row[n] for n in order] for row in rows], {}


def write(pick, folder, header, rows):
    pick.shuffle(rows)
    rows.insert(pick.randrange(len(rows)), pick.choice([[], [""] * len(header)]))
    above = pick.choice([[], [["Sales report"], []], [["Exported", "by ERP"], ["Draft"]]])
    below = pick.choice([[], [[], ["Source: our own books"]]])
    padding = pick.choice([[], [""]])
    rows = [*above, *(row + padding for row in [header, *rows]), *below]
    name = pick.choice(["a.csv", "a.txt", "a.TSV", "a.csv.gz", "a.xlsx"])
    if name.endswith("xlsx"):
        pd.DataFrame(rows).to_excel(folder / name, header=False, index=False)
        return folder / name
    opener = gzip.open if name.endswith("gz") else open
    encoding = pick.choice(["utf-8", "utf-8-sig"])
    with opener(folder / name, "wt", encoding=encoding, newline="") as file:
        csv.writer(
            file,
            delimiter=pick.choice(",;\t|"),
            lineterminator=pick.choice(["\n", "\r\n", "\r"]),
            quoting=pick.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        ).writerows(rows)
    return folder / name


@pytest.mark.parametrize("seed", range(100))
def test_a_panel_in_any_spelling_gives_the_same_series(seed, tmp_path):
    pick = random.Random(seed)
    frequency = pick.choice(list(TIME_FORMS))
    panel = make_panel(pick, frequency)
    header, rows, keys = lay_out(pick, panel, pick.choice(TIME_FORMS[frequency]))
    dataset = load_dataset(DatasetSpec("a", write(pick, tmp_path, header, rows), **keys))
    assert sorted(dataset.ids) == sorted(IDS)
    for series, name in enumerate(dataset.ids):
        expected = panel[name].loc[panel[name].first_valid_index() :]
        np.testing.assert_array_equal(dataset.values[dataset.rows(series)], expected)
        assert dataset.times[dataset.rows(series)].tolist() == expected.index.tolist()
