"""The headline: eight models on M3 monthly, against `StatsForecast.cross_validation`.

Our side is the whole process on every series. The peer needs about half an hour for that, so by
default it gets a random sample, and its time is scaled up; its imports are not counted.
"""

import argparse
import json
import tempfile
import warnings
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import yaml

import bench
from bench.core.dataset import Dataset
from bench.core.specs import DatasetSpec
from bench.data.load import load_dataset
from perf.timing import run_command, timed

SEASON, HORIZON, ORIGINS, STEP, CORES = 12, 18, 3, 6, 2
ROSTER = ["naive", "ses", "holt", "holt_winters", "ets", "arima", "airline", "auto_arima"]


def peer_forecasts(dataset: Dataset) -> tuple[float, pd.DataFrame]:
    from statsforecast import StatsForecast, models

    roster = [
        models.Naive(alias="naive"),
        models.AutoETS(model="ANN", alias="ses"),
        models.AutoETS(model="AAN", damped=False, alias="holt"),
        models.AutoETS(SEASON, model="AAA", damped=False, alias="holt_winters"),
        models.AutoETS(SEASON, alias="ets"),
        models.ARIMA((2, 1, 2), alias="arima"),
        models.ARIMA((0, 1, 1), SEASON, (0, 1, 1), alias="airline"),
        models.AutoARIMA(season_length=SEASON, alias="auto_arima"),
    ]
    ids = np.repeat(dataset.ids, dataset.lengths)
    frame = pd.DataFrame({"unique_id": ids, "ds": dataset.times, "y": dataset.values})
    peer = StatsForecast(roster, freq=1, n_jobs=CORES, fallback_model=models.Naive())
    return timed(lambda: peer.cross_validation(HORIZON, frame, n_windows=ORIGINS, step_size=STEP))


def peer_mase(dataset: Dataset, forecasts: pd.DataFrame) -> pd.Series:
    """By the leaderboard's definition, on the folds that have two seasons to train on."""
    errors = []
    for index, name in enumerate(dataset.ids):
        y, times = dataset.values[dataset.rows(index)], dataset.times[dataset.rows(index)]
        for cutoff, fold in forecasts[forecasts["unique_id"] == name].groupby("cutoff"):
            train = y[times <= cutoff]
            if len(train) >= 2 * SEASON:
                scale = np.abs(train[SEASON:] - train[:-SEASON]).mean()
                errors.append(
                    (fold[ROSTER].sub(fold["y"], axis=0).abs().mean() / scale).rename(name)
                )
    return pd.DataFrame(errors).groupby(level=0).mean().mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=100, help="series for the peer; 1428 is all")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    whole = load_dataset(DatasetSpec("m3_monthly"))
    chosen = np.random.default_rng(args.seed).choice(len(whole.ids), args.sample, replace=False)
    sample = whole.take(np.sort(chosen))

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        split = {"horizon": HORIZON, "origins": ORIGINS, "step": STEP}
        config = {"datasets": ["m3_monthly"], "split": split, "models": ROSTER}
        (folder / "headline.yaml").write_text(yaml.safe_dump(config))
        command = [
            "run",
            "headline.yaml",
            "--no-cache",
            "--no-report",
            "--jobs",
            CORES,
            "--out",
            "run",
        ]
        run_command([*command, "--limit", 2], folder)  # compiles, if that is still to do
        runs = [run_command(command, folder)]
        peer_seconds, forecasts = peer_forecasts(sample)
        runs += [run_command(command, folder) for _ in range(2)]
        run = bench.load(folder / "run")
        fitting = run.fits["seconds"].sum() / CORES
        scores = run.scores[run.scores["series"].isin(sample.ids)]
        counts = json.dumps(run.manifest["counts"])

    ours = median(measured.seconds for measured in runs)
    scaled = peer_seconds * len(whole.ids) / args.sample
    print(f"forebench, all {len(whole.ids):,} series: {ours:.1f} s (median of 3); {counts}")
    print(f"  the harness's part: {runs[-1].seconds - fitting:.1f} s")
    print(f"  largest process: {max(measured.megabytes for measured in runs):.0f} MB")
    print(f"statsforecast, a random {args.sample:,} series, with Naive as its fallback:")
    print(f"  {peer_seconds:.1f} s, which scales to {scaled:.0f} s for all")
    print(f"ratio: {scaled / ours:.0f}\n\nMean MASE on the sample")
    accuracy = {
        "forebench": scores.groupby("model")["mase"].mean(),
        "statsforecast": peer_mase(sample, forecasts),
    }
    print(pd.DataFrame(accuracy).loc[ROSTER].round(3).to_string())


if __name__ == "__main__":
    main()
