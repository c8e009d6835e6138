"""The forms that the automatic models chose."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bench.core.forecasts import Status
from bench.report.formats import shorten
from bench.report.html.view import View

MOST_FORMS = 4
MOST_GROUPS = 25


@dataclass(frozen=True)
class Forms:
    model: str
    commonest: list[tuple[str, int]]
    fits: int
    distinct: int


def chosen_forms(view: View) -> list[Forms]:
    """For each model that chooses its form, or whose form differed between fits."""
    entries = {entry["name"]: entry for entry in view.run.manifest["config"]["models"]}
    specs, found = view.fits("spec"), []
    for model, column in zip(view.shown, view.columns(view.shown), strict=True):
        ok = view.backtest.status[:, column] == Status.OK
        counts = pd.Series(specs[ok, column]).value_counts().drop("", errors="ignore")
        if len(counts) > 1 or (len(counts) and _is_automatic(entries[model])):
            commonest = [(shorten(form, 120), n) for form, n in counts[:MOST_FORMS].items()]
            found.append(Forms(model, commonest, int(ok.sum()), len(counts)))
    return found


def _is_automatic(entry: dict[str, Any]) -> bool:
    if entry["model"] == "ets":
        return "form" not in entry.get("params", {})
    return entry["model"] in ("ets_blend", "select") or "auto" in entry["model"].lower()
