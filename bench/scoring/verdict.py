"""Which models cannot be told apart from the leader, and the sentences that say so."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Floats, Ints
from bench.core.errors import plural
from bench.core.text import listed
from bench.scoring.ranks import ALPHA, rank
from bench.scoring.scores import Scores
from bench.scoring.significance import Contrast, Timeline, contrasts


@dataclass(frozen=True)
class Judgement:
    """Arrays have an entry for each ranked model."""

    tied: Bools
    tests: Contrast | None
    """The first round. None where there is too little evidence, or nothing to test."""
    gains: Floats
    """(models, 2): the interval for the share of each model's error that the leader saves."""


@np.errstate(all="ignore")
def judge(scored: Scores, time: Timeline) -> Judgement:
    """Drop the models that are clearly worse than the leader, and test the rest again.

    The leader was picked by the same errors, so each round is corrected for every pair among the
    models left (Bonferroni), as in the model confidence set of Hansen, Lunde and Nason (2011).
    """
    losses = scored.metric.as_loss(scored.overall)
    left, original = _distinct(scored)
    left = left[np.argsort(losses[left], kind="stable")]
    gains, first = np.full((len(losses), 2), np.nan), None
    while len(left) > 1 and (tests := contrasts(scored, time, left)):
        first = first or tests.ratio or tests.difference
        alpha = ALPHA / comb(len(left), 2)
        gains[left] = tests.gains(losses[left], alpha)
        worse = tests.p_values < alpha
        if not worse.any():
            break
        left = left[~worse]
    return Judgement(np.isin(original, left), first, np.minimum(gains, 1.0)[original])


def _distinct(scored: Scores) -> tuple[Ints, Ints]:
    """One of each set of models with the same losses, and which of those each model is."""
    losses = scored.measures.shares.numerator[..., 0].T
    first: dict[bytes, int] = {}
    originals = [first.setdefault(row.tobytes(), model) for model, row in enumerate(losses)]
    return np.unique(originals), np.array(originals)


def verdict(
    scored: Scores, time: Timeline, judgement: Judgement, names: Sequence[str], baseline: str
) -> list[str]:
    """Who leads, who cannot be told apart from it, and what it gains over the baseline."""
    metric, scores = scored.metric, scored.overall
    losses = metric.as_loss(scores)
    ranks = rank(losses)
    order = np.argsort(ranks, kind="stable")
    leaders = [names[model] for model in order if ranks[model] == 1]
    score = f"{metric.name} {_number(scores[order[0]])}"
    if len(names) == 1:
        return [f"{names[0]} is the only ranked model ({score}), so there is nothing to compare."]
    lead = "leads" if len(leaders) == 1 else "share the lead"
    sentences = [f"{listed(leaders)} {lead}, with {score}."]
    if len(leaders) == len(names):
        return sentences
    rivals = [names[model] for model in order if judgement.tied[model] and ranks[model] > 1]
    if judgement.tests is None:
        sentences.append(_too_little(scored, time))
    else:
        worse = [names[model] for model in order if not judgement.tied[model]]
        sentences.append(_ties(leaders[0], rivals, worse))
    if baseline in leaders:
        sentences.append(f"No model beats the baseline, {baseline}.")
    elif baseline in names:
        sentences.append(_gain(leaders[0], losses, judgement, names.index(baseline), baseline))
    if judgement.tests is not None:
        sentences.append(_basis(scored, time, judgement.tests, undecided=bool(rivals)))
    return sentences


def percent(share: float) -> str:
    """Whole, but for a small share, and for one that would round up to all."""
    return f"{share:z,.{1 if abs(share) < 0.1 or 0.995 <= abs(share) < 1 else 0}%}"


def _number(score: float) -> str:
    return f"{score:,.0f}" if 1e3 <= abs(score) < 1e12 else f"{score:.4g}"


def _ties(leader: str, rivals: list[str], worse: list[str]) -> str:
    if not worse:
        return f"No other model is clearly worse than {leader}: its lead may be chance."
    if not rivals:
        rest = "the other model" if len(worse) == 1 else "every other model"
        return f"{leader} is clearly better than {rest}."
    rest = f"only {worse[0]} is" if len(worse) == 1 else f"the other {len(worse)} models are"
    return f"{listed(rivals)} cannot be told apart from {leader}; {rest} clearly worse."


def _gain(leader: str, losses: Floats, judgement: Judgement, base: int, baseline: str) -> str:
    clear = not judgement.tied[base]
    if not (losses.min() >= 0 and np.isfinite(losses[base])):
        return f"{leader} {'beats' if clear else 'does not clearly beat'} the baseline, {baseline}."
    gain = percent(1 - losses.min() / losses[base])
    if judgement.tests is None:
        return f"{leader} has {gain} less error than the baseline, {baseline}, on these folds."
    low, high = judgement.gains[base]
    interval = f"{1 - ALPHA:.0%} interval {percent(low) if low > -1 else 'below -100%'}"
    interval += f" to {percent(high)}"
    if clear:
        return f"{leader} beats the baseline, {baseline}, by {gain} ({interval})."
    return (
        f"{leader} has {gain} less error than the baseline, {baseline}, "
        f"but that may be chance ({interval})."
    )


def _extent(scored: Scores, time: Timeline) -> tuple[int, str]:
    """The number of series, and the most origins that one of them has, in words."""
    counts = np.bincount(time.series[scored.measures.folds.defined], minlength=1)
    origins = max(int(counts.max()), 1)
    kind = "overlapping origin" if time.reach > 1 and origins > 1 else "origin"
    return int(scored.measures.series.defined.sum()), plural(origins, kind)


def _too_little(scored: Scores, time: Timeline) -> str:
    series, origins = _extent(scored, time)
    cause = f"one series at {origins}"
    if series > 1:
        cause = f"{series:,} series{' on one calendar' if time.dated else ''} at {origins}"
    return (
        f"There is too little evidence to tell the models apart: {cause}. "
        "For more, raise `origins` to 8 or so; a shorter `horizon` makes room for them."
    )


def _basis(scored: Scores, time: Timeline, tests: Contrast, undecided: bool) -> str:
    series, origins = _extent(scored, time)
    basis = f"This rests on {f'{series:,} series at ' if series > 1 else ''}{origins}"
    if tests.spread.shared_shocks:
        basis += "; the series share shocks, so they count for less"
    more = (
        "origins"
        if tests.across == "origins" or tests.spread.shared_shocks
        else "series or origins"
    )
    return f"{basis}. More {more} would sharpen it." if undecided else f"{basis}."


def overall_verdict(
    table: pd.DataFrame, datasets: int, baseline: str, critical_difference: float | None
) -> list[str]:
    """Who leads the overall table, and who is behind by Nemenyi's test of mean ranks."""
    leaders, skill = list(table["model"][table["rank"] == 1]), table["skill"].iloc[0]
    lead = f"{listed(leaders)} {'leads' if len(leaders) == 1 else 'share the lead'}"
    gain = f", with {percent(skill)} less error than the baseline, {baseline}" if skill > 0 else ""
    sentences = [f"Over {datasets} datasets, {lead}{gain}."]
    if critical_difference is None:
        return sentences
    mean_ranks = table.sort_index().set_index("model")["mean_rank"]
    if behind := list(mean_ranks.index[mean_ranks - mean_ranks.min() > critical_difference]):
        best = mean_ranks.idxmin()
        return [
            *sentences,
            f"By mean rank, {best} is clearly ahead of {listed(behind)}, and of no other.",
        ]
    return [
        *sentences,
        "The ranks over datasets do not tell the models apart; see each one's verdict.",
    ]
