"""Flags that several commands share. A config key's flag is derived from its declaration."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from bench.core.keys import SWITCH, TEXTS, Key, keys_of
from bench.core.specs import Config, DatasetSpec, SplitSpec

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
PATH = click.Path(path_type=Path)
_LIST_ITEM = re.compile(r"(?:\([^)]*\)|[^,])+")
"""Commas in parentheses belong to a name, as in a grid's `arima(order=[2,1,0])`."""


def _split_at_commas(
    _: click.Context, __: click.Parameter, texts: tuple[str, ...]
) -> tuple[str, ...] | None:
    """The callback of a flag that takes a list. None says that the flag was not given."""
    items = (item.strip() for text in texts for item in _LIST_ITEM.findall(text) or [text])
    return tuple(items) or None


def _flag(name: str, key: Key) -> Decorator:
    """The value stays text here, and is checked as it would be in a config."""
    flag = f"--{name.replace('_', '-')}"
    if key.accepts is SWITCH:
        return click.option(f"{flag}/--no-{flag[2:]}", name, default=None, help=key.help)
    option = partial(click.option, flag, name, multiple=key.accepts.is_list)
    if key.accepts is TEXTS:  # A column's name or an id may have a comma in it.
        return option(
            metavar=key.metavar,
            help=f"{key.help} Repeat for several.",
            callback=lambda _, __, texts: texts or None,
        )
    if key.accepts.is_list:
        return option(metavar=f"{key.metavar},...", help=key.help, callback=_split_at_commas)
    return option(metavar=key.metavar, help=key.help)


def _flags_of(*sections: type, without: str = "", only: tuple[str, ...] = ()) -> Decorator:
    """Adds a flag for each of the sections' keys that declares one."""
    keys = [item for section in sections for item in keys_of(section).items()]

    def decorate(command: Command) -> Command:
        for name, key in reversed(keys):
            if key.help and name != without and (name in only or not only):
                command = _flag(name, key)(command)
        return command

    return decorate


dataset_options = _flags_of(DatasetSpec, without="series")
interval_options = _flags_of(Config, only=("levels", "quantiles"))
backtest_options = _flags_of(SplitSpec, DatasetSpec)


def roster_options(command: Command) -> Command:
    """Adds the flags of the top-level keys, and `--forecasts`, which adds to the roster."""
    forecasts = click.option(
        "--forecasts",
        multiple=True,
        metavar="FILE",
        help="Forecasts made elsewhere, to rank beside the models. Repeat for several. A pattern "
        "in quotes, such as 'erp_*.csv', joins the exports of one system.",
    )
    return _flags_of(Config)(forecasts(command))


format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "markdown", "latex"]),
    default="table",
    help="How to print the table.",
)
force_option = click.option(
    "--force", is_flag=True, help="Replace a file that is not Forebench's own earlier output."
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Workers. Default: every core."
)
cache_dir_option = click.option(
    "--cache-dir", type=PATH, metavar="DIR", help="Default: .forebench-cache"
)
