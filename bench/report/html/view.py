"""What the charts of one dataset draw on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bench.core.forecasts import Backtest
from bench.report.lookup import rows_of
from bench.report.palette import ModelStyle, model_styles
from bench.runs.store import StoredRun
from bench.scoring.metrics import builtin_metrics

_TABLES = ("leaderboard", "scores", "by_step", "by_origin", "mean_ranks", "win_rates")


@dataclass(frozen=True)
class View:
    run: StoredRun
    name: str
    tables: dict[str, pd.DataFrame]
    """The dataset's rows of each table."""
    backtest: Backtest
    ranked: list[str]
    """Best first."""
    shown: list[str]
    """The ranked models that the charts have room for."""
    model_styles: dict[str, ModelStyle]

    @property
    def metric(self) -> str:
        """The one that ranks."""
        return str(self.findings["metric"])

    @property
    def findings(self) -> dict[str, Any]:
        return dict(self.run.manifest["findings"][self.name])

    @property
    def is_panel(self) -> bool:
        return len(self.backtest.dataset.ids) > 1

    @property
    def baseline(self) -> str:
        return str(self.run.manifest["baseline"])

    @property
    def board(self) -> pd.DataFrame:
        return self.tables["leaderboard"].set_index("model")

    def as_loss(self, scores: pd.Series, metric: str) -> pd.Series:
        """Scores such that lower is better, which a mean error or a coverage is not."""
        builtin = builtin_metrics(self.backtest.levels).get(metric)
        return builtin.as_loss(scores) if builtin else scores

    def columns(self, models: list[str]) -> list[int]:
        """Where the models stand in the backtest's arrays."""
        return [self.backtest.models.index(model) for model in models]

    def fits(self, column: str) -> NDArray[Any]:
        """A field of `Forecasts`, as (folds, models)."""
        models = self.backtest.models
        return np.concatenate(
            [
                np.column_stack([getattr(block[model], column) for model in models])
                for block in self.backtest.blocks()
            ]
        )


def views(run: StoredRun, most_models: int) -> Iterator[View]:
    tables = {name: run.table(name) for name in _TABLES}
    for entry in run.manifest["datasets"]:
        name = entry["name"]
        own = {key: rows_of(table, name) for key, table in tables.items()}
        ranked = ranked_models(own["leaderboard"])
        shown = leading(ranked, run.manifest["baseline"], most_models)
        yield View(
            run, name, own, run.backtest(name), ranked, shown, model_styles(run.manifest["models"])
        )


def ranked_models(leaderboard: pd.DataFrame) -> list[str]:
    return list(leaderboard.loc[leaderboard["rank"].notna(), "model"])


def leading(ranked: list[str], baseline: str, most: int) -> list[str]:
    """The best `most` models, the last of which gives way to the baseline."""
    return [*ranked[: most - 1], baseline] if baseline in ranked[most:] else ranked[:most]
