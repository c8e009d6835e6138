"""A run from end to end: config -> data -> folds -> forecasts -> scores -> run folder."""

from contextlib import closing
from pathlib import Path
from time import perf_counter
from typing import Any

from bench.core.errors import plural
from bench.core.specs import Config
from bench.experiment.bridge import Job, Settings, run_jobs
from bench.experiment.load import Run
from bench.experiment.manifest import build_manifest
from bench.experiment.plan import Plan, make_plan, opening_lines
from bench.experiment.tally import Tally, failures_table
from bench.runs.csv import save_csv
from bench.runs.folder import TABLES, staged, write_manifest
from bench.runs.store import StoredRun, stored_backtest
from bench.runs.writer import RunWriter
from bench.scoring.bridge import keyed
from bench.scoring.combine import combine
from bench.scoring.leaderboard import score_run


def run_config(
    config: Config, settings: Settings, folder: Path, report: bool, started: float
) -> Run:
    say = settings.say
    plan = make_plan(config)
    for line in opening_lines(plan):
        say(line)
    with staged(folder) as stage:
        manifest = _write_run(plan, settings, stage, folder, report, perf_counter() - started)
    counts = manifest["counts"]
    say(
        f"{plural(counts['fits'], 'fit')} in {perf_counter() - started:.1f} s: "
        f"{counts['reused']:,} reused from the cache, {counts['failed']:,} failed. "
        f"Results are in {folder}"
    )
    return Run(folder, plan.config)


def _write_run(
    plan: Plan, settings: Settings, stage: Path, folder: Path, report: bool, reading: float
) -> dict[str, Any]:
    started, levels = perf_counter(), plan.config.levels
    datasets = [dataset for dataset, _ in plan.splits]
    with closing(RunWriter(stage, datasets, plan.roster, levels)) as writer:
        tallies = _fit(plan, settings, writer)
    fitted = perf_counter()

    backtests = {}
    for tally in tallies:
        first_row, _ = writer.rows[tally.dataset.name]["forecasts"]
        backtests[tally.dataset.name] = stored_backtest(
            stage,
            first_row,
            tally.dataset,
            tally.folds,
            plan.roster,
            levels,
            tally.status,
            tally.reasons,
        )
    scored = score_run(list(map(keyed, backtests.values())), plan.metrics, plan.config.baseline)
    tables = scored.tables | {"failures": failures_table(tallies)}
    for name in TABLES:
        if name in tables:
            save_csv(tables[name], stage / f"{name}.csv")

    timings = {"reading": reading, "fitting": fitted - started, "scoring": perf_counter() - fitted}
    manifest = build_manifest(plan, tallies, writer.rows, scored.findings, timings, folder)
    write_manifest(stage, manifest, report)
    if report:
        from bench.report.html.page import render_report

        page = render_report(StoredRun(stage, backtests))
        (stage / "report.html").write_text(page, encoding="utf-8")
    return manifest


def _fit(plan: Plan, settings: Settings, writer: RunWriter) -> list[Tally]:
    tallies = [Tally(dataset, folds, plan.roster) for dataset, folds in plan.splits]
    jobs = [Job(dataset, folds, plan.models) for dataset, folds in plan.splits]
    fitted = [model.name for model in plan.models]
    with closing(run_jobs(jobs, settings)) as results:
        for index, block, fits in results:
            dataset, folds = plan.splits[index]
            if block.span.start == 0:
                writer.write_data(dataset, folds)
            if plan.combinations:
                block, fits = combine(
                    dataset,
                    folds,
                    block,
                    fits,
                    fitted,
                    plan.roster,
                    plan.combinations,
                    plan.metrics[0],
                    plan.config.levels,
                )
            writer.write_block(dataset, folds, block, fits)
            tallies[index].add(block, fits)
    return tallies
