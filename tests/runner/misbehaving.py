"""Plugins for the runner's tests. Series `i` starts at 100 i, which is how they tell them apart."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np


def _series(task):
    return int(task.y[0] // 100)


def _last(task):
    return np.full(task.horizon, task.y[-1])


def _hang_holding_the_gil():
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    ctypes.PyDLL(None).sleep(600)


FAULTS = {
    "raise": lambda: 1 / 0,
    "interrupt": lambda: signal.raise_signal(signal.SIGINT),
    "exit": lambda: sys.exit(3),
    "hard_exit": lambda: os._exit(0),
    "segfault": lambda: ctypes.string_at(0),
    "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "hang": lambda: time.sleep(600),
    "native_hang": _hang_holding_the_gil,
}


def faulty(task, faults, log=None):
    """`faults` maps a series to what goes wrong on it."""
    if log:
        with open(log, "a") as file:  # noqa: PTH123
            file.write(f"{_series(task)}\n")
    for series, fault in faults.items():
        if int(series) == _series(task):
            FAULTS[fault]()
    return _last(task)


def forking(task):
    """Its fork exits as it would in a script, and the forecast takes in the exit status."""
    if (fork := os.fork()) == 0:
        sys.exit(7)
    return _last(task) + os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])


def crashing_with_a_daemon(task, folder):
    """The daemon has left the worker's process group, and stays until `open` exists."""
    detached, tell = os.pipe()
    if os.fork() == 0:
        os.setsid()
        os.write(tell, b"!")
        give_up = time.monotonic() + 30
        while not Path(folder, "open").exists() and time.monotonic() < give_up:
            time.sleep(0.05)
        Path(folder, "ended").touch()
        os._exit(0)
    os.read(detached, 1)
    FAULTS["segfault"]()


def gated(task, folder, after):
    """Later series hang in native code, with a process of their own, until `open` exists."""
    folder = Path(folder)
    if _series(task) >= after and not (folder / "open").exists():
        helper = subprocess.Popen(["sleep", "600"])
        for pid in (helper.pid, os.getpid()):
            (folder / f"{pid}.pid").touch()
        _hang_holding_the_gil()
    time.sleep(0.1 * (_series(task) == after - 1))
    return _last(task)


def meeting(task, folder, series):
    """The given series finish only if they are all being fitted at once."""
    if _series(task) in series:
        Path(folder, str(_series(task))).touch()
        while not all(Path(folder, str(other)).exists() for other in series):
            time.sleep(0.01)
    return _last(task)


def chatty(task, pause):
    print("from print")
    os.write(1, b"from descriptor 1\n")
    os.write(2, b"from descriptor 2\n")
    ctypes.CDLL(None).puts(b"from C")
    time.sleep(pause)
    return _last(task)
