"""The failure rules: which models are ranked, and on which folds."""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Bools, Ints
from bench.core.errors import plural
from bench.core.results import Backtest, Status
from bench.scoring.measures import Metric

MOST_PERCENT_LOST = 20
"""Of the folds that any model completed, failures may remove this many."""
STOPPED = (Status.TIMEOUT, Status.CRASH, Status.ABANDONED)


@dataclass(frozen=True)
class Field:
    """The models that are ranked, and why the others are not."""

    ranked: Ints
    shared: Bools
    """The folds that every ranked model completed."""
    unranked: dict[str, str]


def field_of(backtest: Backtest, metric: Metric) -> Field:
    """Set models aside, the one that failed most first, until enough folds are shared."""
    done = backtest.status == Status.OK
    notes = _out_from_the_start(backtest, metric)
    ranked = [model for model in range(done.shape[1]) if model not in notes]
    possible = np.count_nonzero(done[:, ranked].any(axis=1))
    failed = np.count_nonzero(~done, axis=0)
    while ranked:
        lost = possible - np.count_nonzero(done[:, ranked].all(axis=1))
        if possible and 100 * lost <= MOST_PERCENT_LOST * possible:
            break
        worst = max(reversed(ranked), key=failed.__getitem__)
        ranked.remove(worst)
        reason = backtest.reasons.get(backtest.models[worst], "").partition("\n")[0]
        count = f"set aside: failed {failed[worst]:,} of {plural(len(done), 'fold')}"
        notes[worst] = f"{count}: {reason}" if reason else count
    return Field(
        ranked=np.array(ranked, dtype=np.int64),
        shared=done[:, ranked].all(axis=1) & bool(ranked),
        unranked={backtest.models[model]: notes[model] for model in sorted(notes)},
    )


def _out_from_the_start(backtest: Backtest, metric: Metric) -> dict[int, str]:
    """The notes of the models whose fits have no say in which folds are scored.

    How many fits a model gets before it is abandoned depends on the workers, and it may get
    them all. So one that could have been abandoned is treated the same as one that was.
    """
    status = backtest.status
    stopped = np.isin(status[(status == Status.OK).any(axis=1)], STOPPED).sum(axis=0)
    hopeless = 100 * stopped > MOST_PERCENT_LOST * len(status)
    abandoned = hopeless | (status == Status.ABANDONED).any(axis=0)
    inapplicable = (status == Status.NOT_APPLICABLE).any(axis=0)
    rules = [
        (abandoned, "abandoned: it kept timing out or crashing"),
        (inapplicable, "not applicable: the data has no season"),
    ]
    if metric.needs_intervals:
        note = f"not ranked: it gave no intervals, which {metric.name} needs"
        rules.insert(0, (_lacks_intervals(backtest), note))
    return {int(model): note for applies, note in rules for model in np.flatnonzero(applies)}


def _lacks_intervals(backtest: Backtest) -> Bools:
    lacks = np.zeros(len(backtest.models), dtype=bool)
    for block in backtest.blocks():
        absent = (np.isnan(block.lower) | np.isnan(block.upper)).any(axis=(2, 3))
        lacks |= (absent & (block.status == Status.OK)).any(axis=0)
    return lacks
