"""`forebench show`, `compare`, `forecast` and `plot`: the commands on finished runs."""

import re
import sys
from pathlib import Path
from typing import Any

import click

import bench
from bench.cli.options import PATH, force_option, format_option, interval_options, jobs_option
from bench.cli.output import print_data, tell
from bench.core.text import legal_name, plural


@click.command()
@click.argument("run", type=PATH)
@click.option(
    "--by", multiple=True, metavar="ATTRIBUTE|abc|xyz", help="A leaderboard for each group."
)
@click.option(
    "--sum-to",
    multiple=True,
    metavar="ATTRIBUTE|total",
    help="Sum forecasts and actuals to these groups, and score the sums.",
)
@click.option("--steps", metavar="1,3", help="Score only these steps from the cutoff.")
@click.option(
    "--metrics", multiple=True, metavar="wape,bias", help="Other metrics. The first ranks."
)
@click.option("--wide", is_flag=True, help="Models down, and datasets or groups across.")
@format_option
def show(
    run: Path,
    by: tuple[str, ...],
    sum_to: tuple[str, ...],
    steps: str | None,
    metrics: tuple[str, ...],
    wide: bool,
    style: str,
) -> None:
    """Print a finished run's leaderboard and verdict, or score it another way with no refit."""
    from bench.experiment.score import rescore, stored_leaderboards
    from bench.report.terminal.exports import export
    from bench.report.terminal.results import cut_text, findings_lines, run_text
    from bench.report.terminal.wide import wide_table
    from bench.runs.manifest import OVERALL
    from bench.scoring.cuts import Cut

    stored, cut = bench.load(run).stored, Cut.of(by, sum_to, steps)
    names = [name.strip() for each in metrics for name in each.split(",")]
    as_stored = not (cut or names)
    # In a wide table, each metric has a best model and ties of its own.
    choices = [[name] for name in names] if wide and names else [names]
    results = [
        stored_leaderboards(stored) if as_stored else rescore(stored, None, cut, choice)
        for choice in choices
    ]
    if wide:
        _echo(*wide_table(results, style))
    elif style != "table":
        overall_findings = stored.manifest["findings"].get(OVERALL) if as_stored else None
        _echo(*export(results[0].table, findings_lines(results[0], overall_findings), style))
    elif as_stored:
        click.echo(run_text(stored))
    else:
        click.echo(cut_text(results[0], cut, stored.manifest["baseline"]))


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
