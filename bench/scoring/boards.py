"""Read a leaderboard to compare: a run folder's, or a bare CSV, perhaps from a spreadsheet."""

from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from bench.core.errors import InputError
from bench.runs.csv import unprotect
from bench.runs.store import StoredRun
from bench.scoring.metrics import LABEL_COLUMNS, builtin_named

KEYS = ["dataset", "model"]


@dataclass(frozen=True)
class Board:
    path: Path
    datasets: dict[str, pd.DataFrame]
    """Indexed by model, with `rank` and the metrics as floats."""
    metrics: list[str]
    run: StoredRun | None


def read_board(path: Path) -> Board:
    run = StoredRun(path) if path.is_dir() else None
    table = run.table("leaderboard") if run else _read_bare(path)
    metrics = [column for column in table.columns if column not in LABEL_COLUMNS]
    numbers = table.set_index("model")[["rank", *metrics]].astype(float)
    groups = numbers.groupby(table["dataset"].to_numpy(), sort=False)
    return Board(path, dict(iter(groups)), metrics, run)


def _read_bare(path: Path) -> pd.DataFrame:
    from bench.data.reading.sources import read_text_table

    text = read_text_table(path).rename(columns=unprotect)
    for column in (*KEYS, "rank"):
        if column not in text.columns:
            raise InputError(
                f"{path} has no column '{column}', so it is not a leaderboard. "
                "Name a run folder, or the leaderboard.csv from one."
            )
    text = text[text["model"] != ""]
    names = text[KEYS].map(unprotect)
    if len(twice := names[names.duplicated()]):
        dataset, model = twice.iloc[0]
        raise InputError(f"{path} lists '{model}' twice for '{dataset}'. Remove one of the rows.")
    metrics = _metric_columns(text)
    if not metrics or text.empty:
        raise InputError(f"{path} has no scores. Name a run folder, or its leaderboard.csv.")
    return names.join(_numbers(text[["rank", *metrics]], path))


def _metric_columns(text: pd.DataFrame) -> list[str]:
    """A plugin's scores stand between `model` and `skill`. Row numbers and remarks are none."""
    columns = list(text.columns)
    between = takewhile(lambda column: column != "skill", columns[columns.index("model") :])
    numeric = {
        column
        for column in between
        if text[column].any() and text[column].str.fullmatch(r"[-+\d\s.,eE]*|inf").all()
    }
    return [c for c in columns if builtin_named(c) or c in numeric - LABEL_COLUMNS]


def _numbers(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """All cells are read together, so that a lone '1,234' takes the file's decimal mark."""
    from bench.data.reading.numbers import parse_numbers

    flat = pd.Series(cells.to_numpy().ravel(), name="scores")
    infinite = flat == "inf"
    try:
        numbers = np.where(infinite, np.inf, parse_numbers(flat.mask(infinite, "")))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return pd.DataFrame(numbers.reshape(cells.shape), cells.index, cells.columns)
