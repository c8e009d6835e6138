"""The pool on a dask.distributed cluster: the driver's side, and then a Dask worker's.

Dask cannot stop a running task, and a crash would take the whole Dask worker with it. So each of a
Dask worker's threads hands its batches to a watched process, as the local pool does.
"""

import logging
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple
from uuid import uuid4

from bench.core.errors import InputError
from bench.core.forecasts import Forecasts
from bench.core.source import source_digest
from bench.core.text import plural
from bench.core.version import __version__
from bench.models.identity import package_builds
from bench.models.model import Model
from bench.runner.jobs import Batch, Broken, Event, Finished, Notify, Stalled
from bench.runner.keys import TASK_CODE
from bench.runner.process import Worker

IDLE_SECONDS = 30.0
"""An idle watched process ends after this long, since a killed driver cannot end it."""
_NUMERICS = ("numpy", "numba", "scipy")
_FITTING_CODE = ("core/*.py", "engine/**/*.py", "models/**/*.py", *TASK_CODE)
CONNECT_SECONDS = 5
NO_WORKER_SECONDS = 60
"""How long a cluster may be without workers, before a run or during it."""
_POLL_SECONDS = 1.0


class _Sent(NamedTuple):
    future: Any
    worker: str
    notify: Notify


class DaskPool:
    cores = 1
    """A Dask worker's threads are all in use, so a panel job gets one."""

    def __init__(self, scheduler: Any, models: Sequence[Model], say: Callable[[str], None]) -> None:
        self._owns_client = isinstance(scheduler, str)
        self._client = _connect(scheduler)
        self._address, self._say = self._client.scheduler.address, say
        self._run = f"forebench-{uuid4().hex}"
        self._packages = sorted({*_NUMERICS, *(name for each in models for name in each.packages)})
        self._versions = versions(self._packages)
        self._models: dict[int, Any] = {}
        self._sent: dict[str, _Sent] = {}
        self._threads: dict[str, int] = {}
        self._polled = -_POLL_SECONDS
        self._empty_since: float | None = None
        self._closed = False
        try:
            self._check_workers()
            self._client.subscribe_topic(self._run, self._on_stall)
        except BaseException:
            self.close()
            raise

    def grow(self, wanted: int) -> int:
        """The cluster's present number of threads, whatever is `wanted`.

        A cluster's size is not ours to choose, and may change during the run.
        """
        if monotonic() - self._polled > _POLL_SECONDS:
            self._threads, self._polled = self._ask(self._client.nthreads), monotonic()
            self._wait_if_empty()
        return sum(self._threads.values())

    def submit(self, batch: Batch, models: Mapping[int, bytes], notify: Notify) -> None:
        # As tasks, not scattered data: the scheduler can then replace what a dead worker held.
        for number in models.keys() - self._models.keys():
            key = f"forebench_model-{uuid4().hex}"
            self._models[number] = self._ask(self._client.submit, bytes, models[number], key=key)
        key = f"forebench_batch-{uuid4().hex}"
        request = _Request(self._run, key, self._packages, self._versions, batch, tuple(models))
        held = (self._models[number] for number in models)
        # Left to itself, Dask would pile the batches on the one worker that holds the model.
        load = Counter(sent.worker for sent in self._sent.copy().values())
        worker = min(self._threads, key=lambda address: load[address] / self._threads[address])
        place = {"key": key, "workers": [worker], "allow_other_workers": True}
        future = self._ask(self._client.submit, _run_batch, request, *held, **place)
        self._sent[key] = _Sent(future, worker, notify)
        future.add_done_callback(self._on_done)

    def close(self) -> None:
        self._closed, client = True, self._client
        with suppress(Exception):  # The cluster may be gone, which is then why we are closing.
            if client.status == "running":
                futures = [sent.future for sent in self._sent.copy().values()]
                client.sync(self._stop, [*futures, *self._models.values()], callback_timeout=1)
        if self._owns_client:
            # A client that is trying to reconnect logs a traceback when it is closed.
            log = logging.getLogger("distributed.client")
            was_disabled, log.disabled = log.disabled, True
            with suppress(Exception):
                client.close(timeout=0.5)
            log.disabled = was_disabled

    async def _stop(self, futures: list[Any]) -> None:
        await self._client.run(_end_run, self._run, on_error="ignore")
        await self._client.cancel(futures)
        self._client.unsubscribe_topic(self._run)

    def _check_workers(self) -> None:
        packages = self._packages

        def own_versions() -> dict[
            str, str
        ]:  # Sent by value, since a worker may have no forebench.
            from bench.runner.dask import versions

            return versions(packages)

        found = self._ask(self._client.run, own_versions, on_error="return")
        for address, theirs in found.items():
            if isinstance(theirs, BaseException):
                raise InputError(
                    f"The Dask worker at {address} does not have this version of forebench "
                    f"({theirs}). Install forebench {self._versions['forebench']} on every worker, "
                    f"under Python {sys.version_info.major}.{sys.version_info.minor}."
                )
            _check_versions(address, theirs, self._versions)
        if found:
            self._say(f"Fitting on {plural(len(found), 'Dask worker')} at {self._address}.")

    def _wait_if_empty(self) -> None:
        if self._threads:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = monotonic()
            self._say(f"Waiting for a worker to join the Dask scheduler at {self._address}.")
        elif monotonic() - self._empty_since > NO_WORKER_SECONDS:
            raise InputError(
                f"The Dask scheduler at {self._address} has had no worker for "
                f"{NO_WORKER_SECONDS} s. Start one with `dask worker {self._address}`."
            )

    def _ask(self, call: Callable[..., Any], *args: Any, **options: Any) -> Any:
        try:
            return call(*args, **options)
        except Exception as error:
            raise self._lost(error) from error

    def _lost(self, error: BaseException) -> InputError:
        if isinstance(error, InputError):
            return error
        return InputError(
            f"The Dask cluster at {self._address} failed ({type(error).__name__}: {error}). Check "
            "that it is up and has forebench, then run again: cached fits are not repeated."
        )

    def _on_stall(self, event: tuple[float, tuple[str, int]]) -> None:
        _, (key, position) = event
        if sent := self._sent.get(key):
            sent.notify(Stalled(position))

    def _on_done(self, future: Any) -> None:
        if not self._closed:
            notify = self._sent.pop(future.key).notify
            try:
                notify(Finished(future.result()))
            except BaseException as error:
                notify(Broken(self._lost(error)))


def _connect(scheduler: Any) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            'A scheduler needs Dask, which is the extra `dask`: pip install "dask[distributed]"'
        ) from error
    if isinstance(scheduler, Client):
        if scheduler.status != "running":
            raise InputError(f"The Dask client is {scheduler.status}. Connect a new one.")
        return scheduler
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError("A scheduler is an address such as tcp://HOST:8786, or a Dask Client.")
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error


@dataclass(frozen=True)
class _Request:
    """One batch on its way to a Dask worker. The pickles of `model_numbers` travel beside it."""

    run: str
    key: str
    packages: Sequence[str]
    versions: dict[str, str]
    batch: Batch
    model_numbers: tuple[int, ...]


_lock = threading.Lock()
_processes: defaultdict[str, dict[int, Worker]] = defaultdict(dict)
"""In a Dask worker: for each run, the watched process of each thread."""
_ended_runs: set[str] = set()


def _run_batch(request: _Request, *models: bytes) -> Forecasts:
    from distributed import get_worker

    dask_worker = get_worker()
    if request.run not in _processes:  # It may have joined since the driver checked.
        _check_versions(dask_worker.address, versions(request.packages), request.versions)
    with _lock:
        if request.run in _ended_runs:
            raise InputError("The run was stopped.")
        process = _processes[request.run].setdefault(threading.get_ident(), Worker(IDLE_SECONDS))

    def notify(event: Event) -> None:
        if isinstance(event, Stalled) and event.first_unstarted < request.batch.jobs:
            dask_worker.log_event(request.run, (request.key, event.first_unstarted))

    return process.run(request.batch, dict(zip(request.model_numbers, models, strict=True)), notify)


def _end_run(run: str) -> None:
    with _lock:
        _ended_runs.add(run)
        processes = _processes.pop(run, {}).values()
    for process in processes:
        process.close()
    for process in processes:
        process.join()


def versions(packages: Sequence[str]) -> dict[str, str]:
    """All that must be equal on driver and worker: a fit is cached under the driver's versions."""
    # Two checkouts can differ under one version number.
    own = {
        "forebench": f"{__version__} (source {source_digest(*_FITTING_CODE)[:8]})",
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
    }
    return own | package_builds(packages)


def _check_versions(address: str, theirs: Mapping[str, str], ours: Mapping[str, str]) -> None:
    for name, wanted in ours.items():
        if theirs.get(name) != wanted:
            raise InputError(
                f"The Dask worker at {address} has {name} version {theirs.get(name)}, but this "
                f"machine has {wanted}. Install the same version on every worker, and restart them."
            )
