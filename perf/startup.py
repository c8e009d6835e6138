"""Start-up costs: `--help`, the one-time compile and the quickstart."""

import tempfile
from pathlib import Path
from statistics import median

from perf.timing import CHECKOUT, run_command, run_python


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        env = {"NUMBA_CACHE_DIR": str(folder / "compiled")}
        quickstart = ["run", CHECKOUT / "configs/quickstart.yaml", "--no-cache"]
        cold = run_command(quickstart, folder, env).seconds
        warm = median(run_command(quickstart, folder, env).seconds for _ in range(5))
        help_ = median(run_command(["--help"], folder).seconds for _ in range(9))
        bare = median(run_python(["-c", "import numba, pandas"], folder).seconds for _ in range(3))
    print(f"--help               {help_:6.2f} s (limit 0.3)")
    print(f"one-time compile     {cold - warm:6.2f} s (limit 25)")
    print(f"quickstart, no cache {warm:6.2f} s (limit 4), with its report")
    print(f"  that is {warm / bare:.1f} times importing numba and pandas ({bare:.2f} s)")


if __name__ == "__main__":
    main()
