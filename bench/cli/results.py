"""`forebench show`, `compare`, `forecast` and `plot`: the commands on finished runs."""

import re
import sys
from pathlib import Path
from typing import Any

import click

import bench
from bench.cli.options import PATH, force_option, format_option, interval_options, jobs_option
from bench.cli.output import print_data, tell
from bench.core.errors import plural
from bench.core.text import legal_name


@click.command()
@click.argument("run", type=PATH)
@format_option
def show(run: Path, style: str) -> None:
    """Print a finished run's leaderboard and verdict."""
    from bench.report.terminal.exports import export
    from bench.report.terminal.results import run_text

    finished = bench.load(run)
    if style == "table":
        click.echo(run_text(finished.stored))
    else:
        findings = [
            f"{dataset or 'Overall'}: {' '.join(found['verdict'] + found['notes'])}"
            for dataset, found in finished.manifest["findings"].items()
        ]
        _echo(*export(finished.leaderboard, findings, style))


@click.command()
@click.argument("older", type=PATH, metavar="A")
@click.argument("newer", type=PATH, metavar="[B]", required=False)
@click.option(
    "--fail-if-worse",
    type=float,
    metavar="PERCENT",
    help="Exit with 1 if a model got worse by more than this, or is no longer ranked.",
)
@format_option
def compare(older: Path, newer: Path | None, fail_if_worse: float | None, style: str) -> None:
    """Show what changed between two runs.

    A and B are run folders or leaderboard CSVs, the older first. A alone is compared with its
    previous run.
    """
    from bench.report.terminal.exports import export
    from bench.report.terminal.results import comparison_text

    comparison = bench.compare(older, newer)
    worse = [] if fail_if_worse is None else comparison.regressions(fail_if_worse)
    if style == "table":
        click.echo(comparison_text(comparison.table, comparison.notes))
    else:
        _echo(*export(comparison.table, comparison.notes, style))
    if worse:
        tell("\n".join(worse))
        sys.exit(1)


@click.command()
@click.argument("run", type=PATH)
@click.option("--model", metavar="NAME", help="A roster entry. Default: each dataset's winner.")
@click.option(
    "--horizon",
    type=click.IntRange(min=1),
    metavar="H",
    help="Default: the config's, or else the usual one for the frequency.",
)
@click.option("--future", type=PATH, metavar="FILE", help="The regressors' future values.")
@interval_options
@click.option("--out", type=PATH, metavar="FILE.csv|xlsx", help="Default: print the CSV.")
@force_option
@jobs_option
def forecast(run: Path, out: Path | None, **options: Any) -> None:
    """Refit the winner on all the data and forecast the future.

    The levels and the quantiles default to the run's, or to the 80% and 95% intervals.
    """
    from bench.runs.csv import as_quantity, csv_chunks

    options |= {key: options[key] or None for key in ("levels", "quantiles")}
    table = bench.load(run).forecast(out=out, **options)
    if out is None:
        for chunk in csv_chunks(table, as_quantity):
            print_data(chunk)
    else:
        tell(f"Wrote {plural(len(table), 'forecast')} to {out}")


@click.command()
@click.argument("run", type=PATH)
@click.option("--series", required=True, metavar="ID", help="The series to draw.")
@click.option("--dataset", metavar="NAME", help="Its dataset, if several have that id.")
@click.option("--out", type=PATH, metavar="FILE.png|svg|pdf", help="Default: <ID>.png")
@force_option
def plot(run: Path, series: str, dataset: str | None, out: Path | None, force: bool) -> None:
    """Draw one series with its backtest forecasts."""
    out = out or Path(legal_name(re.sub(r"[^\w-]+", "_", series) + ".png"))
    bench.load(run).plot(series, out, dataset, force=force)
    tell(f"Wrote {out}")


def _echo(document: str, aside: str) -> None:
    print_data(document)
    if aside:
        tell(aside)
