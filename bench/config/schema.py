"""The keys of a config and their types. Each description completes "must be ..."."""

from datetime import date
from pathlib import PurePath
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from bench.core.errors import Location, suggest

MOST_STEPS = 1_000_000


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) or not hasattr(value, "__iter__") else value


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, date | PurePath) else value


def _no_boolean(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


def _choice(*words: str) -> Any:
    return Field(description=" or ".join(f"`{word}`" for word in words))


_Whole = Annotated[int, BeforeValidator(_no_boolean), Field(ge=0, le=MOST_STEPS)]
_Count = Annotated[_Whole, Field(ge=1)]
_Text = Annotated[str, BeforeValidator(_as_text)]
_COUNT = f"a whole number from 1 to {MOST_STEPS:,}"

Count = Annotated[_Count | None, Field(description=_COUNT)]
Text = Annotated[Annotated[_Text, Field(min_length=1)] | None, Field(description="text")]
Texts = Annotated[
    tuple[_Text, ...], BeforeValidator(_listed), Field(description="text, or a list of texts")
]
Switch = Annotated[bool, Field(description="`true` or `false`")]
Entries = Annotated[list[Any], BeforeValidator(_listed), Field(min_length=1)]
Section = Annotated[dict[str, Any], Field(description="keys and values, such as {key: value}")]


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class SplitKeys(_Keys):
    horizon: Count = None
    origins: Annotated[_Count | Literal["all"] | None, Field(description=f"{_COUNT}, or `all`")] = (
        None
    )
    step: Count = None
    window: Annotated[
        _Count | Literal["expanding"], Field(description=f"`expanding`, or {_COUNT}")
    ] = "expanding"
    gap: Annotated[_Whole, Field(description=f"a whole number from 0 to {MOST_STEPS:,}")] = 0
    min_train: Count = None
    cutoffs: Texts = ()


class DatasetKeys(_Keys):
    name: Text = None
    path: Text = None
    frame: Any = None
    time: Texts = ()
    value: Texts = ()
    id: Texts = ()
    regressors: Texts = ()
    season: Count = None
    frequency: Text = None
    time_format: Text = None
    decimal: Annotated[Literal[".", ","] | None, _choice('"."', '","')] = None
    separator: Text = None
    encoding: Text = None
    sheet: Text = None
    na_values: Texts = ()
    missing: Annotated[Literal["fill", "zero"] | None, _choice("fill", "zero")] = None
    duplicates: Annotated[Literal["sum", "mean", "last"] | None, _choice("sum", "mean", "last")] = (
        None
    )
    layout: Annotated[
        Literal["long", "columns", "rows"] | None, _choice("long", "columns", "rows")
    ] = None
    test_path: Text = None
    series: Texts = ()
    limit: Count = None
    nonnegative: Switch = False
    split: Section = {}


class ModelKeys(_Keys):
    name: Text = None
    model: Any = None
    params: Section = {}
    grid: Annotated[
        dict[str, Annotated[list[Any], Field(min_length=1)]],
        Field(description="a list of values for each parameter, such as {window: [3, 6]}"),
    ] = {}
    transform: Annotated[
        list[str | Annotated[dict[str, float | None], Field(min_length=1, max_length=1)]],
        BeforeValidator(_listed),
        Field(description="a name such as `log`, or `{boxcox: 0.3}`, or a list of them"),
    ] = []
    bias_adjust: Switch = False
    intervals: Annotated[Literal["model", "bootstrap"], _choice("model", "bootstrap")] = "model"
    regressors: Switch = True


class ConfigKeys(_Keys):
    name: Text = None
    datasets: Annotated[Entries, Field(description="a list such as [air_passengers]")]
    split: Section = {}
    models: Annotated[Entries, Field(description="a list such as [naive, ets]")] = [
        "naive",
        "seasonal_naive",
        "ses",
        "holt",
        "holt_winters",
        "ets",
        "arima",
        "airline",
        "auto_arima",
    ]
    baseline: Text = None
    metrics: Annotated[Entries, Field(description="a list such as [mase, mae]")] = [
        "mase",
        "mae",
        "rmse",
        "mape",
        "smape",
    ]
    levels: Annotated[
        tuple[Annotated[float, Field(ge=1, lt=100)], ...],
        BeforeValidator(_listed),
        Field(description="percentages from 1 to under 100, such as [80, 95]"),
    ] = ()
    timeout: Annotated[
        float, Field(gt=0, le=1e6, description="a number of seconds above 0, at most 1,000,000")
    ] = 300.0
    seed: Annotated[
        int, Field(ge=0, lt=2**32, description="a whole number from 0 to 4,294,967,295")
    ] = 0


Keys = TypeVar("Keys", bound=_Keys)
_HOMES: dict[type[_Keys], str] = {
    SplitKeys: "under `split`",
    DatasetKeys: "in an entry of `datasets`",
    ModelKeys: "in an entry of `models`",
    ConfigKeys: "at the top of the config",
}


def validate(schema: type[Keys], raw: Any, where: Location) -> Keys:
    """Check one section. A key with no value counts as left out."""
    if not isinstance(raw, dict):
        example = next(key for key in schema.model_fields if key != "name")
        raise where.error(f"expected keys and values such as `{example}: ...`, not {_shown(raw)}.")
    for key in raw:
        if key not in schema.model_fields:
            raise where.at(key).error(f"unknown key '{key}'. {_advice(str(key), schema)}")
    try:
        return schema.model_validate({k: v for k, v in raw.items() if v is not None})
    except ValidationError as error:
        first = error.errors()[0]
    key = str(first["loc"][0])
    wanted = schema.model_fields[key].description
    if first["type"] == "missing":
        raise where.at(key).error(f"`{key}` is missing. Give {wanted}.")
    # The message names the key, so only a file has more to say of the place.
    place = where.at(*first["loc"][:2]) if where.file else where
    raise place.error(f"`{key}` must be {wanted}, not {_shown(first['input'])}.")


def _advice(key: str, schema: type[_Keys]) -> str:
    for other, home in _HOMES.items():
        if key in other.model_fields:
            return f"It belongs {home}."
    advice = suggest(key, schema.model_fields)
    if schema is ModelKeys:
        advice += " A model's own parameters go under `params`: {model: NAME, params: {...}}."
    return advice


def _shown(value: Any) -> str:
    text = "an empty value" if value is None else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
