"""The Box-Jenkins method on one series, step by step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain

from bench.core.arrays import Floats
from bench.core.errors import FitError, InputError
from bench.core.specs import ModelSpec, TransformSpec
from bench.diagnostics.arma import Theory, factors_of, theory_of
from bench.diagnostics.check import Check, check_residuals
from bench.diagnostics.choice import Choice, choose
from bench.diagnostics.decompose import Decomposition, decompose
from bench.diagnostics.entries import arima_entry, roster_lines
from bench.diagnostics.estimate import Fit, fit_model
from bench.diagnostics.examine import Examination, examine
from bench.diagnostics.identify import Identification, differenced, identify
from bench.diagnostics.orders import Orders
from bench.diagnostics.outlook import Outlook, outlook_of
from bench.diagnostics.power import Power, choose_power
from bench.diagnostics.series import Series, read_only
from bench.diagnostics.skipped import Skipped
from bench.engine.arima.design import Differences
from bench.models.transforms import apply_transforms

NO_FIT = Skipped("No model could be fitted.")
ALTERNATIVES = 1
"""How many orders are kept for differences other than the likeliest."""


@dataclass(frozen=True)
class Workup:
    series: Series
    description: str
    notes: tuple[str, ...]
    examination: Examination
    power: Power | Skipped
    transform: str
    """The transform in use, such as 'boxcox(0.3)'; empty for none."""
    transformed: Floats
    decompositions: dict[str, Decomposition | Skipped]
    identification: Identification
    fits: list[Fit]
    unfitted: dict[str, str]
    """For each model that could not be fitted, the reason."""
    choice: Choice | Skipped = NO_FIT
    theory: Theory | Skipped = NO_FIT
    check: Check | Skipped = NO_FIT
    outlook: Outlook | Skipped = NO_FIT
    roster: str = ""


def work_up(
    series: Series,
    transforms: tuple[TransformSpec, ...],
    entries: list[ModelSpec],
    description: str,
    notes: tuple[str, ...],
) -> Workup:
    """Without `entries`, the models are auto_arima, airline and the suggested orders."""
    task = series.task
    try:
        values, _, label = apply_transforms(task.y, task.season, transforms)
    except FitError as error:
        raise InputError(f"--transform: {error}") from None
    z = read_only(values)

    def fit(entry: ModelSpec) -> Fit | Skipped:
        return fit_model(entry, series, z, transforms)

    found = identify(task, z)
    trials = _in_order_of_bic({orders: fit(arima_entry(orders)) for orders in found.suggested})
    outcomes = {entry.name: fit(entry) for entry in entries} or _defaults(fit, trials, task.season)
    fits = [outcome for outcome in outcomes.values() if isinstance(outcome, Fit)]
    workup = Workup(
        series,
        description,
        notes,
        examine(series),
        choose_power(series),
        label,
        z,
        decompose(task.y, z, task.season),
        replace(found, suggested=list(trials)),
        fits,
        {name: why.reason for name, why in outcomes.items() if isinstance(why, Skipped)},
    )
    if not fits:
        return workup
    choice = choose(fits, [*(orders.differences for orders in trials), (found.d, found.D)])
    return replace(
        workup,
        choice=choice,
        theory=_theory(choice.best, series, z),
        check=check_residuals(choice.best, task.season),
        outlook=outlook_of(choice.best, series, transforms),
        roster=roster_lines(_roster(choice), transforms),
    )


def _in_order_of_bic(trials: dict[Orders, Fit | Skipped]) -> dict[Orders, Fit]:
    """Pictures narrow the field but seldom settle it. Orders that cannot be fitted drop out."""
    families: dict[str, list[tuple[Orders, Fit]]] = {}
    for orders, fit in trials.items():
        if isinstance(fit, Fit):
            families.setdefault(fit.family, []).append((orders, fit))
    ranked = [sorted(pairs, key=lambda pair: pair[1].estimates.bic) for pairs in families.values()]
    return dict(chain(*ranked[:1], *(pairs[:ALTERNATIVES] for pairs in ranked[1:])))


def _defaults(
    fit: Callable[[ModelSpec], Fit | Skipped], trials: dict[Orders, Fit], season: int
) -> dict[str, Fit | Skipped]:
    names = ["auto_arima", "airline"] if season > 1 else ["auto_arima"]
    outcomes = {name: fit(ModelSpec(name, name)) for name in names}
    have = {outcome.orders for outcome in outcomes.values() if isinstance(outcome, Fit)}
    return outcomes | {each.entry.name: each for each in trials.values() if each.orders not in have}


def _theory(best: Fit, series: Series, z: Floats) -> Theory | Skipped:
    if best.orders is None:
        return Skipped(f"Roots and weights belong to an ARIMA, and {best.forecast.spec} is none.")
    task, coef = series.task, best.estimates.coef
    errors = z
    if task.regressors is not None:
        errors = z - task.regressors @ [coef.get(name, 0.0) for name in task.regressor_names]
    differences = Differences(*best.orders.differences, task.season)
    factors = factors_of(best.orders, coef, task.season)
    return theory_of(factors, differenced(errors, differences, z), task.season)


def _roster(choice: Choice) -> list[ModelSpec]:
    """The best first. Orders that a search chose are also written out, to be held in every fold."""
    fits, best = [fit for family in choice.families.values() for fit in family], choice.best
    entries = [fit.entry for fit in fits]
    fixed = {fit.orders for fit in fits if fit.entry.model != "auto_arima"}
    return (
        [arima_entry(best.orders), *entries]
        if best.orders and best.orders not in fixed
        else entries
    )
