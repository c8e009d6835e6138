"""The files of a run folder, and how a new run takes the place of an earlier one."""

import hashlib
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from bench.core.errors import InputError
from bench.core.files import HISTORY, OutputFolder, file_digest
from bench.runs.manifest import MANIFEST, Manifest, parse_manifest, save_manifest

TABLES = (
    *("leaderboard", "overall", "scores", "failures"),
    *("by_step", "by_origin", "mean_ranks", "win_rates"),
)
REPORT = "report.html"
RESULT_FILES = (
    *(f"{table}.csv" for table in TABLES),
    *("forecasts.parquet", "data.parquet", "series.parquet"),
)
"""The files that have the same bytes whenever a config is run again."""
_FILES = (*RESULT_FILES, "folds.parquet", "fits.parquet", REPORT, MANIFEST)


def run_folder(path: Path) -> OutputFolder:
    return OutputFolder(path, _FILES, _own_files, _repeats)


def read_manifest(folder: Path) -> Manifest:
    run_folder(folder).finish_publishing()
    return parse_manifest(folder)


def write_manifest(stage: Path, manifest: Manifest) -> None:
    """Record the files that have been written to `stage` so far, and write run.json beside them."""
    files = manifest["files"]
    for name in _FILES[:-1]:
        if (stage / name).exists() and "sha256" not in files.setdefault(name, {}):
            files[name]["sha256"] = file_digest(stage / name)
    manifest["results"] = _results_hash({name: files[name].get("sha256", "") for name in files})
    files[MANIFEST] = {}
    save_manifest(manifest, stage)


def earlier_runs(folder: Path) -> list[Path]:
    """The folders in a run's history, the newest first."""
    leaderboards = (folder / HISTORY).glob("[0-9]*/leaderboard.csv")
    return sorted((path.parent for path in leaderboards), reverse=True)


def keep_report(folder: Path, stage: Path) -> None:
    """Give a run that wrote no report the earlier run's, if that shows the very same results."""
    if (folder / REPORT).exists() and _repeats(folder, stage):
        shutil.copy2(folder / REPORT, stage)


def results_hash(folder: Path) -> str:
    """The manifest's `results`, computed from the files as they are now."""
    return _results_hash(_digests(folder, RESULT_FILES))


def _digests(folder: Path, names: Collection[str]) -> dict[str, str]:
    return {name: file_digest(folder / name) for name in names if (folder / name).exists()}


def _results_hash(digests: Mapping[str, str]) -> str:
    joined = "".join(digests.get(name, "") for name in RESULT_FILES)
    return hashlib.sha256(bytes.fromhex(joined)).hexdigest()[:32]


def _own_files(folder: Path) -> Collection[str]:
    if (folder / MANIFEST).exists():
        return parse_manifest(folder)["files"]
    if (folder / "leaderboard.csv").is_file():  # as git keeps it, without the rest of its run
        with (folder / "leaderboard.csv").open("rb") as file:
            if file.readline().startswith(b"dataset,rank,model,"):
                return ["leaderboard.csv"]
    return []


def _repeats(folder: Path, stage: Path) -> bool:
    """Whether `folder` has the results in `stage`, and no file that someone has edited or added."""
    try:
        earlier = parse_manifest(folder)
    except InputError:
        return False
    return earlier["results"] == parse_manifest(stage)["results"] and all(
        digest == earlier["files"].get(name, {}).get("sha256")
        for name, digest in _digests(folder, _FILES[:-1]).items()
    )
