"""report.html, and its opening part for a notebook, from a run folder alone."""

from typing import Any

from markupsafe import Markup

from bench.report.html import details, leaderboards
from bench.report.html.dataset import (
    DatasetResults,
    as_loss,
    dataset_results,
    leading,
    ranked_models,
)
from bench.report.html.glossary import Glossary
from bench.report.html.methods import config_text, methods_paragraph, plain_split
from bench.report.html.series import series_section, total_data
from bench.report.lookup import rows_of
from bench.report.messages import failure_groups, warning_groups
from bench.report.palette import model_styles
from bench.report.templating import render
from bench.runs.manifest import OVERALL
from bench.runs.store import StoredRun

MAX_BYTES = 4_700_000
"""The page takes no more series or sections past this, so that it can be mailed."""
MIN_SERIES_BYTES = 20_000
"""A dataset's section is left out if its series would have less room."""
MAX_MODELS = 40
MAX_MODEL_ROWS = 320
"""Models times datasets. Past it, what follows each leaderboard keeps to the best models."""


def render_report(run: StoredRun) -> str:
    manifest = run.manifest
    max_models = min(max(MAX_MODEL_ROWS // len(manifest["datasets"]), 6), MAX_MODELS)
    datasets = list(dataset_results(run, max_models))
    biases = {results.name: results.scores["bias"].overall for results in datasets}
    context = _shared_context(run, has_anchors=True) | {
        "outcomes": leaderboards.outcomes(run, biases),
        "palette": [
            (style.colour, style.on_dark) for style in model_styles(manifest["models"]).values()
        ],
        "failures": failure_groups(run, ["dataset", "model", "kind"]),
        "warnings": warning_groups(run),
        "methods": methods_paragraph(manifest),
        "plain_split": plain_split,
        "config": config_text(manifest),
        **_overall_tables(run),
    }
    # The datasets with the fewest values go first, and leave what they do not need to the others.
    free_bytes = MAX_BYTES - len(render("report.html", sections={}, **context).encode())
    datasets.sort(key=lambda results: len(results.backtest.dataset.values))
    sections: dict[str, Markup] = {}
    for done, results in enumerate(datasets):
        share = max(free_bytes // (len(datasets) - done), min(free_bytes, 5 * MIN_SERIES_BYTES))
        if section := _dataset_section(results, context, share):
            sections[results.name] = section
            free_bytes -= len(section.encode())
    return render("report.html", sections=sections, **context)


def notebook_html(run: StoredRun) -> str:
    """The verdicts and leaderboards, with no script and no style that reaches beyond them."""
    context = _shared_context(run, has_anchors=False)
    return render("notebook.html", outcomes=leaderboards.outcomes(run, {}), **context)


def _shared_context(run: StoredRun, has_anchors: bool) -> dict[str, Any]:
    manifest = run.manifest
    return {
        "run": manifest,
        "colours": {model: f"var(--m{index})" for index, model in enumerate(manifest["models"])},
        "glossary": Glossary(manifest["metrics"], has_anchors),
    }


def _overall_tables(run: StoredRun) -> dict[str, Any]:
    if OVERALL not in run.manifest["findings"]:
        return {}
    leaderboard = run.table("leaderboard")
    everywhere = ranked_models(run.table("overall"))
    models = list(dict.fromkeys(everywhere + ranked_models(leaderboard)))
    max_models = min(max(10 * MAX_MODEL_ROWS // len(run.manifest["datasets"]), 2), MAX_MODELS)
    models = leading(models, run.manifest["baseline"], max_models)
    critical = run.manifest["findings"][OVERALL]["critical_difference"]
    mean_ranks = None
    # With too few datasets, not even first and last place would differ.
    if critical is not None and critical < len(everywhere) - 1:
        ranks = leaderboard.pivot(index="dataset", columns="model", values="rank")[everywhere]
        table = rows_of(run.table("mean_ranks"), OVERALL)
        mean_ranks = details.mean_ranks(table, models, critical, ranks.to_numpy(float))
    return {
        "rank_by_dataset": leaderboards.rank_by_dataset(leaderboard, models) if models else None,
        "overall_ranks": mean_ranks,
    }


def _dataset_section(
    results: DatasetResults, context: dict[str, Any], free_bytes: int
) -> Markup | None:
    """All that follows a dataset's leaderboard, if it fits in `free_bytes` bytes."""
    colours, critical = context["colours"], results.findings["critical_difference"]
    if free_bytes < MIN_SERIES_BYTES:
        return None
    losses = as_loss(results.metric, results.by_series)
    context = context | {
        "results": results,
        "value_added": leaderboards.value_added(results),
        "total": total_data(results, colours, free_bytes // 5),
        "by_group": leaderboards.leaderboards_by_group(results),
        "by_step": details.error_by_step(results, colours),
        "by_origin": details.rank_by_origin(results),
        "mean_ranks": details.mean_ranks(
            results.tables["mean_ranks"], results.shown, critical, losses
        ),
        "head_to_head": details.head_to_head(results),
        "fits": details.fits_table(results),
    }
    free_bytes -= len(render("dataset.html", series=None, **context).encode())
    if free_bytes < MIN_SERIES_BYTES:
        return None
    series = series_section(results, colours, free_bytes - MIN_SERIES_BYTES // 2)
    return Markup(render("dataset.html", series=series, **context))
