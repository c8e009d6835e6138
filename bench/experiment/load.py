"""`Run` and `bench.load`: a finished run, as Python sees it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bench.core.errors import InputError
from bench.core.specs import Config
from bench.runs.folder import earlier_runs
from bench.runs.manifest import MANIFEST, OVERALL
from bench.runs.store import StoredRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _table(name: str, doc: str) -> Any:
    def read(run: "Run") -> pd.DataFrame:
        return run.stored.table(name)

    read.__doc__ = doc
    return cached_property(read)


class Run:
    """A run's results. Each table is read from its folder on first use."""

    leaderboard = _table("leaderboard", "A row for each dataset and model.")
    overall = _table("overall", "A row for each model, given two or more datasets.")
    scores = _table("scores", "A row for each dataset, series and model.")
    failures = _table("failures", "A row for each failed fit.")
    by_step = _table("by_step", "The metrics at each step ahead.")
    by_origin = _table("by_origin", "The metrics and the rank at each origin.")
    mean_ranks = _table("mean_ranks", "Each model's mean rank over a dataset's series.")
    win_rates = _table("win_rates", "How often each model beats each other one.")

    def __init__(self, folder: str | Path, config: Config | None = None) -> None:
        self.folder = Path(folder).absolute()
        self.manifest = StoredRun(folder).manifest
        self._config = config  # it may hold Python objects, which the folder cannot

    @property
    def stored(self) -> StoredRun:
        """The files of this very run, which a later one may have moved to the history."""
        for folder in (self.folder, *earlier_runs(self.folder)):
            if (folder / MANIFEST).exists():
                stored = StoredRun(folder)
                if stored.manifest["results"] == self.manifest["results"]:
                    return stored
        raise InputError(
            f"{self.folder} no longer holds this run. Use bench.load on its new place."
        )

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """A row for each forecast point, beside the actual value."""
        return self.stored.forecasts()

    @cached_property
    def fits(self) -> pd.DataFrame:
        """A row for each fit: its form, likelihood, time and in-sample errors."""
        return self.stored.fits()

    @property
    def verdict(self) -> dict[str, str]:
        """For each dataset, what the leaderboard does and does not show."""
        findings = self.manifest["findings"]
        return {
            name: " ".join(found["verdict"]) for name, found in findings.items() if name != OVERALL
        }

    def score(
        self,
        by: str | Sequence[str] | None = None,
        sum_to: str | Sequence[str] | None = None,
        steps: int | str | Sequence[int] | None = None,
        metrics: Any = None,
    ) -> pd.DataFrame:
        """The leaderboard of any cut of the stored forecasts, with no refit.

        `by` gives a leaderboard for each value of an attribute or an id column, or for each class
        of "abc" or "xyz". `sum_to` first sums forecasts and actuals to such groups, or to "total".
        `steps` keeps these steps from the cutoff, such as [1, 3] or "1-7". `metrics` replaces the
        run's; the first ranks.
        """
        from bench.experiment.score import rescore
        from bench.scoring.cuts import Cut, as_tuple

        cut = Cut.of(by, sum_to, steps)
        return rescore(self.stored, self._config, cut, as_tuple(metrics)).table

    def forecast(
        self,
        model: str | None = None,
        horizon: int | None = None,
        future: Any = None,
        *,
        levels: Sequence[float] | None = None,
        quantiles: Sequence[float] | None = None,
        out: str | Path | None = None,
        force: bool = False,
        jobs: int | None = None,
        quiet: bool = False,
    ) -> pd.DataFrame:
        """Refit each dataset's winner, or `model`, on all the data and forecast beyond its end.

        `future` is a file or a frame with the regressors' future values. `levels` and `quantiles`
        default to the run's. `out` is a CSV file or an .xlsx workbook to write as well. It replaces
        only an earlier forecast, unless `force` is given.
        """
        from bench.experiment.forecast import ForecastRequest, forecast_run

        future = Path(future) if isinstance(future, str) else future
        path = None if out is None else Path(out)
        request = ForecastRequest(
            model, horizon, future, levels, quantiles, path, force, jobs, quiet
        )
        return forecast_run(self.stored, self._config, request)

    def plot(
        self,
        series: str,
        out: str | Path | None = None,
        dataset: str | None = None,
        *,
        force: bool = False,
    ) -> "Figure":
        """A matplotlib figure of one series and its backtest forecasts.

        With `out`, it is also saved as PNG, SVG or PDF. That replaces only an earlier plot, unless
        `force` is given.
        """
        from bench.report.plot.series import plot_series

        path = None if out is None else Path(out)
        return plot_series(self.stored, str(series), path, dataset, force)

    def __repr__(self) -> str:
        from bench.report.terminal.results import run_text

        return run_text(self.stored)

    def _repr_html_(self) -> str:
        from bench.report.html.page import notebook_html

        return notebook_html(self.stored)


def load(folder: str | Path) -> Run:
    """Open a run folder."""
    return Run(folder)
