"""Theta, MSTL and the intermittent methods against statsforecast's, in accuracy and CPU time.

Run as `python -m perf.families CONFIG`. Both sides fit every fold of the config's datasets, in this
process. The error is the mean MASE, or the root of the mean squared scaled error where over a
quarter of the values are zero. Windows are cut, since AutoTheta takes minutes on a very long one.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from statsforecast import models

from bench.config.load import load_config
from bench.core.arrays import Floats
from bench.core.contract import Task
from bench.data.history import History, Inputs
from bench.data.load import load_dataset
from bench.data.splits import make_folds
from bench.engine.compiled import load_family
from bench.models.builtin import builtin_function

LEAST_FOLDS = 4


def peer_mstl(task: Task) -> Any:
    seasons = [season for season in task.seasons if 1 < season <= len(task.y) / 2]
    return models.MSTL(seasons) if seasons else models.AutoETS(model="ZZN")


PEERS: dict[str, tuple[str, Callable[[Task], Any]]] = {
    "Theta": ("theta", lambda task: models.Theta(task.season)),
    "AutoTheta": ("theta", lambda task: models.AutoTheta(task.season)),
    "MSTL": ("mstl", peer_mstl),
    "CrostonClassic": ("croston", lambda task: models.CrostonClassic()),
    "TSB": ("tsb", lambda task: models.TSB(0.1, 0.1)),
    "IMAPA": ("imapa", lambda task: models.IMAPA()),
}


def measure(
    forecast: Callable[[Task], Floats], tasks: list[Task], actuals: Floats, power: int
) -> tuple[float, float]:
    """The scaled error of these forecasts, and their CPU seconds."""
    forecast(tasks[0])
    started = time.process_time()
    points = [forecast(task) for task in tasks]
    seconds = time.process_time() - started
    scales = np.array([np.mean(np.abs(t.y[t.season :] - t.y[: -t.season]) ** power) for t in tasks])
    losses = np.nanmean(np.abs(actuals - points) ** power, axis=1)
    return np.mean(losses[scales > 0] / scales[scales > 0]) ** (1 / power), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument(
        "--values", type=float, default=np.inf, help="sample folds of so many values"
    )
    parser.add_argument("--window", type=int, default=2000, help="the longest training window")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for family in ("arima", "ets"):
        load_family(family)
    rows = []
    for spec in load_config(args.config).datasets:
        dataset = load_dataset(spec)
        folds, history = make_folds(dataset, spec.split), History(dataset)
        shuffled = np.random.default_rng(0).permutation(len(folds))
        sampled = np.searchsorted((folds.end - folds.start)[shuffled].cumsum(), args.values)
        folds = folds[np.sort(shuffled[: max(sampled, LEAST_FOLDS)])]
        windows = zip(
            np.maximum(folds.start, folds.end - args.window).tolist(),
            folds.end.tolist(),
            strict=True,
        )
        tasks = [history.task(start, end, folds.horizon, 0, Inputs()) for start, end in windows]
        scored = (
            tasks,
            dataset.values[folds.test_rows],
            1 + int(np.mean(dataset.values == 0) > 0.25),
        )
        for peer in args.peers:
            name, make = PEERS[peer]
            function = builtin_function(name)
            ours = measure(lambda task, own=function: own(task).mean, *scored)
            theirs = measure(lambda t, make=make: make(t).forecast(t.y, t.horizon)["mean"], *scored)
            print(dataset.name, peer, file=sys.stderr)
            rows.append((dataset.name, f"{name} / {peer}", ours[0] / theirs[0], ours[1], theirs[1]))
    table = pd.DataFrame(rows, columns=["dataset", "pair", "error", "seconds", "peer_seconds"])
    print("Our error over statsforecast's")
    print(table.pivot_table("error", "dataset", "pair", sort=False).round(3).to_string())
    totals = table.groupby("pair", sort=False)[["seconds", "peer_seconds"]].sum()
    totals["times_faster"] = totals["peer_seconds"] / totals["seconds"]
    totals["error_ratio"] = np.exp(np.log(table["error"]).groupby(table["pair"]).mean())
    print(totals.round(3).to_string())


if __name__ == "__main__":
    main()
