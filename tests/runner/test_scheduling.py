import os
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from bench import Forecast
from bench.core import results
from bench.core.results import Status, block_spans
from bench.models.model import Model
from bench.runner import backtests
from bench.runner.backtests import Settings, run_jobs


def reporting(what):
    return Model("reporting", lambda: lambda task: Forecast(np.full(3, what())), "", False)


def test_blocks_come_in_order_and_are_the_same_on_one_worker_or_two(make_job, monkeypatch):
    monkeypatch.setattr(results, "BLOCK_POINTS", 600)
    values = np.random.default_rng(0).random((150, 30))
    jobs = [
        make_job("naive", "mean", values=values, ends=(10, 20)),
        make_job("naive", series=0),
        make_job("drift", reporting(lambda: 1.0), values=values),
    ]
    one, two = (list(run_jobs(jobs, Settings(jobs=workers))) for workers in (1, 2))
    spans = [(i, span) for i in (0, 2) for span in block_spans(jobs[i].folds, 2, 0)]
    assert [(index, block.span) for index, block, _ in two] == spans and len(spans) == 5
    for (_, block, fits), (_, other, other_fits) in zip(one, two, strict=True):
        assert block.forecast.tobytes() == other.forecast.tobytes()
        assert fits.train_rmse.tobytes() == other_fits.train_rmse.tobytes()
    naive = np.concatenate([block.forecast[:, 0, 0] for index, block, _ in two if index == 0])
    assert (naive == values[:, [9, 19]].ravel()).all()
    assert list(run_jobs([], Settings())) == []


def test_slow_fits_hidden_in_one_batch_of_quick_ones_run_side_by_side(
    fit, make_job, model, tmp_path
):
    job = make_job(model(":meeting", folder=str(tmp_path), series=[290, 291]), series=300)
    assert (fit(job, jobs=2, timeout=30).status == Status.OK).all()


def test_a_built_in_that_is_far_slower_than_guessed_gets_more_workers(
    fit, make_job, model, tmp_path, monkeypatch
):
    monkeypatch.setattr(backtests, "STALL_SECONDS", 0.5)
    slow = replace(model(":meeting", folder=str(tmp_path), series=[0, 1]), builtin=True)
    assert (fit(make_job(slow, series=2), jobs=2, timeout=30).status == Status.OK).all()


def test_one_series_with_many_origins_is_shared_among_the_workers(fit, make_job):
    def slow_pid():
        import time

        time.sleep(0.004)
        return os.getpid()

    job = make_job(reporting(slow_pid), values=np.ones((1, 520)), ends=range(10, 510))
    pids = np.unique(fit(job, jobs=2).forecast)
    assert len(pids) == 2 and os.getpid() not in pids


def test_a_small_run_of_built_ins_starts_one_worker_of_many(fit, make_job):
    job = make_job(Model("pid", reporting(os.getpid).load, None, builtin=True), series=200)
    assert len(np.unique(fit(job, jobs=16).forecast)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs an affinity mask and /proc")
def test_one_allowed_core_gives_one_worker_with_no_extra_threads(fit, make_job, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert len(np.unique(fit(make_job(reporting(os.getpid)), jobs=None).forecast)) == 1
    finally:
        os.sched_setaffinity(0, allowed)
    threads = reporting(lambda: len(os.listdir("/proc/self/task")))  # noqa: PTH208
    assert (fit(make_job(threads)).forecast == 1).all()
    assert os.environ["OPENBLAS_NUM_THREADS"] == "8"


def test_a_fit_that_holds_up_a_block_does_not_let_the_rest_pile_up(make_job, model, monkeypatch):
    monkeypatch.setattr(backtests, "MOST_OPEN_BYTES", 500_000)
    stuck = make_job(model(":faulty", faults={0: "hang"}), series=1)
    wide = make_job("naive", values=np.ones((10, 2100)), horizon=2000)
    tracemalloc.start()
    try:
        blocks = run_jobs([stuck, *[wide] * 150], Settings(jobs=2, timeout=2))
        forecast_bytes = sum(block.forecast.nbytes for _, block, _ in blocks)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert forecast_bytes > 24e6 and peak < forecast_bytes / 4


def test_a_script_with_no_main_guard_runs_once(tmp_path):
    (tmp_path / "script.py").write_text(
        "import bench\n"
        "print('started')\n"
        "def last(task):\n"
        "    return [task.y[-1]] * task.horizon\n"
        "config = {'datasets': ['air_passengers'], 'models': ['naive', last]}\n"
        "run = bench.run(config, jobs=2, report=False)\n"
        "print(run.leaderboard['mae'].nunique(), len(run.failures))\n"
    )
    output = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert output == "started\n1 0\n"
