"""Flags that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
PATH = click.Path(path_type=Path)


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _key(name: str, metavar: str, text: str, multiple: bool = False) -> Decorator:
    """A config key as a flag. The config's own schema checks the value."""
    suffix = " Repeat for several." if multiple else ""
    flag = f"--{name.replace('_', '-')}"
    return click.option(flag, name, metavar=metavar, multiple=multiple, help=text + suffix)


dataset_options = _together(
    _key("time", "COLUMN", "The time column.", multiple=True),
    _key("value", "COLUMN", "The column to forecast.", multiple=True),
    _key("id", "COLUMN", "The column that names each series.", multiple=True),
    _key("regressors", "COLUMN", "A column known in advance.", multiple=True),
    _key("season", "N", "Periods in a season. Default: from the frequency."),
    _key("frequency", "NAME", "Such as monthly, weekly or hourly. Default: inferred."),
    _key("time_format", "FORMAT", "Such as %d/%m/%Y."),
    _key("decimal", "MARK", "The decimal mark: . or ,"),
    _key("separator", "MARK", "What separates the columns."),
    _key("encoding", "NAME", "Such as cp1252. Default: UTF-8."),
    _key("sheet", "NAME", "The Excel sheet."),
    _key("na_values", "TEXT", "A mark for a missing value.", multiple=True),
    _key("missing", "fill|zero", "What a gap means."),
    _key("duplicates", "sum|mean|last", "How to merge rows with the same time."),
    _key("layout", "long|columns|rows", "How the series are laid out."),
    _key("test_path", "FILE", "Later values, in the same layout."),
    _key("limit", "N", "Keep the first N series."),
    click.option("--nonnegative", is_flag=True, default=None, help="Clip forecasts at zero."),
)

backtest_options = _together(
    _key("horizon", "N", "Steps to forecast from each origin."),
    _key("origins", "N|all", "Origins for each series."),
    _key("step", "N", "Steps between origins. Default: the horizon."),
    _key("window", "N|expanding", "The training window."),
    _key("gap", "N", "Steps skipped after each cutoff."),
    _key("min_train", "N", "The shortest training window."),
    _key("series", "ID", "A series to keep.", multiple=True),
    dataset_options,
)

format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "markdown", "latex"]),
    default="table",
    help="How to print the table.",
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Workers. Default: every core."
)
cache_dir_option = click.option(
    "--cache-dir", type=PATH, metavar="DIR", help="Default: .forebench-cache"
)
