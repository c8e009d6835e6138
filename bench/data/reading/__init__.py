"""The one path from a user's file or frame to series: table, observations, dataset."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from bench.core.calendar import Calendar
from bench.core.dataset import Dataset
from bench.core.specs import DatasetSpec
from bench.data.reading.cells import folded
from bench.data.reading.frequency import stated_calendar
from bench.data.reading.grid import Observations, to_dataset
from bench.data.reading.held_out import append_later, later_length
from bench.data.reading.layouts import observe
from bench.data.reading.sources import opening, read_table
from bench.data.reading.tsf import read_tsf
from bench.data.wording import quoted


def read_dataset(spec: DatasetSpec) -> Dataset:
    stated = stated_calendar(spec)
    source, own = observe_source(spec.frame if spec.path is None else spec.path, spec, "path")
    dataset = to_dataset(source, spec, stated or own)
    if spec.test_path:
        # A short later file may not show by itself whether the day comes first.
        reading = source.times.parsed
        form = spec.time_format or (reading.time_format if reading.description else "") or None
        named: dict[str, Any] = source.keys
        later, _ = observe_source(
            spec.test_path, replace(spec, time_format=form, **named), "test_path"
        )
        whole = to_dataset(append_later(source, later), spec, stated or own)
        dataset = replace(whole, horizon=later_length(whole, dataset, later.label))
    if not (dataset.calendar.dated or stated or own or spec.season):
        note = "There are no dates, so no season is assumed. Set `season` if there is one."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    return dataset


def observe_source(
    source: Any, spec: DatasetSpec, key: str
) -> tuple[Observations, Calendar | None]:
    """What a path or a frame holds, and the frequency if it states one."""
    if isinstance(source, Path) and ".tsf" in map(str.lower, source.suffixes[-2:]):
        with opening(source, spec, key) as label:
            return read_tsf(source, label, spec)
    found = observe(read_table(source, spec, key), spec)
    return _checked_ids(found, spec), None


def _checked_ids(found: Observations, spec: DatasetSpec) -> Observations:
    """Ids that look alike and never share a time are one series with a slip in its name."""
    if len(set(found.ids)) < len(found.ids):
        ((name, _),) = Counter(found.ids).most_common(1)
        raise found.error([], f"two series are named {quoted(name)}. Rename one.")
    firsts: dict[str, int] = {}
    for series, name in enumerate(found.ids):
        twin = firsts.setdefault(folded(normalize("NFKC", name)).rstrip("."), series)
        if twin != series:
            one, other = (np.flatnonzero(found.series == each) for each in (twin, series))
            if np.isin(found.times.codes[one], found.times.codes[other]).any():
                return found  # In this file such differences do tell series apart.
            pair = f"{quoted(found.ids[twin])} and {quoted(name)} look like one series"
            if spec.duplicates:
                # The rows of a log seldom share a time, so that shows nothing.
                return replace(found, notes=(*found.notes, f"{pair}, but are kept as two."))
            raise found.error(
                [one[0], other[0]],
                f"{pair}. Spell them alike, or more differently if they are two.",
            )
    return found
