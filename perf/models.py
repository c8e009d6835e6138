"""Each built-in model against its statsforecast counterpart, in CPU time a fit.

Both sides return fitted values, as a backtest needs. Ours always do, but `--bare-peer` spares
statsforecast its own. Run as `python -m perf.models`.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Task
from bench.engine.compiled import load_family
from bench.models.builtin import builtin_function
from perf.timing import made_up_panel

SEASON, HORIZON = 12, 18
SERIES = 5


def pairs() -> dict[str, tuple[Callable[[Task], object], Any]]:
    from statsforecast import models

    peers = {
        "naive": models.Naive(),
        "seasonal_naive": models.SeasonalNaive(SEASON),
        "drift": models.RandomWalkWithDrift(),
        "mean": models.HistoricAverage(),
        "ses": models.AutoETS(model="ANN"),
        "holt": models.AutoETS(model="AAN", damped=False),
        "holt_winters": models.AutoETS(SEASON, model="AAA", damped=False),
        "ets": models.AutoETS(SEASON),
        "ets_blend": models.AutoETS(SEASON),
        "arima": models.ARIMA((2, 1, 2)),
        "airline": models.ARIMA((0, 1, 1), SEASON, (0, 1, 1)),
        "auto_arima": models.AutoARIMA(season_length=SEASON),
    }
    return {name: (builtin_function(name), peer) for name, peer in peers.items()}


def seconds_a_fit(fits: Sequence[Callable[[], object]], budget: float) -> float:
    """The mean over whole rounds of the fits, repeated until the budget is spent."""
    started, rounds, batch = time.process_time(), 0, 1
    while not rounds or time.process_time() - started < budget:
        for fit in [*fits] * batch:
            fit()
        rounds, batch = rounds + batch, 2 * batch  # the clock is as slow as a baseline
    return (time.process_time() - started) / (rounds * len(fits))


def compare(
    ours: Callable[[Task], object], peer: Any, series: Floats, args: argparse.Namespace
) -> str:
    rows, levels, budget = list(series), args.levels, args.budget
    our_fits = [partial(ours, Task(y, HORIZON, SEASON, tuple(levels))) for y in rows]
    failed = set()

    def peer_fit(index: int) -> None:
        try:
            peer.forecast(rows[index], HORIZON, level=levels or None, fitted=not args.bare_peer)
        except ValueError:  # its ARIMA raises on some series, after it has done the work
            failed.add(index)

    our_fits[0]()  # imports are not what is being timed
    our_time = seconds_a_fit(our_fits, budget)
    peer_time = seconds_a_fit([partial(peer_fit, index) for index in range(len(series))], budget)
    note = f"  statsforecast failed on {len(failed)} of {len(series)}" if failed else ""
    return f"{1e3 * our_time:12.4f} {1e3 * peer_time:17.4f} {peer_time / our_time:7.1f}{note}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lengths", type=int, nargs="+", default=[30, 120, 1000])
    parser.add_argument("--models", nargs="+", help="the default is all")
    parser.add_argument("--levels", type=int, nargs="+", default=[], help="time intervals too")
    parser.add_argument("--budget", type=float, default=0.1, help="least seconds for each figure")
    parser.add_argument("--bare-peer", action="store_true", help="no fitted values from the peer")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for family in ("ets", "arima"):
        load_family(family)
    print(f"{'model':15} {'points':>7} {'ours, ms':>12} {'statsforecast, ms':>17} {'ratio':>7}")
    for length in args.lengths:
        count = SERIES if length < 1000 else 1
        series = np.array(made_up_panel(count, length, "D")["y"]).reshape(count, length)
        for name, (ours, peer) in pairs().items():
            if name in (args.models or [name]):
                figures = compare(ours, peer, series, args)
                print(f"{name:15} {length:7} {figures}", flush=True)


if __name__ == "__main__":
    main()
