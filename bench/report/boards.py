"""Verdicts and leaderboards, as the report and a notebook both show them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bench.report.formats import number, percent
from bench.runs.stored import StoredRun
from bench.scoring.metrics import level_in
from bench.scoring.scores import OVERALL


@dataclass(frozen=True)
class Row:
    model: str
    rank: int | None
    tied: bool
    cells: list[tuple[str, str]]
    """Each figure's text, and the value by which it sorts."""
    note: str


@dataclass(frozen=True)
class Board:
    findings: dict[str, Any]
    headings: list[str]
    rows: list[Row]
    folds: int


def boards(run: StoredRun) -> dict[str, Board]:
    """Each dataset's, after the overall one if there are several."""
    findings, found = run.manifest["findings"], {}
    if OVERALL in findings:
        columns = ["skill", "win_rate", "mean_rank"]
        found[OVERALL] = _board(run.table("overall"), columns, findings[OVERALL])
    for name, table in run.table("leaderboard").groupby("dataset", sort=False):
        columns = [*run.manifest["metrics"], "skill", *["failed"] * bool(table["failed"].any())]
        found[name] = _board(table, columns, findings[name])
    return found


def _board(table: pd.DataFrame, columns: list[str], findings: dict[str, Any]) -> Board:
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    rows = [
        Row(
            model=record["model"],
            rank=record["rank"],
            tied=bool(record.get("tied_with_best")),
            cells=[_cell(column, record[column]) for column in columns],
            note=record.get("note", ""),
        )
        for record in records
    ]
    return Board(findings, columns, rows, records[0].get("folds") or 0 if records else 0)


def _cell(column: str, value: float | None) -> tuple[str, str]:
    if value is None:
        return number(value), ""
    if column in ("skill", "win_rate"):
        text = percent(value, 1) if abs(value) < 1e4 else f"{100 * value:.1e}%"
    elif level_in(column) and column.startswith("coverage"):
        text = percent(value / 100, 1)
    else:
        text = {"failed": f"{value:,}", "mean_rank": f"{value:.2f}"}.get(column) or number(value)
    return text, f"{value:.10g}".replace("inf", "Infinity")
