"""The `forebench` command. Each subcommand imports what it needs, so that `--help` is quick."""

import atexit
import gc
import sys
from typing import Any

import click

import bench
from bench.cli import backtest, catalogue, diagnose, results
from bench.core.errors import InputError
from bench.core.text import printable

BAD_INPUT = 2
INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(printable(str(error)), err=True)
            sys.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("\nStopped. Earlier results are unchanged.", err=True)
            sys.exit(INTERRUPTED)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[
        *(backtest.run, backtest.init, backtest.check),
        *(results.show, results.compare, results.forecast, results.plot),
        *(diagnose.diagnose, catalogue.list_, catalogue.cache),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(bench.__version__, prog_name="forebench")
def main() -> None:
    """Which forecasting model should you trust on your data, and how sure can you be?

    Start with `forebench run air_passengers`, or `forebench run YOUR_FILE.csv`.
    """
    # Searching what imports build for garbage, then and at exit, is a tenth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


if __name__ == "__main__":
    main()
