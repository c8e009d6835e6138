"""Which fit to go on with, comparing criteria only where they are comparable."""

from dataclasses import dataclass

import numpy as np

from bench.diagnostics.estimate import Fit

CLOSE = 2.0
"""A difference in AICc that is no evidence for either model (Burnham and Anderson 2002)."""


@dataclass(frozen=True)
class Choice:
    best: Fit
    families: dict[str, list[Fit]]
    """The best one's family first, and each in order of AICc."""
    readings: list[str]


def choose(fits: list[Fit], differences: list[tuple[int, int]]) -> Choice:
    """The least AICc among ARIMAs with the likeliest `differences`, else in the first family."""
    usable = [fit for fit in fits if not np.isnan(fit.forecast.aicc)] or fits
    suggested = [
        fit
        for pair in differences
        for fit in usable
        if fit.orders and fit.orders.differences == pair
    ]
    leading = (suggested or usable)[0].family
    families: dict[str, list[Fit]] = {leading: []}
    for fit in sorted(fits, key=_aicc):
        families.setdefault(fit.family, []).append(fit)
    best, *others = families[leading]
    rivals = [
        fit for fit in others if _aicc(fit) < np.inf and fit.forecast.spec != best.forecast.spec
    ]
    readings = [_reading(best, rivals)]
    if len(families) > 1:
        why = "the group that step 4 favours" if suggested else "the first group"
        readings.append(
            "Criteria cannot be compared between the groups, whose likelihoods are of different "
            f"data or follow different conventions: that takes a backtest. The best is from {why}."
        )
    return Choice(best, families, readings)


def _aicc(fit: Fit) -> float:
    # Rounded, so that one model reached by two routes keeps the order in which it was named.
    return np.inf if np.isnan(fit.forecast.aicc) else round(fit.forecast.aicc, 3)


def _reading(best: Fit, others: list[Fit]) -> str:
    spec = best.forecast.spec
    if not others:
        return f"No other form here can be compared with {spec}, so it is the one checked."
    if best.forecast.aicc == -np.inf:
        return f"{spec} is the first that fits exactly, so it is the one checked."
    rival = others[0].forecast
    gap = rival.aicc - best.forecast.aicc
    reading = f"{spec} has the least AICc"
    if gap < CLOSE:
        reading += f", but {rival.spec} is only {gap:.2f} behind: either will do"
    by_bic = min([best, *others], key=lambda fit: fit.estimates.bic)
    if by_bic is not best:
        reading += f". BIC, which charges more for each term, prefers {by_bic.forecast.spec}"
    return reading + "."
