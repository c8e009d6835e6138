"""Reading forecasts that were made elsewhere, and matching them to a dataset by id and time.

Whatever its shape, a table of forecasts is first made long: a row for each series, target time
and, where the file gives one, cutoff.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from bench.core.arrays import Bools, Floats, Ints, Texts
from bench.core.calendar import ONE_DAY
from bench.core.contract import bounds_of
from bench.core.dataset import Dataset
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.core.text import plural
from bench.data.matching import (
    find_id_columns,
    find_time_columns,
    is_dated_by_end,
    read_times_like,
    steps_ahead,
)
from bench.data.reading.advice import KeyNeededError, NoMatchError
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
class ImportedForecasts:
    """The forecasts of one table that fall on a dataset's rows, sorted by `end` and `target`."""

    label: str
    target: Ints
    """The position in the dataset's arrays of the value that each row forecasts."""
    end: Ints | None
    """The position after the last value that was known to it. None if the table does not say."""
    points: Mapping[str, Floats]
    """Each column of forecasts, by its name. NaN is no forecast."""
    quantiles: Mapping[str, Mapping[float, Floats]] = field(default_factory=dict)
    """For each of those columns, the quantiles that came with it, by probability."""
    notes: tuple[str, ...] = ()
    names_models: bool = False
    """Whether its columns are named for the models that made them, as Nixtla's are."""

    def rows_for(self, target: Ints, end: Ints) -> Ints:
        """The row that forecasts each target from its cutoff, or -1. The arguments broadcast."""
        own, wanted = self.target, target
        if self.end is not None:
            size = max(own.max(), wanted.max(initial=0)) + 1
            own, wanted = self.end * size + own, end * size + wanted
        rows = np.minimum(np.searchsorted(own, wanted), len(own) - 1)
        return np.where(own[rows] == wanted, rows, -1)


def from_own_column(name: str, values: Floats, dataset: Dataset) -> ImportedForecasts:
    """The forecasts in a column of the dataset's own file, given as one for each of its values."""
    target = np.flatnonzero(~np.isnan(values))
    if not len(target):
        raise NoMatchError(f"column {quoted(name)} has no forecast of a value of '{dataset.name}'.")
    return ImportedForecasts(f"column {quoted(name)}", target, None, {name: values[target]})


@dataclass(frozen=True)
class _ForecastRows:
    """Where each row of a long table of forecasts falls in a dataset."""

    table: Table
    given: Bools
    """Whether the row has a forecast at all."""
    ids: Texts
    series: Ints
    """Its series in the dataset, or -1."""
    position: Ints
    """The place of its target in that series, from 0. It may lie before or after the series."""
    on_calendar: Bools
    trained: Ints | None = None
    """How many of the series' values were known to it, if the table says."""
    made: Ints | None = None
    """When it was made, as a number that orders the snapshots of one period."""

    @property
    def counted(self) -> Bools:
        return self.given & (self.series >= 0)


def read_imported(source: ForecastSource, dataset: Dataset, own: DatasetSpec) -> ImportedForecasts:
    """The forecasts that a file or a frame has for this dataset, which `own` describes."""
    spec = source.spec
    table = _rows_of_dataset(with_groups_filled_down(_read_source(spec)), dataset)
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

    given = np.any([~np.isnan(column) for column in points.values()], axis=0)
    placed = _ForecastRows(table, given, ids, series, np.zeros_like(series), np.ones_like(given))
    notes = list(table.notes)
    if steps:
        trained = dataset.lengths[series] - _published_horizon(table, len(steps), dataset, own)
        position = trained + table.columns[time[0]].to_numpy() - 1
        placed = replace(placed, position=position, trained=trained)
    else:
        placed, spec = _with_targets(placed, time, dataset, spec)
        if made is not None:
            placed = _with_cutoffs(placed, made, is_cutoff, dataset, spec)
            notes += [] if is_cutoff else [_made_on_note(table.names[made])]
        elif all(map(table.find, _OWN_COLUMNS)):
            placed = _from_one_origin(placed, dataset)

    rows, unmatched = _matching_rows(placed, dataset)
    if not len(rows):
        why = unmatched or "Every cell is empty."
        if (series < 0).all():
            why += f" The data's series have ids such as {listed(dataset.ids, 2)}."
        raise NoMatchError(f"{table.label} has no forecast to score on '{dataset.name}'. {why}")
    start = dataset.offsets[series[rows]]
    target = start + placed.position[rows]
    notes += [unmatched, _compare_actuals(table, rows, dataset.values[target], points, spec)]
    return ImportedForecasts(
        table.label,
        target,
        None if placed.trained is None else start + placed.trained[rows],
        {name: column[rows] for name, column in points.items()},
        {name: {p: q[rows] for p, q in each.items()} for name, each in quantiles.items()},
        tuple(f"{table.label}: {note}" for note in notes if note),
        names_models=not spec.value and _is_nixtla(table),
    )


# The shape of the table


def _read_source(spec: DatasetSpec) -> Table:
    """The table of forecasts. In a workbook such as ours, that is the first sheet, 'Forecast'."""
    source = spec.frame if spec.path is None else spec.path
    try:
        return read_table(source, spec, "path")
    except KeyNeededError as error:
        if error.example != {"sheet": "Forecast"}:
            raise
        return read_table(source, replace(spec, **error.example), "path")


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


def _with_targets(
    placed: _ForecastRows, columns: Sequence[int], dataset: Dataset, spec: DatasetSpec
) -> tuple[_ForecastRows, DatasetSpec]:
    """The rows with the place of each target, and keys with the format in which it was written."""

    def fit(steps: Ints, exact: Bools) -> float:
        # The right reading gives each time a step of its own, with none left out between them.
        return len(np.unique(steps[exact])) / max(int(np.ptp(steps)) + 1, len(steps))

    times = read_times_like(placed.table, columns, dataset, spec, fit)
    _check_dated(placed.table, placed.given & (times.codes < 0), columns[0])
    distinct = np.unique(times.codes[times.codes >= 0])
    periods, _ = steps_ahead(dataset, 0 * distinct, times.parsed, distinct)
    if len(distinct) > 2 * len(np.unique(periods)):
        raise _other_frequency_error(placed.table, dataset)
    steps, exact = steps_ahead(dataset, placed.series, times.parsed, np.maximum(times.codes, 0))
    if times.parsed.description and times.parsed.time_format:
        spec = replace(spec, time_format=times.parsed.time_format)
    position = dataset.lengths[placed.series] - 1 + steps
    return replace(placed, position=position, on_calendar=exact), spec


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


def _from_one_origin(placed: _ForecastRows, dataset: Dataset) -> _ForecastRows:
    """The rows as one forecast of each series, made just before its first target."""
    first, counted = np.full(len(dataset.ids), np.iinfo(np.int64).max), placed.counted
    np.minimum.at(first, placed.series[counted], placed.position[counted])
    return replace(placed, trained=first[placed.series])


def _with_cutoffs(
    placed: _ForecastRows, column: int, is_cutoff: bool, dataset: Dataset, spec: DatasetSpec
) -> _ForecastRows:
    """The rows with what was known to each, from a column of cutoffs or of dates of making."""
    table = placed.table
    times = read_times_like(table, [column], dataset, spec)
    _check_dated(table, placed.counted & (times.codes < 0), column)
    codes = np.maximum(times.codes, 0)
    steps, ended = _period_of(dataset, placed.series, times.parsed, codes)
    period = dataset.lengths[placed.series] - 1 + steps
    if is_cutoff:
        trained, made = period + 1, None
    else:
        # A period that a snapshot of its last day still forecasts had not ended for the planner.
        ended &= not (placed.counted & ended & (placed.position == period)).any()
        trained, made = period + ended, times.parsed.exact.astype(np.int64)[codes]
    if (late := placed.counted & (placed.position < trained)).any():
        row = int(late.argmax())
        cell = quoted(table.columns[column][row].as_py())
        relation = "is not before" if is_cutoff else "is after"
        raise table.error(
            f"the {quoted(table.names[column])} {cell} {relation} the time that this row "
            "forecasts, so it is no forecast. Remove such rows.",
            row,
        )
    return replace(placed, trained=trained, made=made)


def _period_of(
    dataset: Dataset, series: Ints, parsed: ParsedTimes, codes: Ints
) -> tuple[Ints, Bools]:
    """The period that holds each time, in steps after its series' end, and whether it ends then."""
    calendar = dataset.calendar
    steps, exact = steps_ahead(dataset, series, parsed, codes)
    if not calendar.dated or calendar.within_day:
        return steps, exact
    if calendar.unit in ("day", "business_day") and calendar.every == 1:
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


# What is scored


def _matching_rows(placed: _ForecastRows, dataset: Dataset) -> tuple[Ints, str]:
    """The rows to score, in order of cutoff and target, and a sentence on the others."""
    table, position = placed.table, placed.position
    trained = np.ones_like(position) if placed.trained is None else placed.trained
    made = np.zeros_like(position) if placed.made is None else placed.made
    rows = np.flatnonzero(placed.counted & placed.on_calendar)
    rows = rows[np.lexsort([key[rows] for key in (made, position, trained, placed.series)])]
    same_fold = (np.diff(placed.series[rows]) == 0) & (np.diff(trained[rows]) == 0)
    strides = np.diff(position[rows])
    _check_frequency(placed, strides[same_fold], dataset)
    repeats = same_fold & (strides == 0)
    if (twice := repeats & (np.diff(made[rows]) == 0)).any():
        one, other = sorted(rows[twice.argmax() :][:2])
        fix = "" if placed.trained is not None else ", or set `made_on` to a column that dates them"
        raise InputError(
            f"{table.label}, rows {table.rows[one]} and {table.rows[other]}: series "
            f"{quoted(placed.ids[one])} has two forecasts for one period. Remove one{fix}."
        )
    # Of several snapshots in one period, the first knew least more than the other models do.
    later_snapshot = np.zeros_like(placed.given)
    later_snapshot[rows[1:][repeats]] = True
    reasons = {
        "for series that are not in the data": placed.series < 0,
        "for times that are not on the data's calendar": ~placed.on_calendar,
        "for times after the last actual": position >= dataset.lengths[placed.series],
        "from before their series starts": (position < 0) | (trained < 1),
        "from a second snapshot in one period": later_snapshot,
    }
    kept, parts = placed.given.copy(), []
    for reason, applies in reasons.items():
        if len(lost := np.flatnonzero(kept & applies)):
            ids = listed(list(dict.fromkeys(placed.ids[lost])), 3)
            parts.append(f"{len(lost):,} {reason} ({ids}; the first in row {table.rows[lost[0]]})")
        kept &= ~applies
    count = f"{(placed.given & ~kept).sum():,} of {plural(int(placed.given.sum()), 'forecast')}"
    return rows[kept[rows]], f"Not scored, {count}: {'; '.join(parts)}." if parts else ""


def _check_frequency(placed: _ForecastRows, strides: Ints, dataset: Dataset) -> None:
    """Refuse forecasts of days for data in weeks, or the reverse, though some dates would match.

    `strides` are the steps from one target to the next of the same series and cutoff.
    """
    stray = placed.counted & ~placed.on_calendar
    finer = stray.any() and 2 * stray.sum() >= placed.counted.sum()
    if finer or (len(strides) > 1 and strides.min() > 1):
        raise _other_frequency_error(placed.table, dataset)


def _other_frequency_error(table: Table, dataset: Dataset) -> NoMatchError:
    (example,) = dataset.calendar.labels(dataset.times[-1:])
    return NoMatchError(
        f"{table.label}: its times do not go by the periods of '{dataset.name}', which are "
        f"{dataset.calendar.name} and dated like {example}. Give one forecast for each."
    )


def _compare_actuals(
    table: Table, rows: Ints, actuals: Floats, points: Mapping[str, Floats], spec: DatasetSpec
) -> str:
    """A warning where the table has its own column `y`, and the data says otherwise."""
    columns = [at for at in table.find("y")[:1] if table.names[at] not in points]
    if not columns:
        return ""
    own = read_numbers(table, columns, spec)[0][0][rows]
    # The tolerance is that of single precision, in which some libraries return the actuals.
    differs = np.abs(own - actuals) > 1e-5 * np.abs(actuals) + 1e-8
    if not differs.any():
        return ""
    return (
        f"Its 'y' differs from the data in {plural(int(differs.sum()), 'row')}, the first being "
        f"row {table.rows[rows[differs]].min()}. The data's values are the ones scored."
    )
