import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from bench import InputError
from bench.core.calendar import Calendar
from bench.core.forecasts import Status
from bench.runner.cache import DATABASE, SET_ASIDE, cache_info, clear_cache


@pytest.fixture
def cached(fit, tmp_path):
    return lambda workload, **settings: fit(workload, cache_dir=tmp_path / "cache", **settings)


def test_a_rerun_starts_no_process_and_gives_the_same_numbers(cached, make_workload, monkeypatch):
    workload = make_workload("naive", "mean", ends=(10, 20))
    first = cached(workload, levels=(80,))
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    second = cached(workload, levels=(80,))
    assert second.cached.all() and not first.cached.any()
    for name in vars(first).keys() - {"cached"}:
        np.testing.assert_array_equal(getattr(second, name), getattr(first, name))


def test_a_new_model_origin_or_series_fits_that_alone(cached, make_workload, model):
    values = np.random.default_rng(0).random((4, 30))
    cached(make_workload("naive", values=values[1:], ends=(20,)))
    workload = make_workload(
        "mean", replace(model("naive"), name="new"), values=values[::-1], ends=(15, 20)
    )
    done = cached(workload)
    assert np.argwhere(done.cached).tolist() == [[1, 1], [3, 1], [5, 1]]
    assert (done.point[:, 1, 0] == workload.dataset.values[workload.folds.end - 1]).all()


def test_any_change_that_a_model_could_see_refits_and_no_other_does(cached, make_workload, model):
    sees = replace(model("naive"), uses_regressors=True, identity="sees regressors")
    prices = np.arange(30.0)[:, None]
    workload = make_workload(
        "naive", replace(sees, name="sees"), series=1, regressors=prices, regressor_names=("price",)
    )
    cached(workload)
    data, folds = workload.dataset, workload.folds

    def nudged(name, row):
        array = getattr(data, name).copy()
        array[row] += 1
        return replace(workload, dataset=replace(data, **{name: array}))

    def reused(changed, **settings):
        return cached(changed, **settings).cached[0].tolist()

    neither = [
        nudged("values", 7),
        nudged("times", 7),
        nudged("times", 22),
        replace(workload, dataset=replace(data, seasons=(2,))),
        replace(workload, dataset=replace(data, calendar=Calendar("day", timezone="UTC"))),
        replace(workload, folds=replace(folds, horizon=2)),
        replace(workload, folds=replace(folds, gap=1)),
        replace(workload, folds=replace(folds, start=folds.start + 1)),
    ]
    assert [reused(changed) for changed in neither] == [[False, False]] * len(neither)
    assert reused(workload, seed=1) == reused(workload, levels=(80,)) == [False, False]
    renamed = replace(workload, dataset=replace(data, regressor_names=("cost",)))
    for changed in (nudged("regressors", 7), nudged("regressors", 22), renamed):
        assert reused(changed) == [True, False]
    assert reused(nudged("values", 20)) == reused(nudged("regressors", 23)) == [True, True]


def test_a_cached_fit_is_clipped_and_cut_by_the_run_that_reads_it(cached, make_workload):
    values = -np.arange(30.0)[None]
    assert (cached(make_workload("drift", values=values, nonnegative=True)).point == 0).all()
    done = cached(make_workload("drift", values=values, horizon=2, gap=1))
    assert done.cached.all() and done.point.ravel().tolist() == [-21, -22]


def test_failures_and_uncacheable_models_are_not_cached(cached, make_workload, model):
    unknown = replace(model("naive"), cacheable=False)
    workload = make_workload(
        replace(model(":faulty", faults={1: "raise"}), cacheable=True), unknown, series=2
    )
    cached(workload)
    assert cached(workload).cached.tolist() == [[True, False], [False, False]]


def test_a_cached_fit_slower_than_the_new_timeout_times_out(cached, make_workload, model):
    workload = make_workload(replace(model(":chatty", pause=0.3), identity="slow"), series=1)
    assert cached(workload).status == Status.OK
    assert cached(workload, timeout=0.1).status == Status.TIMEOUT


def flip_a_forecast(path):
    stored = path.read_bytes()
    assert np.float64(519).tobytes() in stored
    path.write_bytes(stored.replace(np.float64(519).tobytes(), np.float64(518).tobytes()))


def change_the_schema(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript("DROP TABLE fit_chunks; CREATE TABLE fit_chunks (other)")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"not a database" * 500),
        lambda path: os.truncate(path, path.stat().st_size // 2),
        lambda path: path.write_bytes(path.read_bytes().replace(b"INDEX", b"IN\xffEX")),
        flip_a_forecast,
        change_the_schema,
    ],
)
def test_a_damaged_cache_is_set_aside_and_rebuilt(cached, make_workload, tmp_path, damage):
    workload, said = make_workload("naive"), []
    first = cached(workload)
    damage(tmp_path / "cache" / DATABASE)
    assert (cached(workload, say=said.append).point == first.point).all()
    assert len(said) == 1 and "damaged" in said[0] and (tmp_path / "cache" / SET_ASIDE).exists()
    assert cached(workload).cached.all()


def test_two_runs_at_once_share_a_new_cache(cached, make_workload, tmp_path):
    workload, said = make_workload("naive", "mean", series=3000), []
    with ThreadPoolExecutor(2) as threads:
        one, other = threads.map(
            lambda _: cached(workload, say=said.append, progress=False), range(2)
        )
    assert (one.point == other.point).all() and not said
    assert cached(workload).cached.all()


def test_git_ignores_the_cache_and_clear_spares_the_users_files(
    cached, fit, make_workload, tmp_path
):
    workload = make_workload("naive")
    (tmp_path / "notes.txt").write_text("mine")
    cached(workload)
    fit(workload, cache_dir=tmp_path)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    status = subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path, text=True)
    assert status == "?? notes.txt\n"
    assert cache_info(tmp_path)["fits"] == 6
    clear_cache(tmp_path)
    assert cache_info(tmp_path)["fits"] == cache_info(tmp_path)["bytes"] == 0
    assert (tmp_path / "notes.txt").read_text() == "mine" and cached(workload).cached.all()


def test_a_missing_cache_is_empty_and_is_not_created(tmp_path):
    clear_cache(tmp_path / "none")
    assert cache_info(tmp_path / "none")["fits"] == 0 and not (tmp_path / "none").exists()


def test_a_folder_that_cannot_be_made_is_refused_before_any_fit(
    fit, make_workload, model, tmp_path
):
    (tmp_path / "file").touch()
    workload = make_workload(model(":faulty", faults={}, log=str(tmp_path / "log")))
    with pytest.raises(InputError, match="cannot write the cache.*--no-cache"):
        fit(workload, cache_dir=tmp_path / "file" / "cache")
    assert not (tmp_path / "log").exists()


def test_a_read_only_cache_is_refused_when_it_is_opened(cached, make_workload, tmp_path):
    cached(make_workload("naive"))
    folder = tmp_path / "cache"
    (folder / DATABASE).chmod(0o444)
    folder.chmod(0o555)
    script = (
        "import os; from bench.runner.cache import Cache\n"
        "if os.getuid() == 0: os.setuid(65534)  # permissions do not bind root\n"
        "Cache('.', print)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True)
    folder.chmod(0o755)
    assert b"InputError: .: cannot write the cache" in done.stderr
    assert not (folder / SET_ASIDE).exists()


def test_a_disk_that_fills_gives_a_message_and_keeps_what_was_stored(cached, make_workload):
    resource = pytest.importorskip("resource")
    small, large = make_workload("naive"), make_workload("naive", series=20_000)
    cached(small)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write the cache.*full"):
            cached(large, progress=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert cached(small).cached.all()
