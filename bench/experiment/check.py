"""`bench.check`: find what a run would refuse, without running the backtest."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench.config.load import is_yaml, load_config
from bench.core.arrays import Floats
from bench.core.dataset import Dataset, Folds
from bench.core.forecasts import Status
from bench.data.summary import summarise
from bench.experiment.narration import narrator
from bench.experiment.plan import Plan, make_plan, opening_lines
from bench.models.model import Model
from bench.runner.driver import Settings, Workload, fit_models

_TRIAL_LENGTH = 72
_TRIAL_SEASONS = 3
_TRIAL_PANEL = 8


@dataclass(frozen=True)
class Checked:
    datasets: list[dict[str, Any]]
    """How each dataset was read and will be split."""
    lines: list[str]
    """The same, in words."""
    tried: list[str]
    """The models that were fitted once on made-up data. The default roster needs no trial."""
    problems: dict[str, str]
    """For each model that failed its trial, the message and any traceback."""


def check(config: Any, *, quiet: bool = False, **keys: Any) -> Checked:
    """Validate a config, read its data, and try each of its models once on made-up data."""
    plan = make_plan(load_config(config, keys))
    own_roster = is_yaml(config) or isinstance(config, dict) or bool(keys.get("models"))
    return Checked(
        datasets=[summarise(dataset, folds) for dataset, folds in plan.splits],
        lines=opening_lines(plan),
        tried=list(dict.fromkeys(m.member_of or m.name for m in plan.models)) if own_roster else [],
        problems=_try_models(plan, quiet) if own_roster else {},
    )


def _try_models(plan: Plan, quiet: bool) -> dict[str, str]:
    """Each failed model's message, on data shaped like the dataset with the most columns."""

    def richness(split: tuple[Dataset, Folds]) -> tuple[int, bool]:
        dataset = split[0]
        columns = (*dataset.regressor_names, *dataset.past_regressor_names, *dataset.attributes)
        return len(columns), dataset.season > 1

    dataset, folds = max(plan.splits, key=richness)
    workloads = [
        Workload(*_made_up(dataset, folds, series, models), models)
        for panel, series in ((False, 1), (True, _TRIAL_PANEL))
        if (models := tuple(model for model in plan.models if model.panel == panel))
    ]
    config = plan.config
    settings = Settings(
        config.levels,
        config.quantiles,
        config.seed,
        config.timeout,
        say=narrator(quiet),
        progress=False,
    )
    problems: dict[str, str] = {}
    with closing(fit_models(workloads, settings)) as blocks:
        for _, block in blocks:
            for name, forecasts in block.items():
                failed = ~forecasts.ok & (forecasts.status != Status.NOT_APPLICABLE)
                if failed.any():
                    problems.setdefault(name, forecasts.message[failed][0])
    return problems


def _made_up(
    like: Dataset, folds: Folds, series: int, models: Sequence[Model]
) -> tuple[Dataset, Folds]:
    """Positive series with a trend and a season, and one fold of each.

    They have the real dataset's calendar, columns and attributes.
    """
    seasons = (like.season, *(model.seasons[0] for model in models if model.seasons))
    train = max(_TRIAL_LENGTH, _TRIAL_SEASONS * max(seasons))
    steps = np.arange(train + folds.steps)
    everyone, offsets = np.arange(series), np.arange(series + 1) * len(steps)
    rng = np.random.default_rng(0)
    pattern = 100 + 20 * steps / train + 10 * np.sin(2 * np.pi * steps / like.season)
    values = (pattern + rng.normal(0, 2, (series, len(steps)))) * (1 + everyone[:, None])
    times = like.calendar.advance(like.times[:1], steps)

    def regressors(names: tuple[str, ...]) -> Floats | None:
        columns = [
            rng.integers(len(like.categories[name]), size=values.size).astype(float)
            if name in like.categories
            else rng.uniform(1, 2, values.size)
            for name in names
        ]
        return np.column_stack(columns) if names else None

    dataset = replace(
        like.excerpt(everyone % len(like.ids), np.zeros(values.size, np.int64), offsets),
        ids=np.array([f"made_up_{number + 1}" for number in everyone], dtype=object),
        values=values.ravel(),
        times=np.tile(times, series),
        regressors=regressors(like.regressor_names),
        past_regressors=regressors(like.past_regressor_names),
    )
    start = offsets[:-1]
    return dataset, Folds(
        everyone,
        start,
        start + train,
        folds.horizon,
        folds.gap,
        origin=np.zeros_like(start),
        cutoffs=times[train - 1 : train],
    )
