"""`bench.check`: all that a run would refuse, in seconds."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench.config.load import config_for, is_yaml
from bench.core.dataset import Dataset, Folds
from bench.core.results import Status
from bench.data.summary import summarise
from bench.experiment.bridge import Job, Settings, run_jobs
from bench.experiment.narration import narrator
from bench.experiment.plan import Plan, make_plan, opening_lines

_TRIAL_LENGTH = 72
_TRIAL_SEASONS = 3


@dataclass(frozen=True)
class Checked:
    datasets: list[dict[str, Any]]
    """How each dataset was read and will be split."""
    lines: list[str]
    """The same, in words."""
    tried: list[str]
    problems: dict[str, str]
    """For each model that failed its trial, the message and any traceback."""


def check(config: Any, *, quiet: bool = False, **keys: Any) -> Checked:
    """Validate a config, read its data, and try each of its models once on a made-up series."""
    plan = make_plan(config_for(config, keys))
    own_roster = is_yaml(config) or isinstance(config, dict)
    return Checked(
        datasets=[summarise(dataset, folds) for dataset, folds in plan.splits],
        lines=opening_lines(plan),
        tried=[model.name for model in plan.models] if own_roster else [],
        problems=_try_models(plan, quiet) if own_roster else {},
    )


def _try_models(plan: Plan, quiet: bool) -> dict[str, str]:
    """Each model meets the dataset with the most to offer: regressors first, then a season."""
    dataset, folds = max(
        plan.splits, key=lambda split: (len(split[0].regressor_names), split[0].season > 1)
    )
    config = plan.config
    settings = Settings(
        config.levels, (), config.seed, config.timeout, say=narrator(quiet), progress=False
    )
    with closing(run_jobs([Job(*_made_up(dataset, folds), plan.models)], settings)) as results:
        _, block, fits = next(results)
    return {
        model.name: message
        for model, status, message in zip(
            plan.models, block.status[0], fits.message[0], strict=True
        )
        if status not in (Status.OK, Status.NOT_APPLICABLE)
    }


def _made_up(like: Dataset, folds: Folds) -> tuple[Dataset, Folds]:
    """A positive series with a trend and a season, on the real calendar, and one fold of it."""
    train = max(_TRIAL_LENGTH, _TRIAL_SEASONS * like.season)
    steps = np.arange(train + folds.gap + folds.horizon)
    rng = np.random.default_rng(0)
    season = 10 * np.sin(2 * np.pi * steps / like.season)
    shape = (len(steps), len(like.regressor_names))
    dataset = replace(
        like,
        ids=np.array(["made_up"], dtype=object),
        offsets=np.array([0, len(steps)]),
        values=100 + 20 * steps / train + season + rng.normal(0, 2, len(steps)),
        times=like.calendar.advance(like.times[:1], steps),
        regressors=rng.uniform(1, 2, shape) if like.regressor_names else None,
        future=None,
    )
    first = np.zeros(1, np.int64)
    return dataset, Folds(first, first, first + train, folds.horizon, folds.gap, origin=first)
