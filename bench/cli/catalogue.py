"""`forebench list` and `forebench cache`."""

from pathlib import Path

import click

from bench.cli.options import cache_dir_option


@click.command("list")
@click.argument("what", type=click.Choice(["models", "datasets", "metrics"]))
def list_(what: str) -> None:
    """List the models, datasets or metrics on offer."""
    if what == "models":
        from bench.models.catalogue import list_models

        rows = {
            model.name: f"{model.description} [{model.source}]"
            + (f"\n\nparams: {model.parameters}" if model.parameters else "")
            for model in list_models()
        }
    elif what == "datasets":
        from bench.data.builtin import BUILTIN_DATASETS

        rows = BUILTIN_DATASETS
    else:
        from bench.scoring.metrics import list_metrics

        rows = list_metrics()
    formatter = click.HelpFormatter()
    formatter.write_dl(list(rows.items()))
    click.echo("\n".join(filter(str.strip, formatter.getvalue().splitlines())))


@click.command()
@click.argument("action", type=click.Choice(["info", "clear"]))
@cache_dir_option
def cache(action: str, cache_dir: Path | None) -> None:
    """Show or empty the cache of fits."""
    from bench.runner.cache import DEFAULT_FOLDER, cache_info, clear_cache

    folder = cache_dir or DEFAULT_FOLDER
    if action == "clear":
        clear_cache(folder)
        click.echo(f"Emptied the cache in {folder}.", err=True)
    else:
        for key, value in cache_info(folder).items():
            click.echo(f"{key}: {value}")
