"""The pool on a dask.distributed cluster, as the driver sees it."""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple
from uuid import uuid4

from bench.core.errors import InputError, plural
from bench.models.model import Model
from bench.runner import remote
from bench.runner.batch import Batch
from bench.runner.pool import Report

CONNECT_SECONDS = 5
NO_WORKER_SECONDS = 60
"""How long a cluster may be without workers, before a run or during it."""
_LOOK_SECONDS = 1.0


class _Sent(NamedTuple):
    future: Any
    worker: str
    report: Report


class ClusterPool:
    def __init__(self, scheduler: Any, models: Sequence[Model], say: Callable[[str], None]) -> None:
        self._owns_client = isinstance(scheduler, str)
        self._client = _connect(scheduler)
        self._address, self._say = self._client.scheduler.address, say
        self._run = f"forebench-{uuid4().hex}"
        self._libraries = sorted({name for model in models for name in model.packages})
        self._versions = remote.versions(self._libraries)
        self._models: dict[int, Any] = {}
        self._flying: dict[str, _Sent] = {}
        self._threads: dict[str, int] = {}
        self._looked = -_LOOK_SECONDS
        self._empty_since: float | None = None
        self._closed = False
        try:
            self._check_workers()
            self._client.subscribe_topic(self._run, self._on_release)
        except BaseException:
            self.close()
            raise

    def grow(self, wanted: int) -> int:
        """A cluster's size is not ours to choose, and may change during the run."""
        if monotonic() - self._looked > _LOOK_SECONDS:
            self._threads, self._looked = self._ask(self._client.nthreads), monotonic()
            self._wait_if_empty()
        return sum(self._threads.values())

    def submit(self, batch: Batch, models: Mapping[int, bytes], report: Report) -> None:
        # As tasks, not scattered data: the scheduler can then replace what a dead worker held.
        for number in models.keys() - self._models.keys():
            key = f"forebench_model-{uuid4().hex}"
            self._models[number] = self._ask(self._client.submit, bytes, models[number], key=key)
        key = f"forebench_batch-{uuid4().hex}"
        request = remote.Request(self._run, key, self._versions, batch, tuple(models))
        held = (self._models[number] for number in models)
        # Left to itself, Dask would pile the batches on the one worker that holds the model.
        load = Counter(sent.worker for sent in self._flying.copy().values())
        worker = min(self._threads, key=lambda address: load[address] / self._threads[address])
        place = {"key": key, "workers": [worker], "allow_other_workers": True}
        future = self._ask(self._client.submit, remote.run_batch, request, *held, **place)
        self._flying[key] = _Sent(future, worker, report)
        future.add_done_callback(self._on_done)

    def close(self) -> None:
        self._closed, client = True, self._client
        with suppress(Exception):  # The cluster may be gone, which is then why we are closing.
            if client.status == "running":
                futures = [sent.future for sent in self._flying.copy().values()]
                client.sync(self._stop, [*futures, *self._models.values()], callback_timeout=1)
        if self._owns_client:
            # A client that is trying to reconnect logs a traceback when it is closed.
            log = logging.getLogger("distributed.client")
            was_disabled, log.disabled = log.disabled, True
            with suppress(Exception):
                client.close(timeout=0.5)
            log.disabled = was_disabled

    async def _stop(self, futures: list[Any]) -> None:
        await self._client.run(remote.end_run, self._run, on_error="ignore")
        await self._client.cancel(futures)
        self._client.unsubscribe_topic(self._run)

    def _check_workers(self) -> None:
        libraries = self._libraries

        def versions() -> dict[str, str]:  # Sent by value, since a worker may have no forebench.
            from bench.runner.remote import versions

            return versions(libraries)

        found = self._ask(self._client.run, versions, on_error="return")
        for address, theirs in found.items():
            if isinstance(theirs, BaseException):
                raise InputError(
                    f"The Dask worker at {address} does not have this version of forebench "
                    f"({theirs}). Install forebench {self._versions['forebench']} on every worker, "
                    f"under Python {sys.version_info.major}.{sys.version_info.minor}."
                )
            remote.check_versions(address, theirs, self._versions)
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

    def _on_release(self, event: tuple[float, tuple[str, int]]) -> None:
        _, (key, position) = event
        if sent := self._flying.get(key):
            sent.report(position)

    def _on_done(self, future: Any) -> None:
        if not self._closed:
            report = self._flying.pop(future.key).report
            try:
                report(future.result())
            except BaseException as error:
                report(self._lost(error))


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
