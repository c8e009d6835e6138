"""Fills the templates in templates/. Every value that is not `Markup` is escaped."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bench.core.errors import plural
from bench.report.formats import number, percent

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
    return environment


def _prose(text: str) -> Markup:
    """One of our messages, with `this` set as code. A user's name, in 'quotes', stays as it is."""
    html, done = Markup(), 0
    for found in _NAME_OR_CODE.finditer(text):
        if found[1]:
            html += text[done : found.start()] + Markup("<code>{}</code>").format(found[1])
            done = found.end()
    return html + text[done:]
