"""One dataset's leaderboard, verdict and notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bench.core.arrays import Floats
from bench.core.errors import plural
from bench.core.results import Backtest, Status
from bench.core.text import listed
from bench.scoring import breakdowns
from bench.scoring.failures import Field, field_of
from bench.scoring.measures import Metric
from bench.scoring.origins import timeline
from bench.scoring.points import stream
from bench.scoring.ranks import Contest, contest, places
from bench.scoring.tally import Tally, tally
from bench.scoring.verdict import judge, verdict


@dataclass(frozen=True)
class Standing:
    """The outcome on one dataset, or over all of them."""

    tables: dict[str, pd.DataFrame]
    verdict: list[str]
    notes: list[str] = field(default_factory=list)
    contest: Contest | None = None
    metric: str | None = None
    """The metric that ranks."""
    badness: dict[str, float] = field(default_factory=dict)
    """Of each ranked model, by that metric."""

    @property
    def findings(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "notes": self.notes,
            "metric": self.metric,
            "friedman_p": self.contest and self.contest.friedman_p,
            "critical_difference": self.contest and self.contest.critical_difference,
        }


def score_dataset(backtest: Backtest, metrics: Sequence[Metric], baseline: str) -> Standing:
    entrants = field_of(backtest, metrics[0])
    if not len(entrants.ranked):
        return _nothing_ranked(backtest, entrants, "each one's note says why")
    names = [backtest.models[model] for model in entrants.ranked]
    tallies = tally(stream(backtest, entrants.shared, entrants.ranked), metrics)
    ranking = next((t for t in tallies if not np.isnan(t.scores).any()), None)
    if ranking is None:
        cause = f"{listed([metric.name for metric in metrics])} cannot be computed on this data"
        return _nothing_ranked(backtest, entrants, cause, list(_undefined(tallies, names)))

    folds = backtest.folds[np.flatnonzero(entrants.shared)]
    time = timeline(backtest.dataset, folds)
    judgement = judge(ranking, time)
    badness = ranking.metric.badness(ranking.scores)
    skill, why_no_skill = _skill(badness, names, baseline)
    board = pd.DataFrame(
        {"rank": places(badness), "model": names}
        | {t.metric.name: t.scores for t in tallies}
        | {"skill": skill, "tied_with_best": judgement.tied, "folds": len(folds), "note": ""}
        | {"failed": (backtest.status[:, entrants.ranked] != Status.OK).sum(axis=0)}
    ).sort_values("rank", kind="stable")
    ids = backtest.dataset.ids[np.unique(folds.series)]
    tables = {
        "leaderboard": _with_unranked(board, entrants.unranked),
        "scores": breakdowns.by_series(ids, names, tallies),
        "by_step": breakdowns.by_step(backtest, names, tallies),
        "by_origin": breakdowns.by_origin(backtest, entrants.shared, names, tallies, ranking),
    }
    notes = [*_lost_folds(backtest, entrants), *_undefined(tallies, names), *why_no_skill]
    if ranking is not tallies[0]:
        notes.append(f"Ranked by {ranking.metric.name}, since {metrics[0].name} is undefined here.")
    cases = ranking.metric.badness(ranking.series.values[ranking.series.defined[:, 0]])
    rivalry = contest(cases) if min(cases.shape) > 1 else None
    return Standing(
        tables=tables | (breakdowns.contest_tables(rivalry, names) if rivalry else {}),
        verdict=verdict(ranking, time, judgement, names, baseline),
        notes=notes,
        contest=rivalry,
        metric=ranking.metric.name,
        badness=dict(zip(names, badness.tolist(), strict=True)),
    )


def _nothing_ranked(
    backtest: Backtest, entrants: Field, cause: str, notes: Sequence[str] = ()
) -> Standing:
    reasons = [entrants.unranked.get(name, f"not ranked: {cause}") for name in backtest.models]
    board = pd.DataFrame({"model": backtest.models, "note": reasons})
    return Standing({"leaderboard": board}, [f"No model could be ranked: {cause}."], list(notes))


def _with_unranked(board: pd.DataFrame, unranked: dict[str, str]) -> pd.DataFrame:
    board = board.set_index("model").reindex([*board["model"], *unranked])
    return board.assign(note=[unranked.get(name, "") for name in board.index]).reset_index()


def _skill(badness: Floats, names: list[str], baseline: str) -> tuple[Floats | float, list[str]]:
    """The skills, or the note that says why there are none."""
    if baseline not in names:
        cause = "is not ranked"
    elif not 0 < (base := badness[names.index(baseline)]) < np.inf:
        cause = "has a perfect score" if base == 0 else f"scores {base:.4g}"
    else:
        return 1 - badness / base, []
    return np.nan, [f"There is no skill score, since the baseline, {baseline}, {cause}."]


def _lost_folds(backtest: Backtest, entrants: Field) -> Iterator[str]:
    shared, series = entrants.shared, backtest.folds.series
    if not shared.all():
        gone = len(np.setdiff1d(series[~shared], series[shared]))
        yield (
            f"{np.count_nonzero(~shared):,} of {plural(len(shared), 'fold')} left out for every "
            "model, because a ranked model failed there"
            + (f"; that leaves {gone:,} series unscored." if gone else ".")
        )


def _undefined(tallies: Sequence[Tally], names: list[str]) -> Iterator[str]:
    """What each metric left out. Metrics that left out the same points share a sentence."""
    causes: dict[str, list[str]] = {}
    lacking = np.zeros(len(names), dtype=bool)
    for each in tallies:
        if each.left_out:
            cause = f"{plural(each.left_out, *each.metric.undefined_at)} left out"
            causes.setdefault(cause, []).append(each.metric.name)
        if each.metric.needs_intervals and each.series.defined.any():
            lacking |= np.isnan(each.scores)
    for cause, metrics in causes.items():
        yield f"{listed(metrics)}: {cause}, for every model alike."
    if lacking.any():
        without = listed([name for name, lacks in zip(names, lacking, strict=True) if lacks])
        yield f"No interval scores for {without}: some or all forecasts came without intervals."
