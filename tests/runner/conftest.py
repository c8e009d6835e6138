import subprocess
import sys
import time
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import yaml

from bench.core.calendar import Calendar
from bench.core.dataset import Dataset, Folds, origins_from_end
from bench.core.forecasts import Forecasts
from bench.core.specs import ModelSpec
from bench.models.model import Model
from bench.models.roster import resolve
from bench.runner.driver import Settings, Workload, fit_models

PLUGINS = Path(__file__).with_name("misbehaving.py")


@pytest.fixture(scope="session")
def model():
    """A built-in, a function, or with a leading colon a function of misbehaving.py."""

    def make(what, **params):
        reference = f"{PLUGINS}{what}" if str(what).startswith(":") else what
        return resolve(ModelSpec(getattr(what, "__name__", what), reference, params))

    return make


@pytest.fixture(scope="session")
def make_workload(model):
    """Series `i` is 100 i, 100 i + 1, ..., unless `values` has a row for each."""

    def make(*models, series=6, ends=(20,), horizon=3, gap=0, values=None, season=4, **more):
        if values is None:
            values = 100.0 * np.arange(series)[:, None] + np.arange(30)
        series, length = np.shape(values)
        days = np.datetime64("2020-01-01", "us") + np.arange(length) * np.timedelta64(1, "D")
        more = {"times": np.tile(days, series), "calendar": Calendar("day")} | more
        ids = np.array([f"s{index}" for index in range(series)], object)
        offsets = np.arange(series + 1) * length
        dataset = Dataset("made_up", ids, offsets, np.ravel(values), seasons=(season,), **more)
        owner = np.arange(series).repeat(len(ends))
        folds = Folds(
            owner,
            offsets[owner],
            offsets[owner] + np.tile(ends, series),
            horizon,
            gap,
            origin=origins_from_end(owner),
        )
        return Workload(
            dataset, folds, tuple(m if isinstance(m, Model) else model(m) for m in models)
        )

    return make


@pytest.fixture(scope="session")
def fit():
    """Runs one workload. Each field of its Forecasts comes back as (folds, models, ...)."""

    def run(workload, **settings):
        settings = Settings(**{"workers": 1} | settings)
        blocks = [block for _, block in fit_models([workload], settings)]
        whole = [Forecasts.joined([block[name] for block in blocks]) for name in blocks[0]]
        return SimpleNamespace(
            **{
                field.name: np.stack([getattr(each, field.name) for each in whole], axis=1)
                for field in fields(Forecasts)[1:]
            }
        )

    return run


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition, seconds=90):
        give_up = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < give_up, "it never happened"
            time.sleep(0.02)
        return found

    return wait


@pytest.fixture(scope="session")
def alive():
    def check(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return check


@pytest.fixture
def start_command(here):
    """Starts `forebench run` on 20 series like `make_workload`'s, with naive and one plugin."""
    started = []

    def start(plugin, params, *flags, **streams):
        rows = [f"s{i},{t + 1},{100 * i + t}\n" for i in range(20) for t in range(30)]
        (here / "data.csv").write_text("unique_id,ds,y\n" + "".join(rows))
        entry = {"name": "mine", "model": f"{PLUGINS}:{plugin}", "params": params}
        config = {
            "datasets": [{"path": "data.csv"}],
            "split": {"horizon": 3, "origins": 1},
            "models": ["naive", entry],
        }
        (here / "config.yaml").write_text(yaml.safe_dump(config))
        command = [sys.executable, "-m", "bench.cli.main", "run", "config.yaml", "--no-report"]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        started.append(subprocess.Popen([*command, *flags], text=True, **streams))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
