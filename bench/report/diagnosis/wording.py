"""Phrases and number formats that the page and the terminal share."""

from math import floor, isfinite, log10

from bench.diagnostics.analysis import Analysis
from bench.diagnostics.check import ResidualCheck
from bench.diagnostics.decompose import Decomposition
from bench.diagnostics.estimate import FittedModel, ModelChoice
from bench.diagnostics.skipped import Skipped
from bench.diagnostics.transform import TransformAdvice
from bench.report.formats import DASH, number

DECOMPOSITIONS = {
    "mstl": "MSTL",
    "stl": "STL",
    "additive": "Classical additive",
    "multiplicative": "Classical multiplicative",
}


def title(analysis: Analysis) -> str:
    series = analysis.series
    return (
        series.dataset if series.id == series.dataset else f"{series.dataset}, series {series.id}"
    )


def findings(analysis: Analysis) -> list[str]:
    """The few sentences that sum up the diagnosis at the top of the page."""
    found, advice, choice, check = (
        analysis.identification,
        analysis.advice,
        analysis.choice,
        analysis.check,
    )
    lines = []
    if isinstance(choice, ModelChoice):
        after = f", after {analysis.transform}" if analysis.transform else ""
        lines.append(f"Best model here: {choice.best.forecast.spec}{after}.")
    else:
        lines.append(choice.reason)
    seasonal = f" and D = {found.D}" if analysis.series.task.season > 1 else ""
    lines.append(f"Suggested differences: d = {found.d}{seasonal}.")
    if isinstance(advice, TransformAdvice) and advice.suggested and not analysis.transform:
        lines.append(f"The swings grow with the level: try `--transform {advice.suggested}`.")
    if isinstance(check, ResidualCheck) and check.ljung_box.rejects is not None:
        verdict = "still hold a pattern" if check.ljung_box.rejects else "look like white noise"
        lines.append(f"The residuals {verdict} (Ljung-Box p {check.ljung_box.p_phrase}).")
    if isinstance(choice, ModelChoice) and isinstance(check, Skipped):
        lines.append(check.reason)
    return lines


def statistics(analysis: Analysis) -> str:
    figures = (f"{name} {number(value)}" for name, value in analysis.examination.statistics.items())
    return ", ".join(figures).capitalize() + "."


def strengths(parts: Decomposition) -> dict[str, str]:
    """The strength of each component of a decomposition, by the component's name."""
    several = len(parts.seasonal) > 1
    return {"trend": f"{parts.trend_strength:.3f}"} | {
        f"season of {season}" if several else "season": f"{strength:.3f}"
        for season, strength in parts.seasonal_strengths.items()
    }


def transform_in_use(analysis: Analysis) -> str:
    if analysis.transform:
        return f"The steps below use the series after {analysis.transform}."
    if isinstance(analysis.advice, TransformAdvice) and analysis.advice.suggested:
        return (
            "The steps below use the series as it is. To follow the suggestion, run again with "
            f"`--transform {analysis.advice.suggested}`."
        )
    return "The steps below use the series as it is."


def symbols(analysis: Analysis) -> str:
    """What the letters in the equations stand for."""
    names = analysis.series.task.regressor_names
    letters = [
        f"z is the series after {analysis.transform}" if analysis.transform else "y is the series",
        *(f"x{place} is '{name}'" for place, name in enumerate(names, 1)),
        "e is white noise",
        "B shifts back one period",
    ]
    if any(fit.has_fourier_terms for fit in analysis.fits):
        letters.append("F is the sum of the Fourier terms for the further seasons")
    if any(fit.group == "ETS" for fit in analysis.fits):
        letters.append("f, l, b and s are the one-step forecast, level, slope and seasonal index")
    return f"In the equations, {'; '.join(letters)}."


def coefficient(value: float) -> str:
    return (
        f"{value:.4f}" if 0.001 <= abs(value) < 100 else number(value, 3 if abs(value) < 1 else 5)
    )


def criterion(value: float) -> str:
    return f"{value:.2f}" if isfinite(value) else DASH


def training_error(name: str, fit: FittedModel) -> str:
    """One training error as text. ME, RMSE and MAE all get the decimals that suit the RMSE."""
    value, rmse, decimals = fit.errors[name], fit.errors["RMSE"], 3
    if name in ("ME", "RMSE", "MAE") and rmse > 0:
        decimals = max(4 - floor(log10(rmse)), 0)
    return f"{value:z,.{decimals}f}" if abs(value) < 1e9 and decimals <= 8 else number(value, 3)
