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
from bench.models.transforms import forecast_transformed, transform_task

Forecaster = Callable[[Task], Forecast]
PanelForecaster = Callable[[Panel], Sequence[Forecast | FitError]]
"""Returns an entry for each of `panel.ids`. A FitError fails that series alone."""


@dataclass(frozen=True)
class Model:
    """Unpickling one runs no external code and imports no library: `warm_up` or a call does."""

    name: str
    load: Callable[[], Any]
    """Imports the model, and returns a Forecaster or, if `panel`, an unused PanelForecaster."""
    identity: str
    """A hash of the model's code, settings and libraries."""
    cacheable: bool = True
    """Whether the identity and the input are taken to decide the forecast."""
    suggest_cache: bool = False
    """Whether it is a user's code whose entry does not say if it may be cached."""
    packages: tuple[str, ...] = ()
    """The installed distributions that a remote worker must have in the driver's builds."""
    builtin: bool = False
    """Other code may print, warn, use global random state or hang."""
    needs_season: bool = False
    least_values: int = 0
    """It is not applicable to a dataset with fewer observed values, over all its series."""
    ignores_season: bool = False
    """Whether it is told no season, and so keeps a week 53 or a clock change as the data has it."""
    seasons: tuple[int, ...] = ()
    """The entry's own seasons, which it is given in place of the dataset's."""
    uses_regressors: bool = False
    uses_past_regressors: bool = False
    engines: tuple[str, ...] = ()
    """The families of compiled kernels that it calls."""
    takes_stacks: bool = False
    """Whether it also forecasts a `History.stack` of many windows, and uses no seed."""
    panel: bool = False
    """Whether it forecasts all series at once, through `panel_forecaster`."""
    pools_series: bool = True
    """Whether a panel model learns from one series about another, and so needs shared cutoffs."""
    member_of: str = ""
    """The `auto` entry that it is fitted for, if it is not on the roster itself."""
    member: str = ""
    """Which of that entry's members it is."""
    refit: int = 1
    """For how many consecutive origins one fit of a panel model serves."""
    notes: tuple[str, ...] = ()
    """What a reader of its scores should know."""
    transform: tuple[TransformSpec, ...] = ()
    bias_adjust: bool = False
    bootstrap: bool = False

    def __call__(self, task: Task) -> Forecast:
        return self._forecaster(self._visible(task))

    def panel_forecaster(self) -> PanelForecaster:
        """A fresh forecaster, to call once for each of up to `refit` origins, oldest first."""
        return partial(self._forecast_panel, self.load())

    def warm_up(self) -> None:
        """Do the imports and load the kernels, so that no fit is charged for them."""
        for family in self.engines:
            load_family(family)
        _ = self.load() if self.panel else self._forecaster

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _forecaster(self) -> Forecaster:
        forecaster: Forecaster = self.load()
        if self.transform:
            forecaster = partial(
                forecast_transformed,
                forecaster,
                transforms=self.transform,
                bias_adjust=self.bias_adjust,
            )
        return partial(_bootstrapped, forecaster) if self.bootstrap else forecaster

    def _visible(self, task: Task) -> Task:
        """The task without the kinds of regressor that this model does not use, in its seasons."""
        if self.seasons:
            task = replace(task, season=self.seasons[0], seasons=self.seasons)
        if task.regressors is not None and not self.uses_regressors:
            task = replace(task, regressors=None, future_regressors=None, regressor_names=())
        if task.past_regressors is not None and not self.uses_past_regressors:
            task = replace(task, past_regressors=None, past_regressor_names=())
        return task

    def _forecast_panel(
        self, forecaster: PanelForecaster, panel: Panel
    ) -> Sequence[Forecast | FitError]:
        panel = replace(
            panel,
            tasks=tuple(map(self._visible, panel.tasks)),
            others={name: self._visible(task) for name, task in panel.others.items()},
            seasons=self.seasons or panel.seasons,
            static=panel.static if self.uses_regressors else {},
        )
        return (
            self._forecast_transformed(forecaster, panel) if self.transform else forecaster(panel)
        )

    def _forecast_transformed(
        self, forecaster: PanelForecaster, panel: Panel
    ) -> list[Forecast | FitError]:
        """Forecast a panel on the transformed scale, and transform the answers back.

        Each series is transformed on its own. One that cannot be is left out, and fails.
        """
        everyone = dict(zip(panel.ids, panel.tasks, strict=True)) | dict(panel.others)
        answers: dict[str, Forecast | FitError] = {}
        tasks, restore = {}, {}
        for name, task in everyone.items():
            try:
                tasks[name], restore[name] = transform_task(task, self.transform, self.bias_adjust)
            except FitError as error:
                answers[name] = error
        if ids := tuple(name for name in panel.ids if name in tasks):
            kept = [name in tasks for name in everyone]
            transformed = replace(
                panel,
                ids=ids,
                tasks=tuple(tasks[name] for name in ids),
                others={name: tasks[name] for name in panel.others if name in tasks},
                static={name: values[kept] for name, values in panel.static.items()},
                levels=tasks[ids[0]].levels,  # bias adjustment asks for one more interval
                quantiles=tasks[ids[0]].quantiles,
            )
            for name, answer in zip(ids, forecaster(transformed), strict=True):
                try:
                    answers[name] = (
                        answer if isinstance(answer, FitError) else restore[name](answer)
                    )
                except FitError as error:
                    answers[name] = error
        return [answers[name] for name in panel.ids]


def _bootstrapped(forecaster: Forecaster, task: Task) -> Forecast:
    return bootstrap(forecaster(replace(task, levels=(), quantiles=())), task, forecaster)
