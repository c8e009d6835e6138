"""diagnosis.html."""

import re
from typing import Any

from markupsafe import Markup, escape

from bench.diagnostics.choice import Choice
from bench.diagnostics.estimate import ERRORS
from bench.diagnostics.record import GENERATOR
from bench.diagnostics.skipped import Skipped
from bench.diagnostics.workup import Workup
from bench.report.diagnosis import marks, model_figures, series_figures, words
from bench.report.figures import HALF, THIRD, house_style
from bench.report.palette import shade
from bench.report.templating import render


@house_style()
def render_diagnosis(workup: Workup) -> str:
    """The template draws each figure where it stands, so one that does not apply costs nothing."""
    task, choice = workup.series.task, workup.choice
    best = choice.best if isinstance(choice, Choice) else None
    context: dict[str, Any] = {
        "generator": GENERATOR,
        "w": workup,
        "task": task,
        "best": best,
        "fan": [shade(marks.ACCENT, share) for share in model_figures.FAN_LIGHTENING],
        "errors": ERRORS,
        "skipped": lambda step: isinstance(step, Skipped),
        "prose": _prose,
        "typeset": _typeset,
    }
    drawing = {"marks": marks, "draw": series_figures, "model": model_figures, "words": words}
    return render("diagnosis.html", **context, **drawing, HALF=HALF, THIRD=THIRD)


def notebook_frame(html: str) -> str:
    """A frame keeps the page's styles and the notebook's apart."""
    style = "width: 100%; height: 720px; border: 1px solid #e4e7eb; resize: vertical"
    return f'<iframe title="Diagnosis" style="{style}" srcdoc="{escape(html)}"></iframe>'


def _prose(text: str) -> Markup:
    """One of our own sentences, with `this` as code. Not for text that holds users' names."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _typeset(equation: str) -> Markup:
    html = str(escape(equation)).replace(" - ", " − ")
    html = re.sub(r"(?<=[\d+−]) (?=[\w])", "&nbsp;", html)  # a line never breaks inside a term
    html = re.sub(r"x(\d+)\(t\)", r"<i>x</i><sub>\1,t</sub>", html)
    html = re.sub(
        r"([yzeflbs])\((t(?:-\d+)?)\)",
        lambda m: f"<i>{m[1]}</i><sub>{m[2].replace('-', '−')}</sub>",
        html,
    )
    return Markup(re.sub(r"\^(\d+)", r"<sup>\1</sup>", html).replace("B", "<i>B</i>"))
