"""One dataset's results, gathered once for all the sections of the page that show them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bench.core.arrays import Floats, Texts
from bench.core.forecasts import Backtest
from bench.report.lookup import rows_of
from bench.runs.manifest import imported_models
from bench.runs.store import StoredRun
from bench.scoring.groups import labels
from bench.scoring.metrics import builtin_metrics, builtin_named
from bench.scoring.scores import Scores, score

_TABLES = ("leaderboard", "by_step", "by_origin", "mean_ranks", "win_rates")
ABC = "ABC class"
MAX_GROUPINGS = 8
MAX_GROUPS = 500
"""A column with more distinct values, or with one for each series, does not group them."""


@dataclass(frozen=True)
class DatasetResults:
    run: StoredRun
    name: str
    tables: dict[str, pd.DataFrame]
    """The dataset's rows of each of the run's tables."""
    ranked: list[str]
    """The ranked models, the best first."""
    shown: list[str]
    """Those of them that the page has room for below the leaderboard."""

    @property
    def findings(self) -> dict[str, Any]:
        return self.run.manifest["findings"][self.name]

    @property
    def metric(self) -> str:
        """The metric that ranks."""
        return str(self.findings["metric"])

    @property
    def group_metric(self) -> str:
        """The metric for groups of series. A plugin's cannot be worked out from a run folder."""
        return self.metric if self.metric in self.scores else "wape"

    @property
    def baseline(self) -> str:
        return self.run.manifest["baseline"]

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self.tables["leaderboard"].set_index("model")

    @property
    def backtest(self) -> Backtest:
        return self.run.backtest(self.name)

    @property
    def is_panel(self) -> bool:
        return len(self.backtest.dataset.ids) > 1

    @property
    def weight_name(self) -> str:
        """The column that the dataset's `weight` names, if it has one."""
        specs = self.run.manifest["config"]["datasets"]
        return next(str(spec.get("weight", "")) for spec in specs if spec["name"] == self.name)

    @property
    def imported(self) -> list[str]:
        """The shown models whose forecasts were made elsewhere."""
        names = imported_models(self.run.manifest)
        return [model for model in self.shown if model in names]

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """WAPE, bias and the ranking metric, with a column for each ranked model."""
        builtin = builtin_metrics(self.backtest.levels, self.backtest.quantiles)
        names = dict.fromkeys(("wape", "bias", self.metric))
        return score(self.backtest, [builtin[n] for n in names if n in builtin], self.ranked)

    @cached_property
    def by_series(self) -> Floats:
        """The ranking metric, with a row for each scored series and a column a ranked model."""
        if self.metric in self.scores:
            return self.scores[self.metric].by_series
        table = rows_of(self.run.table("scores"), self.name)
        ids = self.backtest.dataset.ids[self.scores["wape"].series]
        wide = table.pivot(index="series", columns="model", values=self.metric)
        return np.asarray(wide.reindex(index=ids, columns=self.ranked), float)

    @cached_property
    def groupings(self) -> dict[str, Texts]:
        """Each series' group by each attribute, by each id column and by ABC class."""
        dataset = self.backtest.dataset
        limit = min(MAX_GROUPS, len(dataset.ids) - 1)
        names = list(dict.fromkeys([*dataset.attributes, *dataset.id_columns]))[:MAX_GROUPINGS]
        found = {name: labels(self.backtest, name) for name in names}
        if "abc" not in names:  # a column of that name is the user's own ABC class
            found[ABC] = labels(self.backtest, "abc")
        return {name: each for name, each in found.items() if 1 < len(set(each)) <= limit}

    def columns_of(self, models: list[str]) -> list[int]:
        """Where these models stand in the arrays of `scores`."""
        return [self.ranked.index(model) for model in models]


def dataset_results(run: StoredRun, max_models: int) -> Iterator[DatasetResults]:
    """The results of each dataset on which a model is ranked."""
    tables = {name: run.table(name) for name in _TABLES}
    for entry in run.manifest["datasets"]:
        own = {key: rows_of(table, entry["name"]) for key, table in tables.items()}
        if ranked := ranked_models(own["leaderboard"]):
            shown = leading(ranked, run.manifest["baseline"], max_models)
            yield DatasetResults(run, entry["name"], own, ranked, shown)


def ranked_models(leaderboard: pd.DataFrame) -> list[str]:
    return list(leaderboard.loc[leaderboard["rank"].notna(), "model"])


def leading(ranked: list[str], baseline: str, count: int) -> list[str]:
    """The best `count` models. If the baseline is ranked lower, it takes the last place."""
    return [*ranked[: count - 1], baseline] if baseline in ranked[count:] else ranked[:count]


def unit_of(metric: str) -> str:
    builtin = builtin_named(metric)
    return builtin.unit if builtin else "number"


def as_loss(metric: str, scores: Floats) -> Floats:
    """A metric's scores such that lower is better, which is not so of bias or coverage."""
    builtin = builtin_named(metric)
    return builtin.as_loss(scores) if builtin else scores
