import numpy as np
import pytest

from bench.core.arrays import offsets_of, ranges
from bench.core.dataset import Dataset
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.data.load import load_dataset


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    """The dataset in a file with this content."""
    return lambda content, name="data.csv", **keys: load_dataset(
        DatasetSpec("data", save(content, name), **keys)
    )


@pytest.fixture
def refusal(read):
    """The message that a file with this content gets."""

    def refusal(content, name="data.csv", **keys):
        with pytest.raises(InputError) as caught:
            read(content, name, **keys)
        return str(caught.value)

    return refusal


@pytest.fixture
def panel():
    """Undated series of the given lengths."""

    def panel(*lengths, **fields):
        lengths = np.array(lengths)
        times = ranges(np.ones_like(lengths), lengths)
        ids = np.array([f"s{n}" for n in range(len(lengths))], object)
        return Dataset("panel", ids, offsets_of(lengths), times.astype(float), times, **fields)

    return panel
