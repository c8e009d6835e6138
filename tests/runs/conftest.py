import shutil

import numpy as np
import pandas as pd
import pytest

import bench


@pytest.fixture(scope="session")
def first_run(tmp_path_factory, make_panel):
    """A folder with `sales.csv`, and `run` made from it and from an undated series."""
    folder = tmp_path_factory.mktemp("first_run")
    frame = make_panel(ids=["north", "Łódź\x1b[31m", "007"], length=40)
    frame.to_csv(folder / "sales.csv", index=False)
    large = pd.DataFrame({"y": 123456789000 + np.arange(14) ** 2})
    config = {
        "datasets": [folder / "sales.csv", {"name": "large", "frame": large}],
        "split": {"horizon": 3, "origins": 3},
        "models": ["mean", "naive", {"name": "a\rb", "model": "drift"}],
        "levels": [80],
    }
    bench.run(config, out=folder / "run", cache=False, report=False, quiet=True, jobs=1)
    return folder


@pytest.fixture
def project(first_run, here):
    """A copy of that in the working directory."""
    shutil.copytree(first_run, here, dirs_exist_ok=True)
    return here
