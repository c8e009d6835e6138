"""Tells libraries' code from users' own, and finds a library's classes by name."""

import inspect
import sys
import warnings
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path

from bench.core.errors import Location, suggest
from bench.core.tracebacks import library_path

PREFIXES = ("statsforecast", "sktime", "sklearn")
"""The libraries whose classes a config can name as `library:Name`."""
DEPENDENCIES = frozenset({"bench", "numba", "numpy", "pandas", "scipy", "statsmodels", *PREFIXES})
"""Never the user's own code, however they were installed."""
KNOWN_LIBRARIES = DEPENDENCIES | {
    *("catboost", "cloudpickle", "coreforecast", "lightgbm", "mlforecast", "skbase"),
    *("utilsforecast", "xgboost"),
}
"""A model that is made of these alone is a library model, and is cached by default."""


def is_known_library(module: str) -> bool:
    top = module.partition(".")[0]
    return top in KNOWN_LIBRARIES or top in sys.stdlib_module_names


def is_installed(module: str, path: str) -> bool:
    """Whether a module is Python's or an installed package's, rather than a file of the user's."""
    if module.partition(".")[0] in DEPENDENCIES or library_path(path) is not None:
        return True
    # `pip install --target` can install anywhere, but leaves metadata beside the top package.
    file = Path(path)
    depth = module.count(".") + (file.stem == "__init__")
    return any(any(root.glob("*.dist-info")) for root in file.parents[depth : depth + 1])


def find_class(library: str, name: str, where: Location) -> type:
    classes = library_classes(library)
    if name not in classes:
        raise where.error(f"{library} has no class '{name}'. {suggest(name, classes)}")
    return classes[name]


@cache
def library_classes(library: str) -> Mapping[str, type]:
    """The public classes of one of PREFIXES, by name. This imports the library."""
    with warnings.catch_warnings(action="ignore"):  # those of modules that nobody asked for
        if library == "statsforecast":
            members = inspect.getmembers(import_module("statsforecast.models"), inspect.isclass)
        else:
            registry = "sktime.registry" if library == "sktime" else "sklearn.utils"
            members = import_module(registry).all_estimators()
    return {
        name: kind
        for name, kind in members
        if kind.__module__.startswith(library) and not name.startswith("_")
    }
