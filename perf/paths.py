"""Every command and its Python twin, on eight kinds of input, at full size and at a tenth.

Each figure is a whole process, in seconds, imports included. `growth` is full size over a tenth:
above 10, something grows faster than its input.
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from perf.timing import made_up_panel, run_command, run_python

ORDERS = [[p, 1, q] for p in range(5) for q in range(4)]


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


def many_models(share: float) -> Case:
    orders = ORDERS[: round(len(ORDERS) * share)]
    grid = {"order": orders, "seasonal_order": [[0, 0, 0], [0, 1, 1]]}
    return Case(made_up_panel(100, 120), config={"models": [{"model": "arima", "grid": grid}]})


def cases(m4: Path | None) -> dict[str, Callable[[float], Case]]:
    return {
        "short": lambda share: Case(made_up_panel(1, round(120 * share))),
        "tiny": lambda share: Case(made_up_panel(round(50_000 * share), 14, "YS", 1)),
        "m4_hourly": lambda share: hourly_rows(share, m4),
        "long": lambda share: Case(made_up_panel(1, round(45_000 * share), "h", 24)),
        "regressors": weekly,
        "sparse": sparse_sales,
        "origins": lambda share: Case(
            made_up_panel(1, 1000, "D", 7),
            config={"split": {"origins": round(500 * share), "step": 1}},
        ),
        "models": many_models,
    }


def verbs(case: Case, series: str) -> dict[str, tuple[list[str], str]]:
    """Each command, and the Python that does the same, in an order in which they can run."""
    flags = [f"--{key}={item}" for key, value in case.keys.items() for item in np.atleast_1d(value)]
    return {
        "init": (["init", "data.csv", *flags], f"bench.init('data.csv', **{case.keys})"),
        "check": (["check", "case.yaml"], "bench.check('case.yaml')"),
        "run": (["run", "case.yaml"], "bench.run('case.yaml')"),
        "rerun": (["run", "case.yaml", "--out=b"], "bench.run('case.yaml', out='b')"),
        "show": (["show", "b"], "repr(bench.load('b'))"),
        "compare": (["compare", "results/case", "b"], "bench.compare('results/case', 'b')"),
        "forecast": (["forecast", "b", "--out=next.csv"], "bench.load('b').forecast()"),
        "plot": (["plot", "b", "--series", series], f"bench.load('b').plot({series!r}, 'a.png')"),
        "diagnose": (["diagnose", "case.yaml"], "bench.diagnose('case.yaml', out='d')"),
        "list": (["list", "models"], ""),
        "cache": (["cache", "info"], ""),
    }


def measure(case: Case) -> pd.DataFrame:
    seconds: dict[str, dict[str, float]] = {"command": {}, "python": {}}
    with tempfile.TemporaryDirectory() as scratch:
        shell, python = Path(scratch, "shell"), Path(scratch, "python")
        shell.mkdir()
        case.frame.to_csv(shell / "data.csv", index=False)
        config = {"datasets": [{"path": "data.csv", **case.keys}], **case.config}
        (shell / "case.yaml").write_text(yaml.safe_dump(config))
        shutil.copytree(shell, python)
        for verb, (command, code) in verbs(case, case.frame.iloc[0, 0]).items():
            seconds["command"][verb] = run_command(command, shell).seconds
            if code:
                seconds["python"][verb] = run_python(
                    ["-c", f"import bench; {code}"], python
                ).seconds
    return pd.DataFrame(seconds).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(cases(None))}; default: all")
    parser.add_argument("--m4", type=Path, help="the M4 competition's Hourly-train.csv")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run_command(["run", "ny_births"], Path(scratch))  # compiles, if that is still to do
    for name in args.names or cases(None):
        full, tenth = (measure(cases(args.m4)[name](share)) for share in (1, 0.1))
        table = pd.concat({"full": full, "tenth": tenth, "growth": full / tenth})
        print(f"\n{name}\n{table.round(1).to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
