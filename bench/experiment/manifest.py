"""Gathers what run.json says of a run."""

import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bench.config.load import is_yaml
from bench.core.redaction import Redaction, way_to
from bench.core.specs import SplitSpec
from bench.core.version import __version__
from bench.data.summary import describe, summarise
from bench.experiment.fit_log import FitLog
from bench.experiment.plan import Plan
from bench.runs.manifest import FORMAT, USUAL_LEVELS, DatasetEntry, Manifest

_LIBRARIES = ("numpy", "numba", "pandas", "scipy")
_MOST_WARNINGS = 200


def build_manifest(
    plan: Plan,
    logs: Sequence[FitLog],
    rows: dict[str, dict[str, list[int]]],
    findings: dict[str, Any],
    redaction: Redaction,
    folder: Path,
) -> Manifest:
    """All of the manifest but the timings and what it records of the other files."""
    config, first = plan.config, plan.config.models[0]
    libraries = {*_LIBRARIES, *(name for model in plan.models for name in model.packages)}
    warnings = sum((log.warnings for log in logs), Counter())
    way = way_to(first.base, folder)
    return {
        "format": FORMAT,
        "name": config.name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "config": redaction.config,
        "config_file": Path(first.where.file).name if is_yaml(first.where.file) else None,
        "config_folder": {"relative": way} if way else {},
        "models": list(plan.roster),
        "fingerprints": {model.name: model.identity for model in plan.models},
        "metrics": [metric.name for metric in plan.metrics],
        "baseline": config.baseline,
        "levels": list(config.levels),
        "quantiles": list(config.quantiles),
        "forecast_levels": list(
            config.levels if config.levels or config.quantiles else USUAL_LEVELS
        ),
        "datasets": [
            _dataset_entry(log, spec.split, rows[spec.name], redaction)
            for log, spec in zip(logs, config.datasets, strict=True)
        ],
        "findings": findings,
        "leaderboard": [],
        "warnings": [
            {"model": model, "message": message, "count": count}
            for (model, message), count in warnings.most_common(_MOST_WARNINGS)
        ],
        "versions": {
            "forebench": __version__,
            "python": platform.python_version(),
            **{library: version(library) for library in sorted(libraries)},
        },
        "counts": {
            "fits": sum(log.fits for log in logs),
            "reused": sum(log.reused for log in logs),
            "failed": sum(len(log.failures) for log in logs),
        },
        "timings": {},
        "results": "",
        "files": {},
    }


def _dataset_entry(
    log: FitLog, split: SplitSpec, rows: dict[str, list[int]], redaction: Redaction
) -> DatasetEntry:
    dataset, folds = log.dataset, log.folds
    horizon = split.horizon or dataset.horizon or dataset.calendar.horizon
    notes = [redaction.text(note) for note in (*dataset.notes, *folds.notes)]
    return {
        "name": dataset.name,
        "hash": dataset.digest(),
        "season": int(dataset.season),
        "seasons": [int(season) for season in dataset.seasons],
        "calendar": asdict(dataset.calendar),
        "regressors": list(dataset.regressor_names),
        "past_regressors": list(dataset.past_regressor_names),
        "categories": {name: list(labels) for name, labels in dataset.categories.items()},
        "weighted": dataset.weights is not None,
        "value_name": dataset.value_name,
        "id_columns": list(dataset.id_columns),
        "attributes": {name: column.dtype.str for name, column in dataset.attributes.items()},
        "nonnegative": dataset.nonnegative,
        "horizon": int(folds.horizon),
        "gap": int(folds.gap),
        "window": folds.window,
        "cutoffs": None if folds.cutoffs is None else folds.cutoffs.astype(str).tolist(),
        "forecast_horizon": int(folds.gap + horizon),
        "shared_end": folds.cutoffs is not None and split.align != "end",
        "description": redaction.text(describe(dataset)),
        "split": redaction.text(folds.description),
        "notes": notes,
        "summary": summarise(dataset, folds) | {"notes": notes},
        "reasons": log.reasons,
        "rows": rows,
    }
