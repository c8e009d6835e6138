"""Clocks and made-up data for the benchmarks."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

Result = TypeVar("Result")
CHECKOUT = Path(__file__).parent.parent

# A child's peak memory starts at its parent's size, so a small process goes in between.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - started
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
open(sys.argv[1], "w").write(f"{seconds} {peak}")
sys.exit(status)
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""
    output: str


def timed(function: Callable[[], Result]) -> tuple[float, Result]:
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def run_python(args: Sequence[object], cwd: Path, env: dict[str, str] | None = None) -> Measured:
    """Time a whole `python ARGS` process."""
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [sys.executable, "-Sc", _LAUNCHER, figures.name, sys.executable, *map(str, args)],
            cwd=cwd,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise SystemExit(f"{args} ended with status {done.returncode}:\n{done.stderr}")
        seconds, peak = map(float, figures.read().split())
    return Measured(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), done.stdout)


def run_command(args: Sequence[object], cwd: Path, env: dict[str, str] | None = None) -> Measured:
    """Time a whole `forebench ARGS` process."""
    return run_python(["-m", "bench.cli.main", *args], cwd, env)


def made_up_panel(
    series: int, length: int, frequency: str = "MS", season: int = 12, seed: int = 0
) -> pd.DataFrame:
    """Positive series with a drifting level, a season and noise, as `unique_id, ds, y`."""
    rng = np.random.default_rng(seed)
    level = rng.normal(0.002, 0.02, (series, length)).cumsum(axis=1) * min(
        1, (200 / length) ** 0.75
    )
    phase = 2 * np.pi * (np.arange(length) / season + rng.random((series, 1)))
    noise = rng.normal(0, 0.05, (series, length))
    y = rng.lognormal(5, 1, (series, 1)) * np.exp(level + 0.2 * np.sin(phase) + noise)
    return pd.DataFrame(
        {
            "unique_id": np.repeat([f"s{index}" for index in range(series)], length),
            "ds": np.tile(pd.date_range("2010-01-01", periods=length, freq=frequency), series),
            "y": y.ravel().round(2),
        }
    )
