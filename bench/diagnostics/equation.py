"""A fitted model's equations, in plain ASCII. y is the series, and z the series transformed."""

import re

from bench.diagnostics.arma import Factor, Factors

_ETS_FORM = re.compile(r"ETS\(([AM]),(N|A|Ad),([NAM])\)")


def arima_equation(
    factors: Factors, coef: dict[str, float], regressors: tuple[str, ...], y: str
) -> list[str]:
    """Regression with ARIMA errors: the constant and the regressors are taken from y first."""
    symbols = {"intercept": "", "drift": "t"}
    symbols |= {name: f"x{place}(t)" for place, name in enumerate(regressors, 1)}
    linear = "".join(_term(-coef[name], symbols[name]) for name in symbols if name in coef)
    left = "".join(map(_factor, factors.ar + factors.differences))
    right = "".join(map(_factor, factors.ma))
    series = f"({y}(t){linear})" if left and linear else f" {y}(t){linear}"
    return [f"{left}{series} = {right}{' ' * bool(right)}e(t)".strip()]


def other_equation(spec: str, model: str, coef: dict[str, float], season: int, y: str) -> list[str]:
    """For ETS and the baselines. A blend has none."""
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
    """f is the one-step forecast, l the level, b the slope and s the seasonal index."""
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


def _factor(factor: Factor) -> str:
    lags = (factor.step * (place + 1) for place in range(len(factor.terms)))
    powers = ("B" if lag == 1 else f"B^{lag}" for lag in lags)
    return f"(1{''.join(map(_term, factor.terms, powers))})"


def _term(value: float, symbol: str) -> str:
    size = format(abs(value), ".3g" if abs(value) < 0.001 else ".4f" if abs(value) < 100 else ".7g")
    size = "" if abs(value) == 1 and symbol else size
    return f" {'-' if value < 0 else '+'} {size} {symbol}".replace("  ", " ").rstrip()
