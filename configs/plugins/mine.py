"""Three models for plugin.yaml, from the least that a model can be to a class."""

from statistics import NormalDist

import numpy as np

from bench import FitError, Forecast, Task


def moving_median(task: Task, window: int = 6) -> np.ndarray:
    """The median of the last few values."""
    return np.full(task.horizon, np.median(task.y[-window:]))


def seasonal_growth(task: Task, seasons: int = 1) -> Forecast:
    """The last season again, raised by the mean change over the last few seasons."""
    y, season = task.y, task.season
    if len(y) <= (seasons + 1) * season:
        # Only this fit fails, and the run shows the message.
        raise FitError(f"needs more than {(seasons + 1) * season} values")
    changes = y[season:] - y[:-season]
    growth = changes[-seasons * season :].mean()
    seasons_ahead = 1 + np.arange(task.horizon) // season
    mean = np.resize(y[-season:], task.horizon) + growth * seasons_ahead

    # Bounds have a row for each of the task's levels and a column for each step.
    quantiles = [NormalDist().inv_cdf(0.5 + level / 200) for level in task.levels]
    reach = np.outer(quantiles, changes.std() * np.sqrt(seasons_ahead))
    return Forecast(mean, lower=mean - reach, upper=mean + reach, spec=f"growth {growth:.3g}")


class Harmonic:
    """A line and sine waves by least squares, with statsforecast's interface."""

    def __init__(self, season_length: int, harmonics: int = 2) -> None:
        self.season_length = season_length
        self.harmonics = harmonics

    def forecast(self, y: np.ndarray, h: int) -> dict[str, np.ndarray]:
        time = np.arange(len(y) + h)
        angles = np.outer(2 * np.pi * time / self.season_length, 1 + np.arange(self.harmonics))
        terms = np.column_stack((np.ones(len(time)), time, np.sin(angles), np.cos(angles)))
        values = terms @ np.linalg.lstsq(terms[: len(y)], y)[0]
        return {"mean": values[len(y) :], "fitted": values[: len(y)]}
