"""Every command and its Python twin, on nine kinds of input.

Each figure is a whole process, in seconds, imports included. `growth` is the time at full size over
that at a tenth: above 10, something grows faster than its input.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from perf.timing import CHECKOUT, made_up_panel, run_command, run_python

ORDERS = [[p, 1, q] for p in range(5) for q in range(4)]
POOLED = f"{CHECKOUT / 'configs/plugins/pooled.py'}:pooled"
DECILES = [tenths / 10 for tenths in range(1, 10)]


@dataclass(frozen=True)
class Case:
    frame: pd.DataFrame
    keys: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)


def hourly_rows(share: float, m4: Path | None) -> Case:
    """M4's hourly file, or made-up series of its shape."""
    series = round(414 * share)
    if m4:
        rows = pd.read_csv(m4, nrows=series)
    else:
        values = made_up_panel(series, 960, "h", 24)["y"].to_numpy().reshape(series, -1)
        rows = pd.DataFrame(values, columns=[f"V{index + 2}" for index in range(960)])
        rows.insert(0, "V1", [f"H{index + 1}" for index in range(series)])
    return Case(rows, {"layout": "rows", "season": 24}, {"split": {"horizon": 48}})


def weekly(share: float) -> Case:
    frame, rng = made_up_panel(round(100 * share), 173, "W-FRI", 52), np.random.default_rng(1)
    frame["price"], frame["promo"] = rng.uniform(2, 3, len(frame)), rng.integers(0, 2, len(frame))
    frame["y"] *= 1 + 0.2 * frame["promo"] - 0.1 * frame["price"]
    frame.loc[frame["ds"] > frame["ds"].iloc[159], "y"] = np.nan
    return Case(frame, {"value": "y", "regressors": ["price", "promo"]})


def sparse_sales(share: float) -> Case:
    frame = made_up_panel(round(500 * share), 730, "D", 7)
    frame["y"] = np.random.default_rng(2).poisson(frame["y"] / 500)
    return Case(frame[frame["y"] > 0], {"missing": "zero"})


def categories(share: float) -> Case:
    frame = made_up_panel(round(2_000 * share), 48)
    frame["category"] = "c" + (frame.index // 48 % 40).astype(str)
    return Case(frame, {"value": "y", "attributes": ["category"]})


def many_models(share: float) -> Case:
    orders = ORDERS[: ceil(len(ORDERS) * share)]
    grid = {"order": orders, "seasonal_order": [[0, 0, 0], [0, 1, 1]]}
    return Case(made_up_panel(100, 120), config={"models": [{"model": "arima", "grid": grid}]})


def cases(m4: Path | None) -> dict[str, Callable[[float], Case]]:
    return {
        "short": lambda share: Case(made_up_panel(1, max(round(120 * share), 12))),
        "tiny": lambda share: Case(made_up_panel(round(50_000 * share), 14, "YS", 1)),
        "m4_hourly": lambda share: hourly_rows(share, m4),
        "long": lambda share: Case(made_up_panel(1, round(45_000 * share), "h", 24)),
        "regressors": weekly,
        "sparse": sparse_sales,
        "categories": categories,
        "origins": lambda share: Case(
            made_up_panel(1, 1000, "D", 7),
            config={"split": {"origins": round(500 * share), "step": 1}},
        ),
        "models": many_models,
    }


def verbs(case: Case) -> dict[str, tuple[list[str], str]]:
    """Each command, and the Python that does the same. All after `run` may need its results."""
    flags = [f"--{key}={item}" for key, value in case.keys.items() for item in np.atleast_1d(value)]
    series, group = case.frame.iloc[0, 0], case.keys.get("attributes", ["abc"])[0]
    total = case.keys.get("attributes", ["total"])[0]
    run, load = "results/case", "bench.load('results/case')"
    deciles = f"--quantiles={','.join(map(str, DECILES))}"

    def other_run(models: list[str], flag: str = "", keyword: str = "") -> tuple[list[str], str]:
        command = ["run", "case.yaml", "--out=c", f"--models={','.join(models)}", *flag.split()]
        return command, f"bench.run('case.yaml', out='c', models={models}, {keyword})"

    found = {
        "init": (["init", "data.csv", *flags], f"bench.init('data.csv', **{case.keys})"),
        "check": (["check", "case.yaml"], "bench.check('case.yaml')"),
        "run": (["run", "case.yaml"], "bench.run('case.yaml')"),
        "rerun": (["run", "case.yaml", "--out=b"], "bench.run('case.yaml', out='b')"),
        "run-quantiles": other_run(["naive", "ses"], deciles, f"quantiles={DECILES}"),
        "run-forecasts": other_run(["naive"], "--forecasts=erp.csv", "forecasts='erp.csv'"),
        "run-panel": other_run(["naive", POOLED]),
        "show": (["show", run], f"repr({load})"),
        "show-by": (["show", run, "--by", group], f"{load}.score(by={group!r})"),
        "show-sum-to": (["show", run, "--sum-to", total], f"{load}.score(sum_to={total!r})"),
        "show-steps": (
            ["show", run, "--steps=1", "--metrics=wape,owa"],
            f"{load}.score(steps=1, metrics=['wape', 'owa'])",
        ),
        "show-wide": (["show", run, "--wide", "--metrics=mase,wape", "--format=latex"], ""),
        "compare": (["compare", run, run], f"bench.compare({run!r}, {run!r})"),
        "forecast": (["forecast", run, "--out=next.csv"], f"{load}.forecast()"),
        "forecast-xlsx": (["forecast", run, "--out=a.xlsx"], f"{load}.forecast(out='a.xlsx')"),
        "forecast-quantiles": (["forecast", run, deciles], f"{load}.forecast(quantiles={DECILES})"),
        "plot": (["plot", run, "--series", series], f"{load}.plot({series!r}, 'a.png')"),
        "diagnose": (["diagnose", "case.yaml"], "bench.diagnose('case.yaml', out='d')"),
        "list": (["list", "models"], ""),
        "cache": (["cache", "info"], ""),
    }
    if "layout" in case.keys:  # Series with no dates have no common time to be summed at.
        del found["show-sum-to"]
    return found


def write_outside_forecasts(folder: Path) -> None:
    """The first model's forecasts in the finished run, as a file that another tool made."""
    points = pd.read_parquet(folder / "results/case/forecasts.parquet")
    points = points[points["model"] == points["model"].iloc[0]].rename(columns={"forecast": "erp"})
    points[["unique_id", "ds", "cutoff", "erp"]].to_csv(folder / "erp.csv", index=False)


def measure(case: Case, args: argparse.Namespace, in_python: bool) -> pd.Series:
    """The seconds of the verbs that are asked for, and of the run that they need."""
    measured = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        case.frame.to_csv(folder / "data.csv", index=False)
        config = {"datasets": [{"path": "data.csv", **case.keys}], **case.config}
        (folder / "case.yaml").write_text(yaml.safe_dump(config))
        for verb, (command, code) in verbs(case).items():
            if args.verbs and verb not in (*args.verbs, "run"):
                continue
            if verb == "run-forecasts":
                write_outside_forecasts(folder)
            if not in_python:
                measured[verb] = run_command(command, folder)
            elif code:
                measured[verb] = run_python(["-c", f"import bench; {code}"], folder)
    return pd.Series(
        {verb: m.cpu_seconds if args.cpu else m.seconds for verb, m in measured.items()}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(cases(None))}; default: all")
    parser.add_argument("--verbs", nargs="+", default=[], choices=verbs(cases(None)["short"](1)))
    parser.add_argument("--size", type=float, default=1.0, help="a share of each full size")
    parser.add_argument("--python", action="store_true", help="also time the Python twins")
    parser.add_argument("--growth", action="store_true", help="also time a tenth of the size")
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine")
    parser.add_argument("--m4", type=Path, help="the M4 competition's Hourly-train.csv")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run_command(["run", "ny_births"], Path(scratch))  # compiles, if that is still to do
    for name in args.names or cases(None):
        make = cases(args.m4)[name]
        table = measure(make(args.size), args, in_python=False).to_frame("command")
        if args.python:
            table["python"] = measure(make(args.size), args, in_python=True)
        if args.growth:
            table["tenth"] = measure(make(args.size / 10), args, in_python=False)
            table["growth"] = table["command"] / table["tenth"]
        print(f"\n{name}\n{table.round(1).to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
