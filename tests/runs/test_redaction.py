"""A run folder holds no secret and no absolute path, and `forecast` still finds what it needs."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

import bench
from bench.core.redaction import Redaction

KEY = "9f8e7d6c5b4a"
PLUGIN = """
import warnings
from pathlib import Path

def remote(task, api_key, table):
    if len(task.y) == 20:
        raise PermissionError(f"{api_key} may not read {table}")
    warnings.warn(f"reading {table!r} from {__file__}")
    return [float(Path(table).read_text()) + len(api_key)] * task.horizon
"""


def forecast(folder):
    return set(bench.load(folder).forecast("remote", 1, quiet=True, jobs=1)["forecast"])


def test_a_mailed_run_reveals_nothing_and_forecasts_where_it_can(here, make_panel, monkeypatch):
    project = here / "Jo Private" / "project"
    (project / "tables").mkdir(parents=True)
    (project / "mine.py").write_text(PLUGIN)
    (project / "tables/level.txt").write_text("100")
    make_panel(ids=["/products/shoes"], length=30).to_csv(project / "sales.csv", index=False)
    params = {"api_key": KEY, "table": str(project / "tables/level.txt")}
    config = {
        "datasets": [str(project / "sales.csv")],
        "split": {"horizon": 1, "origins": 10, "step": 1, "min_train": 12},
        "models": ["naive", {"model": f"{project / 'mine.py'}:remote", "params": params}],
    }
    (project / "study.yaml").write_text(yaml.safe_dump(config))
    run = bench.run(project / "study.yaml", out=project / "run", cache=False, quiet=True, jobs=1)
    assert run.failures["message"].tolist() == ["PermissionError: <secret> may not read level.txt"]
    for path in run.folder.iterdir():
        text = pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text()
        assert KEY not in text and "Private" not in text and here.name not in text, path.name

    shutil.copytree(project / "run", "copy")
    assert forecast("copy") == {112}
    shutil.move(project, "moved")
    monkeypatch.setenv("XDG_STATE_HOME", str(here / "another machine"))
    assert forecast("moved/run") == {112}
    with pytest.raises(bench.InputError, match="'remote' needs mine.py"):
        forecast("copy")
    Path("moved/study.yaml").unlink()
    with pytest.raises(bench.InputError, match="`api_key`.*secret.*study.yaml"):
        forecast("moved/run")


def test_a_name_that_spells_out_parameters_reveals_nothing(here, make_panel):
    tables = [here / folder / "level.txt" for folder in ("Private 1", "Private 2")]
    for table in tables:
        table.parent.mkdir()
        table.write_text("100")
    (here / "mine.py").write_text(PLUGIN)
    entry = {"model": "mine.py:remote"}
    models = [entry | {"params": {"api_key": KEY, "table": str(table)}} for table in tables]
    grid = {"api_key": [KEY, KEY + "x"], "table": [str(tables[0])]}
    models.append(entry | {"name": "grid", "grid": grid})
    run = bench.run(make_panel(), models=models, origins=1, report=False, quiet=True, jobs=1)
    assert run.leaderboard["rank"].notna().sum() == 4
    for text in map(Path.read_text, (run.folder / "run.json", run.folder / "leaderboard.csv")):
        assert KEY not in text and here.name not in text


def test_a_listed_secret_is_withheld_whatever_its_name_and_type(here, make_panel):
    (here / "mine.py").write_text(
        "import warnings\n"
        "def remote(task, login, pin):\n"
        "    warnings.warn(f'signed in as {login} with {pin}')\n"
        "    return [pin % 100 + len(login['phrase'])] * task.horizon\n"
    )
    make_panel().to_csv("sales.csv", index=False)
    entry = {"model": "mine.py:remote", "secrets": ["login", "pin"]}
    entry |= {"params": {"login": {"phrase": "opensesame"}}, "grid": {"pin": [73519046282]}}
    config = {"datasets": ["sales.csv"], "models": [entry], "split": {"origins": 1}}
    (here / "study.yaml").write_text(yaml.safe_dump(config))
    run = bench.run("study.yaml", quiet=True, jobs=1)
    assert set(run.fits["message"].str.count("<secret>")) == {2}
    for path in run.folder.iterdir():
        text = pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text()
        assert "opensesame" not in text and "73519046282" not in text, path.name
    assert set(bench.load(run.folder).forecast(quiet=True, jobs=1)["forecast"]) == {92}

    entry["secrets"] = ["logon"]
    with pytest.raises(bench.InputError, match="has no 'logon'. Did you mean 'login'"):
        bench.check(config)


def stored(params):
    config = {"datasets": [], "metrics": [], "models": [{"model": "m", "params": params}]}
    return Redaction(config, Path()).config["models"][0]["params"]


@pytest.mark.parametrize(
    "params",
    [
        {"token": KEY},
        {"key": KEY},
        {"db_password": KEY},
        {"clientSecret": [KEY]},
        {"headers": {"Authorization": f"Bearer {KEY}"}},
        {"credentials": {"user": "jo", "word": KEY}},
        {"url": f"postgresql://jo:{KEY}@db.example/sales"},
        {"url": f"https://api.example/v1?region=eu&key={KEY}"},
        {"connection": f"Server=db;Uid=jo;Pwd={KEY};"},
        {"client": f"Client(api_key='{KEY}')"},
        {"account": f"sk-{KEY}"},
    ],
)
def test_a_secret_is_known_by_its_name_or_its_form(params):
    assert KEY not in str(stored(params))


def test_ordinary_parameters_are_stored_as_they_are():
    params = {"key": "sku", "max_tokens": 100_000, "tokenizer": "t5", "author": "Jo", "auth": True}
    params |= {"endpoint": "/v1/forecast", "url": "https://example.org/tmp/a", "ratio": "a / b"}
    assert stored(params) == params


def test_a_comparison_does_not_print_the_secret_in_a_format_1_folder(checkout, forebench):
    shutil.copytree(checkout / "tests/format_1/project/results/study", "run")
    manifest = Path("run/run.json")
    manifest.write_text(manifest.read_text().replace('"window": 5', f'"token": "{KEY}"'))
    printed = forebench("compare", "run").stdout
    assert "params.token" in printed and KEY not in printed
