"""`Run.forecast`: refit a run's best models on all the data, and forecast beyond its end."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.config.schema import validate
from bench.core.arrays import Ints
from bench.core.dataset import Dataset, Folds
from bench.core.errors import TOO_SHORT_ADVICE, InputError, Location, suggest
from bench.core.files import check_output, output_file
from bench.core.forecasts import Block, Forecasts, Status
from bench.core.specs import Config, DatasetSpec
from bench.core.text import plural
from bench.data.extend import extend
from bench.data.future import with_future
from bench.data.splits import STRAY_SHARE, steps_before_latest_end
from bench.data.wording import left_out, listed
from bench.experiment.forecast_tables import DatasetForecast, long_table, workbook_sheets
from bench.experiment.narration import Say, narrator
from bench.experiment.review import series_to_review
from bench.experiment.selection import choose_for_future
from bench.experiment.stored_roster import StoredRoster
from bench.models.auto import TrainingWindows
from bench.models.combinations import Combination, with_combinations
from bench.models.intervals import backtest_error_quantiles
from bench.models.model import Model
from bench.runner.driver import Settings, Workload, fit_models
from bench.runs.csv import as_quantity, save_csv
from bench.runs.manifest import input_names
from bench.runs.parquet import quantile_columns
from bench.runs.store import StoredRun
from bench.runs.xlsx import check_sheet_size, save_workbook

MOST_STEPS = 100_000
MOST_NUMBERS = 50_000_000
"""In the whole table: series times steps times the forecast and its quantiles."""
_LAST_DATE = np.datetime64("9999-12-31")


@dataclass(frozen=True)
class ForecastRequest:
    """The arguments of `Run.forecast`."""

    model: str | None
    horizon: int | None
    future: Any
    levels: Any
    quantiles: Any
    out: Path | None
    force: bool
    jobs: int | None
    quiet: bool

    @property
    def workbook(self) -> bool:
        return self.out is not None and self.out.suffix.lower() == ".xlsx"


def forecast_run(run: StoredRun, config: Config | None, request: ForecastRequest) -> pd.DataFrame:
    """Refit on all the data, and return the table of forecasts.

    `config` is the run's own, if it is still in memory.
    """
    say = narrator(request.quiet)
    roster = StoredRoster(run, config, say)
    settings = _settings(run, roster.config, request)
    columns = quantile_columns(settings.levels, settings.quantiles)
    inputs = input_names(run.manifest)
    if isinstance(request.future, Path):
        inputs.add(request.future.name)
    _check_request(run, roster, request, len(columns))
    if request.out is not None:
        check_output(request.out, request.force, inputs)

    parts = [_prepare(run, roster, spec, request, settings) for spec in roster.config.datasets]
    first = True
    while unfinished := [part for part in parts if part.candidates and len(part.waiting)]:
        _try_next_entry(unfinished, roster, settings, first)
        first = False
    for part in parts:
        _conclude(part, say)
    if not (served := [part for part in parts if len(part.served)]):
        raise InputError(
            f"{run.folder}: there is no forecast to give. Choose a model with --model."
        )

    table = long_table(served, columns)
    if request.out is not None:
        with output_file(request.out, request.force, inputs) as temporary:
            if request.workbook:
                save_workbook(workbook_sheets(parts, columns, run.table("leaderboard")), temporary)
            else:
                save_csv(table, temporary, as_quantity)
    return table


def _settings(run: StoredRun, config: Config, request: ForecastRequest) -> Settings:
    """The run's settings, with those of the request in their place.

    Levels and quantiles are checked as a config's are.
    """
    given = {"levels": request.levels, "quantiles": request.quantiles}
    stated = validate(Config, given, Location(), whole=False)
    return Settings(
        levels=stated.get("levels", tuple(run.manifest["forecast_levels"])),
        quantiles=stated.get("quantiles", tuple(run.manifest["quantiles"])),
        seed=config.seed,
        timeout=config.timeout,
        workers=request.jobs,
        say=narrator(request.quiet),
        progress=not request.quiet,
        abandon=False,
    )


def _check_request(
    run: StoredRun, roster: StoredRoster, request: ForecastRequest, quantiles: int
) -> None:
    """Refuse what can be seen to fail without reading the data."""
    model, horizon, entries = request.model, request.horizon, run.manifest["datasets"]
    if model is not None and model not in run.manifest["models"]:
        raise InputError(
            f"{run.folder} has no model '{model}'. {suggest(model, run.manifest['models'])}"
        )
    if model is not None and roster.rests_on_imports(model):
        raise InputError(
            f"'{model}' rests on imported forecasts, so it cannot forecast. Choose another --model."
        )
    if horizon is not None and (not isinstance(horizon, int | np.integer) or horizon < 1):
        raise InputError(f"`horizon` must be a whole number of at least 1, not {horizon!r}.")
    if request.future is not None and not any(spec.regressors for spec in roster.config.datasets):
        raise InputError(f"{run.folder} declares no regressors, so it takes no future values.")
    if request.out is not None and request.out.suffix.lower() not in ("", ".csv", ".txt", ".xlsx"):
        raise InputError(f"{request.out}: end the name in .csv, or in .xlsx for a workbook.")

    series = [entry["summary"]["series"] for entry in entries]
    steps = [int(horizon or entry["forecast_horizon"]) for entry in entries]
    numbers = (1 + quantiles) * sum(n * h for n, h in zip(series, steps, strict=True))
    if max(steps) > MOST_STEPS or numbers > MOST_NUMBERS:
        most = min(MOST_STEPS, MOST_NUMBERS // (sum(series) * (1 + quantiles)))
        raise InputError(
            f"A forecast may have at most {MOST_STEPS:,} steps, and {MOST_NUMBERS:,} numbers in "
            f"all, its bounds included. For {sum(series):,} series, use a --horizon of at most "
            f"{most}."
        )
    if request.workbook:
        check_sheet_size(rows=max(series) * max(quantiles, 1), columns=max(steps))


def _prepare(
    run: StoredRun,
    roster: StoredRoster,
    spec: DatasetSpec,
    request: ForecastRequest,
    settings: Settings,
) -> DatasetForecast:
    """A dataset's forecast with nothing filled in yet."""
    entry, backtest, board = run.entry(spec.name), run.backtest(spec.name), run.table("leaderboard")
    dataset, horizon = backtest.dataset, int(request.horizon or entry["forecast_horizon"])
    calendar, last = dataset.calendar, dataset.times.max(keepdims=True)
    if calendar.dated and calendar.advance(last, np.array([horizon]))[0] > _LAST_DATE:
        raise InputError(
            f"{spec.name}: {horizon:,} steps would pass the year 9999. Use a shorter --horizon."
        )
    if backtest.folds.window is not None:
        settings.say(
            f"{spec.name}: the backtest used a sliding window; this forecast uses all the data."
        )
    series = np.arange(len(dataset.ids))
    behind = _steps_behind(dataset) if entry["shared_end"] else np.zeros_like(series)
    steps = horizon + behind[behind <= horizon].max()
    ranked = board.loc[(board["dataset"] == spec.name) & board["rank"].notna(), "model"]
    if not request.model and (passed_over := list(takewhile(roster.rests_on_imports, ranked))):
        settings.say(
            f"{spec.name}: passing over {listed(passed_over)} at the top of the leaderboard, "
            "since imported forecasts cannot be made again here."
        )
    ranked = [name for name in ranked if not roster.rests_on_imports(name)]
    dataset = with_future(dataset, spec, request.future, int(steps))
    return DatasetForecast(
        backtest=replace(backtest, dataset=dataset),
        horizon=horizon,
        shared_end=entry["shared_end"],
        behind=behind,
        candidates=list(dict.fromkeys([request.model, *ranked] if request.model else ranked)),
        model=np.full(len(series), "", dtype=object),
        forecasts=Forecasts.empty(series, steps, settings.probabilities, Status.ABANDONED),
        keeps_closed_times=bool(spec.frequency and spec.missing),
    )


def _steps_behind(dataset: Dataset) -> Ints:
    """By how many steps each series stops before the data does. Negative for a stray.

    The data ends at its latest value, unless a few series have values far ahead, as a pre-order or
    a mistyped year is: so far that most of the periods up to them have no value in any series.
    """
    behind = steps_before_latest_end(dataset)
    most_strays = max(int(STRAY_SHARE * len(behind)), 1) if len(behind) > 2 else 0
    last = np.argsort(behind)[most_strays]
    later = (dataset.times > dataset.last_times[last]) & ~np.isnan(dataset.values)
    mostly_empty = 2 * len(np.unique(dataset.times[later])) < behind[last]
    return behind - behind[last] if mostly_empty else behind


def _try_next_entry(
    parts: Sequence[DatasetForecast], roster: StoredRoster, settings: Settings, first: bool
) -> None:
    """Give each dataset's series that have no forecast yet to its next roster entry.

    The first entry must be usable. A later one that is not is passed over.
    """
    attempts: list[tuple[DatasetForecast, str, list[Combination]]] = []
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
                keyed = replace(forecasts, fold=series[forecasts.fold])
                fitted[attempt][name].append(_padded(keyed, attempts[attempt][0].most_steps))

    for (part, name, combinations), pieces in zip(attempts, fitted, strict=True):
        block = {model: _rows_for(part.waiting, each) for model, each in pieces.items()}
        choose = partial(_choose, part, roster)
        dataset = part.backtest.dataset
        windows = TrainingWindows(dataset, *dataset.offsets[[part.waiting, part.waiting + 1]])
        block = dict(with_combinations(block, combinations, choose, windows))
        _accept(part, name, block[name], settings.say)


def _workloads(part: DatasetForecast, model: Model) -> list[tuple[Ints, Workload]]:
    """What a model must fit for the waiting series, with the series of each workload's folds.

    A panel model is fitted once, on every series. Those that have ended are in its history.
    """
    whole = part.backtest.dataset

    def extended(series: Ints, steps: int) -> tuple[Dataset, Folds]:
        ahead = np.arange(steps) - part.behind[series, None]
        needed = (ahead >= 0) & (ahead < part.horizon) & part.live[series, None]
        return extend(whole, series, steps, model.uses_regressors, needed)

    if model.panel:
        dataset, folds = extended(np.arange(len(whole.ids)), part.most_steps)
        live = np.flatnonzero(part.live)
        cutoffs = whole.last_times[live].max(keepdims=True) if part.shared_end else None
        return [(live, Workload(dataset, replace(folds[live], cutoffs=cutoffs), (model,)))]
    waiting = part.waiting
    groups = {int(n): waiting[part.behind[waiting] == n] for n in np.unique(part.behind[waiting])}
    return [
        (series, Workload(*extended(series, behind + part.horizon), (model,)))
        for behind, series in groups.items()
    ]


def _padded(forecasts: Forecasts, steps: int) -> Forecasts:
    """The forecasts lengthened to `steps` by repeating the last. The padding is never shown."""
    step = np.minimum(np.arange(steps), forecasts.point.shape[1] - 1)
    return replace(
        forecasts, point=forecasts.point[:, step], quantiles=forecasts.quantiles[..., step]
    )


def _rows_for(series: Ints, pieces: Sequence[Forecasts]) -> Forecasts:
    joined = Forecasts.joined(pieces)
    return joined[pd.Index(joined.fold).get_indexer(series)]


def _choose(part: DatasetForecast, roster: StoredRoster, members: Block) -> Ints:
    return choose_for_future(
        part.backtest, part.waiting, roster.select_metric(part.backtest), members
    )


def _accept(part: DatasetForecast, name: str, forecasts: Forecasts, say: Say) -> None:
    """Keep an entry's good forecasts, with quantiles from its past errors where it gave none."""
    dataset = part.backtest.dataset
    if len(failed := forecasts[~forecasts.ok]):
        why = failed.message[0].partition("\n")[0].removesuffix(f" {TOO_SHORT_ADVICE}")
        say(f"{dataset.name}: {name} failed on {listed(dataset.ids[failed.fold])}: {why}")
    good = forecasts[forecasts.ok]
    if (bare := np.isnan(good.quantiles).any(axis=(1, 2))).any():
        series = good.fold[bare]
        quantiles = good.point[bare, None] + backtest_error_quantiles(
            part.backtest, name, series, part.most_steps, good.probabilities
        )
        floors = dataset.floors(dataset.offsets[series], dataset.offsets[series + 1])
        good.quantiles[bare] = np.maximum(quantiles, floors[:, None, None])
        which = "" if bare.all() else f" for {listed(dataset.ids[series])}"
        source = (
            "and has no backtest errors to make them from"
            if np.isnan(quantiles).all()
            else "so they come from its backtest errors"
        )
        say(f"{dataset.name}: {name} gives no intervals{which}, {source}.")
    part.forecasts.put(good.fold, good)
    part.model[good.fold] = name


def _conclude(part: DatasetForecast, say: Say) -> None:
    """Say who forecast what, and note the series that are left out or deserve a look."""
    dataset, served = part.backtest.dataset, part.served
    for name, count in Counter(part.model[served].tolist()).items():
        say(f"{dataset.name}: {name} forecasts {plural(count, 'series', 'series')}.")
    if len(behind := served[part.behind[served] > 0]):
        say(
            f"{dataset.name}: the data stops early for {listed(dataset.ids[behind])}, whose "
            "forecasts start sooner and end with the rest."
        )
    if len(closed := served[part.closed[served].any(axis=1)]):
        say(
            f"{dataset.name}: no forecast is given for the days or hours on which "
            f"{listed(dataset.ids[closed])} had no value in the last year."
        )
    ended = f"having ended more than {plural(part.horizon, 'period')} before the data does"
    stray = "having a value long after all the others end"
    own_end = " `align: end` forecasts each from its own end."
    for why, series, advice in (
        (ended, np.flatnonzero(part.behind > part.horizon), own_end),
        (stray, np.flatnonzero(part.behind < 0), " Correct its date, or drop it with `end`."),
        ("as no model could fit", part.waiting, ""),
    ):
        if len(series):
            say(f"{dataset.name}: {left_out(dataset.ids[series], why)[0]}{advice}")
            part.remarks[f"left out, {why}"] = series
    if len(served):
        reasons = series_to_review(dataset, served, part.ahead(part.forecasts.point))
        if len(untested := np.setdiff1d(served, part.backtest.folds.series)):
            reasons["the series took no part in the backtest"] = untested
        for why, series in reasons.items():
            say(f"{dataset.name}: check {listed(dataset.ids[series])}: {why}.")
            part.remarks[why] = series
