"""A diagnosis as plain text that reads well at 80 columns."""

from collections.abc import Iterator

import pandas as pd

from bench.core.text import printable
from bench.diagnostics.estimate import Fit
from bench.diagnostics.hypotheses import Test
from bench.diagnostics.series import LEVELS
from bench.diagnostics.skipped import Skipped
from bench.diagnostics.workup import Workup
from bench.report.diagnosis.words import (
    DECOMPOSITIONS,
    coefficient,
    criterion,
    error,
    in_use,
    statistics,
    symbols,
    title,
)
from bench.report.formats import number
from bench.report.terminal.layout import aligned, wrapped

FIRST_STEPS = 3


def diagnosis_text(workup: Workup) -> str:
    steps = {
        "Examine": _examine,
        "Transform": _transform,
        "Decompose": _decompose,
        "Identify": _identify,
        "Estimate": _estimate,
        "Check": _check,
        "Forecast": _forecast,
    }
    opening = [f"Diagnosis of {title(workup)}", *workup.description.splitlines()]
    sections = ["\n".join(map(_prose, opening))]
    for place, (name, lines) in enumerate(steps.items(), 1):
        sections.append("\n".join([f"{place}. {name}", *lines(workup)]))
    return "\n\n".join(sections)


def _prose(text: str) -> str:
    return wrapped(text.replace("\n", " "), hang="  ")


def _table(rows: list[dict[str, str]]) -> str:
    """The first column is the rows' names, and the others are figures, set to the right."""
    table = pd.DataFrame(rows)
    widths = {name: max(len(name), *map(len, table[name])) for name in table.columns[1:]}
    for name, width in widths.items():
        table[name] = table[name].str.rjust(width)
    return aligned(table.rename(columns={n: n.rjust(width) for n, width in widths.items()}), keys=1)


def _examine(workup: Workup) -> Iterator[str]:
    yield _prose(statistics(workup))
    yield _prose(" ".join(workup.examination.readings))


def _transform(workup: Workup) -> Iterator[str]:
    if isinstance(power := workup.power, Skipped):
        yield _prose(power.reason)
    else:
        low, high = power.interval
        yield _prose(
            f"Box-Cox lambda: Guerrero {power.guerrero:.4f}; likelihood {power.likelihood:.3f} "
            f"(95%: {low:.2f} to {high:.2f})."
        )
        yield _prose(power.reading)
    yield _prose(in_use(workup))


def _decompose(workup: Workup) -> Iterator[str]:
    rows, reasons = [], []
    for name, parts in workup.decompositions.items():
        if isinstance(parts, Skipped):
            reasons.append(parts.reason)
        else:
            trend, season = f"{parts.trend_strength:.3f}", f"{parts.seasonal_strength:.3f}"
            rows.append(
                {"strength, 0 to 1": DECOMPOSITIONS[name], "trend": trend, "season": season}
            )
    yield from [_table(rows)] if rows else []
    yield from map(_prose, dict.fromkeys(reasons))


def _identify(workup: Workup) -> Iterator[str]:
    found = workup.identification
    yield "Before differencing:"
    yield from map(_test, found.tests.values())
    if found.d + found.D:
        yield f"After differencing (d = {found.d}, D = {found.D}):"
        yield from map(_test, found.differenced_tests.values())
    yield from map(_prose, found.reasons + found.readings)
    if found.suggested:
        labels = (orders.label(workup.series.task.season) for orders in found.suggested)
        yield _prose(f"Suggested: {'; '.join(labels)}.")


def _test(test: Test) -> str:
    if test.rejects is None:
        return wrapped(f"  {test.name}: {test.reading}", hang="    ")
    settings = "".join(
        f", {value} {unit}" for value, unit in ((test.lags, "lags"), (test.df, "df")) if value
    )
    figures = f"  {test.name}: {number(test.statistic, 5)}, p {test.p_phrase}{settings}"
    return figures + "\n" + wrapped(f"    {test.reading}", hang="    ")


def _estimate(workup: Workup) -> Iterator[str]:
    yield from (_prose(f"{name} was not fitted: {why}") for name, why in workup.unfitted.items())
    if isinstance(choice := workup.choice, Skipped):
        return
    yield _prose(symbols(workup))
    for fit in workup.fits:
        yield from ("", *_model(fit))
    for family, fits in choice.families.items():
        yield from ("", f"{family}:", _table([_criteria(fit, fit is choice.best) for fit in fits]))
    errors = [
        {"model": fit.entry.name} | {name: error(name, fit) for name in fit.errors}
        for fit in workup.fits
    ]
    yield from ("", "Training errors, one step ahead, in the data's unit:", _table(errors), "")
    yield from map(_prose, choice.readings)
    if not isinstance(workup.theory, Skipped):
        yield _prose(workup.theory.reading)


def _model(fit: Fit) -> Iterator[str]:
    estimates = fit.estimates
    yield _prose(f"{fit.entry.name}: {fit.forecast.spec}")
    yield from (wrapped(f"  {line}", hang="      ") for line in fit.equation)
    terms = [
        f"{name} {coefficient(value)}"
        + (f" (s.e. {coefficient(estimates.se[name])})" if name in estimates.se else "")
        for name, value in estimates.coef.items()
    ]
    terms += [f"sigma2 {number(estimates.sigma2)}", f"RSS {number(fit.rss)}"]
    glued = ", ".join(term.replace("\n", " ").replace(" ", "\N{NO-BREAK SPACE}") for term in terms)
    yield wrapped(f"  {glued}", hang="  ").replace("\N{NO-BREAK SPACE}", " ")
    yield from (wrapped(f"  Note: {note}", hang="    ") for note in fit.forecast.notes)


def _criteria(fit: Fit, best: bool) -> dict[str, str]:
    return {
        "model": fit.entry.name + " (best)" * best,
        "loglik": criterion(fit.forecast.loglik),
        "AIC": criterion(fit.estimates.aic),
        "AICc": criterion(fit.forecast.aicc),
        "BIC": criterion(fit.estimates.bic),
        "Ljung-Box p": fit.ljung_box.p_text or "-",
    }


def _check(workup: Workup) -> Iterator[str]:
    if isinstance(check := workup.check, Skipped):
        yield _prose(check.reason)
        return
    yield f"The best model's {check.correlogram.count:,} residuals:"
    yield from map(_test, (check.ljung_box, check.normality))


def _forecast(workup: Workup) -> Iterator[str]:
    task = workup.series.task
    if isinstance(outlook := workup.outlook, Skipped):
        yield _prose(outlook.reason)
    else:
        times, rows = task.calendar.labels(task.future_times), []
        for step in sorted({*range(min(FIRST_STEPS, task.horizon)), task.horizon - 1}):
            row = {
                "time": times[step],
                "step": str(step + 1),
                "forecast": number(outlook.forecast[step], 5),
            }
            for level, lower, upper in zip(LEVELS, outlook.lower, outlook.upper, strict=True):
                row |= {
                    f"lo_{level:g}": number(lower[step], 5),
                    f"hi_{level:g}": number(upper[step], 5),
                }
            rows.append(row)
        yield _table(rows)
    if workup.roster:
        yield from ("", "To backtest these models, paste into a config:", printable(workup.roster))
