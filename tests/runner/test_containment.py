"""Every fault here really happens in a worker."""

import os
import signal
import socket
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from bench import Forecast, InputError
from bench.core.forecasts import Status
from bench.models.model import Model
from bench.runner.driver import Settings, fit_models
from bench.runner.launch import Template
from bench.runner.process import CAN_FORK, LocalPool

EXPECTED = {
    "raise": (Status.ERROR, "ZeroDivisionError: division by zero"),
    "interrupt": (Status.ERROR, "KeyboardInterrupt"),
    "exit": (Status.CRASH, "called sys.exit(3)"),
    "hard_exit": (Status.CRASH, "exit status 0"),
    "segfault": (Status.CRASH, "Segmentation fault"),
    "killed": (Status.CRASH, "memory"),
    "hang": (Status.TIMEOUT, "timeout of 1 s"),
    "native_hang": (Status.TIMEOUT, "timeout of 1 s"),
}


@pytest.mark.parametrize("workers, forked", [(1, CAN_FORK), (2, CAN_FORK), (2, False)])
def test_each_fault_in_the_middle_of_a_batch_costs_that_fit_alone(
    fit, make_workload, model, monkeypatch, workers, forked
):
    monkeypatch.setattr("bench.runner.process.CAN_FORK", forked)
    faults = {10 + 7 * index: fault for index, fault in enumerate(EXPECTED)}
    workload = make_workload("naive", model(":faulty", faults=faults), series=80)
    done = fit(workload, workers=workers, timeout=1)
    for series, fault in faults.items():
        status, words = EXPECTED[fault]
        assert done.status[series, 1] == status, fault
        assert words in done.message[series, 1].splitlines()[0], fault
        assert np.isnan(done.point[series, 1]).all()
        if fault in ("raise", "segfault"):
            assert "misbehaving.py" in done.message[series, 1]
            assert "worker.py" not in done.message[series, 1]
    assert np.count_nonzero(done.status) == len(faults)
    worked = np.argwhere(done.status == Status.OK)
    assert (done.point[tuple(worked.T)] == 100.0 * worked[:, :1] + 19).all()


@pytest.mark.skipif(not CAN_FORK, reason="there is no template")
def test_workers_are_copies_of_one_process_that_made_the_imports(fit, make_workload, tmp_path):
    def load():
        return lambda task: Forecast(np.full(3, Path.cwd() == tmp_path, float))

    workload = make_workload(Model("knows", load, None), series=20)
    pool = LocalPool(2)
    pool.start([partial(os.chdir, tmp_path)])
    assert (fit(workload, pool=pool).point == 1).all()


@pytest.mark.skipif(not CAN_FORK, reason="there is no template")
def test_the_death_of_the_template_costs_no_fit(fit, make_workload, model):
    before = set(psutil.Process().children())
    pool = LocalPool(1)
    pool.start()
    (template,) = (each.pid for each in set(psutil.Process().children()) - before)

    def load():
        os.kill(template, signal.SIGKILL)
        return lambda task: Forecast(task.y[-3:])

    faulty = model(":faulty", faults={4: "hang", 5: "segfault"})
    workload = make_workload(Model("killer", load, None), faulty, series=20)
    done = fit(workload, pool=pool, timeout=1)
    assert done.status[4:6, 1].tolist() == [Status.TIMEOUT, Status.CRASH]
    assert np.count_nonzero(done.status) == 2 and "Segmentation fault" in done.message[5, 1]


@pytest.mark.skipif(not CAN_FORK, reason="there is no template")
def test_a_template_may_die_just_before_a_fork(fit, make_workload, monkeypatch):
    monkeypatch.setattr(Template, "is_ready", lambda template: True)
    pool = LocalPool(1)
    pool.start([partial(os._exit, 1)])
    assert (fit(make_workload("naive"), pool=pool).status == Status.OK).all()


@pytest.mark.skipif(not CAN_FORK, reason="there is no template")
def test_a_template_whose_imports_hang_is_done_without(fit, make_workload):
    hasten_any_alarm = "import signal; signal.alarm(min(signal.alarm(0), 1))"
    pool = LocalPool(1)
    pool.start([partial(exec, hasten_any_alarm), partial(time.sleep, 60)])
    started = time.monotonic()
    assert (fit(make_workload("naive"), pool=pool).status == Status.OK).all()
    assert time.monotonic() - started < 60


@pytest.mark.skipif(not CAN_FORK, reason="there is no template")
def test_a_programs_default_socket_timeout_does_not_reach_the_template(
    fit, make_workload, tmp_path, request
):
    def load():
        return lambda task: Forecast(np.full(3, Path.cwd() == tmp_path, float))

    request.addfinalizer(partial(socket.setdefaulttimeout, socket.getdefaulttimeout()))
    socket.setdefaulttimeout(0.01)
    pool = LocalPool(1)
    pool.start([partial(os.chdir, tmp_path)])
    assert (fit(make_workload(Model("knows", load, None)), pool=pool).point == 1).all()


@pytest.mark.skipif(not CAN_FORK, reason="there is no template")
def test_a_program_that_ignores_sigchld_still_learns_how_a_worker_ended(
    fit, make_workload, model, request
):
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    request.addfinalizer(partial(signal.signal, signal.SIGCHLD, before))
    done = fit(make_workload(model(":faulty", faults={4: "segfault"})))
    assert np.count_nonzero(done.status) == 1 and "Segmentation fault" in done.message[4, 0]


@pytest.mark.skipif(not CAN_FORK, reason="there is no template")
def test_a_fork_that_fails_ends_the_run_with_a_message(fit, make_workload):
    before = psutil.Process().children(recursive=True)
    pool = LocalPool(1)
    pool.start([partial(exec, "import os; os.fork = lambda os=os: os.close(-1)")])
    with pytest.raises(InputError, match="Cannot start a worker process"):
        fit(make_workload("naive"), pool=pool)
    assert psutil.Process().children(recursive=True) == before


def test_a_pool_closes_while_its_imports_hang():
    before = psutil.Process().children(recursive=True)
    pool = LocalPool(2)
    pool.start([partial(time.sleep, 600)])
    pool.grow(2)
    pool.submit(None, {}, lambda event: None)
    pool.close()
    assert psutil.Process().children(recursive=True) == before


def test_a_fork_that_exits_does_not_answer_for_its_worker(fit, make_workload, model):
    done = fit(make_workload(model(":forking")), workers=1)
    assert (done.status == Status.OK).all()
    assert done.point[:, 0, 0].tolist() == [100 * series + 19 + 7 for series in range(6)]


def test_a_crash_is_seen_while_the_models_daemon_lives(
    fit, make_workload, model, tmp_path, wait_for
):
    done = fit(make_workload(model(":crashing_with_a_daemon", folder=str(tmp_path)), series=1))
    assert done.status.tolist() == [[Status.CRASH]] and not (tmp_path / "ended").exists()
    (tmp_path / "open").touch()
    wait_for((tmp_path / "ended").exists)


def test_a_batch_longer_than_the_timeout_does_not_time_out(fit, make_workload, model):
    done = fit(make_workload(model(":chatty", pause=0.05), series=25), timeout=1)
    assert (done.status == Status.OK).all()


def test_a_slow_import_is_not_charged_to_a_fit(fit, make_workload):
    def load():
        time.sleep(1.2)
        return lambda task: Forecast(task.y[-3:])

    done = fit(make_workload(Model("slow_import", load, None)), timeout=1)
    assert (done.status == Status.OK).all()
    assert done.seconds.max() < 1


def test_a_model_that_fails_to_load_in_the_worker_fails_alone(fit, make_workload):
    done = fit(make_workload(Model("absent", lambda: __import__("no_such_module"), None), "naive"))
    assert done.status.tolist() == [[Status.ERROR, Status.OK]] * 6
    assert "No module named 'no_such_module'" in done.message[0, 0]


def test_a_worker_that_cannot_start_gives_a_message(fit, make_workload, monkeypatch, tmp_path):
    workload = make_workload("naive")
    (tmp_path / "numpy.py").write_text("raise ImportError('broken install')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="(?s)outside any fit.*broken install"):
        fit(workload)


def test_closing_the_generator_ends_a_hung_worker(make_workload, model, tmp_path, wait_for, alive):
    hung = make_workload(model(":gated", folder=str(tmp_path), after=0))
    before = psutil.Process().children(recursive=True), dict(os.environ)
    with closing(fit_models([make_workload("naive"), hung], Settings(workers=2))) as results:
        assert next(results)[0] == 0
        wait_for(lambda: len(list(tmp_path.glob("*.pid"))) >= 2)
    assert (psutil.Process().children(recursive=True), dict(os.environ)) == before
    wait_for(lambda: not any(alive(int(path.stem)) for path in tmp_path.glob("*.pid")), 5)


def test_a_model_that_keeps_crashing_is_abandoned_at_the_same_fold_whatever_ran(
    fit, make_workload, model, tmp_path
):
    faults = dict.fromkeys(range(1, 40, 2), "exit")
    workload = make_workload("naive", model(":faulty", faults=faults), series=40)
    # The ninth crash, on fold 17, is the first to pass 20% of 40.
    expected = [Status.OK, Status.CRASH] * 9 + [Status.ABANDONED] * 22
    everything = fit(workload, abandon=False, cache_dir=tmp_path / "cache")
    assert everything.status[:, 1].tolist() == [Status.OK, Status.CRASH] * 20
    for done in (
        fit(workload),
        fit(workload, workers=2),
        fit(workload, cache_dir=tmp_path / "cache"),
    ):
        assert done.status[:, 1].tolist() == expected
        assert (done.status[:, 0] == Status.OK).all()
        assert np.isnan(done.point[18:, 1]).all() and not done.cached[18:, 1].any()
        assert all("abandoned" in message for message in done.message[18:, 1])


def test_a_model_that_always_hangs_is_tried_on_a_fifth_of_the_folds(
    fit, make_workload, model, tmp_path
):
    hangs = model(":faulty", faults=dict.fromkeys(range(10), "hang"), log=str(tmp_path / "log"))
    done = fit(make_workload(hangs, "naive", series=10), timeout=0.5)
    assert done.status[:, 0].tolist() == [Status.TIMEOUT] * 3 + [Status.ABANDONED] * 7
    assert (tmp_path / "log").read_text().split() == ["0", "1", "2"]


def test_crashes_on_exactly_a_fifth_of_the_folds_abandon_nothing(fit, make_workload, model):
    workload = make_workload("naive", model(":faulty", faults={0: "exit", 1: "exit"}), series=10)
    assert fit(workload).status[:, 1].tolist() == [Status.CRASH] * 2 + [Status.OK] * 8


def test_a_model_is_abandoned_at_the_same_fold_whoever_else_is_on_the_roster(
    fit, make_workload, model
):
    crashing = model(":faulty", faults=dict.fromkeys(range(5), "exit"))
    for roster in ([crashing], [crashing, "naive"]):
        status = fit(make_workload(*roster, series=10)).status[:, 0]
        assert status.tolist() == [Status.CRASH] * 3 + [Status.ABANDONED] * 7
