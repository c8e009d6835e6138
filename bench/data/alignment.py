"""Keeps a season on the calendar, through a week 53, a leap day or a clock change.

Models count: they look for last year's peak 52 steps back. So each time gets a place on an even
clock, on which every year has 52 weeks or 365 days and every day has 24 hours. A model is trained
and forecasts on that clock. A time that the even clock has no room for is left out of training, and
takes its neighbour's forecast. An hour that the real clock skips is a missing value.
"""

from dataclasses import dataclass, replace

import numpy as np

from bench.core.arrays import Bools, Floats, Ints, Times
from bench.core.calendar import DATE, ONE_DAY, ONE_WEEK, WEEKS_IN_YEAR, Calendar, weekdays
from bench.core.contract import Forecast
from bench.core.dataset import Dataset

_DAYS_IN_YEAR = 365
_DAYS_BEFORE_LEAP_DAY = 59


def may_be_uneven(calendar: Calendar, season: int) -> bool:
    """Whether the season follows the calendar, and is one that counting steps can get wrong."""
    if calendar.season_by == "count" or calendar.open_steps or calendar.retail_steps:
        return False
    if calendar.changes_clock:
        return not (season * calendar.step) % ONE_DAY
    years = (("week", 1, WEEKS_IN_YEAR), ("day", 1, _DAYS_IN_YEAR))
    return (calendar.unit, calendar.every, season) in years


def even_places(calendar: Calendar, times: Times) -> tuple[Ints, Bools]:
    """Each time's place on the even clock, and whether it is surplus.

    A surplus time shares the place of the one that it is most like: week 53 that of the next week
    1, and 29 February that of the 28th. An hour that comes twice has one place too, but which of
    the two is surplus shows only in a series.
    """
    if calendar.unit == "week":
        year, week = year_and_week(calendar, times)
        return WEEKS_IN_YEAR * year + week, week == WEEKS_IN_YEAR
    if calendar.unit == "day":
        years = times.astype("datetime64[Y]")
        day = (times.astype(DATE) - years.astype(DATE)) // ONE_DAY
        is_leap = (years + 1).astype(DATE) - years.astype(DATE) > _DAYS_IN_YEAR * ONE_DAY
        from_leap_day = is_leap & (day >= _DAYS_BEFORE_LEAP_DAY)
        places = _DAYS_IN_YEAR * years.astype(np.int64) + day - from_leap_day
        return places, is_leap & (day == _DAYS_BEFORE_LEAP_DAY)
    return calendar.steps_since_monday(calendar.to_local(times)), np.zeros(len(times), bool)


def year_and_week(calendar: Calendar, times: Times) -> tuple[Ints, Ints]:
    """A number for each time's retail or ISO year, and its week in that year, from 0."""
    days = times.astype(DATE)
    if calendar.retail:
        years = calendar.retail.numbers(days)
        return years, (days - calendar.retail.dates(years)) // ONE_WEEK
    # An ISO week belongs to the year of its Thursday.
    thursdays = days + (3 - weekdays(days)) * ONE_DAY
    new_years = thursdays.astype("datetime64[Y]")
    return new_years.astype(np.int64), (thursdays - new_years.astype(DATE)) // ONE_WEEK


@dataclass(frozen=True)
class AlignedWindow:
    """A training window and the steps after it, on the even clock."""

    length: int
    """The number of training steps."""
    times: Times
    """The time of each step, training and future. A skipped hour lies between its neighbours."""
    rows: Ints
    """The dataset's rows that have a step of their own."""
    steps: Ints
    """The step of each of those, from 0."""
    real_length: int
    """The number of training rows in the dataset, which begin at `start`."""
    start: int
    forecast_steps: Ints
    """For each of the dataset's future rows, which of the model's forecasts it takes."""

    @property
    def horizon(self) -> int:
        return len(self.times) - self.length

    def values(self, values: Floats) -> Floats:
        """The dataset's values at each step, with NaN where the step has no row."""
        aligned = np.full(len(self.times), np.nan)
        aligned[self.steps] = values[self.rows]
        return aligned

    def excerpt(self, dataset: Dataset) -> Dataset:
        """The window as a dataset. A step with no row has no value, and the last regressors."""
        every_step = np.arange(len(self.times))
        nearest = np.maximum(np.searchsorted(self.steps, every_step, side="right") - 1, 0)
        series = np.searchsorted(dataset.offsets, [self.start], side="right") - 1
        part = dataset.excerpt(series, self.rows[nearest], np.array([0, len(self.times)]))
        return replace(part, values=self.values(dataset.values), times=self.times)

    def restore(self, forecast: Forecast) -> Forecast:
        """A forecast from the even clock, with a value for each of the dataset's rows."""
        fitted = None
        if forecast.fitted is not None:
            trained = self.steps < self.length
            fitted = np.full(self.real_length, np.nan)
            fitted[self.rows[trained] - self.start] = forecast.fitted[self.steps[trained]]
        ahead = {
            name: values[..., self.forecast_steps]
            for name in ("mean", "quantiles", "lower", "upper")
            if (values := getattr(forecast, name)) is not None
        }
        return replace(forecast, fitted=fitted, **ahead)


@dataclass(frozen=True)
class EvenClock:
    """The places of a dataset's rows on the even clock. It depends on their times alone."""

    calendar: Calendar
    season: int
    times: Times
    places: Ints
    surplus: Bools
    uneven_rows: Ints
    """The rows that are surplus, or that do not come one place after the row before."""

    @classmethod
    def of(cls, dataset: Dataset, season: int, rows: slice = slice(None)) -> "EvenClock | None":
        """The clock of these rows, which it numbers from 0. None if counting them will do."""
        calendar, times = dataset.calendar, dataset.times[rows]
        if not may_be_uneven(calendar, season):
            return None
        distinct, inverse = np.unique(times, return_inverse=True)
        places, surplus = even_places(calendar, distinct)
        places, surplus = places[inverse], surplus[inverse]
        # Where the times do not follow on, another series or window begins.
        follows = np.diff(times) == calendar.step
        uneven = np.flatnonzero(surplus | np.append(False, follows & (np.diff(places) != 1)))
        return cls(calendar, season, times, places, surplus, uneven) if len(uneven) else None

    def is_uneven(self, start: Ints | int, stop: Ints | int) -> Bools:
        """Whether counting would go wrong within the rows `start:stop`."""
        return np.asarray(
            self.uneven_rows.searchsorted(stop) > self.uneven_rows.searchsorted(start)
        )

    def window(self, start: int, end: int, horizon: int, at_least: int = 0) -> AlignedWindow | None:
        """The rows `start:end` and `horizon` more, on the even clock. None if they are so already.

        The model's horizon is never shorter than `horizon` or `at_least`, so that it stays the same
        from one origin to the next. It is longer only where the clock skips an hour.
        """
        stop, size = end + horizon, end - start
        if at_least <= horizon and not self.is_uneven(start, stop):
            return None
        times, places = self.times[start:stop], self.places[start:stop]
        own = own_places(places, self.surplus[start:stop])
        if not own[:size].any():
            return None
        first, cutoff = places[own][0], places[:size][own[:size]][-1]
        # Models need one or two whole seasons. A window that had them is not cut below that.
        first = min(first, cutoff + 1 - min(size // self.season, 2) * self.season)
        forecast_steps = np.maximum(places[size:] - cutoff - 1, 0)
        last = cutoff + max(horizon, at_least, forecast_steps.max(initial=-1) + 1)
        return AlignedWindow(
            length=int(cutoff - first + 1),
            times=self._times_of(np.arange(first, last + 1), times, places, own),
            rows=start + np.flatnonzero(own),
            steps=places[own] - first,
            real_length=size,
            start=start,
            forecast_steps=forecast_steps,
        )

    def _times_of(self, wanted: Ints, times: Times, places: Ints, own: Bools) -> Times:
        """A time for each wanted place, from a window's rows and the calendar around them."""
        step = self.calendar.step
        if wanted[-1] > places[own][-1]:
            spare = 2 + np.timedelta64(1, "h") // step  # Some later times may be surplus too.
            later = times[-1] + step * np.arange(1, wanted[-1] - places[-1] + spare + 1)
            more_places, surplus = even_places(self.calendar, later)
            times, places = np.concatenate((times, later)), np.concatenate((places, more_places))
            own = own_places(places, np.concatenate((~own, surplus)))
        times, places = times[own], places[own]
        steps_on = np.interp(wanted, places, (times - times[0]) / step)
        steps_on += np.minimum(wanted - places[0], 0)
        return np.asarray(times[0] + steps_on * step.astype("timedelta64[us]"))

    def a_season_before(self) -> tuple[Ints, Bools]:
        """For each row, the row one season earlier in its series, and whether there is one.

        Where there is none, it is a row near that place, so that the rows never run backwards.
        """
        # Laid end to end, with more than a season between series, the places ascend throughout.
        moves = np.diff(self.places, prepend=self.places[0])
        moves[1:][np.diff(self.times) != self.calendar.step] = 2 * self.season + len(moves)
        places = np.cumsum(moves)
        own = own_places(places, self.surplus)
        rows, wanted = np.flatnonzero(own), np.maximum.accumulate(places) - self.season
        earlier = rows[np.minimum(np.searchsorted(places[rows], wanted), len(rows) - 1)]
        return earlier, own & (places[earlier] == wanted)


def own_places(places: Ints, surplus: Bools) -> Bools:
    """Which of a series' times are not surplus, and are the first to have their place."""
    candidates = np.flatnonzero(~surplus)
    highest = np.maximum.accumulate(places[candidates])
    own = np.zeros(len(places), bool)
    own[candidates] = np.append(True, np.diff(highest) > 0)[: len(candidates)]
    return own
