"""Models down and datasets across, with the best in bold and the ties marked: a paper's table."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import pandas as pd

from bench.report.formats import group_name
from bench.report.terminal.exports import export
from bench.report.terminal.layout import aligned, cells, with_intervals, wrapped
from bench.scoring.cuts import ScoredCut

_MARKS = {
    "table": ("{}**", "{}* ", "{}  ", "** the best; * not shown to be worse than the best."),
    "markdown": ("**{}**", "{}†", "{}", "Bold: the best. †: not shown to be worse than the best."),
    "latex": (
        r"\textbf{{{}}}\phantom{{$^\dagger$}}",
        r"{}$^\dagger$",
        r"{}\phantom{{$^\dagger$}}",
        "Bold: the best. Dagger: not shown to be worse than the best.",
    ),
}
"""For each format: the best score, a tied one and any other, and the legend."""
_OVERALL = {"skill": "skill", "win_rate": "win rate"}


class _ScoreColumn(NamedTuple):
    title: str
    metric: str
    board: pd.DataFrame
    """The ranked models' rows, indexed by model."""


def wide_table(cuts: Sequence[ScoredCut], style: str) -> tuple[str, str]:
    """The document, and the notes if it has no place for them.

    Each leaderboard of each cut gives a column: that of its ranking metric.
    """
    columns = _columns(cuts)
    models = pd.Index(
        dict.fromkeys([*cuts[0].overall.get("model", ()), *cuts[0].table["model"]]), name="model"
    )
    # With several cuts there is one for each metric, which then tells their overall columns apart.
    suffixes = [f" ({cut.table.columns[3]})" if len(cuts) > 1 else "" for cut in cuts]
    overall = {
        suffix: cut.overall.set_index("model").reindex(models)
        for suffix, cut in zip(suffixes, cuts, strict=True)
        if len(cut.overall)
    }
    metrics = {column.metric for column in columns}
    notes = [f"Scores are {metrics.pop()}."] if len(metrics) == 1 else []
    if any("skill_lower" in each for each in overall.values()):
        notes.append("The intervals are 95% bootstrap intervals over the datasets.")
    notes += dict.fromkeys(note for cut in cuts for note in cut.notes)
    if style == "csv":
        return export(_plain(columns, overall, models).reset_index(), notes, style)

    *marks, legend = _MARKS[style]
    texts = {column.title: _marked(column, marks) for column in columns}
    for (suffix, each), (name, title) in product(overall.items(), _OVERALL.items()):
        if each[name].notna().any():
            texts[f"overall {title}{suffix}"] = with_intervals(each, name)
    table = pd.DataFrame(texts, dtype=object).reindex(models)
    if table.isna().any(axis=None):
        legend += " n/a: not ranked there."
    table = table.fillna("n/a")
    table.insert(0, "model", models)
    notes = [" ".join([*notes, legend, *_why_unranked(cuts)])]
    if style == "table":
        return f"{aligned(table, keys=1)}\n{wrapped(notes[0])}\n", ""
    if style == "latex":
        table.iloc[:, 1:] = table.iloc[:, 1:].replace({"%": r"\\%", r"(?<!e)-": "$-$"}, regex=True)
    return export(table, notes, style, preformatted=list(texts))


def _why_unranked(cuts: Sequence[ScoredCut]) -> list[str]:
    """A sentence for each model that is not ranked somewhere, with its first reason."""
    unranked = pd.concat(cut.table.loc[cut.table["rank"].isna(), ["model", "note"]] for cut in cuts)
    reasons = unranked.drop_duplicates("model").itertuples(index=False)
    return [f"{model}: {note.rstrip('.')}." for model, note in reasons]


def _columns(cuts: Sequence[ScoredCut]) -> list[_ScoreColumn]:
    """A title names the dataset and the metric only where the columns differ in them."""
    found = [
        (position, key, cut.findings[key]["metric"], board)
        for cut in cuts
        for position, (key, board) in enumerate(cut.leaderboards())
        if cut.findings[key]["metric"]
    ]
    one_dataset = len({key[0] for _, key, _, _ in found}) == 1
    one_metric = len({metric for _, _, metric, _ in found}) == 1
    columns = []
    for _, key, metric, board in sorted(found, key=lambda each: each[0]):
        title = " / ".join(map(group_name, key[one_dataset:] or key))
        title = f"'{title}'" if title == "model" else title
        ranked = board[board["rank"].notna()].set_index("model")
        columns.append(_ScoreColumn(title if one_metric else f"{title} ({metric})", metric, ranked))
    return columns


def _marked(column: _ScoreColumn, marks: Sequence[str]) -> pd.Series:
    best, tied, other = marks
    board = column.board
    rows = zip(cells(board[column.metric]), board["rank"], board["tied_with_best"], strict=True)
    texts = [(best if rank == 1 else tied if tie else other).format(x) for x, rank, tie in rows]
    return pd.Series(texts, board.index, object)


def _plain(
    columns: Sequence[_ScoreColumn], overall: Mapping[str, pd.DataFrame], models: pd.Index
) -> pd.DataFrame:
    """Numbers stay numbers, so two more columns say where each model is best, and where tied."""
    table = pd.DataFrame({each.title: each.board[each.metric] for each in columns}).reindex(models)
    for suffix, shares in overall.items():
        for name in shares.columns.drop(["rank", "mean_rank"]):
            table[f"overall_{name}{suffix}"] = shares[name]
    for heading, rule in (("best_on", "rank == 1"), ("tied_on", "rank > 1 and tied_with_best")):
        marked = {each.title: each.board.query(rule, engine="python").index for each in columns}
        table[heading] = [
            "; ".join(title for title in marked if m in marked[title]) for m in models
        ]
    return table
