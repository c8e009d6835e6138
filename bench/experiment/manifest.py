"""What run.json says of a run."""

import os
import platform
from collections import Counter
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bench.config.plain import plain_config
from bench.core.version import __version__
from bench.data.summary import describe, summarise
from bench.experiment.plan import Plan
from bench.experiment.tally import Tally

_LIBRARIES = ("numpy", "numba", "pandas", "scipy")
_MOST_WARNINGS = 200


def build_manifest(
    plan: Plan,
    tallies: list[Tally],
    rows: dict[str, dict[str, list[int]]],
    findings: dict[str, Any],
    timings: dict[str, float],
    folder: Path,
) -> dict[str, Any]:
    config = plan.config
    libraries = {*_LIBRARIES, *(name for model in plan.models for name in model.packages)}
    warnings = sum((tally.warnings for tally in tallies), Counter())
    base = config.models[0].base.resolve()
    near = (
        os.path.relpath(base, folder.resolve()) if base.anchor == folder.resolve().anchor else base
    )
    return {
        "name": config.name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "config": plain_config(config),
        "config_folder": {"absolute": base.as_posix(), "relative": Path(near).as_posix()},
        "models": list(plan.roster),
        "fingerprints": {model.name: model.identity for model in plan.models},
        "metrics": [metric.name for metric in plan.metrics],
        "baseline": config.baseline,
        "levels": list(config.levels),
        "datasets": [_dataset_entry(tally, rows[tally.dataset.name]) for tally in tallies],
        "findings": findings,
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
            "fits": sum(tally.fits for tally in tallies),
            "reused": sum(tally.reused for tally in tallies),
            "failed": sum(len(tally.failures) for tally in tallies),
        },
        "timings": {phase: round(seconds, 3) for phase, seconds in timings.items()},
    }


def _dataset_entry(tally: Tally, rows: dict[str, list[int]]) -> dict[str, Any]:
    dataset, folds = tally.dataset, tally.folds
    return {
        "name": dataset.name,
        "hash": dataset.digest(),
        "season": int(dataset.season),
        "calendar": asdict(dataset.calendar),
        "regressors": list(dataset.regressor_names),
        "nonnegative": dataset.nonnegative,
        "horizon": int(folds.horizon),
        "gap": int(folds.gap),
        "description": describe(dataset),
        "split": folds.description,
        "notes": [*dataset.notes, *folds.notes],
        "summary": summarise(dataset, folds),
        "reasons": tally.reasons,
        "rows": rows,
    }
