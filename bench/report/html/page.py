"""report.html, from a run folder alone."""

from typing import Any

from markupsafe import Markup

from bench.report.formats import levels_text
from bench.report.html import audit, curves, score_charts
from bench.report.html.leaderboards import boards
from bench.report.html.methods import config_text, methods_paragraph, metric_glossary
from bench.report.html.overfit import overfit
from bench.report.html.view import View, leading, ranked_models, views
from bench.report.lookup import rows_of
from bench.report.messages import failure_groups, warning_groups
from bench.report.palette import model_styles
from bench.report.plot.figures import house_style
from bench.report.templating import render
from bench.runs.store import StoredRun
from bench.scoring.leaderboard import OVERALL

MOST_BYTES = 2_800_000
"""Charts stop being added short of this, so that the page can be mailed."""
MOST_MODELS = 40
ROWS_IN_ALL = 320
"""Models times datasets: past it, each dataset's charts keep to its leading models."""
FEW_DATASETS = 3


def render_report(run: StoredRun) -> str:
    manifest = run.manifest
    most_models = min(max(ROWS_IN_ALL // len(manifest["datasets"]), 6), MOST_MODELS)
    context = _summary(run) | {
        "overall": _overall_charts(run),
        "failures": failure_groups(run, ["dataset", "model", "kind"]),
        "warnings": warning_groups(run),
        "most_groups": audit.MOST_GROUPS,
        "methods": methods_paragraph(manifest),
        "config": config_text(manifest),
        "glossary": metric_glossary(manifest["metrics"]),
        "levels": levels_text(manifest["levels"]),
    }
    charts: dict[str, Markup] = {}
    room = MOST_BYTES - len(render("report.html", charts=charts, **context).encode())
    with house_style():
        for view in views(run, most_models):
            if view.ranked:
                section = render("dataset.html", **context | _dataset_charts(view))
                room -= len(section.encode())
                if room < 0:
                    break
                charts[view.name] = Markup(section)
    return render("report.html", charts=charts, **context)


def notebook_html(run: StoredRun) -> str:
    """The verdicts and leaderboards, with no script and no style that reaches beyond them."""
    return render("notebook.html", **_summary(run))


def _summary(run: StoredRun) -> dict[str, Any]:
    models = run.manifest["models"]
    return {
        "run": run.manifest,
        "boards": boards(run),
        "looks": model_styles(models),
        "classes": {model: f"m{index}" for index, model in enumerate(models)},
    }


def _overall_charts(run: StoredRun) -> dict[str, Any] | None:
    if len(run.manifest["datasets"]) < 2:
        return None
    leaderboard, findings = run.table("leaderboard"), run.manifest["findings"][OVERALL]
    everywhere = ranked_models(run.table("overall"))
    models = list(dict.fromkeys(everywhere + ranked_models(leaderboard)))
    models = leading(models, run.manifest["baseline"], MOST_MODELS)
    mean_ranks, critical = (
        rows_of(run.table("mean_ranks"), OVERALL),
        findings["critical_difference"],
    )
    # With too few datasets, not even first and last place would differ.
    telling = critical is not None and critical < len(everywhere) - 1
    return {
        "ranks": score_charts.rank_by_dataset(leaderboard, models) if models else None,
        "mean_ranks": score_charts.mean_ranks(mean_ranks, models, critical) if telling else None,
    }


def _dataset_charts(view: View) -> dict[str, Any]:
    few = len(view.run.manifest["datasets"]) <= FEW_DATASETS
    wide, small = curves.forecast_pictures(view, most_rivals=9 if few else 3)
    critical = view.findings["critical_difference"]
    return {
        "view": view,
        "bars": score_charts.metric_bars(view),
        "wide": wide,
        "small": small,
        "by_step": curves.error_by_step(view),
        "by_origin": score_charts.rank_by_origin(view),
        "spread": score_charts.spread(view),
        "mean_ranks": score_charts.mean_ranks(view.tables["mean_ranks"], view.shown, critical),
        "win_rates": score_charts.win_rates(view),
        "speed": curves.accuracy_against_time(view),
        "coverage": score_charts.coverage(view),
        "overfit": overfit(view),
        "forms": audit.chosen_forms(view),
    }
