"""From a run's forecasts to its tables and findings: for each dataset, and over all of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bench.core.arrays import Floats
from bench.core.errors import plural
from bench.core.forecasts import Backtest, Status, tolerated_failures
from bench.core.text import listed
from bench.runs.csv import NOT_FLOATS
from bench.scoring.measures import Metric
from bench.scoring.ranks import RankSummary, rank, summarise_ranks
from bench.scoring.scores import Scores, score
from bench.scoring.significance import timeline
from bench.scoring.verdict import judge, overall_verdict, verdict

OVERALL = ""
"""Stands for all datasets together, in the findings, `mean_ranks` and `win_rates`."""
OUTCOME_COLUMNS = ("skill", "tied_with_best", "folds", "failed", "note")


@dataclass(frozen=True)
class ScoredRun:
    tables: dict[str, pd.DataFrame]
    findings: dict[str, dict[str, Any]]
    """The verdict, the notes and the rank tests of each dataset, as plain JSON."""


@dataclass(frozen=True)
class Standing:
    """The outcome on one dataset, or over all of them."""

    tables: dict[str, pd.DataFrame]
    verdict: list[str]
    notes: list[str] = field(default_factory=list)
    ranks: RankSummary | None = None
    metric: str | None = None
    """The metric that ranks."""
    losses: dict[str, float] = field(default_factory=dict)
    """Each ranked model's score by that metric, such that lower is better."""

    @property
    def findings(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "notes": self.notes,
            "metric": self.metric,
            "friedman_p": self.ranks and self.ranks.friedman_p,
            "critical_difference": self.ranks and self.ranks.critical_difference,
        }


def score_run(backtests: Sequence[Backtest], metrics: Sequence[Metric], baseline: str) -> ScoredRun:
    """Every table of a run folder that holds scores. The first of `metrics` ranks."""
    standings = {each.dataset.name: score_dataset(each, metrics, baseline) for each in backtests}
    names = [metric.name for metric in metrics]
    layouts = {
        "leaderboard": ["dataset", "rank", "model", *names, *OUTCOME_COLUMNS],
        "scores": ["dataset", "series", "model", *names],
        "by_step": ["dataset", "model", "step", *names],
        "by_origin": ["dataset", "model", "origin", "cutoff", *names, "rank"],
        "mean_ranks": ["dataset", "model", "mean_rank"],
        "win_rates": ["dataset", "model", "against", "win_rate"],
    }
    if len(standings) > 1:
        standings[OVERALL] = score_overall(standings, baseline)
        layouts["overall"] = ["rank", "model", "skill", "win_rate", "mean_rank"]
    tables = {
        name: stacked({key: each.tables.get(name) for key, each in standings.items()}, columns)
        for name, columns in layouts.items()
    }
    return ScoredRun(tables, {name: standing.findings for name, standing in standings.items()})


def stacked(tables: Mapping[str, pd.DataFrame | None], columns: list[str]) -> pd.DataFrame:
    """The datasets' tables as one, with these columns in their stored types."""
    types = {column: kind for column, kind in NOT_FLOATS.items() if column in columns}
    parts = [table.assign(dataset=name) for name, table in tables.items() if table is not None]
    typed = [part.reindex(columns=columns).astype(types) for part in parts or [pd.DataFrame()]]
    return pd.concat(typed, ignore_index=True)


# One dataset


def score_dataset(backtest: Backtest, metrics: Sequence[Metric], baseline: str) -> Standing:
    unranked = set_aside(backtest)
    models = [model for model in backtest.models if model not in unranked]
    if not models:
        return _nothing_ranked(backtest, unranked, "each one's note says why")
    scores = score(backtest, metrics, models)
    metric = next((each.metric for each in scores.values() if each.is_defined), None)
    if metric is None:
        cause = f"{listed(scores)} cannot be computed on this data"
        return _nothing_ranked(backtest, unranked, cause, list(_left_out_notes(scores, models)))

    has_score = ~np.isnan(scores[metric.name].overall)
    for model in np.array(models, object)[~has_score]:
        unranked[model] = _no_score_note(metric)
    if not has_score.any():
        return _nothing_ranked(backtest, unranked, "each one's note says why")
    models = [model for model in models if model not in unranked]
    scores = {name: each.of_models(np.flatnonzero(has_score)) for name, each in scores.items()}
    ranking = scores[metric.name]

    time = timeline(backtest.dataset, backtest.folds)
    judgement = judge(ranking, time)
    losses = metric.as_loss(ranking.overall)
    skill, why_no_skill = _skill(losses, models, baseline)
    failed = [_failures(backtest, model) for model in models]
    board = pd.DataFrame(
        {"rank": rank(losses), "model": models}
        | {name: each.overall for name, each in scores.items()}
        | {"skill": skill, "tied_with_best": judgement.tied, "folds": len(backtest.folds)}
        | {"failed": failed, "note": [_fallback_note(n, len(backtest.folds)) for n in failed]}
    ).sort_values("rank", kind="stable")
    last = [(model, unranked[model]) for model in backtest.models if model in unranked]
    tables = {"leaderboard": _with_unranked(board, dict(last))}
    tables |= _breakdowns(backtest, models, scores, ranking)

    notes = [*_failure_notes(backtest, models), *_left_out_notes(scores, models), *why_no_skill]
    if metric is not metrics[0]:
        notes.append(f"Ranked by {metric.name}, since {metrics[0].name} is undefined here.")
    by_series = metric.as_loss(ranking.by_series[ranking.measures.series.defined])
    ranks = summarise_ranks(by_series) if min(by_series.shape) > 1 else None
    return Standing(
        tables=tables | (_rank_tables(ranks, models) if ranks else {}),
        verdict=verdict(ranking, time, judgement, models, baseline),
        notes=notes,
        ranks=ranks,
        metric=metric.name,
        losses=dict(zip(models, losses.tolist(), strict=True)),
    )


def set_aside(backtest: Backtest) -> dict[str, str]:
    """The note of each model whose own fits keep it from being ranked."""
    folds, notes = len(backtest.folds), {}
    for model, status in zip(backtest.models, backtest.status.T, strict=True):
        stopped = np.isin(status, (Status.TIMEOUT, Status.CRASH)).sum()
        if (status == Status.NOT_APPLICABLE).any():
            notes[model] = (
                "not applicable" + backtest.reasons.get(model, "").partition("not applicable")[2]
            )
        # How many fits a model gets before it is abandoned can depend on the workers. The
        # leaderboard must not, so this note has no count.
        elif (status == Status.ABANDONED).any() or stopped > tolerated_failures(folds):
            notes[model] = "abandoned: it kept timing out or crashing"
        elif (failed := _failures(backtest, model)) > tolerated_failures(folds):
            reason = backtest.reasons.get(model, "").partition("\n")[0]
            count = f"failed {failed:,} of {plural(folds, 'fold')}"
            notes[model] = ": ".join(filter(None, ("set aside", count, reason)))
    return notes


def _failures(backtest: Backtest, model: str) -> int:
    return int(np.count_nonzero(backtest.status[:, backtest.models.index(model)] != Status.OK))


def _fallback_note(failed: int, folds: int) -> str:
    if not failed:
        return ""
    return f"failed {failed:,} of {plural(folds, 'fold')}, scored there as the seasonal naive"


def _failure_notes(backtest: Backtest, models: list[str]) -> Iterator[str]:
    """Which ranked models failed, and between which cutoffs."""
    failing = [model for model in models if _failures(backtest, model)]
    if not failing:
        return
    failed = backtest.status[:, [backtest.models.index(model) for model in failing]] != Status.OK
    cutoffs = backtest.dataset.times[backtest.folds.end[failed.any(axis=1)] - 1]
    first, last = backtest.dataset.calendar.labels(np.array([cutoffs.min(), cutoffs.max()]))
    when = f"the cutoff {first}" if first == last else f"cutoffs from {first} to {last}"
    yield (
        f"{plural(int(failed.sum()), 'fit')} of {listed(failing)} failed, at {when}. The seasonal "
        "naive forecast was scored instead."
    )


def _no_score_note(metric: Metric) -> str:
    if metric.needs_quantiles:
        return f"not ranked: it gave no intervals, which {metric.name} needs"
    return f"not ranked: its {metric.name} is not a number"


def _nothing_ranked(
    backtest: Backtest, unranked: dict[str, str], cause: str, notes: Sequence[str] = ()
) -> Standing:
    reasons = [unranked.get(model, f"not ranked: {cause}") for model in backtest.models]
    board = pd.DataFrame({"model": backtest.models, "note": reasons})
    return Standing({"leaderboard": board}, [f"No model could be ranked: {cause}."], list(notes))


def _with_unranked(board: pd.DataFrame, unranked: dict[str, str]) -> pd.DataFrame:
    notes = [*board["note"], *unranked.values()]
    board = board.set_index("model").reindex([*board["model"], *unranked])
    return board.assign(note=notes).reset_index()


def _skill(losses: Floats, models: list[str], baseline: str) -> tuple[Floats | float, list[str]]:
    """The skills, or the note that says why there are none."""
    if baseline not in models:
        cause = "is not ranked"
    elif not 0 < (base := losses[models.index(baseline)]) < np.inf:
        cause = "has a perfect score" if base == 0 else f"scores {base:.4g}"
    else:
        return 1 - losses / base, []
    return np.nan, [f"There is no skill score, since the baseline, {baseline}, {cause}."]


def _left_out_notes(scores: dict[str, Scores], models: list[str]) -> Iterator[str]:
    """What each metric left out. Metrics that left out the same points share a sentence."""
    causes: dict[str, list[str]] = {}
    lacking = np.zeros(len(models), dtype=bool)
    for name, each in scores.items():
        if count := each.measures.left_out:
            causes.setdefault(plural(count, *each.metric.undefined_at), []).append(name)
        if each.metric.needs_quantiles and each.is_defined:
            lacking |= np.isnan(each.overall)
    for cause, names in causes.items():
        yield f"{listed(names)}: {cause} left out, for every model alike."
    if lacking.any():
        without = listed(np.array(models, object)[lacking])
        yield f"No interval scores for {without}: some or all forecasts came without intervals."


def _breakdowns(
    backtest: Backtest, models: list[str], scores: dict[str, Scores], ranking: Scores
) -> dict[str, pd.DataFrame]:
    """The tables by series, by step from the cutoff, and by origin."""
    folds = backtest.folds
    by_origin = {name: each.by_origin for name, each in scores.items()}
    losses = ranking.metric.as_loss(by_origin[ranking.metric.name])
    by_origin["rank"] = np.where(np.isnan(losses), np.nan, rank(losses))
    series = {"series": backtest.dataset.ids[ranking.series]}
    steps = {"step": folds.gap + 1 + np.arange(folds.horizon)}
    origins = {"origin": np.unique(folds.origin) + 1, "cutoff": _cutoff_labels(backtest)}
    return {
        "scores": long_table(series, models, {n: each.by_series for n, each in scores.items()}),
        "by_step": long_table(steps, models, {n: each.by_step for n, each in scores.items()}),
        "by_origin": long_table(origins, models, by_origin),
    }


def _cutoff_labels(backtest: Backtest) -> Any:
    """Each origin's cutoff as text, which is empty where its series were cut at different times."""
    dataset, folds = backtest.dataset, backtest.folds
    origins, first, origin = np.unique(folds.origin, return_index=True, return_inverse=True)
    if folds.cutoffs is not None:
        return np.array(dataset.calendar.labels(folds.cutoffs[origins]), object)
    times = dataset.times[folds.end - 1]
    differ = np.bincount(origin, times != times[first][origin]) > 0
    return np.where(differ, "", np.array(dataset.calendar.labels(times[first]), object))


def long_table(
    keys: Mapping[str, Any], models: Sequence[str], values: Mapping[str, Any]
) -> pd.DataFrame:
    """A row for each key and model, from arrays with a row for each key and a column a model."""
    columns = {name: np.repeat(key, len(models)) for name, key in keys.items()}
    columns["model"] = np.tile(np.array(models, object), len(next(iter(values.values()))))
    return pd.DataFrame(columns | {name: each.ravel() for name, each in values.items()}, copy=False)


def _rank_tables(ranks: RankSummary, models: list[str]) -> dict[str, pd.DataFrame]:
    mean_ranks = pd.DataFrame({"model": models, "mean_rank": ranks.mean_ranks})
    against = {"against": np.array(models, object)}
    wins = long_table(against, models, {"win_rate": ranks.win_rates.T})
    return {
        "mean_ranks": mean_ranks.sort_values("mean_rank", kind="stable"),
        "win_rates": wins[wins["model"] != wins["against"]],
    }


# Several datasets


def score_overall(standings: dict[str, Standing], baseline: str) -> Standing:
    """Each dataset counts once. Only the models that are ranked on every dataset take part."""
    everyone = pd.DataFrame([standing.losses for standing in standings.values()], dtype=float)
    complete = everyone.dropna(axis="columns")
    models, losses = list(complete.columns), complete.to_numpy()
    if not models:
        return Standing({}, ["No model is ranked on every dataset, so there is no overall rank."])
    notes = []
    if absent := [model for model in everyone.columns if model not in models]:
        notes.append(f"Left out, as not ranked on every dataset: {listed(absent)}.")

    ranks = summarise_ranks(losses)
    base = complete[baseline].to_numpy() if baseline in models else np.full(len(losses), np.nan)
    if ((base > 0) & np.isfinite(base)).all() and (losses >= 0).all():
        with np.errstate(all="ignore"):
            ratio = np.exp(np.log(losses / base[:, None]).mean(axis=0))
        places = rank(np.where(np.isnan(ratio), np.inf, ratio))
    else:
        ratio, places = np.full(len(models), np.nan), rank(ranks.mean_ranks)
        notes.append(
            f"Ranked by mean rank: skill needs the baseline, {baseline}, to be ranked and "
            "scores to be above zero on every dataset."
        )
    # A model's draw against itself is no part of its record.
    wins = (ranks.win_rates.sum(axis=1) - 0.5) / (len(models) - 1 or np.nan)
    table = pd.DataFrame(
        {"rank": places, "model": models, "skill": 1 - ratio}
        | {"win_rate": wins, "mean_rank": ranks.mean_ranks}
    ).sort_values("rank", kind="stable")
    sentences = overall_verdict(table, len(losses), baseline, ranks.critical_difference)
    return Standing({"overall": table} | _rank_tables(ranks, models), sentences, notes, ranks)
