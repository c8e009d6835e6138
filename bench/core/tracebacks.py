"""An exception from a user's or a library's code, cut down to the lines that its author needs."""

import sysconfig
from collections.abc import Iterable
from pathlib import Path
from traceback import FrameSummary, extract_tb

from bench.core.source import PACKAGE

MOST_FRAMES = 6
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_INSTALL_FOLDERS = ("site-packages", "dist-packages")


def describe_error(error: BaseException) -> str:
    """The exception's type and message, such as 'ValueError: too short'."""
    try:
        words = error.msg if isinstance(error, SyntaxError) else str(error)
    except Exception:  # a foreign exception's __str__ can itself fail
        words = ""
    return f"{type(error).__name__}: {words}" if words else type(error).__name__


def error_frames(error: BaseException) -> list[FrameSummary]:
    """The calls that led to an exception, outermost first, and then a syntax error's own line."""
    frames = list(extract_tb(error.__traceback__))
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(FrameSummary(error.filename, error.lineno, "<module>", line=error.text))
    return frames


def trimmed_traceback(frames: Iterable[FrameSummary], libraries: bool = True) -> str:
    """The last calls in the user's own files, in Python's format. Each line starts with a newline.

    If there are none and `libraries` is true, the last calls in a library stand in. Forebench's own
    are never shown. No path is absolute, so that the text is the same on every machine and is safe
    to keep in a run folder.
    """
    foreign = [
        frame
        for frame in frames
        if not frame.filename.startswith(("<string>", "<frozen"))
        and not Path(frame.filename).is_relative_to(PACKAGE)
    ]
    own = [frame for frame in foreign if library_path(frame.filename) is None]
    lines = []
    for frame in (own or (foreign if libraries else []))[-MOST_FRAMES:]:
        file = library_path(frame.filename) or Path(frame.filename).name
        lines.append(f'\n  File "{file}", line {frame.lineno}, in {frame.name}')
        if frame.line:
            lines.append(f"\n    {frame.line}")
    return "".join(lines).encode(errors="replace").decode()


def library_path(file: str) -> str | None:
    """A library's file from its top package down, or None if it is not where libraries lie."""
    path = Path(file)
    for folder in path.parents:
        if folder.name in _INSTALL_FOLDERS or folder == _STANDARD_LIBRARY:
            return path.relative_to(folder).as_posix()
    return None
