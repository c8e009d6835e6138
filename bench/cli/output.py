"""Standard output holds results, and standard error all else. Both are UTF-8 everywhere."""

import io
import os
import sys

import click

from bench.core.text import printable


def use_utf8() -> None:
    """Write standard output and standard error as UTF-8.

    Windows would otherwise write a redirected stream in a code page that lacks most letters.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def tell(message: str) -> None:
    click.echo(printable(message), err=True)


def print_data(text: str) -> None:
    """Print part of a document, such as a CSV table, with no terminal escape in it.

    A pipe may well end on a screen too, but there a cell keeps its tabs and carriage returns.
    """
    click.echo(printable(text, keep="" if sys.stdout.isatty() else "\t\r"), nl=False)


def discard_output() -> None:
    """Drop what standard output could not take, or Python would try it again on the way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
