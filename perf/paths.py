"""Every command, each flag that changes its work, and their Python twins, on inputs of many kinds.

A command's figure is its whole process, in seconds. The twins share one process, so theirs leave
out the imports. `growth` is the time at full size over that at a tenth: above 10, something grows
faster than its input. With no options, the whole takes about five minutes on two cores.
"""

import argparse
import json
import shlex
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml

from perf.timing import CHECKOUT, made_up_panel, run_command, run_python

ORDERS = [[p, 1, q] for p in range(5) for q in range(4)]
POOLED = f"{CHECKOUT / 'configs/plugins/pooled.py'}:pooled"
DECILES = [tenths / 10 for tenths in range(1, 10)]
BASELINES = ["naive", "seasonal_naive", "drift"]
COMBINED = [
    *BASELINES,
    {"name": "log_drift", "model": "drift", "transform": "log"},
    {"name": "blend", "model": "ensemble", "params": {"of": BASELINES}},
    {"name": "best", "model": "select", "params": {"of": BASELINES}},
]
CORE = ("run", "show-steps", "forecast", "plot")
"""The paths that every case takes."""
_TWINS = """
import json, os, sys, time, bench, bench.experiment.pipeline
clock = (lambda: sum(os.times()[:4])) if sys.argv[2] == "cpu" else time.perf_counter
seconds = {}
for name, code in json.loads(sys.argv[1]).items():
    started = clock()
    exec(code)
    seconds[name] = clock() - started
print(json.dumps(seconds))
"""


@dataclass(frozen=True)
class Case:
    frame: pd.DataFrame
    keys: dict[str, Any] = field(default_factory=dict)
    """Of the dataset."""
    config: dict[str, Any] = field(default_factory=dict)
    paths: tuple[str, ...] | None = ()
    """Those that this input strains, beyond CORE. None: all of them, and their twins."""
    file: str = "data.csv"
    future: pd.DataFrame | None = None


class Twins(NamedTuple):
    command: str
    python: str = ""


def large(share: float) -> Case:
    frame = made_up_panel(round(10_000 * share), 48)
    frame["category"] = "c" + (frame.index // 48 % 40).astype(str)
    frame["price"] = 1 + frame.index // 48 % 7
    keys = {"value": "y", "attributes": ["category"], "weight": "price"}
    return Case(frame, keys, {"models": [*BASELINES, "mean"]}, paths=None)


def hourly_rows(share: float, m4: Path | None) -> Case:
    """M4's hourly file, or made-up series of its shape."""
    series = ceil(60 * share)
    if m4:
        rows = pd.read_csv(m4, nrows=series)
    else:
        values = made_up_panel(series, 960, "h", 24)["y"].to_numpy().reshape(series, -1)
        rows = pd.DataFrame(values, columns=[f"V{index + 2}" for index in range(960)])
        rows.insert(0, "V1", [f"H{index + 1}" for index in range(series)])
    return Case(rows, {"layout": "rows", "season": 24}, {"split": {"horizon": 48}}, ("check",))


def weekly(share: float) -> Case:
    """A workbook with regressors of each kind, and a file with their future."""
    frame, rng = made_up_panel(ceil(40 * share), 173, "W-FRI", 52), np.random.default_rng(1)
    frame["price"], frame["promo"] = rng.uniform(2, 3, len(frame)), rng.integers(0, 2, len(frame))
    frame["y"] *= 1 + 0.2 * frame["promo"] - 0.1 * frame["price"]
    frame["visits"] = frame["y"] * rng.lognormal(0, 0.1, len(frame))
    later = frame["ds"] > frame["ds"].iloc[159]
    keys = {"value": "y", "regressors": ["price", "promo"], "past_regressors": ["visits"]}
    future = frame[later].drop(columns=["y", "visits"])
    return Case(frame[~later], keys | {"holidays": "US"}, {}, ("check",), "data.xlsx", future)


def sparse_sales(share: float) -> Case:
    frame = made_up_panel(ceil(300 * share), 730, "D", 7)
    frame["y"] = np.random.default_rng(2).poisson(frame["y"] / 500)
    paths = ("show-sum-to", "forecast-xlsx")
    return Case(frame[frame["y"] > 0], {"missing": "zero"}, paths=paths, file="data.parquet")


def ragged(share: float) -> Case:
    """Daily series that start and end apart, and lack some values."""
    frame, rng = made_up_panel(ceil(1_000 * share), 200, "D", 7), np.random.default_rng(3)
    series, step = np.divmod(frame.index, 200)
    kept = (step >= series % 90) & (step < 200 - 30 * (series % 11 == 1))
    frame = frame[kept & (rng.random(len(frame)) > 0.03)]
    paths = ("run-panel", "show-sum-to")
    return Case(frame, {"missing": "fill"}, {"models": COMBINED}, paths)


def many_models(share: float) -> Case:
    orders = ORDERS[: ceil(len(ORDERS) * share)]
    grid = {"order": orders, "seasonal_order": [[0, 0, 0], [0, 1, 1]]}
    config = {"models": [{"model": "arima", "grid": grid}]}
    return Case(made_up_panel(30, 120), config=config, paths=("show-wide", "compare"))


def cases(m4: Path | None) -> dict[str, Callable[[float], Case]]:
    return {
        "short": lambda share: Case(made_up_panel(1, max(round(120 * share), 36)), paths=None),
        "large": large,
        "tiny": lambda share: Case(made_up_panel(round(5_000 * share), 14, "YS", 1)),
        "m4_hourly": lambda share: hourly_rows(share, m4),
        "long": lambda share: Case(
            made_up_panel(1, round(45_000 * share), "h", 24), paths=("diagnose",)
        ),
        "regressors": weekly,
        "sparse": sparse_sales,
        "ragged": ragged,
        "origins": lambda share: Case(
            made_up_panel(1, 1000, "D", 7),
            config={"split": {"origins": ceil(100 * share), "step": 1}},
            paths=("compare",),
        ),
        "models": many_models,
    }


def _twins(command: str, call: str, **options: Any) -> Twins:
    """A command and the start of its call, each given these options."""
    flags = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        if value is False:
            flags.append(f"--no-{flag}")
        elif name in ("levels", "quantiles"):
            flags.append(f"--{flag}={','.join(map(str, value))}")
        else:
            flags += [f"--{flag}={each}" for each in np.atleast_1d(value)]
    return Twins(f"{command} {shlex.join(flags)}", f"{call}**{options})")


def paths(case: Case, scheduler: str | None) -> dict[str, Twins]:
    """Each command, and the Python that does the same. All after `run` may need its results."""
    series, load = case.frame.iloc[0, 0], "bench.load('run')"
    group, total = (case.keys.get("attributes", [name])[0] for name in ("abc", "total"))

    def run(models: list[str] = BASELINES, **options: Any) -> Twins:
        options |= {"out": "other", "report": False, "models": models}
        return _twins("run case.yaml", "bench.run('case.yaml', ", **options)

    def show(**options: Any) -> Twins:
        return _twins("show run", f"{load}.score(", **options)

    def forecast(**options: Any) -> Twins:
        options |= {} if case.future is None else {"future": "future.csv"}
        return _twins("forecast run", f"{load}.forecast(", **options)

    return {
        "init": _twins(f"init {case.file}", f"bench.init({case.file!r}, ", **case.keys),
        "check": _twins("check case.yaml", "bench.check('case.yaml', "),
        "run": _twins("run case.yaml", "bench.run('case.yaml', ", out="run"),
        "rerun": _twins("run case.yaml", "bench.run('case.yaml', ", out="again", report=False),
        "run-bare": run(cache=False, jobs=1),
        "run-sliding": run(window=24, gap=1, horizon=3, origins=4, align="end"),
        "run-quantiles": run(levels=[80, 95], quantiles=DECILES),
        "run-forecasts": run(["naive"], forecasts="erp.csv"),
        "run-panel": run(["naive", POOLED]),
        "run-combined": _twins("run combined.yaml", "bench.run('combined.yaml', ", report=False),
        **({"run-dask": run(cache=False, scheduler=scheduler)} if scheduler else {}),
        "show": Twins("show run", f"repr({load})"),
        "show-by": show(by=group),
        "show-sum-to": show(sum_to=total),
        "show-steps": show(steps=1, metrics=["wape", "owa"]),
        "show-wide": Twins("show run --wide --metrics mase,wape --format latex"),
        "notebook": Twins("", f"{load}._repr_html_()"),
        "frames": Twins("", f"r = {load}; r.forecasts, r.fits, r.scores"),
        "compare": Twins("compare run run", "bench.compare('run', 'run')"),
        "forecast": forecast(out="next.csv"),
        "forecast-xlsx": forecast(out="next.xlsx"),
        "forecast-quantiles": forecast(model="seasonal_naive", horizon=24, quantiles=DECILES),
        "plot": _twins("plot run", f"{load}.plot(", series=series, out="series.png"),
        "diagnose": _twins("diagnose case.yaml", "bench.diagnose('case.yaml', "),
        "list": Twins("list models"),
        "cache": Twins("cache clear"),
    }


def write_inputs(case: Case, folder: Path) -> None:
    write = {".csv": "to_csv", ".xlsx": "to_excel", ".parquet": "to_parquet"}
    getattr(case.frame, write[Path(case.file).suffix])(folder / case.file, index=False)
    if case.future is not None:
        case.future.to_csv(folder / "future.csv", index=False)
    config = {"datasets": [{"path": case.file, **case.keys}], **case.config}
    (folder / "case.yaml").write_text(yaml.safe_dump(config))
    (folder / "combined.yaml").write_text(yaml.safe_dump(config | {"models": COMBINED}))


def write_outside_forecasts(folder: Path) -> None:
    """The first model's forecasts in the finished run, as a file that another tool made."""
    points = pd.read_parquet(folder / "run/forecasts.parquet")
    points = points[points["model"] == points["model"].iloc[0]].rename(columns={"forecast": "erp"})
    points[["unique_id", "ds", "cutoff", "erp"]].to_csv(folder / "erp.csv", index=False)


def measure(case: Case, args: argparse.Namespace, with_twins: bool) -> pd.DataFrame:
    """The seconds of the paths that are asked for, and of the run that they need."""
    chosen = paths(case, args.scheduler)
    if args.paths or case.paths is not None:
        names = ("run", *args.paths) if args.paths else (*CORE, *(case.paths or ()))
        chosen = {name: twins for name, twins in chosen.items() if name in names}
    table = pd.DataFrame(index=list(chosen), columns=["command"], dtype=float)
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        write_inputs(case, folder := Path(first))
        for name, (command, _) in chosen.items():
            if name == "run-forecasts":
                write_outside_forecasts(folder)
                Path(second, "erp.csv").write_bytes((folder / "erp.csv").read_bytes())
            if command:
                measured = run_command(shlex.split(command), folder)
                table.loc[name, "command"] = measured.cpu_seconds if args.cpu else measured.seconds
        if with_twins:
            write_inputs(case, folder := Path(second))
            calls = json.dumps({name: python for name, (_, python) in chosen.items() if python})
            measured = run_python(["-c", _TWINS, calls, "cpu" if args.cpu else "wall"], folder)
            table["python"] = pd.Series(json.loads(measured.output))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(cases(None))}; default: all")
    parser.add_argument("--paths", nargs="+", choices=paths(cases(None)["short"](1), "any"))
    parser.add_argument("--size", type=float, default=1.0, help="a share of each full size")
    parser.add_argument("--python", action="store_true", help="time the twins on every input")
    parser.add_argument("--growth", action="store_true", help="also time a tenth of the size")
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine")
    parser.add_argument("--m4", type=Path, help="the M4 competition's Hourly-train.csv")
    parser.add_argument("--scheduler", help="also time a run on this Dask cluster")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run_command(["run", "ny_births"], Path(scratch))  # compiles, if that is still to do
    for name in args.names or cases(None):
        make = cases(args.m4)[name]
        case = make(args.size)
        table = measure(case, args, with_twins=args.python or case.paths is None)
        if args.growth:
            table["tenth"] = measure(make(args.size / 10), args, with_twins=False)["command"]
            table["growth"] = table["command"] / table["tenth"]
        print(f"\n{name}\n{table.round(1).to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
