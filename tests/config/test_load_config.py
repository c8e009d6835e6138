import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench
from bench import InputError
from bench.config.load import load_config
from bench.config.plain import plain_config


@pytest.fixture
def load(here):
    def read(text, **flags):
        Path("study.yaml").write_text(text, encoding="utf-8", newline="")
        return load_config("study.yaml", flags)

    return read


def test_a_config_with_datasets_alone_gets_the_defaults(load):
    config = load("datasets: [air_passengers]")
    assert (config.name, config.baseline, config.timeout) == ("study", "seasonal_naive", 300)
    assert {model.name for model in config.models} == {
        *("naive", "ses", "holt", "holt_winters", "ets", "arima", "airline", "auto_arima"),
        *("seasonal_naive", "auto", "boosted", "mstl", "croston", "tsb", "imapa"),
    }
    assert all(model.is_candidate for model in config.models)
    assert config.metrics == ()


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


@pytest.mark.parametrize("keys", [{"origins": 2}, {"split": {"origins": 2}}])
def test_a_keyword_changes_one_key_of_a_datasets_own_split(here, keys):
    config = {"datasets": [{"name": "air_passengers", "split": {"horizon": 3}}], "models": ["mean"]}
    assert "horizon 3, 2 origins" in "".join(bench.check(config, **keys).lines)


@pytest.mark.parametrize("nothing", [[], ()])
def test_an_empty_keyword_clears_the_configs_value_and_an_absent_flag_keeps_it(
    load, forebench, make_panel, nothing
):
    text = "datasets: [{path: a.csv, value: y, regressors: price}]\nmodels: [mean]"
    assert load(text, regressors=nothing).datasets[0].regressors == ()
    make_panel().assign(price=2).to_csv("a.csv", index=False)
    assert "regressors 'price'" in forebench("check", "study.yaml").stdout


def test_numpy_and_pandas_values_serve_as_keywords(load):
    keys = {"series": np.array([1, 20]), "season": np.array(7), "nonnegative": np.False_}
    keys |= {"start": np.datetime64("2020-01"), "end": pd.Period("2021-03")}
    assert load("datasets: [a]", **keys) == load(
        "datasets: [{name: a, series: [1, 20], season: 7, nonnegative: false, start: 2020-01, "
        "end: 2021-03}]"
    )


@pytest.mark.parametrize(
    ("typed", "meant"), [("horizion", "horizon"), ("freq", "frequency"), ("metric", "metrics")]
)
def test_a_misspelt_keyword_is_matched_against_every_section(typed, meant):
    with pytest.raises(InputError, match=f"^unknown key '{typed}'. Did you mean '{meant}'"):
        bench.run("air_passengers", **{typed: "1"})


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


def test_paths_in_flags_are_relative_to_the_working_directory(here):
    Path("sub").mkdir()
    Path("sub/study.yaml").write_text("datasets: [old.csv]")
    keys = {"path": "new.csv", "test_path": "~/later.csv"}
    (dataset,) = load_config("sub/study.yaml", keys).datasets
    assert (dataset.path, dataset.test_path) == (Path("new.csv"), Path.home() / "later.csv")


def test_an_imported_entry_is_named_after_its_file_or_pattern():
    config = load_config(
        "a", {"models": "mean", "forecasts": ["june.csv.gz", "erp_*.csv", "*.csv"]}
    )
    assert [model.name for model in config.models] == ["mean", "june", "erp", "imported"]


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


def test_flags_replace_the_roster_and_pick_the_configs_own_entries(forebench):
    Path("sub").mkdir()
    Path("last.py").write_text("def last(task):\n    return task.y[-1:].repeat(task.horizon)\n")
    Path("sub/study.yaml").write_text(
        "datasets: [air_passengers]\n"
        "models: [ets, {name: year, model: seasonal_naive}, {model: drift, transform: log}]\n"
    )
    flags = "--models year,last.py:last --models naive --metrics rmse,mae --baseline naive"
    forebench("run", "sub/study.yaml", *flags.split(), "--origins=1", "--jobs=1", "--no-report")
    board = bench.load("results/study").leaderboard.set_index("model")
    assert list(board)[2:4] == ["rmse", "mae"]
    # The errors of 1960's passengers against December 1959's, and against 1959's.
    assert board["mae"].round(3).to_dict() == {"year": 47.833, "last": 76, "naive": 76}
    assert board["skill"]["naive"] == 0


def test_a_flag_picks_one_entry_of_a_grid_or_all(forebench):
    Path("study.yaml").write_text(
        "datasets: [air_passengers]\nmodels: [{model: arima, grid: {order: [[1,1,0], [0,1,1]]}}]"
    )
    result = forebench("check", "study.yaml", "--models", "naive, arima(order=[1,1,0])")
    assert "Tried 2 models" in result.output
    assert "Tried 3 models" in forebench("check", "study.yaml", "--models", "naive,arima").output


def test_cutoffs_the_seed_and_the_timeout_are_flags_too(forebench):
    flags = "--cutoffs 1957-12 --cutoffs 1959-06 --seed 7 --timeout 9 --jobs 1 --no-report"
    forebench("run", "air_passengers", "--models", "naive", *flags.split())
    run = bench.load("results/air_passengers")
    assert set(run.fits["cutoff"].astype(str)) == {"1957-12-01", "1959-06-01"}
    assert (run.manifest["config"]["seed"], run.manifest["config"]["timeout"]) == (7, 9)


def test_a_frame_takes_top_level_keys(here, make_panel):
    options = {"jobs": 1, "report": False, "quiet": True}
    run = bench.run(make_panel(), models=["naive", "mean"], metrics="mae", levels=[90], **options)
    assert set(run.leaderboard["model"]) == {"naive", "mean"}
    assert {"mae", "coverage_90"} <= set(run.leaderboard) and "mase" not in run.leaderboard
    with pytest.raises(InputError, match="`levels` must be percentages"):
        bench.run(make_panel(), levels=[0.9], **options)
    with pytest.raises(InputError, match="unknown key 'metrics'"):
        bench.diagnose("air_passengers", metrics=["mae"])


def test_several_seasons_and_header_rows_are_read_as_lists(load):
    dataset = load("datasets: [{path: a.csv, season: [7, 365], header: [3, 2]}]").datasets[0]
    assert (dataset.seasons, dataset.header) == ((7, 365), (2, 3))
    assert load("datasets: [{path: a.csv, header: none}]").datasets[0].header == "none"
    with pytest.raises(InputError, match="`header` must be the number of a row"):
        load("datasets: [{path: a.csv, header: [1, none]}]")


def test_an_entry_has_its_own_season_and_the_scale_of_mase_stays(here):
    def pooled(panel):
        return [np.full(panel.horizon, panel.seasons[0] + task.season) for task in panel.tasks]

    y = np.tile([1.0, 5, 2, 9, 3, 7], 8) + np.arange(48)
    models = [
        "seasonal_naive",
        {"model": "seasonal_naive", "season": 6},
        {"model": pooled, "season": [6, 12]},
    ]
    keys = {"horizon": 2, "origins": 1, "jobs": 1, "report": False, "quiet": True}
    frame = pd.DataFrame({"ds": np.arange(48), "y": y})
    run = bench.run(frame, models=models, season=2, **keys)
    assert run.forecasts.groupby("model")["forecast"].agg(list).to_dict() == {
        "seasonal_naive": list(y[44:46]),
        "seasonal_naive(season=6)": list(y[40:42]),
        "pooled": [12, 12],
    }
    mase = run.leaderboard.set_index("model")["mase"]["seasonal_naive(season=6)"]
    assert mase == pytest.approx(6 / np.abs(y[2:46] - y[:44]).mean())
    future = bench.load(run.folder).forecast("seasonal_naive(season=6)", jobs=1, quiet=True)
    assert future["forecast"].tolist() == list(y[42:44])
    # It applies even where the data has no season.
    unseasonal = bench.run(frame, models=models[1:2], season=1, **keys)
    assert unseasonal.forecasts["forecast"].tolist() == list(y[40:42])


def test_an_entrys_own_season_follows_the_calendar_over_a_leap_day(here):
    days = pd.date_range("2021-01-01", "2024-03-10")
    frame = pd.DataFrame({"ds": days, "y": 100.0 * days.month + days.day})
    models = [{"model": "seasonal_naive", "season": 365}]
    run = bench.run(frame, models=models, horizon=7, origins=1, jobs=1, report=False, quiet=True)
    assert run.forecasts["forecast"].tolist() == list(range(304, 311))
