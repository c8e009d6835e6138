"""Forebench tells a forecaster which model to trust.

Names are imported on first use, so that a worker or `forebench --help` does not pay for pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bench.core.version import __version__ as __version__

if TYPE_CHECKING:
    from bench.core.contract import Forecast as Forecast
    from bench.core.contract import Panel as Panel
    from bench.core.contract import Task as Task
    from bench.core.errors import FitError as FitError
    from bench.core.errors import InputError as InputError
    from bench.experiment.check import check as check
    from bench.experiment.compare import compare as compare
    from bench.experiment.diagnose import diagnose as diagnose
    from bench.experiment.init import init as init
    from bench.experiment.load import Run as Run
    from bench.experiment.load import load as load
    from bench.experiment.run import run as run

_HOMES = {
    "FitError": "bench.core.errors",
    "Forecast": "bench.core.contract",
    "InputError": "bench.core.errors",
    "Panel": "bench.core.contract",
    "Run": "bench.experiment.load",
    "Task": "bench.core.contract",
    "check": "bench.experiment.check",
    "compare": "bench.experiment.compare",
    "diagnose": "bench.experiment.diagnose",
    "init": "bench.experiment.init",
    "load": "bench.experiment.load",
    "run": "bench.experiment.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
