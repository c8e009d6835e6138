"""The real command, stopped from outside, and what it shows while it runs."""

import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from bench.runner import progress
from bench.runner.cache import DEFAULT_FOLDER, cache_info, clear_cache


def read_files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_crashes_reach_the_failures_file_and_the_leaderboard(start_command, here):
    faults = dict(enumerate(["raise", "exit", "segfault", "killed", "hard_exit", "exit"]))
    driver = start_command("faulty", {"faults": faults}, "--jobs", "1")
    table, errors = driver.communicate()
    assert driver.returncode == 0 and "mine: abandoned" in table
    assert "mine, 2 fits: called sys.exit(3)" in errors
    kinds = pd.read_csv(here / "results/config/failures.csv")["kind"].tolist()
    assert kinds == ["error"] + ["crash"] * 5


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can kill an orphan that is hung")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process_and_resumes(start_command, here, wait_for, alive, stop):
    assert start_command("faulty", {"faults": {0: "raise"}}).wait() == 0
    earlier = read_files(here / "results/config")
    clear_cache(here / DEFAULT_FOLDER)
    params = {"folder": str(here), "after": 12}
    driver = start_command("gated", params, "--jobs", "2")
    wait_for(lambda: len(list(here.glob("*.pid"))) == 4 or driver.poll() is not None)
    assert driver.poll() is None, driver.stderr.read()
    wait_for(lambda: cache_info(here / DEFAULT_FOLDER)["fits"] >= 20)
    stored = cache_info(here / DEFAULT_FOLDER)["fits"]
    family = [process.pid for process in psutil.Process(driver.pid).children(recursive=True)]
    assert len(family) == 5  # the template, two workers, and a helper of each
    driver.send_signal(stop)
    _, errors = driver.communicate(timeout=20)
    assert driver.returncode != 0 and "Traceback" not in errors
    wait_for(lambda: not any(map(alive, family)), 5)
    assert read_files(here / "results/config") == earlier

    (here / "open").touch()
    assert start_command("gated", params).wait() == 0
    fits = pd.read_parquet(here / "results/config/fits.parquet")
    assert stored <= fits["cached"].sum() <= 20 + 12 and (fits["status"] == "ok").all()
    assert pd.read_csv(here / "results/config/leaderboard.csv")["mae"].tolist() == [2, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="there is no template")
def test_a_driver_without_standard_streams_takes_its_processes_with_it(tmp_path, wait_for, alive):
    script = """
import os, time
from functools import partial
from bench.runner.process import LocalPool

os.closerange(0, 3)
pool = LocalPool(1)
pool.start([partial(os.mkdir, "importing"), partial(time.sleep, 30)])
time.sleep(30)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as driver:
        wait_for((tmp_path / "importing").exists)
        (template,) = psutil.Process(driver.pid).children()
        driver.kill()
    wait_for(lambda: not alive(template.pid), seconds=10)


def test_a_terminal_gets_a_bar_with_the_time_left_and_no_models_prints(start_command, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    driver = start_command("chatty", {"pause": 0.06}, "--jobs", "1", stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how Linux says that the other side has closed
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    table, _ = driver.communicate()
    assert re.search(rb"\d+ of 40 fits, about \d+ s left", shown) and b"\x1b[" in shown
    assert "mine" in table
    assert not re.search("from (print|descriptor|C)", table + shown.decode())


def test_without_a_terminal_progress_is_a_few_plain_lines(
    fit, make_workload, model, monkeypatch, capfd
):
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0.3)
    fit(make_workload(model(":chatty", pause=0.02), series=100))
    out, err = capfd.readouterr()
    assert out == "" and 2 <= len(err.splitlines()) <= 8
    for line in err.splitlines():
        assert re.fullmatch(r"Fitting: \d+ of 100 fits after \d+ s(, about \d+ s left)?", line)
