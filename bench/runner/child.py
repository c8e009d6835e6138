"""One worker process under watch. The local pool and a Dask worker both contain faults with it.

A pool library can time out only a whole task, and cannot say which of a batch's fits killed its
process. It also shares one locked channel among its workers, and lets them outlive a killed driver.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from time import perf_counter

from bench.core.errors import InputError
from bench.core.results import Status
from bench.runner import marker, messages
from bench.runner.batch import Batch, Outcomes
from bench.runner.worker import READY

Release = Callable[[int], None]
"""Told that a batch is stuck in a slow fit, and will not start those from this position on."""

WATCH_SECONDS = 0.05
MOST_BLAMELESS_DEATHS = 3
_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from bench.runner.worker import main; main()"
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


class Child:
    """Runs one batch at a time, in a process that it replaces whenever a fit kills it."""

    def __init__(self, idle_seconds: float = inf) -> None:
        self._idle_seconds = idle_seconds
        self._process: _Process | None = None
        self._lock = threading.Lock()
        self._closed = False

    def run(self, batch: Batch, models: Mapping[int, bytes], release: Release) -> Outcomes:
        """If the process dies, one fit has failed and all the others are handed back as pending."""
        for _ in range(MOST_BLAMELESS_DEATHS):
            process = self._running()
            if outcomes := process.run(batch, models, release):
                return outcomes
        raise InputError(
            f"A worker process ended {MOST_BLAMELESS_DEATHS} times outside any fit, with status "
            f"{process.returncode}. If memory is short, lower --jobs.\n{process.last_words}".strip()
        )

    def prepare(self, loads: Sequence[Callable[[], object]]) -> None:
        """Start the process now, and have it make these calls before its first batch."""
        self._running().prepare(loads)

    def close(self) -> None:
        """From any thread, and for good."""
        with self._lock:
            self._closed = True
        if self._process:
            self._process.kill()

    def join(self) -> None:
        if self._process:
            self._process.join()

    def _running(self) -> "_Process":
        with self._lock:
            if self._closed:
                raise InputError("The run was stopped.")
            if self._process is None or self._process.returncode is not None:
                try:
                    self._process = _Process(self._idle_seconds)
                except OSError as error:
                    raise InputError(
                        f"Cannot start a worker process: {error}. Lower --jobs, or make room in "
                        "the folder for temporary files."
                    ) from error
            return self._process


@contextmanager
def early_worker(loads: Sequence[Callable[[], object]]) -> Iterator[Child]:
    """A worker that does its imports on a spare core while the driver does its own."""
    child = Child()
    try:
        child.prepare(loads)
        yield child
    finally:
        child.close()
        child.join()


class _Process:
    """A worker, and the thread that kills it when a fit is overdue and clears up after it."""

    def __init__(self, idle_seconds: float) -> None:
        with ExitStack() as stack:
            self._log = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            self._log.write(bytes(marker.SIZE))
            self._marker = marker.map_marker(self._log.fileno())
            marker.clear(self._marker)
            self._popen = _spawn(self._log.fileno(), stack)
            self._resources = stack.pop_all()
        self.last_words = ""
        self._idle_seconds, self._idle_since = idle_seconds, inf
        self._known_models: set[int] = set()
        self._release: Release | None = None
        self._batch: Batch | None = None
        self._overdue: tuple[Batch | None, int] | None = None
        self._ending = threading.Event()
        self._watchdog = threading.Thread(target=self._watch, daemon=True)
        self._watchdog.start()

    @property
    def returncode(self) -> int | None:
        return self._popen.returncode

    def prepare(self, loads: Sequence[Callable[[], object]]) -> None:
        assert self._popen.stdin
        with suppress(OSError, ValueError):  # Its first batch will find that it has died.
            pickle.dump((None, loads), self._popen.stdin)
            self._popen.stdin.flush()

    def run(self, batch: Batch, models: Mapping[int, bytes], release: Release) -> Outcomes | None:
        """None if the process died outside any fit."""
        requests, replies = self._popen.stdin, self._popen.stdout
        assert requests and replies
        new = {number: models[number] for number in models.keys() - self._known_models}
        self._batch, self._release, self._idle_since = batch, release, inf
        try:
            pickle.dump((batch, new), requests, pickle.HIGHEST_PROTOCOL)
            requests.flush()
            # A site's start-up code may print before the worker can stop it.
            while not self._known_models and not (replies.readline() or READY).endswith(READY):
                pass
            self._known_models.update(new)
            outcomes: Outcomes = pickle.load(replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._watchdog.join(1)  # A moment in which to end with its own exit status.
            self.kill()
            self.join()
            return self._blame(batch)
        self._release, self._idle_since = None, perf_counter()
        return outcomes

    def kill(self) -> None:
        self._ending.set()

    def join(self) -> None:
        self._watchdog.join()

    def _blame(self, batch: Batch) -> Outcomes | None:
        # A batch can be answered in the instant between its timeout and the kill.
        blamed, fit = self._overdue or (batch, int(self._marker[marker.FIT]))
        if blamed is not batch or fit == marker.NO_FIT:
            return None
        outcomes = Outcomes.pending(len(batch), batch.windows.steps, len(batch.levels))
        started = self._marker[marker.DEADLINE] - batch.timeout
        outcomes.seconds[fit] = max(0.0, perf_counter() - started)
        if self._overdue is None:
            outcomes.status[fit] = Status.CRASH
            outcomes.message[fit] = messages.died(self._popen.wait(), self.last_words)
        else:
            outcomes.status[fit] = Status.TIMEOUT
            outcomes.message[fit] = messages.timed_out(batch.timeout)
        return outcomes

    def _watch(self) -> None:
        released = None
        try:
            while not self._ending.wait(WATCH_SECONDS) and self._popen.poll() is None:
                # The worker writes these in the opposite order, so a late deadline is this fit's.
                now, batch, release = perf_counter(), self._batch, self._release
                fit = int(self._marker[marker.FIT])
                if now > self._marker[marker.DEADLINE]:
                    self._overdue = batch, fit
                    return
                if now > self._idle_since + self._idle_seconds:
                    return
                if release and fit != marker.NO_FIT and now > self._marker[marker.LAST_CALL]:
                    if released is not batch:
                        release(fit + 1)
                    released = batch
        finally:
            self._clear_up()

    def _clear_up(self) -> None:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._popen.pid, signal.SIGKILL)  # With all that a model started.
        self._popen.kill()
        self._popen.wait()
        self._log.seek(marker.SIZE)
        self.last_words = self._log.read().decode(errors="replace")
        with suppress(OSError):  # Closing a pipe flushes it, and nobody is reading.
            self._resources.close()


def _spawn(log: int, stack: ExitStack) -> "subprocess.Popen[bytes]":
    """A new interpreter, which does not import the user's `__main__`, in its own process group."""
    # A fixed hash seed, or a model that walks a set would differ from worker to worker.
    environment = {"PYTHONHASHSEED": "0"} | os.environ | dict.fromkeys(_THREAD_LIMITS, "1")
    lifeline, held_end = os.pipe()
    stack.callback(os.close, held_end)
    try:
        popen = subprocess.Popen(
            [sys.executable, "-c", _BOOT, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            pass_fds=(lifeline,) if sys.platform == "linux" else (),
            process_group=0,
        )
        stack.enter_context(popen)
        _kill_on_hangup(lifeline, popen.pid)
    finally:
        os.close(lifeline)
    return popen


def _kill_on_hangup(lifeline: int, group: int) -> None:
    """Have the kernel kill the group when the pipe's other end closes, as it does if we are killed.

    This needs no help from a worker, which may be stuck in native code.
    """
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
