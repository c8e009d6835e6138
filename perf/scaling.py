"""Many series, the cache and more cores, through the real command; and the driver's own costs.

Peak memory is the sum over the command and its workers, sampled as it runs.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import pandas as pd
import yaml

import bench
from bench.config.load import load_config
from bench.experiment.plan import make_plan
from bench.runner.driver import Settings, Workload, fit_models
from perf.timing import Measured, made_up_panel, run_command, run_python, with_total_memory

BASELINES = ["naive", "seasonal_naive", "drift", "mean"]
EIGHT = ["naive", "ses", "holt", "holt_winters", "ets", "arima", "airline", "auto_arima"]
LENGTH, HORIZON, ORIGINS, CORES = 100, 12, 3, 2

PEER = f"""
import sys
from functools import partial
import pandas as pd
from statsforecast import StatsForecast, models
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

path, cores = sys.argv[1], int(sys.argv[2])
frame = pd.read_csv(path, parse_dates=["ds"]) if path.endswith("csv") else pd.read_parquet(path)
roster = [
    models.Naive(), models.SeasonalNaive(12), models.RandomWalkWithDrift(), models.HistoricAverage()
]
forecasts = StatsForecast(roster, freq="MS", n_jobs=cores).cross_validation(
    {HORIZON}, frame, n_windows={ORIGINS}, step_size={HORIZON}
)
metrics = [partial(losses.mase, seasonality=12), losses.mae, losses.rmse, losses.mape, losses.smape]
scores = evaluate(forecasts.drop(columns="cutoff"), metrics, train_df=frame)
print(scores.drop(columns="unique_id").groupby("metric").mean().loc["mae"].tolist())
"""


def write_panel(folder: Path, series: int, suffix: str) -> Path:
    """A config for the four baselines, beside its data file of the same name."""
    data, frame = folder / f"panel_{series}.{suffix}", made_up_panel(series, LENGTH)
    (frame.to_csv if suffix == "csv" else frame.to_parquet)(data, index=False)
    split = {"horizon": HORIZON, "origins": ORIGINS}
    config = {"datasets": [{"path": data.name}], "split": split, "models": BASELINES}
    data.with_suffix(".yaml").write_text(yaml.safe_dump(config))
    return data


def write_m3(folder: Path, limit: int) -> Path:
    split = {"horizon": 18, "origins": ORIGINS, "step": 6}
    config = {"datasets": [{"name": "m3_monthly", "limit": limit}], "split": split, "models": EIGHT}
    (folder / "m3.yaml").write_text(yaml.safe_dump(config))
    return folder / "m3.yaml"


def backtest(config: Path, *flags: object) -> tuple[Measured, dict]:
    """In a new folder, so with an empty cache unless the flags name one. Also gives run.json."""
    with tempfile.TemporaryDirectory() as scratch:
        measured = run_command(["run", config, "--out", "run", *flags], Path(scratch))
        return measured, json.loads(Path(scratch, "run", "run.json").read_text())


def confined(cores: int, config: Path) -> tuple[Measured, dict]:
    """With the driver and its workers all on so many cores. Needs Linux."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        return backtest(config, "--no-cache")
    finally:
        os.sched_setaffinity(0, allowed)


def peer_backtest(data: Path, cores: int) -> tuple[Measured, pd.Series]:
    """statsforecast's backtest and scores of a panel from `write_panel`, and each model's MAE."""
    measured = run_python(["-c", PEER, data, cores], data.parent)
    return measured, pd.Series(json.loads(measured.output), BASELINES)


def many_series(folder: Path, args: argparse.Namespace) -> None:
    small, large = (write_panel(folder, n, args.format) for n in (args.series // 10, args.series))
    tenth, _ = backtest(small.with_suffix(".yaml"), "--jobs", CORES)
    config = large.with_suffix(".yaml")
    megabytes, (ours, _) = with_total_memory(lambda: backtest(config, "--jobs", CORES))
    fits = args.series * ORIGINS * len(BASELINES)
    print(f"{args.series:,} series, {fits:,} fits, from {args.format}; cache and report on")
    print(
        f"  forebench: {ours.seconds:.1f} s, {max(megabytes, ours.megabytes):.0f} MB (under 2 GB)"
    )
    growth = ours.seconds / tenth.seconds
    print(f"  a tenth of the series: {tenth.seconds:.1f} s; ratio {growth:.1f} (at most 12)")
    for cores in (1, CORES):
        peer, _ = peer_backtest(large, cores)
        print(
            f"  statsforecast with evaluate, n_jobs={cores}: {peer.seconds:.1f} s; "
            f"ours is {ours.seconds / peer.seconds:.2f} of that (under 1; the goal is 0.5)"
        )


def cache_and_cores(folder: Path, args: argparse.Namespace) -> None:
    config, kept = write_m3(folder, args.m3), folder / "kept"
    _, manifest = backtest(config, "--cache-dir", kept)  # This also compiles, if need be.
    variants: dict[str, tuple[object, ...]] = {
        "no cache": ("--jobs", CORES, "--no-cache"),
        "filling": ("--jobs", CORES),
        "rerun": ("--jobs", CORES, "--cache-dir", kept),
        "one worker": ("--jobs", 1, "--no-cache"),
    }
    rounds = [
        {name: backtest(config, *flags) for name, flags in variants.items()}
        | {f"{cores} cores": confined(cores, config) for cores in (1, CORES)}
        for _ in range(args.repeats)
    ]
    whole = {name: median(runs[name][0].seconds for runs in rounds) for name in variants}
    fitting = {
        name: median(runs[name][1]["timings"]["fitting"] for runs in rounds) for name in rounds[0]
    }
    print(f"M3 monthly, {manifest['counts']['fits']:,} fits; medians of {args.repeats}")
    print(
        f"  no cache {whole['no cache']:.1f} s, filling it {whole['filling']:.1f} s: "
        f"{whole['filling'] / whole['no cache'] - 1:+.1%} (at most +10%)"
    )
    print(f"  rerun unchanged: {whole['rerun']:.1f} s (at most 4 s)")
    for label, one, two in (
        ("confined to one core and to two", fitting["1 cores"], fitting["2 cores"]),
        (
            "--jobs 1, whose driver has a core to itself, and 2",
            fitting["one worker"],
            fitting["no cache"],
        ),
    ):
        print(f"  fitting, {label}: {one:.1f} s, {two:.1f} s; ratio {one / two:.2f} (at least 1.8)")


def driver_costs(folder: Path, args: argparse.Namespace) -> None:
    """CPU time of this process alone, which is what more workers cannot share out."""
    config = write_panel(folder, args.series // 5, "parquet").with_suffix(".yaml")
    plan = make_plan(load_config(config))
    workload = Workload(*plan.splits[0], plan.models)
    fits = len(workload.folds) * len(workload.models)

    def cost(label: str, run: Callable[[], object]) -> None:
        started = time.process_time()
        run()
        print(f"  {label}: {(time.process_time() - started) / fits * 1e6:.1f} us a fit")

    def fit(**settings: object) -> Callable[[], object]:
        return lambda: sum(1 for _ in fit_models([workload], Settings(progress=False, **settings)))

    def whole(name: str) -> Callable[[], object]:
        return lambda: bench.run(config, out=folder / name, cache_dir=folder / name, quiet=True)

    print(f"The driver's CPU time, {fits:,} fits of {HORIZON} steps")
    cost("batches out and back", fit())
    cost("and filling the cache", fit(cache_dir=folder / "cache"))
    cost("all from the cache", fit(cache_dir=folder / "cache"))
    if args.scheduler:
        fit(scheduler=args.scheduler)()  # Importing Dask is no cost of a fit.
        cost("batches through Dask", fit(scheduler=args.scheduler))
        cost_of_a_batch(workload, args.scheduler)
    whole("imports")()
    cost("the whole run, from reading to the report", whole("whole"))


def cost_of_a_batch(workload: Workload, scheduler: str) -> None:
    """A workload of one fold is one batch, so many of them show what a batch costs by itself."""
    workloads = [replace(workload, folds=workload.folds[:1], models=workload.models[:1])] * 300
    started = time.process_time()
    batches = sum(1 for _ in fit_models(workloads, Settings(progress=False, scheduler=scheduler)))
    print(f"  a Dask batch of one fit: {(time.process_time() - started) / batches * 1e3:.1f} ms")


PARTS = {"many": many_series, "m3": cache_and_cores, "driver": driver_costs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--series", type=int, default=100_000, help="made-up series")
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    parser.add_argument("--m3", type=int, default=1428, help="how many M3 monthly series")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scheduler", help="also measure the driver on this Dask cluster")
    args = parser.parse_args()
    for name in [args.only] if args.only else PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch), args)


if __name__ == "__main__":
    main()
