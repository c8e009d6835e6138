"""The sections of a config, one class for each. Every key is declared here, and only here.

A key that is `None` or `()` was not stated, so its default comes from the data. To add a key, add
a field made by `key(what it accepts, default, the flag's help, the flag's metavar)`.
"""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic_core import core_schema

from bench.core.errors import Location
from bench.core.keys import (
    ANYTHING,
    COUNT,
    MOST_STEPS,
    SECTION,
    SWITCH,
    TEXT,
    TEXTS,
    ValueType,
    count_or,
    entries,
    key,
    keys_of,
    list_of,
    one_of,
    stated_keys,
    whole_number,
)

CLASSIC_MODELS = (
    *("naive", "seasonal_naive", "ses", "holt", "holt_winters", "ets"),
    *("arima", "airline", "auto_arima"),
)
DEFAULT_CANDIDATES = (*CLASSIC_MODELS, "auto", "boosted", "mstl", "croston", "tsb", "imapa")
"""The default roster is those of these that suit the data."""


@dataclass(frozen=True)
class SplitSpec:
    """The `split` section: where the folds are cut."""

    horizon: int | None = key(COUNT, None, "Steps to forecast from each origin.", "N")
    origins: int | Literal["all"] | None = key(
        count_or("all"), None, "Origins for each series.", "N|all"
    )
    step: int | None = key(COUNT, None, "Steps between origins. Default: the horizon.", "N")
    window: int | Literal["expanding"] = key(
        count_or("expanding"), "expanding", "The training window.", "N|expanding"
    )
    gap: int = key(whole_number(0, MOST_STEPS), 0, "Steps skipped after each cutoff.", "N")
    min_train: int | None = key(COUNT, None, "The shortest training window.", "N")
    cutoffs: tuple[str, ...] = key(
        TEXTS, (), "A last training time, in place of --origins.", "TIME"
    )
    align: Literal["calendar", "end"] | None = key(
        one_of("calendar", "end"),
        None,
        "Share cutoffs between series, or count back from each one's own end.",
        "calendar|end",
    )
    where: Location = field(default_factory=Location, compare=False)


def _header_rows(rows: list[Any]) -> tuple[int, ...] | str:
    if "none" not in rows:
        return tuple(sorted(set(rows)))
    if len(rows) > 1:
        raise ValueError("`none` cannot stand beside row numbers")
    return "none"


def _one_or_several(seasons: list[int]) -> int | tuple[int, ...]:
    distinct = tuple(dict.fromkeys(seasons))
    return distinct[0] if len(distinct) == 1 else distinct


def _as_tuple(season: int | tuple[int, ...] | None) -> tuple[int, ...]:
    return (season,) if isinstance(season, int) else season or ()


_HEADER = list_of(
    count_or("none").schema, "the number of a row, a list of them, or `none`", _header_rows
)
_SEASONS = list_of(COUNT.schema, f"{COUNT.must_be}, or a list of them", _one_or_several, at_least=1)
_file_key = partial(key, for_tables_only=True)


@dataclass(frozen=True)
class DatasetSpec:
    """An entry of `datasets`. With neither `path` nor `frame`, `name` is a built-in dataset's."""

    name: str = key(TEXT, "")
    path: Path | None = key(TEXT)
    frame: Any = key(ANYTHING)
    time: tuple[str, ...] = _file_key(TEXTS, (), "The time column.", "COLUMN")
    value: tuple[str, ...] = _file_key(TEXTS, (), "The column to forecast.", "COLUMN")
    id: tuple[str, ...] = _file_key(TEXTS, (), "The column that names each series.", "COLUMN")
    attributes: tuple[str, ...] = _file_key(
        TEXTS, (), "A column with one value for each series.", "COLUMN"
    )
    regressors: tuple[str, ...] = _file_key(TEXTS, (), "A column known in advance.", "COLUMN")
    past_regressors: tuple[str, ...] = _file_key(
        TEXTS, (), "A column known only up to the cutoff.", "COLUMN"
    )
    holidays: str | None = key(
        TEXT, None, "A country or region whose holidays are a regressor: US, US-CA.", "CODE"
    )
    weight: str | None = _file_key(
        TEXT, None, "A column such as a price, which turns units into value.", "COLUMN"
    )
    season: int | tuple[int, ...] | None = key(
        _SEASONS, None, "Periods in a season. Default: from the frequency.", "N"
    )
    season_by: Literal["calendar", "count"] = _file_key(
        one_of("calendar", "count"),
        "calendar",
        "Whether a week 53, a leap day or a clock change moves the season.",
        "calendar|count",
    )
    frequency: str | None = _file_key(
        TEXT, None, "Such as monthly, weekly or hourly. Default: inferred.", "NAME"
    )
    start: str | None = key(TEXT, None, "The first time to keep.", "TIME")
    end: str | None = key(TEXT, None, "The last time to keep.", "TIME")
    time_format: str | None = _file_key(TEXT, None, "Such as %d/%m/%Y.", "FORMAT")
    timezone: str | None = _file_key(
        TEXT, None, "The data's own zone, for times with an offset.", "ZONE"
    )
    decimal: Literal[".", ","] | None = _file_key(
        one_of(".", ","), None, "The decimal mark: . or ,", "MARK"
    )
    separator: str | None = _file_key(TEXT, None, "What separates the columns.", "MARK")
    encoding: str | None = _file_key(TEXT, None, "Such as cp1252. Default: UTF-8.", "NAME")
    sheet: str | None = _file_key(TEXT, None, "The Excel sheet.", "NAME")
    header: tuple[int, ...] | Literal["none"] = _file_key(
        _HEADER, (), "The row of the column names, from 1, or `none`.", "ROW"
    )
    last_row: int | None = _file_key(
        ValueType(core_schema.int_schema(ge=1), "the number of a row"),
        None,
        "The row where the table ends.",
        "ROW",
    )
    na_values: tuple[str, ...] = _file_key(TEXTS, (), "A mark for a missing value.", "TEXT")
    missing: Literal["fill", "zero"] | None = key(
        one_of("fill", "zero"), None, "What a gap means.", "fill|zero"
    )
    duplicates: Literal["sum", "mean", "last"] | None = key(
        one_of("sum", "mean", "last"),
        None,
        "How to merge rows with the same time.",
        "sum|mean|last",
    )
    layout: Literal["long", "columns", "rows"] | None = _file_key(
        one_of("long", "columns", "rows"), None, "How the series are laid out.", "long|columns|rows"
    )
    test_path: Path | None = _file_key(TEXT, None, "Later values, in the same layout.", "FILE")
    series: tuple[str, ...] = key(TEXTS, (), "A series to keep.", "ID")
    limit: int | None = key(COUNT, None, "Keep the first N series.", "N")
    nonnegative: bool | None = key(
        SWITCH, None, "Clip forecasts at zero. Default: where the history has no negative value."
    )
    split: SplitSpec = key(SECTION, SplitSpec())
    """The config's split, with this dataset's overrides applied."""
    where: Location = field(default_factory=Location, compare=False)

    @property
    def seasons(self) -> tuple[int, ...]:
        """`season` as a tuple, which is empty if it was not stated."""
        return _as_tuple(self.season)

    @property
    def file_keys(self) -> list[str]:
        """The stated keys that say how to read a table."""
        declared = keys_of(self)
        return [name for name in stated_keys(self) if declared[name].for_tables_only]


@dataclass(frozen=True)
class TransformSpec:
    name: str
    argument: float | str | None = None

    @property
    def number(self) -> float | None:
        """The 0.3 of `{boxcox: 0.3}`."""
        return None if isinstance(self.argument, str) else self.argument

    @property
    def kind(self) -> str | None:
        """The 'additive' of `{deseasonalize: additive}`."""
        return self.argument if isinstance(self.argument, str) else None


def _transform_specs(steps: list[Any]) -> tuple[TransformSpec, ...]:
    return tuple(
        TransformSpec(step) if isinstance(step, str) else TransformSpec(*next(iter(step.items())))
        for step in steps
    )


_TRANSFORM_WITH_ARGUMENT = core_schema.dict_schema(
    core_schema.str_schema(),
    core_schema.nullable_schema(
        core_schema.union_schema(
            [core_schema.float_schema(), one_of("additive", "multiplicative").schema]
        )
    ),
    min_length=1,
    max_length=1,
)
_TRANSFORMS = list_of(
    core_schema.union_schema([core_schema.str_schema(), _TRANSFORM_WITH_ARGUMENT]),
    "a name such as `log`, `{boxcox: 0.3}` or `{deseasonalize: additive}`, or a list of them",
    _transform_specs,
)
_GRID = ValueType(
    core_schema.dict_schema(core_schema.str_schema(), core_schema.list_schema(min_length=1)),
    "a list of values for each parameter, such as {window: [3, 6]}",
)


@dataclass(frozen=True)
class ModelSpec:
    """An entry of `models`."""

    name: str = key(TEXT, "")
    model: Any = key(ANYTHING)
    """A built-in's name, a reference such as `file.py:name`, a function or an estimator."""
    params: dict[str, Any] = key(SECTION, {})
    secrets: tuple[str, ...] = key(TEXTS, ())
    """The parameters to keep out of the run folder, besides those that look like secrets."""
    transform: tuple[TransformSpec, ...] = key(_TRANSFORMS, ())
    bias_adjust: bool = key(SWITCH, False)
    intervals: Literal["model", "bootstrap"] = key(one_of("model", "bootstrap"), "model")
    regressors: bool = key(SWITCH, True)
    season: int | tuple[int, ...] | None = key(_SEASONS)
    cache: bool | None = key(SWITCH)
    refit: int | None = key(COUNT)
    grid: dict[str, list[Any]] = key(_GRID, {})
    """Empty in a loaded config, where each combination has become an entry of its own."""
    base: Path = Path()
    """The folder that a plugin's path is relative to."""
    where: Location = field(default_factory=Location, compare=False)
    is_candidate: bool = field(default=False, compare=False)
    """Whether it is on the default roster, and so stays only if it suits the data."""
    member_of: str = field(default="", compare=False)
    """The `auto` entry that it is fitted for, if it is not on the roster itself."""

    @property
    def seasons(self) -> tuple[int, ...]:
        """`season` as a tuple, which is empty if the dataset's apply."""
        return _as_tuple(self.season)


IMPORTED = "imported"


def is_imported(spec: ModelSpec) -> bool:
    """Whether the entry's forecasts were made elsewhere, and are read from a table."""
    return isinstance(spec.model, str) and spec.model == IMPORTED


def file_stem(path: str | Path) -> str:
    """The 'sales' of 'data/sales.csv.gz', which names what is read from that file."""
    return Path(Path(path).name.removesuffix(".gz")).stem


def imported_name(source: object) -> str:
    """The name of the entry that `--forecasts` makes of a path, a pattern or a frame."""
    stem = file_stem(source) if isinstance(source, str | Path) else ""
    if "*" in stem:
        stem = stem.replace("*", "").strip("_-. ")
    return stem or IMPORTED


@dataclass(frozen=True)
class MetricSpec:
    """An entry of `metrics`."""

    metric: Any
    """A built-in's name, a reference such as `file.py:name`, or a function."""
    base: Path = Path()
    where: Location = field(default_factory=Location, compare=False)


def _ascending(numbers: list[float]) -> tuple[float, ...]:
    """Sorted and distinct, with 80.0 as 80, which is how column names spell it."""
    return tuple(int(x) if x.is_integer() else x for x in sorted(set(numbers)))


_LEVELS = list_of(
    core_schema.float_schema(ge=1, lt=100),
    "percentages from 1 to under 100, such as [80, 95]",
    _ascending,
)
_QUANTILES = list_of(
    core_schema.float_schema(gt=0, lt=1),
    "probabilities between 0 and 1, such as [0.1, 0.5, 0.9]",
    _ascending,
)
_SECONDS = ValueType(
    core_schema.float_schema(gt=0, le=1e6), "a number of seconds above 0, at most 1,000,000"
)


@dataclass(frozen=True)
class Config:
    """The top of a config."""

    name: str = key(TEXT, "")
    datasets: tuple[DatasetSpec, ...] = key(entries("[air_passengers]"), (), required=True)
    split: None = key(SECTION)
    """Always None in a loaded config, where it has become part of each dataset's `split`."""
    models: tuple[ModelSpec, ...] = key(
        entries("[naive, ets]"),
        (),
        "The roster. A name picks the config's entry, if it has one.",
        "NAME",
    )
    baseline: str = key(TEXT, "", "What skill is measured against.", "NAME")
    metrics: tuple[MetricSpec, ...] = key(
        entries("[mase, mae]"), (), "The leaderboard's columns. The first ranks.", "NAME"
    )
    levels: tuple[float, ...] = key(_LEVELS, (), "Prediction intervals, such as 80,95.", "PERCENT")
    quantiles: tuple[float, ...] = key(_QUANTILES, (), "Quantiles, such as 0.1,0.9.", "P")
    timeout: float = key(_SECONDS, 300.0, "The time for one fit. Default: 300.", "SECONDS")
    seed: int = key(whole_number(0, 2**32 - 1), 0, "Fixes all that is random. Default: 0.", "N")


_STATSFORECAST_IN_FORMAT_1: dict[str, tuple[str, dict[str, Any]]] = {
    "theta": ("statsforecast:AutoTheta", {}),
    "mstl": ("statsforecast:MSTL", {}),
    "croston": ("statsforecast:CrostonClassic", {}),
    "tsb": ("statsforecast:TSB", {"alpha_d": 0.1, "alpha_p": 0.1}),
}


def as_statsforecast(model: str, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """An entry's `model` and `params` as release 0.1 read them, before these were built in."""
    reference, defaults = _STATSFORECAST_IN_FORMAT_1.get(model, (model, {}))
    return reference, defaults | params
