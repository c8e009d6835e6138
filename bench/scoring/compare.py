"""What changed between two runs, and whether it is more than chance."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.core.errors import InputError, plural
from bench.core.text import listed
from bench.scoring.boards import Board, read_board
from bench.scoring.changes import what_changed
from bench.scoring.metrics import builtin_named
from bench.scoring.ranks import ALPHA, places
from bench.scoring.shared_folds import Rescored, rescore
from bench.scoring.significance import contrasts

LIKE, SHARED, APART, UNVERIFIED = "like for like", "shared folds", "not comparable", "unverified"
SAME = 1e-9
"""A relative change below this is rounding in the CSVs' tenth digit."""
SAME_AS_SHOWN = 1e-5
"""A spreadsheet saves a number as it shows it, which may be to six digits."""


class Row(NamedTuple):
    dataset: str
    model: str
    metric: str
    older: float
    newer: float
    change: float = np.nan
    change_percent: float = np.nan
    """How much worse the score is, or better if negative."""
    result: str = ""
    basis: str = ""


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame
    """A row for each dataset, model and metric, and one for each model's rank."""
    notes: list[str]
    gated: dict[str, str | None] = field(repr=False)
    """For each dataset with ranked models in both runs, the metric that `regressions` reads."""

    def regressions(self, percent: float) -> list[str]:
        """Why a gate at `percent` fails. What cannot be checked does not pass."""
        if not percent >= 0:
            raise InputError(f"--fail-if-worse takes a percentage of 0 or more, not {percent}.")
        reasons = [
            f"{dataset}: the runs have no comparable scores, so the gate cannot be checked."
            for dataset, metric in self.gated.items()
            if metric is None
        ]
        for row in map(Row._make, self.table.itertuples(index=False)):
            if row.metric == "rank" and not np.isnan(row.older) and np.isnan(row.newer):
                reasons.append(f"{row.dataset}: {row.model} was ranked, and no longer is.")
            elif row.metric == self.gated.get(row.dataset) and row.change_percent > percent:
                reasons.append(
                    f"{row.dataset}: {row.model} is {row.change_percent:,.4g}% worse "
                    f"({row.metric} {row.older:.4g} -> {row.newer:.4g})."
                )
        return reasons


@dataclass(frozen=True)
class _Pair:
    """One dataset in both runs: scores indexed by model, and the basis of each column."""

    older: pd.DataFrame
    newer: pd.DataFrame
    basis: dict[str, str]
    rescored: Rescored | None = None


def compare_runs(older: Path, newer: Path) -> Comparison:
    """Each path is a run folder or a leaderboard CSV. No plugin that a run names is loaded."""
    old, new = read_board(older), read_board(newer)
    if old.run and new.run:
        notes = what_changed(old.run.manifest, new.run.manifest)
    else:
        notes = [
            "Unverified: a bare CSV does not say which data and splits it stands on, so these "
            "scores may not be comparable. Compare run folders to check, and to test the changes."
        ]
    notes += _comings_and_goings(old, new)
    rows: list[Row] = []
    gated: dict[str, str | None] = {}
    for name in new.datasets | old.datasets:
        pair = _pair(name, old, new)
        rows += _rows(name, pair)
        if _ranked(pair.older) and _ranked(pair.newer):
            gated[name] = _gate_metric(pair)
            notes += _basis_note(name, pair)
    return Comparison(pd.DataFrame(rows, columns=Row._fields), notes, gated)


def _comings_and_goings(old: Board, new: Board) -> Iterator[str]:
    def contents(board: Board) -> dict[str, list[str]]:
        models = (model for scores in board.datasets.values() for model in scores.index)
        return {"Datasets": [*board.datasets], "Models": [*models], "Metrics": board.metrics}

    for verb, ours, theirs in (("added", new, old), ("removed", old, new)):
        for kind, names in contents(ours).items():
            others = set(contents(theirs)[kind])
            if only := [name for name in dict.fromkeys(names) if name not in others]:
                yield f"{kind} {verb}: {listed(only)}."


def _ranked(scores: pd.DataFrame) -> list[str]:
    return list(scores.index[scores["rank"].notna()])


def _pair(name: str, old: Board, new: Board) -> _Pair:
    absent = pd.DataFrame({"rank": []})
    older, newer = old.datasets.get(name, absent), new.datasets.get(name, absent)
    columns = ["rank", *(metric for metric in new.metrics if metric in old.metrics)]
    if not (old.run and new.run):
        return _Pair(older, newer, dict.fromkeys(columns, UNVERIFIED))
    metrics = list(dict.fromkeys(new.metrics + old.metrics))
    ranked = [_ranked(older), _ranked(newer)]
    rescored = None
    if all(ranked):
        rescored = rescore((old.run.backtest(name), new.run.backtest(name)), ranked, metrics)
    if rescored is None:
        return _Pair(older, newer, dict.fromkeys(columns, APART))

    # A plugin's stored scores are all that there is of it, and its code may have changed.
    basis = dict.fromkeys(columns, UNVERIFIED if rescored.whole else APART)
    if "pinball" in basis:
        basis["pinball"] = APART
    older, newer, split = older.copy(), newer.copy(), len(ranked[0])
    for metric, tally in rescored.tallies.items():
        basis[metric] = LIKE if rescored.whole else SHARED
        older.loc[ranked[0], metric], newer.loc[ranked[1], metric] = np.split(tally.scores, [split])
    basis = {column: basis[column] for column in ["rank", *metrics] if column in basis}
    deciding = new.run.manifest["findings"][name]["metric"]
    basis["rank"] = basis.get(deciding, APART)
    if deciding in rescored.tallies:
        tally = rescored.tallies[deciding]
        before, after = np.split(np.fmin(tally.metric.badness(tally.scores), np.inf), [split])
        older.loc[ranked[0], "rank"], newer.loc[ranked[1], "rank"] = places(before), places(after)
    return _Pair(older, newer, basis, rescored)


def _rows(name: str, pair: _Pair) -> Iterator[Row]:
    both = [model for model in _ranked(pair.newer) if model in _ranked(pair.older)]
    tested = {metric: _significance(pair, metric, both) for metric in pair.basis}
    for model in dict.fromkeys([*pair.newer.index, *pair.older.index]):
        if model not in both:
            yield _odd_one_out(name, model, pair)
            continue
        for metric, basis in pair.basis.items():
            old, new = pair.older.at[model, metric], pair.newer.at[model, metric]
            row = Row(name, model, metric, old, new, basis=basis)
            if basis != APART and not np.isnan([old, new]).any():
                yield _with_change(row, tested[metric].get(model))
            elif not np.isnan([old, new]).all():
                yield row


def _odd_one_out(name: str, model: str, pair: _Pair) -> Row:
    old, new = (scores["rank"].get(model, np.nan) for scores in (pair.older, pair.newer))
    if model not in pair.older.index or model not in pair.newer.index:
        result = "added" if model in pair.newer.index else "removed"
    elif np.isnan(old):
        result = "unranked" if np.isnan(new) else "now ranked"
    else:
        result = "no longer ranked"
    return Row(name, model, "rank", old, new, result=result, basis=pair.basis["rank"])


def _unchanged(old: float, new: float, basis: str = "") -> bool:
    return bool(np.isclose(old, new, rtol=SAME_AS_SHOWN if basis == UNVERIFIED else SAME, atol=0))


@np.errstate(all="ignore")
def _with_change(row: Row, doubt: str | None) -> Row:
    if _unchanged(row.older, row.newer, row.basis):
        change, worse_by, result = 0.0, 0.0, "same"
    else:
        scores, metric = np.array([row.older, row.newer]), builtin_named(row.metric)
        old, new = metric.badness(scores) if metric else scores
        change, worse_by = row.newer - row.older, 100 * (new - old) / abs(old)
        result = doubt or ("same" if new == old else "worse" if new > old else "better")
    percent = np.nan if row.metric == "rank" else worse_by
    return row._replace(change=change, change_percent=percent, result=result)


def _significance(pair: _Pair, metric: str, models: list[str]) -> dict[str, str]:
    """Why a model's change is in doubt. The level is shared among the models that changed."""
    if pair.rescored is None or metric not in pair.rescored.tallies:
        return {}
    tally, before, after = pair.rescored.tallies[metric], _ranked(pair.older), _ranked(pair.newer)
    scores, changed = tally.scores, {}
    for model in models:
        columns = np.array([before.index(model), len(before) + after.index(model)])
        if not (np.isnan(scores[columns]).any() or _unchanged(*scores[columns])):
            changed[model] = columns[np.argsort(tally.metric.badness(scores[columns]))]
    doubts = {}
    for model, columns in changed.items():
        tests = contrasts(tally, pair.rescored.time, columns)
        if tests is None:
            doubts[model] = "too little evidence"
        elif not tests.p_values[1] < ALPHA / len(changed):
            doubts[model] = "not significant"
    return doubts


def _gate_metric(pair: _Pair) -> str | None:
    """The first metric that can be compared: the one that ranks, as a rule."""
    for metric, basis in pair.basis.items():
        known = metric != "rank" and basis != APART
        if known and pair.older[metric].notna().any() and pair.newer[metric].notna().any():
            return metric
    return None


def _basis_note(name: str, pair: _Pair) -> Iterator[str]:
    rescored = pair.rescored
    if rescored is None:
        if pair.basis["rank"] == APART:
            yield (
                f"{name}: not comparable. No fold has the same series, cutoff, training data "
                "and actuals in both runs, so each run's own scores are shown, with no change."
            )
        return
    folds = plural(len(rescored.time.series), "fold")
    if rescored.whole:
        yield f"{name}: like for like, on the same {folds}."
    else:
        yield (
            f"{name}: the leaderboards are not comparable as they stand ({rescored.scored[0]:,} "
            f"and {rescored.scored[1]:,} folds), so both are rescored on the {folds} in common."
        )
    if stored := [m for m in pair.basis if m != "rank" and m not in rescored.tallies]:
        yield f"{name}: {listed(stored)} cannot be rescored; the stored scores are untested."
