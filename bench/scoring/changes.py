"""What differs between two runs' configs, data and software, from their run.json."""

import json
from collections.abc import Iterator
from typing import Any

from bench.core.text import listed

Plain = dict[str, Any]
SUMMARY_KEYS = ("series", "observations", "missing", "first", "last", "frequency", "season", "sum")


def what_changed(older: Plain, newer: Plain) -> list[str]:
    notes = [*_config(older, newer), *_data(older, newer)]
    if versions := _differences(older["versions"], newer["versions"]):
        notes.append(f"Versions changed: {versions}.")
    return notes or ["The config, the data and the versions are the same."]


def _config(older: Plain, newer: Plain) -> Iterator[str]:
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


def _data(older: Plain, newer: Plain) -> Iterator[str]:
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
