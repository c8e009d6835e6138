"""`bench.compare`: what changed between two runs."""

from pathlib import Path

from bench.core.errors import InputError
from bench.experiment.load import Run
from bench.runs.folder import earlier_runs, read_manifest
from bench.runs.manifest import MANIFEST
from bench.scoring.compare import Comparison, compare_runs


def compare(older: Run | str | Path, newer: Run | str | Path | None = None) -> Comparison:
    """Compare runs, run folders or leaderboard CSVs. One run alone: with its previous run."""
    if newer is not None:
        return compare_runs(_path(older), _path(newer))
    folder = _path(older)
    if folder.is_file():
        raise InputError(f"{folder} has no history. Name a second leaderboard, the older first.")
    read_manifest(folder)
    if not (history := earlier_runs(folder)):
        raise InputError(
            f"{folder} has no earlier run with other results. Name two runs, the older first."
        )
    return compare_runs(_path(history[0]), folder)


def _path(run: Run | str | Path) -> Path:
    path = run.stored.folder if isinstance(run, Run) else Path(run)
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a run folder or a leaderboard CSV.")
    bare = path / "leaderboard.csv"
    return bare if bare.is_file() and not (path / MANIFEST).exists() else path
