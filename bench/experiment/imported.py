"""Roster entries with `model: imported`, whose forecasts were made elsewhere.

They are read with the data, and join each block of fitted forecasts before the combinations do.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bench.config.schema import validate
from bench.core.arrays import Ints
from bench.core.contract import all_quantiles
from bench.core.dataset import Dataset, Folds
from bench.core.errors import InputError, suggest
from bench.core.forecasts import Block, Forecasts, Status, block_spans
from bench.core.keys import stated_keys
from bench.core.specs import IMPORTED, Config, DatasetSpec, ModelSpec, imported_name, is_imported
from bench.core.text import plural
from bench.data.load import load_forecast_column
from bench.data.splits import make_folds

if TYPE_CHECKING:
    from bench.data.imported.forecasts import ImportedForecasts
    from bench.data.imported.rows import ForecastSource

_OWN_PARAMS = ("column", "cutoff", "made_on")
_READING_PARAMS = (
    *("path", "frame", "id", "time", "time_format", "decimal", "separator", "encoding"),
    *("sheet", "header", "last_row", "na_values"),
)
"""The dataset keys that also say how to read a table of forecasts."""


@dataclass(frozen=True)
class ImportedEntry:
    """One column of forecasts, as an entry of the roster."""

    name: str
    column: str
    by_dataset: Mapping[str, "ImportedForecasts"]
    """What its table holds for each dataset that it matches."""

    def forecasts(
        self, dataset: Dataset, folds: Folds, which: Ints, probabilities: tuple[float, ...]
    ) -> Forecasts:
        """Its forecasts of these folds. A fold fails if it lacks one that has an actual."""
        result = Forecasts.empty(which, folds.horizon, probabilities, Status.OK)
        everyone = np.arange(len(which))
        table = self.by_dataset.get(dataset.name)
        if table is None or self.column not in table.points:
            result.fail(everyone, Status.NOT_APPLICABLE, "has no forecasts of this dataset")
            return result
        own = folds[which]
        rows = table.rows_for(own.test_rows, own.end[:, None])
        result.point[:] = np.where(rows < 0, np.nan, table.points[self.column][rows])
        given = table.quantiles.get(self.column, {})
        if wanted := [p for p in probabilities if p in given]:
            quantiles = np.where(rows < 0, np.nan, [given[p][rows] for p in wanted])
            whole = ~np.isnan(quantiles).any(axis=0)
            quantiles[:, whole] = np.sort(quantiles[:, whole], axis=0)
            result.quantiles[:, list(map(probabilities.index, wanted))] = quantiles.swapaxes(0, 1)
        floors = dataset.floors(own.start, own.end)
        np.maximum(result.point, floors[:, None], out=result.point)
        np.maximum(result.quantiles, floors[:, None, None], out=result.quantiles)
        result.spec[:] = IMPORTED if table.end is not None else f"{IMPORTED}, lead time unknown"
        lacking = (np.isnan(result.point) & ~np.isnan(dataset.values[own.test_rows])).any(axis=1)
        why = (
            f"{table.label} lacks a forecast that this fold needs. With no key of `split`, such as "
            "`origins`, the first imported entry sets folds that suit it"
        )
        result.fail(np.flatnonzero(lacking), Status.ERROR, why)
        return result


def import_entries(
    config: Config, datasets: Sequence[Dataset]
) -> tuple[Config, tuple[ImportedEntry, ...]]:
    """The imported entries, and the config with an entry for each model in their tables."""
    taken = {spec.name for spec in config.models}
    specs, entries, baseline = list[ModelSpec](), [], config.baseline
    for spec in config.models:
        if not is_imported(spec):
            specs.append(spec)
            continue
        tables = _read_for_each(spec, config.datasets, datasets)
        columns = list(dict.fromkeys(name for table in tables.values() for name in table.points))
        unnamed = spec.name in (IMPORTED, imported_name(spec.params.get("path")))
        by_model = spec.where.path == ("forecasts",) and any(
            t.names_models for t in tables.values()
        )
        if len(columns) == 1 and not by_model:
            specs.append(spec)
            entries.append(ImportedEntry(spec.name, columns[0], tables))
            continue
        # An entry that the user named keeps that name in front of each model's.
        for column in columns:
            name = column if unnamed and column not in taken else f"{spec.name}_{column}"
            if name in taken:
                raise spec.where.error(f"two models are named '{name}'. Give each its own `name`.")
            taken.add(name)
            specs.append(replace(spec, name=name, params=spec.params | {"column": column}))
            entries.append(ImportedEntry(name, column, tables))
            baseline = name if baseline == spec.name else baseline
    return replace(config, models=tuple(specs), baseline=baseline), tuple(entries)


def _read_for_each(
    spec: ModelSpec, dataset_specs: Sequence[DatasetSpec], datasets: Sequence[Dataset]
) -> dict[str, "ImportedForecasts"]:
    """The entry's forecasts of each dataset that they match. They must match at least one."""
    # Imported here, so that a run with no such entry does not load the reader.
    from bench.data.imported.forecasts import from_own_column, read_imported
    from bench.data.reading.advice import NoMatchError

    source, tables, refusals = _source(spec), {}, list[InputError]()
    in_own_file = source.spec.path is None and source.spec.frame is None
    for own, dataset in zip(dataset_specs, datasets, strict=True):
        try:
            if in_own_file:
                (column,) = source.spec.value
                values = load_forecast_column(own, column, spec.where.at("params", "column"))
                tables[dataset.name] = from_own_column(column, values, dataset)
            else:
                tables[dataset.name] = read_imported(source, dataset, own)
        except NoMatchError as error:
            refusals.append(error)
    if not tables:
        raise InputError(str(refusals[0]))
    return tables


def _source(spec: ModelSpec) -> "ForecastSource":
    """The entry's `params`, checked."""
    from bench.data.imported.rows import ForecastSource

    for key in stated_keys(spec).keys() - {"name", "model", "params"}:
        raise spec.where.at(key).error(f"imported forecasts are not fitted, so take no `{key}`.")
    where, known = spec.where.at("params"), (*_OWN_PARAMS, *_READING_PARAMS)
    params = {key: value for key, value in spec.params.items() if value is not None}
    for key in params.keys() - known:
        raise where.at(key).error(
            f"`imported` has no parameter '{key}'. {suggest(str(key), known)}"
        )
    names = {key: params.pop(key) for key in _OWN_PARAMS if key in params}
    for key, name in names.items():
        if not isinstance(name, str | int):
            raise where.at(key).error(f"`{key}` must be the name of one column, not {name!r}.")
    for pair in ({"path", "frame"}, {"cutoff", "made_on"}):
        if pair <= {*params, *names}:
            raise where.error(f"give `{min(pair)}` or `{max(pair)}`, not both.")
    if params.keys().isdisjoint({"path", "frame"}) and (params or names.keys() != {"column"}):
        raise where.error(
            "`imported` needs the `path` of a file of forecasts, or else only the `column` of the "
            "dataset's own file that holds them: `params: {path: erp.csv}`."
        )
    keys = validate(DatasetSpec, params, where)
    if "path" in keys:
        keys["path"] = spec.base / Path(keys["path"]).expanduser()
    texts = {key: str(name) for key, name in names.items()}
    value = (texts.pop("column"),) if "column" in texts else ()
    return ForecastSource(DatasetSpec(spec.name, value=value, where=where, **keys), **texts)


def with_imported(
    fitted: Iterable[tuple[int, Block]] | None,
    entries: Sequence[ImportedEntry],
    splits: Sequence[tuple[Dataset, Folds]],
    probabilities: tuple[float, ...],
) -> Iterator[tuple[int, Block]]:
    """The runner's blocks, each with its dataset's index, and with the imported forecasts added.

    `fitted` is None where no model is fitted, and the blocks are then cut here.
    """

    def imported(index: int, which: Ints) -> dict[str, Forecasts]:
        return {e.name: e.forecasts(*splits[index], which, probabilities) for e in entries}

    for index, block in fitted or ():
        yield index, {**block, **imported(index, next(iter(block.values())).fold)}
    for index, (_, folds) in enumerate(splits if fitted is None else ()):
        for span in block_spans(folds, len(entries), len(probabilities)):
            yield index, imported(index, np.arange(span.start, span.stop))


def folds_with_imports(
    dataset: Dataset, spec: DatasetSpec, entries: Sequence[ImportedEntry], config: Config
) -> Folds:
    """The dataset's folds, with notes on the imported forecasts of it.

    With no split stated, the first table that has cutoffs sets them, or else the first table.
    """
    tables: dict[int, tuple[ImportedForecasts, list[str]]] = {}
    for entry in entries:
        if table := entry.by_dataset.get(dataset.name):
            tables.setdefault(id(table), (table, []))[1].append(entry.name)
    if tables and not stated_keys(spec.split):
        from bench.data.imported.folds import folds_of

        leading, _ = min(tables.values(), key=lambda each: each[0].end is None)
        folds = folds_of(leading, dataset, spec.split)
    else:
        folds = make_folds(dataset, spec.split)
    notes = [
        note for table, names in tables.values() for note in _notes(table, names, folds, config)
    ]
    return replace(folds, notes=(*folds.notes, *notes))


def _notes(table: "ImportedForecasts", names: list[str], folds: Folds, config: Config) -> list[str]:
    from bench.data.imported.forecasts import counted

    notes = list(table.notes)
    if table.end is None:
        steps = f"{folds.gap + 1} to {folds.steps} steps" if folds.horizon > 1 else ""
        notes.append(
            f"The lead time of {', '.join(names)} is unknown, since {table.label} does not say "
            f"when each forecast was made. The other models forecast "
            f"{steps or plural(folds.steps, 'step')} ahead. Set `horizon` and `gap` to match it."
        )
    rows = table.rows_for(folds.test_rows, folds.end[:, None])
    scored, others = len(np.unique(rows[rows >= 0])), dict(table.left_out)
    if scored < len(table.target):
        others["in no fold"] = len(table.target) - scored
    if not scored:
        notes.append(
            f"{table.label}: none of its forecasts lies in a fold. To let them set the folds, give "
            "no key of `split`, and no other imported forecasts. To join several exports of one "
            "forecast, name them with a pattern in quotes, such as 'erp_*.csv'."
        )
    elif others:
        whole = plural(scored + sum(others.values()), "forecast")
        notes.append(f"{table.label}: scored {scored:,} of {whole}. The rest: {counted(others)}.")
    given = {p for quantiles in table.quantiles.values() for p in quantiles}
    if given and given.isdisjoint(all_quantiles(config.levels, config.quantiles)):
        notes.append(
            f"{table.label} has intervals or quantiles too. To score them, set `levels` or "
            f"`quantiles`; it has the quantiles {', '.join(f'{p:g}' for p in sorted(given))}."
        )
    return notes
