"""`Run.forecast`: refit a run's best models on all the data, and forecast beyond its end."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bench.core.arrays import Floats, Ints, Texts
from bench.core.dataset import Dataset, FutureRows
from bench.core.errors import InputError, plural, suggest
from bench.core.results import Backtest
from bench.core.specs import Config, DatasetSpec
from bench.data.extend import extend
from bench.data.future import read_future
from bench.data.wording import left_out, listed
from bench.experiment.bridge import Job, Settings, run_jobs
from bench.experiment.narration import Say, narrator
from bench.experiment.revived import RevivedRoster
from bench.runs.parquet import bound_names, time_column, time_type
from bench.runs.store import StoredRun
from bench.scoring.error_bounds import error_bounds

LEVELS = (80, 95)


@dataclass
class _Outlook:
    """One dataset's forecasts, as they are filled in."""

    backtest: Backtest
    horizon: int
    future: FutureRows | None
    candidates: list[str]
    """The models not yet tried, the best first."""
    served_by: Texts = field(init=False)
    values: Floats = field(init=False)
    """(series, the forecast then each lower then each upper bound, horizon)"""

    def __post_init__(self) -> None:
        series = len(self.backtest.dataset.ids)
        self.served_by = np.full(series, "", dtype=object)
        self.values = np.full((series, 1 + 2 * len(LEVELS), self.horizon), np.nan)

    @property
    def waiting(self) -> Ints:
        return np.flatnonzero(self.served_by == "")


def forecast_run(
    run: StoredRun,
    config: Config | None,
    model: str | None,
    horizon: int | None,
    future: Any,
    jobs: int | None,
    quiet: bool,
) -> pd.DataFrame:
    say = narrator(quiet)
    roster = RevivedRoster(run, config, say)
    config = roster.config
    if model is not None and model not in run.manifest["models"]:
        raise InputError(
            f"{run.folder} has no model '{model}'. {suggest(model, run.manifest['models'])}"
        )
    if horizon is not None and (not isinstance(horizon, int | np.integer) or horizon < 1):
        raise InputError(f"`horizon` must be a whole number of at least 1, not {horizon!r}.")
    if future is not None and not any(spec.regressors for spec in config.datasets):
        raise InputError(f"{run.folder} declares no regressors, so it takes no future values.")

    outlooks = [_outlook(run, spec, model, horizon, future, say) for spec in config.datasets]
    settings = Settings(
        LEVELS, (), config.seed, config.timeout, jobs, say=say, progress=not quiet, abandon=False
    )
    first = True
    while unfinished := [o for o in outlooks if o.candidates and len(o.waiting)]:
        _try_next(unfinished, roster, settings, first)
        first = False
    for outlook in outlooks:
        dataset = outlook.backtest.dataset
        for name, count in Counter(outlook.served_by.tolist()).items():
            if name:
                say(f"{dataset.name}: {name} forecasts {plural(count, 'series', 'series')}.")
        if len(waiting := outlook.waiting):
            say(f"{dataset.name}: {left_out(dataset.ids[waiting], 'as no model could fit')[0]}")
    table = _table(outlooks)
    if table.empty:
        raise InputError(
            f"{run.folder}: there is no forecast to give. Choose a model with --model."
        )
    return table


def _outlook(
    run: StoredRun, spec: DatasetSpec, model: str | None, horizon: int | None, future: Any, say: Say
) -> _Outlook:
    backtest, board = run.backtest(spec.name), run.table("leaderboard")
    dataset, folds = backtest.dataset, backtest.folds
    ranked = board.loc[(board["dataset"] == spec.name) & board["rank"].notna(), "model"]
    if spec.split.window != "expanding":
        say(f"{spec.name}: the backtest used a sliding window; this forecast uses all the data.")
    given = future is not None and dataset.regressor_names
    return _Outlook(
        backtest,
        horizon or folds.gap + folds.horizon,
        read_future(future, dataset, spec) if given else dataset.future,
        list(dict.fromkeys([model, *ranked] if model else ranked)),
    )


def _try_next(
    outlooks: list[_Outlook], roster: RevivedRoster, settings: Settings, first: bool
) -> None:
    """Give each dataset's series that have no forecast yet to its next model."""
    attempts, jobs = [], []
    for outlook in outlooks:
        name, dataset = outlook.candidates.pop(0), outlook.backtest.dataset
        try:
            models = roster.models_behind(name)
            needs_regressors = any(model.uses_regressors for model in models)
            extended = extend(
                dataset, outlook.waiting, outlook.horizon, outlook.future, needs_regressors
            )
        except InputError as error:
            if first:
                raise
            settings.say(f"{dataset.name}: {name} cannot stand in. {error}")
            continue
        attempts.append((outlook, name))
        jobs.append(Job(*extended, models))

    parts: list[list[Floats]] = [[] for _ in jobs]
    why: dict[int, str] = {}
    with closing(run_jobs(jobs, settings)) as results:
        for index, block, fits in results:
            parts[index].append(
                np.concatenate([block.forecast[:, :, None], block.lower, block.upper], axis=2)
            )
            for message in fits.message[block.status != 0][:1]:
                why.setdefault(index, message.partition("\n")[0])
    for index, ((outlook, name), job) in enumerate(zip(attempts, jobs, strict=True)):
        waiting, planes = outlook.waiting, np.concatenate(parts[index])
        fitted = {model.name: planes[:, column] for column, model in enumerate(job.models)}
        values = roster.assemble(name, fitted, outlook.backtest, waiting)
        worked = np.isfinite(values[:, 0]).all(axis=1)
        _serve(outlook, name, waiting[worked], values[worked], settings.say)
        if not worked.all():
            failed = job.dataset.ids[~worked]
            settings.say(f"{job.dataset.name}: {name} failed on {listed(failed)}: {why[index]}")


def _serve(outlook: _Outlook, name: str, series: Ints, values: Floats, say: Say) -> None:
    dataset = outlook.backtest.dataset
    bare = np.isnan(values[:, 1:]).any(axis=(1, 2))
    if bare.any():
        values[bare, 1:] = error_bounds(
            outlook.backtest, name, series[bare], values[bare, 0], LEVELS
        )
        say(f"{dataset.name}: {name} gives no intervals, so they come from its backtest errors.")
    outlook.values[series] = np.maximum(values, 0) if dataset.nonnegative else values
    outlook.served_by[series] = name


def _table(outlooks: list[_Outlook]) -> pd.DataFrame:
    kind = time_type(outlook.backtest.dataset.calendar for outlook in outlooks)
    frames = []
    for outlook in outlooks:
        dataset: Dataset = outlook.backtest.dataset
        series = np.flatnonzero(outlook.served_by != "")
        last = dataset.times[dataset.offsets[series + 1] - 1]
        times = dataset.calendar.advance(last[:, None], np.arange(1, outlook.horizon + 1))
        values = outlook.values[series]
        columns = {
            "dataset": dataset.name,
            "unique_id": np.repeat(dataset.ids[series], outlook.horizon),
            "ds": time_column(times.ravel(), dataset.calendar, kind).to_pandas(),
            "model": np.repeat(outlook.served_by[series], outlook.horizon),
            "forecast": values[:, 0].ravel(),
        }
        for index, level in enumerate(LEVELS, start=1):
            low, high = bound_names(level)
            columns |= {low: values[:, index].ravel(), high: values[:, index + len(LEVELS)].ravel()}
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)
