"""What the verdict adds to the M3 run, and how long comparing two M3 runs takes."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

import yaml

from bench.runs.store import StoredRun
from perf.timing import CHECKOUT, run_command, timed


def verdict_seconds(run: StoredRun) -> float:
    """The tests, the sentences and the mean ranks, with the import that only they need."""
    seconds, _ = timed(lambda: import_module("scipy.special"))
    from bench.scoring.leaderboard import set_aside
    from bench.scoring.metrics import builtin_metrics
    from bench.scoring.ranks import summarise_ranks
    from bench.scoring.scores import score
    from bench.scoring.significance import timeline
    from bench.scoring.verdict import judge, verdict

    metric = builtin_metrics(())[run.manifest["metrics"][0]]

    def on_dataset(name: str) -> float:
        backtest = run.backtest(name)
        names = [model for model in backtest.models if model not in set_aside(backtest)]
        scores = score(backtest, [metric], names)[metric.name]

        def decide() -> None:
            time = timeline(backtest.dataset, backtest.folds)
            verdict(scores, time, judge(scores, time), names, run.manifest["baseline"])
            summarise_ranks(scores.by_series)

        return timed(decide)[0]

    return seconds + sum(on_dataset(entry["name"]) for entry in run.manifest["datasets"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, help="the first N of each subset; default: all")
    series = parser.parse_args().series
    config = yaml.safe_load((CHECKOUT / "configs/m3.yaml").read_text(encoding="utf-8"))
    if series:
        config["datasets"] = [{"name": name, "limit": series} for name in config["datasets"]]
    # Every model changes, so that every score has to be tested.
    entries = [m if isinstance(m, dict) else {"name": m, "model": m} for m in config["models"]]
    changed = config | {"models": [entry | {"transform": "cbrt"} for entry in entries]}

    with tempfile.TemporaryDirectory() as scratch:
        folder, runs = Path(scratch), []
        for name, content in (("older", config), ("newer", changed)):
            (folder / f"{name}.yaml").write_text(yaml.safe_dump(content), encoding="utf-8")
            options = ["--out", name, "--no-cache", "--no-report"]
            runs.append(run_command(["run", f"{name}.yaml", *options], folder).seconds)
        verdict = verdict_seconds(StoredRun(folder / "older"))
        compare = min(run_command(["compare", "older", "newer"], folder).seconds for _ in range(3))
    print(f"the M3 run         {min(runs):6.2f} s")
    print(f"its verdict        {verdict:6.2f} s (limit 1), {verdict / min(runs):.1%} of the run")
    print(f"comparing two runs {compare:6.2f} s (limit 3), {compare / min(runs):.1%} of the run")


if __name__ == "__main__":
    main()
