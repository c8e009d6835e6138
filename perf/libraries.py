"""statsforecast's and sktime's models through Forebench, and through each library's own backtest.

Both sides are whole processes that read the same CSV, on the same cores, and score by MAE.
Forebench also writes its run folder. Usage: python -m perf.libraries [--series N] [--jobs N]
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from bench.core.specs import DatasetSpec
from bench.data.load import load_dataset
from perf.timing import made_up_panel, run_command, run_python

LENGTH, HORIZON, ORIGINS, SEASON = 96, 12, 3, 12

STATSFORECAST_MODELS = ["AutoETS", "AutoTheta", "SeasonalNaive"]
CROSS_VALIDATION = f"""
import sys
import pandas as pd
from statsforecast import StatsForecast, models
names = {STATSFORECAST_MODELS}
roster = [getattr(models, name)(season_length={SEASON}) for name in names]
folds = StatsForecast(roster, freq="MS", n_jobs=int(sys.argv[1])).cross_validation(
    df=pd.read_csv("panel.csv", parse_dates=["ds"]),
    h={HORIZON}, n_windows={ORIGINS}, step_size={HORIZON},
)
print(*[(folds[name] - folds.y).abs().mean() for name in names])
"""

SKTIME_MODELS = ["NaiveForecaster", "PolynomialTrendForecaster", "ThetaForecaster"]
EVALUATE = f"""
import numpy as np, pandas as pd
from sktime.forecasting.model_evaluation import evaluate
from sktime.forecasting.naive import NaiveForecaster
from sktime.forecasting.theta import ThetaForecaster
from sktime.forecasting.trend import PolynomialTrendForecaster
from sktime.performance_metrics.forecasting import MeanAbsoluteError
from sktime.split import ExpandingWindowSplitter
panel = pd.read_csv("panel.csv", parse_dates=["ds"])
every = [rows.set_index("ds").y.to_period("M") for _, rows in panel.groupby("unique_id")]
folds = ExpandingWindowSplitter(
    range(1, {HORIZON + 1}), initial_window={LENGTH - ORIGINS * HORIZON}, step_length={HORIZON}
)
roster = NaiveForecaster(sp={SEASON}), PolynomialTrendForecaster(), ThetaForecaster(sp={SEASON})
for model in roster:
    scores = [evaluate(model, folds, y, scoring=MeanAbsoluteError()) for y in every]
    print(np.mean([score.test_MeanAbsoluteError for score in scores]))
"""


def m3_panel(series: int) -> pd.DataFrame:
    """Random M3 monthly series, which differ in length. Their dates are made up."""
    whole = load_dataset(DatasetSpec("m3_monthly"))
    chosen = whole.take(np.sort(np.random.default_rng(0).permutation(len(whole.ids))[:series]))
    months = pd.date_range("2000-01-01", periods=chosen.lengths.max(), freq="MS")
    return pd.DataFrame(
        {
            "unique_id": np.repeat(chosen.ids, chosen.lengths),
            "ds": np.concatenate([months[:length] for length in chosen.lengths]),
            "y": chosen.values,
        }
    )


def compare(library: str, names: list[str], script: str, panel: pd.DataFrame, jobs: int) -> None:
    models = [f"{library}:{name}" for name in names]
    config = {
        # Neither library clips at zero, and both count back from each series' own end.
        "datasets": [{"name": "panel", "path": "panel.csv", "nonnegative": False}],
        "split": {"horizon": HORIZON, "origins": ORIGINS, "align": "end"},
        "models": models,
        "metrics": ["mae"],
    }
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        panel.to_csv(folder / "panel.csv", index=False)
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        theirs = run_python(["-c", script, jobs], folder)
        options = ["--out", "run", "--jobs", jobs, "--no-cache", "--no-report"]
        ours = run_command(["run", "config.yaml", *options], folder)
        board = pd.read_csv(folder / "run/leaderboard.csv", index_col="model")
        fitting = pd.read_parquet(folder / "run/fits.parquet").seconds.sum() / jobs
    # statsforecast's backtest keeps its forecasts as float32.
    np.testing.assert_allclose(board.mae[models], np.array(theirs.output.split(), float), rtol=1e-4)
    print(
        f"{library}, {panel.unique_id.nunique() * ORIGINS * len(names):,} fits, the same MAEs: "
        f"its own backtest {theirs.seconds:.1f} s, Forebench {ours.seconds:.1f} s "
        f"({fitting:.1f} s of it inside the models); {theirs.seconds / ours.seconds:.2f}x as fast"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    made_up = made_up_panel(args.series, LENGTH)
    print("Made-up series of one length")
    compare("statsforecast", STATSFORECAST_MODELS, CROSS_VALIDATION, made_up, args.jobs)
    compare("sktime", SKTIME_MODELS, EVALUATE, made_up, args.jobs)
    print("M3 monthly")
    compare(
        "statsforecast", STATSFORECAST_MODELS, CROSS_VALIDATION, m3_panel(args.series), args.jobs
    )


if __name__ == "__main__":
    main()
