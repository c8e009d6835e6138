"""run.json: what it holds, and how each earlier format becomes the present one."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePath
from typing import Any, NotRequired, TypedDict, get_args, get_origin, get_type_hints, is_typeddict

from bench.core.errors import InputError
from bench.core.redaction import Redaction
from bench.core.specs import IMPORTED, as_statsforecast

FORMAT = 2
MANIFEST = "run.json"
OVERALL = ""
"""In place of a dataset's name, in the findings and the tables: over all datasets."""
USUAL_LEVELS = (80, 95)
"""The intervals of a forecast from a run that names no levels or quantiles."""


class DatasetEntry(TypedDict):
    name: str
    hash: str
    season: int
    seasons: list[int]
    calendar: dict[str, Any]
    """The fields of a `Calendar`."""
    regressors: list[str]
    past_regressors: list[str]
    categories: dict[str, list[str]]
    """For each regressor that is text, the label of each code."""
    weighted: bool
    value_name: str
    id_columns: list[str]
    attributes: dict[str, str]
    """Each attribute's NumPy type."""
    nonnegative: bool | None
    horizon: int
    gap: int
    window: int | None
    cutoffs: list[str] | None
    """Each origin's cutoff, where the series share them. UTC, if the calendar has a zone."""
    forecast_horizon: int
    """How far `forecast` goes by default."""
    shared_end: bool
    """Whether its forecasts end at one time, and not each a horizon after its series' own end."""
    description: str
    split: str
    notes: list[str]
    summary: dict[str, Any]
    """What `forebench check --json` prints."""
    reasons: dict[str, str]
    """For each model with fits that gave no forecast, the commonest message."""
    rows: dict[str, list[int]]
    """For each Parquet file in the order of its keys: the first row, and the row after the last."""


class FileRecord(TypedDict, total=False):
    """How a file was written. Format 1 recorded next to none of this."""

    sha256: str
    rows: int
    columns: dict[str, int]
    """For each column of a Parquet file, a checksum that the order of its rows does not change."""


class GroupedWarning(TypedDict):
    model: str
    message: str
    count: int


class Counts(TypedDict):
    fits: int
    reused: int
    failed: int


class Manifest(TypedDict):
    format: int
    """The format in which the folder was written. In memory, every manifest has today's keys."""
    name: str
    created: str
    config: dict[str, Any]
    """In the keys of a config file, without secrets or absolute paths."""
    unredacted_config: NotRequired[dict[str, Any]]
    """The config with them, as format 1 stored it. It is for refitting, and is never shown."""
    config_file: str | None
    config_folder: dict[str, str]
    """The way from the run folder to the config's, under `relative`, if they lie near."""
    models: list[str]
    fingerprints: dict[str, Any]
    """The identity of each fitted model's code and settings."""
    metrics: list[str]
    baseline: str
    levels: list[float]
    quantiles: list[float]
    forecast_levels: list[float]
    """The intervals that `forecast` gives by default."""
    datasets: list[DatasetEntry]
    findings: dict[str, dict[str, Any]]
    """The verdict, the notes and the ranking metric of each dataset, and under '' of them all."""
    leaderboard: list[str]
    """The lines of leaderboard.csv, which people sort, round and save with their spreadsheets."""
    warnings: list[GroupedWarning]
    versions: dict[str, str]
    counts: Counts
    timings: dict[str, float]
    results: str
    """A hash of the results, whatever the timings and the cache."""
    files: dict[str, FileRecord]


def parse_manifest(folder: Path) -> Manifest:
    """A folder's run.json, checked and brought up to date in memory. The file is not changed."""
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8-sig"))
        newer = manifest["format"] > FORMAT
        if manifest["format"] == 1:
            _from_format_1(manifest)
        if not newer:
            _check_keys(manifest, Manifest)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{folder} is not a run folder: it has no {MANIFEST}. `forebench run` writes one."
        ) from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{folder / MANIFEST} is damaged, or was not written by Forebench. "
            "Restore it, or run the config again with --force."
        ) from None
    if newer:
        raise InputError(
            f"{folder} has format {manifest['format']}, and this Forebench reads up to {FORMAT}. "
            "Upgrade Forebench."
        )
    checked: Manifest = manifest
    return checked


def save_manifest(manifest: Manifest, folder: Path) -> None:
    text = json.dumps(manifest, indent=1, allow_nan=False)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8", newline="\n")


def imported_models(manifest: Manifest) -> list[str]:
    """The roster entries whose forecasts were made elsewhere."""
    return [entry["name"] for entry in manifest["config"]["models"] if entry["model"] == IMPORTED]


def input_names(manifest: Manifest) -> set[str]:
    """The names of the files that a run may have read."""
    config = manifest["config"]
    texts = [entry.get(key) for entry in config["datasets"] for key in ("path", "test_path")]
    texts += [text for entry in config["models"] for text in _texts_in(entry.get("params"))]
    return {PurePath(text).name for text in texts if text}


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


_key_types = cache(get_type_hints)


def _check_keys(value: Any, kind: Any) -> None:
    """Raise unless `value` has every key that its type requires, at any depth."""
    if is_typeddict(kind):
        for key, inner in _key_types(kind).items():
            if key in kind.__required_keys__ or key in value:
                _check_keys(value[key], inner)
    elif get_origin(kind) in (list, dict):
        if not isinstance(value, get_origin(kind)):
            raise TypeError(kind)
        for item in value.values() if isinstance(value, dict) else value:
            _check_keys(item, get_args(kind)[-1])


def _from_format_1(manifest: dict[str, Any]) -> None:
    """Migrate a manifest of format 1, in place.

    Format 1 also has no series.parquet, and no origins in folds.parquet: see `store`.
    """
    files: dict[str, FileRecord] = {name: {} for name in manifest["files"]}
    files["leaderboard.csv"]["rows"] = len(manifest["datasets"]) * len(manifest["models"])
    files["failures.csv"]["rows"] = manifest["counts"]["failed"]
    manifest.update(files=files, config_file=None, quantiles=[], leaderboard=[])
    manifest["forecast_levels"] = list(USUAL_LEVELS)
    for model in manifest["config"]["models"]:
        model["model"], model["params"] = as_statsforecast(model["model"], model.get("params", {}))
    stated = manifest["unredacted_config"] = {"quantiles": [], **manifest["config"]}
    manifest["config"] = Redaction(stated, Path(manifest["config_folder"]["absolute"])).config
    for entry, spec in zip(manifest["datasets"], manifest["config"]["datasets"], strict=True):
        window = spec.get("split", {}).get("window")
        entry.update(
            seasons=[entry["season"]],
            past_regressors=[],
            categories={},
            weighted=False,
            value_name="",
            id_columns=[],
            attributes={},
            window=window if isinstance(window, int) else None,
            cutoffs=None,
            forecast_horizon=entry["gap"] + entry["horizon"],
            shared_end=False,
        )
