"""A diagnosis as one offline page, diagnosis.html."""

import re
from typing import Any

from markupsafe import Markup, escape

from bench.diagnostics.analysis import Analysis
from bench.diagnostics.estimate import TRAINING_ERRORS, ModelChoice
from bench.diagnostics.record import GENERATOR
from bench.diagnostics.skipped import Skipped
from bench.report.diagnosis import drawing, model_figures, series_figures, wording
from bench.report.palette import shade
from bench.report.plot.figures import HALF, THIRD, house_style
from bench.report.templating import render


@house_style()
def render_diagnosis(analysis: Analysis) -> str:
    """The page. Its template calls for each figure, so one that does not apply is never drawn."""
    task, choice = analysis.series.task, analysis.choice
    best = choice.best if isinstance(choice, ModelChoice) else None
    context: dict[str, Any] = {
        "generator": GENERATOR,
        "analysis": analysis,
        "task": task,
        "best": best,
        "fan": [shade(drawing.ACCENT, share) for share in model_figures.INTERVAL_TINTS],
        "errors": TRAINING_ERRORS,
        "skipped": lambda step: isinstance(step, Skipped),
        "typeset": _typeset,
    }
    return render(
        "diagnosis.html",
        **context,
        drawing=drawing,
        series_figures=series_figures,
        model_figures=model_figures,
        wording=wording,
        HALF=HALF,
        THIRD=THIRD,
    )


def notebook_frame(html: str) -> str:
    """The page in a frame, which keeps its styles apart from the notebook's."""
    style = "width: 100%; height: 720px; border: 1px solid #e4e7eb; resize: vertical"
    return f'<iframe title="Diagnosis" style="{style}" srcdoc="{escape(html)}"></iframe>'


def _typeset(equation: str) -> Markup:
    """A plain-text equation as HTML, with italic symbols, subscripts and superscripts."""
    html = str(escape(equation)).replace(" - ", " − ")
    html = re.sub(r"(?<=[\d+−]) (?=[\w])", "&nbsp;", html)  # a line never breaks inside a term
    html = re.sub(r"x(\d+)\(t\)", r"<i>x</i><sub>\1,t</sub>", html)
    html = re.sub(
        r"([yzeflbs])\((t(?:-\d+)?)\)",
        lambda m: f"<i>{m[1]}</i><sub>{m[2].replace('-', '−')}</sub>",
        html,
    )
    return Markup(re.sub(r"\^(\d+)", r"<sup>\1</sup>", html).replace("B", "<i>B</i>"))
