import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bench.engine.compiled import ensure_compiled


def pytest_sessionstart(session):
    # A background job ignores Ctrl-C, and so would the processes that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Compile once, before xdist starts workers that would each do it.
    if not hasattr(session.config, "workerinput") and session.config.getoption("numprocesses", 0):
        ensure_compiled(["arima", "ets"], print)


@pytest.fixture(scope="session", autouse=True)
def private_state_folder(tmp_path_factory):
    """Keeps the record of what the tests wrote out of the user's own state folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parent.parent


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def forebench(here):
    """Calls the command line in an empty working directory."""
    from bench.cli.main import main

    def call(*args, status=0):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return call


@pytest.fixture(scope="session")
def make_panel():
    """Makes positive monthly series with a trend and a season, as `unique_id, ds, y`."""

    def make(ids=("a", "b"), length=60, seed=0):
        rng, t = np.random.default_rng(seed), np.arange(length)
        shape = 100 + t + 10 * np.sin(2 * np.pi * t / 12)
        times = pd.date_range("2015-01-01", periods=length, freq="MS")
        return pd.concat(
            [
                pd.DataFrame(
                    {"unique_id": name, "ds": times, "y": shape + rng.normal(0, 3, length)}
                )
                for name in ids
            ],
            ignore_index=True,
        )

    return make
