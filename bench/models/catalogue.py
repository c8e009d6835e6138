"""Every model that can be asked for by name. Listing them imports no forecasting library."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from bench.core.errors import InputError, Location, suggest
from bench.models.builtin import BUILTIN_MODULES, builtin_function
from bench.models.params import describe_parameters, parameters_of


@dataclass(frozen=True)
class ModelInfo:
    name: str
    source: str
    parameters: str
    description: str


SHORT_NAMES = {
    "ces": ("AutoCES", "Complex exponential smoothing, its form chosen by AICc."),
    "tbats": ("AutoTBATS", "Trigonometric seasons, Box-Cox, trend and ARMA errors."),
}
"""Names that stand for a class of statsforecast: for each, the class and what it does."""
_WITHOUT_FITS = (
    ModelInfo("auto", "built-in", "", "A combination of the built-in models that suit the data."),
    ModelInfo(
        "ensemble", "built-in", "of, method='mean'", "The mean or median of other roster entries."
    ),
    ModelInfo(
        "imported", "built-in", "path or column", "Forecasts made elsewhere, read from a table."
    ),
    ModelInfo(
        "select", "built-in", "of", "For each series, the entry with the best record so far."
    ),
)
"""The entries that fit nothing themselves: they combine or read the forecasts of others."""
_NAME_PATTERNS = (
    ModelInfo("statsforecast:Name", "statsforecast", "the class's own", "Any of its models."),
    ModelInfo("sktime:Name", "sktime", "the class's own", "Any of its forecasters or pipelines."),
    ModelInfo(
        "chronos:NAME",
        "chronos",
        "device='cpu', dtype='float32', ...",
        "Pretrained weights, from the hub or a folder.",
    ),
    ModelInfo("file.py:name", "plugin", "its own", "A function or class beside the config."),
    ModelInfo("package.module:name", "plugin", "its own", "A function or class in a package."),
)


def installed_plugins() -> list[EntryPoint]:
    return sorted(entry_points(group="forebench.models"), key=lambda point: point.name)


def list_models() -> list[ModelInfo]:
    builtins = [_info(name, "built-in", builtin_function(name)) for name in BUILTIN_MODULES]
    from_statsforecast = [
        ModelInfo(name, f"statsforecast:{target}", "the class's own", description)
        for name, (target, description) in SHORT_NAMES.items()
    ]
    return [*builtins, *_WITHOUT_FITS, *from_statsforecast, *_entry_points(), *_NAME_PATTERNS]


def suggest_model(word: str) -> str:
    """The library that has a class of this very name, or else the nearest name of ours."""
    from bench.models.external.libraries import library_classes

    names = [*BUILTIN_MODULES, *SHORT_NAMES, *(info.name for info in _WITHOUT_FITS)]
    names += [point.name for point in installed_plugins()]
    if word[:1].isupper() and word.lower() not in names:  # only then are the imports worth it
        for library in ("statsforecast", "sktime"):
            if word in library_classes(library):
                return f"Did you mean '{library}:{word}'?"
    return suggest(word, names)


def _info(name: str, source: str, target: Any) -> ModelInfo:
    takes_task = not inspect.isclass(target)
    parameters = parameters_of(target, skip=int(takes_task)) if callable(target) else {}
    description = (inspect.getdoc(target) or "").partition("\n")[0]
    return ModelInfo(name, source, describe_parameters(parameters), description)


def _entry_points() -> Iterator[ModelInfo]:
    from bench.models.external.plugins import find_plugin

    for point in installed_plugins():
        source = point.dist.name if point.dist else point.module
        try:
            reference, snapshot = find_plugin(f"{point.module}:{point.attr}", None, Location())
        except InputError as error:  # one broken package should not hide the rest
            yield ModelInfo(point.name, source, "", str(error).partition("\n")[0])
        else:
            yield _info(point.name, source, snapshot.call(reference.load))
