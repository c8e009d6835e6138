import numpy as np
import pytest
from scipy.signal import lfilter

from bench.core.calendar import Calendar
from bench.core.dataset import Dataset
from bench.core.specs import DatasetSpec
from bench.data.builtin import load_builtin
from bench.diagnostics.analysis import analyse
from bench.diagnostics.entries import parse_models, parse_transforms
from bench.diagnostics.record import record_of
from bench.diagnostics.series import single_series


@pytest.fixture(scope="session")
def dataset_of():
    """One series: a built-in by name, or values on a calendar from a first time."""

    def make(values, season=1, calendar=None, first="2010-01-01", **fields):
        if isinstance(values, str):
            return load_builtin(values)
        values, steps = np.asarray(values, float), np.arange(len(values))
        times = calendar.advance(np.array([first], "M8[us]"), steps) if calendar else steps + 1
        ids, offsets = np.array(["y"], object), np.array([0, len(values)])
        return Dataset(
            "y", ids, offsets, values, times, calendar or Calendar(), (season,), **fields
        )

    return make


@pytest.fixture(scope="session")
def record(dataset_of):
    """What diagnosis.json would hold, without the time that the page takes."""

    def diagnose(values, season=1, transform=None, models=(), **fields):
        dataset = dataset_of(values, season, **fields)
        entries = parse_models(models, dataset.season)
        series = single_series(dataset, DatasetSpec(), 0)
        return record_of(analyse(series, parse_transforms(transform), entries, "", ()))

    return diagnose


@pytest.fixture(scope="session")
def simulate():
    """An ARMA process about 50, from its two lag polynomials."""

    def draw(ar=(1,), ma=(1,), count=600, seed=0):
        return 50 + lfilter(ma, ar, np.random.default_rng(seed).normal(size=count + 500))[500:]

    return draw
