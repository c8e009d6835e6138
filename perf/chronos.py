"""A Chronos model through Forebench, and through one batched call of its own package.

Both sides are whole processes on one core, which read the same CSV and score a holdout by MAE.
Usage: python -m perf.chronos [--weights NAME] [--series N] [--length N]
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
import yaml

from perf.timing import made_up_panel, run_command, run_python

HORIZON = 12
DIRECT = f"""
import sys
import numpy as np, pandas as pd, torch
from chronos import BaseChronosPipeline
torch.set_num_threads(1)
pipeline = BaseChronosPipeline.from_pretrained(sys.argv[1], dtype=torch.float32)
y = np.array([rows.y for _, rows in pd.read_csv("panel.csv").groupby("unique_id")])
_, median = pipeline.predict_quantiles(list(torch.tensor(y[:, :-{HORIZON}])), {HORIZON}, [0.5])
print(np.abs(np.array([each.ravel().numpy() for each in median]) - y[:, -{HORIZON}:]).mean())
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default="amazon/chronos-2")
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--length", type=int, default=120)
    args = parser.parse_args()
    config = {
        "datasets": [{"path": "panel.csv", "nonnegative": False}],
        "split": {"horizon": HORIZON, "origins": 1},
        "models": [{"name": "chronos", "model": f"chronos:{args.weights}"}],
        "metrics": ["mae"],
        "timeout": 3600,
    }
    command = ["run", "config.yaml", "--jobs", 1, "--no-cache", "--no-report", "--out", "run"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        made_up_panel(args.series, args.length).to_csv(folder / "panel.csv", index=False)
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        ours = run_command(command, folder).cpu_seconds
        direct = run_python(["-c", DIRECT, args.weights], folder)
        theirs = direct.cpu_seconds
        board = pd.read_csv(folder / "run/leaderboard.csv", index_col="model")
    print(f"Forebench  {ours:6.1f} CPU s   MAE {board.mae['chronos']:.5g}")
    print(f"direct     {theirs:6.1f} CPU s   MAE {float(direct.output):.5g}")
    print(f"ratio      {ours / theirs:6.2f}")


if __name__ == "__main__":
    main()
