"""A real scheduler and real workers, all on 127.0.0.1."""

import json
import os
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

import bench
from bench import InputError
from bench.core.forecasts import Status
from bench.core.specs import ModelSpec
from bench.models.roster import resolve
from bench.runner import dask as cluster_module

distributed = pytest.importorskip("distributed")
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, wait_for):
    folder, processes = tmp_path_factory.mktemp("cluster"), []

    def dask(*args, **env):
        command = [sys.executable, "-m", "dask", *args, *LOCAL]
        env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)} | env
        processes.append(subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.DEVNULL))
        return processes[-1]

    def workers(count, **env):
        """Have this many, and return their processes."""
        running = [process for process in processes[1:] if process.poll() is None]
        for process in running[count:]:
            process.kill()
            process.wait()
        for _ in range(count - len(running)):
            running.append(dask("worker", address, "--nthreads", "1", "--no-nanny", **env))
        wait_for(lambda: len(client.nthreads()) == count)
        return running[:count]

    try:
        contact = folder / "scheduler.json"
        dask("scheduler", "--port", "0", "--scheduler-file", str(contact))
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            yield SimpleNamespace(address=address, client=client, workers=workers)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_faults_on_a_cluster_cost_one_fit_and_no_dask_worker(cluster, fit, make_workload, model):
    workers = cluster.workers(2)
    faults = {5: "segfault", 15: "native_hang", 25: "raise"}
    workload = make_workload("naive", model(":faulty", faults=faults), series=40)
    done, local = fit(workload, scheduler=cluster.client, timeout=1), fit(workload, timeout=1)
    assert done.status[list(faults), 1].tolist() == [Status.CRASH, Status.TIMEOUT, Status.ERROR]
    assert done.point.tobytes() == local.point.tobytes()
    assert (done.message == local.message).all()
    assert cluster.client.status == "running" and len(cluster.client.nthreads()) == 2
    assert not any(psutil.Process(worker.pid).children() for worker in workers)


def test_a_plugin_and_its_neighbour_reach_workers_with_no_file(
    cluster, fit, make_workload, tmp_path
):
    cluster.workers(2)
    (tmp_path / "neighbour.py").write_text("LEVEL = 42.0")
    (tmp_path / "far.py").write_text(
        "def level(task):\n    import neighbour\n    return [neighbour.LEVEL] * task.horizon"
    )
    workload = make_workload(resolve(ModelSpec("far", "far.py:level", base=tmp_path)))
    shutil.rmtree(tmp_path)
    assert (fit(workload, scheduler=cluster.address).point == 42).all()


def test_slow_fits_hidden_in_one_batch_run_on_two_workers(
    cluster, fit, make_workload, model, tmp_path
):
    cluster.workers(2)
    workload = make_workload(model(":meeting", folder=str(tmp_path), series=[290, 291]), series=300)
    assert (fit(workload, scheduler=cluster.client, timeout=30).status == Status.OK).all()


def test_a_worker_killed_mid_run_changes_no_byte(cluster, start_command, here, wait_for, alive):
    workers = {worker.pid: worker for worker in cluster.workers(2)}
    params, flags = {"folder": str(here), "after": 19}, ("--no-cache", "--out")
    driver = start_command("gated", params, *flags, "far", "--scheduler", cluster.address)
    wait_for(lambda: len(list(here.glob("*.pid"))) == 2 or driver.poll() is not None)
    hung = [int(path.stem) for path in here.glob("*.pid")]
    (victim,) = {psutil.Process(pid).ppid() for pid in hung} & workers.keys()
    (here / "open").touch()
    workers[victim].kill()
    workers[victim].wait()
    assert driver.wait(90) == 0, driver.stderr.read()
    assert sys.platform != "linux" or not any(map(alive, hung))
    assert start_command("gated", params, *flags, "near").wait() == 0
    assert (here / "far/leaderboard.csv").read_bytes() == (
        here / "near/leaderboard.csv"
    ).read_bytes()


def test_a_panel_plugin_gives_the_same_bytes_on_one_core_two_and_a_cluster(cluster, checkout, here):
    cluster.workers(2)
    ways = {"one": {"jobs": 1}, "two": {"jobs": 2}, "dask": {"scheduler": cluster.client}}
    for name, way in ways.items():
        bench.run(checkout / "configs/pooled.yaml", out=name, cache=False, report=False, **way)
    for file in ("leaderboard.csv", "forecasts.parquet"):
        assert len({(here / name / file).read_bytes() for name in ways}) == 1
    assert (here / "dask/leaderboard.csv").read_bytes() == (
        checkout / "results/pooled/leaderboard.csv"
    ).read_bytes()


def test_a_worker_with_an_older_build_of_a_plugins_package_is_refused(cluster, here, monkeypatch):
    for release in ("1.0", "2.0"):
        site = here / release / "site-packages"
        (info := site / f"acme-{release}.dist-info").mkdir(parents=True)
        (site / "acme.py").write_text(f"def flat(task): return [{release}] * task.horizon")
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: acme\nVersion: {release}\n")
        (info / "RECORD").write_text("acme.py,,\n")
    monkeypatch.syspath_prepend(here / "2.0/site-packages")
    cluster.workers(0)
    paths = [str(here / "1.0/site-packages"), os.environ.get("PYTHONPATH", "")]
    cluster.workers(1, PYTHONPATH=os.pathsep.join(paths))
    config = {"datasets": ["air_passengers"], "models": [{"model": "acme:flat", "cache": True}]}
    try:
        with pytest.raises(InputError, match="has acme version 1.0.*this machine has 2.0"):
            bench.run(config, scheduler=cluster.client)
    finally:
        cluster.workers(0)
        sys.modules.pop("acme", None)


def test_a_cluster_with_no_worker_is_given_up(cluster, fit, make_workload, monkeypatch):
    cluster.workers(0)
    monkeypatch.setattr(cluster_module, "NO_WORKER_SECONDS", 0.5)
    with pytest.raises(InputError, match="no worker.*dask worker"):
        fit(make_workload("naive"), scheduler=cluster.client)


def test_a_worker_with_another_version_is_refused(cluster, fit, make_workload, checkout, tmp_path):
    shutil.copytree(checkout / "bench", tmp_path / "bench")
    with (tmp_path / "bench/core/version.py").open("a") as file:
        file.write('__version__ = "0.0.1"\n')
    cluster.workers(0)
    cluster.workers(1, PYTHONPATH=str(tmp_path))
    try:
        with pytest.raises(InputError, match="127.0.0.1.* has forebench version 0.0.1"):
            fit(make_workload("naive"), scheduler=cluster.address)
    finally:
        cluster.workers(0)


def test_an_address_that_does_not_answer_is_refused(fit, make_workload, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            fit(make_workload("naive"), scheduler=address)
