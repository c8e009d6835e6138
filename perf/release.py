"""The waits that users meet, against an earlier release and statsforecast, with their accuracy.

Run as `python -m perf.release CHECKOUT --suite FOLDER --files FOLDER`, where CHECKOUT holds the
earlier release's `bench`. Each side is a whole process on two cores, with its engine compiled.
"""

import argparse
import tempfile
from math import ceil
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml

from perf.scaling import CORES, EIGHT, peer_backtest, write_m3, write_panel
from perf.timing import CHECKOUT, Measured, made_up_panel, run_command, with_total_memory

NINE = ["seasonal_naive", *EIGHT]
BARE = ("--no-cache", "--no-report")
SUITE_SETS = {
    "daily": (7, ("vic_daily", "m5_items")),
    "hourly": (24, ("vic_hourly", "m4_hourly")),
}
"""The one season that both sides are given, and the suite's datasets of that frequency."""
FILE_KEYS: dict[str, dict[str, Any]] = {
    "nybirths.dat": {"season": 12},
    "shampoo.csv": {"frequency": "monthly"},
    "yahoo_GOOG.csv": {"value": "Close"},
    "worldbank_population.csv": {"id": "Country Code"},
    "walmart_store_sales.csv": {"id": "Store", "value": "Weekly_Sales"},
    "pjm_EKPC_hourly.csv": {"duplicates": "mean"},
    "aus_production_quarterly.csv": {
        "value": ["Beer", "Tobacco", "Bricks", "Cement", "Electricity", "Gas"]
    },
    "AirQualityUCI.csv": {"time": ["Date", "Time"], "value": "CO(GT)", "na_values": ["-200"]},
    "M4-Hourly-train.csv": {"layout": "rows", "season": 24},
    "superstore_orders.csv": {
        "value": "Quantity",
        "id": ["Sub-Category", "Region"],
        "frequency": "monthly",
        "duplicates": "sum",
        "missing": "zero",
    },
    "m5_items_with_prices.parquet": {
        "id": ["item_id", "store_id"],
        "value": "value",
        "time": "date",
    },
    "vic_elec_hourly.csv": {"value": "Demand"},
}
"""What a user has to say of the files that cannot be read without any key."""
NOT_HISTORIES = ("README.md", "M4-Hourly-test.csv", "M4-Hourly-submission-024.csv")


class Result(NamedTuple):
    measured: Measured
    leaderboard: pd.DataFrame

    def scores(self, metric: str) -> pd.Series:
        """Each model's geometric mean over the datasets."""
        return np.exp(np.log(self.leaderboard[metric]).groupby(self.leaderboard["model"]).mean())

    def leader(self) -> str:
        """For runs whose folds differ: the leader's errors over the seasonal naive's."""
        name, parts = self.leaderboard["model"].iloc[0], []
        for metric in ("mase", "rmse"):
            scores = self.scores(metric)
            parts.append(f"{metric} {scores[name] / scores.get('seasonal_naive', np.nan):.3f}")
        return f"{name}, {', '.join(parts)}"


def backtest(checkout: Path, source: object, *flags: object) -> Result:
    """`forebench run` from this checkout, in a new folder, so with an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        command = ["run", source, "--out", "run", "--jobs", CORES, *flags]
        measured = run_command(command, Path(scratch), {"PYTHONPATH": str(checkout)})
        return Result(measured, pd.read_csv(Path(scratch, "run", "leaderboard.csv")))


def write_config(folder: Path, config: dict[str, Any]) -> Path:
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder / "config.yaml"


def print_ratio(ours: Measured, theirs: Measured, name: str, goal: str) -> None:
    print(
        f"  {ours.seconds:.1f} s against {name}'s {theirs.seconds:.1f} s: "
        f"{theirs.seconds / ours.seconds:.2f} times as fast ({goal}); "
        f"in CPU time, {ours.cpu_seconds:.1f} s and {theirs.cpu_seconds:.1f} s: "
        f"{theirs.cpu_seconds / ours.cpu_seconds:.2f}"
    )


def print_scores(metric: str, sides: dict[str, pd.Series]) -> None:
    table = pd.DataFrame(sides).rename_axis(metric).T.round(4)
    print("  " + table.to_string().replace("\n", "\n  "))


def on_the_same_folds(config: Path, release: Path, goal: str, repeats: int = 1) -> None:
    """Both checkouts in turn. Of several repeats, the one with the median ratio is shown."""
    pairs = [
        (backtest(CHECKOUT, config, *BARE), backtest(release, config, *BARE))
        for _ in range(repeats)
    ]
    ratios = [theirs.measured.seconds / ours.measured.seconds for ours, theirs in pairs]
    ours, theirs = pairs[ratios.index(median(ratios))]
    if ours.leaderboard["folds"].max() != theirs.leaderboard["folds"].max():
        raise SystemExit("The two checkouts made different folds, so their times do not compare.")
    print_ratio(ours.measured, theirs.measured, "the release", goal)
    print_scores("mase", {"now": ours.scores("mase"), "release": theirs.scores("mase")})


def nine_models(folder: Path, args: argparse.Namespace) -> None:
    suite = yaml.safe_load((args.suite / "suite.yaml").read_text())
    entries = {entry["name"]: entry for entry in suite["datasets"]}
    for frequency, (season, names) in SUITE_SETS.items():
        datasets = []
        for name in names:
            path, split = args.suite / entries[name]["path"], entries[name]["split"]
            series = pd.read_parquet(path, columns=["unique_id"])["unique_id"].nunique()
            own = {"path": str(path), "season": season, "limit": ceil(series * args.size)}
            own["split"] = split | {"origins": ceil(split["origins"] * args.size)}
            datasets.append(entries[name] | own | {"nonnegative": False})
        print(f"The nine models on {frequency} series: {', '.join(names)}")
        config = write_config(folder, {"datasets": datasets, "models": NINE, "metrics": ["mase"]})
        on_the_same_folds(config, args.release, "goal 2, least 1.5")


def headline(folder: Path, args: argparse.Namespace) -> None:
    series = ceil(1428 * args.size)
    print(f"The headline: eight models on {series:,} M3 monthly series, the median of three")
    on_the_same_folds(write_m3(folder, series), args.release, "goal 2, least 1.4", repeats=3)


def baselines(folder: Path, args: argparse.Namespace) -> None:
    series = ceil(100_000 * args.size)
    print(f"{12 * series:,} baseline fits on {series:,} series from CSV, with no cache or report")
    data = write_panel(folder, series, "csv")
    ours = backtest(CHECKOUT, data.with_suffix(".yaml"), *BARE)
    peer, peer_mae = peer_backtest(data, CORES)
    print_ratio(ours.measured, peer, "statsforecast", "goal 2, least 1.5")
    print_scores("mae", {"now": ours.scores("mae"), "statsforecast": peer_mae})


def large_panel(folder: Path, args: argparse.Namespace) -> None:
    series = ceil(30_000 * args.size)
    sampled = ceil(series * args.release_share)
    print(f"A run with no config on {series:,} daily series of 447 sales counts")
    frame = made_up_panel(series, 447, "D", 7)
    frame["y"] = np.random.default_rng(2).poisson(frame["y"] / 250)
    for name, count in (("all", series), ("sample", sampled), ("one", 1)):
        frame[: 447 * count].to_parquet(folder / f"{name}.parquet")
    del frame
    megabytes, ours = with_total_memory(lambda: backtest(CHECKOUT, folder / "all.parquet"))
    one, theirs = (backtest(args.release, folder / f"{name}.parquet") for name in ("one", "sample"))

    def scaled(field: str) -> float:
        fixed = getattr(one.measured, field)
        return fixed + (getattr(theirs.measured, field) - fixed) * series / sampled

    whole = theirs.measured._replace(seconds=scaled("seconds"), cpu_seconds=scaled("cpu_seconds"))
    print_ratio(ours.measured, whole, "the release", "goal 1, least 0.67")
    if sampled < series:
        print(f"  the release's times are scaled up from {sampled:,} series, but for its start")
    print(f"  {megabytes:,.0f} MB over all processes (at most 3,072)")
    print(f"  leader over seasonal naive, now: {ours.leader()}; release: {theirs.leader()}")


def real_files(folder: Path, args: argparse.Namespace) -> None:
    paths = [path for path in args.files.iterdir() if path.name not in NOT_HISTORIES]
    paths = sorted(paths, key=lambda path: path.stat().st_size)[: ceil(len(paths) * args.size)]
    print("A run with no roster or split on each file (at most 30 s; 3 s for one short series)")
    print(
        f"  {'':30}{'now':>6}{'release':>8}{'ratio':>6}  leader over seasonal naive: now; release"
    )
    for path in paths:
        dataset = {"path": str(path), **FILE_KEYS.get(path.name, {})}
        config = write_config(folder, {"datasets": [dataset]})
        ours = backtest(CHECKOUT, config)
        line = f"  {path.name:30}{ours.measured.seconds:6.1f}"
        try:
            theirs = backtest(args.release, config)
        except SystemExit:
            print(f"{line}{'':14}  {ours.leader()}; the release fails", flush=True)
            continue
        seconds = theirs.measured.seconds
        line += f"{seconds:8.1f}{seconds / ours.measured.seconds:6.2f}"
        print(f"{line}  {ours.leader()}; {theirs.leader()}", flush=True)


ROWS = {
    "nine": nine_models,
    "headline": headline,
    "baselines": baselines,
    "panel": large_panel,
    "files": real_files,
}


def main() -> None:
    def full_path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=full_path, help="a checkout of the earlier release")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--suite", type=full_path, help="for `nine`: the folder of suite.yaml")
    parser.add_argument("--files", type=full_path, help="for `files`: a folder of data files")
    parser.add_argument(
        "--size", type=float, default=1.0, help="the share of each row's series, origins or files"
    )
    parser.add_argument(
        "--release-share",
        type=float,
        default=0.25,
        help="for `panel`: the share of the series that the release is timed on",
    )
    args = parser.parse_args()
    if not (args.release / "bench").is_dir():
        parser.error(f"{args.release} has no folder `bench`")
    for row, option in (("nine", "suite"), ("files", "files")):
        if row in args.rows and not getattr(args, option):
            parser.error(f"the row `{row}` needs --{option}")
    for checkout in (CHECKOUT, args.release):
        backtest(checkout, "ny_births", *BARE)  # compiles, if that is still to do
    for row in args.rows:
        with tempfile.TemporaryDirectory() as scratch:
            ROWS[row](Path(scratch), args)
        print(flush=True)


if __name__ == "__main__":
    main()
