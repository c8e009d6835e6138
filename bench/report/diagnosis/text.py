"""A diagnosis as plain text that reads well at 80 columns."""

from collections.abc import Iterator

import pandas as pd

from bench.core.text import printable
from bench.diagnostics.analysis import Analysis
from bench.diagnostics.estimate import FittedModel
from bench.diagnostics.hypotheses import HypothesisTest
from bench.diagnostics.series import LEVELS
from bench.diagnostics.skipped import Skipped
from bench.report.diagnosis.wording import (
    DECOMPOSITIONS,
    coefficient,
    criterion,
    statistics,
    strengths,
    symbols,
    title,
    training_error,
    transform_in_use,
)
from bench.report.formats import number
from bench.report.terminal.layout import aligned, wrapped

FIRST_STEPS = 3
"""The summary shows this many steps of the forecast, and the last."""


def diagnosis_text(analysis: Analysis) -> str:
    steps = {
        "Examine": _examine,
        "Transform": _transform,
        "Decompose": _decompose,
        "Identify": _identify,
        "Estimate": _estimate,
        "Check": _check,
        "Forecast": _forecast,
    }
    opening = [f"Diagnosis of {title(analysis)}", *analysis.description.splitlines()]
    sections = ["\n".join(map(_paragraph, opening))]
    for place, (name, lines) in enumerate(steps.items(), 1):
        sections.append("\n".join([f"{place}. {name}", *lines(analysis)]))
    return "\n\n".join(sections)


def _paragraph(text: str) -> str:
    return wrapped(text.replace("\n", " "), hang="  ")


def _table(rows: list[dict[str, str]]) -> str:
    """A table whose first column names the rows, and whose others are aligned to the right."""
    table = pd.DataFrame(rows)
    widths = {name: max(len(name), *map(len, table[name])) for name in table.columns[1:]}
    for name, width in widths.items():
        table[name] = table[name].str.rjust(width)
    return aligned(table.rename(columns={n: n.rjust(width) for n, width in widths.items()}), keys=1)


def _examine(analysis: Analysis) -> Iterator[str]:
    yield _paragraph(statistics(analysis))
    yield _paragraph(" ".join(analysis.examination.conclusions))


def _transform(analysis: Analysis) -> Iterator[str]:
    if isinstance(advice := analysis.advice, Skipped):
        yield _paragraph(advice.reason)
    else:
        low, high = advice.likelihood_interval
        yield _paragraph(
            f"Box-Cox lambda: Guerrero {advice.guerrero_lambda:.4f}; "
            f"likelihood {advice.likelihood_lambda:.3f} (95%: {low:.2f} to {high:.2f})."
        )
        yield _paragraph(advice.conclusion)
    yield _paragraph(transform_in_use(analysis))


def _decompose(analysis: Analysis) -> Iterator[str]:
    tables: dict[tuple[str, ...], list[dict[str, str]]] = {}
    reasons = []
    for name, parts in analysis.decompositions.items():
        if isinstance(parts, Skipped):
            reasons.append(parts.reason)
        else:
            row = {"strength, 0 to 1": DECOMPOSITIONS[name]} | strengths(parts)
            tables.setdefault(tuple(row), []).append(row)
    yield from map(_table, tables.values())
    yield from map(_paragraph, dict.fromkeys(reasons))


def _identify(analysis: Analysis) -> Iterator[str]:
    found = analysis.identification
    yield "Before differencing:"
    yield from map(_test, found.tests.values())
    if found.d + found.D:
        yield f"After differencing (d = {found.d}, D = {found.D}):"
        yield from map(_test, found.differenced_tests.values())
    yield from map(_paragraph, found.difference_reasons + found.order_reasons)
    if found.suggested:
        labels = (orders.label(analysis.series.task.season) for orders in found.suggested)
        yield _paragraph(f"Suggested: {'; '.join(labels)}.")


def _test(test: HypothesisTest) -> str:
    if test.rejects is None:
        return wrapped(f"  {test.name}: {test.conclusion}", hang="    ")
    settings = "".join(
        f", {value} {unit}" for value, unit in ((test.lags, "lags"), (test.df, "df")) if value
    )
    figures = f"  {test.name}: {number(test.statistic, 5)}, p {test.p_phrase}{settings}"
    return figures + "\n" + wrapped(f"    {test.conclusion}", hang="    ")


def _estimate(analysis: Analysis) -> Iterator[str]:
    yield from (
        _paragraph(f"{name} was not fitted: {why}") for name, why in analysis.unfitted.items()
    )
    if isinstance(choice := analysis.choice, Skipped):
        return
    yield _paragraph(symbols(analysis))
    for fit in analysis.fits:
        yield from ("", *_model(fit))
    for group, fits in choice.groups.items():
        yield from ("", f"{group}:", _table([_criteria(fit, fit is choice.best) for fit in fits]))
    errors = [
        {"model": fit.entry.name} | {name: training_error(name, fit) for name in fit.errors}
        for fit in analysis.fits
    ]
    yield from ("", "Training errors, one step ahead, in the data's unit:", _table(errors), "")
    yield from map(_paragraph, choice.conclusions)
    if not isinstance(analysis.properties, Skipped):
        yield _paragraph(analysis.properties.conclusion)


def _model(fit: FittedModel) -> Iterator[str]:
    estimates = fit.estimates
    yield _paragraph(f"{fit.entry.name}: {fit.forecast.spec}")
    yield from (wrapped(f"  {line}", hang="      ") for line in fit.equations)
    terms = [
        f"{name} {coefficient(value)}"
        + (f" (s.e. {coefficient(estimates.se[name])})" if name in estimates.se else "")
        for name, value in estimates.coef.items()
    ]
    terms += [f"sigma2 {number(estimates.sigma2)}", f"RSS {number(fit.rss)}"]
    # No-break spaces keep each term on one line while the paragraph is wrapped.
    glued = ", ".join(term.replace("\n", " ").replace(" ", "\N{NO-BREAK SPACE}") for term in terms)
    yield wrapped(f"  {glued}", hang="  ").replace("\N{NO-BREAK SPACE}", " ")
    yield from (wrapped(f"  Note: {note}", hang="    ") for note in fit.forecast.notes)


def _criteria(fit: FittedModel, best: bool) -> dict[str, str]:
    return {
        "model": fit.entry.name + " (best)" * best,
        "loglik": criterion(fit.forecast.loglik),
        "AIC": criterion(fit.estimates.aic),
        "AICc": criterion(fit.forecast.aicc),
        "BIC": criterion(fit.estimates.bic),
        "Ljung-Box p": fit.ljung_box.p_text or "-",
    }


def _check(analysis: Analysis) -> Iterator[str]:
    if isinstance(check := analysis.check, Skipped):
        yield _paragraph(check.reason)
        return
    yield f"The best model's {check.correlogram.count:,} residuals:"
    yield from map(_test, (check.ljung_box, check.normality))


def _forecast(analysis: Analysis) -> Iterator[str]:
    task = analysis.series.task
    if isinstance(forecast := analysis.forecast, Skipped):
        yield _paragraph(forecast.reason)
    else:
        times, rows = task.calendar.labels(forecast.times), []
        for step in sorted({*range(min(FIRST_STEPS, len(times))), len(times) - 1}):
            row = {
                "time": times[step],
                "step": str(step + 1),
                "forecast": number(forecast.median[step], 5),
            }
            for level, lower, upper in zip(LEVELS, forecast.lower, forecast.upper, strict=True):
                row |= {
                    f"lo_{level:g}": number(lower[step], 5),
                    f"hi_{level:g}": number(upper[step], 5),
                }
            rows.append(row)
        yield _table(rows)
    if analysis.roster:
        yield from (
            "",
            "To backtest these models, paste into a config:",
            printable(analysis.roster),
        )
