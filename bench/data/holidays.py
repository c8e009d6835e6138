"""Public holidays as a regressor that is known in advance, from the `holidays` package."""

from dataclasses import replace
from typing import Any

import numpy as np

from bench.core.arrays import Floats, Times
from bench.core.calendar import DATE, MONTH, ONE_DAY, Calendar
from bench.core.dataset import Dataset
from bench.core.errors import suggest
from bench.core.specs import DatasetSpec
from bench.data.matching import is_dated_by_end
from bench.data.wording import quoted


def with_holidays(dataset: Dataset, spec: DatasetSpec) -> Dataset:
    """The dataset with a last known regressor that counts the holidays in each period."""
    if not dataset.calendar.dated:
        raise spec.where.at("holidays").error(
            f"dataset '{dataset.name}' has no dates, so it can have no `holidays`. Remove the key."
        )
    name = "holiday"
    while name in (*dataset.regressor_names, *dataset.past_regressor_names, *dataset.attributes):
        name = f"public_{name}"

    def widened(regressors: Floats | None, times: Times) -> Floats:
        counts = count_holidays(times, dataset, spec)[:, None]
        return counts if regressors is None else np.hstack((regressors, counts))

    future, note = dataset.future, f"The regressor '{name}' counts the holidays of {spec.holidays}"
    if dataset.calendar.unit == "week":
        by_end = is_dated_by_end(dataset.calendar, dataset.times)
        note += f" in the week that {'ends' if by_end else 'starts'} on each date"
    return replace(
        dataset,
        regressors=widened(dataset.regressors, dataset.times),
        regressor_names=(*dataset.regressor_names, name),
        future=future and replace(future, regressors=widened(future.regressors, future.times)),
        notes=(*dataset.notes, f"{note}."),
    )


def count_holidays(times: Times, dataset: Dataset, spec: DatasetSpec) -> Floats:
    """How many public holidays fall in the period of each time. Hours take those of their day."""
    distinct, which = np.unique(times, return_inverse=True)
    by_end = is_dated_by_end(dataset.calendar, dataset.times)
    first, stop = _days_covered(distinct, dataset.calendar, by_end)
    years = np.array([first.min(), stop.max()]).astype("datetime64[Y]").astype(int) + 1970
    days = np.array(sorted(_calendar_of(spec, range(years[0], years[1] + 1))), DATE)
    return (np.searchsorted(days, stop) - np.searchsorted(days, first)).astype(float)[which]


def _days_covered(times: Times, calendar: Calendar, by_end: bool) -> tuple[Times, Times]:
    """The first day of each time's period, and the day after its last."""
    days = calendar.to_local(times).astype(DATE)
    if calendar.within_day or calendar.by_day:
        return days, days + ONE_DAY
    if by_end:
        return calendar.advance(times, np.array([-1])).astype(DATE) + ONE_DAY, days + ONE_DAY
    following = calendar.advance(times, np.array([1]))
    if calendar.unit == "month" and not calendar.retail:
        return days.astype(MONTH).astype(DATE), following.astype(MONTH).astype(DATE)
    return days, following.astype(DATE)


def _calendar_of(spec: DatasetSpec, years: range) -> Any:
    import holidays

    country, _, region = (spec.holidays or "").strip().partition("-")
    regions = holidays.list_supported_countries()
    where = spec.where.at("holidays")
    if country.upper() not in regions:
        raise where.error(
            f"{quoted(country)} is not a country code that the package `holidays` knows. Give an "
            "ISO code such as US, DE or GB, or one with a region, such as US-CA."
        )
    known = {name.upper(): name for name in regions[country.upper()]}
    if region and region.upper() not in known:
        raise where.error(
            f"{country.upper()} has no region {quoted(region)}. {suggest(region, known.values())}"
        )
    return holidays.country_holidays(country.upper(), known.get(region.upper()), years)
