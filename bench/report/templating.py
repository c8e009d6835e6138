"""Fills the templates in templates/. Every value that is not `Markup` is escaped."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from bench.core.text import plural
from bench.report.charts import Chart
from bench.report.formats import number, percent

COMPACT_JSON: dict[str, Any] = {"separators": (",", ":"), "allow_nan": False}
_NAME_OR_CODE = re.compile(r"(?<!\w)'.*?'(?!\w)|`([^`]+)`")


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent, plural=plural, prose=_prose)
    environment.globals["draw"] = _chart_element
    environment.policies["json.dumps_kwargs"] = COMPACT_JSON
    return environment


def _chart_element(chart: Chart) -> Markup:
    """The element in which chart.js draws the chart."""
    data = htmlsafe_json_dumps(chart.to_json(), **COMPACT_JSON)
    return Markup(f"<div class=\"chart\" data-chart='{data}'></div>")


def _prose(text: str) -> Markup:
    """One of our messages, with `this` set as code. A user's name, in 'quotes', stays as it is."""
    html, done = Markup(), 0
    for found in _NAME_OR_CODE.finditer(text):
        if found[1]:
            html += text[done : found.start()] + Markup("<code>{}</code>").format(found[1])
            done = found.end()
    return html + text[done:]
