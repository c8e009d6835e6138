"""From a run's forecasts to its tables and findings: for each dataset, and over all of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Floats
from bench.core.dataset import Dataset
from bench.core.forecasts import Backtest, Status, tolerated_failures
from bench.core.text import listed, plural
from bench.runs.csv import with_column_types
from bench.runs.manifest import OVERALL
from bench.scoring.default_metrics import RankingMetric, swamping
from bench.scoring.measures import LARGEST_RATIO, Metric
from bench.scoring.points import failed_fits
from bench.scoring.ranks import ALPHA, RankSummary, rank, rank_present, summarise_ranks
from bench.scoring.scores import Scores, score, skill
from bench.scoring.verdict import judge, overall_verdict, percent, verdict

OUTCOME_COLUMNS = ("skill", "tied_with_best", "folds", "failed", "note")
OVERALL_COLUMNS = (
    *("rank", "model", "skill", "win_rate", "mean_rank"),
    *("skill_lower", "skill_upper", "win_rate_lower", "win_rate_upper"),
)
SCALED_MEANS = ("mase", "rmsse", "msse", "sql")
"""The means over series that one series with a tiny scale can decide."""
RESAMPLES = 2_000
"""Of the datasets, for the overall table's intervals."""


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

    @property
    def findings(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "notes": self.notes,
            "metric": self.metric,
            "critical_difference": self.ranks and self.ranks.critical_difference,
        }


@dataclass(frozen=True)
class Leaderboard:
    """The models in order, on a dataset or a part of one."""

    rows: list[dict[str, Any]]
    verdict: list[str]
    notes: list[str]
    metric: Metric | None = None
    """The metric that ranks. None if no model is ranked."""
    models: Sequence[str] = ()
    """The ranked models, in the roster's order, as the columns of `scores` have them."""
    scores: Mapping[str, Scores] = field(default_factory=dict)

    @property
    def losses(self) -> dict[str, float]:
        """Each ranked model's score by the ranking metric, such that lower is better."""
        if self.metric is None:
            return {}
        losses = self.metric.as_loss(self.scores[self.metric.name].overall)
        return dict(zip(self.models, losses.tolist(), strict=True))

    @classmethod
    def of_none(
        cls,
        models: Iterable[str],
        unranked: Mapping[str, str],
        cause: str = "",
        notes: Iterable[str] = (),
    ) -> "Leaderboard":
        """A leaderboard with no model ranked.

        `cause` is the note of the models that have none in `unranked`.
        """
        rows = [{"model": m, "note": unranked.get(m, f"not ranked: {cause}")} for m in models]
        cause = cause or "each one's note says why"
        return cls(rows, [f"No model could be ranked: {cause}."], list(notes))


def score_run(
    backtests: Sequence[Backtest],
    metrics: Sequence[Metric],
    baseline: str,
    rankings: Mapping[str, RankingMetric] | None = None,
) -> ScoredRun:
    """Every table of a run folder that holds scores.

    `rankings` has the metric that ranks each dataset, by its name. By default the first does.
    """
    standings = {}
    for backtest in backtests:
        name = backtest.dataset.name
        first, reason = rankings[name] if rankings else RankingMetric(metrics[0])
        in_order = sorted(metrics, key=lambda metric: metric.name != first.name)
        standing = score_dataset(backtest, in_order, baseline)
        standings[name] = replace(standing, notes=[*filter(None, [reason]), *standing.notes])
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
        standings[OVERALL] = score_overall([each.losses for each in standings.values()], baseline)
        layouts["overall"] = list(OVERALL_COLUMNS)
    tables = {
        name: _stacked({key: each.tables.get(name) for key, each in standings.items()}, columns)
        for name, columns in layouts.items()
    }
    return ScoredRun(tables, {name: standing.findings for name, standing in standings.items()})


def _stacked(tables: Mapping[str, pd.DataFrame | None], columns: list[str]) -> pd.DataFrame:
    """Each dataset's table in turn, under its name."""
    parts = [
        typed(table, columns, dataset=name) for name, table in tables.items() if table is not None
    ]
    return pd.concat(parts, ignore_index=True) if parts else typed(pd.DataFrame(), columns)


def typed(table: pd.DataFrame, columns: list[str], **constants: str) -> pd.DataFrame:
    """These columns of a table, in the types that they have when read from a run folder."""
    cells = {name: table.get(name, constants.get(name, np.nan)) for name in columns}
    return with_column_types(pd.DataFrame(cells, table.index, copy=False))


# One dataset


def score_dataset(backtest: Backtest, metrics: Sequence[Metric], baseline: str) -> Standing:
    """The first of `metrics` that the data allows ranks."""
    unranked = set_aside(backtest)
    if models := [model for model in backtest.models if model not in unranked]:
        scores, failed = score(backtest, metrics, models), failed_fits(backtest, models)
        board = rank_models(backtest.dataset, scores, models, failed, unranked, baseline)
    else:
        board = Leaderboard.of_none(backtest.models, unranked)
    tables = {"leaderboard": pd.DataFrame(board.rows)}
    if board.metric is None:
        return Standing(tables, board.verdict, board.notes)

    metric, models = board.metric, list(board.models)
    ranking = board.scores[metric.name]
    tables |= _breakdowns(backtest, models, board.scores, ranking)
    by_series = metric.as_loss(ranking.by_series[ranking.measures.series.defined])
    ranks = summarise_ranks(by_series) if min(by_series.shape) > 1 else None
    notes = [*_failure_notes(backtest, models), *board.notes]
    notes += swamping_notes(backtest.dataset, board)
    return Standing(
        tables=tables | (_rank_tables(ranks, models) if ranks else {}),
        verdict=board.verdict,
        notes=[*notes, *filter(None, [backtest.folds.unscored])],
        ranks=ranks,
        metric=metric.name,
        losses=board.losses,
    )


def rank_models(
    dataset: Dataset,
    scores: Mapping[str, Scores],
    models: Sequence[str],
    failed: Bools,
    unranked: Mapping[str, str],
    baseline: str,
) -> Leaderboard:
    """Rank by the first of `scores` that is defined. `failed` is (folds, models).

    `unranked` has the notes of the other models on the roster, which come last.
    """
    metric = next((each.metric for each in scores.values() if each.is_defined), None)
    if metric is None:
        cause = f"{listed(scores)} cannot be computed on this data"
        notes = list(_left_out_notes(scores, models))
        return Leaderboard.of_none([*models, *unranked], unranked, cause, notes)
    if (no_score := np.isnan(scores[metric.name].overall)).any():
        lacking = dict.fromkeys(np.array(models, object)[no_score], _no_score_note(metric))
        unranked, kept = lacking | dict(unranked), np.flatnonzero(~no_score)
        if not len(kept):
            return Leaderboard.of_none(unranked, unranked)
        models, failed = [models[column] for column in kept.tolist()], failed[:, kept]
        scores = {name: each.of_models(kept) for name, each in scores.items()}

    ranking, base = scores[metric.name], models.index(baseline) if baseline in models else None
    judgement, losses = judge(ranking, base), metric.as_loss(ranking.overall)
    failures = failed.sum(axis=0).tolist()
    columns: dict[str, Any] = {
        "rank": rank(losses),
        "model": models,
        **{name: each.overall for name, each in scores.items()},
        "skill": np.full(len(models), np.nan) if base is None else skill(losses, base),
        "tied_with_best": judgement.tied,
        "folds": [len(failed)] * len(models),
        "failed": failures,
        "note": [_fallback_note(count, len(failed)) for count in failures],
    }
    rows = [{name: each[model] for name, each in columns.items()} for model in judgement.order]
    rows += [{"model": model, "note": note} for model, note in unranked.items()]
    notes = list(_left_out_notes(scores, models))
    if base is None or np.isnan(columns["skill"][base]):
        notes.append(_no_skill_note(baseline, None if base is None else losses[base]))
    if metric.name != (first := next(iter(scores))):
        notes.append(f"Ranked by {metric.name}, since {first} is undefined here.")
    sentences = verdict(dataset, ranking, judgement, models, baseline)
    return Leaderboard(rows, sentences, notes, metric, models, scores)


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
        elif (failed := int(np.count_nonzero(status != Status.OK))) > tolerated_failures(folds):
            reason = backtest.reasons.get(model, "").partition("\n")[0]
            count = f"failed {failed:,} of {plural(folds, 'fold')}"
            notes[model] = ": ".join(filter(None, ("set aside", count, reason)))
    return notes


def _fallback_note(failed: int, folds: int) -> str:
    if not failed:
        return ""
    return f"failed {failed:,} of {plural(folds, 'fold')}, scored there as the seasonal naive"


def _failure_notes(backtest: Backtest, models: list[str]) -> Iterator[str]:
    """Which ranked models failed, and between which cutoffs."""
    failed = failed_fits(backtest, models)
    if not (failing := list(np.array(models, object)[failed.any(axis=0)])):
        return
    cutoffs = backtest.dataset.times[backtest.folds.end[failed.any(axis=1)] - 1]
    first, last = backtest.dataset.calendar.labels(np.array([cutoffs.min(), cutoffs.max()]))
    when = f"the cutoff {first}" if first == last else f"cutoffs from {first} to {last}"
    yield (
        f"{plural(int(failed.sum()), 'fit')} of {listed(failing)} failed, at {when}. The seasonal "
        "naive forecast was scored instead."
    )


def _no_score_note(metric: Metric) -> str:
    if metric.probabilities:
        return f"not ranked: it gave no intervals, which {metric.name} needs"
    return f"not ranked: its {metric.name} is not a number"


def _no_skill_note(baseline: str, loss: float | None) -> str:
    cause = "is not ranked"
    if loss is not None:
        cause = "has a perfect score" if loss == 0 else f"scores {loss:.4g}"
    return f"There is no skill score, since the baseline, {baseline}, {cause}."


def swamping_notes(dataset: Dataset, board: Leaderboard) -> Iterator[str]:
    """Name the series that decide MASE or the ranking, and say who leads without them."""
    for name, scores in board.scores.items():
        ranks = scores.metric is board.metric
        if not (name == "mase" or (ranks and name in SCALED_MEANS)):
            continue
        by_series, best_first = scores.by_series, np.argsort(scores.overall).tolist()
        found = ((model, swamping(by_series[:, model], scores.metric)) for model in best_first)
        if not (swamped := next((each for each in found if len(each[1])), None)):
            continue
        model, places = swamped
        share = np.nan_to_num(scores.contributions[places, model].sum(), nan=1.0)
        verb, pronoun = ("makes", "it") if len(places) == 1 else ("make", "them")
        note = (
            f"Series {listed(dataset.ids[scores.series[places]], 3, repr)} {verb} up "
            f"{percent(share)} of {board.models[model]}'s {name}."
        )
        if ranks:
            rest = scores.measures.series[np.delete(np.arange(len(by_series)), places)]
            leader = int(np.argmin(scores.metric.value(rest.total())))
            still = " still" if leader == best_first[0] else ""
            note += f" Without {pronoun}, {board.models[leader]}{still} leads."
        yield note


def _left_out_notes(scores: Mapping[str, Scores], models: Sequence[str]) -> Iterator[str]:
    """What each metric left out. Metrics that left out the same points share a sentence."""
    causes: dict[str, list[str]] = {}
    lacking = np.zeros(len(models), dtype=bool)
    for name, each in scores.items():
        if count := int(each.measures.left_out.sum()):
            causes.setdefault(plural(count, *each.metric.undefined_at), []).append(name)
        if each.metric.probabilities and each.is_defined:
            lacking |= np.isnan(each.overall)
    for cause, names in causes.items():
        yield f"{listed(names)}: {cause} left out, for every model alike."
    if lacking.any():
        without = listed(np.array(models, object)[lacking])
        yield f"No interval scores for {without}: some or all forecasts came without intervals."


def _breakdowns(
    backtest: Backtest, models: list[str], scores: Mapping[str, Scores], ranking: Scores
) -> dict[str, pd.DataFrame]:
    """The tables by series, by step from the cutoff, and by origin."""
    folds = backtest.folds
    by_origin = {name: each.by_origin for name, each in scores.items()}
    by_origin["rank"] = rank_present(ranking.metric.as_loss(by_origin[ranking.metric.name]))
    series = {"series": backtest.dataset.ids[ranking.series]}
    steps = {"step": folds.gap + 1 + np.arange(folds.horizon)}
    origins = {"origin": np.unique(folds.origin) + 1, "cutoff": _cutoff_labels(backtest)}
    return {
        "scores": _long_table(series, models, {n: each.by_series for n, each in scores.items()}),
        "by_step": _long_table(steps, models, {n: each.by_step for n, each in scores.items()}),
        "by_origin": _long_table(origins, models, by_origin),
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


def _long_table(
    keys: Mapping[str, Any], models: Sequence[str], values: Mapping[str, Any]
) -> pd.DataFrame:
    """A row for each key and model, from arrays with a row for each key and a column a model."""
    columns = {name: np.repeat(key, len(models)) for name, key in keys.items()}
    columns["model"] = np.tile(np.array(models, object), len(next(iter(values.values()))))
    return pd.DataFrame(columns | {name: each.ravel() for name, each in values.items()}, copy=False)


def _rank_tables(ranks: RankSummary, models: list[str]) -> dict[str, pd.DataFrame]:
    mean_ranks = pd.DataFrame({"model": models, "mean_rank": ranks.mean_ranks})
    against = {"against": np.array(models, object)}
    wins = _long_table(against, models, {"win_rate": ranks.win_rates.T})
    return {
        "mean_ranks": mean_ranks.sort_values("mean_rank", kind="stable"),
        "win_rates": wins[wins["model"] != wins["against"]],
    }


# Several datasets


def score_overall(by_dataset: Sequence[Mapping[str, float]], baseline: str) -> Standing:
    """From each dataset's `Leaderboard.losses`.

    Each dataset counts once. Only the models that are ranked on every dataset take part. Skill is
    one minus the geometric mean of the ratios to the baseline, each clipped as `rel_mae`'s are.
    """
    everyone = pd.DataFrame(by_dataset, dtype=float)
    complete = everyone.dropna(axis="columns")
    models, losses = list(complete.columns), complete.to_numpy()
    if not models:
        return Standing({}, ["No model is ranked on every dataset, so there is no overall rank."])
    notes = []
    if absent := [model for model in everyone.columns if model not in models]:
        notes.append(f"Left out, as not ranked on every dataset: {listed(absent)}.")

    ranks = summarise_ranks(losses)
    base = complete[baseline].to_numpy() if baseline in models else np.full(len(losses), np.nan)
    has_skill = ((base > 0) & np.isfinite(base)).all() and (losses >= 0).all()
    ratios = losses / base[:, None] if has_skill else np.full_like(losses, np.nan)
    clipped = ratios.clip(1 / LARGEST_RATIO, LARGEST_RATIO)
    log_ratios = np.log(clipped)
    ratio = np.exp(log_ratios.mean(axis=0))
    if not has_skill:
        notes.append(
            f"Ranked by mean rank: skill needs the baseline, {baseline}, to be ranked and "
            "scores to be above zero on every dataset."
        )
    elif extreme := list(complete.columns[(clipped != ratios).any(axis=0)]):
        notes.append(
            f"On some dataset, the error of {listed(extreme)} is over {LARGEST_RATIO:g} times "
            f"smaller or larger than the baseline's. It counts as {LARGEST_RATIO:g} times, so "
            "that no one dataset decides the overall skill."
        )
    # A model's share of wins on one dataset follows from its rank there.
    wins = (len(models) - ranks.ranks) / (len(models) - 1 or np.nan)
    best_ratio, worst_ratio = _bootstrap_interval(log_ratios)
    fewest_wins, most_wins = _bootstrap_interval(wins)
    table = pd.DataFrame(
        {
            "rank": rank(ratio if has_skill else ranks.mean_ranks),
            "model": models,
            "skill": 1 - ratio,
            "win_rate": wins.mean(axis=0),
            "mean_rank": ranks.mean_ranks,
            "skill_lower": 1 - np.exp(worst_ratio),
            "skill_upper": 1 - np.exp(best_ratio),
            "win_rate_lower": fewest_wins,
            "win_rate_upper": most_wins,
        }
    ).sort_values("rank", kind="stable")
    sentences = overall_verdict(table, len(losses), baseline, ranks.critical_difference)
    return Standing({"overall": table} | _rank_tables(ranks, models), sentences, notes, ranks)


@np.errstate(all="ignore")
def _bootstrap_interval(by_dataset: Floats) -> Floats:
    """(2, models): the percentile interval of each column's mean, from resampling the datasets."""
    draws = np.random.default_rng(0).integers(len(by_dataset), size=(RESAMPLES, len(by_dataset)))
    means = np.column_stack([column[draws].mean(axis=1) for column in by_dataset.T])
    return np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2], axis=0, method="nearest")
