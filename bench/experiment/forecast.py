"""`Run.forecast`: refit a run's best models on all the data, and forecast beyond its end."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bench.core.arrays import Ints, Texts
from bench.core.dataset import FutureRows
from bench.core.errors import InputError, plural, suggest
from bench.core.forecasts import Backtest, Block, Forecasts, Status
from bench.core.specs import Config, DatasetSpec
from bench.data.extend import extend
from bench.data.future import read_future
from bench.data.wording import left_out, listed
from bench.experiment.narration import Say, narrator
from bench.experiment.selection import choose_for_future
from bench.experiment.stored_roster import StoredRoster
from bench.models.combinations import Combination, with_combinations
from bench.models.intervals import backtest_error_quantiles
from bench.models.model import Model
from bench.runner.driver import Settings, Workload, fit_models
from bench.runs.parquet import quantile_columns, time_column, time_type
from bench.runs.store import StoredRun

LEVELS = (80, 95)
MOST_STEPS = 100_000
MOST_NUMBERS = 50_000_000
"""In the whole table: series times steps times the forecast and its quantiles."""
_LAST_DATE = np.datetime64("9999-12-31")


@dataclass
class _DatasetForecast:
    """One dataset's forecasts, as they are filled in. The arrays have a row for each series."""

    backtest: Backtest
    future: FutureRows | None
    candidates: list[str]
    """The roster entries not yet tried, the best first."""
    forecasts: Forecasts
    model: Texts = field(init=False)
    """The entry that forecast each series, or ''."""

    def __post_init__(self) -> None:
        self.model = np.full(len(self.forecasts), "", dtype=object)

    @property
    def horizon(self) -> int:
        return self.forecasts.point.shape[1]

    @property
    def waiting(self) -> Ints:
        return np.flatnonzero(self.model == "")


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
    roster = StoredRoster(run, config, say)
    config = roster.config
    if model is not None and model not in run.manifest["models"]:
        raise InputError(
            f"{run.folder} has no model '{model}'. {suggest(model, run.manifest['models'])}"
        )
    if horizon is not None and (not isinstance(horizon, int | np.integer) or horizon < 1):
        raise InputError(f"`horizon` must be a whole number of at least 1, not {horizon!r}.")
    if future is not None and not any(entry["regressors"] for entry in run.manifest["datasets"]):
        raise InputError(f"{run.folder} declares no regressors, so it takes no future values.")
    settings = Settings(
        LEVELS, (), config.seed, config.timeout, jobs, say=say, progress=not quiet, abandon=False
    )
    horizons = [int(horizon or e["gap"] + e["horizon"]) for e in run.manifest["datasets"]]
    _check_size(run, horizons, len(settings.probabilities))

    parts = [
        _start(run, spec, model, steps, future, settings)
        for spec, steps in zip(config.datasets, horizons, strict=True)
    ]
    first = True
    while unfinished := [part for part in parts if part.candidates and len(part.waiting)]:
        _try_next_entry(unfinished, roster, settings, first)
        first = False
    for part in parts:
        dataset = part.backtest.dataset
        for name, count in Counter(part.model.tolist()).items():
            if name:
                say(f"{dataset.name}: {name} forecasts {plural(count, 'series', 'series')}.")
        if len(waiting := part.waiting):
            say(f"{dataset.name}: {left_out(dataset.ids[waiting], 'as no model could fit')[0]}")
    table = _table(parts, settings)
    if table.empty:
        raise InputError(
            f"{run.folder}: there is no forecast to give. Choose a model with --model."
        )
    return table


def _check_size(run: StoredRun, horizons: Sequence[int], quantiles: int) -> None:
    series = [entry["summary"]["series"] for entry in run.manifest["datasets"]]
    rows = sum(count * horizon for count, horizon in zip(series, horizons, strict=True))
    if max(horizons) > MOST_STEPS or rows * (1 + quantiles) > MOST_NUMBERS:
        most = min(MOST_STEPS, MOST_NUMBERS // (sum(series) * (1 + quantiles)))
        raise InputError(
            f"A forecast may have at most {MOST_STEPS:,} steps, and {MOST_NUMBERS:,} numbers in "
            f"all, its bounds included. For {sum(series):,} series, use a --horizon of at most "
            f"{most}."
        )


def _start(
    run: StoredRun,
    spec: DatasetSpec,
    model: str | None,
    horizon: int,
    future: Any,
    settings: Settings,
) -> _DatasetForecast:
    backtest, board = run.backtest(spec.name), run.table("leaderboard")
    dataset, calendar = backtest.dataset, backtest.dataset.calendar
    last = dataset.times.max(keepdims=True)
    if calendar.dated and calendar.advance(last, np.array([horizon]))[0] > _LAST_DATE:
        raise InputError(
            f"{spec.name}: {horizon:,} steps would pass the year 9999. Use a shorter --horizon."
        )
    if backtest.folds.window is not None:
        settings.say(
            f"{spec.name}: the backtest used a sliding window; this forecast uses all the data."
        )
    ranked = board.loc[(board["dataset"] == spec.name) & board["rank"].notna(), "model"]
    given = future is not None and dataset.regressor_names
    series = np.arange(len(dataset.ids))
    return _DatasetForecast(
        backtest,
        read_future(future, dataset, spec) if given else dataset.future,
        list(dict.fromkeys([model, *ranked] if model else ranked)),
        Forecasts.empty(series, horizon, settings.probabilities, Status.ABANDONED),
    )


def _try_next_entry(
    parts: Sequence[_DatasetForecast], roster: StoredRoster, settings: Settings, first: bool
) -> None:
    """Give each dataset's series that have no forecast yet to its next roster entry.

    The first entry must be usable. A later one that is not is passed over.
    """
    attempts: list[tuple[_DatasetForecast, str, list[Combination]]] = []
    workloads: list[tuple[int, Ints, Workload]] = []
    for part in parts:
        name = part.candidates.pop(0)
        try:
            models, combinations = roster.parts_of(name)
            own = [each for model in models for each in _workloads(part, model)]
        except InputError as error:
            if first:
                raise
            settings.say(f"{part.backtest.dataset.name}: {name} cannot stand in. {error}")
            continue
        workloads += [(len(attempts), series, workload) for series, workload in own]
        attempts.append((part, name, combinations))

    fitted: list[dict[str, list[Forecasts]]] = [defaultdict(list) for _ in attempts]
    with closing(fit_models([workload for *_, workload in workloads], settings)) as blocks:
        for index, block in blocks:
            attempt, series, _ = workloads[index]
            for name, forecasts in block.items():
                fitted[attempt][name].append(replace(forecasts, fold=series[forecasts.fold]))

    for (part, name, combinations), pieces in zip(attempts, fitted, strict=True):
        block = {model: _rows_for(part.waiting, each) for model, each in pieces.items()}
        choose = partial(_choose, part, roster)
        _accept(part, name, with_combinations(block, combinations, choose)[name], settings.say)


def _workloads(part: _DatasetForecast, model: Model) -> list[tuple[Ints, Workload]]:
    """What a model must fit for the waiting series, with the series of each workload's folds.

    A panel model learns from every series, whichever are waiting.
    """
    dataset = part.backtest.dataset
    series = np.arange(len(dataset.ids)) if model.panel else part.waiting
    extended = extend(dataset, series, part.horizon, part.future, model.uses_regressors)
    return [(series, Workload(*extended, (model,)))]


def _rows_for(series: Ints, pieces: Sequence[Forecasts]) -> Forecasts:
    joined = Forecasts.joined(pieces)
    return joined[pd.Index(joined.fold).get_indexer(series)]


def _choose(part: _DatasetForecast, roster: StoredRoster, members: Block) -> Ints:
    return choose_for_future(part.backtest, part.waiting, roster.ranking_metric(), members)


def _accept(part: _DatasetForecast, name: str, forecasts: Forecasts, say: Say) -> None:
    """Keep an entry's good forecasts, with quantiles from its past errors where it gave none."""
    dataset = part.backtest.dataset
    if len(failed := forecasts[~forecasts.ok]):
        why = failed.message[0].partition("\n")[0]
        say(f"{dataset.name}: {name} failed on {listed(dataset.ids[failed.fold])}: {why}")
    good = forecasts[forecasts.ok]
    if (bare := np.isnan(good.quantiles).any(axis=(1, 2))).any():
        series = good.fold[bare]
        quantiles = good.point[bare, None] + backtest_error_quantiles(
            part.backtest, name, series, part.horizon, good.probabilities
        )
        good.quantiles[bare] = np.maximum(quantiles, 0) if dataset.nonnegative else quantiles
        which = "" if bare.all() else f" for {listed(dataset.ids[series])}"
        source = (
            "and has no backtest errors to make them from"
            if np.isnan(quantiles).all()
            else "so they come from its backtest errors"
        )
        say(f"{dataset.name}: {name} gives no intervals{which}, {source}.")
    part.forecasts.put(good.fold, good)
    part.model[good.fold] = name


def _table(parts: Sequence[_DatasetForecast], settings: Settings) -> pd.DataFrame:
    kind = time_type(part.backtest.dataset.calendar for part in parts)
    frames = []
    for part in parts:
        dataset, series = part.backtest.dataset, np.flatnonzero(part.model != "")
        last = dataset.times[dataset.offsets[series + 1] - 1]
        times = dataset.calendar.advance(last[:, None], np.arange(1, part.horizon + 1))
        columns = {
            "dataset": dataset.name,
            "unique_id": np.repeat(dataset.ids[series], part.horizon),
            "ds": time_column(times.ravel(), dataset.calendar, kind).to_pandas(),
            "model": np.repeat(part.model[series], part.horizon),
            "forecast": part.forecasts.point[series].ravel(),
        }
        for name, probability in quantile_columns(settings.levels, settings.quantiles).items():
            columns[name] = part.forecasts.quantile(probability)[series].ravel()
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)
