"""A run from end to end: config -> data -> folds -> forecasts -> scores -> run folder."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from bench.config.plain import plain_config
from bench.core.files import HISTORY
from bench.core.forecasts import Backtest, Forecasts
from bench.core.redaction import Redaction
from bench.core.specs import Config
from bench.core.text import listed, plural
from bench.experiment.fit_log import FitLog, failures_table
from bench.experiment.imported import with_imported
from bench.experiment.load import Run
from bench.experiment.manifest import build_manifest
from bench.experiment.plan import Plan, make_plan, opening_lines
from bench.experiment.selection import choose_in_backtest
from bench.experiment.stored_roster import remember_folders
from bench.models.auto import TrainingWindows
from bench.models.combinations import with_combinations
from bench.runner.driver import Settings, Workload, fit_models
from bench.runs.csv import save_csv
from bench.runs.folder import REPORT, TABLES, keep_report, run_folder, write_manifest
from bench.runs.manifest import Manifest
from bench.runs.store import ParquetSource, StoredRun, read_back
from bench.runs.writer import RunWriter
from bench.scoring.leaderboard import score_run

WORTH_CACHING_SECONDS = 2.0
"""A plugin whose fits take this long in all would gain from the cache."""


def run_config(
    config: Config, settings: Settings, folder: Path, report: bool, force: bool, started: float
) -> Run:
    """Backtest a config, and write its run folder.

    `started` is the `perf_counter` at which the command began.
    """
    say = settings.say
    plan = make_plan(config)
    config, settings = plan.config, replace(settings, quantiles=plan.config.quantiles)
    for line in opening_lines(plan):
        say(line)
    redaction = Redaction(plain_config(config), config.models[0].base)
    reading = perf_counter() - started
    had_report = (folder / REPORT).exists()
    with run_folder(folder).staged(force) as stage:
        manifest, backtests = _fit_and_score(plan, settings, redaction, stage, folder)
        manifest["timings"] = {"reading": round(reading, 3), **manifest["timings"]}
        write_manifest(stage, manifest)  # The report is made from the staged run.
        if report:
            from bench.report.html.page import render_report

            page = render_report(StoredRun(stage, backtests))
            (stage / REPORT).write_text(page, encoding="utf-8", errors="replace")
        else:
            keep_report(folder, stage)
        write_manifest(stage, manifest)  # Now it lists the report too.
        remember_folders(manifest, config, redaction)
    if had_report and not (folder / REPORT).exists():
        say(f"The earlier {REPORT} has moved to {folder / HISTORY} with the results that it shows.")
    counts = manifest["counts"]
    say(
        f"{plural(counts['fits'], 'fit')} in {perf_counter() - started:.1f} s: "
        f"{counts['reused']:,} reused from the cache, {counts['failed']:,} failed. "
        f"Results are in {folder}"
    )
    return Run(folder, plan.config)


def _fit_and_score(
    plan: Plan, settings: Settings, redaction: Redaction, stage: Path, folder: Path
) -> tuple[Manifest, list[Backtest]]:
    """Write every table to `stage`, which will become `folder`."""
    started, config = perf_counter(), plan.config
    datasets = [dataset for dataset, _ in plan.splits]
    with closing(RunWriter(stage, datasets, config.levels, config.quantiles)) as writer:
        logs = _fit(plan, settings, writer, redaction)
    _suggest_caching(plan, logs, settings)
    fitted = perf_counter()

    backtests = [
        read_back(
            lambda file: ParquetSource(stage / f"{file}.parquet"),
            writer.rows[log.dataset.name],
            dataset=log.dataset,
            folds=log.folds,
            models=plan.roster,
            levels=config.levels,
            quantiles=config.quantiles,
            status=log.status,
            reasons=log.reasons,
        )
        for log in logs
    ]
    scored = score_run(backtests, plan.metrics, config.baseline, plan.rankings)
    manifest = build_manifest(plan, logs, writer.rows, scored.findings, redaction, folder)
    manifest["files"].update(writer.files)
    for name, table in (scored.tables | {"failures": failures_table(logs)}).items():
        if name in TABLES:
            save_csv(table, stage / f"{name}.csv")
            manifest["files"][f"{name}.csv"] = {"rows": len(table)}
    manifest["leaderboard"] = (stage / "leaderboard.csv").read_bytes().decode().split("\n")[:-1]
    timings = {"fitting": fitted - started, "scoring": perf_counter() - fitted}
    manifest["timings"] = {phase: round(seconds, 3) for phase, seconds in timings.items()}
    return manifest, backtests


def _fit(plan: Plan, settings: Settings, writer: RunWriter, redaction: Redaction) -> list[FitLog]:
    logs = [FitLog(dataset, folds, plan.roster) for dataset, folds in plan.splits]
    workloads = [Workload(dataset, folds, plan.models) for dataset, folds in plan.splits]
    select_by = [plan.select_metric(*split) for split in plan.splits]
    with closing(fit_models(workloads, settings)) as blocks:
        fitted = blocks if plan.models else None
        for index, block in with_imported(
            fitted, plan.imported, plan.splits, settings.probabilities
        ):
            dataset, folds = plan.splits[index]
            if dataset.name not in writer.rows:
                writer.write_data(dataset, folds)
            block = {name: _redacted(each, redaction.text) for name, each in block.items()}
            choose = partial(choose_in_backtest, dataset, folds, select_by[index])
            own = folds[next(iter(block.values())).fold]
            windows = TrainingWindows(dataset, own.start, own.end)
            block = with_combinations(block, plan.combinations, choose, windows)
            block = {name: block[name] for name in plan.roster}
            writer.write_block(dataset, folds, block)
            logs[index].add(block)
    return logs


def _redacted(forecasts: Forecasts, clean: Callable[[str], str]) -> Forecasts:
    """A model's messages and forms may quote a path or a key."""
    for field in ("message", "spec"):
        texts = getattr(forecasts, field).tolist()
        cleaned = {text: clean(text) for text in set(texts)}
        if any(text != cleaned[text] for text in cleaned):
            column = np.array([cleaned[text] for text in texts], object)
            forecasts = replace(forecasts, **{field: column})  # type: ignore[arg-type]
    return forecasts


def _suggest_caching(plan: Plan, logs: Sequence[FitLog], settings: Settings) -> None:
    uncached = [model.name for model in plan.models if model.suggest_cache]
    slow = [
        name for name in uncached if sum(log.seconds[name] for log in logs) >= WORTH_CACHING_SECONDS
    ]
    if slow and settings.cache_dir:
        settings.say(
            f"Your own code is fitted anew in every run, which is slow for {listed(slow)}. If a "
            "model's forecasts depend on its code and its input alone, add `cache: true` to its "
            "entry."
        )
