"""`test_path`: a second file of later values, whose length is the dataset's own horizon."""

from dataclasses import replace

import numpy as np

from bench.core.arrays import Ints, Times
from bench.core.dataset import Dataset
from bench.core.errors import InputError
from bench.data.reading.grid import Observations
from bench.data.reading.regressors import joined_regressors
from bench.data.reading.times import RowTimes, step_numbers
from bench.data.wording import listed, quoted


def append_later(train: Observations, test: Observations) -> Observations:
    """The observations of both files together."""
    series = _same_series(train, test)
    early, late = train.times, test.times
    if train.positional != test.positional or early.parsed.local.dtype != late.parsed.local.dtype:
        raise InputError(f"{test.label}: its times are not like those of {train.label}.")
    if train.positional:
        ends = _last(train, early.codes, 0)
        times = step_numbers(np.concatenate((early.codes, late.codes + ends[series] + 1)))
    else:
        _check_later(train, test, series)
        codes = np.where(late.codes < 0, late.codes, late.codes + len(early.parsed.local))
        times = RowTimes(
            np.concatenate((early.codes, codes)), early.parsed.followed_by(late.parsed)
        )
    regressors, categories = joined_regressors(train, test)
    return replace(
        train,
        series=np.concatenate((train.series, series)),
        times=times,
        values=np.concatenate((train.values, test.values)),
        rows=np.concatenate((train.rows, test.rows)),
        regressors=regressors,
        categories=categories,
        later_file=(len(train.rows), test.label),
        reading=f"{train.reading}; later values from {test.label}",
        notes=(*train.notes, *(f"{test.label}: {note}" for note in test.notes)),
    )


def later_length(whole: Dataset, train: Dataset, label: str) -> int:
    """How many periods the later file added. It must be the same for every series."""
    if len(whole.ids) != len(train.ids):
        extra = np.setdiff1d(whole.ids, train.ids)
        raise InputError(f"{label}: series {listed(extra)} have no earlier values to train on.")
    added = whole.lengths - train.lengths
    if added.min() < 1 or added.min() != added.max():
        short, long = int(added.argmin()), int(added.argmax())
        other = f", and to {quoted(whole.ids[long])} {added[long]}" if long != short else ""
        raise InputError(
            f"{label}: to series {quoted(whole.ids[short])} it adds {added[short]} periods{other}. "
            "`test_path` must add the same number to each. Otherwise, join the two files."
        )
    return int(added[0])


def _same_series(train: Observations, test: Observations) -> Ints:
    """The later rows' series, numbered as in the earlier file."""
    if len(train.ids) == len(test.ids) == 1:
        return test.series
    places = {name: place for place, name in enumerate(train.ids)}
    if unknown := [name for name in test.ids if name not in places]:
        raise InputError(f"{test.label}: series {listed(unknown)} are not in {train.label}.")
    return np.array([*(places[name] for name in test.ids), -1])[test.series]


def _last(source: Observations, times: Times, least: int) -> Ints:
    """The last of these times at which each series has a value, or `least`."""
    valued, last = source.valued, np.full(len(source.ids), least)
    np.maximum.at(last, source.series[valued], times[valued])
    return last


def _exact(times: RowTimes) -> Ints:
    """Each observation's time as a number."""
    return times.parsed.exact.astype(np.int64)[times.codes]


def _check_later(train: Observations, test: Observations, series: Ints) -> None:
    ends = _last(train, _exact(train.times), np.iinfo(np.int64).min)
    early = (_exact(test.times) <= ends[series]) & test.valued
    if early.any():
        raise test.error(
            [int(early.argmax())],
            f"this time is not after the series' last in {train.label}. `test_path` holds later "
            "values only.",
        )
