"""The status and the message of a failed fit. They hold no timing, so that equal faults group."""

import re
import signal
from traceback import FrameSummary

from bench.core.errors import FitError, InvalidForecast
from bench.core.forecasts import Status
from bench.core.tracebacks import describe_error, error_frames, trimmed_traceback

Failure = tuple[Status, str]
LONGEST_LINE = 500
_FAULTHANDLER_FRAME = re.compile(r'File "(.+)", line (\d+) in (.+)')


def one_line(text: str) -> str:
    """The text as one short line, with nothing that a terminal would obey or UTF-8 cannot hold."""
    printable = "".join(c if c.isprintable() else " " for c in text[: 2 * LONGEST_LINE])
    line = " ".join(printable.split())
    return line if len(line) <= LONGEST_LINE else line[: LONGEST_LINE - 3] + "..."


def raised(error: BaseException, with_traceback: bool) -> Failure:
    """The model raised an exception. A FitError gives its own reason, and needs no traceback."""
    status, headline = Status.ERROR, describe_error(error)
    if isinstance(error, FitError) and (reason := headline.partition(": ")[2]):
        return Status.INVALID if isinstance(error, InvalidForecast) else status, one_line(reason)
    if isinstance(error, SystemExit):
        status, headline = Status.CRASH, f"called sys.exit({headline.partition(': ')[2]})"
    frames = error_frames(error) if with_traceback else []
    return status, one_line(headline) + trimmed_traceback(frames)


def timed_out(timeout: float) -> Failure:
    return Status.TIMEOUT, f"took longer than the timeout of {timeout:g} s"


def died(returncode: int, last_words: str) -> Failure:
    """The worker's process ended. `last_words` may hold its stack, innermost call first."""
    if returncode >= 0:
        headline = f"ended its process with exit status {returncode}"
    elif returncode == -signal.SIGKILL:
        headline = "its process was killed, which most often means that memory ran out"
    else:
        headline = f"crashed its process: {signal.strsignal(-returncode)}"
    stack = _FAULTHANDLER_FRAME.findall(last_words)[::-1]
    frames = [FrameSummary(file, int(line), name) for file, line, name in stack]
    return Status.CRASH, headline + trimmed_traceback(frames)
