"""Sums of products of a tall matrix's columns, such as J'J, in 4 by 4 tiles kept in registers.

The matrix comes as `blocks`: each row of that has WIDTH of its columns, as lanes. The sums are
added to `gram`, which must be padded to whole lanes.
"""

import numpy as np

from bench.core.arrays import Floats
from bench.engine.kernel import lean_kernel, specialised_kernel
from bench.engine.lanes import WIDTH, Lanes, load, row_of, store

Tile = tuple[Lanes, Lanes, Lanes, Lanes]


@lean_kernel
def add_products(blocks: Floats, rows: int, columns: int, gram: Floats) -> None:
    """Add M'M to the lower triangle of `gram`."""
    for i in range(0, columns, WIDTH):
        _add_tiles(blocks, rows, i + WIDTH, blocks[i // WIDTH], 0, WIDTH, gram, i)


@lean_kernel
def add_lagged_products(
    blocks: Floats, rows: int, columns: int, backwards: Floats, lags: int, gram: Floats
) -> None:
    """Add M's products with lags 1 to `lags` of a series to the rows of `gram` from `columns` on.

    `backwards` has the series in reverse, starting with the value at M's last row.
    """
    for lag in range(0, lags, WIDTH):
        _add_tiles(blocks, rows, columns, backwards, rows + lag, -1, gram, columns + lag)


@specialised_kernel
def _add_tiles(
    blocks: Floats,
    rows: int,
    columns: int,
    others: Floats,
    first: int,
    stride: int,
    gram: Floats,
    i: int,
) -> None:
    """Add the products of M with four other columns to rows i to i + 3 of `gram`.

    Their values in a row stand together in `others`, at `first` + `stride` times the row.
    """
    for j in range(0, columns, 2 * WIDTH):
        left, tile = row_of(blocks, j // WIDTH), _load_tile(gram, i, j)
        if j + WIDTH < columns:  # two tiles at once share their reads, and wait less for their sums
            right, second = row_of(blocks, j // WIDTH + 1), _load_tile(gram, i, j + WIDTH)
            for row in range(rows):
                tile = _add_row(tile, others, first + stride * row, left[row])
                second = _add_row(second, others, first + stride * row, right[row])
            _store_tile(gram, i, j + WIDTH, second)
        else:
            for row in range(rows):
                tile = _add_row(tile, others, first + stride * row, left[row])
        _store_tile(gram, i, j, tile)


@lean_kernel
def _load_tile(gram: Floats, i: int, j: int) -> Tile:
    return load(gram, i, j), load(gram, i + 1, j), load(gram, i + 2, j), load(gram, i + 3, j)


@lean_kernel
def _store_tile(gram: Floats, i: int, j: int, tile: Tile) -> None:
    store(gram, i, j, tile[0])
    store(gram, i + 1, j, tile[1])
    store(gram, i + 2, j, tile[2])
    store(gram, i + 3, j, tile[3])


@lean_kernel
def _add_row(tile: Tile, others: Floats, index: int, across: Lanes) -> Tile:
    at = np.uint64(index)  # unsigned, or each read would test for a negative index
    return (
        tile[0] + others[at] * across,
        tile[1] + others[at + np.uint64(1)] * across,
        tile[2] + others[at + np.uint64(2)] * across,
        tile[3] + others[at + np.uint64(3)] * across,
    )
