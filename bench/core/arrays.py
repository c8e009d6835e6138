"""Array types, and index arithmetic on flat arrays with offsets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Texts = NDArray[np.object_]
Times = NDArray[Any]
"""datetime64[us] for dated series, int64 for the others."""


def offsets_of(lengths: Ints) -> Ints:
    """Where each of several runs starts when they are laid end to end, and where the last ends."""
    return np.concatenate(([0], np.cumsum(lengths))).astype(np.int64)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`arange(start, start + length)` for each pair, laid end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def remainder_counts(first: Ints, stop: Ints, cycle: int) -> Ints:
    """For each range(first, stop), a row that counts its numbers by their remainder mod `cycle`."""
    shift = cycle - 1 - np.arange(cycle)
    return np.asarray((stop[..., None] + shift) // cycle - (first[..., None] + shift) // cycle)


def cell_totals(
    shape: tuple[int, int], cells: tuple[Ints, Ints], weights: Floats | Bools | float = 1.0
) -> Floats:
    """A table of the total weight in each cell. The rows, columns and weights broadcast."""
    flat, each = np.broadcast_arrays(cells[0] * shape[1] + cells[1], weights)
    totals = np.bincount(flat.ravel(), each.ravel(), shape[0] * shape[1])
    return np.asarray(totals, float).reshape(shape)
