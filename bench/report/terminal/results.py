"""Leaderboards, failures and comparisons as plain text that reads well at 80 columns."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bench.core.text import listed, plural
from bench.report.formats import group_name
from bench.report.messages import failure_groups, warning_groups
from bench.report.terminal.layout import aligned, cells, with_intervals, wrapped
from bench.runs.manifest import OVERALL
from bench.runs.store import StoredRun
from bench.scoring.metrics import level_in

if TYPE_CHECKING:
    from bench.scoring.cuts import Cut, ScoredCut

MAX_MESSAGES = 10


def run_text(run: StoredRun) -> str:
    """Each dataset's leaderboard, verdict and notes, and then the overall ones."""
    manifest, leaderboard = run.manifest, run.table("leaderboard")
    sections = []
    for name, board in leaderboard.groupby("dataset", sort=False):
        findings = manifest["findings"][name]
        sections.append(_leaderboard_text(name, board, findings["metric"], manifest["baseline"]))
        sections.append(_findings_text(findings))
    if len(overall := run.table("overall").dropna(how="all", axis=1)):
        shares = [name for name in ("skill", "win_rate") if name in overall]
        shown = overall.assign(**{name: with_intervals(overall, name) for name in shares})
        lines = ["Overall", aligned(shown[["rank", "model", *shares, "mean_rank"]], keys=2)]
        if "win_rate_lower" in overall:
            lines.append("In brackets: 95% bootstrap intervals over the datasets")
        sections += ["\n".join(lines), _findings_text(manifest["findings"].get(OVERALL, {}))]
    return "\n\n".join(filter(None, sections))


def cut_text(scored: "ScoredCut", cut: "Cut", baseline: str) -> str:
    """The leaderboard, verdict and notes of each group of a cut."""
    scope = [f"summed to {listed(cut.sum_to)}"] if cut.sum_to else []
    if steps := sorted(set(cut.steps)):
        scope.append(f"at {'step' if len(steps) == 1 else 'steps'} {listed(steps)}")
    sections = []
    for key, board in scored.leaderboards():
        findings, title = scored.findings[key], ", ".join([_title(scored, key), *scope])
        sections.append(_leaderboard_text(title, board, findings["metric"], baseline))
        sections.append(_findings_text(findings))
    return "\n\n".join(filter(None, [*sections, _findings_text({"notes": scored.notes})]))


def findings_lines(scored: "ScoredCut", overall: Mapping[str, Any] | None) -> list[str]:
    """A paragraph with the verdict and notes of each leaderboard, to go under an exported table."""
    titled = [(_title(scored, key), found) for key, found in scored.findings.items()]
    titled += [("Overall", overall)] if overall else []
    lines = [f"{title}: {' '.join(found['verdict'] + found['notes'])}" for title, found in titled]
    return [*lines, *scored.notes]


def _title(scored: "ScoredCut", key: tuple[str, ...]) -> str:
    groups = zip(scored.keys[1:], key[1:], strict=True)
    return ", ".join([key[0], *(f"{name} {group_name(label)}" for name, label in groups)])


def _leaderboard_text(title: str, board: pd.DataFrame, metric: str | None, baseline: str) -> str:
    """The ranking metric comes first, and the scores of intervals after skill."""
    ranked, unranked = board[board["rank"].notna()], board[board["rank"].isna()]
    lines = [wrapped(f"{title}: no model could be ranked")]
    if len(ranked):
        folds = plural(int(ranked["folds"].iloc[0]), "fold")
        lines = [wrapped(f"{title}: ranked by {metric} on {folds}; skill is against {baseline}")]
        others = [name for name in board.loc[:, "model":"skill"].columns[1:-1] if name != metric]
        of_intervals = [name for name in others if level_in(name)]
        of_points = [name for name in others if name not in of_intervals]
        columns = ["rank", "model", metric, *of_points, "skill", *of_intervals]
        skills = ["" if pd.isna(share) else f"{share:z.1%}" for share in ranked["skill"]]
        table = ranked[columns].assign(skill=skills)
        tied = ranked["tied_with_best"].fillna(False).astype(bool)
        table["rank"] = table["rank"].astype(str) + np.where(tied, "*", " ")
        if ranked["failed"].any():
            table["failed"] = ranked["failed"]
        lines += [aligned(table, keys=2), "* the leader, and those not shown to be worse"]
    for row in pd.concat([unranked, ranked[ranked["note"] != ""]]).itertuples():
        lines.append(wrapped(f"{row.model}: {row.note}", hang="  "))
    return "\n".join(lines)


def _findings_text(findings: Mapping[str, Any]) -> str:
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
