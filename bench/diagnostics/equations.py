"""A fitted model's equations, in plain ASCII. y is the series, and z the series transformed."""

import re

from bench.diagnostics.arma import ArimaFactors, LagFactor

_ETS_FORM = re.compile(r"ETS\(([AM]),(N|A|Ad),([NAM])\)")


def arima_equation(
    factors: ArimaFactors,
    coef: dict[str, float],
    regressors: tuple[str, ...],
    y: str,
    fourier: bool = False,
) -> str:
    """A regression with ARIMA errors: the constant and regressors are first subtracted from y."""
    symbols = {"intercept": "", "drift": "t"}
    symbols |= {name: f"x{place}(t)" for place, name in enumerate(regressors, 1)}
    linear = "".join(_term(-coef[name], symbols[name]) for name in symbols if name in coef)
    linear += " - F(t)" if fourier else ""
    left = "".join(map(_factor_text, factors.ar + factors.differences))
    right = "".join(map(_factor_text, factors.ma))
    series = f"({y}(t){linear})" if left and linear else f" {y}(t){linear}"
    return f"{left}{series} = {right}{' ' * bool(right)}e(t)".strip()


def other_equations(
    spec: str, model: str, coef: dict[str, float], season: int, y: str
) -> list[str]:
    """The equations of an ETS or a baseline. Other models, such as a blend of forms, get none."""
    if form := _ETS_FORM.match(spec):
        return _ets_equations(form[1], form[2], form[3], coef, season, y)
    right = {
        "naive": f"{y}(t-1)",
        "seasonal_naive": f"{y}(t-{season})",
        "drift": f"{y}(t-1){_term(coef.get('drift', 0), '')}",
        "mean": f"{coef.get('mean', 0):.6g}",
    }
    return [f"{y}(t) = {right[model]} + e(t)"] if model in right else []


def _ets_equations(
    error: str, trend: str, seasonal: str, coef: dict[str, float], season: int, y: str
) -> list[str]:
    """The state equations. f is the one-step forecast, l the level, b the slope, s the season."""
    slope = f"{coef['phi']:.4f} b(t-1)" if trend == "Ad" else "b(t-1)"
    base, index = "l(t-1)" if trend == "N" else f"l(t-1) + {slope}", f"s(t-{season})"
    grouped = base if trend == "N" else f"({base})"
    forecast = {"N": base, "A": f"{base} + {index}", "M": f"{grouped} {index}"}[seasonal]
    change = "e(t)" if error == "A" else "f(t) e(t)"
    by_index, by_base = (f" / {index}", f" / {grouped}") if seasonal == "M" else ("", "")
    lines = [
        f"{y}(t) = f(t) + {change}",
        f"f(t) = {forecast}",
        f"l(t) = {base}{_term(coef['alpha'], change)}{by_index}",
    ]
    if trend != "N":
        lines.append(f"b(t) = {slope}{_term(coef['beta'], change)}{by_index}")
    if seasonal != "N":
        lines.append(f"s(t) = {index}{_term(coef['gamma'], change)}{by_base}")
    return lines


def _factor_text(factor: LagFactor) -> str:
    lags = (factor.period * (place + 1) for place in range(len(factor.coefficients)))
    powers = ("B" if lag == 1 else f"B^{lag}" for lag in lags)
    return f"(1{''.join(map(_term, factor.coefficients, powers))})"


def _term(value: float, symbol: str) -> str:
    """A signed term to append to a sum, such as ' - 0.2500 B'."""
    size = format(abs(value), ".3g" if abs(value) < 0.001 else ".4f" if abs(value) < 100 else ".7g")
    size = "" if abs(value) == 1 and symbol else size
    return f" {'-' if value < 0 else '+'} {size} {symbol}".replace("  ", " ").rstrip()
