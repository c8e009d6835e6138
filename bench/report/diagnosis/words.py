"""Phrases and number formats that the page and the terminal share."""

from math import floor, isfinite, log10

from bench.diagnostics.check import Check
from bench.diagnostics.choice import Choice
from bench.diagnostics.estimate import Fit
from bench.diagnostics.power import Power
from bench.diagnostics.skipped import Skipped
from bench.diagnostics.workup import Workup
from bench.report.formats import DASH, number

DECOMPOSITIONS = {
    "stl": "STL",
    "additive": "Classical additive",
    "multiplicative": "Classical multiplicative",
}


def title(workup: Workup) -> str:
    series = workup.series
    return (
        series.dataset if series.id == series.dataset else f"{series.dataset}, series {series.id}"
    )


def findings(workup: Workup) -> list[str]:
    """What the page opens with."""
    found, power, choice, check = workup.identification, workup.power, workup.choice, workup.check
    lines = []
    if isinstance(choice, Choice):
        after = f", after {workup.transform}" if workup.transform else ""
        lines.append(f"Best model here: {choice.best.forecast.spec}{after}.")
    else:
        lines.append(choice.reason)
    seasonal = f" and D = {found.D}" if workup.series.task.season > 1 else ""
    lines.append(f"Suggested differences: d = {found.d}{seasonal}.")
    if isinstance(power, Power) and power.suggested and not workup.transform:
        lines.append(f"The swings grow with the level: try --transform {power.suggested}.")
    if isinstance(check, Check) and check.ljung_box.rejects is not None:
        verdict = "still hold a pattern" if check.ljung_box.rejects else "look like white noise"
        lines.append(f"The residuals {verdict} (Ljung-Box p {check.ljung_box.p_phrase}).")
    if isinstance(choice, Choice) and isinstance(check, Skipped):
        lines.append(check.reason)
    return lines


def statistics(workup: Workup) -> str:
    figures = (f"{name} {number(value)}" for name, value in workup.examination.statistics.items())
    return ", ".join(figures).capitalize() + "."


def in_use(workup: Workup) -> str:
    if workup.transform:
        return f"The steps below use the series after {workup.transform}."
    if isinstance(workup.power, Power) and workup.power.suggested:
        return (
            "The steps below use the series as it is. To follow the suggestion, run again with "
            f"`--transform {workup.power.suggested}`."
        )
    return "The steps below use the series as it is."


def symbols(workup: Workup) -> str:
    """What the letters in the equations stand for."""
    names = workup.series.task.regressor_names
    letters = [
        f"z is the series after {workup.transform}" if workup.transform else "y is the series",
        *(f"x{place} is '{name}'" for place, name in enumerate(names, 1)),
        "e is white noise",
        "B shifts back one period",
    ]
    if any(fit.family == "ETS" for fit in workup.fits):
        letters.append("f, l, b and s are the one-step forecast, level, slope and seasonal index")
    return f"In the equations, {'; '.join(letters)}."


def coefficient(value: float) -> str:
    return (
        f"{value:.4f}" if 0.001 <= abs(value) < 100 else number(value, 3 if abs(value) < 1 else 5)
    )


def criterion(value: float) -> str:
    return f"{value:.2f}" if isfinite(value) else DASH


def error(name: str, fit: Fit) -> str:
    """A training error. Those in the data's unit share their decimals, which suit the RMSE."""
    value, rmse, decimals = fit.errors[name], fit.errors["RMSE"], 3
    if name in ("ME", "RMSE", "MAE") and rmse > 0:
        decimals = max(4 - floor(log10(rmse)), 0)
    return f"{value:z,.{decimals}f}" if abs(value) < 1e9 and decimals <= 8 else number(value, 3)
