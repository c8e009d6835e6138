"""What two runs have in common and what differs: their configs, data, software and folds."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Ints, offsets_of, ranges
from bench.core.forecasts import Backtest
from bench.core.text import listed

Plain = Mapping[str, Any]
SUMMARY_KEYS = ("series", "observations", "missing", "first", "last", "frequency", "season", "sum")


def what_changed(older: Plain, newer: Plain) -> list[str]:
    """A sentence for each difference between two runs' run.json."""
    notes = [*_config_changes(older, newer), *_data_changes(older, newer)]
    if versions := _differences(older["versions"], newer["versions"]):
        notes.append(f"Versions changed: {versions}.")
    return notes or ["The config, the data and the versions are the same."]


def _config_changes(older: Plain, newer: Plain) -> Iterator[str]:
    old, new = older["config"], newer["config"]
    if settings := _differences(old, new, skip=("name", "datasets", "models")):
        yield f"Config changed: {settings}."
    for name, before, after in _in_both(old["datasets"], new["datasets"]):
        if keys := _differences(before, after):
            yield f"Config of dataset {name} changed: {keys}."
    recoded = []
    for name, before, after in _in_both(old["models"], new["models"]):
        if keys := _differences(before, after):
            yield f"Config of model {name} changed: {keys}."
        elif older["fingerprints"].get(name) != newer["fingerprints"].get(name):
            recoded.append(name)
    if recoded:
        yield f"The code behind {listed(recoded)} changed."


def _data_changes(older: Plain, newer: Plain) -> Iterator[str]:
    for name, before, after in _in_both(older["datasets"], newer["datasets"]):
        if before["hash"] != after["hash"]:
            old, new = (
                {key: entry["summary"][key] for key in SUMMARY_KEYS}
                | {"regressors": entry["regressors"]}
                for entry in (before, after)
            )
            yield f"The data of {name} changed: {_differences(old, new) or 'some cells differ'}."
        if before["split"] != after["split"]:
            yield f"The split of {name} changed: from {before['split']} to {after['split']}."


def _in_both(older: list[Plain], newer: list[Plain]) -> list[tuple[str, Plain, Plain]]:
    before = {entry["name"]: entry for entry in older}
    return [(new["name"], before[new["name"]], new) for new in newer if new["name"] in before]


def _differences(old: Plain, new: Plain, skip: tuple[str, ...] = ()) -> str:
    """'params.order [1, 1, 0] -> [2, 1, 0]; seed 0 -> 1'."""
    before, after = _flat(old), _flat(new)
    return "; ".join(
        f"{key} {before.get(key, 'unset')} -> {after.get(key, 'unset')}"
        for key in before | after
        if key not in skip and before.get(key) != after.get(key)
    )


def _flat(plain: Plain, prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in plain.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            flat[prefix + key] = text
    return flat


def matching_folds(older: Backtest, newer: Backtest) -> tuple[Ints, Ints]:
    """The folds with the same series, cutoff, training values and actuals in both runs.

    They are returned as positions in the older run and in the newer, in the newer's order.
    """
    pairs = _fold_keys(newer).merge(
        _fold_keys(older), on=["id", "cutoff", "length", "horizon", "gap"], suffixes=("", "_old")
    )
    before, after = pairs["fold_old"].to_numpy(), pairs["fold"].to_numpy()
    same = _same_values(older, newer, before, after) if len(pairs) else np.zeros(0, dtype=bool)
    return before[same], after[same]


def have_same_weights(older: Backtest, newer: Backtest, before: Ints, after: Ints) -> bool:
    """Whether both runs give each scored point of these pairs of folds the same `weight`."""
    old, new = older.dataset.weights, newer.dataset.weights
    if old is None or new is None:
        return old is new
    return np.array_equal(old[older.folds[before].test_rows], new[newer.folds[after].test_rows])


def _fold_keys(backtest: Backtest) -> pd.DataFrame:
    dataset, folds = backtest.dataset, backtest.folds
    return pd.DataFrame(
        {
            "fold": np.arange(len(folds)),
            "id": dataset.ids[folds.series],
            "cutoff": dataset.times.view(np.int64)[folds.end - 1],
            "length": folds.end - folds.start,
            "horizon": folds.horizon,
            "gap": folds.gap,
        }
    )


def _same_values(older: Backtest, newer: Backtest, before: Ints, after: Ints) -> Bools:
    """For each pair of folds, whether both runs had the same training values and actuals.

    A series' folds overlap, so its rows are compared once, and each fold then looks up how many
    of its own differ.
    """
    folds = newer.folds[after]
    shift = older.folds.end[before] - folds.end
    test_start = folds.end + folds.gap
    test_stop = test_start + folds.horizon
    # A stretch is the rows of consecutive folds of one series that lie equally shifted.
    opens = (np.diff(folds.series, prepend=-1) != 0) | (np.diff(shift, prepend=0) != 0)
    first_folds, stretch = np.flatnonzero(opens), np.cumsum(opens) - 1
    starts = np.minimum.reduceat(folds.start, first_folds)
    lengths = np.maximum.reduceat(test_stop, first_folds) - starts
    rows = ranges(starts, lengths)
    old_rows = rows + np.repeat(shift[first_folds], lengths)

    old, new = older.dataset.values[old_rows], newer.dataset.values[rows]
    differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
    old_times, new_times = (each.dataset.times.view(np.int64) for each in (older, newer))
    differs |= old_times[old_rows] != new_times[rows]
    running, offset = offsets_of(differs), (offsets_of(lengths)[:-1] - starts)[stretch]

    def same(first: Ints, stop: Ints) -> Bools:
        return np.asarray(running[first + offset] == running[stop + offset])

    return same(folds.start, folds.end) & same(test_start, test_stop)
