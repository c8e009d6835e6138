"""Made-up series of the shapes that businesses have and forecasting competitions lack.

Each function takes a random generator and the times 1, ..., n, and returns the values.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from bench.core.arrays import Floats

Shape = Callable[[Generator, Floats], Floats]


def _observed(rng: Generator, curve: Floats) -> Floats:
    """In whole units of a random size, with relative noise of anything from 0.01% to 10%."""
    noise = 10 ** rng.uniform(-4, -1) * rng.normal(size=len(curve))
    return np.maximum(np.rint(10 ** rng.uniform(2, 6) * curve * np.exp(noise)), 1)


def power_decay(rng: Generator, t: Floats) -> Floats:
    return _observed(rng, t ** -rng.uniform(0.3, 2) + rng.uniform(0, 0.05))


def exponential_decay(rng: Generator, t: Floats) -> Floats:
    return _observed(rng, np.exp(-t / rng.uniform(1, 12)) + rng.uniform(0, 0.1))


def launch(rng: Generator, t: Floats) -> Floats:
    """A quick rise to a peak, and a fall to a steady level."""
    age = t / rng.uniform(1.5, 8)
    return _observed(rng, age * np.exp(1 - age) + rng.uniform(0, 0.4) * (1 - np.exp(-age)))


def saturation(rng: Generator, t: Floats) -> Floats:
    age = t / rng.uniform(1, 10)
    return _observed(rng, 1 - np.exp(-age) if rng.random() < 0.5 else age / (1 + age))


def logistic(rng: Generator, t: Floats) -> Floats:
    middle = rng.uniform(0.05, 0.35) * len(t)
    return _observed(rng, 1 / (1 + np.exp((middle - t) * rng.uniform(2, 8) / middle)))


def cumulative_counts(rng: Generator, t: Floats) -> Floats:
    return 1.0 + rng.poisson(10 ** rng.uniform(0, 3), len(t)).cumsum()


def counts(rng: Generator, t: Floats) -> Floats:
    season = np.exp(rng.uniform(0, 2) * np.sin(2 * np.pi * t / 12))
    return 1.0 + rng.poisson(10 ** rng.uniform(0, 2) * season)


def spikes(rng: Generator, t: Floats) -> Floats:
    size = np.where(rng.random(len(t)) < 0.06, rng.uniform(3, 50, len(t)), 1)
    return 100 * size * rng.lognormal(0, 0.15, len(t))


def level_shift(rng: Generator, t: Floats) -> Floats:
    shifted = t > rng.uniform(0.2, 0.9) * len(t)
    return _observed(rng, np.where(shifted, 10 ** rng.uniform(-1, 1), 1))


def collapse(rng: Generator, t: Floats) -> Floats:
    """A seasonal item whose sales fall almost to nothing."""
    age = np.maximum(t - rng.uniform(0.3, 0.9) * len(t), 0) / rng.uniform(0.3, 4)
    return _observed(rng, (1 + 0.4 * np.sin(2 * np.pi * t / 12)) * (np.exp(-age) + 0.01))


def sparse_sales(rng: Generator, t: Floats) -> Floats:
    sold = rng.random(len(t)) < rng.uniform(0.05, 0.5)
    return sold * (1.0 + rng.negative_binomial(1, 1 / rng.uniform(1.2, 10), len(t)))


def one_large_return(rng: Generator, t: Floats) -> Floats:
    y = np.rint(rng.normal(400, 20, len(t)))
    y[rng.integers(len(t))] = -rng.uniform(1_000, 20_000)
    return y


def hourly_counts(rng: Generator, t: Floats) -> Floats:
    """Rides or calls: two rush hours, a few at night, and weather that lasts for days."""
    hour = t % 24
    day = 0.4 * np.exp(-(((hour - 14) / 6) ** 4))
    rushes = sum(np.exp(-(((hour - peak) / 1.3) ** 2)) for peak in (8, 17.5))
    weather = np.convolve(rng.normal(size=len(t) + 47), np.hanning(48), "valid") / 4.2
    rate = 10 ** rng.uniform(1.5, 3) * (0.01 + day + rushes) * np.exp(0.25 * weather)
    return 1.0 + rng.poisson(rate * rng.lognormal(0, rng.uniform(0, 0.2), len(t)))


CURVES: tuple[Shape, ...] = (
    power_decay,
    exponential_decay,
    launch,
    saturation,
    logistic,
    cumulative_counts,
)
ROUGH: tuple[Shape, ...] = (counts, spikes, level_shift, collapse, sparse_sales, one_large_return)
