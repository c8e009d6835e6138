"""How often the test for an incomplete period errs, on made-up order logs rolled up to months."""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd

from bench.core.arrays import Floats, Times
from bench.core.specs import DatasetSpec
from bench.data.load import load_dataset

MONTHS = 36
ORDERS_A_WEEKDAY = (0.2, 5)
DAYS_CUT = (8, 28)
RATES: dict[str, Callable[[Floats, np.random.Generator], Floats]] = {
    "steady": lambda time, rng: np.ones_like(time),
    "growing fourfold": lambda time, rng: 4**time,
    "shrinking fourfold": lambda time, rng: 4**-time,
    "seasonal": lambda time, rng: np.exp(0.7 * np.sin(2 * np.pi * (3 * time + rng.random()))),
    "busy and quiet weeks": lambda time, rng: rng.gamma(2, 0.5, len(time)).repeat(7)[: len(time)],
}
"""Each day's expected orders as a multiple of the log's level, as time runs from -0.5 to 0.5."""


def months_kept(orders: Times) -> Times:
    frame = pd.DataFrame({"date": orders, "quantity": 1})
    spec = DatasetSpec("log", frame=frame, frequency="monthly", duplicates="sum", missing="zero")
    return load_dataset(spec).times.astype("datetime64[M]")


def errors(kind: str, rng: np.random.Generator) -> list[bool]:
    """Whether a whole log loses its first month and its last, and whether a cut one keeps them."""
    first = np.datetime64("2019-01") + rng.integers(24)
    days = np.arange(first, first + MONTHS, dtype="datetime64[D]")
    level = np.exp(rng.uniform(*np.log(ORDERS_A_WEEKDAY)))
    rates = level * RATES[kind](np.linspace(-0.5, 0.5, len(days)), rng)
    orders = days.repeat(rng.poisson(rates * np.is_busday(days)))
    late, early = rng.integers(*DAYS_CUT, size=2)
    whole, cut = (
        months_kept(orders),
        months_kept(orders[(orders >= days[late]) & (orders < days[-early])]),
    )
    ends = orders[[0, -1]].astype("datetime64[M]")
    return [*(whole[[0, -1]] != ends), cut[0] == first, cut[-1] == first + MONTHS - 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=500, help="of each kind")
    logs = parser.parse_args().logs
    titles = ("whole first lost", "whole last lost", "partial first kept", "partial last kept")
    print(f"{'orders':22}", *(f"{title:>19}" for title in titles))
    for kind in RATES:
        rng = np.random.default_rng(2024)
        shares = np.mean([errors(kind, rng) for _ in range(logs)], axis=0)
        print(f"{kind:22}", *(f"{share:19.1%}" for share in shares))


if __name__ == "__main__":
    main()
