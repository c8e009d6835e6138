"""Which models are clearly worse than the leader, and the sentences that say so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Ints
from bench.core.dataset import Dataset
from bench.core.text import listed, plural
from bench.scoring.ranks import ALPHA, rank
from bench.scoring.scores import Scores
from bench.scoring.significance import FEWEST_HORIZONS, Evidence, TTests, diebold_mariano

METHOD = (
    "Models were compared by Diebold-Mariano tests on their mean losses to the power 2/3, with the "
    "variance clustered by subperiod and, in a panel, by series too (Cameron, Gelbach and Miller, "
    "2011). A panel has 10 series or more, or 3 if under 2.5 horizons are scored. With one origin, "
    "the test is a paired t-test across series. If a joint chi-squared test of all pairs rejects "
    "(at 5%, or 2.5% for three or more models on a panel), a model is clearly worse than the "
    "leader where one-sided paired t-tests across the subperiods (5%) and a panel's series (10%) "
    "both reject, and so does its own test at 5% with Bonferroni's correction for all pairs. A gap "
    "of 10% or more, in the unit of the errors, is spared that last test if the joint test still "
    "rejects, at 20%, among the models that remain. The leader and the baseline were also "
    "compared on their own, at 5%."
)
"""The method, as a paper would state it."""
LARGE_GAP = 0.1
"""As a share of the leader's error. On real panels, smaller gaps often reverse a horizon later."""
PANEL_LEVEL = ALPHA / 2
"""Of the test that three or more models differ on a panel. It is approximate, and under strong
shared shocks it rejects two or three times as often as its level."""
REST_LEVEL = 0.2
"""Of the joint test again, without the models that are far behind. One poor model would otherwise
vouch for every chance gap among the good ones."""
SERIES_LEVEL = 0.1
"""Of the test across series. The same series will be forecast again, so it only has to show that
the gap is not the doing of one of them, which gives t = 1 and a one-sided p-value of 0.16."""


@dataclass(frozen=True)
class Judgement:
    """Arrays have an entry for each ranked model."""

    order: Ints
    """The models, best first."""
    tied: Bools
    """The leader, and the models that are not shown to be worse."""
    evidence: Evidence | None
    """Among the distinct models. None where there is too little."""
    baseline_test: TTests | None
    """Of the leader and then the baseline, alone. No other model has a part in it."""

    @property
    def beats_baseline(self) -> bool:
        return self.baseline_test is not None and self.baseline_test.p_values[0, 1] < ALPHA


def judge(scores: Scores, baseline: int | None) -> Judgement:
    """Test every model against the leader. Copies of a model count once.

    The baseline is clearly worse only if a test of it and the leader alone agrees.
    """
    ranks = rank(scores.metric.as_loss(scores.overall))
    order = np.argsort(ranks, kind="stable")
    distinct, original = _distinct(scores, order)
    best_first, tied = scores.of_models(distinct), np.ones(len(distinct), dtype=bool)
    evidence = diebold_mariano(best_first) if len(distinct) > 1 else None
    if evidence is None:
        return Judgement(order, tied[original], None, None)
    tied[1:] = ~_clearly_worse(best_first, evidence)
    baseline_test = None
    if baseline is not None and ranks[baseline] > 1:
        alone = diebold_mariano(scores.of_models(np.array([order[0], baseline])))
        baseline_test = alone.tests if alone else None
        tied[original[baseline]] |= not (baseline_test and baseline_test.p_values[0, 1] < ALPHA)
    return Judgement(order, tied[original] | (ranks == 1), evidence, baseline_test)


def _clearly_worse(scores: Scores, evidence: Evidence) -> Bools:
    """For each model after the first, which leads, whether it is shown to be worse.

    Nothing is, unless the models differ at all. The leader was picked by the same errors, so a gap
    must then pass Bonferroni's correction for all pairs of models, or be a large one among models
    that still differ. It must also be steady, over time and across the series, since a gap that
    comes and goes is likely to go again.
    """
    losses, tests = scores.metric.as_loss(scores.overall), evidence.tests
    level = PANEL_LEVEL if evidence.across_series and len(losses) > 2 else ALPHA
    models_differ = tests.joint_p_value() < level
    far_behind = tests.p_values[0] < ALPHA / comb(len(losses), 2)
    share = (1 + LARGE_GAP) ** (2 if scores.metric.is_squared else 1) - 1
    is_large = losses >= losses[0] + share * abs(losses[0])
    worse = far_behind | (is_large & (tests.joint_p_value(~far_behind) < REST_LEVEL))
    worse &= (evidence.across_time or tests).p_values[0] / 2 < ALPHA
    if evidence.across_series:
        worse &= evidence.across_series.p_values[0] / 2 < SERIES_LEVEL
    return np.asarray(worse[1:] & models_differ)


def _distinct(scores: Scores, order: Ints) -> tuple[Ints, Ints]:
    """One of each set of models with the same losses, best first, and each model's place there."""
    places: dict[bytes, int] = {}
    own, original = scores.measures, np.empty_like(order)
    for model in order:
        losses = b"".join(each.numerator[:, model].tobytes() for each in (own.series, own.folds))
        original[model] = places.setdefault(losses, len(places))
    return order[np.unique(original[order], return_index=True)[1]], original


def verdict(
    dataset: Dataset, scores: Scores, judgement: Judgement, models: Sequence[str], baseline: str
) -> list[str]:
    """Who leads, who cannot be told apart from it, what it gains, and what that rests on."""
    ranks = rank(scores.metric.as_loss(scores.overall))
    leaders = [models[model] for model in judgement.order if ranks[model] == 1]
    score = f"{scores.metric.name} {_number(scores.overall[judgement.order[0]])}"
    caveats = list(_regressor_caveat(dataset))
    if len(models) == 1:
        alone = f"{models[0]} is the only ranked model ({score}), so there is nothing to compare."
        return [alone, *caveats]
    lead = "leads" if len(leaders) == 1 else "share the lead"
    sentences = [f"{listed(leaders)} {lead}, with {score}."]
    if len(leaders) == len(models):
        return sentences + caveats
    others = judgement.order[len(leaders) :]
    if judgement.evidence is None:
        sentences.append(_too_little_evidence(scores))
    else:
        sentences += _ties(scores, judgement, others, models, baseline)
    if baseline in leaders:
        sentences.append(f"No model beats the baseline, {baseline}.")
    elif baseline in models:
        sentences += _against_baseline(scores, judgement, models, models.index(baseline))
    if judgement.evidence is not None:
        undecided = bool(judgement.tied[others].any())
        sentences.append(_basis(dataset, scores, judgement.evidence, undecided))
    return sentences + caveats


def _ties(
    scores: Scores, judgement: Judgement, others: Ints, models: Sequence[str], baseline: str
) -> Iterator[str]:
    """Sentences on which models are tied with the leader, and which are clearly worse.

    `others` are the models behind the leader, best first.
    """
    leader, tied = models[judgement.order[0]], judgement.tied[others]
    names = np.array(models, object)[others]
    rivals, worse = list(names[tied]), list(names[~tied])
    if not worse:
        yield f"No other model is clearly worse than {leader}: its lead may be chance."
    elif not rivals:
        rest = "the other model" if len(worse) == 1 else "every other model"
        yield f"{leader} is clearly better than {rest}."
    else:
        rest = f"only {worse[0]} is" if len(worse) == 1 else f"the other {len(worse)} models are"
        yield f"{listed(rivals)} cannot be told apart from {leader}; {rest} clearly worse."
        below = tied & (np.cumsum(~tied) > 0)
        if not judgement.beats_baseline:
            below &= names != baseline
        if erratic := list(names[below]):
            verb, gap = ("ranks", "its gap") if len(erratic) == 1 else ("rank", "their gap")
            series, origins = scores.layout.series, scores.layout.origins
            ways = {"from series to series": series > 1, "over time": origins > 1}
            yield (
                f"{listed(erratic)} {verb} below {worse[0]}, but {gap} to {leader} varies too "
                f"much {' or '.join(way for way, applies in ways.items() if applies)} to be clear."
            )


def _against_baseline(
    scores: Scores, judgement: Judgement, models: Sequence[str], base: int
) -> Iterator[str]:
    metric, best, test = scores.metric, judgement.order[0], judgement.baseline_test
    leader, baseline, clear = (
        models[best],
        f"the baseline, {models[base]}",
        judgement.beats_baseline,
    )
    ours, theirs = scores.overall[[best, base]]
    caveat = "" if clear else ", but that may be chance" if test else ", on these folds"
    if metric.target is not None:
        yield (
            f"Its {metric.name} is {'clearly ' if clear else ''}nearer to {metric.target:g} than "
            f"that of {baseline} ({_number(theirs)}){caveat}."
        )
    elif ours < 0 or np.isinf(theirs):
        yield f"{leader} {'beats' if clear else 'does not clearly beat'} {baseline}."
    else:
        gain, interval = percent(1 - ours / theirs), ""
        if test:
            low, high = test.gain_interval(0, 1)
            lowest = percent(low) if low > -1 else "below -100%"
            interval = f" ({1 - ALPHA:.0%} interval {lowest} to {percent(high)})"
        if clear:
            yield f"{leader} beats {baseline}, by {gain}{interval}."
        else:
            yield f"{leader} has {gain} less error than {baseline}{caveat}{interval}."
    if clear and judgement.tied[base]:
        yield (
            "That is a test of those two alone. To be clearly worse, a model must also trail "
            f"steadily, and by more than the luck of the best of {len(models)} would explain."
        )


def _extent(scores: Scores) -> tuple[int, str]:
    """The number of series that count, and that of the origins in words."""
    layout = scores.layout
    kind = "overlapping origin" if layout.overlaps else "origin"
    return layout.series, plural(layout.origins, kind)


def _too_little_evidence(scores: Scores) -> str:
    series, origins = _extent(scores)
    said = "There is too little evidence to tell the models apart"
    if scores.layout.horizons >= FEWEST_HORIZONS:
        return f"{said}, since {scores.metric.name} has no value on parts of a series."
    remedy = "set `step` to the horizon and" if scores.layout.overlaps else "raise"
    return (
        f"{said}: {'one' if series == 1 else series} series at {origins}. "
        f"For more, {remedy} `origins` to 8 or so; a shorter `horizon` makes room for them."
    )


def _basis(dataset: Dataset, scores: Scores, evidence: Evidence, undecided: bool) -> str:
    series, origins = _extent(scores)
    basis = f"This rests on {f'{series:,} series at ' if series > 1 else ''}{origins}"
    if evidence.one_period:
        period = "that one period"
        if scores.folds.cutoffs is not None:
            (cutoff,) = dataset.calendar.labels(scores.folds.cutoffs[[scores.folds.origin.min()]])
            period = f"the period scored after {cutoff}"
        return f"{basis}, so it is about {period} alone. Earlier origins would show if it lasts."
    if evidence.shared_shocks:
        basis += "; the series share shocks, so they count for less"
    more = (
        "origins" if not evidence.across_series or evidence.shared_shocks else "series or origins"
    )
    return f"{basis}. More {more} would sharpen it." if undecided else f"{basis}."


def _regressor_caveat(dataset: Dataset) -> Iterator[str]:
    if dataset.regressor_names:
        yield (
            "Models that take regressors were given the actual future values of "
            f"{listed(dataset.regressor_names)}, so they will do worse where those have to be "
            "estimated."
        )


def overall_verdict(
    table: pd.DataFrame, datasets: int, baseline: str, critical_difference: float | None
) -> list[str]:
    """Who leads the overall table, and who is behind by Nemenyi's test of mean ranks."""
    leaders, skill = list(table["model"][table["rank"] == 1]), table["skill"].iloc[0]
    lead = f"{listed(leaders)} {'leads' if len(leaders) == 1 else 'share the lead'}"
    gain = (
        f", with a skill of {percent(skill)} against the baseline, {baseline}" if skill > 0 else ""
    )
    sentences = [f"Over {datasets} datasets, {lead}{gain}."]
    if critical_difference is None:
        return sentences
    mean_ranks = table.sort_index().set_index("model")["mean_rank"]
    if behind := list(mean_ranks.index[mean_ranks - mean_ranks.min() > critical_difference]):
        best = mean_ranks.idxmin()
        sentences.append(
            f"By mean rank, {best} is clearly ahead of {listed(behind)}, and of no other."
        )
    else:
        sentences.append(
            "The ranks over datasets do not tell the models apart; see each one's verdict."
        )
    return sentences


def percent(share: float) -> str:
    """In whole percent, but to one decimal if it is small or would round up to 100%."""
    return f"{share:z,.{1 if abs(share) < 0.1 or 0.995 <= abs(share) < 1 else 0}%}"


def _number(score: float) -> str:
    return f"{score:,.0f}" if 1e3 <= abs(score) < 1e12 else f"{score:.4g}"
