import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from bench.core.specs import ModelSpec, TransformSpec
from bench.models import identity as fingerprint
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
def test_every_option_but_the_name_changes_the_fingerprint(model, params, other):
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
    assert len(set(found) - {None}) == len(variants)
    assert resolve(replace(spec, name="renamed")).identity == found[0]


def test_different_models_differ():
    names = ["naive", "mean", "theta", "croston", "statsforecast:Naive"]
    assert len({of(name) for name in names} - {None}) == len(names)


@pytest.mark.parametrize("model", ["naive", "theta"])
@pytest.mark.parametrize(
    "file", ["engine/least_squares.py", "models/transforms.py", "data/fill.py"]
)
def test_change_to_our_own_code_changes_it(tmp_path, monkeypatch, checkout, model, file):
    copy = shutil.copytree(
        checkout / "bench", tmp_path / "bench", ignore=lambda *_: ["__pycache__"]
    )
    monkeypatch.setattr(fingerprint, "_PACKAGE", copy)
    before = of(model)
    (copy / file).write_text("")
    assert of(model) != before


@pytest.mark.parametrize(("model", "library"), [("ets", "numba"), ("theta", "statsforecast")])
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
    assert len(set(seen) - {None}) == 4
    assert seen[-1] == seen[-2]


@pytest.mark.parametrize(
    "line",
    [
        "return float(open('w.txt').readline())",
        "return [float(line) for line in open('w.txt')]",
        "import numpy as np; return np.loadtxt('w.txt')",
        "from numpy import load as get; return get('w.npy')",
        "import pandas as pd; return pd.read_csv('w.csv')",
        "import pathlib; return pathlib.Path('w.txt').read_text()",
        "import os; return os.environ['WEIGHT']",
        "import importlib; return importlib.import_module('helpers').VALUE",
        "import datetime; return datetime.date.today().day",
        "import sqlite3; return sqlite3.Connection('w.db')",
        "import company_database; return company_database.weights()",
        "import lightgbm; return lightgbm.Booster(model_file='w.txt')",
    ],
)
def test_code_that_may_read_the_outside_world_is_not_cached(here, line):
    code = f"def model(task):\n    {line}"
    (here / "w.txt").write_text("1")
    (here / "helpers.py").write_text(code)
    (here / "mine.py").write_text("import helpers\nmodel = lambda task: helpers.model(task)")
    model = resolve(ModelSpec("entry", "mine.py:model", base=here))
    assert model.identity is None
    assert "cache" in model.why_uncached
    assert of_cell(code) is None


def test_reader_imported_in_another_cell_is_seen():
    assert of_cell("from numpy import loadtxt as get\nmodel = lambda task: get('w.txt')") is None


def test_plugin_that_only_keeps_a_log_is_cached():
    assert of_cell("def model(task):\n    with open('log', 'a') as log:\n        log.write('.')")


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
    assert len({of_cell(NOTEBOOK), of_cell(NOTEBOOK.replace(old, new))} - {None}) == 2


def test_notebook_function_ignores_its_cell_and_unused_globals():
    rerun = "\n\n" + NOTEBOOK.replace("UNUSED = 1", "UNUSED = 2")
    assert of_cell(rerun, "<another cell>") == of_cell(NOTEBOOK) is not None


def test_scripts_function_has_the_same_fingerprint_in_each_process():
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
    assert b"None" not in first
