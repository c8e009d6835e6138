"""Verdicts and leaderboards, as the report and a notebook both show them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bench.core.arrays import Floats
from bench.report.formats import numbers, percent
from bench.runs.redaction import Redaction
from bench.runs.store import StoredRun
from bench.scoring.leaderboard import OVERALL
from bench.scoring.metrics import level_in


@dataclass(frozen=True)
class LeaderboardRow:
    model: str
    rank: int | None
    tied: bool
    cells: tuple[tuple[str, str], ...]
    """Each figure's text, and the value by which it sorts."""
    note: str


@dataclass(frozen=True)
class LeaderboardTable:
    findings: dict[str, Any]
    headings: list[str]
    rows: list[LeaderboardRow]
    folds: int


def boards(run: StoredRun) -> dict[str, LeaderboardTable]:
    """Each dataset's, after the overall one if there are several."""
    findings, found = run.manifest["findings"], {}
    # A folder of format 1 was written with secrets and absolute paths in its messages.
    redact = Redaction(run.manifest["config"], run.folder).text
    first, *others = run.manifest["metrics"]
    # Interval scores can fill the page's width, so they come after skill.
    trailing = [metric for metric in others if level_in(metric)]
    leading = [first, *(metric for metric in others if metric not in trailing)]
    if OVERALL in findings:
        columns = ["skill", "win_rate", "mean_rank"]
        found[OVERALL] = _board(run.table("overall"), columns, findings[OVERALL])
    for name, table in run.table("leaderboard").groupby("dataset", sort=False):
        columns = [*leading, "skill", *trailing, *["failed"] * bool(table["failed"].any())]
        table = table.assign(note=table["note"].map(redact))
        found[name] = _board(table, columns, findings[name])
    return found


def _board(table: pd.DataFrame, columns: list[str], findings: dict[str, Any]) -> LeaderboardTable:
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    cells = [_cells(name, table[name].to_numpy(float, na_value=np.nan)) for name in columns]
    rows = [
        LeaderboardRow(
            row["model"], row["rank"], bool(row.get("tied_with_best")), own, row.get("note", "")
        )
        for row, own in zip(records, zip(*cells, strict=True), strict=True)
    ]
    folds = table["folds"].dropna() if "folds" in table else ()
    return LeaderboardTable(findings, columns, rows, max(folds, default=0))


def _cells(name: str, values: Floats) -> list[tuple[str, str]]:
    if name in ("skill", "win_rate"):
        texts = [percent(value, 1) for value in values]
    elif level_in(name) and name.startswith("coverage"):
        texts = [percent(value / 100, 1) for value in values]
    elif name == "failed":
        texts = [f"{value:,.0f}" for value in values]
    else:
        texts = numbers(values, 3 if name == "mean_rank" else 4)
    keys = [f"{value:.10g}".replace("nan", "").replace("inf", "Infinity") for value in values]
    return list(zip(texts, keys, strict=True))
