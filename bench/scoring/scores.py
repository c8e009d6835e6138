"""From a run's forecasts to its tables and findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bench.core.results import Backtest
from bench.runs.csv import NOT_FLOATS
from bench.scoring.leaderboard import Standing, score_dataset
from bench.scoring.measures import Metric
from bench.scoring.overall import score_overall

OVERALL = ""
"""Stands for all datasets together, in the findings, `mean_ranks` and `win_rates`."""


@dataclass(frozen=True)
class Scored:
    tables: dict[str, pd.DataFrame]
    findings: dict[str, dict[str, Any]]
    """Plain JSON, for each dataset."""


def score_run(backtests: Sequence[Backtest], metrics: Sequence[Metric], baseline: str) -> Scored:
    standings = {each.dataset.name: score_dataset(each, metrics, baseline) for each in backtests}
    names = [metric.name for metric in metrics]
    outcome = ["skill", "tied_with_best", "folds", "failed", "note"]
    layouts = {
        "leaderboard": ["dataset", "rank", "model", *names, *outcome],
        "scores": ["dataset", "series", "model", *names],
        "by_step": ["dataset", "model", "step", *names],
        "by_origin": ["dataset", "model", "origin", "cutoff", *names, "rank"],
        "mean_ranks": ["dataset", "model", "mean_rank"],
        "win_rates": ["dataset", "model", "against", "win_rate"],
    }
    if len(standings) > 1:
        standings[OVERALL] = score_overall(standings, baseline)
        layouts["overall"] = ["rank", "model", "skill", "win_rate", "mean_rank"]
    tables = {name: _stacked(standings, name, columns) for name, columns in layouts.items()}
    return Scored(tables, {name: standing.findings for name, standing in standings.items()})


def _stacked(standings: dict[str, Standing], table: str, columns: list[str]) -> pd.DataFrame:
    parts = [
        _typed(standing.tables[table].assign(dataset=dataset), columns)
        for dataset, standing in standings.items()
        if table in standing.tables
    ]
    return pd.concat(parts or [_typed(pd.DataFrame(), columns)], ignore_index=True)


def _typed(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    types = {column: kind for column, kind in NOT_FLOATS.items() if column in columns}
    return table.reindex(columns=columns).astype(types)
