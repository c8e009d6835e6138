"""Verdicts with their caveats, and the leaderboards: of each dataset, overall and by group."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bench.core.arrays import Floats
from bench.core.redaction import Redaction
from bench.core.text import plural
from bench.report.formats import DASH, group_name, numbers, percent, score_texts
from bench.report.html.dataset import DatasetResults, as_loss, leading, ranked_models
from bench.report.html.tables import (
    ModelTable,
    TableColumn,
    metric_column,
    number_column,
    shaded_by_rank,
    share_column,
    with_bars,
)
from bench.runs.manifest import OVERALL
from bench.runs.store import StoredRun
from bench.scoring.metrics import level_in
from bench.scoring.ranks import rank_present
from bench.scoring.scores import skill

MAX_LEADERBOARD_ROWS = 2500
"""Over all datasets. Past it, each leaderboard keeps to its best models and the baseline."""
MAX_GROUP_COLUMNS = 24
_OVERALL_CAPTION = (
    "Each dataset counts once. Skill is one minus the geometric mean of the model's error over "
    "the baseline's."
)


@dataclass(frozen=True)
class DatasetOutcome:
    """What opens the section of a dataset, or of all of them, in the report and in a notebook."""

    verdict: list[str]
    caveats: list[str]
    table: ModelTable
    caption: str
    unranked: dict[str, str]
    """For each model that is not ranked, the reason."""


def outcomes(run: StoredRun, biases: dict[str, Floats]) -> dict[str, DatasetOutcome]:
    """Each dataset's outcome, after the overall one if there are several.

    `biases` has, for some datasets, each ranked model's bias, to add to a leaderboard without it.
    """
    manifest, found = run.manifest, {}
    # A folder of format 1 was written with secrets and absolute paths in its messages.
    redact = Redaction(manifest["config"], run.folder).text
    max_rows = max(MAX_LEADERBOARD_ROWS // len(manifest["datasets"]), 2)
    if OVERALL in manifest["findings"]:
        findings, table = manifest["findings"][OVERALL], _overall_table(run.table("overall"))
        found[OVERALL] = DatasetOutcome(
            findings["verdict"], findings["notes"], table, _OVERALL_CAPTION, {}
        )
    for name, board in run.table("leaderboard").groupby("dataset", sort=False):
        findings, is_ranked = manifest["findings"][name], board["rank"].notna()
        ranked = board[is_ranked]
        if name in biases and "bias" not in manifest["metrics"]:
            ranked = ranked.assign(bias=biases[name])
        kept = leading(ranked_models(ranked), manifest["baseline"], max_rows)
        table = _dataset_table(ranked[ranked["model"].isin(kept)], findings["metric"], run)
        caption = (
            f"Ranked by {findings['metric']} on {plural(max(ranked['folds'], default=0), 'fold')}. "
            "* marks the leader and the models not shown to be worse. Skill is the share of the "
            "baseline's error that a model saves."
        )
        if len(kept) < len(ranked):
            caption += f" leaderboard.csv has all {len(ranked):,} ranked models."
        unranked = board[~is_ranked].set_index("model")["note"][:max_rows]
        found[name] = DatasetOutcome(
            verdict=findings["verdict"],
            caveats=[redact(caveat) for caveat in _caveats(run, name)],
            table=table,
            caption=caption,
            unranked={model: redact(note) for model, note in unranked.items()},
        )
    return found


def _caveats(run: StoredRun, dataset: str) -> list[str]:
    """The notes on the scores, the data and the folds. Those on one metric alone come last."""
    notes = [*run.manifest["findings"][dataset]["notes"], *run.entry(dataset)["notes"]]
    metrics = run.manifest["metrics"]
    return sorted(dict.fromkeys(notes), key=lambda note: note.split()[0].strip(",:") in metrics)


def _floats(column: pd.Series) -> Floats:
    return np.asarray(column.to_numpy(float, na_value=np.nan))


def _dataset_table(board: pd.DataFrame, ranking: str, run: StoredRun) -> ModelTable:
    if board.empty:
        return ModelTable([], [])
    names = [ranking, *run.manifest["metrics"], "bias"]
    columns = {name: metric_column(name, _floats(board[name])) for name in names if name in board}
    columns[ranking] = with_bars(columns[ranking], as_loss(ranking, _floats(board[ranking])))
    # Interval scores can fill the page's width, so they come after skill.
    of_intervals = [columns.pop(name) for name in [*columns][1:] if level_in(name)]
    shown = [*columns.values(), share_column("skill", _floats(board["skill"]), "skill")]
    shown += of_intervals
    if (failed := _floats(board["failed"])).any():
        shown.append(number_column("failed", [f"{n:,.0f}" for n in failed], failed, "failed"))
    tied = board.loc[board["tied_with_best"].fillna(False).astype(bool), "model"]
    return ModelTable(list(board["model"]), shown, list(board["rank"]), set(tied))


def _overall_table(overall: pd.DataFrame) -> ModelTable:
    overall = overall[overall["rank"].notna()]
    mean_ranks = _floats(overall["mean_rank"])
    columns = [
        share_column("skill", _floats(overall["skill"]), "skill"),
        share_column("win rate", _floats(overall["win_rate"]), "win rate"),
        number_column("mean rank", numbers(mean_ranks, 3), mean_ranks, "mean rank"),
    ]
    if "skill_lower" in overall and overall["skill_lower"].notna().any():
        lower, upper = _floats(overall["skill_lower"]), _floats(overall["skill_upper"])
        texts = [f"{percent(a, 1)} to {percent(b, 1)}" for a, b in zip(lower, upper, strict=True)]
        columns.insert(1, number_column("95% interval", texts, -lower, "bootstrap interval"))
    return ModelTable(list(overall["model"]), columns, list(overall["rank"]))


def rank_by_dataset(leaderboard: pd.DataFrame, models: list[str]) -> ModelTable:
    columns = []
    for name, board in leaderboard.groupby("dataset", sort=False):
        ranks = _floats(board.set_index("model").loc[models, "rank"])
        texts = [DASH if np.isnan(place) else f"{place:.0f}" for place in ranks]
        column = number_column(name, texts, ranks)
        columns.append(shaded_by_rank(column, ranks, board["rank"].count()))
    return ModelTable(models, columns)


def leaderboards_by_group(results: DatasetResults) -> dict[str, ModelTable]:
    """For each way of grouping the series, a table with a column for each group."""
    metric, shown = results.group_metric, results.columns_of(results.shown)
    scores, wape = results.scores[metric], results.scores["wape"]
    tables = {}
    for name, labels in results.groupings.items():
        group, groups = pd.factorize(labels, sort=True)
        by_group = scores.by_group(group)
        sizes = np.bincount(group[scores.series], minlength=len(groups))
        volumes = np.bincount(group[wape.series], wape.volumes, len(groups))
        largest = np.argsort(-volumes, kind="stable")
        kept = np.sort(largest[sizes[largest] > 0][:MAX_GROUP_COLUMNS])
        cells = score_texts(by_group[kept][:, shown].ravel(), scores.metric.unit)
        texts = np.reshape(cells, (len(kept), -1))
        columns = []
        for index, own_texts in zip(kept, texts.tolist(), strict=True):
            losses = as_loss(metric, by_group[index])
            ranks = rank_present(losses)
            heading = f"{group_name(groups[index])} ({sizes[index]:,})"
            column = number_column(heading, own_texts, losses[shown])
            columns.append(shaded_by_rank(column, ranks[shown], len(results.ranked)))
        note = "In brackets, the number of series."
        if len(columns) < np.count_nonzero(sizes):
            note += f" These are the {len(columns)} largest of {np.count_nonzero(sizes):,} groups."
        tables[name] = ModelTable(results.shown, columns, note=note)
    return tables


def value_added(results: DatasetResults) -> dict[str, ModelTable]:
    """For each imported forecast, how much of its error each other model saves."""
    board, metric, tables = results.leaderboard, results.metric, {}
    losses = as_loss(metric, _floats(board.loc[results.ranked, metric]))
    win_rates = results.tables["win_rates"]
    for imported in results.imported:
        others = [model for model in results.shown if model != imported]
        gains = skill(losses, results.ranked.index(imported))[results.columns_of(others)]
        columns: list[TableColumn] = [
            metric_column(metric, _floats(board.loc[others, metric])),
            share_column("error saved", gains),
        ]
        if len(against := win_rates[win_rates["against"] == imported]):
            wins = _floats(against.set_index("model")["win_rate"].reindex(others))
            columns.append(replace(share_column("series won", wins, decimals=0), term="win rate"))
        if others:
            tables[imported] = ModelTable(others, columns)
    return tables
