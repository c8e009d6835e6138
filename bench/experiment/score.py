"""`Run.score` and `forebench show`: a finished run's leaderboards, as stored or cut another way."""

from collections.abc import Sequence
from typing import Any

from bench.core.contract import all_quantiles
from bench.core.errors import InputError, Location
from bench.core.forecasts import Backtest
from bench.core.specs import Config, MetricSpec
from bench.core.text import listed
from bench.runs.store import StoredRun
from bench.scoring.cuts import Cut, ScoredCut, score_cut
from bench.scoring.groups import has_grouping
from bench.scoring.measures import Metric
from bench.scoring.metrics import builtin_named, resolve_metrics


def stored_leaderboards(run: StoredRun) -> ScoredCut:
    stored = run.manifest["findings"]
    findings: dict[tuple[str, ...], Any] = {(name,): stored[name] for name in stored if name}
    return ScoredCut(run.table("leaderboard"), ["dataset"], findings, run.table("overall"))


def rescore(run: StoredRun, config: Config | None, cut: Cut, asked: Sequence[Any]) -> ScoredCut:
    """The leaderboards of a cut, by the metrics `asked` for or else by the run's.

    `config` is the run's own, if it is still in memory.
    """
    backtests = [run.backtest(entry["name"]) for entry in run.manifest["datasets"]]
    names = (*cut.by, *cut.sum_to)
    suitable = [each for each in backtests if all(has_grouping(each.dataset, n) for n in names)]
    notes = []
    if suitable and len(suitable) < len(backtests):
        others = {each.dataset.name for each in backtests} - {e.dataset.name for e in suitable}
        notes.append(f"Left out, for want of {listed(names)}: {listed(sorted(others))}.")
    if asked:
        metrics, rankings = _metrics(run, config, asked), {}
        _check_scorable(metrics, backtests[0], cut)
    else:
        metrics = _metrics(run, config, _own_metrics(run, config, cut, notes))
        rankings = {name: found["metric"] for name, found in run.manifest["findings"].items()}
    baseline = run.manifest["baseline"]
    return score_cut(suitable or backtests, metrics, rankings, baseline, cut, notes)


def _own_metrics(run: StoredRun, config: Config | None, cut: Cut, notes: list[str]) -> list[str]:
    """Those of the run's metrics that suit the cut. A folder's plugins run only when named."""
    names, of_quantiles, plugins = [], [], []
    for name in run.manifest["metrics"]:
        if config is None and not builtin_named(name):
            plugins.append(name)
        elif cut.sum_to and _metrics(run, config, [name])[0].probabilities:
            of_quantiles.append(name)
        else:
            names.append(name)
    if of_quantiles:
        notes.append(f"Left out, since quantiles do not add up: {listed(of_quantiles)}.")
    if plugins:
        notes.append(
            f"Left out, since a plugin is run only if `metrics` names it: {listed(plugins)}."
        )
    if not names:
        raise InputError(f"Name the metrics to score, such as wape. {' '.join(notes)}")
    return names


def _metrics(run: StoredRun, config: Config | None, asked: Sequence[Any]) -> list[Metric]:
    """The name of one of the run's own plugins stands for that plugin."""
    stored, specs = run.manifest["metrics"], []
    for each in asked:
        if isinstance(each, str) and each in stored and not builtin_named(each):
            from bench.experiment.stored_roster import StoredRoster

            specs.append(StoredRoster(run, config, print).metric_spec(stored.index(each)))
        else:
            specs.append(MetricSpec(each, where=Location(path=("metrics",))))
    levels, quantiles = run.manifest["levels"], run.manifest["config"].get("quantiles", ())
    return list(resolve_metrics(specs, levels, quantiles)[: len(specs)])


def _check_scorable(metrics: Sequence[Metric], backtest: Backtest, cut: Cut) -> None:
    for metric in metrics:
        if metric.probabilities and cut.sum_to:
            raise InputError(
                f"'{metric.name}' scores quantiles, and those of a sum are not the sums of its "
                "parts'. Remove it, or `sum_to`."
            )
        if not set(metric.probabilities) <= set(all_quantiles(backtest.levels, backtest.quantiles)):
            raise InputError(
                f"'{metric.name}' scores quantiles that this run did not forecast. Add it to the "
                "config's `metrics`, or set `quantiles`, and run again."
            )
