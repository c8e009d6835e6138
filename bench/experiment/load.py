"""`Run` and `bench.load`: a finished run, as Python sees it."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bench.core.errors import InputError
from bench.core.files import check_output, output_file
from bench.core.specs import Config
from bench.runs.csv import as_quantity, save_csv
from bench.runs.folder import earlier_runs
from bench.runs.manifest import MANIFEST, input_names
from bench.runs.store import StoredRun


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
        return {name: " ".join(found["verdict"]) for name, found in findings.items() if name}

    def forecast(
        self,
        model: str | None = None,
        horizon: int | None = None,
        future: Any = None,
        *,
        out: str | Path | None = None,
        force: bool = False,
        jobs: int | None = None,
        quiet: bool = False,
    ) -> pd.DataFrame:
        """Refit each dataset's winner, or `model`, on all the data and forecast beyond its end.

        `future` is a file or a frame with the regressors' future values. `out` is a CSV file to
        write the table to. It replaces only an earlier forecast, unless `force` is given.
        """
        from bench.experiment.forecast import forecast_run

        future = Path(future) if isinstance(future, str) else future
        inputs = input_names(self.manifest) | ({future.name} if isinstance(future, Path) else set())
        if out is not None:
            if Path(out).suffix.lower() not in ("", ".csv", ".txt"):
                raise InputError(f"{out}: forecasts are written as CSV. End the name in .csv.")
            check_output(Path(out), force, inputs)
        table = forecast_run(self.stored, self._config, model, horizon, future, jobs, quiet)
        if out is not None:
            with output_file(Path(out), force, inputs) as temporary:
                save_csv(table, temporary, as_quantity)
        return table

    def plot(
        self, series: str, out: str | Path, dataset: str | None = None, *, force: bool = False
    ) -> None:
        """Draw one series and its backtest forecasts to a PNG, SVG or PDF file.

        It replaces only an earlier plot, unless `force` is given.
        """
        from bench.report.plot.series import plot_series

        plot_series(self.stored, str(series), Path(out), dataset, force)

    def __repr__(self) -> str:
        from bench.report.terminal.results import run_text

        return run_text(self.stored)

    def _repr_html_(self) -> str:
        from bench.report.html.page import notebook_html

        return notebook_html(self.stored)


def load(folder: str | Path) -> Run:
    """Open a run folder."""
    return Run(folder)
