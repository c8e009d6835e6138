"""Worker processes under watch, and the pool of them on this machine. Dask workers use them too.

A pool library can time out only a whole task, and cannot say which of a batch's jobs killed its
process. It also shares one locked channel among its workers, and lets them outlive a killed driver.
"""

import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from math import inf
from queue import SimpleQueue
from time import perf_counter

from bench.core.errors import InputError
from bench.core.forecasts import Forecasts
from bench.runner import failures, heartbeat
from bench.runner.heartbeat import NO_JOB, Heartbeat
from bench.runner.jobs import Batch, Broken, Finished, Notify, Stalled
from bench.runner.launch import Child, Template, spawn
from bench.runner.worker import READY, Preload, Work

WATCH_SECONDS = 0.05
MOST_DEATHS_OUTSIDE_JOBS = 3
CAN_FORK = sys.platform == "linux"
"""Windows cannot, and on macOS the system's own libraries do not survive it."""


class Worker:
    """Runs one batch at a time, in a process that it replaces whenever a job kills it."""

    def __init__(self, idle_seconds: float = inf, template: Template | None = None) -> None:
        self._idle_seconds, self._template = idle_seconds, template
        self._process: _Process | None = None
        self._lock = threading.Lock()
        self._closed = False

    def run(self, batch: Batch, models: Mapping[int, bytes], notify: Notify) -> Forecasts:
        """The batch's forecasts. If the process dies, one job fails and the others stay pending."""
        for _ in range(MOST_DEATHS_OUTSIDE_JOBS):
            process = self._running()
            if forecasts := process.run(batch, models, notify):
                return forecasts
        raise InputError(
            f"A worker process ended {MOST_DEATHS_OUTSIDE_JOBS} times outside any fit, with status "
            f"{process.returncode}. If memory is short, lower --jobs.\n{process.last_words}".strip()
        )

    def preload(self, preload: Preload) -> None:
        """Start the process now, and have it make its imports before its first batch."""
        self._running().preload(preload)

    def close(self) -> None:
        """Kill the process, and start no other. Any thread may call this."""
        with self._lock:
            self._closed = True
        if self._process:
            self._process.kill()

    def join(self) -> None:
        if self._process:
            self._process.join()

    def _running(self) -> "_Process":
        launch = spawn
        # The wait for a template is outside the lock, so that it cannot hold up `close`.
        if self._template and not self._is_alive() and self._template.is_ready():
            launch = self._template.fork
        with self._lock:
            if self._closed:
                raise InputError("The run was stopped.")
            if not self._is_alive():
                with _starting():
                    self._process = _Process(launch, self._idle_seconds)
            assert self._process
            return self._process

    def _is_alive(self) -> bool:
        return self._process is not None and self._process.returncode is None


@contextmanager
def _starting() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot start a worker process: {error}. Lower --jobs, or make room in the folder "
            "for temporary files."
        ) from error


class _Process:
    """A process, and the thread that kills it when a job is overdue, and clears up after it."""

    def __init__(self, launch: Callable[[int, ExitStack], Child], idle_seconds: float) -> None:
        with ExitStack() as stack:
            self._log = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            self._log.write(bytes(heartbeat.SIZE))
            self._heartbeat = Heartbeat.in_file(self._log.fileno())
            self._heartbeat.clear()
            self._child = launch(self._log.fileno(), stack)
            self._resources = stack.pop_all()
        self.last_words = ""
        self._idle_seconds, self._idle_since = idle_seconds, inf
        self._known_models: set[int] = set()
        self._notify: Notify | None = None
        self._batch: Batch | None = None
        self._overdue: tuple[Batch | None, int] | None = None
        self._ending = threading.Event()
        self._watchdog = threading.Thread(target=self._watch, daemon=True)
        self._watchdog.start()

    @property
    def returncode(self) -> int | None:
        return self._child.returncode

    def preload(self, preload: Preload) -> None:
        assert self._child.stdin
        with suppress(OSError, ValueError):  # Its first batch will find that it has died.
            pickle.dump(preload, self._child.stdin)
            self._child.stdin.flush()

    def run(self, batch: Batch, models: Mapping[int, bytes], notify: Notify) -> Forecasts | None:
        """The batch's forecasts, or None if the process died outside any job."""
        requests, replies = self._child.stdin, self._child.stdout
        assert requests and replies
        new = {number: models[number] for number in models.keys() - self._known_models}
        self._batch, self._notify, self._idle_since = batch, notify, inf
        try:
            pickle.dump(Work(batch, new), requests, pickle.HIGHEST_PROTOCOL)
            requests.flush()
            # A site's start-up code may print before the worker can stop it.
            while not self._known_models and not (replies.readline() or READY).endswith(READY):
                pass
            self._known_models.update(new)
            forecasts: Forecasts = pickle.load(replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._watchdog.join(1)  # A moment in which to end with its own exit status.
            self.kill()
            self.join()
            return self._blame(batch)
        self._notify, self._idle_since = None, perf_counter()
        return forecasts

    def kill(self) -> None:
        self._ending.set()

    def join(self) -> None:
        self._watchdog.join()

    def _blame(self, batch: Batch) -> Forecasts | None:
        """The batch with one failed job: the one that was under way when the process ended."""
        # A batch can be answered in the instant between its timeout and the kill.
        blamed, job = self._overdue or (batch, self._heartbeat.job)
        if blamed is not batch or job == NO_JOB:
            return None
        forecasts, fits = batch.pending(), batch.fits_of(job)
        started = self._heartbeat.deadline - batch.timeout
        forecasts.seconds[fits] = max(0.0, perf_counter() - started) / len(fits)
        if self._overdue is None:
            forecasts.fail(fits, *failures.died(self._child.wait(), self.last_words))
        else:
            forecasts.fail(fits, *failures.timed_out(batch.timeout))
        return forecasts

    def _watch(self) -> None:
        stalled = None
        try:
            while not self._ending.wait(WATCH_SECONDS) and self._child.poll() is None:
                # The worker writes the deadline before the job, so a passed deadline is this job's.
                now, batch, notify = perf_counter(), self._batch, self._notify
                job = self._heartbeat.job
                if now > self._heartbeat.deadline:
                    self._overdue = batch, job
                    return
                if now > self._idle_since + self._idle_seconds:
                    return
                is_late = job != NO_JOB and now > self._heartbeat.last_start
                if notify and is_late and stalled is not batch:
                    notify(Stalled(job + 1))
                    stalled = batch
        finally:
            self._clear_up()

    def _clear_up(self) -> None:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)  # With all that a model started.
        self._child.kill()
        self._child.wait()
        self._log.seek(heartbeat.SIZE)
        self.last_words = self._log.read().decode(errors="replace")
        with suppress(OSError):  # Closing a pipe flushes it, and nobody is reading.
            self._resources.close()


class LocalPool:
    """A thread for each worker process. The first that is free takes the next batch."""

    def __init__(self, most_workers: int | None) -> None:
        self._most_workers, self._serving = most_workers, 0
        self._template: Template | None = None
        self._workers: list[Worker] = []
        self._waiting: SimpleQueue[tuple[Batch, Mapping[int, bytes], Notify] | None] = SimpleQueue()

    def start(self, loads: Sequence[Callable[[], object]] = ()) -> None:
        """Have the workers' imports, and these calls, made on a spare core from now on.

        Where processes cannot be forked, only the first worker gains from that.
        """
        with _starting():
            self._template = Template(Preload(loads)) if CAN_FORK else None
        self._workers.append(Worker(template=self._template))
        if not self._template:
            self._workers[0].preload(Preload(loads))

    @cached_property
    def cores(self) -> int:
        if self._most_workers:
            return self._most_workers
        from joblib import cpu_count  # It knows affinity masks and container quotas.

        return int(cpu_count())

    def grow(self, wanted: int) -> int:
        if not self._workers:
            self.start()
        while self._serving < (min(wanted, self.cores) if wanted > 1 else wanted):
            if self._serving:
                self._workers.append(Worker(template=self._template))
            threading.Thread(target=self._serve, args=(self._workers[-1],), daemon=True).start()
            self._serving += 1
        return self._serving

    def submit(self, batch: Batch, models: Mapping[int, bytes], notify: Notify) -> None:
        self._waiting.put((batch, models, notify))

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
            self._waiting.put(None)
        for worker in self._workers:
            worker.join()
        if self._template:
            self._template.close()

    def _serve(self, worker: Worker) -> None:
        while waiting := self._waiting.get():
            batch, models, notify = waiting
            try:
                notify(Finished(worker.run(batch, models, notify)))
            except Exception as error:
                notify(Broken(error))
