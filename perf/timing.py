"""Clocks and made-up data for the benchmarks."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import psutil

Result = TypeVar("Result")
CHECKOUT = Path(__file__).parent.parent

# A child's peak memory starts at its parent's size, so a small process goes in between.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - started
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
open(sys.argv[1], "w").write(f"{seconds} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}")
sys.exit(status)
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""
    output: str
    cpu_seconds: float
    """Of the process and its workers together."""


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
            # An installed package has its bytecode, so a checkout must be allowed to keep it too.
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (env or {}),
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise SystemExit(f"{args} ended with status {done.returncode}:\n{done.stderr}")
        seconds, cpu_seconds, peak = map(float, figures.read().split())
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return Measured(seconds, megabytes, done.stdout, cpu_seconds)


def run_command(args: Sequence[object], cwd: Path, env: dict[str, str] | None = None) -> Measured:
    """Time a whole `forebench ARGS` process."""
    return run_python(["-m", "bench.cli.main", *args], cwd, env)


def with_total_memory(run: Callable[[], Result]) -> tuple[float, Result]:
    """The most megabytes that the processes it starts hold at once, sampled, and its result."""
    peak, finished = 0.0, threading.Event()

    def sample() -> None:
        nonlocal peak
        while not finished.wait(0.1):
            family = psutil.Process().children(recursive=True)
            try:
                peak = max(peak, sum(process.memory_info().rss for process in family) / 2**20)
            except psutil.NoSuchProcess:
                continue

    threading.Thread(target=sample, daemon=True).start()
    try:
        result = run()
    finally:
        finished.set()
    return peak, result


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
