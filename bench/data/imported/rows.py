"""Reading tables of forecasts, and placing their rows in a dataset by id and time.

Whatever its shape, a table is first made long: a row for each series, target time and, where the
file gives one, cutoff.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bench.core.arrays import Bools, Floats, Ints, Texts
from bench.core.calendar import ONE_DAY
from bench.core.contract import bounds_of
from bench.core.dataset import Dataset
from bench.core.specs import DatasetSpec
from bench.core.text import plural
from bench.data.matching import (
    find_id_columns,
    find_time_columns,
    is_dated_by_end,
    read_times_like,
    steps_ahead,
)
from bench.data.reading.advice import KeyNeededError, NoMatchError, SecondTableError
from bench.data.reading.cells import folded, is_id_name, period_of, words_of
from bench.data.reading.ids import read_ids, with_groups_filled_down
from bench.data.reading.layouts import period_columns
from bench.data.reading.numbers import read_numbers
from bench.data.reading.roles import is_index, keyed_columns, named_column
from bench.data.reading.sources import read_table
from bench.data.reading.table import Table
from bench.data.reading.time_formats import ParsedTimes
from bench.data.reading.times import is_time_name
from bench.data.wording import listed, quoted

_MADE_ON = re.compile(
    r"(.* )?(made|created|issued?|snapshot|as ?of|origin|vintage|version|cycle|run)( .*)?"
    r"|(forecast|fcst|plan) (date|time)"
)
_TARGET = re.compile(r"(.* )?(target|for|valid|delivery)( .*)?")
_FORECAST = re.compile(r"(.* )?(forecast|fcst|prediction|yhat|y hat)( (qty|quantity|units))?")
_NO_FORECAST = {"y", "actual", "actuals", "step", "h", "horizon", "lag", "lead", "fold", "index"}
_INTERVAL = re.compile(r"(?:(.+)[-_])?(lo|hi)[-_](\d\d?(?:\.\d+)?)")
_QUANTILE = re.compile(r"(?:(.+)[-_])?q(?:[-_l]?(0\.\d+)|-(\d\d?(?:\.\d+)?))")
_STEP = re.compile(r"(?i)(?:f|h|step) ?(\d+)")
_OWN_COLUMNS = ("unique_id", "ds", "model", "forecast")
"""The columns by which a file from `forebench forecast` is known."""
_FORECAST_NAME, _TIME_NAME, _ID_NAME = "forecast", "ds", "unique_id"
"""What the columns are called that a wide table gains when it is made long."""


@dataclass(frozen=True)
class ForecastSource:
    """Where an imported entry's forecasts are, and which column is which."""

    spec: DatasetSpec
    """The file or the frame with the keys that read it. `value` is the column of forecasts."""
    cutoff: str | None = None
    """The column of last training times."""
    made_on: str | None = None
    """The column of the dates on which the forecasts were made."""


@dataclass(frozen=True)
class ForecastRows:
    """The rows of a long table that hold a forecast, and where each falls in a dataset."""

    files: Texts
    """Each row's file, as messages name it."""
    numbers: Ints
    """Its number in that file."""
    ids: Texts
    series: Ints
    """Its series in the dataset, or -1."""
    position: Ints
    """The place of its target in that series, from 0. It may lie before or after the series."""
    on_calendar: Bools
    actuals: Floats
    """What the table itself gives as the target's actual, in a column `y`, or NaN."""
    points: Mapping[str, Floats]
    quantiles: Mapping[str, Mapping[float, Floats]]
    """For each column of points, the quantiles that came with it, by probability."""
    trained: Ints | None = None
    """How many of the series' values were known to it, if the table says."""
    made: Ints | None = None
    """When it was made, as a number that orders the snapshots of one period."""
    notes: tuple[str, ...] = ()
    names_models: bool = False
    """Whether the columns are named for the models that made them, as Nixtla's are."""
    is_own: bool = False
    """Whether `forebench forecast` wrote the table."""


def read_rows(source: ForecastSource, dataset: Dataset, own: DatasetSpec) -> list[ForecastRows]:
    """The rows of each table in the source, for this dataset, which `own` describes."""
    return [
        _place_rows(table, source, dataset, own)
        for spec in _each_file(source.spec)
        for table in _tables(spec)
    ]


def _place_rows(
    table: Table, source: ForecastSource, dataset: Dataset, own: DatasetSpec
) -> ForecastRows:
    spec = source.spec
    table = _rows_of_dataset(with_groups_filled_down(table), dataset)
    steps = _step_columns(table)
    table, spec = _as_long(table, steps, dataset, spec)
    spec = replace(spec, time_format=spec.time_format or own.time_format)

    made, is_cutoff = _made_column(table, replace(source, spec=spec), dataset)
    free = [at for at in range(len(table.names)) if at != made]
    time = keyed_columns(table, spec, "time") or find_time_columns(table, free, own)
    if not time:
        raise table.error(
            f"none of the columns {listed(table.names)} holds times, and forecasts are matched by "
            "id and time. Set `time`."
        )
    free = [at for at in free if at not in time]
    series, ids, id_columns = _series_of_rows(table, free, dataset, spec)
    free = [at for at in free if at not in id_columns]
    points, quantiles = _read_forecasts(table, free, dataset, spec, own)

    given = np.flatnonzero(np.any([~np.isnan(column) for column in points.values()], axis=0))
    if not len(given):
        raise NoMatchError(f"{table.label} has no forecast to score. Every cell is empty.")
    table, series, notes = table.take(given), series[given], table.notes
    trained = made_at = None
    if steps:
        trained = dataset.lengths[series] - _published_horizon(table, len(steps), dataset, own)
        position, exact = trained + table.columns[time[0]].to_numpy() - 1, np.ones(len(given), bool)
    else:
        position, exact, spec = _targets(table, time, series, dataset, spec)
        if made is not None:
            trained, made_at = _cutoffs(table, made, is_cutoff, series, position, dataset, spec)
            notes += () if is_cutoff else (_made_on_note(table.names[made]),)
    actuals = np.full(len(given), np.nan)
    if "y" not in map(folded, points) and (column := table.find("y")[:1]):
        actuals = read_numbers(table, column, spec)[0][0]
    return ForecastRows(
        files=np.array([table.label], object).repeat(len(given)),
        numbers=table.rows,
        ids=ids[given],
        series=series,
        position=position,
        on_calendar=exact,
        actuals=actuals,
        points={name: column[given] for name, column in points.items()},
        quantiles={name: {p: q[given] for p, q in qs.items()} for name, qs in quantiles.items()},
        trained=trained,
        made=made_at,
        notes=notes,
        names_models=not spec.value and _is_nixtla(table),
        is_own=all(map(table.find, _OWN_COLUMNS)),
    )


# The tables, and their shape


def _each_file(spec: DatasetSpec) -> list[DatasetSpec]:
    """The keys for each file that a name such as erp_*.csv matches, or else the keys as given."""
    if spec.path is None or "*" not in spec.path.name or spec.path.exists():
        return [spec]
    # Spreadsheets keep a lock file such as ~$erp.xlsx beside one that is open.
    paths = sorted(p for p in spec.path.parent.glob(spec.path.name) if p.name[0] not in ".~")
    return [replace(spec, path=path) for path in paths] or [spec]


def _tables(spec: DatasetSpec) -> Iterator[Table]:
    """The file's table, or each of several that were pasted below each other with their headers.

    A table under a title of its own may hold anything, so it is refused. In a workbook such as
    ours, the forecasts are on the first sheet, 'Forecast'.
    """
    source, is_first = spec.frame if spec.path is None else spec.path, True

    def read(**keys: Any) -> Table:
        table = read_table(source, replace(spec, **keys), "path")
        # The rows above a later table were read already, so they are not noted as skipped.
        return table if is_first else replace(table, notes=())

    while True:
        try:
            yield read()
            return
        except SecondTableError as error:
            if spec.last_row or error.header != error.row:
                raise
            yield read(**error.example)
            spec, is_first = replace(spec, header=(error.row,)), False
        except KeyNeededError as error:
            if error.example != {"sheet": "Forecast"}:
                raise
            spec = replace(spec, **error.example)


def _rows_of_dataset(table: Table, dataset: Dataset) -> Table:
    """The rows for this dataset, where a column `dataset` divides the table among several."""
    column = table.find("dataset")[:1]
    if not column or table.names[column[0]] in dataset.id_columns:
        return table
    names = read_ids(table, column)
    if len(names.ids) == 1:
        return table
    if dataset.name not in names.ids:
        raise NoMatchError(
            f"{table.label} has forecasts for the datasets {listed(names.ids)}, and none for "
            f"'{dataset.name}'. Give the dataset one of those names."
        )
    return table.take(np.flatnonzero(names.ids[names.codes] == dataset.name))


def _step_columns(table: Table) -> dict[int, int]:
    """The step of each column, in a competition's submission with columns F1, F2 and so on."""
    found = ((at, _STEP.fullmatch(name)) for at, name in enumerate(table.names))
    steps = {at: int(match[1]) for at, match in found if match}
    counts_up = sorted(steps.values()) == list(range(1, len(steps) + 1))
    return steps if counts_up and len(table.names) - len(steps) <= 1 else {}


def _as_long(
    table: Table, steps: Mapping[int, int], dataset: Dataset, spec: DatasetSpec
) -> tuple[Table, DatasetSpec]:
    """The table with its columns for each step, time or series stacked, and keys that name them."""
    if spec.value:
        return table, spec
    heads: Mapping[int, object] = steps or period_columns(table, spec)
    if heads:
        name, spec = _TIME_NAME, replace(spec, time=(_TIME_NAME,))
    else:
        ids = set(dataset.ids) if len(dataset.ids) > 1 else set()
        heads = {at: name for at, name in enumerate(table.names) if name in ids}
        if not heads:
            return table, spec
        name, spec = _ID_NAME, replace(spec, id=(_ID_NAME,))
    values, notes = read_numbers(table, list(heads), spec)
    others = [at for at in range(len(table.names)) if at not in heads]
    height = len(table.rows)
    long = table.take(np.repeat(np.arange(height), len(heads)), others)
    stacked = pa.array(list(heads.values())).take(np.tile(np.arange(len(heads)), height))
    return replace(
        long,
        names=(*long.names, name, _FORECAST_NAME),
        columns=(*long.columns, stacked, pa.array(values.T.ravel())),
        notes=(*table.notes, *notes),
    ), replace(spec, value=(_FORECAST_NAME,))


# Which column is which


def _made_column(table: Table, source: ForecastSource, dataset: Dataset) -> tuple[int | None, bool]:
    """The column that dates the forecasts themselves, and whether it holds their cutoffs."""
    for key, name in (("cutoff", source.cutoff), ("made_on", source.made_on)):
        if name:
            return named_column(table, name, source.spec.where.at(key), key), key == "cutoff"
    if cutoff := table.find("cutoff"):
        return cutoff[0], True
    time = keyed_columns(table, source.spec, "time")
    names = {at: words_of(name) for at, name in enumerate(table.names) if at not in time}
    dates = [at for at in names if _holds_times(table, at, dataset) and not is_id_name(names[at])]
    if len(dates) + bool(time) < 2:
        return None, False
    made = [at for at in dates if _MADE_ON.fullmatch(names[at])]
    if not made and not time:
        made = [at for at in dates if not _TARGET.fullmatch(names[at])]
        made = made if len(made) == 1 else [at for at in made if not is_time_name(names[at])]
    if len(made) == 1 or time:
        return (made[0] if made else None), False
    raise table.error(
        f"the columns {listed(table.named(dates))} hold times. Set `time` to the one that is "
        "forecast, and `made_on` to the date on which each forecast was made, if one is that."
    )


def _holds_times(table: Table, column: int, dataset: Dataset) -> bool:
    """Whether the column has dates, or has numbers such as 202401 under a name for a time."""
    if table.kind(column) != "number":
        return table.kind(column) == "date"
    name = words_of(table.names[column])
    if not dataset.calendar.dated:
        return bool(is_time_name(name) or _MADE_ON.fullmatch(name))
    periods = all(len(period_of(cell, True) or "") > 4 for cell in table.sample(column))
    return periods and bool(is_time_name(name) or _MADE_ON.fullmatch(name))


def _series_of_rows(
    table: Table, free: Sequence[int], dataset: Dataset, spec: DatasetSpec
) -> tuple[Ints, Texts, Sequence[int]]:
    """Each row's series in the dataset or -1, each row's own id, and the columns of the ids."""
    places = {name: place for place, name in enumerate(dataset.ids)}
    columns = keyed_columns(table, spec, "id")
    if not spec.id:
        own = table.find(_ID_NAME) if _ID_NAME not in dataset.id_columns else []
        columns = tuple(own or find_id_columns(table, free, dataset, places.keys()))
    height = len(table.rows)
    if not columns:
        if len(dataset.ids) > 1:
            raise NoMatchError(
                f"{table.label}: none of the columns {listed(table.names)} names the series of "
                f"'{dataset.name}', such as {listed(dataset.ids, 2)}. Set `id`."
            )
        return np.zeros(height, np.int64), dataset.ids.repeat(height), columns
    found = read_ids(table, columns)
    # Our own CSV puts an apostrophe before an id that a spreadsheet would take for a formula.
    series = [places.get(name, places.get(name.removeprefix("'"), -1)) for name in found.ids]
    if len(dataset.ids) == len(found.ids) == 1 and not dataset.id_columns:
        series = [0]  # A lone series has no id of its own to disagree with.
    return np.array(series)[found.codes], found.ids[found.codes], columns


def _read_forecasts(
    table: Table, free: Sequence[int], dataset: Dataset, spec: DatasetSpec, own: DatasetSpec
) -> tuple[dict[str, Floats], dict[str, dict[float, Floats]]]:
    """Each column of point forecasts by its name, and for each its quantiles by probability."""
    bounds = {at: found for at in free if (found := _quantile_named(table.names[at]))}
    others = [at for at in free if at not in bounds]
    columns = keyed_columns(table, spec, "value") or _forecast_columns(table, others, dataset, own)
    numbers = dict(
        zip((*columns, *bounds), read_numbers(table, (*columns, *bounds), spec)[0], strict=True)
    )
    points = {table.names[at]: numbers[at] for at in columns}
    quantiles = {
        name: {p: numbers[at] for at, (model, p) in bounds.items() if (model or name) == name}
        for name in points
    }
    return points, quantiles


def _quantile_named(name: str) -> tuple[str | None, float] | None:
    """The model, if any, and the probability in a name such as 'AutoETS-lo-80' or 'q-0.95'."""
    if match := _INTERVAL.fullmatch(name):
        return match[1], bounds_of(float(match[3]))[match[2] == "hi"]
    if match := _QUANTILE.fullmatch(name):
        return match[1], round(float(match[2]) if match[2] else float(match[3]) / 100, 12)
    return None


def _is_nixtla(table: Table) -> bool:
    """Whether the table has Nixtla's keys, and so a column for each model."""
    keyed = table.find(_ID_NAME) and table.find(_TIME_NAME)
    return bool(keyed) and not table.find("model") and not table.find(_FORECAST_NAME)


def _forecast_columns(
    table: Table, free: Sequence[int], dataset: Dataset, own: DatasetSpec
) -> list[int]:
    """Every model's column in a table with Nixtla's names, and otherwise the one with forecasts."""
    described = {*dataset.attributes, *dataset.id_columns}
    numeric = [at for at in free if table.kind(at) == "number" and not is_index(table, at)]
    numeric = [at for at in numeric if table.names[at] not in described]
    data = {dataset.value_name, *dataset.regressor_names, *dataset.past_regressor_names, own.weight}
    data_names = _NO_FORECAST | {folded(name) for name in data if name}
    models = [at for at in numeric if folded(table.names[at]) not in data_names]
    if models and (_is_nixtla(table) or len(models) == 1):
        return models
    named = [at for at in models if _FORECAST.fullmatch(words_of(table.names[at]))]
    if len(named) == 1:
        return named
    if len(numeric) == 1 and not table.find("cutoff"):
        return numeric  # A plan may well name its forecasts as the data names its values.
    if not models:
        raise table.error(f"none of the columns {listed(table.names)} holds forecasts.")
    raise table.error(
        f"the columns {listed(table.named(models))} all hold numbers. Set `column` to the one "
        "with the forecasts."
    )


# Targets and cutoffs


def _targets(
    table: Table, columns: Sequence[int], series: Ints, dataset: Dataset, spec: DatasetSpec
) -> tuple[Ints, Bools, DatasetSpec]:
    """Each target's place in its series, whether it is exactly on one, and keys with its format."""

    def fit(steps: Ints, exact: Bools) -> float:
        # The right reading gives each time a step of its own, with none left out between them.
        return len(np.unique(steps[exact])) / max(int(np.ptp(steps)) + 1, len(steps))

    times = read_times_like(table, columns, dataset, spec, fit)
    _check_dated(table, times.codes < 0, columns[0])
    distinct = np.unique(times.codes)
    periods, _ = steps_ahead(dataset, 0 * distinct, times.parsed, distinct)
    if len(distinct) > 2 * len(np.unique(periods)):
        raise other_frequency_error(table.label, dataset)
    steps, exact = steps_ahead(dataset, series, times.parsed, times.codes)
    if times.parsed.description and times.parsed.time_format:
        spec = replace(spec, time_format=times.parsed.time_format)
    return dataset.lengths[series] - 1 + steps, exact, spec


def other_frequency_error(label: str, dataset: Dataset) -> NoMatchError:
    (example,) = dataset.calendar.labels(dataset.times[-1:])
    return NoMatchError(
        f"{label}: its times do not go by the periods of '{dataset.name}', which are "
        f"{dataset.calendar.name} and dated like {example}. Give one forecast for each."
    )


def _check_dated(table: Table, undated: Bools, column: int) -> None:
    if undated.any():
        why = f"this forecast has no {quoted(table.names[column])}. Fill it in, or remove the row."
        raise table.error(why, int(undated.argmax()))


def _published_horizon(table: Table, steps: int, dataset: Dataset, own: DatasetSpec) -> int:
    """How many of each series' last values a submission with no times forecasts."""
    if horizon := dataset.horizon or (steps if own.split.horizon == steps else None):
        return horizon
    raise NoMatchError(
        f"{table.label} has {plural(steps, 'step')} for each series and no times, so it needs the "
        f"published split. Give dataset '{dataset.name}' its `test_path`. If its series already "
        f"end with those values, set `horizon: {steps}` and `origins: 1`."
    )


def _cutoffs(
    table: Table,
    column: int,
    is_cutoff: bool,
    series: Ints,
    position: Ints,
    dataset: Dataset,
    spec: DatasetSpec,
) -> tuple[Ints, Ints | None]:
    """`ForecastRows.trained` and `made`, from a column of cutoffs or of dates of making."""
    times, matched = read_times_like(table, [column], dataset, spec), series >= 0
    _check_dated(table, matched & (times.codes < 0), column)
    codes = np.maximum(times.codes, 0)
    steps, ended = _periods_holding(dataset, series, times.parsed, codes)
    period = dataset.lengths[series] - 1 + steps
    if is_cutoff:
        trained, made = period + 1, None
    else:
        # A period that a snapshot of its last day still forecasts had not ended for the planner.
        ended &= not (matched & ended & (position == period)).any()
        trained, made = period + ended, times.parsed.exact.astype(np.int64)[codes]
    if (late := matched & (position < trained)).any():
        row = int(late.argmax())
        cell = quoted(table.columns[column][row].as_py())
        relation = "is not before" if is_cutoff else "is after"
        raise table.error(
            f"the {quoted(table.names[column])} {cell} {relation} the time that this row "
            "forecasts, so it is no forecast. Remove such rows.",
            row,
        )
    return trained, made


def _periods_holding(
    dataset: Dataset, series: Ints, parsed: ParsedTimes, codes: Ints
) -> tuple[Ints, Bools]:
    """The period that holds each time, in steps after its series' end, and whether it ends then."""
    calendar = dataset.calendar
    steps, exact = steps_ahead(dataset, series, parsed, codes)
    if not calendar.dated or calendar.within_day or calendar.by_day:
        return steps, exact  # A day off counts as the start of the next working day.
    if is_dated_by_end(calendar, dataset.times) and (calendar.unit == "week" or calendar.retail):
        return steps + ~exact, exact
    next_day = ParsedTimes(parsed.local + ONE_DAY)
    return steps, steps_ahead(dataset, series, next_day, codes)[0] > steps


def _made_on_note(name: str) -> str:
    return (
        f"{quoted(name)} is read as the date on which each forecast was made, so the other models "
        "train on the periods that had ended by then. If it is the last period with an actual, "
        f"set `cutoff: {name}` in `params`."
    )
