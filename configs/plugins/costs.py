"""A metric for plugin.yaml: a function of two arrays that returns one number, lower if better."""

import numpy as np

SHORTAGE_COST = 3.0
SURPLUS_COST = 1.0


def stock_cost(actual: np.ndarray, forecast: np.ndarray) -> float:
    """The mean cost of stocking to the forecast, where running short costs more than a surplus."""
    short = actual - forecast
    return float(np.where(short > 0, SHORTAGE_COST * short, -SURPLUS_COST * short).mean())
