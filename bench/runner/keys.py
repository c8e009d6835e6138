"""A fit's identity, by content: the key of its window, on the shelf of its model and settings."""

from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.core.arrays import Ints
from bench.core.dataset import Dataset, Folds
from bench.models.model import Model
from bench.runner.jobs import Job, Settings

Keys = NDArray[np.uint64]
"""(windows, 2): 128 bits each."""
KEY_BYTES = 16

# The code that stands between the data and a model, and between a model and its stored result.
_HARNESS = (
    "core/contract.py",
    "data/fill.py",
    "runner/answers.py",
    "runner/batch.py",
    "runner/fitting.py",
    "runner/keys.py",
    "runner/tasks.py",
)


def window_keys(dataset: Dataset, folds: Folds, with_regressors: bool) -> Keys:
    """A hash of each fold's training values, and of its times and regressors in both spans."""
    steps = folds.gap + folds.horizon
    values = np.ascontiguousarray(dataset.values, np.float64).data
    times = np.ascontiguousarray(dataset.times).view(np.int64).data
    regressors = dataset.regressors if with_regressors else None
    digests = []
    for start, end in zip(folds.start.tolist(), folds.end.tolist(), strict=True):
        hashed = sha256(values[start:end])
        hashed.update(times[start : end + steps])
        if regressors is not None:
            hashed.update(regressors[start : end + steps].tobytes())
        digests.append(hashed.digest())
    return as_keys(b"".join(digests))[::2].copy()


def as_keys(stored: bytes) -> Keys:
    return np.frombuffer(stored, "<u8").reshape(-1, 2)


def seeds(keys: Keys, seed: int) -> Ints:
    """One for each window. 31 bits, which every library takes."""
    salt = as_keys(sha256(str(seed).encode()).digest())[0, 0]
    return ((keys[:, 1] ^ salt) >> np.uint64(33)).astype(np.int64)


def shelf(job: Job, model: Model, settings: Settings) -> bytes | None:
    """A hash of all else that decides a fit. None where the model cannot be fingerprinted."""
    if model.fingerprint is None:
        return None
    dataset = job.dataset
    facts = (
        model.fingerprint,
        _harness_digest(),
        np.__version__,
        int(job.steps),
        int(dataset.season),
        dataset.calendar,
        dataset.times.dtype.str,
        dataset.regressor_names if job.sees_regressors(model) else (),
        [float(level) for level in settings.levels],
        settings.seed,
    )
    return sha256(repr(facts).encode()).digest()[:KEY_BYTES]


@cache
def _harness_digest() -> str:
    package = Path(__file__).parent.parent
    return sha256(b"".join((package / name).read_bytes() for name in _HARNESS)).hexdigest()
