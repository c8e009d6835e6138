"""Runs an mlforecast object as a panel model, as its own `cross_validation` would."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bench.core.contract import Forecast, Panel
from bench.core.errors import FitError, Location
from bench.core.text import listed
from bench.models.external.answers import levels_for
from bench.models.params import checked_params, parameters_of

_OURS_TO_SET = ("df", "id_col", "time_col", "target_col", "static_features", "weight_col")


def is_forecaster(target: Any) -> bool:
    """Whether this is an MLForecast object. Asking does not import the library."""
    return any(
        base.__name__ == "MLForecast" and base.__module__.startswith("mlforecast.")
        for base in type(target).__mro__
    )


def fit_arguments(forecaster: Any, params: Mapping[str, Any], where: Location) -> dict[str, Any]:
    """Check the object, and the entry's `params`, which are arguments of its `fit`."""
    if len(forecaster.models) != 1:
        raise where.at("model").error(
            f"this MLForecast has {listed(forecaster.models) or 'no model'}, and a roster entry is "
            "one model. Make an MLForecast for each."
        )
    parameters = parameters_of(forecaster.fit)
    open_to_users = {key: each for key, each in parameters.items() if key not in _OURS_TO_SET}
    return checked_params("MLForecast.fit", open_to_users, params, where)


class MLForecastAdapter:
    """A panel estimator that gives the forecaster the known regressors and the attributes."""

    def __init__(self, forecaster: Any, arguments: dict[str, Any]) -> None:
        self._forecaster, self._arguments = forecaster, arguments
        self._fitted_to: Panel | None = None
        self._categories: dict[str, Any] = {}
        """The labels of each attribute that is text, at the origin of the fit."""
        self._margins: Any = None
        """Each bound less the point forecast, by series and step, at the origin of the fit."""

    def fit(self, panel: Panel) -> None:
        self._categories = {
            name: np.unique(values.astype(str))
            for name, values in panel.static.items()
            if values.dtype.kind not in "fiub"
        }
        history, future = self._frames(panel)
        self._check_frequency(panel, history, future)
        self._forecaster.fit(history, static_features=list(panel.static), **self._arguments)
        self._fitted_to = panel

    def predict(self, panel: Panel) -> Forecast:
        history, future = self._frames(panel)
        regressors = panel.tasks[0].regressor_names
        (name,) = self._forecaster.models
        has_intervals = panel.quantiles and self._arguments.get("prediction_intervals")
        is_later = panel is not self._fitted_to
        # At a later origin the library calibrates again, by a backtest that drops the regressors
        # and so fails. There the intervals keep the widths that they had when it was fitted.
        keeps_widths = is_later and bool(regressors)
        frame = self._forecaster.predict(
            panel.horizon,
            new_df=history if is_later else None,
            level=levels_for(panel.quantiles) if has_intervals and not keeps_widths else None,
            X_df=future if regressors else None,
            ids=list(panel.ids) if panel.others else None,
        )
        by_step = frame.set_index(["unique_id", frame.groupby("unique_id").cumcount()])
        if not is_later:
            self._margins = by_step.drop(columns=["ds", name]).sub(by_step[name], axis=0)
        elif keeps_widths and self._margins is not None:
            bounds = self._margins.reindex(by_step.index).add(by_step[name], axis=0)
            frame[list(bounds)] = bounds.to_numpy()
        # Back from the times that it was given to the panel's own.
        keys = future[["unique_id", "ds"]].assign(time=panel.future["ds"])
        frame = frame.merge(keys).drop(columns="ds").rename(columns={"time": "ds"})
        used = (
            f" with {', '.join((*regressors, *panel.static))}" if regressors or panel.static else ""
        )
        return Forecast(frame, spec=f"MLForecast({name}){used}")

    def _frames(self, panel: Panel) -> tuple[Any, Any]:
        """The history with the attributes, and the future, with times as the object counts them.

        Text becomes categories of whole numbers, which a model that knows no categories can read.
        """
        import pandas as pd

        history, future = panel.history.copy(), panel.future.copy()
        if isinstance(self._forecaster.freq, int) and panel.tasks[0].calendar.dated:
            times = np.union1d(history["ds"], future["ds"])
            history["ds"], future["ds"] = (
                np.searchsorted(times, f["ds"]) for f in (history, future)
            )
        elif zone := panel.tasks[0].calendar.timezone:  # so that date features are local
            for frame in (history, future):
                frame["ds"] = frame["ds"].dt.tz_localize("UTC").dt.tz_convert(zone)
        for name in panel.categorical:
            for frame in (history, future):
                frame[name] = pd.Categorical(frame[name].astype(np.int64))
        lengths = [len(task.y) for task in (*panel.tasks, *panel.others.values())]
        for name, values in panel.static.items():
            if name in self._categories:
                codes = pd.Index(self._categories[name]).get_indexer(values.astype(str))
                history[name] = pd.Categorical(np.repeat(codes, lengths))
            else:
                history[name] = np.repeat(values, lengths)
        return history, future

    def _check_frequency(self, panel: Panel, history: Any, future: Any) -> None:
        """The library trusts `freq`, and would forecast other times than those asked for."""
        from utilsforecast.processing import offset_times

        first, freq = panel.tasks[0], self._forecaster.freq
        last_seen, ahead = history["ds"][: len(first.y)][-1:], future["ds"][: panel.horizon]
        try:
            stepped = [*offset_times(last_seen, freq, 1), *offset_times(ahead[:-1], freq, 1)]
        except (TypeError, ValueError):  # a calendar's frequency for times that are plain numbers
            stepped = []
        if stepped != list(ahead):
            step = 1 if first.calendar.dated else first.calendar.every
            raise FitError(
                f"The MLForecast has freq={freq!r}, which does not step as the data do. "
                f"Set it to match, or to {step} to count steps."
            )
