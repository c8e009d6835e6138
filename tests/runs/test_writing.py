"""What the commands may replace, and what they keep."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bench

CONFIG = {"datasets": ["ny_births"], "models": ["naive"], "split": {"origins": 2}}
FORECAST = ("forecast", "run", "--model", "naive", "--jobs", 1)


def run(report=False, **options):
    return bench.run(CONFIG, out="out", report=report, quiet=True, jobs=1, **options)


def history():
    return sorted(Path("out/history").glob("*"))


def test_a_forecast_replaces_an_earlier_one_but_no_input_copy_or_edit(project, forebench):
    before = set(project.iterdir())
    forebench(*FORECAST, "--out", "next.csv")
    forebench(*FORECAST, "--out", "next.csv", "--horizon", 1)
    assert set(project.iterdir()) - before == {project / "next.csv"}
    shutil.copy("next.csv", "copy.csv")
    Path("next.csv").write_bytes(Path("next.csv").read_bytes().replace(b"naive", b"agreed"))
    for name in ("sales.csv", "copy.csv", "next.csv", "run/scores.csv"):
        text = Path(name).read_bytes()
        assert "--force" in forebench(*FORECAST, "--out", name, status=2).stderr
        assert Path(name).read_bytes() == text

    forebench(*FORECAST, "--out", "sales.csv", "--force")
    assert Path("sales.csv").read_text(encoding="utf-8").startswith("dataset,")
    assert "inputs" in forebench(*FORECAST, "--out", "sales.csv", status=2).stderr


def test_a_plot_and_a_starter_config_spare_the_users_files(project, forebench):
    for name, command in {
        "north.png": ("plot", "run", "--series", "north"),
        "sales.yaml": ("init", "sales.csv"),
    }.items():
        Path(name).write_text("mine")
        assert "--force" in forebench(*command, status=2).stderr
        assert Path(name).read_text() == "mine"
        forebench(*command, "--force")
        assert Path(name).read_bytes() != b"mine"
    forebench("plot", "run", "--series", "north")


@pytest.mark.parametrize("name", ["scores.csv", "report.html", "run.json", "leaderboard.csv"])
def test_a_users_file_with_one_of_our_names_stops_the_run_before_any_fit(here, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    with pytest.raises(bench.InputError, match="not written by Forebench"):
        run()
    assert [path.name for path in here.rglob("*")] == ["out", name]


def test_a_rerun_keeps_whatever_it_would_otherwise_lose(here):
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    Path("out/scores.csv").write_text("mine too")
    run(report=True, force=True)
    assert (history()[0] / "scores.csv").read_text() == "mine too"
    page = Path("out/report.html").read_bytes()

    run()
    assert Path("out/report.html").read_bytes() == page and len(history()) == 1
    Path("out/report.html").write_bytes(page + b"my remark")
    run()
    assert (history()[1] / "report.html").read_bytes() == page + b"my remark"
    run(horizon=3)
    assert bench.load(history()[2]).forecasts["step"].max() == 12
    assert Path("out/notes.txt").read_text() == "mine"


def test_a_leaderboard_from_git_moves_to_the_history(here):
    Path("out").mkdir()
    Path("out/leaderboard.csv").write_text("dataset,rank,model,mae\n")
    run()
    assert (history()[0] / "leaderboard.csv").read_text() == "dataset,rank,model,mae\n"


def test_a_second_diagnosis_keeps_the_first(project):
    first, _, second = (
        bench.diagnose(project / "sales.csv", series, models=["naive"], out="out", quiet=True)
        for series in ("north", "north", "007")
    )
    (earlier,) = history()
    assert (earlier / "diagnosis.html").read_text(encoding="utf-8") == first.html
    assert Path("out/diagnosis.html").read_text(encoding="utf-8") == second.html
    assert project.name not in second.html + str(second.data)


def forebench_process(*args, **options):
    command = [sys.executable, "-m", "bench.cli.main", *map(str, args)]
    return subprocess.run(command, stderr=subprocess.PIPE, **options)


def test_printed_forecasts_are_utf8_with_all_their_digits_and_no_escapes(project):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = forebench_process(*FORECAST, stdout=subprocess.PIPE, env=environment, check=True)
    assert "Łódź\\x1b[31m," in printed.stdout.decode()
    assert b",naive,123456789169," in printed.stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output_gives_one_message(project):
    with Path("/dev/full").open("w") as full:
        done = forebench_process("show", "run", "--format", "csv", stdout=full)
    assert done.returncode == 2
    assert done.stderr.count(b"\n") == 1 and b"No space left" in done.stderr


@pytest.mark.parametrize(("horizon", "words"), [(100_001, "at most"), (100_000, "year 9999")])
def test_a_forecast_past_the_limits_is_refused(project, forebench, horizon, words):
    assert words in forebench(*FORECAST, "--horizon", horizon, status=2).stderr
