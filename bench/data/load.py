"""From what a config says of a dataset to its series."""

from dataclasses import replace

import numpy as np

from bench.core.arrays import Floats
from bench.core.dataset import Dataset
from bench.core.errors import Location, suggest
from bench.core.specs import DatasetSpec
from bench.data.builtin import BUILTIN_DATASETS, load_builtin
from bench.data.trimming import within_range
from bench.data.wording import quoted


def load_dataset(spec: DatasetSpec) -> Dataset:
    """The built-in dataset, file or frame that `spec` describes, with its keys applied."""
    if built_in := spec.path is None and spec.frame is None:
        dataset = _builtin(spec)
    else:
        # Imported here, so that built-in datasets load without pandas.
        from bench.data.reading import read_dataset

        dataset = read_dataset(spec)
    dataset = _chosen(dataset, spec)
    if spec.holidays:
        from bench.data.holidays import with_holidays

        dataset = with_holidays(dataset, spec)
    # Benchmarks are not clipped unless asked, so that their scores match the published ones.
    benchmark = built_in or dataset.horizon is not None
    nonnegative = False if spec.nonnegative is None and benchmark else spec.nonnegative
    return replace(dataset, seasons=spec.seasons or dataset.seasons, nonnegative=nonnegative)


def load_forecast_column(spec: DatasetSpec, column: str, where: Location) -> Floats:
    """A forecast or NaN for each value of the dataset, from a column of its own table."""
    from bench.data.reading import read_forecast_column

    forecasts = _chosen(read_forecast_column(spec, column, where), spec).past_regressors
    assert forecasts is not None
    return forecasts[:, 0]


def _builtin(spec: DatasetSpec) -> Dataset:
    if spec.name not in BUILTIN_DATASETS:
        raise spec.where.at("name").error(
            f"unknown dataset {quoted(spec.name)}. {suggest(spec.name, BUILTIN_DATASETS)} "
            "For a file of your own, give its `path`."
        )
    for key in spec.file_keys:
        raise spec.where.at(key).error(
            f"`{key}` says how to read a file, and '{spec.name}' is built in. "
            f"Remove `{key}`, or give a `path`."
        )
    return within_range(load_builtin(spec.name), spec)


def _chosen(dataset: Dataset, spec: DatasetSpec) -> Dataset:
    """The part that `series` and `limit` keep, in the data's own order."""
    if not spec.series and not spec.limit:
        return dataset
    places = {name: place for place, name in enumerate(dataset.ids)}
    for index, name in enumerate(spec.series):
        if name not in places:
            raise spec.where.at("series", index).error(
                f"dataset '{spec.name}' has no series {quoted(name)}. {suggest(name, places)}"
            )
    kept = np.unique([places[name] for name in spec.series or places])[: spec.limit]
    if len(kept) == len(places):
        return dataset
    note = f"Kept {len(kept):,} of {len(places):,} series, as asked."
    return replace(dataset.take(kept), notes=(*dataset.notes, note))
