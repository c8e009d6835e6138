"""The terms of the report in plain words, and the links from a page to their meanings."""

import re

from markupsafe import Markup

from bench.scoring.metrics import builtin_named

_TERMS = {
    "origin": "A point in the past from which the models forecast, knowing only the data up to it. "
    "Its last known time is the cutoff.",
    "fold": "One series at one origin: a forecast, and the actual values that it is scored on.",
    "horizon": "How many periods ahead each forecast reaches.",
    "step": "One period ahead. Step 3 of a monthly forecast is the third month after its cutoff.",
    "baseline": "The simple forecast that a model has to beat to be worth its trouble.",
    "skill": "The share of the baseline's error that a model saves. Below zero, it is worse.",
    "bootstrap interval": "How far the skill could move with other datasets like these, found by "
    "resampling them. It is rough with few datasets.",
    "failed": "The folds on which the model gave no forecast. The seasonal naive forecast, which "
    "repeats the last season, was scored in its place.",
    "win rate": "The share of its comparisons that a model won. A tie is half a win.",
    "mean rank": "A model's place on each series or dataset, averaged. 1 is the best possible.",
    "volume": "The sum of the actual values in the periods that were scored, without their signs "
    "and times any weight.",
    "share of error": "The series' part of the leading model's total absolute error, after any "
    "weight.",
    "best model": "The model with the best score on this series. One series is little evidence, so "
    "this is partly luck.",
    "ABC class": "Series by their volume up to their first cutoff. A is the largest, which make "
    "80% of it; B makes the next 15%, and C the rest.",
    "in sample": "On the values that the model was fitted to, which flatter it.",
}
_PLAINER_METRICS = {
    "mase": "Mean absolute scaled error: the average miss, divided by the average miss of "
    "repeating the last season in the training data",
    "wape": "Weighted absolute percentage error: all misses added up, as a percentage of all "
    "actual values added up",
    "msse": "Mean squared scaled error: the average squared miss, divided by that of repeating "
    "the last season in the training data. It suits sparse demand",
    "rel_mae": "Relative mean absolute error: each series' average miss, divided by that of "
    "repeating the last season, and averaged geometrically. Under 1 beats that simple forecast",
    "bias": "Forecasts less actual values, as a percentage of the actual values. Above zero, the "
    "forecasts are too high",
}


class Glossary:
    """Links terms to their meanings, and keeps those that the page has used."""

    def __init__(self, metrics: list[str], has_anchors: bool = True) -> None:
        """A fragment with no list of terms, as in a notebook, gets tooltips and no links."""
        names = [*metrics, *_PLAINER_METRICS]
        self._meanings = {name: _metric_meaning(name) for name in names} | _TERMS
        self._anchors = {term: f"term-{index}" for index, term in enumerate(self._meanings)}
        self._has_anchors = has_anchors
        self._used: set[str] = set()
        # "step" and "failed" are also everyday words, which a sentence need not mean as terms.
        words = sorted(self._meanings.keys() - {"step", "failed"}, key=len, reverse=True)
        self._pattern = re.compile(
            rf"`([^`]+)`|\b({'|'.join(map(re.escape, words))})s?\b", re.IGNORECASE
        )

    def link(self, term: str, text: str | None = None) -> Markup:
        """The term, or `text` in its place, as a link to its meaning."""
        if not self._has_anchors:
            return Markup('<span title="{}">{}</span>').format(self._meanings[term], text or term)
        return Markup('<a class="term" {}>{}</a>').format(self._target(term), text or term)

    def help(self, term: str) -> Markup:
        """A small link to stand beside a heading, since a click on the heading itself sorts."""
        if not self._has_anchors:
            return Markup()
        return Markup('<a class="help" {} aria-label="Meaning of {}"></a>').format(
            self._target(term), term
        )

    def linked(self, text: str) -> Markup:
        """A text with the first mention of each term as a link, and `this` set as code."""
        waiting = {term.lower(): term for term in self._meanings}
        html, done = Markup(), 0
        for found in self._pattern.finditer(text):
            if found[1]:
                marked = Markup("<code>{}</code>").format(found[1])
            elif term := waiting.pop(found[2].lower(), None):
                marked = self.link(term, found[0])
            else:
                continue
            html += text[done : found.start()] + marked
            done = found.end()
        return html + text[done:]

    def used(self) -> list[tuple[str, str, str]]:
        """The anchor, name and meaning of each term that has been linked, in alphabetical order."""
        terms = sorted(self._used, key=str.lower)
        return [(self._anchors[term], term, self._meanings[term]) for term in terms]

    def _target(self, term: str) -> Markup:
        self._used.add(term)
        return Markup('href="#{}" title="{}"').format(self._anchors[term], self._meanings[term])


def _metric_meaning(name: str) -> str:
    metric = builtin_named(name)
    if metric is None:
        return "A plugin's metric. Lower is better."
    best = "Lower is better" if metric.target is None else f"Nearest to {metric.target:g} is best"
    return f"{_PLAINER_METRICS.get(name, metric.description)}. {best}."
