"""Checks an entry's `params` against the signature of its function or class."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any

from bench.core.errors import Location, suggest

Parameters = Mapping[str, Parameter]
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def parameters_of(target: Callable[..., Any], skip: int = 0) -> Parameters:
    """The parameters after the first `skip`, which the harness fills."""
    try:
        signature = inspect.signature(target)
    except (TypeError, ValueError):  # compiled code need not have one
        return {"params": Parameter("params", Parameter.VAR_KEYWORD)}
    with suppress(Exception):  # annotations may name what is imported only for type checkers
        signature = inspect.signature(target, eval_str=True)
    return dict(list(signature.parameters.items())[skip:])


def takes_panel(function: Callable[..., Any] | None) -> bool:
    """Whether the first parameter, after any `self`, is named `panel`, as a panel model's is."""
    names = [name for name in parameters_of(function) if name != "self"] if function else []
    return names[:1] == ["panel"]


def describe_parameters(parameters: Parameters) -> str:
    """The parameters with their defaults, as in 'window=6, weights'."""
    return ", ".join(
        name if parameter.default is Parameter.empty else f"{name}={parameter.default!r}"
        for name, parameter in parameters.items()
        if parameter.kind not in _VARIADIC
    )


def checked_params(
    model: str,
    parameters: Parameters,
    given: Mapping[str, Any],
    where: Location,
    supplied: Collection[str] = (),
) -> dict[str, Any]:
    """`given`, in the types that the annotations ask for. The harness fills those in `supplied`."""
    named = {name: p for name, p in parameters.items() if p.kind not in _VARIADIC}
    takes_any = any(p.kind is Parameter.VAR_KEYWORD for p in parameters.values())
    checked = dict(given)
    for key, value in given.items():
        place = where.at("params", key)
        if key in named:
            checked[key] = _converted(model, named[key], value, place)
        elif not takes_any:
            advice = suggest(str(key), named) if named else "It takes none."
            raise place.error(f"{model} has no parameter '{key}'. {advice}")
    for name, parameter in named.items():
        if parameter.default is Parameter.empty and name not in given and name not in supplied:
            raise where.at("params").error(
                f"{model} needs the parameter '{name}'. Add `params: {{{name}: ...}}`."
            )
    return checked


def _converted(model: str, parameter: Parameter, value: Any, where: Location) -> Any:
    if value is None and parameter.default is None:
        return None
    if parameter.annotation is Parameter.empty or isinstance(parameter.annotation, str):
        wants_tuple = isinstance(parameter.default, tuple) and isinstance(value, list)
        return tuple(value) if wants_tuple else value  # YAML has no tuples

    import pydantic

    try:
        converted = pydantic.TypeAdapter(parameter.annotation).validate_python(value)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        reason = "it has too few values" if problem["type"] == "missing" else problem["msg"]
        raise where.error(
            f"{model} cannot take {value!r} as '{parameter.name}': {reason[0].lower()}{reason[1:]}."
        ) from None
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation):
        return value  # a type of the model's own, which only the model can judge
    # For `Iterable`, pydantic answers with an iterator, which the first fold would use up.
    return value if isinstance(converted, Iterator) else converted
