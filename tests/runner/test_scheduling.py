import os
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from bench import Forecast
from bench.core import forecasts
from bench.core.forecasts import Status, block_spans
from bench.models.model import Model
from bench.runner import driver
from bench.runner.driver import Settings, fit_models


def reporting(what):
    return Model("reporting", lambda: lambda task: Forecast(np.full(3, what())), "", False)


def test_blocks_come_in_order_and_are_the_same_on_one_worker_or_two(make_workload, monkeypatch):
    monkeypatch.setattr(forecasts, "BLOCK_POINTS", 600)
    values = np.random.default_rng(0).random((150, 30))
    workloads = [
        make_workload("naive", "mean", values=values, ends=(10, 20)),
        make_workload("naive", series=0),
        make_workload("drift", reporting(lambda: 1.0), values=values),
    ]
    one, two = (list(fit_models(workloads, Settings(workers=workers))) for workers in (1, 2))
    spans = [(i, span.start) for i in (0, 2) for span in block_spans(workloads[i].folds, 2, 0)]
    assert [(index, [*block.values()][0].fold[0]) for index, block in two] == spans
    assert len(spans) == 5
    for (_, block), (_, other) in zip(one, two, strict=True):
        for name, own in block.items():
            assert own.point.tobytes() == other[name].point.tobytes()
            assert own.train_rmse.tobytes() == other[name].train_rmse.tobytes()
    naive = np.concatenate([block["naive"].point[:, 0] for index, block in two if index == 0])
    assert (naive == values[:, [9, 19]].ravel()).all()
    assert list(fit_models([], Settings())) == []


def test_slow_fits_hidden_in_one_batch_of_quick_ones_run_side_by_side(
    fit, make_workload, model, tmp_path
):
    workload = make_workload(model(":meeting", folder=str(tmp_path), series=[290, 291]), series=300)
    assert (fit(workload, workers=2, timeout=30).status == Status.OK).all()


def test_a_built_in_that_is_far_slower_than_guessed_gets_more_workers(
    fit, make_workload, model, tmp_path, monkeypatch
):
    monkeypatch.setattr(driver, "STALL_SECONDS", 0.5)
    slow = replace(model(":meeting", folder=str(tmp_path), series=[0, 1]), builtin=True)
    assert (fit(make_workload(slow, series=2), workers=2, timeout=30).status == Status.OK).all()


def test_one_series_with_many_origins_is_shared_among_the_workers(fit, make_workload):
    def slow_pid():
        import time

        time.sleep(0.004)
        return os.getpid()

    workload = make_workload(reporting(slow_pid), values=np.ones((1, 520)), ends=range(10, 510))
    pids = np.unique(fit(workload, workers=2).point)
    assert len(pids) == 2 and os.getpid() not in pids


def test_a_small_run_of_built_ins_starts_one_worker_of_many(fit, make_workload):
    workload = make_workload(
        Model("pid", reporting(os.getpid).load, None, builtin=True), series=200
    )
    assert len(np.unique(fit(workload, workers=16).point)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs an affinity mask and /proc")
def test_one_allowed_core_gives_one_worker_with_no_extra_threads(fit, make_workload, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert len(np.unique(fit(make_workload(reporting(os.getpid)), workers=None).point)) == 1
    finally:
        os.sched_setaffinity(0, allowed)
    threads = reporting(lambda: len(os.listdir("/proc/self/task")))  # noqa: PTH208
    assert (fit(make_workload(threads)).point == 1).all()
    assert os.environ["OPENBLAS_NUM_THREADS"] == "8"


def test_a_fit_that_holds_up_a_block_does_not_let_the_rest_pile_up(
    make_workload, model, monkeypatch
):
    monkeypatch.setattr(driver, "MOST_OPEN_BYTES", 500_000)
    stuck = make_workload(model(":faulty", faults={0: "hang"}), series=1)
    wide = make_workload("naive", values=np.ones((10, 2100)), horizon=2000)
    tracemalloc.start()
    try:
        blocks = fit_models([stuck, *[wide] * 150], Settings(workers=2, timeout=2))
        forecast_bytes = sum(each.point.nbytes for _, block in blocks for each in block.values())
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
