"""Leaderboards of a finished run for other groups, sums, steps and metrics, with no refit."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Ints
from bench.core.errors import InputError
from bench.core.forecasts import Backtest
from bench.scoring.groups import Sums, labels, numbered
from bench.scoring.leaderboard import (
    OUTCOME_COLUMNS,
    Leaderboard,
    rank_models,
    score_overall,
    set_aside,
    swamping_notes,
    typed,
)
from bench.scoring.measures import Metric
from bench.scoring.points import failed_fits
from bench.scoring.scores import Scores, score, score_points
from bench.scoring.subperiods import Subperiods


@dataclass(frozen=True)
class Cut:
    by: tuple[str, ...] = ()
    """Attributes, id columns or classes. Each combination of their labels gets a leaderboard."""
    sum_to: tuple[str, ...] = ()
    """Series that agree in these, and in `by`, are summed before they are scored."""
    steps: tuple[int, ...] = ()
    """The steps to score, counted from the cutoff. By default, all."""

    @classmethod
    def of(cls, by: Any = None, sum_to: Any = None, steps: Any = None) -> "Cut":
        """From a user's arguments, each of which may be None, one value or several."""
        by, sum_to = (tuple(dict.fromkeys(map(str, as_tuple(each)))) for each in (by, sum_to))
        return cls(by, sum_to, tuple(step for each in as_tuple(steps) for step in _steps(each)))

    def __bool__(self) -> bool:
        return bool(self.by or self.sum_to or self.steps)


def _steps(given: Any) -> Iterator[int]:
    """The steps that a number stands for, or text such as '1,3' or '1-3,6'."""
    for part in str(given).split(","):
        if not (match := re.fullmatch(r"\s*(\d{1,6})(?:-(\d{1,6}))?\s*", part)):
            raise InputError(f"`steps` takes whole numbers, such as 1,3 or 1-6, not '{given}'.")
        first, last = sorted((int(match[1]), int(match[2] or match[1])))
        yield from range(first, last + 1)


def as_tuple(value: Any) -> tuple[Any, ...]:
    """None as no values, and one value as one."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(value)
    return () if value is None else (value,)


@dataclass(frozen=True)
class ScoredCut:
    """Several leaderboards in one table, where the columns `keys` tell them apart."""

    table: pd.DataFrame
    keys: list[str]
    findings: Mapping[tuple[str, ...], Mapping[str, Any]]
    """The verdict, the notes and the ranking metric of each, by its values of `keys`."""
    overall: pd.DataFrame
    """The table over all datasets. Empty for one dataset, and for groups."""
    notes: Sequence[str] = ()

    def leaderboards(self) -> Iterator[tuple[tuple[str, ...], pd.DataFrame]]:
        for key, board in self.table.groupby(self.keys, sort=False):
            yield key, board.drop(columns=self.keys)


def score_cut(
    backtests: Sequence[Backtest],
    metrics: Sequence[Metric],
    rankings: Mapping[str, str],
    baseline: str,
    cut: Cut,
    notes: Sequence[str] = (),
) -> ScoredCut:
    """`rankings` names the metric that ranks a dataset. By default the first does."""
    own = ["rank", "model", *(metric.name for metric in metrics), *OUTCOME_COLUMNS]
    keys = ["dataset", *(f"{n}_group" if n in ("dataset", *own) else n for n in cut.by)]
    rows, findings, losses = [], {}, []
    for backtest in backtests:
        name = backtest.dataset.name
        in_order = sorted(metrics, key=lambda metric: metric.name != rankings.get(name))
        for group, board in _leaderboards(backtest, in_order, baseline, cut):
            if not cut.sum_to:
                board.notes.extend(swamping_notes(backtest.dataset, board))
            key = dict(zip(keys, (name, *group), strict=True))
            rows += [key | row for row in board.rows]
            losses.append(board.losses)
            metric = board.metric and board.metric.name
            findings[name, *group] = {
                "verdict": board.verdict,
                "notes": board.notes,
                "metric": metric,
            }
    table = pd.DataFrame(rows, columns=[*keys, *own])
    table[own] = typed(table, own)
    overall = score_overall(losses, baseline).tables if len(backtests) > 1 and not cut.by else {}
    return ScoredCut(table, keys, findings, overall.get("overall", pd.DataFrame()), notes)


def _leaderboards(
    backtest: Backtest, metrics: Sequence[Metric], baseline: str, cut: Cut
) -> Iterator[tuple[tuple[str, ...], Leaderboard]]:
    """Each group's labels and leaderboard. A model that the run set aside is so in every group."""
    dataset, steps = backtest.dataset, _chosen_steps(backtest, cut.steps)
    columns = [labels(backtest, name) for name in (*cut.by, *cut.sum_to)]
    unranked = set_aside(backtest)
    models = [model for model in backtest.models if model not in unranked]
    if not models:
        yield ("",) * len(cut.by), Leaderboard.of_none(backtest.models, unranked)
        return
    sums = None
    if cut.sum_to:
        summed, combinations = numbered(columns)
        sums = Sums.of(backtest, models, summed)
        columns = list(combinations.to_numpy(object)[np.unique(sums.group)].T)
    group, combinations = numbered(columns[: len(cut.by)]) if cut.by else (None, pd.DataFrame())
    if sums:
        scores, failed = _score_sums(sums, metrics, steps, group), sums.failed()
    else:
        subperiods = Subperiods.of(backtest.folds, steps, group)
        scores = score(backtest, metrics, models, steps=steps, subperiods=subperiods)
        failed = failed_fits(backtest, models)
    if group is None:
        yield (), rank_models(dataset, scores, models, failed, unranked, baseline)
        return

    first = scores[metrics[0].name]
    # A group has no leaderboard if none of its series has a fold.
    present, place = np.unique(group[first.series], return_inverse=True)
    members = zip(_members(place), _members(place[first.folds.series_number]), strict=True)
    for key, (series, folds) in zip(combinations.to_numpy(object)[present], members, strict=True):
        own = {name: each.of_part(series, folds) for name, each in scores.items()}
        yield tuple(key), rank_models(dataset, own, models, failed[folds], unranked, baseline)


def _members(group: Ints) -> list[Ints]:
    """The ascending places of each group's members."""
    return np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])


def _chosen_steps(backtest: Backtest, steps: Sequence[int]) -> Bools | None:
    scored = np.arange(backtest.folds.gap, backtest.folds.steps) + 1
    for step in steps:
        if not scored[0] <= step <= scored[-1]:
            raise InputError(
                f"dataset '{backtest.dataset.name}' was forecast for steps {scored[0]} to "
                f"{scored[-1]}, so there is no step {step} to score."
            )
    return np.isin(scored, steps) if steps else None


def _score_sums(
    sums: Sums, metrics: Sequence[Metric], steps: Bools | None, group: Ints | None
) -> dict[str, Scores]:
    """The metrics that follow `weight` are scored on sums of value, and the others on units."""
    has_weight = sums.backtest.dataset.weights is not None
    scores: dict[str, Scores] = {}
    for in_value in (False, True):
        if own := [metric for metric in metrics if (metric.weighted and has_weight) == in_value]:
            points = replace(sums.points(in_value), steps=steps)
            subperiods = Subperiods.of(points.folds, steps, group, spaced_as=sums.backtest.folds)
            scores |= score_points([points], own, points.folds, subperiods)
    return {metric.name: scores[metric.name] for metric in metrics}
