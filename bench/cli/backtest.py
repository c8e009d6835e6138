"""`forebench run`, `init` and `check`."""

import json
import os
import shlex
import subprocess
import sys
from textwrap import indent
from typing import Any

import click

import bench
from bench.cli.options import (
    PATH,
    backtest_options,
    cache_dir_option,
    force_option,
    jobs_option,
    roster_options,
)
from bench.cli.output import tell
from bench.core.errors import InputError
from bench.core.text import plural, printable


@click.command()
@click.argument("source", metavar="CONFIG|DATAFILE")
@click.option("--out", type=PATH, metavar="DIR", help="The run folder. Default: results/<name>")
@force_option
@jobs_option
@click.option("--no-cache", is_flag=True, help="Refit everything, and store nothing.")
@cache_dir_option
@click.option("--no-report", is_flag=True, help="Do not write report.html.")
@click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster.")
@roster_options
@backtest_options
def run(source: str, no_cache: bool, no_report: bool, **options: Any) -> None:
    """Backtest a roster and print its leaderboard.

    A data file or a built-in dataset gets the default roster. The flags from --models on are
    the config's keys, and override it.
    """
    finished = bench.run(source, cache=not no_cache, report=not no_report, **options)
    from bench.report.terminal.results import (  # after the run has started its worker
        run_text,
        trouble_text,
    )

    if trouble := trouble_text(finished.stored):
        click.echo(trouble, err=True)
    click.echo("\n" + run_text(finished.stored))
    if finished.leaderboard["rank"].isna().all():
        sys.exit(1)


@click.command()
@click.argument("datafile")
@click.option("--out", type=PATH, metavar="FILE.yaml", help="Default: <the file's name>.yaml")
@force_option
@backtest_options
def init(datafile: str, **options: Any) -> None:
    """Write a commented config from what a data file holds."""
    path = bench.init(datafile, **options)
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    tell(f"Wrote {path}. Next: {quote(['forebench', 'run', path.as_posix()])}")


@click.command()
@click.argument("source", metavar="CONFIG|DATAFILE")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@roster_options
@backtest_options
def check(source: str, as_json: bool, **keys: Any) -> None:
    """Show how the data is read and split, and try each model."""
    checked = bench.check(source, **keys)
    if as_json:
        click.echo(json.dumps({"datasets": checked.datasets}, indent=2))
    else:
        click.echo(printable("\n".join(checked.lines)))
    if checked.problems:
        raise InputError(
            "\n".join(
                f"{source}: the model '{name}' failed on a made-up series:\n{indent(why, '  ')}"
                for name, why in checked.problems.items()
            )
        )
    if checked.tried:
        click.echo(
            f"Tried {plural(len(checked.tried), 'model')} on a made-up series: all fine.", err=True
        )
