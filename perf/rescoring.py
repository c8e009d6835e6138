"""How long it takes to score a finished run of 30,000 series another way, or to compare it."""

import argparse
import tempfile
from pathlib import Path

from perf.timing import made_up_panel, run_command

COMMANDS = (
    "show run --metrics wape,bias",
    "show run --by kind --steps 1,3",
    "show run --by abc --wide",
    "show run --sum-to kind",
    "compare run run",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=30_000)
    series, length = parser.parse_args().series, 60
    panel = made_up_panel(series, length)
    panel["kind"] = (panel.index // length % 20).map("kind {}".format)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        panel.to_parquet(folder / "panel.parquet")
        options = (
            "--attributes kind --models naive,seasonal_naive,drift,mean --no-cache --no-report"
        )
        run = run_command(f"run panel.parquet --out run {options}".split(), folder)
        print(f"{f'the run: {series:,} series, 4 baselines':36} {run.seconds:5.1f} s")
        for command in COMMANDS:
            cut = run_command(command.split(), folder)
            share = f"{cut.seconds / run.seconds:.0%} of the run"
            print(f"{command:36} {cut.seconds:5.1f} s, {share}, {cut.megabytes:,.0f} MB")


if __name__ == "__main__":
    main()
