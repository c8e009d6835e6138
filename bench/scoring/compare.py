"""How the scores changed between two runs, and whether that is more than chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Ints
from bench.core.errors import InputError
from bench.core.forecasts import Backtest
from bench.core.text import listed, plural
from bench.runs.csv import unprotect
from bench.runs.store import StoredRun
from bench.scoring.changes import have_same_weights, matching_folds, what_changed
from bench.scoring.measures import Measures, Terms
from bench.scoring.metrics import LABEL_COLUMNS, builtin_metrics, builtin_named
from bench.scoring.points import failed_fits
from bench.scoring.ranks import ALPHA, rank
from bench.scoring.scores import Scores, score
from bench.scoring.significance import diebold_mariano
from bench.scoring.subperiods import Subperiods

LIKE_FOR_LIKE = "like for like"
SHARED_FOLDS = "shared folds"
NOT_COMPARABLE = "not comparable"
UNVERIFIED = "unverified"
SAME = 1e-9
"""A relative change below this is rounding in the CSVs' tenth digit."""
SAME_AS_SHOWN = 1e-5
"""A spreadsheet saves a number as it shows it, which may be to six digits."""


class ScoreChange(NamedTuple):
    """A row of a comparison's table."""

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
    gate_metrics: dict[str, str | None] = field(repr=False)
    """For each dataset with ranked models in both runs, the metric that `regressions` reads."""

    def regressions(self, percent: float) -> list[str]:
        """Why a gate at `percent` fails. What cannot be checked does not pass."""
        if not percent >= 0:
            raise InputError(f"--fail-if-worse takes a percentage of 0 or more, not {percent}.")
        reasons = [
            f"{dataset}: the runs have no comparable scores, so the gate cannot be checked."
            for dataset, metric in self.gate_metrics.items()
            if metric is None
        ]
        for row in map(ScoreChange._make, self.table.itertuples(index=False)):
            if row.metric == "rank" and not np.isnan(row.older) and np.isnan(row.newer):
                reasons.append(f"{row.dataset}: {row.model} was ranked, and no longer is.")
            elif row.metric == self.gate_metrics.get(row.dataset) and row.change_percent > percent:
                reasons.append(
                    f"{row.dataset}: {row.model} is {row.change_percent:,.4g}% worse "
                    f"({row.metric} {row.older:.4g} -> {row.newer:.4g})."
                )
        return reasons


@dataclass(frozen=True)
class _Leaderboard:
    datasets: dict[str, pd.DataFrame]
    """Each is indexed by model, with `rank` and the metrics as floats."""
    metrics: list[str]
    run: StoredRun | None
    """None for a bare CSV."""

    def leaders(self, dataset: str) -> tuple[str, str]:
        """Such as 'ets' and 'mase 0.8123'. Only a run folder says which metric ranks."""
        assert self.run
        scores, metric = self.datasets[dataset], self.run.manifest["findings"][dataset]["metric"]
        best = scores.loc[scores["rank"] == 1, metric]
        return listed(best.index), f"{metric} {best.iloc[0]:.4g}"


class _Side(NamedTuple):
    """One run's backtest of a dataset, and the part of it that its leaderboard stands on."""

    backtest: Backtest
    models: list[str]
    folds: Bools


@dataclass(frozen=True)
class _Rescored:
    """Two backtests of one dataset, scored on the folds that they have in common."""

    scores: dict[str, Scores]
    """By metric. The columns are the older run's ranked models, and then the newer's."""
    shared: int
    own_folds: tuple[int, int]
    like_for_like: bool
    """Neither run has any other fold, and both have the same season."""


@dataclass(frozen=True)
class _DatasetPair:
    """One dataset in both runs: the scores, indexed by model, and the basis of each column."""

    older: pd.DataFrame
    newer: pd.DataFrame
    basis: dict[str, str]
    rescored: _Rescored | None = None


def compare_runs(older: Path, newer: Path) -> Comparison:
    """How the scores and ranks changed from one run to another.

    Each path is a run folder or a leaderboard CSV. No plugin that a run names is loaded.
    """
    old, new = _read_leaderboard(older), _read_leaderboard(newer)
    if old.run and new.run:
        notes = what_changed(old.run.manifest, new.run.manifest)
    else:
        notes = [
            "Unverified: a bare CSV does not say which data and splits it stands on, so these "
            "scores may not be comparable. Compare run folders to check, and to test the changes."
        ]
    notes += _added_and_removed(old, new)
    rows: list[ScoreChange] = []
    gate_metrics: dict[str, str | None] = {}
    for name in new.datasets | old.datasets:
        pair = _pair(name, old, new)
        rows += _changes(name, pair)
        if _ranked(pair.older) and _ranked(pair.newer):
            gate_metrics[name] = _gate_metric(pair)
            notes += _basis_notes(name, pair)
            if pair.rescored and not pair.rescored.like_for_like:
                notes.append(_leader_note(name, old, new))
    return Comparison(pd.DataFrame(rows, columns=ScoreChange._fields), notes, gate_metrics)


def _leader_note(dataset: str, old: _Leaderboard, new: _Leaderboard) -> str:
    """Scores on the shared folds cannot show that new data has changed the leader."""
    (before, old_score), (after, new_score) = old.leaders(dataset), new.leaders(dataset)
    change = f"changed from {before} ({old_score}) to {after} ({new_score})"
    if before == after:
        change = f"is still {after} ({old_score}, and now {new_score})"
    return f"{dataset}: on each run's own folds, the leader {change}."


def _added_and_removed(old: _Leaderboard, new: _Leaderboard) -> Iterator[str]:
    def contents(board: _Leaderboard) -> dict[str, list[str]]:
        models = (model for scores in board.datasets.values() for model in scores.index)
        return {"Datasets": [*board.datasets], "Models": [*models], "Metrics": board.metrics}

    for verb, ours, theirs in (("added", new, old), ("removed", old, new)):
        for kind, names in contents(ours).items():
            others = set(contents(theirs)[kind])
            if only := [name for name in dict.fromkeys(names) if name not in others]:
                yield f"{kind} {verb}: {listed(only)}."


def _ranked(scores: pd.DataFrame) -> list[str]:
    return list(scores.index[scores["rank"].notna()])


# Putting two runs on the same basis


def _pair(name: str, old: _Leaderboard, new: _Leaderboard) -> _DatasetPair:
    absent = pd.DataFrame({"rank": []})
    older, newer = old.datasets.get(name, absent), new.datasets.get(name, absent)
    columns = ["rank", *(metric for metric in new.metrics if metric in old.metrics)]
    if not (old.run and new.run):
        return _DatasetPair(older, newer, dict.fromkeys(columns, UNVERIFIED))
    metrics = list(dict.fromkeys(new.metrics + old.metrics))
    old_models, new_models = _ranked(older), _ranked(newer)
    rescored = None
    if old_models and new_models:
        rescored = _rescore(_side(old.run, name), _side(new.run, name), metrics)
    if rescored is None:
        return _DatasetPair(older, newer, dict.fromkeys(columns, NOT_COMPARABLE))

    # A plugin's stored scores are all that there is of it, and its code may have changed.
    stored = UNVERIFIED if rescored.like_for_like else NOT_COMPARABLE
    basis = {column: NOT_COMPARABLE if builtin_named(column) else stored for column in columns}
    ranking = new.run.manifest["findings"][name]["metric"]
    older, newer = older.copy(), newer.copy()
    for metric, scores in rescored.scores.items():
        basis[metric] = LIKE_FOR_LIKE if rescored.like_for_like else SHARED_FOLDS
        halves = np.split(scores.overall, [len(old_models)])
        for table, models, half in zip(
            (older, newer), (old_models, new_models), halves, strict=True
        ):
            table.loc[models, metric] = half
            if metric == ranking:
                table.loc[models, "rank"] = rank(np.fmin(scores.metric.as_loss(half), np.inf))
    basis["rank"] = basis.get(ranking, NOT_COMPARABLE)
    in_order = {column: basis[column] for column in ["rank", ranking, *metrics] if column in basis}
    return _DatasetPair(older, newer, in_order, rescored)


def _side(run: StoredRun, dataset: str) -> _Side:
    """A leaderboard of format 1 may stand on just the folds that all its models completed."""
    backtest, table = run.backtest(dataset), run.table("leaderboard")
    ranked = table[(table["dataset"] == dataset) & table["rank"].notna()]
    folds = np.ones(len(backtest.folds), dtype=bool)
    if ranked["folds"].max() < len(folds):
        folds = np.all(~failed_fits(backtest, list(ranked["model"])), axis=1)
    return _Side(backtest, list(ranked["model"]), folds)


def _rescore(old_side: _Side, new_side: _Side, names: Sequence[str]) -> _Rescored | None:
    """The built-in metrics among `names` that suit both runs. None if no fold is shared."""
    (older, old_models, old_folds), (newer, new_models, new_folds) = old_side, new_side
    before, after = matching_folds(older, newer)
    in_both = old_folds[before] & new_folds[after]
    before, after = before[in_both], after[in_both]
    if not len(after):
        return None
    own_folds = int(old_folds.sum()), int(new_folds.sum())
    like_for_like = own_folds == (len(after),) * 2 and older.dataset.season == newer.dataset.season
    same_weights = have_same_weights(older, newer, before, after)
    # MASE must have one scale on both sides.
    scaled_alike = replace(
        older.dataset, seasons=newer.dataset.seasons, calendar=newer.dataset.calendar
    )
    # And a fold must have one origin, so that it lies in the same subperiods.
    origin = np.zeros_like(older.folds.origin)
    origin[before] = newer.folds.origin[after]
    older = replace(older, dataset=scaled_alike, folds=replace(older.folds, origin=origin))
    subperiods = Subperiods.of(newer.folds[after])
    old_metrics, known = (builtin_metrics(run.levels, run.quantiles) for run in (older, newer))
    metrics = [
        known[name]
        for name in names
        if name in known.keys() & old_metrics.keys()
        and known[name].probabilities == old_metrics[name].probabilities
        and (same_weights or not known[name].weighted)
    ]
    old, new = (
        score(run, metrics, models, np.isin(np.arange(len(run.folds)), shared), None, subperiods)
        for run, models, shared in ((older, old_models, before), (newer, new_models, after))
    )
    # The older run may hold its series in another order.
    fold_order = np.argsort(np.argsort(before))
    series_order = np.argsort(np.argsort(pd.unique(older.folds.series[before])))
    scores = {name: _side_by_side(old[name], new[name], series_order, fold_order) for name in new}
    return _Rescored(scores, len(after), own_folds, like_for_like)


def _side_by_side(old: Scores, new: Scores, series_order: Ints, fold_order: Ints) -> Scores:
    def both(ours: Terms, theirs: Terms) -> Terms:
        return Terms(np.hstack((ours.numerator, theirs.numerator)), theirs.denominator)

    before, after = old.measures, new.measures
    measures = Measures(
        series=both(before.series[series_order], after.series),
        folds=both(before.folds[fold_order], after.folds),
        subperiods=both(before.subperiods[series_order], after.subperiods),
        steps=both(before.steps, after.steps),
        left_out=after.left_out,
    )
    return replace(new, measures=measures)


# The table and its notes


def _changes(name: str, pair: _DatasetPair) -> Iterator[ScoreChange]:
    in_both = [model for model in _ranked(pair.newer) if model in _ranked(pair.older)]
    unproven = {metric: _unproven_changes(pair, metric, in_both) for metric in pair.basis}
    for model in dict.fromkeys([*pair.newer.index, *pair.older.index]):
        if model not in in_both:
            yield _not_ranked_in_both(name, model, pair)
            continue
        for metric, basis in pair.basis.items():
            old, new = pair.older.at[model, metric], pair.newer.at[model, metric]
            row = ScoreChange(name, model, metric, old, new, basis=basis)
            if basis != NOT_COMPARABLE and not np.isnan([old, new]).any():
                yield _with_change(row, unproven[metric].get(model))
            elif not np.isnan([old, new]).all():
                yield row


def _not_ranked_in_both(name: str, model: str, pair: _DatasetPair) -> ScoreChange:
    old, new = (scores["rank"].get(model, np.nan) for scores in (pair.older, pair.newer))
    if model not in pair.older.index or model not in pair.newer.index:
        result = "added" if model in pair.newer.index else "removed"
    elif np.isnan(old):
        result = "unranked" if np.isnan(new) else "now ranked"
    else:
        result = "no longer ranked"
    return ScoreChange(name, model, "rank", old, new, result=result, basis=pair.basis["rank"])


def _unchanged(old: float, new: float, basis: str = "") -> bool:
    return bool(np.isclose(old, new, rtol=SAME_AS_SHOWN if basis == UNVERIFIED else SAME, atol=0))


@np.errstate(all="ignore")
def _with_change(row: ScoreChange, unproven: str | None) -> ScoreChange:
    if _unchanged(row.older, row.newer, row.basis):
        change, worse_by, result = 0.0, 0.0, "same"
    else:
        scores, metric = np.array([row.older, row.newer]), builtin_named(row.metric)
        old, new = metric.as_loss(scores) if metric else scores
        change, worse_by = row.newer - row.older, 100 * (new - old) / abs(old)
        result = unproven or ("same" if new == old else "worse" if new > old else "better")
    percent = np.nan if row.metric == "rank" else worse_by
    return row._replace(change=change, change_percent=percent, result=result)


def _unproven_changes(pair: _DatasetPair, metric: str, models: list[str]) -> dict[str, str]:
    """For each model whose change may be chance, the words that say so.

    The level of the test is divided among the models that changed.
    """
    if pair.rescored is None or metric not in pair.rescored.scores:
        return {}
    scores, before, after = pair.rescored.scores[metric], _ranked(pair.older), _ranked(pair.newer)
    overall, changed = scores.overall, {}
    for model in models:
        columns = np.array([before.index(model), len(before) + after.index(model)])
        if not (np.isnan(overall[columns]).any() or _unchanged(*overall[columns])):
            changed[model] = columns
    results = {}
    for model, columns in changed.items():
        evidence = diebold_mariano(scores.of_models(columns))
        if evidence is None:
            results[model] = "too little evidence"
        elif not evidence.tests.p_values[0, 1] < ALPHA / len(changed):
            results[model] = "not significant"
    return results


def _gate_metric(pair: _DatasetPair) -> str | None:
    """The first metric that can be compared: the one that ranks, as a rule."""
    for metric, basis in pair.basis.items():
        comparable = metric != "rank" and basis != NOT_COMPARABLE
        if comparable and pair.older[metric].notna().any() and pair.newer[metric].notna().any():
            return metric
    return None


def _basis_notes(name: str, pair: _DatasetPair) -> Iterator[str]:
    rescored = pair.rescored
    if rescored is None:
        if pair.basis["rank"] == NOT_COMPARABLE:
            yield (
                f"{name}: not comparable. No fold has the same series, cutoff, training data "
                "and actuals in both runs, so each run's own scores are shown, with no change."
            )
        return
    folds = plural(rescored.shared, "fold")
    if rescored.like_for_like:
        yield f"{name}: like for like, on the same {folds}."
    else:
        older, newer = rescored.own_folds
        yield (
            f"{name}: the leaderboards are not comparable as they stand ({older:,} and {newer:,} "
            f"folds), so both are rescored on the {folds} in common: those with the same series, "
            "cutoff, training values and actuals."
        )
    if stored := [m for m in pair.basis if m != "rank" and m not in rescored.scores]:
        yield f"{name}: {listed(stored)} cannot be rescored; the stored scores are untested."


# Reading a leaderboard


def _read_leaderboard(path: Path) -> _Leaderboard:
    run = StoredRun(path) if path.is_dir() else None
    table = run.table("leaderboard") if run else _read_bare_csv(path)
    metrics = [column for column in table.columns if column not in LABEL_COLUMNS]
    numbers = table.set_index("model")[["rank", *metrics]].astype(float)
    return _Leaderboard(
        dict(iter(numbers.groupby(table["dataset"].to_numpy(), sort=False))), metrics, run
    )


def _read_bare_csv(path: Path) -> pd.DataFrame:
    """A leaderboard.csv outside its folder, which a spreadsheet may have saved."""
    from bench.data.reading.sources import read_text_table

    text = read_text_table(path).rename(columns=unprotect)
    for column in ("dataset", "model", "rank"):
        if column not in text.columns:
            raise InputError(
                f"{path} has no column '{column}', so it is not a leaderboard. "
                "Name a run folder, or the leaderboard.csv from one."
            )
    text = text[text["model"] != ""]
    names = text[["dataset", "model"]].map(unprotect)
    if len(twice := names[names.duplicated()]):
        dataset, model = twice.iloc[0]
        raise InputError(f"{path} lists '{model}' twice for '{dataset}'. Remove one of the rows.")
    metrics = _metric_columns(text)
    if not metrics or text.empty:
        raise InputError(f"{path} has no scores. Name a run folder, or its leaderboard.csv.")
    return names.join(_numbers(text[["rank", *metrics]], path))


def _metric_columns(text: pd.DataFrame) -> list[str]:
    """The built-in metrics, and any column of numbers between `model` and `skill`: a plugin's."""
    columns = list(text.columns)
    between = takewhile(lambda column: column != "skill", columns[columns.index("model") :])
    numeric = {
        column
        for column in between
        if text[column].any() and text[column].str.fullmatch(r"[-+\d\s.,eE]*|inf").all()
    }
    return [c for c in columns if builtin_named(c) or c in numeric - LABEL_COLUMNS]


def _numbers(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A leaderboard's cells as numbers.

    All cells are read together, so that a lone '1,234' takes the file's decimal mark.
    """
    from bench.data.reading.numbers import parse_numbers

    flat = pd.Series(cells.to_numpy().ravel(), name="scores")
    infinite = flat == "inf"
    try:
        numbers = np.where(infinite, np.inf, parse_numbers(flat.mask(infinite, "")))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return pd.DataFrame(numbers.reshape(cells.shape), cells.index, cells.columns)
