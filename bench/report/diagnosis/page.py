"""A diagnosis as one offline page, diagnosis.html."""

import re

from markupsafe import Markup, escape

from bench.diagnostics.analysis import Analysis
from bench.diagnostics.estimate import TRAINING_ERRORS, ModelChoice
from bench.diagnostics.record import GENERATOR
from bench.diagnostics.skipped import Skipped
from bench.report.diagnosis import charts, wording
from bench.report.templating import render


def render_diagnosis(analysis: Analysis) -> str:
    """The page. Its template calls for each chart, so one that does not apply is never made."""
    choice = analysis.choice
    return render(
        "diagnosis.html",
        generator=GENERATOR,
        analysis=analysis,
        task=analysis.series.task,
        best=choice.best if isinstance(choice, ModelChoice) else None,
        errors=TRAINING_ERRORS,
        skipped=lambda step: isinstance(step, Skipped),
        typeset=_typeset,
        charts=charts,
        wording=wording,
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
        r"([yzeflbsF])\((t(?:-\d+)?)\)",
        lambda m: f"<i>{m[1]}</i><sub>{m[2].replace('-', '−')}</sub>",
        html,
    )
    return Markup(re.sub(r"\^(\d+)", r"<sup>\1</sup>", html).replace("B", "<i>B</i>"))
