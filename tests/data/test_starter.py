import pandas as pd
import pytest

from bench.config.load import load_config
from bench.core.specs import DatasetSpec, SplitSpec
from bench.data.load import load_dataset
from bench.data.starter import starter_config

MONTHS = pd.date_range("2020", periods=40, freq="MS").strftime("%d/%m/%Y")


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("Month,#Passengers: no\n" + "".join(f"{m},{n}\n" for n, m in enumerate(MONTHS)), {}),
        ("".join(f"{m},{n}\n" for n, m in enumerate(MONTHS)), {"time_format": "%d/%m/%Y"}),
        (
            "sku," + ",".join(MONTHS) + "\nNO" + ",3" * 40 + "\n010" + ",4" * 40,
            {"series": ("010",)},
        ),
        ("5\n-200\n7\n" * 9, {"na_values": ("-200",), "season": 3, "split": SplitSpec(2, "all")}),
        ("d;no;on\n" + "".join(f"{m};1,5;2\n" for m in MONTHS), {"value": ("no", "on")}),
    ],
)
def test_a_starter_config_reads_the_data_as_the_keys_did(save, tmp_path, text, keys):
    spec = DatasetSpec("my data", save(text, "my data.csv"), **keys)
    folder = tmp_path / "configs"
    folder.mkdir()
    (folder / "c.yaml").write_text(starter_config(spec, folder), encoding="utf-8")
    (again,) = load_config(folder / "c.yaml").datasets
    assert load_dataset(again).digest() == load_dataset(spec).digest()
    assert again.split.origins == spec.split.origins
