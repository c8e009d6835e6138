"""How far a run has come: a bar on a terminal, and a plain line now and then anywhere else."""

import os
import sys
from collections.abc import Callable
from time import monotonic
from typing import Any

BAR_AFTER_SECONDS = 0.3
FIRST_LINE_SECONDS = 10.0
RAREST_LINE_SECONDS = 300.0


class Progress:
    """Shows nothing of a run that is over in a moment."""

    def __init__(self, say: Callable[[str], None], has_members: bool) -> None:
        """`has_members`: some fits are for `auto` alone, which the results will not count."""
        self._say, self._started = say, monotonic()
        self._aside = " (counting auto's members)" if has_members else ""
        self._on_terminal = bool(sys.stderr and sys.stderr.isatty())
        self._on_terminal &= os.environ.get("TERM") != "dumb"
        self._next = BAR_AFTER_SECONDS if self._on_terminal else FIRST_LINE_SECONDS
        self._bar: Any = None

    @property
    def due(self) -> bool:
        return monotonic() - self._started >= self._next

    def show(self, done: int, total: int, seconds_left: float | None) -> None:
        elapsed = monotonic() - self._started
        counts = f"{done:,} of {total:,} fits"
        left = "" if seconds_left is None else f", about {duration(seconds_left)} left"
        if not self._on_terminal:
            self._say(f"Fitting: {counts}{self._aside} after {duration(elapsed)}{left}")
            self._next = elapsed + min(elapsed, RAREST_LINE_SECONDS)
            return
        self._bar = self._bar or _start_bar()
        task = self._bar.task_ids[0]
        self._bar.update(task, completed=done, total=total, description=counts + left, refresh=True)
        self._next = elapsed + 0.2

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60:02} min"


def _start_bar() -> Any:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("Fitting"),
        progress.BarColumn(bar_width=24),
        progress.TextColumn("{task.description}"),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("")
    bar.start()
    bar.console.show_cursor()  # A killed run could not give it back.
    return bar
