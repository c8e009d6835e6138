import json
from pathlib import Path

import pytest

import bench
from bench import InputError
from bench.config.load import config_for, load_config
from bench.config.plain import plain_config


@pytest.fixture
def load(here):
    def read(text, **flags):
        Path("study.yaml").write_text(text, encoding="utf-8", newline="")
        return config_for("study.yaml", flags)

    return read


def test_a_config_with_datasets_alone_gets_the_defaults(load):
    config = load("datasets: [air_passengers]")
    assert (config.name, config.baseline, config.timeout) == ("study", "seasonal_naive", 300)
    assert {model.name for model in config.models} == {
        *("naive", "ses", "holt", "holt_winters", "ets", "arima", "airline", "auto_arima"),
        "seasonal_naive",
    }
    assert [metric.metric for metric in config.metrics] == ["mase", "mae", "rmse", "mape", "smape"]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("modles: [naive]", 2, "Did you mean 'models'?"),
        ("horizon: 3", 2, "under `split`"),
        ("split:\n  horizon: 3\n  horizon: 4", 4, "duplicate key 'horizon' (see line 3)"),
        ("split:\n  horizon: twelve", 3, "must be a whole number"),
        ("split:\n  horizon: 0", 3, "must be a whole number from 1"),
        ("split:\n  horizon: true", 3, "must be a whole number"),
        ("split:\n  origins: some", 3, "or `all`"),
        ("split:\n  origins: 2\n  cutoffs: [1958-12]", 4, "takes the place of `origins`"),
        ("split: 12", 2, "keys and values"),
        ("levels: [0.8]", 2, "percentages"),
        ("models: []", 2, "a list such as"),
        ("models:\n  - naive\n  - naive", 4, "two models are named 'naive'"),
        ("models:\n  - model: arima\n    order: [1, 1, 1]", 4, "go under `params`"),
        ("models:\n  - {model: arima, grid: {order: 3}}", 3, "a list of values"),
        ("models: [naive]\nbaseline: niave", 3, "Did you mean 'naive'?"),
        ("name: ../elsewhere", 2, "names a folder"),
        ("split:\n\thorizon: 3", 3, "not valid YAML"),
        ("seed: !!python/object/apply:os.getcwd []", 2, "cannot use the tag"),
    ],
)
def test_a_mistake_is_reported_with_its_file_line_and_fix(load, text, line, words):
    with pytest.raises(InputError) as raised:
        load(f"datasets: [air_passengers]\n{text}\n")
    assert str(raised.value).startswith(f"study.yaml, line {line}: ")
    assert words in str(raised.value)


def test_a_mistake_in_a_dict_is_reported_with_its_key_path():
    with pytest.raises(InputError, match=r"datasets\[0\]\.seasn: unknown key"):
        load_config({"datasets": [{"name": "air_passengers", "seasn": 4}]})


def test_text_that_yaml_would_convert_stays_text(load):
    dataset = load(
        "datasets:\n- {path: a.csv, id: on, series: [NO, 010, 1.10, null], na_values: [NULL, -200]}"
    ).datasets[0]
    assert dataset.id == ("on",)
    assert dataset.series == ("NO", "010", "1.10", "null")
    assert dataset.na_values == ("NULL", "-200")


def test_params_are_typed_as_in_yaml_1_2(load):
    text = (
        "datasets: [x]\nmodels: [{model: m, params: {a: 1e-3, b: NO, c: true, d: '1', e: ~, f: 7}}]"
    )
    assert load(text).models[0].params == {
        "a": 0.001, "b": "NO", "c": True, "d": "1", "e": None, "f": 7,
    }  # fmt: skip


def test_a_config_saved_by_notepad_reads_like_a_clean_one(load):
    assert load("\ufeffdatasets: [x]\r\nseed: 3\r\n") == load("datasets: [x]\nseed: 3\n")


def test_a_dataset_overrides_the_split_key_by_key_and_flags_override_both(load):
    text = """
split: {horizon: 12, origins: 4, gap: 1}
datasets:
  - a
  - {name: b, split: {horizon: 8}}
  - {name: c, split: {cutoffs: 1958-12}}
"""
    a, b, c = (dataset.split for dataset in load(text).datasets)
    assert [(s.horizon, s.origins, s.gap) for s in (a, b, c)] == [
        (12, 4, 1),
        (8, 4, 1),
        (12, None, 1),
    ]
    assert c.cutoffs == ("1958-12",)
    assert (str(b.where.at("horizon")), str(b.where.at("gap"))) == (
        "study.yaml, line 5",
        "study.yaml, line 2",
    )
    assert {dataset.split.horizon for dataset in load(text, horizon="3").datasets} == {3}


def test_a_grid_gives_one_named_entry_for_each_combination(load):
    config = load(
        """
datasets: [x]
models:
  - {model: arima, grid: {order: [[2, 1, 0], [0, 1, 2]], constant: [true]}}
  - airline
  - {model: airline, transform: log}
  - plugins/mine.py:median
"""
    )
    assert [model.name for model in config.models] == [
        "arima(order=[2,1,0], constant=true)",
        "arima(order=[0,1,2], constant=true)",
        "airline",
        "log_airline",
        "median",
    ]
    assert config.models[1].params == {"order": [0, 1, 2], "constant": True}


def test_anchors_and_merge_keys_work(load):
    config = load("datasets:\n- &a {name: a, path: a.csv, season: 4}\n- {<<: *a, name: b}")
    assert [(d.name, d.season) for d in config.datasets] == [("a", 4), ("b", 4)]


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12)),
        "a0: &a0 {x: 1}\n"
        + "".join(f"a{i}: &a{i} {{<<: [{f'*a{i - 1}, ' * 9}]}}\n" for i in range(1, 12)),
        "datasets: &loop [*loop]",
        "datasets: " + "[" * 5000 + "]" * 5000,
        "datasets: [x]\nmodels: [{model: m, grid: {"
        + ", ".join(f"p{i}: [1, 2, 3, 4]" for i in range(30))
        + "}}]",
    ],
    ids=["aliases", "merges", "loop", "nesting", "grid"],
)
def test_a_config_past_a_limit_is_refused(load, text):
    with pytest.raises(InputError, match="at most"):
        load(text)


def test_paths_are_relative_to_the_config(here):
    Path("sub").mkdir()
    Path("sub/study.yaml").write_text("datasets: [{path: data/sales.csv.gz}]")
    dataset = load_config("sub/study.yaml").datasets[0]
    assert (dataset.name, dataset.path) == ("sales", Path("sub/data/sales.csv.gz"))


def test_the_stored_config_loads_to_the_same_config(load):
    config = load(
        """
datasets: [{path: a.csv, id: [x, y], nonnegative: true, split: {window: 30, origins: all}}]
models: [{model: ets, transform: [clean, {boxcox: 0.3}], bias_adjust: true, params: {form: AAN}}]
levels: [95, 80, 97.5]
"""
    )
    assert load_config(json.loads(json.dumps(plain_config(config)))) == config


def test_members_are_named_as_typed_and_json_escapes_are_whole_characters(load):
    models = [{"name": "\N{ROCKET}", "model": "naive"}]
    assert load(json.dumps({"datasets": ["a"], "models": models})).models[0].name == "\N{ROCKET}"
    config = load("datasets: [a]\nmodels: [{model: ensemble, params: {of: [1.10, null]}}]")
    assert config.models[0].params == {"of": ["1.10", "null"]}


def test_paths_that_the_system_cannot_look_up_give_no_traceback(load):
    assert load("datasets: [~$sales.xlsx]").datasets[0].path == Path("~$sales.xlsx")
    with pytest.raises(InputError, match=r"a\.csv: (cannot read it|there is no file)"):
        bench.check("a" * 300 + ".csv")
