import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from sklearn.linear_model import Ridge
from statsforecast.models import AutoTheta

import bench
from bench.core import source
from bench.core.specs import ModelSpec, TransformSpec
from bench.models.roster import resolve

NOTEBOOK = """
import dataclasses, functools, numpy as np
WEIGHTS = np.zeros(2000)
UNUSED = 1
KINDS = {"a", "b", "c"}
def helper(x):
    return x * 2
@functools.cache
def memoised():
    return 5
@dataclasses.dataclass
class Shift:
    by: float = 3.0
    def apply(self, x):
        return x + self.by
def make(scale):
    def model(task, window=6, *, lag=9):
        inner = lambda: WEIGHTS.sum() + len(KINDS) + memoised()
        return [Shift().apply(helper(scale * window * lag)) + inner()]
    return model
model = make(4)
"""


def of(model, params=None, **options):
    return resolve(ModelSpec("entry", model, params or {}, **options)).identity


def of_cell(code, file="<cell>"):
    namespace = {"__name__": "__main__"}
    exec(compile(code, file, "exec"), namespace)
    return of(namespace["model"])


@pytest.mark.parametrize(
    ("model", "params", "other"),
    [
        ("arima", {"order": [1, 1, 0]}, {"order": [0, 1, 1]}),
        ("statsforecast:ARIMA", {"order": [1, 1, 0]}, {"order": [0, 1, 1]}),
        (lambda task, add: add, {"add": 1}, {"add": 2}),
    ],
)
def test_every_option_but_the_name_changes_the_identity(model, params, other):
    spec, log = ModelSpec("entry", model, params), (TransformSpec("log"),)
    variants = [
        spec,
        replace(spec, params=other),
        replace(spec, transform=log),
        replace(spec, transform=log, bias_adjust=True),
        replace(spec, transform=(TransformSpec("boxcox", 0.3),)),
        replace(spec, transform=(TransformSpec("boxcox", 0.4),)),
        replace(spec, intervals="bootstrap"),
        replace(spec, regressors=False),
    ]
    found = [resolve(variant).identity for variant in variants]
    assert len(set(found)) == len(variants)
    assert resolve(replace(spec, name="renamed")).identity == found[0]


def test_different_models_differ():
    names = ["naive", "mean", "ces", "tbats", "statsforecast:Naive"]
    assert len({of(name) for name in names}) == len(names)


@pytest.mark.parametrize("model", ["naive", "ces"])
@pytest.mark.parametrize(
    "file", ["engine/least_squares.py", "models/transforms.py", "data/fill.py"]
)
def test_change_to_our_own_code_changes_it(tmp_path, monkeypatch, checkout, model, file):
    copy = shutil.copytree(
        checkout / "bench", tmp_path / "bench", ignore=lambda *_: ["__pycache__"]
    )
    monkeypatch.setattr(source, "PACKAGE", copy)
    before = of(model)
    (copy / file).write_text("")
    assert of(model) != before


@pytest.mark.parametrize(("model", "library"), [("ets", "numba"), ("ces", "statsforecast")])
def test_new_version_of_a_library_changes_it(tmp_path, monkeypatch, model, library):
    before = of(model)
    (tmp_path / f"{library}-99.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    assert of(model) != before


def test_plugin_changes_with_the_modules_that_it_imports_and_no_others(tmp_path):
    (tmp_path / "tools").mkdir()
    files = {
        "mine.py": "def model(task):\n    import helpers\n    return helpers.value()\n",
        "helpers.py": "def value():\n    from tools import deep\n    return deep.VALUE\n",
        "tools/deep.py": "VALUE = 1\n",
        "unrelated.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    seen = [of("mine.py:model", base=tmp_path)]
    for name, text in files.items():
        (tmp_path / name).write_text(text + "EXTRA = 1")
        seen.append(of("mine.py:model", base=tmp_path))
    assert len(set(seen)) == 4
    assert seen[-1] == seen[-2]


class OwnRidge(Ridge):
    pass


@pytest.mark.parametrize(
    ("model", "params", "cached"),
    [
        ("ets", {}, True),
        ("ces", {}, True),
        ("statsforecast.models:Naive", {}, True),
        (AutoTheta(season_length=12), {}, True),
        ("sktime:YfromX", {"estimator": "sklearn:Ridge"}, True),
        ("sktime:YfromX", {"estimator": Ridge(alpha=2)}, True),
        ("sktime:YfromX", {"estimator": OwnRidge()}, False),
        ("statsforecast:SklearnModel", {"model": OwnRidge()}, False),
        ("sktime:YfromX", {"estimator": Ridge(solver="xgboost.py")}, False),  # it names a file
        ("xgboost.py:model", {}, False),
        (lambda task: 0, {}, False),
    ],
)
def test_only_built_in_and_library_models_are_cached_unless_the_entry_says(
    here, model, params, cached
):
    (here / "xgboost.py").write_text("model = lambda task: 0")
    found = [resolve(ModelSpec("entry", model, params, cache=key)) for key in (None, True, False)]
    assert [each.cacheable for each in found] == [cached, True, False]
    assert [each.suggest_cache for each in found] == [not cached, False, False]
    assert len({each.identity for each in found}) == 1


def test_a_plugin_is_fitted_anew_unless_it_asks_to_be_cached(here, make_panel):
    (here / "mine.py").write_text(
        "import helpers\n"
        "def model(task):\n"
        "    return [float(open(helpers.FILE).read()) + helpers.ADD] * task.horizon\n"
    )
    entries = [
        {"name": "anew", "model": "mine.py:model"},
        {"name": "cached", "model": "mine.py:model", "cache": True},
    ]
    config = {"datasets": [{"name": "panel", "frame": make_panel()}], "models": entries}

    def forecasts(read, add):
        (here / "level.txt").write_text(str(read))
        (here / "helpers.py").write_text(f"FILE, ADD = {str(here / 'level.txt')!r}, {add}")
        table = bench.run(config, jobs=1, report=False, quiet=True).forecasts
        return [set(table.forecast[table.model == entry["name"]]) for entry in entries]

    assert forecasts(read=1, add=0) == [{1}, {1}]
    assert forecasts(read=2, add=0) == [{2}, {1}]
    assert forecasts(read=2, add=10) == [{12}, {12}]


def test_forecast_warns_of_an_uncached_plugin_that_was_edited(forebench, here):
    (here / "mine.py").write_text("model = lambda task: [1] * task.horizon")
    (here / "mine.yaml").write_text(
        "datasets: [air_passengers]\nmodels: [{name: mine, model: 'mine.py:model'}]"
    )
    forebench("run", "mine.yaml", "--jobs", 1, "--no-report")
    (here / "mine.py").write_text("model = lambda task: [2] * task.horizon")
    assert "has changed" in forebench("forecast", "results/mine", "--model", "mine").output


def test_packages_are_those_that_the_model_imports_and_what_they_require(here):
    (here / "mine.py").write_text("def model(task):\n    import json, bench, sklearn")
    packages = set(resolve(ModelSpec("entry", "mine.py:model")).packages)
    assert {"scikit-learn", "scipy", "numpy"} <= packages
    assert packages.isdisjoint({"forebench", "sktime", "json"})
    assert "statsforecast" in resolve(ModelSpec("entry", "ces")).packages


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("UNUSED = 1", "WEIGHTS[1000] = 1"),
        ('"c"', '"d"'),
        ("x * 2", "x * 3"),
        ("x * 2", "x + 2"),
        ("return 5", "return 6"),
        ("3.0", "4.0"),
        ("x + self.by", "x - self.by"),
        ("window=6", "window=7"),
        ("lag=9", "lag=8"),
        (".sum()", ".max()"),
        ("make(4)", "make(5)"),
    ],
)
def test_notebook_function_changes_with_all_that_it_uses(old, new):
    assert len({of_cell(NOTEBOOK), of_cell(NOTEBOOK.replace(old, new))}) == 2


def test_notebook_function_ignores_its_cell_and_unused_globals():
    rerun = "\n\n" + NOTEBOOK.replace("UNUSED = 1", "UNUSED = 2")
    assert of_cell(rerun, "<another cell>") == of_cell(NOTEBOOK)


def test_scripts_function_has_the_same_identity_in_each_process():
    code = f"""{NOTEBOOK}
from bench.core.specs import ModelSpec
from bench.models.roster import resolve
print(resolve(ModelSpec("entry", model)).identity)
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
