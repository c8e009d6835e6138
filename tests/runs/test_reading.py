"""A stored run is read by key, and damage is named."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench
from bench.config.load import load_config
from bench.data.load import load_dataset

PARQUET = ["series", "data", "folds", "fits", "forecasts"]


def everything(folder):
    """Reads every file of a run."""
    run = bench.load(folder)
    return run.leaderboard, run.fits, run.forecasts, bench.compare(folder, folder).table


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)


def shuffle(folder):
    for path in Path(folder).glob("*.parquet"):
        pd.read_parquet(path).sample(frac=1, random_state=0).to_parquet(path)


def save_as_a_spreadsheet_does(path, separator, encoding):
    table = pd.read_csv(path).sort_values("model").round(2)
    table["tied_with_best"] = table["tied_with_best"].map({True: "TRUE", False: "FALSE"})
    decimal = "," if separator == ";" else "."
    options = {"lineterminator": "\r\n", "encoding": encoding, "quoting": csv.QUOTE_MINIMAL}
    table.to_csv(path, index=False, sep=separator, decimal=decimal, **options)


def test_files_that_were_sorted_and_saved_again_give_the_same_results(project):
    expected = *everything("run"), bench.load("run").forecast(quiet=True, jobs=1)
    shuffle("run")
    save_as_a_spreadsheet_does("run/leaderboard.csv", ";", "cp1252")
    assert_same((*everything("run"), bench.load("run").forecast(quiet=True, jobs=1)), expected)


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_format_1_folder_is_read_by_key_too(checkout, here, separator):
    shutil.copytree(checkout / "tests/format_1/project/results/study", "run")
    board, *expected = everything("run")
    shuffle("run")
    shutil.copy(checkout / "tests/format_1/project/results/study/data.parquet", "run")
    assert_same(everything("run")[1:], expected)
    save_as_a_spreadsheet_does("run/leaderboard.csv", separator, "utf-8-sig")
    pd.testing.assert_frame_equal(bench.load("run").leaderboard, board.round(2))


@pytest.mark.parametrize("name", PARQUET)
def test_a_flipped_bit_is_named_or_changes_nothing(project, name):
    expected, path = everything("run"), Path(f"run/{name}.parquet")
    original, named = path.read_bytes(), 0
    for bit in np.random.default_rng(0).integers(8 * len(original), size=12):
        flipped = bytearray(original)
        flipped[bit // 8] ^= 1 << bit % 8
        path.write_bytes(flipped)
        try:
            assert_same(everything("run"), expected)
        except bench.InputError as error:
            assert f"{name}.parquet is missing or damaged" in str(error)
            named += 1
    assert named


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table[1:],
        lambda table: pd.concat([table, table[:1]]),
        lambda table: table.assign(forecast=table["forecast"].round(3)),
        lambda table: table.drop(columns="lo_80"),
    ],
)
def test_edited_forecasts_are_named(project, edit):
    edit(pd.read_parquet("run/forecasts.parquet")).to_parquet("run/forecasts.parquet")
    with pytest.raises(bench.InputError, match="forecasts.parquet is missing or damaged"):
        everything("run")


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
@pytest.mark.parametrize("name", ["leaderboard.csv", "run.json"])
def test_a_truncated_file_is_named(project, forebench, name, share):
    text = Path("run", name).read_bytes()
    Path("run", name).write_bytes(text[: int(share * len(text))])
    for command in ("show", "forecast"):
        message = forebench(command, "run", status=2).stderr
        assert name in message and "damaged" in message


def test_a_manifest_that_lacks_a_key_is_named_and_a_newer_one_asks_for_an_upgrade(project):
    manifest = json.loads(Path("run/run.json").read_text())
    del manifest["datasets"][1]["horizon"]
    for change, words in ({}, "run.json is damaged"), ({"format": 99}, "Upgrade"):
        Path("run/run.json").write_text(json.dumps(manifest | change))
        with pytest.raises(bench.InputError, match=words):
            bench.load("run")


def test_names_stay_text_and_text_columns_keep_their_type_when_empty(project):
    run = bench.load("run")
    assert set(run.leaderboard["model"]) == set(run.scores["model"]) == {"mean", "naive", "a\rb"}
    assert run.failures.message.str.contains("x").tolist() == []


def test_every_column_of_a_dataset_and_every_quantile_comes_back(here, make_panel):
    frame = make_panel(ids=["a", "b"], length=30).assign(
        shop="007",
        size=lambda rows: (rows["unique_id"] == "a") * 2.5,
        kind=lambda rows: rows["unique_id"] + "!",
        price=lambda rows: rows.index % 5,
        visits=lambda rows: rows.index % 7,
    )
    keys = {"id": ["shop", "unique_id"], "value": "y", "attributes": ["size", "kind"]}
    keys |= {"regressors": "price", "past_regressors": "visits", "season": [12, 3]}
    config = {
        "datasets": [{"frame": frame.drop(index=[58, 59]), **keys}],
        "split": {"horizon": 2, "origins": 3, "window": 14},
        "models": ["naive"],
        "levels": [80],
        "quantiles": [0.5, 0.9],
    }
    run = bench.run(config, cache=False, report=False, quiet=True, jobs=1)
    points = run.forecasts
    assert list(points)[-5:] == ["forecast", "lo_80", "hi_80", "q_0.5", "q_0.9"]
    assert points["q_0.9"].equals(points["hi_80"]) and points["q_0.5"].equals(points["forecast"])

    stored, read = run.stored.backtest("data"), load_dataset(load_config(config).datasets[0])
    assert stored.dataset.digest() == read.digest() and stored.dataset.seasons == (12, 3)
    np.testing.assert_equal(stored.dataset.attributes, dict(read.attributes))
    np.testing.assert_equal(stored.dataset.id_columns, dict(read.id_columns))
    folds = stored.folds
    assert folds.window == 14 and folds.origin.tolist() == [0, 1, 2, 0, 1]
    assert folds.cutoffs.tolist() == sorted(set(points["cutoff"]))
