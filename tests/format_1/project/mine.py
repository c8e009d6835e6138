import numpy as np

from bench import FitError


def recent_median(task, window=3):
    if task.season == 12 and len(task.y) < 27:
        raise FitError("too new")
    return np.full(task.horizon, np.median(task.y[-window:]))


def broken(task):
    return np.full(task.horizon, np.nan)
