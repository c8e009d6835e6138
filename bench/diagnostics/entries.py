"""`--model` and `--transform` as roster entries, and those entries as lines of a config."""

import re
from dataclasses import replace
from typing import Any

import yaml

from bench.config.roster import model_specs
from bench.core.errors import InputError, Location, suggest
from bench.core.specs import ModelSpec, TransformSpec
from bench.diagnostics.arma import ArimaSpec
from bench.models.builtin import BUILTIN_MODULES, builtin_function
from bench.models.params import takes_panel
from bench.models.transforms import check_transforms

LINE_WIDTH = 80
_TRIPLE = r"[(\[]?(\d{1,4}),(\d{1,4}),(\d{1,4})[)\]]?"
_ORDER = re.compile(rf"(?:s?arima)?{_TRIPLE}(?:[x×(]{_TRIPLE}(?:\[(\d+)\])?)?((?:\+|with)drift)?")
_WITH_ARGUMENT = re.compile(r"(\w+)[:=(]([-+]?\d*\.?\d+|[a-z]+)\)?")


def parse_transforms(given: Any) -> tuple[TransformSpec, ...]:
    """The transforms in a config's `transform`, or in text such as 'clean,boxcox:0.3'."""
    steps: list[Any] = []
    for each in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(each, str):
            steps += [] if each is None else [each]
            continue
        for word in re.sub(r"[\s{}\[\]]", "", each).split(","):
            found = _WITH_ARGUMENT.fullmatch(word)
            if word != "none":
                steps.append({found[1]: found[2]} if found else word)
    (spec,) = model_specs([{"model": "naive", "transform": steps}], where=Location("--transform"))
    check_transforms(spec)
    return spec.transform


def parse_models(given: Any, season: int) -> list[ModelSpec]:
    """Roster entries from built-ins' names, orders as text or tuples, or entries with `params`."""
    is_list = isinstance(given, list | tuple) and not (given and isinstance(given[0], int))
    specs: list[ModelSpec] = []
    for each in given if is_list else [given]:
        specs += [spec for spec in _parse_model(each, season) if spec not in specs]
    return _with_unique_names(specs)


def _parse_model(given: Any, season: int) -> tuple[ModelSpec, ...]:
    where = Location("--model")
    if isinstance(given, list | tuple):
        given = re.sub(r"(?<=[)\]]),", "x", str(given)[1:-1])
    if isinstance(given, str) and (found := _ORDER.fullmatch("".join(given.lower().split()))):
        p, d, q, P, D, Q, period = (int(number or 0) for number in found.groups()[:-1])
        if period not in (0, season):
            raise where.error(f"'{given}' has season {period}. Say so with --season {period}.")
        orders = ArimaSpec((p, d, q), (P, D, Q), True if found[8] else None)
        return (replace(arima_entry(orders), where=where),)
    specs = model_specs([given], where=where)
    of_one_series = [name for name in BUILTIN_MODULES if not takes_panel(builtin_function(name))]
    for spec in specs:
        if not isinstance(spec.model, str) or spec.model not in of_one_series:
            raise where.error(
                f"'{spec.name}' is neither a built-in model of one series nor an order such as "
                f"2,1,2 or 0,1,1x0,1,1. {suggest(spec.name, of_one_series)}"
            )
        if spec.seasons:
            raise InputError("a diagnosis has one season for all its models: use `season=`.")
        if spec.transform:
            raise InputError("a diagnosis has one transform for all its models: use `transform=`.")
    return specs


def _with_unique_names(specs: list[ModelSpec]) -> list[ModelSpec]:
    named: dict[str, ModelSpec] = {}
    for place, spec in enumerate(specs, 1):
        name = f"{spec.name}_{place}" if spec.name in named else spec.name
        named[name] = replace(spec, name=name)
    return list(named.values())


def arima_entry(orders: ArimaSpec) -> ModelSpec:
    """The roster entry of a fixed ARIMA, with a name such as 'arima_011_011'."""
    params: dict[str, Any] = {"order": list(orders.order)}
    if any(orders.seasonal_order):
        params["seasonal_order"] = list(orders.seasonal_order)
    words = [("_" if max(part) > 9 else "").join(map(str, part)) for part in params.values()]
    if orders.constant is not None:
        params["constant"] = orders.constant
        words.append("drift" if orders.constant else "zero_mean")
    return ModelSpec("_".join(["arima", *words]), "arima", params)


def roster_yaml(specs: list[ModelSpec], transforms: tuple[TransformSpec, ...]) -> str:
    """The `models` section of a config that backtests these entries after these transforms."""
    steps = [s.name if s.argument is None else {s.name: s.argument} for s in transforms]
    lines = ["models:"]
    for spec in _with_unique_names(specs):
        entry = {
            "name": "_".join([*(step.name for step in transforms), spec.name]),
            "model": spec.model,
            "transform": steps[0] if len(steps) == 1 else steps,
            "intervals": spec.intervals if spec.intervals != "model" else None,
            "regressors": None if spec.regressors else False,
            "params": spec.params,
        }
        pairs = [
            _inline_yaml({key: value})[1:-1]
            for key, value in entry.items()
            if value or value is False
        ]
        line = f"  - {{{', '.join(pairs)}}}"
        if len(line) > LINE_WIDTH:
            line = f"  - {{{', '.join(pairs[:-1])},\n     {pairs[-1]}}}"
        lines.append(f"  - {spec.model}" if len(pairs) == 2 and spec.name == spec.model else line)
    return "\n".join(lines)


def _inline_yaml(value: Any) -> str:
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=10**6).strip()
