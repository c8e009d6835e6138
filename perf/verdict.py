"""How often the verdict is right: on real panels, and on models that are equal by construction.

Real panels are cut at random earlier dates, and get the default split, ranking metric and roster.
Each verdict is then checked on the next horizon. That is done for whole panels and for samples of
their series, and again with the nine classic models alone. The models are fitted once for each
seed, and every sample takes its forecasts from that run.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bench
from bench.config.load import load_config
from bench.core.arrays import Floats, Ints, offsets_of
from bench.core.dataset import Dataset, Folds
from bench.core.forecasts import Backtest, Forecasts
from bench.core.specs import CLASSIC_MODELS, DatasetSpec, SplitSpec
from bench.data.load import load_dataset
from bench.data.splits import make_folds
from bench.scoring.default_metrics import default_ranking
from bench.scoring.leaderboard import set_aside
from bench.scoring.metrics import DECILES, builtin_metrics
from bench.scoring.points import Points
from bench.scoring.scores import score, score_points
from bench.scoring.verdict import judge

PANELS = ("hospital", "trips", "walmart", "carparts", "m5_items")
COMPETITIONS = {
    "m3_monthly": (120, "MS"),
    "m1_monthly": (72, "MS"),
    "tourism_monthly": (120, "MS"),
    "m3_quarterly": (60, "QS"),
    "m3_yearly": (36, "YS"),
}
"""The number of closing values that a series must have and keeps, and their frequency."""
CUTS = 24


class Sampling(NamedTuple):
    """How many series are fitted, how many of them make a sample, and the samples at each cut."""

    pool: int | None
    size: int | None
    samples: int


WHOLE, SAMPLES = Sampling(None, None, 1), Sampling(120, 40, 4)
MUCH_WORSE = 1.1
METRICS = (
    *("mase", "mae", "rmse", "mse", "mape", "smape", "me", "wape", "bias", "rmsse", "msse"),
    *("rel_mae", "coverage_80", "msis_80", "sql", "wql"),
)
DESIGNS = (
    # series, origins, step, horizon, size of the shared shocks
    *((1, 5, 4, 4, 0), (1, 12, 4, 4, 0), (1, 18, 1, 6, 0)),
    *((50, 1, 4, 4, 0), (50, 3, 4, 4, 0), (40, 12, 1, 12, 0)),
    *((50, 3, 4, 4, 1.5), (50, 6, 4, 4, 1.5), (50, 6, 2, 6, 1.5), (40, 13, 5, 12, 1.5)),
    # One period, in which the shocks do make the models differ. The verdict says that it is about
    # that period alone, and these show how little that says of the next if shocks are all there is.
    *((50, 1, 4, 4, 1.5), (40, 12, 1, 12, 1.5)),
)
HISTORY = 20


def until(dataset: Dataset, length: int) -> Dataset:
    """The first `length` values of each of some equally long series."""
    series = np.arange(len(dataset.ids))
    rows = (dataset.offsets[:-1, None] + np.arange(length)).ravel()
    return dataset.excerpt(series, rows, offsets_of(np.full(len(series), length)))


def as_panel(name: str, folder: Path) -> Path:
    """A file of a competition's series, given the same dates at their ends."""
    dataset = load_dataset(load_config(name, {}).datasets[0])
    length, frequency = COMPETITIONS[name]
    series = np.flatnonzero(dataset.lengths >= length)
    rows = dataset.offsets[series + 1, None] + np.arange(-length, 0)
    frame = {
        "unique_id": dataset.ids[series].repeat(length),
        "ds": np.tile(pd.date_range("1980", periods=length, freq=frequency), len(series)),
        "y": dataset.values[rows.ravel()],
    }
    pd.DataFrame(frame).to_parquet(path := folder / f"{name}.parquet")
    return path


def fit_once(
    path: Path, folder: Path, sampling: Sampling, rng: np.random.Generator
) -> tuple[Ints, Backtest]:
    """Cuts in the last third of a panel, and a pool of its series fitted wherever they need it."""
    dataset = load_dataset(DatasetSpec(path.stem, path))
    pool = dataset.take(np.sort(rng.permutation(len(dataset.ids))[: sampling.pool]))
    horizon = pool.calendar.horizon
    last = int(pool.lengths[0]) - horizon
    cuts = rng.permutation(np.arange(2 * last // 3, last + 1))[:CUTS]
    trained = set(cuts)
    for cut in cuts:
        folds = make_folds(
            until(pool.take(np.arange(len(pool.ids))[: sampling.size]), cut), SplitSpec()
        )
        trained |= set(folds.end - folds.start)
    cutoffs = pool.calendar.labels(pool.times[np.array(sorted(trained)) - 1])
    config = {
        "datasets": [{"name": path.stem, "path": str(path), "series": list(pool.ids)}],
        "split": {"horizon": horizon, "cutoffs": cutoffs, "min_train": 3},
    }
    out = folder / path.stem
    run = bench.load(out) if out.exists() else bench.run(config, out=out, report=False, quiet=True)
    return cuts, run.stored.backtest(path.stem)


def sampled(
    pool: Backtest, fits: dict[str, Forecasts], series: Ints, dataset: Dataset, folds: Folds
) -> Backtest:
    """The backtest of `dataset`, which holds these of the pool's series, from the pool's fits."""
    trained = np.unique(pool.folds.end - pool.folds.start)
    rows = series[folds.series] * len(trained) + np.searchsorted(trained, folds.end - folds.start)
    block = {
        model: replace(
            own := each[rows],
            fold=np.arange(len(folds)),
            point=own.point[:, : folds.horizon],
            quantiles=own.quantiles[..., : folds.horizon],
        )
        for model, each in fits.items()
    }
    return Backtest(dataset, folds, pool.models, (), (), pool.status[rows], lambda: iter([block]))


def real_trials(
    path: Path, folder: Path, sampling: Sampling, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    """For each sample and roster, the counts of `checked`."""
    cuts, pool = fit_once(path, folder, sampling, rng)
    blocks, count = list(pool.blocks()), len(pool.dataset.ids)
    fits = {model: Forecasts.joined([block[model] for block in blocks]) for model in pool.models}
    for cut in np.repeat(cuts, sampling.samples):
        series = np.sort(rng.choice(count, sampling.size or count, replace=False))
        whole = pool.dataset.take(series)
        known = until(whole, int(cut))
        past = sampled(pool, fits, series, known, make_folds(known, SplitSpec()))
        start, each = whole.offsets[:-1], np.arange(len(series))
        unseen = Folds(each, start, start + cut, past.folds.horizon, origin=0 * each)
        later = sampled(pool, fits, series, whole, unseen)
        for roster, models in (("default", pool.models), ("classic", CLASSIC_MODELS)):
            ranked = [name for name in pool.models if name in {*models} - {*set_aside(past)}]
            yield {"panel": path.stem, "roster": roster, **checked(past, later, ranked)}


def checked(past: Backtest, later: Backtest, models: list[str]) -> dict[str, Any]:
    """The verdict's calls, those that hold later, the much worse models, and those called."""
    metric = default_ranking(past.dataset, past.folds).metric
    baseline = models.index("seasonal_naive") if "seasonal_naive" in models else None
    judgement = judge(score(past, [metric], models)[metric.name], baseline)
    losses = score(later, [metric], models)[metric.name].overall
    ratio = losses / losses[judgement.order[0]]
    called, worse = ~judgement.tied, ratio > MUCH_WORSE
    one_period = judgement.evidence and judgement.evidence.one_period
    return {
        "verdict": "one period" if one_period else "lasting",
        "calls": called.sum(),
        "held": (called & (ratio > 1)).sum(),
        "worse": worse.sum(),
        "found": (called & worse).sum(),
    }


def report_on(paths: list[Path], folder: Path, sampling: Sampling, seeds: Sequence[int]) -> None:
    rows, what = [], f"samples of {sampling.size}" if sampling.size else "whole panels"
    for seed, (index, path) in product(seeds, enumerate(paths)):
        rng = np.random.default_rng([seed, index])
        trials = real_trials(path, folder / what / str(seed), sampling, rng)
        rows += [{"seed": f"seed {seed}", "all": "all", **row} for row in trials]
    for roster, own in pd.DataFrame(rows).groupby("roster", sort=False):
        print(f"\nOn {what}, with the {roster} roster")
        print("                 calls that hold   much worse models that are called")
        for key in ("panel", "verdict", "seed", "all"):
            counts = own.groupby(key, sort=False)[["calls", "held", "worse", "found"]].sum()
            for name, calls, held, worse, found in counts.itertuples():
                holding = f"{held / max(calls, 1):6.1%} of {calls:5,}"
                print(f"{name:15} {holding}   {found / worse:6.1%} of {worse:5,}", flush=True)


def equal_models(
    rng: np.random.Generator, models: int, design: tuple[int, int, int, int, float]
) -> Points:
    """Each error sums the innovations since its origin, so folds that overlap share some.

    A shock is an innovation of one model in all series at once.
    """
    series, origins, step, horizon, shock = design
    length = HISTORY + (origins - 1) * step + horizon
    values = 100 + 3 * rng.normal(size=series * length)
    offsets = np.arange(series + 1) * length
    ids, times = np.arange(series).astype(object), np.tile(np.arange(length), series)
    owner, origin = np.divmod(np.arange(series * origins), origins)
    end = offsets[owner] + HISTORY + origin * step
    folds = Folds(owner, offsets[owner], end, horizon, origin=origin)
    innovations = rng.normal(size=(series, length, models))
    innovations += shock * rng.normal(size=(length, models))
    errors = innovations.reshape(-1, models)[folds.test_rows].cumsum(axis=1).swapaxes(1, 2)
    forecast: Floats = values[folds.test_rows][:, None] + errors
    spread = (np.array(DECILES) - 0.5)[:, None] * 3 * np.sqrt(np.arange(1, horizon + 1))
    dataset = Dataset("", ids, offsets, values, times)
    return Points(dataset, folds, forecast, DECILES, forecast[:, :, None] + spread)


def simulate(trials: int) -> None:
    metrics = [builtin_metrics([80], DECILES)[name] for name in METRICS]
    print(f"Equal models that are told apart, in percent of {trials:,} trials")
    print("series origins step horizon shocks models   mean  worst metric")
    for design in DESIGNS:
        rng, sizes = np.random.default_rng(0), (2, 4, 8)
        separated = np.zeros((len(sizes), len(metrics)))
        for _ in range(trials):
            points = equal_models(rng, max(sizes), design)
            for column, scores in enumerate(score_points([points], metrics, points.folds).values()):
                for row, size in enumerate(sizes):
                    separated[row, column] += not judge(
                        scores.of_models(np.arange(size)), None
                    ).tied.all()
        for size, rates in zip(sizes, 100 * separated / trials, strict=True):
            settings = "{:6} {:7} {:4} {:7} {:6}".format(*design)
            worst = f"{rates.max():6.1f} {METRICS[rates.argmax()]}"
            print(f"{settings} {size:6} {rates.mean():6.1f} {worst}", flush=True)


def simulate_with_a_bad_model(trials: int) -> None:
    metric = builtin_metrics()["mase"]
    print("Seven equal models beside one with five times their errors, by mase: the percent of")
    print("trials in which any of the seven is called clearly worse, and the percent of the seven")
    for design in DESIGNS:
        rng, called = np.random.default_rng(0), []
        for _ in range(trials):
            points = equal_models(rng, 8, design)
            actual = points.dataset.values[points.folds.test_rows]
            points.forecast[:, -1] += 4 * (points.forecast[:, -1] - actual)
            scores = score_points([points], [metric], points.folds)[metric.name]
            called.append(~judge(scores, None).tied[:-1])
        rates = f"{100 * np.any(called, axis=1).mean():6.1f} {100 * np.mean(called):6.1f}"
        print("{:6} {:7} {:4} {:7} {:6}".format(*design), rates, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", type=Path, help=f"a folder with {', '.join(PANELS)} as Parquet")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the fits for the next time")
    parser.add_argument("--trials", type=int, default=1000, help="of each simulation; 0 for none")
    parser.add_argument(
        "--seeds",
        type=int,
        nargs="+",
        default=range(16, 21),
        help="each draws its own series and cuts; the rule was tuned on those up to 15",
    )
    options = parser.parse_args()
    if options.suite:
        with tempfile.TemporaryDirectory() as scratch:
            folder = options.keep or Path(scratch)
            folder.mkdir(exist_ok=True)
            panels = [options.suite / f"{name}.parquet" for name in PANELS]
            # Most panels have few dates to cut at, so further seeds would repeat the same verdicts.
            report_on(panels, folder, WHOLE, options.seeds[:1])
            report_on(panels, folder, SAMPLES, options.seeds)
            competitions = [as_panel(name, folder) for name in COMPETITIONS]
            report_on(competitions, folder, SAMPLES, options.seeds)
    if options.trials:
        simulate(options.trials)
        simulate_with_a_bad_model(options.trials)


if __name__ == "__main__":
    main()
