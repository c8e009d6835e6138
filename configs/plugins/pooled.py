"""A panel model for pooled.yaml: it is called once for each origin, with every series."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bench import Panel


def pooled(panel: Panel, lags: int = 13) -> np.ndarray:
    """One autoregression for all series, each divided by its mean size."""
    scales = np.array([np.abs(task.y).mean() or 1.0 for task in panel.tasks])
    series = [task.y / scale for task, scale in zip(panel.tasks, scales, strict=True)]
    series = [np.pad(y, (max(lags + 1 - len(y), 0), 0), "edge") for y in series]
    rows = np.concatenate([sliding_window_view(y, lags + 1) for y in series])
    weights = np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
    values = np.array([y[-lags:] for y in series])
    for _ in range(panel.horizon):
        values = np.column_stack((values, values[:, -lags:] @ weights))
    return values[:, lags:] * scales[:, None]
