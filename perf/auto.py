"""`auto` against Chronos-2: error, quantile loss, coverage and CPU time, on a config's datasets.

Run as `python -m perf.auto FOLDER`. The folder has suite.yaml, and reference.csv with each
dataset's `metric` (`mase` or `root_msse`), `best_of_nine`, `chronos2` and `chronos2_sql`. Each side
is a whole process that also gives the deciles and the 95% interval. It needs the extra `chronos`.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

import bench
from perf.timing import run_command

CHRONOS = {
    "name": "chronos2",
    "model": "chronos:amazon/chronos-2",
    "params": {"context_length": 2048},
}
BOTH = {"name": "both", "model": "ensemble", "params": {"of": ["auto", "chronos2"]}}


def backtest(suite: Path, models: list[Any], folder: Path, cache: Path) -> float:
    """Run the suite into `folder / "run"`, and return the CPU seconds."""
    config = yaml.safe_load((suite / "suite.yaml").read_text())
    for dataset in config["datasets"]:
        if "path" in dataset:
            dataset["path"] = str((suite / dataset["path"]).resolve())
    config |= {"models": models, "metrics": ["mase", "msse", "sql"], "levels": [80, 95]}
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"timeout": 3600}))
    command = ["run", "config.yaml", "--no-report", "--out", "run", "--cache-dir", cache]
    return run_command(command, folder).cpu_seconds


def geometric_mean(ratios: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(ratios).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--cache-dir", type=Path, help="reuse fits, which voids their CPU times")
    parser.add_argument(
        "--only-auto", action="store_true", help="take Chronos-2 from the reference"
    )
    args = parser.parse_args()
    reference = pd.read_csv(args.suite / "reference.csv", index_col="dataset")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cache = (args.cache_dir or folder / "cache").resolve()
        run_command(["run", "ny_births", "--no-report"], folder)  # compiles, if that is still to do
        seconds = {"auto": backtest(args.suite, ["auto"], folder, cache)}
        if not args.only_auto:
            seconds["chronos2"] = backtest(args.suite, [CHRONOS], folder, cache)
        others = [] if args.only_auto else [CHRONOS, BOTH]
        backtest(args.suite, ["auto", "boosted", *others], folder, cache)
        board = bench.load(folder / "run").leaderboard

    def column(name: str) -> pd.DataFrame:
        return board.pivot(index="dataset", columns="model", values=name).loc[reference.index]

    is_smooth = reference["metric"] == "mase"
    errors = column("mase").where(is_smooth, np.sqrt(column("msse")), axis=0)
    chronos = errors.get("chronos2", reference["chronos2"])
    table = errors.drop(columns="chronos2", errors="ignore").div(chronos, axis=0)
    table["auto / best of nine"] = errors["auto"] / reference["best_of_nine"]
    table["chronos2 / reference"] = chronos / reference["chronos2"]
    table["auto's sql"] = column("sql")["auto"] / column("sql").get(
        "chronos2", reference["chronos2_sql"]
    )
    table.loc["geometric mean"] = geometric_mean(table)
    print(f"Ratios to Chronos-2\n{table.round(3).to_string()}")
    for level in (80, 95):
        coverage = column(f"coverage_{level}")["auto"][is_smooth].mean()
        print(
            f"auto's {level}% intervals cover {coverage:.1f}% of the sets that are not intermittent"
        )
    print("CPU seconds:", ", ".join(f"{name} {spent:.0f}" for name, spent in seconds.items()))


if __name__ == "__main__":
    main()
