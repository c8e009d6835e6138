"""The `forebench` command. Each subcommand imports what it needs, so that `--help` is quick."""

import atexit
import errno
import gc
import sys
from typing import Any

import click

import bench
from bench.cli import backtest, catalogue, diagnose, results
from bench.cli.output import discard_output, tell, use_utf8
from bench.core.errors import InputError

BAD_INPUT = 2
INTERRUPTED = 130
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        use_utf8()
        try:
            return super().main(*args, **options)
        except OSError as error:  # each file that we write has a message of its own
            if error.errno not in _NO_ROOM:
                raise
            discard_output()
            tell(f"Cannot write the output: {error.strerror}. Make room, or send it elsewhere.")
            sys.exit(BAD_INPUT)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            tell(str(error))
            sys.exit(BAD_INPUT)
        except KeyboardInterrupt as stop:
            tell(" ".join(["\nStopped.", *getattr(stop, "__notes__", ())]))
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
