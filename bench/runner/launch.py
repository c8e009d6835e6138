"""The two ways to start a worker process: as a new interpreter, or as a fork of a template.

A worker's imports take longer than all the fits of many runs. On Linux one process, the template,
makes them, and each worker is a copy of it. The template runs no model, so any thread that a
library starts there is idle. That makes it safe to fork, which the driver is not.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from typing import IO, Any, Protocol

from bench.runner import worker
from bench.runner.lifeline import tie_to_driver

_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from bench.runner.{0} import {1}; {1}()"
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
_MESSAGE_BYTES = 2**16


class Child(Protocol):
    """What the driver uses of a `subprocess.Popen`."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None
    returncode: int | Any

    def poll(self) -> int | None: ...
    def wait(self) -> int: ...
    def kill(self) -> None: ...


def spawn(log: int, stack: ExitStack) -> Child:
    """A worker whose standard error is `log`. Closing `stack` frees its pipes, and ends it."""
    pipe = subprocess.PIPE
    return _interpreter(_BOOT.format("worker", "main"), pipe, pipe, log, stack)


def _interpreter(code: str, stdin: int, stdout: int, stderr: int, stack: ExitStack) -> Child:
    """A new interpreter, which does not import the user's `__main__`, in its own process group."""
    # A fixed hash seed, or a model that walks a set would differ from worker to worker.
    environment = {"PYTHONHASHSEED": "0"} | os.environ | dict.fromkeys(_THREAD_LIMITS, "1")
    with tie_to_driver(stack) as lifeline:
        popen = subprocess.Popen(
            [sys.executable, "-c", code, *map(str, sys.path)],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env=environment,
            pass_fds=lifeline.descriptors,
            process_group=0,
        )
        stack.enter_context(popen)
        lifeline.attach(popen.pid)
    return popen


class Template:
    """The driver's end of a template. Any thread may use it."""

    def __init__(self, preload: worker.Preload) -> None:
        self._lock = threading.Lock()
        with ExitStack() as stack:
            self._socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            stack.enter_context(self._socket)
            with theirs:
                for end in (self._socket, theirs):
                    end.setblocking(True)  # whatever the program gave `socket.setdefaulttimeout`
                self._socket.send(pickle.dumps(preload))
                code, nowhere = _BOOT.format("launch", "serve_forks"), subprocess.DEVNULL
                stack.callback(_interpreter(code, theirs.fileno(), nowhere, nowhere, stack).kill)
            self._resources = stack.pop_all()

    def is_ready(self) -> bool:
        """Wait for its imports. False if it has ended."""
        try:
            self.ask(None)
        except OSError:
            return False
        return True

    def fork(self, log: int, stack: ExitStack) -> Child:
        """As `spawn`, which it falls back on if the template has ended."""
        with suppress(ConnectionError), ExitStack() as theirs, tie_to_driver(stack) as lifeline:
            reads, stdin = _pipe(theirs, stack)
            stdout, writes = _pipe(stack, theirs)
            pid = self.ask(None, reads.fileno(), writes.fileno(), log, *lifeline.descriptors)
            lifeline.attach(pid)
            return _Fork(self, pid, stdin, stdout)
        return spawn(log, stack)

    def ask(self, pid: int | None, *descriptors: int) -> Any:
        """One exchange with `serve_forks`. Raises OSError if the template has ended."""
        with self._lock:
            socket.send_fds(self._socket, [pickle.dumps(pid)], descriptors)
            reply = self._socket.recv(_MESSAGE_BYTES)
        answer = pickle.loads(reply) if reply else BrokenPipeError("the template has ended")
        if isinstance(answer, OSError):
            raise answer
        return answer

    def close(self) -> None:
        self._resources.close()


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    """The two ends of a new pipe, each of which closes with its own stack."""
    read, write = os.pipe()
    return reader.enter_context(os.fdopen(read, "rb")), writer.enter_context(os.fdopen(write, "wb"))


class _Fork:
    """A template's child. Only a parent can learn an exit status, so the template is asked."""

    def __init__(self, template: Template, pid: int, stdin: IO[bytes], stdout: IO[bytes]) -> None:
        self._template, self.pid = template, pid
        self.stdin: IO[bytes] | None = stdin
        self.stdout: IO[bytes] | None = stdout
        self.returncode: int | Any = None

    def poll(self) -> int | None:
        if self.returncode is None:
            with suppress(OSError):  # An orphan works on, and its pipe will show if it ends.
                self.returncode = self._template.ask(self.pid)
        return self.returncode

    def wait(self) -> int:
        while self.poll() is None and self._template.is_ready():
            time.sleep(0.001)
        if self.returncode is None:
            self.returncode = -signal.SIGKILL
        return self.returncode

    def kill(self) -> None:
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


def serve_forks() -> None:
    """The template's own process. Its standard input is a socket to the driver.

    After the `Preload`, a request with a worker's three streams and its lifeline is answered with
    the process id of a new fork. One with a process id gets that fork's exit status, if it has one.
    """
    driver = socket.socket(fileno=0)
    # If the driver ignores SIGCHLD this process inherits that, and would get no exit statuses.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.alarm(round(worker.WARM_UP_SECONDS))  # Past it, the workers do without a template.
    pickle.loads(driver.recv(_MESSAGE_BYTES)).run()
    signal.alarm(0)
    while True:
        request, descriptors, _, _ = socket.recv_fds(driver, _MESSAGE_BYTES, 4)
        if not request:
            return
        answer: int | OSError | None = None
        try:
            if descriptors:
                answer = os.fork()
                os.setpgid(answer, answer)  # in both, so that neither has to wait for the other
            elif pid := pickle.loads(request):
                ended, status = os.waitpid(pid, os.WNOHANG)
                answer = os.waitstatus_to_exitcode(status) if ended else None
        except OSError as error:
            answer = error
        if descriptors and answer == 0:
            break
        for descriptor in descriptors:
            os.close(descriptor)
        driver.send(pickle.dumps(answer))
    driver.detach()
    for stream, descriptor in enumerate(descriptors[:3]):
        os.dup2(descriptor, stream)
        os.close(descriptor)
    worker.main()
