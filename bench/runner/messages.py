"""The words that stand beside a failed fit. They hold no timing, so that equal faults group."""

import os
import re
import signal
import sysconfig
from operator import itemgetter
from pathlib import Path
from traceback import FrameSummary, extract_tb, format_list

from bench.core.errors import FitError

LONGEST_LINE = 500
MOST_FRAMES = 6
_PACKAGE = f"{Path(__file__).parent.parent}{os.sep}"
_INSTALLED = itemgetter("stdlib", "purelib", "platlib")(sysconfig.get_paths())
_FAULT_FRAME = re.compile(r'File "(.+)", line (\d+) in (.+)')


def one_line(text: str) -> str:
    """Short, and with nothing that a terminal would obey or that UTF-8 cannot hold."""
    printable = "".join(c if c.isprintable() else " " for c in text[: 2 * LONGEST_LINE])
    line = " ".join(printable.split())
    return line if len(line) <= LONGEST_LINE else line[: LONGEST_LINE - 3] + "..."


def raised(error: BaseException, with_traceback: bool) -> str:
    try:
        words = str(error)
    except Exception:
        words = ""
    if isinstance(error, FitError) and words:
        return one_line(words)
    if isinstance(error, SystemExit):
        headline = f"called sys.exit({words})"
    else:
        headline = f"{type(error).__name__}: {words}" if words else type(error).__name__
    return _traced(headline, extract_tb(error.__traceback__) if with_traceback else [])


def timed_out(timeout: float) -> str:
    return f"took longer than the timeout of {timeout:g} s"


def died(returncode: int, last_words: str) -> str:
    """`last_words` may hold the stack that faulthandler wrote, innermost call first."""
    if returncode >= 0:
        headline = f"ended its process with exit status {returncode}"
    elif returncode == -signal.SIGKILL:
        headline = "its process was killed, which most often means that memory ran out"
    else:
        headline = f"crashed its process: {signal.strsignal(-returncode)}"
    stack = _FAULT_FRAME.findall(last_words)[::-1]
    return _traced(headline, [FrameSummary(file, int(line), name) for file, line, name in stack])


def _traced(headline: str, frames: list[FrameSummary]) -> str:
    """With the calls in the user's own files, or else the last of those in a library."""
    foreign = [f for f in frames if not f.filename.startswith((_PACKAGE, "<string>", "<frozen"))]
    own = [frame for frame in foreign if not frame.filename.startswith(_INSTALLED)]
    lines = "".join(format_list((own or foreign)[-MOST_FRAMES:]))
    return f"{one_line(headline)}\n{lines.encode(errors='replace').decode()}".rstrip()
