"""Leaderboards, failures and comparisons as plain text that reads well at 80 columns."""

import numpy as np
import pandas as pd

from bench.core.errors import plural
from bench.report.formats import shorten
from bench.report.terminal.layout import aligned, cells, wrapped
from bench.runs.manifest import Manifest
from bench.runs.store import StoredRun

_MOST_GROUPS = 10
_MOST_LETTERS = 400


def run_text(run: StoredRun) -> str:
    manifest, leaderboard = run.manifest, run.table("leaderboard")
    sections = []
    for name, board in leaderboard.groupby("dataset", sort=False):
        sections.append(_board_text(name, board, manifest))
        sections.append(_findings_text(manifest["findings"].get(name, {})))
    if len(overall := run.table("overall").dropna(how="all", axis=1)):
        overall = overall[overall["rank"].notna()] if "rank" in overall else overall[:0]
        sections.append("Overall\n" + aligned(_in_percent(overall, "skill", "win_rate"), keys=2))
        sections.append(_findings_text(manifest["findings"].get("", {})))
    return "\n\n".join(filter(None, sections))


def _board_text(name: str, board: pd.DataFrame, manifest: Manifest) -> str:
    metrics, baseline = manifest["metrics"], manifest["baseline"]
    ranked, unranked = board[board["rank"].notna()], board[board["rank"].isna()]
    lines = [wrapped(f"{name}: no model could be ranked")]
    if len(ranked):
        folds = plural(int(ranked["folds"].iloc[0]), "fold")
        metric = manifest["findings"][name]["metric"]
        lines = [wrapped(f"{name}: ranked by {metric} on {folds}; skill is against {baseline}")]
        of_bounds = [metric for metric in metrics[1:] if metric.startswith(("coverage_", "msis_"))]
        of_points = [metric for metric in metrics if metric not in of_bounds]
        table = _in_percent(ranked[["rank", "model", *of_points, "skill", *of_bounds]], "skill")
        tied = ranked["tied_with_best"].fillna(False).astype(bool)
        table["rank"] = table["rank"].astype(str) + np.where(tied, "*", " ")
        if ranked["failed"].any():
            table["failed"] = ranked["failed"]
        lines += [aligned(table, keys=2), "* the leader, and those not shown to be worse"]
    for row in pd.concat([unranked, ranked[ranked["note"] != ""]]).itertuples():
        lines.append(wrapped(f"{row.model}: {row.note}", hang="  "))
    return "\n".join(lines)


def _findings_text(findings: dict[str, list[str]]) -> str:
    notes = (wrapped(f"Note: {note}", hang="  ") for note in findings.get("notes", []))
    return "\n".join([wrapped(" ".join(findings.get("verdict", []))), *notes]).strip()


def trouble_text(run: StoredRun) -> str:
    """Failures and warnings, grouped by model and message."""
    failures = run.table("failures").assign(count=1)
    warnings = pd.DataFrame(run.manifest["warnings"])
    return "\n".join(
        _group_lines("Failed fits (all are in failures.csv):", failures)
        + _group_lines("Warnings (all are in fits.parquet):", warnings)
    )


def grouped(events: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Messages that differ only in their numbers are one group, shown by its first."""
    if events.empty:
        return events
    pattern = events["message"].str.replace(r"\d+", "0", regex=True).rename("pattern")
    groups = events.groupby([*keys, pattern], sort=False)
    firsts = groups.first().assign(count=groups["count"].sum()).reset_index()
    firsts["message"] = [shorten(message, _MOST_LETTERS) for message in firsts["message"]]
    return firsts.sort_values("count", ascending=False, kind="stable")


def _group_lines(title: str, events: pd.DataFrame) -> list[str]:
    groups = grouped(events, ["model"])
    lines = [
        wrapped(f"  {group['model']}, {plural(group['count'], 'fit')}: {group['message']}", "    ")
        for group in groups[:_MOST_GROUPS].to_dict("records")
    ]
    if len(groups) > _MOST_GROUPS:
        lines.append(f"  and {plural(len(groups) - _MOST_GROUPS, 'other kind')}")
    return [title, *lines] if lines else []


def comparison_text(table: pd.DataFrame, notes: list[str]) -> str:
    sections = ["\n".join(wrapped(note, hang="  ") for note in notes)]
    for name, rows in table.groupby("dataset", sort=False):
        ranks = rows[rows["metric"] == "rank"].set_index("model")
        shown = pd.DataFrame({"model": rows["model"].unique()}).set_index("model", drop=False)
        shown["rank"] = _from_to(ranks.astype({"older": "Int64", "newer": "Int64"}))
        changes, notice = shown[["model"]].copy(), ranks["result"]
        scores = rows[rows["metric"] != "rank"].set_index("model")
        for index, (metric, of_metric) in enumerate(scores.groupby("metric", sort=False)):
            if index == 0 or of_metric["change"].isna().all():
                shown[metric] = _from_to(of_metric)
            if index == 0:
                notice = of_metric["result"].combine_first(notice)
            if of_metric["change"].notna().any():
                changes[metric] = of_metric["change_percent"].dropna().map("{:+z.2f}".format)
        sections.append(f"{wrapped(name)}\n{aligned(shown.assign(result=notice), keys=1)}")
        moved = scores.index[scores["change"].fillna(0) != 0]
        if len(changes := changes[changes.index.isin(moved)]):
            sections.append(f"Change in percent; below zero is better\n{aligned(changes, keys=1)}")
    return "\n\n".join(filter(None, sections))


def _from_to(rows: pd.DataFrame) -> pd.Series:
    pairs = zip(cells(rows["older"]), cells(rows["newer"]), strict=True)
    return pd.Series([f"{old or 'none'} -> {new or 'none'}" for old, new in pairs], rows.index, str)


def _in_percent(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    shown = {
        name: ["" if pd.isna(share) else f"{share:z.1%}" for share in table[name]]
        for name in names
        if name in table
    }
    return table.assign(**shown)
