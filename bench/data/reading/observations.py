"""What every layout is brought to: a series, a time and a value for each cell that was read."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.core.arrays import Floats, Ints, Texts
from bench.core.errors import InputError
from bench.data.reading.times import Stamps


@dataclass(frozen=True)
class Observations:
    """In the file's order, with repeats and empty values still among them."""

    ids: Texts
    series: Ints
    stamps: Stamps
    values: Floats
    rows: Ints
    """The row of the file that each came from. Negative for a row of `later_label`."""
    label: str
    reading: str
    later_label: str = ""
    regressors: Floats | None = None
    regressor_names: tuple[str, ...] = ()
    positional: bool = False
    """The file has no times, so they were counted."""
    horizon: int | None = None
    keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns that were used, under the config keys that would name them."""
    unused: tuple[str, ...] = ()
    """Columns that might tell series or times apart."""
    notes: tuple[str, ...] = ()

    def error(self, which: Sequence[int], message: str) -> InputError:
        rows = dict.fromkeys(int(self.rows[at]) for at in which)
        places = []
        for label, sign in ((self.label, 1), (self.later_label, -1)):
            if own := sorted(row * sign for row in rows if row * sign > 0):
                places.append(f"{label}, row{'s' * (len(own) > 1)} {' and '.join(map(str, own))}")
        return InputError(f"{' and '.join(places) or self.label}: {message}")
