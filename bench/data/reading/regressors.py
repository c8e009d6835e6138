"""Known and past regressors: from a table's columns, through the grid, to a dataset's fields."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.core.arrays import Floats
from bench.core.dataset import Dataset
from bench.core.errors import plural
from bench.core.specs import DatasetSpec
from bench.data.reading.numbers import read_numbers
from bench.data.reading.table import Table


def read_regressors(table: Table, columns: Sequence[int], spec: DatasetSpec) -> Floats:
    """A row for each row of the table, and a column for each of these."""
    return np.column_stack([read_numbers(table, [at], spec, booleans=True)[0][0] for at in columns])


def split_regressors(dataset: Dataset, spec: DatasetSpec) -> Dataset:
    """The dataset with its past regressors, which the grid carried after the known, set apart."""
    if dataset.regressors is None:
        return dataset
    count, matrix, names = len(spec.regressors), dataset.regressors, dataset.regressor_names
    known, past = (np.ascontiguousarray(part) for part in np.hsplit(matrix, [count]))
    future = dataset.future if count else None
    notes = dataset.notes
    if unknown := int(np.isnan(matrix).sum()):
        notes += (f"{plural(unknown, 'missing regressor value')}: the last known one is used.",)
    return replace(
        dataset,
        regressors=known if known.size else None,
        regressor_names=names[:count],
        past_regressors=past if past.size else None,
        past_regressor_names=names[count:],
        future=future and replace(future, regressors=future.regressors[:, :count]),
        notes=notes,
    )
