"""What the report adds to the quickstart and to M3, and the time of a diagnosis."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import yaml

from perf.timing import CHECKOUT, run_command


def report_cost(name: str, config: Path, limit: float, repeats: int, folder: Path) -> None:
    """Fits come from the cache, so that their spread does not drown the difference."""
    command = ["run", config, "--out", name]
    run_command(command, folder)
    pairs = [
        (
            run_command([*command, "--no-report"], folder).seconds,
            run_command(command, folder).seconds,
        )
        for _ in range(repeats)
    ]
    added = median(full - bare for bare, full in pairs)
    ratio = median(full / bare for bare, full in pairs)
    size = (folder / name / "report.html").stat().st_size / 1e6
    print(
        f"{name:10} the report adds {added:5.2f} s (limit {limit:g}), making a cached run "
        f"{ratio:.2f} times as long; {size:.2f} MB"
    )


def m3_config(series: int | None, folder: Path) -> Path:
    config = yaml.safe_load((CHECKOUT / "configs/m3.yaml").read_text())
    if series:
        config["datasets"] = [{"name": name, "limit": series} for name in config["datasets"]]
    (folder / "m3.yaml").write_text(yaml.safe_dump(config))
    return folder / "m3.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, help="keep this many of each M3 subset")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        report_cost("quickstart", CHECKOUT / "configs/quickstart.yaml", 2, options.repeats, folder)
        report_cost("m3", m3_config(options.series, folder), 4, options.repeats, folder)
        diagnose = ["diagnose", "air_passengers", "--transform", "log"]
        seconds = median(run_command(diagnose, folder).seconds for _ in range(options.repeats))
        print(f"diagnosis  {seconds:.2f} s (limit 6), with its default models and its page")


if __name__ == "__main__":
    main()
