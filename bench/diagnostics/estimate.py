"""Step 5: models fitted to the whole series, and the choice of the best by AICc."""

from dataclasses import dataclass, replace

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Estimates, Forecast, Task
from bench.core.errors import FitError
from bench.core.specs import ModelSpec, TransformSpec
from bench.diagnostics.arma import ArimaProperties, ArimaSpec, arima_factors, arima_properties
from bench.diagnostics.entries import arima_entry
from bench.diagnostics.equations import arima_equation, other_equations
from bench.diagnostics.hypotheses import HypothesisTest, ljung_box
from bench.diagnostics.identify import difference
from bench.diagnostics.series import SingleSeries
from bench.diagnostics.skipped import ROUNDING, Skipped, is_constant
from bench.engine.arima.design import Differences
from bench.models.builtin import BUILTIN_MODULES
from bench.models.roster import resolve
from bench.models.transforms import forecast_transformed, stabilises

TRAINING_ERRORS = ("ME", "RMSE", "MAE", "MPE", "MAPE", "MASE", "ACF1")
NEGLIGIBLE_AICC = 2.0
"""A smaller difference in AICc is no evidence for either model (Burnham and Anderson 2002)."""


@dataclass(frozen=True, eq=False)
class FittedModel:
    entry: ModelSpec
    forecast: Forecast
    """On the transformed scale, as are the estimates, the RSS and the residuals."""
    estimates: Estimates
    arima: ArimaSpec | None
    """None for a model that is not an ARIMA."""
    regressors: tuple[str, ...]
    """Those that the model used. It drops one that is constant, for example."""
    has_fourier_terms: bool
    """Whether it is an ARIMA that takes the seasons after the first as Fourier terms."""
    equations: list[str]
    rss: float
    residuals: Floats
    """NaN where differencing leaves none, and where the value was missing."""
    errors: dict[str, float]
    """The one-step training errors, in the data's own unit."""
    ljung_box: HypothesisTest

    @property
    def residual_count(self) -> int:
        """How many residuals the RSS adds up."""
        return int(np.isfinite(self.estimates.residuals).sum())

    @property
    def residual_rmse(self) -> float:
        return (self.rss / self.residual_count) ** 0.5 if self.residual_count else np.nan

    @property
    def group(self) -> str:
        """The name of the group of models whose information criteria compare with this one's."""
        if self.arima:
            return "ARIMA with d = {}, D = {}".format(*self.arima.differences)
        family = BUILTIN_MODULES[self.entry.model]
        return {"ets": "ETS", "baselines": "Baselines"}.get(family, self.entry.model)


@dataclass(frozen=True)
class ModelChoice:
    best: FittedModel
    groups: dict[str, list[FittedModel]]
    """The best model's group first, and each group in order of AICc."""
    conclusions: list[str]


def fit_suggested(
    suggested: list[ArimaSpec],
    series: SingleSeries,
    transformed: Floats,
    transforms: tuple[TransformSpec, ...],
) -> dict[ArimaSpec, FittedModel]:
    """The fits of the orders that step 4 suggests, leaving out those that cannot be fitted.

    Those with the differences of the first suggestion come first, in order of BIC. For any other
    differences, only the orders with the least BIC are kept.
    """
    groups: dict[str, list[tuple[ArimaSpec, FittedModel]]] = {}
    for arima in suggested:
        fit = fit_model(arima_entry(arima), series, transformed, transforms)
        if isinstance(fit, FittedModel):
            groups.setdefault(fit.group, []).append((arima, fit))
    kept: dict[ArimaSpec, FittedModel] = {}
    for pairs in groups.values():
        by_bic = sorted(pairs, key=lambda pair: pair[1].estimates.bic)
        kept.update(by_bic[:1] if kept else by_bic)
    return kept


def fit_models(
    entries: list[ModelSpec],
    suggested: dict[ArimaSpec, FittedModel],
    series: SingleSeries,
    transformed: Floats,
    transforms: tuple[TransformSpec, ...],
) -> dict[str, FittedModel | Skipped]:
    """Each entry's fit, by name. With no entries: auto_arima, airline and the suggested orders."""
    defaults = ["auto_arima", "airline"] if series.task.season > 1 else ["auto_arima"]
    outcomes = {
        entry.name: fit_model(entry, series, transformed, transforms)
        for entry in entries or [ModelSpec(name, name) for name in defaults]
    }
    if not entries:
        fits = [fit for fit in outcomes.values() if isinstance(fit, FittedModel)]
        fitted = {fit.arima for fit in fits if not fit.has_fourier_terms}
        outcomes |= {fit.entry.name: fit for fit in suggested.values() if fit.arima not in fitted}
    return outcomes


def fit_model(
    entry: ModelSpec,
    series: SingleSeries,
    transformed: Floats,
    transforms: tuple[TransformSpec, ...],
) -> FittedModel | Skipped:
    """One roster entry, fitted to `transformed`, which is the series after `transforms`."""
    model, task = resolve(entry), series.task
    if model.needs_season and task.season == 1:
        return Skipped("it is a seasonal model, and the series has no season")
    try:
        forecast = model(replace(task, y=transformed, stabilised=stabilises(transforms)))
        if forecast.estimates is None or forecast.fitted is None:
            return Skipped("it has no coefficients or residuals to diagnose. Try it in a backtest.")
        estimates = forecast.estimates()
    except FitError as error:
        return Skipped(str(error))
    fitted = forecast_transformed(lambda _: forecast, task, transforms, False).fitted
    assert fitted is not None
    residuals = np.where(series.missing, np.nan, estimates.residuals)
    errors = (transformed - forecast.fitted)[np.isfinite(residuals)]
    if is_constant(errors, transformed):  # rounding error must not be tested for a pattern
        residuals = np.where(np.isnan(residuals), np.nan, 0.0)
    if is_constant(np.append(errors, 0), transformed) and np.isfinite(forecast.aicc):
        # The engines put a floor under the variance, so their criteria would only measure that.
        notes = (*forecast.notes, "The fit is exact, so its likelihood has no maximum.")
        forecast = replace(forecast, loglik=np.inf, aicc=-np.inf, notes=notes)
        estimates = replace(estimates, aic=-np.inf, bic=-np.inf)

    arima, coef, symbol = _arima_of(estimates), estimates.coef, "z" if transforms else "y"
    has_fourier_terms = ", Fourier terms" in forecast.spec
    if arima:
        factors = arima_factors(arima, coef, task.season)
        equations = [arima_equation(factors, coef, task.regressor_names, symbol, has_fourier_terms)]
    else:
        equations = other_equations(forecast.spec, entry.model, coef, task.season, symbol)
    return FittedModel(
        entry=entry,
        forecast=forecast,
        estimates=estimates,
        arima=arima,
        regressors=tuple(name for name in task.regressor_names if arima and name in coef),
        has_fourier_terms=has_fourier_terms,
        equations=equations,
        rss=float(np.nansum(estimates.residuals**2)),
        residuals=residuals,
        errors=training_errors(series.observed, fitted, task.season),
        ljung_box=ljung_box(residuals, task.season, arima.arma_terms if arima else 0),
    )


def _arima_of(estimates: Estimates) -> ArimaSpec | None:
    if estimates.order is None:
        return None
    seasonal = estimates.seasonal_order or (0, 0, 0)
    has_constant = "intercept" in estimates.coef or "drift" in estimates.coef
    by_default = estimates.order[1] + seasonal[1] == 0
    constant = None if has_constant == by_default else has_constant
    return ArimaSpec(estimates.order, seasonal, constant)


def training_errors(observed: Floats, fitted: Floats, season: int) -> dict[str, float]:
    """Each of TRAINING_ERRORS, defined as on the leaderboard.

    Percentages skip the actuals that are zero, and MASE's scale skips pairs with a missing value.
    """
    errors = observed - fitted
    percentages = 100 * errors / np.where(observed == 0, np.nan, observed)
    scale = _finite_mean(np.abs(observed[season:] - observed[:-season]))
    scale = _finite_mean(np.abs(np.diff(observed))) if np.isnan(scale) else scale
    centred, mae = errors - _finite_mean(errors), _finite_mean(np.abs(errors))
    sum_of_squares = np.nansum(centred**2)
    varies = sum_of_squares > len(errors) * (ROUNDING * np.nanmax(np.abs(observed))) ** 2
    values = (
        _finite_mean(errors),
        _finite_mean(errors**2) ** 0.5,
        mae,
        _finite_mean(percentages),
        _finite_mean(np.abs(percentages)),
        mae / scale if scale > 0 else np.nan,
        float(np.nansum(centred[1:] * centred[:-1]) / sum_of_squares) if varies else np.nan,
    )
    return dict(zip(TRAINING_ERRORS, values, strict=True))


def _finite_mean(values: Floats) -> float:
    present = values[np.isfinite(values)]
    return float(present.mean()) if len(present) else np.nan


def choose_model(fits: list[FittedModel], differences: list[tuple[int, int]]) -> ModelChoice:
    """The model with the least AICc within one group, since criteria compare only there.

    `differences` lists step 4's pairs of d and D, the likeliest first. The group is that of the
    first pair that has a fitted ARIMA, or else that of the first model.
    """
    usable = [fit for fit in fits if not np.isnan(fit.forecast.aicc)] or fits
    favoured = [
        fit for pair in differences for fit in usable if fit.arima and fit.arima.differences == pair
    ]
    best_group = (favoured or usable)[0].group
    groups: dict[str, list[FittedModel]] = {best_group: []}
    for fit in sorted(fits, key=_sortable_aicc):
        groups.setdefault(fit.group, []).append(fit)
    best, *others = groups[best_group]
    rivals = [
        fit
        for fit in others
        if _sortable_aicc(fit) < np.inf and fit.forecast.spec != best.forecast.spec
    ]
    conclusions = [_explain_choice(best, rivals)]
    if len(groups) > 1:
        which = "the group that step 4 favours" if favoured else "the first group"
        conclusions.append(
            "Criteria cannot be compared between the groups, whose likelihoods are of different "
            f"data or follow different conventions: that takes a backtest. "
            f"The best is from {which}."
        )
    return ModelChoice(best, groups, conclusions)


def _sortable_aicc(fit: FittedModel) -> float:
    # Rounded, so that one model reached by two routes keeps the order in which it was named.
    return np.inf if np.isnan(fit.forecast.aicc) else round(fit.forecast.aicc, 3)


def _explain_choice(best: FittedModel, rivals: list[FittedModel]) -> str:
    spec = best.forecast.spec
    if not rivals:
        return f"No other form here can be compared with {spec}, so it is the one checked."
    if best.forecast.aicc == -np.inf:
        return f"{spec} is the first that fits exactly, so it is the one checked."
    runner_up = rivals[0].forecast
    gap = runner_up.aicc - best.forecast.aicc
    text = f"{spec} has the least AICc"
    if gap < NEGLIGIBLE_AICC:
        text += f", but {runner_up.spec} is only {gap:.2f} behind: either will do"
    by_bic = min([best, *rivals], key=lambda fit: fit.estimates.bic)
    if by_bic is not best:
        text += f". BIC, which charges more for each term, prefers {by_bic.forecast.spec}"
    return text + "."


def properties_of(fit: FittedModel, task: Task, transformed: Floats) -> ArimaProperties | Skipped:
    """The roots, weights and ACF of a fitted model, if it is an ARIMA."""
    if fit.arima is None:
        return Skipped(f"Only an ARIMA has roots and weights, and {fit.forecast.spec} is not one.")
    coef, arima_errors = fit.estimates.coef, transformed
    if task.regressors is not None:
        effects = task.regressors @ [coef.get(name, 0.0) for name in task.regressor_names]
        arima_errors = transformed - effects
    differences = Differences(*fit.arima.differences, task.season)
    differenced = difference(arima_errors, differences, transformed)
    factors = arima_factors(fit.arima, coef, task.season)
    properties = arima_properties(factors, differenced, task.season)
    if fit.has_fourier_terms:
        reason = (
            "The sample's ACF is left out, since it also holds the seasons of the Fourier terms."
        )
        return replace(properties, sample=Skipped(reason))
    return properties
