"""A fit's identity, by content. It finds the fit in the cache, and fixes its random seed.

The *key* is a hash of the data that the model sees. The *namespace* is a hash of all else that
decides a fit: the model, the settings and our own code.
"""

from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from bench.core.arrays import Ints
from bench.core.dataset import Dataset, Folds
from bench.core.source import source_digest
from bench.data.history import Inputs, panel_windows
from bench.models.model import Model
from bench.runner.jobs import Settings, Workload, inputs_of

Keys = NDArray[np.uint64]
"""(fits, 2): 128 bits each. The second half gives the seed."""
KEY_BYTES = 16
TASK_CODE = ("runner/*.py", "data/history.py", "data/fill.py", "data/alignment.py")
"""The code between a dataset and a model."""


def window_keys(dataset: Dataset, folds: Folds, inputs: Inputs) -> Keys:
    """For each fold, a hash of the rows that `History.task` reads."""
    steps = folds.steps
    values = np.ascontiguousarray(dataset.values, np.float64).data
    times = np.ascontiguousarray(dataset.times).view(np.int64).data
    known = dataset.regressors if inputs.regressors else None
    past = dataset.past_regressors if inputs.past_regressors else None
    digests = []
    for start, end in zip(folds.start.tolist(), folds.end.tolist(), strict=True):
        hashed = sha256(values[start:end])
        hashed.update(times[start : end + steps])
        if known is not None:
            hashed.update(known[start : end + steps].tobytes())
        if past is not None:
            hashed.update(past[start:end].tobytes())
        digests.append(hashed.digest())
    return as_keys(b"".join(digests))[::2].copy()


def panel_keys(dataset: Dataset, folds: Folds, inputs: Inputs, job: Ints) -> Keys:
    """For each fold, a hash of every panel that the model has seen in its `job` so far.

    The folds of one origin differ only in the first half of their keys, so they share a seed.
    """
    keys = np.empty((len(folds), 2), np.uint64)
    hashed, last_job = sha256(), -1
    origins, firsts = np.unique(folds.origin, return_index=True)
    for origin, own_job in zip(origins.tolist(), job[firsts].tolist(), strict=True):
        if own_job != last_job:
            hashed, last_job = sha256(), own_job
        for windows in panel_windows(dataset, folds, origin):
            static = {"unique_id": dataset.ids, **dataset.attributes}
            named = {name: column[windows.series].tolist() for name, column in static.items()}
            hashed.update(repr(named).encode() + window_keys(dataset, windows, inputs).tobytes())
        own = np.flatnonzero(folds.origin == origin)
        keys[own] = as_keys(hashed.digest())[0]
        keys[own, 0] += np.arange(len(own), dtype=np.uint64)
    return keys


def as_keys(stored: bytes) -> Keys:
    return np.frombuffer(stored, "<u8").reshape(-1, 2)


def seeds(keys: Keys, seed: int) -> Ints:
    """A seed for each key, from the config's `seed`. It has 31 bits, which every library takes."""
    salt = as_keys(sha256(str(seed).encode()).digest())[0, 0]
    return ((keys[:, 1] ^ salt) >> np.uint64(33)).astype(np.int64)


def namespaces(workload: Workload, settings: Settings) -> list[bytes | None]:
    """The namespace of each of the workload's models, or None for one that is not cached."""
    dataset = workload.dataset
    common = (
        source_digest(*TASK_CODE),
        int(workload.folds.steps),
        [int(season) for season in dataset.seasons],
        dataset.calendar,
        dataset.times.dtype.str,
        [float(level) for level in settings.levels],
        settings.probabilities,
        settings.seed,
    )

    def namespace(model: Model) -> bytes:
        inputs = inputs_of(model, dataset)
        known = dataset.regressor_names if inputs.regressors else ()
        past = dataset.past_regressor_names if inputs.past_regressors else ()
        labels = [dataset.categories.get(name) for name in (*known, *past)]
        return sha256(repr((model.identity, known, past, labels, common)).encode()).digest()[
            :KEY_BYTES
        ]

    return [namespace(model) if model.cacheable else None for model in workload.models]
