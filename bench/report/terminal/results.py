"""Leaderboards, failures and comparisons as plain text that reads well at 80 columns."""

import numpy as np
import pandas as pd

from bench.core.errors import plural
from bench.report.messages import failure_groups, warning_groups
from bench.report.terminal.layout import aligned, cells, wrapped
from bench.runs.manifest import Manifest
from bench.runs.store import StoredRun

MAX_MESSAGES = 10


def run_text(run: StoredRun) -> str:
    """Each dataset's leaderboard, verdict and notes, and then the overall ones."""
    manifest, leaderboard = run.manifest, run.table("leaderboard")
    sections = []
    for name, board in leaderboard.groupby("dataset", sort=False):
        sections.append(_leaderboard_text(name, board, manifest))
        sections.append(_findings_text(manifest["findings"].get(name, {})))
    if len(overall := run.table("overall").dropna(how="all", axis=1)):
        overall = overall[overall["rank"].notna()] if "rank" in overall else overall[:0]
        sections.append("Overall\n" + aligned(_in_percent(overall, "skill", "win_rate"), keys=2))
        sections.append(_findings_text(manifest["findings"].get("", {})))
    return "\n\n".join(filter(None, sections))


def _leaderboard_text(name: str, board: pd.DataFrame, manifest: Manifest) -> str:
    metrics, baseline = manifest["metrics"], manifest["baseline"]
    ranked, unranked = board[board["rank"].notna()], board[board["rank"].isna()]
    lines = [wrapped(f"{name}: no model could be ranked")]
    if len(ranked):
        folds = plural(int(ranked["folds"].iloc[0]), "fold")
        metric = manifest["findings"][name]["metric"]
        lines = [wrapped(f"{name}: ranked by {metric} on {folds}; skill is against {baseline}")]
        of_intervals = [
            metric for metric in metrics[1:] if metric.startswith(("coverage_", "msis_"))
        ]
        of_points = [metric for metric in metrics if metric not in of_intervals]
        table = _in_percent(ranked[["rank", "model", *of_points, "skill", *of_intervals]], "skill")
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
    return "\n".join(
        _message_lines("Failed fits (all are in failures.csv):", failure_groups(run, ["model"]))
        + _message_lines("Warnings (all are in fits.parquet):", warning_groups(run))
    )


def _message_lines(title: str, groups: pd.DataFrame) -> list[str]:
    lines = [
        wrapped(f"  {group['model']}, {plural(group['count'], 'fit')}: {group['message']}", "    ")
        for group in groups[:MAX_MESSAGES].to_dict("records")
    ]
    if len(groups) > MAX_MESSAGES:
        lines.append(f"  and {plural(len(groups) - MAX_MESSAGES, 'other kind')}")
    return [title, *lines] if lines else []


def comparison_text(table: pd.DataFrame, notes: list[str]) -> str:
    """For each dataset: each model's rank and score in both runs, then the changes in percent."""
    sections = ["\n".join(wrapped(note, hang="  ") for note in notes)]
    for name, rows in table.groupby("dataset", sort=False):
        ranks = rows[rows["metric"] == "rank"].set_index("model")
        shown = pd.DataFrame({"model": rows["model"].unique()}).set_index("model", drop=False)
        shown["rank"] = _older_to_newer(ranks.astype({"older": "Int64", "newer": "Int64"}))
        changes, result = shown[["model"]].copy(), ranks["result"]
        scores = rows[rows["metric"] != "rank"].set_index("model")
        for index, (metric, of_metric) in enumerate(scores.groupby("metric", sort=False)):
            if index == 0 or of_metric["change"].isna().all():
                shown[metric] = _older_to_newer(of_metric)
            if index == 0:
                result = of_metric["result"].combine_first(result)
            if of_metric["change"].notna().any():
                changes[metric] = of_metric["change_percent"].dropna().map("{:+z.2f}".format)
        sections.append(f"{wrapped(name)}\n{aligned(shown.assign(result=result), keys=1)}")
        moved = scores.index[scores["change"].fillna(0) != 0]
        if len(changes := changes[changes.index.isin(moved)]):
            sections.append(f"Change in percent; below zero is better\n{aligned(changes, keys=1)}")
    return "\n\n".join(filter(None, sections))


def _older_to_newer(rows: pd.DataFrame) -> pd.Series:
    """Each row's values in both runs, as 'older -> newer'."""
    pairs = zip(cells(rows["older"]), cells(rows["newer"]), strict=True)
    return pd.Series([f"{old or 'none'} -> {new or 'none'}" for old, new in pairs], rows.index, str)


def _in_percent(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    shown = {
        name: ["" if pd.isna(share) else f"{share:z.1%}" for share in table[name]]
        for name in names
        if name in table
    }
    return table.assign(**shown)
