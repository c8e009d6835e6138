"""A fit's identity, by content: the key of its window, on the shelf of its model and settings."""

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


def shelves(job: Job, settings: Settings) -> list[bytes | None]:
    """For each model, a hash of all else that decides a fit. None if it is not cacheable."""
    dataset = job.dataset
    # Read afresh, as each new worker does: a notebook outlives an upgrade.
    runner = b"".join(source.read_bytes() for source in sorted(Path(__file__).parent.glob("*.py")))
    common = (
        sha256(runner).hexdigest(),
        int(job.steps),
        int(dataset.season),
        dataset.calendar,
        dataset.times.dtype.str,
        [float(level) for level in settings.levels],
        settings.seed,
    )

    def shelf(model: Model) -> bytes:
        names = dataset.regressor_names if job.sees_regressors(model) else ()
        return sha256(repr((model.identity, names, common)).encode()).digest()[:KEY_BYTES]

    return [shelf(model) if model.cacheable else None for model in job.models]
