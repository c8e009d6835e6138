"""A roster entry that has been checked and is ready to run, here or on another machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

from bench.core.contract import Forecast, Panel, Task
from bench.core.errors import FitError
from bench.core.specs import TransformSpec
from bench.engine.compiled import load_family
from bench.models.intervals import bootstrap
from bench.models.transforms import forecast_transformed

Forecaster = Callable[[Task], Forecast]
PanelForecaster = Callable[[Panel], Sequence[Forecast | FitError]]


@dataclass(frozen=True)
class Model:
    """Unpickling one runs no foreign code and imports no library: `warm_up` or a call does."""

    name: str
    load: Callable[[], Forecaster]
    """Imports the model and binds its parameters."""
    identity: str
    """A hash of the model's code, settings and libraries."""
    cacheable: bool = True
    """Whether the identity and the input are known to decide the forecast."""
    packages: tuple[str, ...] = ()
    """The installed distributions that a remote worker must have in the driver's builds."""
    builtin: bool = False
    """Foreign code may print, warn, use global random state or hang."""
    needs_season: bool = False
    uses_regressors: bool = False
    engines: tuple[str, ...] = ()
    uses_past_regressors: bool = False
    panel: bool = False
    """Whether it forecasts all series at once, through `panel_forecaster`."""
    refit: int = 1
    """For how many consecutive origins one fit of a panel model serves."""
    transform: tuple[TransformSpec, ...] = ()
    bias_adjust: bool = False
    bootstrap: bool = False

    def __call__(self, task: Task) -> Forecast:
        if task.regressors is not None and not self.uses_regressors:
            task = replace(task, regressors=None, future_regressors=None, regressor_names=())
        return self._forecaster(task)

    def panel_forecaster(self) -> PanelForecaster:
        """A fresh forecaster, to call once for each of up to `refit` origins, oldest first."""
        return self.load()()  # type: ignore[call-arg, return-value]

    def warm_up(self) -> None:
        """Do the imports and load the kernels, so that no fit is charged for them."""
        for family in self.engines:
            load_family(family)
        _ = self._forecaster

    @cached_property
    def _forecaster(self) -> Forecaster:
        forecaster = self.load()
        if self.transform:
            forecaster = partial(
                forecast_transformed,
                forecaster,
                transforms=self.transform,
                bias_adjust=self.bias_adjust,
            )
        return partial(_bootstrapped, forecaster) if self.bootstrap else forecaster

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _bootstrapped(forecaster: Forecaster, task: Task) -> Forecast:
    return bootstrap(forecaster(replace(task, levels=())), task, forecaster)
