"""The commented config that `forebench init` writes for a data file."""

import os
from dataclasses import fields
from pathlib import Path
from textwrap import wrap

import numpy as np

from bench.core.dataset import Dataset, Folds
from bench.core.specs import DatasetSpec, SplitSpec
from bench.core.text import printable
from bench.data.load import load_dataset
from bench.data.reading import read_observations
from bench.data.reading.advice import as_yaml
from bench.data.reading.cells import is_id_name
from bench.data.reading.times import part_named
from bench.data.splits import make_folds
from bench.data.summary import describe

_COMMENT_COLUMN = 38
_COMMENTS = {
    "path": "a relative path starts from this file",
    "time": "a list joins several columns",
    "value": "what to forecast; a list gives a series for each",
    "id": "tells the series apart; a list is joined",
    "regressors": "known in advance. No other column reaches a model",
    "season": "periods in each cycle; 1 for none",
    "missing": "fill: a gap is unknown; zero: a gap is no sale",
    "nonnegative": "true: clip every forecast at zero; false: clip none",
    "limit": "only the first series, for a quick trial",
    "horizon": "periods to forecast from each origin",
    "origins": "1 is a plain holdout; `all` is as many as fit",
    "window": "expanding, or the length of a sliding window",
}
_MODELS = """
# With no list, the default roster runs. `forebench list models` shows the others.
# models:
#   - naive
#   - seasonal_naive
#   - ets
#   - auto_arima
#   - {name: log_airline, model: airline, transform: log}
#   - {name: theta, model: "statsforecast:AutoTheta"}

# metrics: [wape, bias]                 # the first one ranks; by default the data decides
# levels: [80, 95]                      # also score prediction intervals
"""


def starter_config(spec: DatasetSpec, config_folder: Path) -> str:
    """YAML that runs as it is, and says how the data was read."""
    dataset = load_dataset(spec)
    folds = make_folds(dataset, spec.split)
    about = [*describe(dataset).splitlines(), *dataset.notes, *folds.notes]
    lines = [f"# {printable(line)}" for sentence in about for line in wrap(sentence, 96)]
    lines += ["", "datasets:", f"  - name: {as_yaml(spec.name)}"]
    lines += _dataset_lines(spec, dataset, config_folder)
    lines += ["", "split:", *_split_lines(spec.split, folds)]
    return "\n".join(lines) + "\n" + _MODELS


def _dataset_lines(spec: DatasetSpec, dataset: Dataset, folder: Path) -> list[str]:
    given = _given(spec, "name", "frame", "split")
    for key in ("path", "test_path"):
        if path := getattr(spec, key):
            given[key] = _relative(path, folder)
    offered: dict[str, object] = {"missing": "zero", "nonnegative": False}
    if spec.path:
        found, _ = read_observations(spec.path, spec, "path")
        given = {"path": given["path"], **found.keys, **given}
        if spec.layout == "columns" and not spec.value:
            given.pop("value", None)  # So that columns added later are series too.
        spare = [name for name in found.unused if not (part_named(name) or is_id_name(name))]
        if spare and "value" in found.keys:
            offered = {"regressors": spare[:1], **offered}
    if len(dataset.ids) > 100:
        offered["limit"] = 100
    given["season"] = dataset.seasons
    lines = [_line(f"    {key}", value) for key, value in given.items()]
    return lines + [_line(f"    # {key}", offered[key]) for key in offered if key not in given]


def _split_lines(split: SplitSpec, folds: Folds) -> list[str]:
    given = {"horizon": folds.horizon, **_given(split)}
    most = int(np.bincount(folds.series).max())
    offered = {"origins": most, "window": "expanding"}
    lines = [_line(f"  {key}", value) for key, value in given.items()]
    return lines + [_line(f"  # {key}", offered[key]) for key in offered if key not in given]


def _given(spec: DatasetSpec | SplitSpec, *but: str) -> dict[str, object]:
    own = (field for field in fields(spec) if field.name not in ("where", *but))
    return {f.name: getattr(spec, f.name) for f in own if getattr(spec, f.name) != f.default}


def _relative(path: Path, folder: Path) -> str:
    """Relative where the two lie near each other, so that they can move together."""
    path, folder = path.resolve(), folder.resolve()
    near = any(path.is_relative_to(up) for up in [folder, *folder.parents[:-1]][:3])
    return (Path(os.path.relpath(path, folder)) if near else path).as_posix()


def _line(key: str, value: object) -> str:
    line, comment = f"{key}: {as_yaml(value)}", _COMMENTS.get(key.strip("# "))
    return f"{line:{_COMMENT_COLUMN}}  # {comment}" if comment else line
