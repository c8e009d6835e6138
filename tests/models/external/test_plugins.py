import os
import shutil
import subprocess
import sys
from textwrap import dedent

import cloudpickle
import numpy as np
import pandas as pd
import pytest

from bench import FitError, Forecast, InputError, Task
from bench.core.errors import Location
from bench.core.specs import ModelSpec
from bench.models.external.plugins import load_object
from bench.models.roster import resolve

TASK = Task(np.array([1.0, 2.0, 6.0]), 2, season=4)
USES_HELPER = """
    def model(task):
        import helpers
        return [helpers.VALUE] * task.horizon
"""
ELSEWHERE = """
import pickle, sys, numpy as np, bench
print(*pickle.load(sys.stdin.buffer)(bench.Task(np.ones(3), 1)).mean)
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text).lstrip(), encoding="utf-8")


def plugin(folder, reference="mine.py:model", **params):
    return resolve(ModelSpec("entry", reference, params, base=folder))


def python(code, cwd, **options):
    return subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, **options)


@pytest.mark.parametrize(
    ("reference", "imports"),
    [
        ("plugins/mine.py:model", "from helpers import VALUE"),
        ("plugins/mine.py:model", "from .helpers import VALUE"),
        ("plugins/mine.py:model", "from plugins.helpers import VALUE"),
        ("plugins/mine.py:model", "from tools.deep import VALUE"),
        ("plugins/mine.py:model", "VALUE = __import__('helpers').VALUE"),
        ("plugins.mine:model", "from .helpers import VALUE"),
    ],
)
def test_plugin_imports_its_neighbours_and_leaves_no_trace(tmp_path, reference, imports):
    write(
        tmp_path / "plugins",
        {
            "mine.py": f"{imports}\ndef model(task, add=0): return [VALUE + add] * task.horizon",
            "helpers.py": "VALUE = 7",
            "tools/__init__.py": "",
            "tools/deep.py": "from . import deeper\nVALUE = deeper.VALUE",
            "tools/deeper.py": "VALUE = 7",
        },
    )
    path = list(sys.path)
    model = plugin(tmp_path, reference, add=1)
    shutil.rmtree(tmp_path / "plugins")
    assert cloudpickle.loads(cloudpickle.dumps(model))(TASK).mean.tolist() == [8, 8]
    assert not {"mine", "helpers", "tools", "plugins"} & sys.modules.keys()
    assert sys.path == path


def test_two_folders_with_the_same_file_names_do_not_mix(tmp_path):
    for value in (1, 2):
        write(tmp_path / str(value), {"mine.py": USES_HELPER, "helpers.py": f"VALUE = {value}"})
    models = [plugin(tmp_path / "1"), plugin(tmp_path / "2")]
    assert [model(TASK).mean[0] for model in models * 2] == [1, 2, 1, 2]


def test_neighbour_edited_between_runs_is_read_again(tmp_path):
    write(tmp_path, {"mine.py": USES_HELPER, "helpers.py": "VALUE = 1"})
    before = plugin(tmp_path)
    assert before(TASK).mean[0] == 1
    write(tmp_path, {"helpers.py": "VALUE = 2"})
    assert (plugin(tmp_path)(TASK).mean[0], before(TASK).mean[0]) == (2, 1)


@pytest.mark.parametrize("name", ["statistics", "yaml", "my-model.v2"])
def test_file_named_like_a_library_does_not_hide_it(tmp_path, name):
    text = "import statistics, yaml\nmodel = lambda t: [statistics.mean(yaml.safe_load('[2]'))] * 2"
    write(tmp_path, {f"{name}.py": text})
    assert plugin(tmp_path, f"{name}.py:model")(TASK).mean.tolist() == [2, 2]


def test_without_its_files_a_worker_runs_the_plugin_and_quotes_its_lines(tmp_path):
    folder = tmp_path / "project"
    write(folder, {"mine.py": USES_HELPER, "helpers.py": "# é\nVALUE = 1 / 0  # the fault"})
    broken = cloudpickle.dumps(plugin(folder))
    write(folder, {"helpers.py": "VALUE = 5"})
    sound = cloudpickle.dumps(plugin(folder))
    shutil.rmtree(folder)
    assert python(ELSEWHERE, tmp_path, input=sound).stdout.split() == [b"5.0"]
    formatted = f"import traceback\ntry: exec({ELSEWHERE!r})\nexcept: traceback.print_exc()"
    trace = python(formatted, tmp_path, input=broken).stderr.decode()
    assert 'mine.py", line 2' in trace
    assert 'helpers.py", line 2, in <module>\n    VALUE = 1 / 0  # the fault' in trace


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x = 1\ndef model(task:", ["SyntaxError", '"mine.py", line 2']),
        (
            "import helpers",
            ["ZeroDivisionError", '"mine.py", line 1', '"helpers.py", line 2', "1 / 0"],
        ),
        ("\n\nimport not_installed", ["'not_installed'. Install it", '"mine.py", line 3']),
        ("raise SystemExit(0)", ["SystemExit", '"mine.py", line 1']),
        ("def modell(task): ...", ["has no 'model'. Did you mean 'modell'?"]),
        ("def model(task, window): ...", ["needs the parameter 'window'"]),
    ],
)
def test_broken_plugin_is_refused_with_the_users_line(tmp_path, text, expected):
    (tmp_path / "mine.py").write_text(text)
    write(tmp_path, {"helpers.py": "x = 1\n1 / 0"})
    with pytest.raises(InputError) as caught:
        plugin(tmp_path)
    assert [part for part in expected if part not in str(caught.value)] == []
    assert "importlib" not in str(caught.value) and str(tmp_path) not in str(caught.value)


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("mien.py:model", "Did you mean 'mine.py'?"),
        ("mine.py", "Write it as 'mine.py:name'"),
        ("statsforcast:Naive", "there is no module 'statsforcast'"),
        ("plugins/mine:model", "end it in .py"),
    ],
)
def test_bad_reference_says_how_to_write_it(tmp_path, reference, expected):
    write(tmp_path, {"mine.py": ""})
    with pytest.raises(InputError) as caught:
        plugin(tmp_path, reference)
    assert expected in str(caught.value)


def test_printing_on_import_stays_off_stdout(tmp_path, capsys):
    write(tmp_path, {"mine.py": "print('hello')\nmodel = lambda task: 1"})
    plugin(tmp_path)
    assert capsys.readouterr() == ("", "hello\n")


def test_parameters_take_the_types_of_their_annotations(tmp_path):
    text = """
        from __future__ import annotations
        import enum
        class Side(enum.Enum):
            LOW = "low"
        def model(task, side: Side, lags: tuple[int, ...]):
            return [side is Side.LOW, lags == (1, 2)]
    """
    write(tmp_path, {"mine.py": text})
    model = cloudpickle.loads(cloudpickle.dumps(plugin(tmp_path, side="low", lags=[1, 2])))
    assert model(TASK).mean.tolist() == [1, 1]


def test_loaded_metric_imports_its_neighbour_when_called(tmp_path):
    write(tmp_path, {"mine.py": USES_HELPER, "helpers.py": "VALUE = 3"})
    function = load_object("mine.py:model", tmp_path, Location())
    assert (function.__name__, function(TASK)) == ("model", [3, 3])


class Remembering:
    def __init__(self, seen=None, season_length=1):
        self.seen, self.season_length = seen if seen is not None else [], season_length

    def remember(self):
        self.seen.append(1)
        return [len(self.seen), self.season_length]


class WithForecast(Remembering):
    def forecast(self, y, h):
        y[:] = 0
        return {"mean": self.remember()}


class WithFitAndPredict(Remembering):
    def fit(self, y):
        return self

    def predict(self, h):
        return {"mean": self.remember()}


class LikeSktime(Remembering):
    def fit(self, y):
        return self

    def predict(self, fh):
        return pd.Series(self.remember())


class Called(Remembering):
    def __call__(self, task):
        return self.remember()


@pytest.mark.parametrize("kind", [WithForecast, WithFitAndPredict, LikeSktime, Called])
def test_state_on_a_class_or_object_does_not_reach_the_next_fold(kind):
    from_class = resolve(ModelSpec("entry", kind, {"seen": []}))
    from_object = resolve(ModelSpec("entry", kind(season_length=7)))
    assert [from_class(TASK).mean.tolist() for _ in range(2)] == [[1, 4], [1, 4]]
    assert [from_object(TASK).mean.tolist() for _ in range(2)] == [[1, 7], [1, 7]]
    assert TASK.y.tolist() == [1, 2, 6]


def test_function_that_changes_its_parameter_gets_it_whole_next_time():
    model = resolve(
        ModelSpec("entry", lambda task, weights: [weights.pop()] * 2, {"weights": [1, 2]})
    )
    assert [model(TASK).mean[0] for _ in range(2)] == [2, 2]


@pytest.mark.parametrize(
    "answer",
    [
        [3, 4],
        (3.0, 4.0),
        pd.Series([3, 4], index=[9, 8]),
        pd.DataFrame({"y": [3, 4]}),
        np.array([[3], [4]], np.float32),
        {"mean": [3, 4]},
        Forecast([3, 4]),
    ],
)
def test_any_sequence_of_numbers_is_a_forecast(answer):
    mean = resolve(ModelSpec("entry", lambda task: answer))(TASK).mean
    assert (mean.dtype, mean.tolist()) == (np.float64, [3, 4])


def test_forecast_of_lists_becomes_arrays():
    answer = Forecast([3, 4], lower=[2, 3], upper=[[4, 5]], fitted=[None, 1, 2], notes="short")
    task = Task(TASK.y, 2, levels=(80.0,), quantiles=(0.1, 0.5, 0.9))
    forecast = resolve(ModelSpec("entry", lambda task: answer))(task)
    np.testing.assert_array_equal(forecast.quantiles, [[2, 3], [np.nan] * 2, [4, 5]])
    np.testing.assert_array_equal(forecast.fitted, [np.nan, 1, 2])
    assert forecast.notes == ("short",)


def test_masked_value_is_missing_and_not_the_number_under_it():
    model = resolve(ModelSpec("entry", lambda task: np.ma.array([1, 2], mask=[0, 1])))
    np.testing.assert_array_equal(model(TASK).mean, [1, np.nan])


@pytest.mark.parametrize("answer", [None, "high", {"median": [1, 2]}, np.array([1j, 2]), [[1], 2]])
def test_what_is_no_forecast_fails_the_fit(answer):
    with pytest.raises(FitError, match="^returned"):
        resolve(ModelSpec("entry", lambda task: answer))(TASK)


@pytest.mark.parametrize(
    ("extra", "expected"), [("", b"112.0"), ("import threading; LOCK = threading.Lock()", b"111.0")]
)
def test_scripts_function_takes_its_local_modules_to_a_worker(tmp_path, extra, expected):
    script = """
        import functools, sys, cloudpickle, early
        from bench.core.specs import ModelSpec
        from bench.models.roster import resolve
        early.VALUE = 2
        @functools.cache
        def hundred():
            return 100
        def model(task):
            import late
            return [early.VALUE + late.VALUE + hundred()]
        sys.stdout.buffer.write(cloudpickle.dumps(resolve(ModelSpec("entry", model))))
    """
    write(tmp_path / "project", {"early.py": f"VALUE = 1\n{extra}", "late.py": "VALUE = 10"})
    pickled = python(dedent(script), tmp_path / "project", check=True).stdout
    shutil.rmtree(tmp_path / "project")
    assert python(ELSEWHERE, tmp_path, input=pickled).stdout.split() == [expected]


def test_entry_point_of_an_installed_package_is_listed_run_and_told_from_another_build(tmp_path):
    project = """
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"
        [project]
        name = "acme"
        version = "1.0"
        dependencies = ["click"]
        [project.entry-points."forebench.models"]
        acme_last = "acme.models:last"
    """
    source = '''
        def last(task, add: float = 0.0):
            """The last value, and a little more."""
            return [task.y[-1] + add] * task.horizon
    '''
    write(
        tmp_path / "source",
        {"pyproject.toml": project, "acme/__init__.py": "", "acme/models.py": source},
    )
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel"],
        cwd=tmp_path / "source",
        check=True,
    )
    wheel = next((tmp_path / "source/dist").glob("*.whl"))
    install = [
        "install",
        "--no-index",
        "--no-deps",
        "--disable-pip-version-check",
        "--target",
        tmp_path / "site",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install, wheel], check=True)
    code = """
        import pathlib, numpy as np, bench
        from bench.core.specs import ModelSpec
        from bench.models.catalogue import list_models
        from bench.models.identity import package_builds
        from bench.models.roster import resolve
        spec = ModelSpec("entry", "acme_last", {"add": 2})
        model = resolve(spec)
        print(model(bench.Task(np.ones(3), 1)).mean, model.cacheable, model.packages)
        build = package_builds(model.packages)
        print(*vars(next(info for info in list_models() if info.name == "acme_last")).values())
        with pathlib.Path("site/acme/models.py").open("a") as file:
            file.write("last = lambda task, add: 0")
        print(resolve(spec).identity == model.identity, package_builds(["acme"]) == build)
    """
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *sys.path])}
    assert python(dedent(code), tmp_path, env=env, text=True).stdout.splitlines() == [
        "[3.] False ('acme', 'click')",
        "acme_last acme add=0.0 The last value, and a little more.",
        "False False",
    ]
