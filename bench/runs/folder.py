"""A run folder appears whole or not at all, keeps its history, and spares the user's files.

A run is built in a hidden folder. Renaming that to `.incoming` commits it; its files then take
their places. If the process dies between the two, whoever next opens the folder finishes the job.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from bench.core.errors import InputError

FORMAT = 1
MANIFEST = "run.json"
HISTORY = "history"
TABLES = (
    *("leaderboard", "overall", "scores", "failures"),
    *("by_step", "by_origin", "mean_ranks", "win_rates"),
)
_RESULTS = (*(f"{table}.csv" for table in TABLES), "forecasts.parquet", "data.parquet")
_FILES = (*_RESULTS, "folds.parquet", "fits.parquet", "report.html", MANIFEST)
_PARTIAL, _INCOMING, _LOCK = ".forebench-partial-", ".incoming", ".lock"


def read_manifest(folder: Path) -> dict[str, Any]:
    if (folder / _INCOMING).is_dir():
        with writing_to(folder), FileLock(folder / _LOCK):
            _settle(folder)
    return _parse_manifest(folder)


def write_manifest(folder: Path, manifest: dict[str, Any], report: bool) -> None:
    """Call this once every file but the report is written."""
    files = [name for name in _FILES if (folder / name).exists()]
    own = {"results": _digest(folder), "files": [*files, *["report.html"] * report, MANIFEST]}
    text = json.dumps({"format": FORMAT} | manifest | own, indent=1, allow_nan=False)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def earlier_runs(folder: Path) -> list[Path]:
    """The folders in a run's history, the newest first."""
    leaderboards = (folder / HISTORY).glob("[0-9]*/leaderboard.csv")
    return sorted((path.parent for path in leaderboards), reverse=True)


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder to write a run in. It is published as `folder` if the block ends well."""
    with writing_to(folder):
        home = folder if folder.exists() else folder.parent
        home.mkdir(parents=True, exist_ok=True)
        if (folder / _INCOMING).is_dir():
            read_manifest(folder)
        _own_files(folder)
        _sweep(home)
        with (
            tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=home) as workshop,
            FileLock(Path(workshop) / _LOCK),
        ):
            stage = Path(workshop) / "run"
            stage.mkdir()
            yield stage
            _publish(stage, folder)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write there: {error.strerror or error}. Earlier results are "
            "unchanged. Make room or allow writing, or choose another folder with --out."
        ) from error


def _parse_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        newer, _ = manifest["format"] > FORMAT, manifest["files"]
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{folder} is not a run folder: it has no {MANIFEST}. `forebench run` writes one."
        ) from None
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder / MANIFEST} is damaged, or was not written by Forebench. "
            "Move it away and run the config again."
        ) from None
    if newer:
        raise InputError(
            f"{folder} has format {manifest['format']}, and this Forebench reads up to {FORMAT}. "
            "Upgrade Forebench."
        )
    return dict(manifest)


def _own_files(folder: Path) -> list[str]:
    """The files of the run in `folder`. Refuses a folder where we would replace someone else's."""
    present = [name for name in _FILES if (folder / name).exists()]
    own = _parse_manifest(folder)["files"] if MANIFEST in present else []
    if "leaderboard.csv" in present and not own:  # as git keeps it, without the rest of its run
        with (folder / "leaderboard.csv").open("rb") as file:
            own = ["leaderboard.csv"] if file.readline().startswith(b"dataset,rank,model,") else []
    for name in present:
        if name not in own:
            raise InputError(
                f"{folder / name} was not written by Forebench, and the run would replace it. "
                "Move it, or choose another folder with --out."
            )
    return present


def _sweep(home: Path) -> None:
    """Remove what killed runs left. A live run holds its lock."""
    for stage in home.glob(f"{_PARTIAL}*/run"):
        with suppress(OSError):
            with FileLock(stage.parent / _LOCK, timeout=0):
                pass
            shutil.rmtree(stage.parent)


def _digest(folder: Path) -> str:
    """Identifies the results, whatever the timings and the cache."""
    digest = hashlib.sha256()
    for name in _RESULTS:
        if (folder / name).exists():
            with (folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def _publish(stage: Path, folder: Path) -> None:
    if not folder.exists():
        with suppress(OSError):  # another run may have just made it
            stage.rename(folder)
            return
    with FileLock(folder / _LOCK):
        _settle(folder)
        earlier = _own_files(folder)
        if earlier and _digest(folder) != _parse_manifest(stage)["results"]:
            _archive(folder, earlier, stage.with_name("earlier"))
        stage.rename(folder / _INCOMING)
        _settle(folder)


def _archive(folder: Path, names: list[str], scratch: Path) -> None:
    scratch.mkdir()
    for name in names:
        shutil.copy2(folder / name, scratch)
    (folder / HISTORY).mkdir(exist_ok=True)
    scratch.rename(folder / HISTORY / datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S.%fZ"))


def _settle(folder: Path) -> None:
    """Move a committed run's files into place, run.json last. Safe to repeat."""
    incoming = folder / _INCOMING
    if (incoming / MANIFEST).exists():
        arriving = _parse_manifest(incoming)["files"]
        for name in _FILES:
            if name not in arriving:
                (folder / name).unlink(missing_ok=True)
            elif (incoming / name).exists():
                (incoming / name).replace(folder / name)
    if incoming.is_dir():
        incoming.rmdir()
