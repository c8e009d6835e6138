"""What a roster's workers will have to load, told from its names alone, before it is resolved."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

from bench.core.specs import ModelSpec
from bench.engine.compiled import is_compiled, load_family
from bench.models.builtin import BUILTIN_MODULES
from bench.models.catalogue import SHORT_NAMES


def slow_loads(specs: Sequence[ModelSpec]) -> list[Callable[[], object]]:
    """Picklable calls. None of them runs a plugin, or compiles."""
    names = {spec.model for spec in specs if isinstance(spec.model, str)}
    families = {BUILTIN_MODULES.get(name, "") for name in names}
    loads: list[Callable[[], object]] = [
        partial(load_family, family)
        for family in sorted(families)
        if family and is_compiled(family)
    ]
    if any(name in SHORT_NAMES or name.startswith("statsforecast:") for name in names):
        loads.append(partial(import_module, "statsforecast.models"))
    if any(name.startswith("sktime:") for name in names):
        loads.append(partial(import_module, "sktime.forecasting.base"))
    return loads
