"""The columns that go beside the values: known regressors, past regressors and the weight.

They cross the grid as one matrix of numbers, in that order, and are then set apart. Text is a
category, and crosses as a code.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.core.dataset import Categories, Dataset
from bench.core.specs import DatasetSpec
from bench.core.text import plural
from bench.data.reading.cells import kind_of
from bench.data.reading.grid import MergeRule, Observations
from bench.data.reading.ids import read_ids
from bench.data.reading.numbers import is_boolean, read_numbers
from bench.data.reading.table import Table
from bench.data.wording import listed, quoted


def read_regressors(
    table: Table, columns: Sequence[int], spec: DatasetSpec, like: Dataset | None = None
) -> tuple[Floats, Categories]:
    """A column of numbers for each of these columns, and the labels of those that are text.

    With `like`, they are that dataset's regressors, and have its names and its kinds.
    """
    matrix, categories = np.empty((len(table.rows), len(columns))), {}
    for index, column in enumerate(columns):
        name = like.regressor_names[index] if like else table.names[column]
        if name in like.categories if like else _is_category(table, column, spec):
            matrix[:, index], categories[name] = _read_category(table, column, spec)
        else:
            matrix[:, index] = read_numbers(table, [column], spec, booleans=True)[0][0]
    return matrix, categories


def _is_category(table: Table, column: int, spec: DatasetSpec) -> bool:
    return table.kind(column) == "text" and not is_boolean(table.factorized(column)[1], spec)


def _read_category(table: Table, column: int, spec: DatasetSpec) -> tuple[Ints, tuple[str, ...]]:
    """A code for each row, and the labels in alphabetical order. An empty cell is 0, with label "".

    Where rows are merged the highest code wins, so a week with an event on one day has that event.
    """
    found = read_ids(table, [column])
    cells = [
        "" if kind_of(text) == "empty" or text in spec.na_values else text for text in found.ids
    ]
    labels = tuple(sorted({"", *cells}))
    return codes_among(cells, labels)[found.codes], labels


def codes_among(cells: Sequence[str], labels: Sequence[str]) -> Ints:
    places = {label: place for place, label in enumerate(labels)}
    return np.array([places[cell] for cell in cells])


def _read_weights(table: Table, column: int, spec: DatasetSpec) -> Floats:
    weights: Floats = read_numbers(table, [column], spec)[0][0]
    if (negative := weights < 0).any():
        why = f"the weight {weights[negative][0]:g} in {quoted(table.names[column])} is negative."
        raise table.error(f"{why} It is what one unit is worth.", int(negative.argmax()))
    return weights


def with_further_columns(
    found: Observations,
    table: Table,
    regressors: Sequence[int],
    weight: Sequence[int],
    spec: DatasetSpec,
) -> Observations:
    """The observations with these columns of the table. In a wide one, a row serves several."""
    if not regressors and not weight:
        return found
    matrix, categories = read_regressors(table, regressors, spec)
    rules = merge_rules(table.named(regressors), categories)
    for column in weight:
        matrix = np.column_stack((matrix, _read_weights(table, column, spec)))
        rules += ("weighted",)
    return replace(
        found,
        regressors=np.repeat(matrix, len(found.rows) // len(table.rows), axis=0),
        regressor_names=tuple(table.named([*regressors, *weight])),
        merge_by=rules,
        categories=categories,
    )


def merge_rules(names: Sequence[str], categories: Categories) -> tuple[MergeRule, ...]:
    return tuple("max" if name in categories else "mean" for name in names)


def joined_regressors(early: Observations, late: Observations) -> tuple[Floats | None, Categories]:
    """The further columns of two files, end to end, with one set of codes for both."""
    if early.regressors is None or late.regressors is None:
        return None, {}
    parts, categories = [early.regressors.copy(), late.regressors.copy()], {}
    for index, names in enumerate(zip(early.regressor_names, late.regressor_names, strict=True)):
        own = [each.categories.get(name) for each, name in zip((early, late), names, strict=True)]
        if not any(own):
            continue
        categories[names[0]] = tuple(sorted({label for each in own for label in each or ()}))
        for source, part, labels in zip((early, late), parts, own, strict=True):
            if labels is None and not np.isnan(part[:, index]).all():
                why = f"{quoted(names[0])} holds numbers here, and text in the other file."
                raise source.error([], why)
            codes = np.nan_to_num(part[:, index]).astype(np.int64)
            part[:, index] = codes_among(labels or ("",), categories[names[0]])[codes]
    return np.concatenate(parts), categories


def set_apart(dataset: Dataset, categories: Categories, spec: DatasetSpec) -> Dataset:
    """The dataset with the grid's one matrix divided among its own fields."""
    if dataset.regressors is None:
        return dataset
    dataset = _in_order_of_appearance(dataset, categories)
    assert dataset.regressors is not None
    known_end = len(spec.regressors)
    past_end = known_end + len(spec.past_regressors)
    known, past, weights = map(
        np.ascontiguousarray, np.hsplit(dataset.regressors, [known_end, past_end])
    )
    future = dataset.future if known_end else None
    notes = list(dataset.notes)
    if unknown := int(np.isnan(known).sum() + np.isnan(past).sum()):
        notes.append(
            f"{plural(unknown, 'missing regressor value')}: the last known one is used, or before "
            "there is one, the first in the training window."
        )
    return replace(
        dataset,
        regressors=known if known.size else None,
        regressor_names=dataset.regressor_names[:known_end],
        past_regressors=past if past.size else None,
        past_regressor_names=dataset.regressor_names[known_end:past_end],
        weights=_filled_weights(weights[:, 0], dataset, spec) if spec.weight else None,
        future=future and replace(future, regressors=future.regressors[:, :known_end]),
        notes=tuple(notes),
    )


def _in_order_of_appearance(dataset: Dataset, categories: Categories) -> Dataset:
    """The dataset with its categories numbered by when they first appear, in any series.

    So no code depends on a later value. A time with no row has no category.
    """
    if not categories or dataset.regressors is None:
        return dataset
    future, length = dataset.future, len(dataset.values)
    matrix = np.concatenate((dataset.regressors, *([future.regressors] if future else [])))
    times = np.concatenate((dataset.times, *([future.times] if future else []))).view(np.int64)
    # The rows that are only for forecasting come last, whatever their times.
    when = np.unique(times, return_inverse=True)[1] + len(times) * (np.arange(len(times)) >= length)
    ordered: dict[str, tuple[str, ...]] = {}
    for name, labels in categories.items():
        column = dataset.regressor_names.index(name)
        codes = np.nan_to_num(matrix[:, column]).astype(np.int64)
        first = np.full(len(labels), 2 * len(times))
        np.minimum.at(first, codes, when)
        first[0] = -1
        order = np.argsort(first, kind="stable")
        matrix[:, column] = np.argsort(order)[codes]
        ordered[name] = tuple(labels[code] for code in order if first[code] < 2 * len(times))
    return replace(
        dataset,
        regressors=matrix[:length],
        future=future and replace(future, regressors=matrix[length:]),
        categories=ordered,
    )


def _filled_weights(weights: Floats, dataset: Dataset, spec: DatasetSpec) -> Floats:
    """Each missing weight takes its series' last one before it, or else that series' first."""
    stated = np.flatnonzero(~np.isnan(weights))
    edges = np.searchsorted(stated, dataset.offsets)
    if len(lacking := dataset.ids[np.diff(edges) == 0]):
        raise spec.where.at("weight").error(
            f"series {listed(lacking)} of '{dataset.name}' have no {quoted(spec.weight)} at all, "
            "so their errors have no value. Give each one, or remove `weight`."
        )
    latest = np.searchsorted(stated, np.arange(len(weights)), side="right") - 1
    return weights[stated[np.maximum(latest, np.repeat(edges[:-1], dataset.lengths))]]
