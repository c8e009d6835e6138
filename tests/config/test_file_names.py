import os
import sys
from pathlib import Path

import pytest

import bench


def test_a_folder_of_parquet_files_is_data_but_a_run_folder_is_not(here, make_panel):
    Path("sales").mkdir()
    make_panel().to_parquet("sales/part-0.parquet")
    assert bench.check("sales").datasets[0]["observations"] == 120
    config = {"datasets": ["air_passengers"], "models": ["naive"]}
    bench.run(config, out="air_passengers", jobs=1, report=False, quiet=True)
    assert bench.check("air_passengers").datasets[0]["observations"] == 144


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names are always Unicode")
def test_a_file_name_that_is_not_utf_8_is_named_as_the_cause(forebench):
    data, config = os.fsdecode(b"caf\xe9.csv"), os.fsdecode(b"caf\xe9.yaml")
    Path(data).write_text("1\n2\n3\n")
    assert "not UTF-8" in forebench("run", data, status=2).stderr
    Path(config).write_text("datasets: [air_passengers]\nmodels: [naive]\n")
    forebench("run", config, "--jobs=1")
    (folder,) = Path("results").glob("caf*")
    assert bench.load(folder).manifest["name"] == "caf?"
