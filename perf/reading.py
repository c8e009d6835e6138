"""How long a large CSV takes to become a dataset, beside pandas.read_csv alone."""

import argparse
import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from perf.timing import made_up_panel, run_python

LENGTH = 100
# Each runs in a process of its own, after its imports, so that its memory can be measured.
READERS = {
    "pandas.read_csv": ("import pandas", "pandas.read_csv(path)"),
    "forebench": (
        "import pandas, bench.data.reading\n"
        "from bench.core.specs import DatasetSpec\n"
        "from bench.data.load import load_dataset",
        "load_dataset(DatasetSpec('large', path))",
    ),
}
SCRIPT = """
import json, pathlib, sys, time
{imports}
path, wall, cpu = pathlib.Path(sys.argv[1]), time.perf_counter(), time.process_time()
{read}
print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]))
"""


def write_panel(path: Path, rows: int, shuffled: bool) -> None:
    panel = made_up_panel(rows // LENGTH, LENGTH)
    table = pa.Table.from_pandas(panel.sample(frac=1, random_state=0) if shuffled else panel)
    # Not the standard names, so that the columns have to be found.
    days = table["ds"].cast(pa.date32())
    table = pa.table({"outlet": table["unique_id"], "month": days, "sales": table["y"]})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measure(reader: str, path: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds, and the megabytes that reading adds to the imports."""
    imports, read = READERS[reader]
    idle, busy = (
        run_python(["-c", SCRIPT.format(imports=imports, read=code), path], path.parent)
        for code in ("", read)
    )
    seconds, cpu = json.loads(busy.output)
    return seconds, cpu, busy.megabytes - idle.megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help=f"{LENGTH} to a series")
    parser.add_argument("--shuffled", action="store_true", help="put the rows in random order")
    options = parser.parse_args()
    small, large = options.rows // 10, options.rows
    found = {}
    print(f"{'rows':>10}  {'reader':16}{'seconds':>9}{'CPU':>9}{'MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "panel.csv")
        for rows in (small, large):
            write_panel(path, rows, options.shuffled)
            for reader in READERS:
                seconds, cpu, megabytes = found[rows, reader] = measure(reader, path)
                print(f"{rows:>10,}  {reader:16}{seconds:9.2f}{cpu:9.2f}{megabytes:9.0f}")
    for title, other in (
        ("against pandas.read_csv (time at most 3)", found[large, "pandas.read_csv"]),
        ("ten times the rows (each at most 12)", found[small, "forebench"]),
    ):
        time, cpu, memory = (a / b for a, b in zip(found[large, "forebench"], other, strict=True))
        print(f"{title}: time {time:.1f}, CPU {cpu:.1f}, memory {memory:.1f}")


if __name__ == "__main__":
    main()
