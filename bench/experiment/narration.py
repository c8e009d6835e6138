"""Progress and notes go to standard error, so that standard output holds tables alone."""

import sys
from collections.abc import Callable

from bench.core.text import printable

Say = Callable[[str], None]


def narrator(quiet: bool) -> Say:
    def say(line: str) -> None:
        if not quiet:
            print(printable(line), file=sys.stderr, flush=True)

    return say
