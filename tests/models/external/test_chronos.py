"""Tiny models with random weights, through Forebench and through the package called directly."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bench
from bench import InputError, Panel, Task
from bench.core.specs import ModelSpec
from bench.models.roster import resolve

chronos = pytest.importorskip("chronos")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

DECILES = [step / 10 for step in range(1, 10)]
TWENTIETHS = [step / 20 for step in range(1, 20)]
SIZES = {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 1, "num_heads": 2}
PATCHES = {
    "context_length": 64,
    "input_patch_size": 4,
    "input_patch_stride": 4,
    "use_reg_token": True,
}
HORIZON = 3


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """A folder that holds a Chronos-2 in `two`, a Chronos-Bolt in `bolt` and a Chronos in `t5`."""
    folder = tmp_path_factory.mktemp("weights")
    torch.manual_seed(0)
    settings = PATCHES | {"output_patch_size": 4, "quantiles": [0.01, *TWENTIETHS, 0.99]}
    config = chronos.chronos2.Chronos2CoreConfig(
        **SIZES,
        initializer_factor=1.0,
        chronos_config=settings,
        chronos_pipeline_class="Chronos2Pipeline",
    )
    chronos.Chronos2Model(config).save_pretrained(folder / "two")
    config = transformers.T5Config(
        **SIZES,
        decoder_start_token_id=0,
        chronos_config=PATCHES | {"prediction_length": 4, "quantiles": DECILES},
        chronos_pipeline_class="ChronosBoltPipeline",
    )
    chronos.chronos_bolt.ChronosBoltModelForForecasting(config).save_pretrained(folder / "bolt")
    settings = {
        "tokenizer_class": "MeanScaleUniformBins",
        "tokenizer_kwargs": {"low_limit": -3.0, "high_limit": 3.0},
        "model_type": "seq2seq",
        **{"context_length": 64, "prediction_length": 4, "n_tokens": 32, "n_special_tokens": 2},
        **{"pad_token_id": 0, "eos_token_id": 1, "use_eos_token": True},
        **{"num_samples": 8, "temperature": 1.0, "top_k": 20, "top_p": 1.0},
    }
    config = transformers.T5Config(
        **SIZES, vocab_size=32, decoder_start_token_id=0, chronos_config=settings
    )
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder / "t5")
    return folder


def direct(folder, inputs, quantiles):
    """(series, quantiles, steps), from one call for each series."""
    pipeline = chronos.BaseChronosPipeline.from_pretrained(folder)
    each = [pipeline.predict_quantiles([x], HORIZON, quantiles)[0][0] for x in inputs]
    return np.array([values.reshape(HORIZON, -1).T.numpy() for values in each])


def panel_of(series, quantiles=()):
    tasks = tuple(Task(y, HORIZON, quantiles=quantiles) for y in series)
    return Panel(tuple(map(str, range(len(tasks)))), tasks, HORIZON, quantiles=quantiles)


def model(name, base, **params):
    return resolve(ModelSpec("entry", f"chronos:{name}", params, base=base))


RAGGED = [np.random.default_rng(size).uniform(50, 90, size) for size in (9, 80, 30, 5, 41, 17, 30)]


@pytest.mark.parametrize("name", ["two", "bolt"])
def test_batches_give_each_series_its_own_quantiles_on_any_number_of_threads(weights, name):
    panel = panel_of(RAGGED, (0.1, 0.25, 0.5))
    forecaster = model(name, weights, batch_size=2, context_length=32).panel_forecaster()
    one, three = (forecaster(replace(panel, cores=cores)) for cores in (1, 3))
    expected = direct(weights / name, [torch.tensor(y[-32:]) for y in RAGGED], [0.1, 0.25, 0.5])
    np.testing.assert_allclose([each.quantiles for each in one], expected, rtol=1e-4)
    np.testing.assert_allclose([each.mean for each in one], expected[:, 2], rtol=1e-4)
    np.testing.assert_array_equal([f.quantiles for f in one], [f.quantiles for f in three])


def test_a_model_that_samples_follows_the_seed_alone(weights):
    forecaster = model("t5", weights, batch_size=2).panel_forecaster()
    panel = panel_of(RAGGED, (0.025, 0.975))
    first, again, other = (
        np.array([each.quantiles for each in forecaster(replace(panel, seed=seed, cores=cores))])
        for seed, cores in ((1, 1), (1, 3), (2, 1))
    )
    assert np.isfinite(first).all() and (first == again).all() and (first != other).any()


def test_a_quantile_beyond_those_trained_is_left_out_and_not_repeated(weights):
    (forecast,) = model("bolt", weights).panel_forecaster()(panel_of(RAGGED[:1], (0.025, 0.9)))
    assert np.isnan(forecast.quantiles).all(axis=1).tolist() == [True, False]
    assert "none for 0.025" in forecast.notes[0]


def test_intermittent_demand_gets_the_mean_unless_the_entry_says(weights):
    series = [np.tile([0.0, 0, 0, 5, 0, 2], 8)]
    expected = direct(weights / "two", series, TWENTIETHS)[0]
    for params, point in [({}, expected.mean(axis=0)), ({"point": "median"}, expected[9])]:
        (forecast,) = model("two", weights, **params).panel_forecaster()(panel_of(series))
        np.testing.assert_allclose(forecast.mean, point, rtol=1e-4)


def test_a_run_gives_regressors_to_the_model_that_takes_them(forebench, here, weights, make_panel):
    shutil.copytree(weights, here / "project/weights")
    frame = make_panel(ids=("a", "b")).round(2).iloc[:-5].copy()
    frame[["price", "visits"]] = np.random.default_rng(0).integers(1, 9, (len(frame), 2))
    frame["event"] = np.resize(["fair", "sale", "plain", "plain", "plain"], len(frame))
    frame.to_csv("project/data.csv", index=False)
    (here / "project/tiny.yaml").write_text(f"""
        datasets:
          - path: data.csv
            regressors: [price, event]
            past_regressors: visits
            nonnegative: false
        split: {{horizon: {HORIZON}, origins: 1, align: end}}
        models:
          - {{name: two, model: "chronos:weights/two"}}
          - {{name: bolt, model: "chronos:weights/bolt"}}
    """)
    printed = forebench("run", "project/tiny.yaml", "--jobs", 1, "--no-report").output
    assert "two is pretrained" in printed
    done = bench.load("results/tiny")
    assert {"Chronos2 median with price, event, visits", "ChronosBolt median"} <= set(
        done.fits.spec
    )
    known = ("price", "event")
    inputs = [
        {
            "target": rows.y.to_numpy()[:-HORIZON],
            "past_covariates": {k: rows[k].to_numpy()[:-HORIZON] for k in (*known, "visits")},
            "future_covariates": {k: rows[k].to_numpy()[-HORIZON:] for k in known},
        }
        for _, rows in frame.groupby("unique_id")
    ]
    ours = done.forecasts[done.forecasts.model == "two"].forecast
    np.testing.assert_allclose(ours, direct(weights / "two", inputs, [0.5]).ravel(), rtol=1e-4)
    forebench("forecast", "results/tiny", "--model", "bolt", "--jobs", 1, "--out", "next.csv")
    assert len(pd.read_csv("next.csv")) >= HORIZON


def test_identity_follows_the_weights_and_not_their_place(weights, tmp_path):
    shutil.copytree(weights / "two", tmp_path / "moved")
    before = model("moved", tmp_path)
    assert before.cacheable and before.identity == model("two", weights).identity
    assert model("two", weights, dtype="bfloat16").identity != before.identity
    file = tmp_path / "moved/model.safetensors"
    file.write_bytes(file.read_bytes()[:-4] + b"\1\2\3\4")
    assert model("moved", tmp_path).identity != before.identity
    with pytest.raises(bench.FitError, match="not those with which the run began"):
        before.warm_up()


def test_a_name_on_the_hub_is_known_by_its_revision(weights, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="'acme/tiny' is not a folder .* cannot be had"):
        model("acme/tiny", tmp_path)
    repository, models = tmp_path / "models--acme--tiny", []
    (repository / "refs").mkdir(parents=True)
    for commit, name in (("a" * 40, "two"), ("b" * 40, "bolt")):
        shutil.copytree(weights / name, repository / "snapshots" / commit)
        (repository / "refs/main").write_text(commit)
        models.append(model("acme/tiny", tmp_path))
    assert models[0].identity != models[1].identity
    assert model("acme/tiny", tmp_path, revision="a" * 40).identity == models[0].identity
    assert models[0].panel_forecaster()(panel_of(RAGGED[:1]))[0].spec == "Chronos2 median"


@pytest.mark.parametrize(
    ("name", "params", "words"),
    [
        ("./absent", {}, "there is no folder"),
        ("empty", {}, "is not a Chronos model"),
        ("cut", {}, "model.safetensors of cut is damaged"),
        ("bare", {}, "has no weights"),
        ("bolt", {"dtype": "int8"}, "cannot take 'int8'"),
        ("bolt", {"device": "gpu"}, "cannot take 'gpu'"),
        ("bolt", {"context": 9}, "Did you mean 'context_length'"),
        ("bolt", {"cross_learning": True}, "each series alone"),
    ],
)
def test_a_bad_entry_is_refused_before_the_run(weights, tmp_path, name, params, words):
    for copy in ("bolt", "cut", "bare"):
        shutil.copytree(weights / "bolt", tmp_path / copy)
    (tmp_path / "empty").mkdir()
    (tmp_path / "bare/model.safetensors").unlink()
    (tmp_path / "cut/model.safetensors").write_bytes(
        (weights / "bolt/model.safetensors").read_bytes()[:-100]
    )
    with pytest.raises(InputError, match=words):
        model(name, tmp_path, **params)
