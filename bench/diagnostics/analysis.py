"""The seven steps, run in order on one series."""

from dataclasses import dataclass, replace

from bench.core.arrays import Floats
from bench.core.errors import FitError, InputError
from bench.core.specs import ModelSpec, TransformSpec
from bench.diagnostics.arma import ArimaProperties
from bench.diagnostics.check import ResidualCheck, check_residuals
from bench.diagnostics.decompose import Decomposition, decompose
from bench.diagnostics.entries import arima_entry, roster_yaml
from bench.diagnostics.estimate import (
    FittedModel,
    ModelChoice,
    choose_model,
    fit_models,
    fit_suggested,
    properties_of,
)
from bench.diagnostics.examine import Examination, examine
from bench.diagnostics.forecast import FinalForecast, final_forecast
from bench.diagnostics.identify import Identification, identify
from bench.diagnostics.series import SingleSeries
from bench.diagnostics.skipped import Skipped
from bench.diagnostics.transform import TransformAdvice, advise_transform
from bench.models.transforms import apply_transforms

NO_FIT = Skipped("No model could be fitted.")
EVEN_CLOCK_NOTE = (
    "From step 2 on, the season is kept on the calendar, as in a backtest: a week 53, a leap day "
    "or a repeated hour is left out, and a skipped hour is filled."
)


@dataclass(frozen=True)
class Analysis:
    """The result of every step."""

    recorded: SingleSeries
    """The series as the data has it, which step 1 examines."""
    series: SingleSeries
    """The series as the other steps take it: on the even clock, if that differs."""
    description: str
    """What the series holds and where it was read from."""
    notes: tuple[str, ...]
    examination: Examination
    advice: TransformAdvice | Skipped
    transform: str
    """The transform in use, such as 'boxcox(0.3)'; empty for none."""
    transformed: Floats
    decompositions: dict[str, Decomposition | Skipped]
    identification: Identification
    fits: list[FittedModel]
    unfitted: dict[str, str]
    """For each model that could not be fitted, the reason."""
    choice: ModelChoice | Skipped = NO_FIT
    properties: ArimaProperties | Skipped = NO_FIT
    check: ResidualCheck | Skipped = NO_FIT
    forecast: FinalForecast | Skipped = NO_FIT
    roster: str = ""
    """The fitted models, as the `models` section of a config."""


def analyse(
    series: SingleSeries,
    transforms: tuple[TransformSpec, ...],
    entries: list[ModelSpec],
    description: str,
    notes: tuple[str, ...],
) -> Analysis:
    """Run every step. Without `entries`, fit auto_arima, airline and the suggested orders."""
    recorded, series = series, series.on_even_clock or series
    task = series.task
    if recorded.on_even_clock:
        notes += (EVEN_CLOCK_NOTE,)
    try:
        values, _, label = apply_transforms(task.y, task.season, transforms)
    except FitError as error:
        raise InputError(f"--transform: {error}") from None
    transformed = values.copy()
    transformed.flags.writeable = False  # as `Task.y` must be

    identification = identify(task, transformed)
    suggested = fit_suggested(identification.suggested, series, transformed, transforms)
    outcomes = fit_models(entries, suggested, series, transformed, transforms)
    fits = [outcome for outcome in outcomes.values() if isinstance(outcome, FittedModel)]
    reasons = identification.difference_reasons + _auto_arima_disagrees(fits, identification)
    analysis = Analysis(
        recorded=recorded,
        series=series,
        description=description,
        notes=notes,
        examination=examine(recorded),
        advice=advise_transform(series),
        transform=label,
        transformed=transformed,
        decompositions=decompose(task.y, transformed, task.seasons),
        identification=replace(
            identification, suggested=list(suggested), difference_reasons=reasons
        ),
        fits=fits,
        unfitted={name: why.reason for name, why in outcomes.items() if isinstance(why, Skipped)},
    )
    if not fits:
        return analysis
    differences = [arima.differences for arima in suggested]
    choice = choose_model(fits, [*differences, (identification.d, identification.D)])
    return replace(
        analysis,
        choice=choice,
        properties=properties_of(choice.best, task, transformed),
        check=check_residuals(choice.best, task.season),
        forecast=final_forecast(choice.best, series, transforms),
        roster=roster_yaml(_entries_to_backtest(choice), transforms),
    )


def _auto_arima_disagrees(fits: list[FittedModel], identified: Identification) -> list[str]:
    """A sentence if auto_arima, left to itself, did not keep the differences of its tests."""
    return [
        "auto_arima took d = {} and D = {} instead. It checks its tests' choice against the "
        "forecast, and allows for intermittent demand and further seasons.".format(*differences)
        for fit in fits
        if fit.entry.model == "auto_arima" and not fit.entry.params and fit.arima
        if (differences := fit.arima.differences) != (identified.d, identified.D)
    ]


def _entries_to_backtest(choice: ModelChoice) -> list[ModelSpec]:
    """The entry of every fitted model, the best first.

    If auto_arima is the best, the orders that it chose get an entry too, so that a backtest can
    hold them fixed in every fold. Orders alone would not be the model that has Fourier terms.
    """
    fits, best = [fit for group in choice.groups.values() for fit in group], choice.best
    entries = [fit.entry for fit in fits]
    fixed = {fit.arima for fit in fits if fit.entry.model != "auto_arima"}
    if best.arima and best.arima not in fixed and not best.has_fourier_terms:
        entries.insert(0, arima_entry(best.arima))
    return entries
