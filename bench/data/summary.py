"""How a dataset was read, for people and for `check --json`."""

from typing import Any

import numpy as np

from bench.core.dataset import Dataset, Folds
from bench.core.text import listed, plural


def summarise(dataset: Dataset, folds: Folds) -> dict[str, Any]:
    """Plain JSON. `observations` and `sum` cover the values that are present."""
    missing = int(np.isnan(dataset.values).sum())
    first, last = _span(dataset)
    return {
        "name": dataset.name,
        "series": len(dataset.ids),
        "observations": len(dataset.values) - missing,
        "missing": missing,
        "first": first,
        "last": last,
        "frequency": dataset.calendar.name,
        "season": dataset.season,
        "sum": float(np.nansum(dataset.values)),
        "folds": len(folds),
        "notes": [*dataset.notes, *folds.notes],
    }


def describe(dataset: Dataset) -> str:
    """A line on what the dataset holds, and one on where it came from unless it is built in."""
    missing = int(np.isnan(dataset.values).sum())
    calendar, parts = dataset.calendar, [f"{len(dataset.ids):,} series"]
    parts.append(plural(len(dataset.values) - missing, "value"))
    if missing:
        parts.append(f"{missing:,} missing")
    if calendar.dated:
        weekday = f" on {dataset.times[0].item():%A}s" if calendar.unit == "week" else ""
        parts += [calendar.name + weekday, " to ".join(_span(dataset))]
    else:
        parts.append("no dates")
    seasons = f"season{'s' * (len(dataset.seasons) > 1)} {listed(dataset.seasons)}"
    parts.append(seasons if max(dataset.seasons) > 1 else "no season")
    source = f"\nRead from {dataset.reading}" if dataset.reading else ""
    return f"{dataset.name}: {', '.join(parts)}{source}"


def _span(dataset: Dataset) -> list[str]:
    return dataset.calendar.labels(np.array([dataset.times.min(), dataset.times.max()]))
