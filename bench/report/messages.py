"""A run's failures and warnings, counted by kind."""

import pandas as pd

from bench.report.formats import shorten
from bench.runs.store import StoredRun

MAX_LETTERS = 400


def failure_groups(run: StoredRun, keys: list[str]) -> pd.DataFrame:
    """The failed fits, grouped by these columns of failures.csv and by message."""
    if not run.manifest["counts"]["failed"]:
        return pd.DataFrame()
    return _grouped(run.table("failures").assign(count=1), keys)


def warning_groups(run: StoredRun) -> pd.DataFrame:
    return _grouped(pd.DataFrame(run.manifest["warnings"]), ["model"])


def _grouped(events: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The first row of each group, with the group's `count`; the commonest first.

    Messages that differ only in their numbers belong to one group.
    """
    if events.empty:
        return events
    pattern = events["message"].str.replace(r"\d+", "0", regex=True).rename("pattern")
    groups = events.groupby([*keys, pattern], sort=False)
    firsts = groups.first().assign(count=groups["count"].sum()).reset_index()
    firsts["message"] = [shorten(message, MAX_LETTERS) for message in firsts["message"]]
    return firsts.sort_values("count", ascending=False, kind="stable")
