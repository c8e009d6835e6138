"""A table and its notes as CSV, Markdown or LaTeX. Users' names stay text in each."""

import re
from collections.abc import Collection

import pandas as pd

from bench.core.text import printable
from bench.report.terminal.layout import cells, is_number
from bench.runs.csv import csv_chunks

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after a row's \\, a bare [ or * would be read as its argument
        "]": "{]}",
        "*": "{*}",
    }
)


def export(
    table: pd.DataFrame, notes: list[str], style: str, preformatted: Collection[str] = ()
) -> tuple[str, str]:
    """The table in this style, and any notes to print apart from it, since CSV cannot hold them.

    The `preformatted` columns hold numbers that are already in the style's own markup.
    """
    if style == "csv":
        return "".join(csv_chunks(table)), "\n".join(notes)
    lines = (_markdown if style == "markdown" else _latex)(table, notes, preformatted)
    return "\n".join(lines) + "\n", ""


def _one_line(text: str) -> str:
    return printable(text.replace("\n", " "))


def _markdown(table: pd.DataFrame, notes: list[str], preformatted: Collection[str]) -> list[str]:
    def escape(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))

    columns = [
        [escape(name), "---:", *cells(column)]
        if is_number(column) or name in preformatted
        else [escape(name), ":---", *map(escape, cells(column))]
        for name, column in table.items()
    ]
    rows = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    return rows + [f"\n{escape(note)}" for note in notes]


def _latex(table: pd.DataFrame, notes: list[str], preformatted: Collection[str]) -> list[str]:
    def escape(text: str) -> str:
        return _one_line(text).translate(_LATEX)

    columns = [
        [escape(name), *(column if name in preformatted else map(escape, cells(column)))]
        for name, column in table.items()
    ]
    header, *rows = (" & ".join(row) + r" \\" for row in zip(*columns, strict=True))
    alignment = "".join(
        "r" if is_number(column) or name in preformatted else "l" for name, column in table.items()
    )
    return [
        *(rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *rows),
        *(r"\hline", r"\end{tabular}"),
        *(f"% {escape(note)}" for note in notes),
    ]
