"""`forebench diagnose`."""

from typing import Any

import click

import bench
from bench.cli.options import PATH, dataset_options, force_option


@click.command()
@click.argument("source", metavar="DATASET|DATAFILE|CONFIG")
@click.option("--series", metavar="ID", help="Which series of a panel. Default: the first.")
@click.option("--dataset", metavar="NAME", help="Which dataset of a config. Default: the first.")
@click.option(
    "--transform",
    metavar="T",
    multiple=True,
    help="Such as log, sqrt, boxcox or boxcox:0.3. Repeat for several.",
)
@click.option(
    "--model",
    "models",
    metavar="M",
    multiple=True,
    help="A built-in's name, or an order: 2,1,2 or 0,1,1x0,1,1 or 2,1,0+drift. Repeat for "
    "several. Default: auto_arima, airline and the suggested orders.",
)
@click.option("--horizon", metavar="N", help="Steps to forecast. Default: two seasons.")
@click.option("--out", type=PATH, metavar="DIR", help="Default: results/<name>-diagnosis")
@force_option
@dataset_options
def diagnose(source: str, **options: Any) -> None:
    """Take one series through the Box-Jenkins method.

    Prints a summary, and writes diagnosis.html and diagnosis.json.
    """
    click.echo(bench.diagnose(source, **options).summary)
