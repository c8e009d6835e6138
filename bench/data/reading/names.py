"""Columns' names, from a header that may take several rows."""

from bench.data.reading.times import is_time_name

JOINER = "/"
"""Between the parts of a column's name, or of a series' name."""


def column_names(rows: dict[int, list[str]], header: int) -> tuple[list[str], list[int]]:
    """The names, and the rows that gave them. `rows` run from above the header to the data."""
    names, used = rows[header], [header]
    last = max(rows)
    for at in (header + 1, header - 1):
        # Prices above tickers, or years above months: a second level tells repeats apart.
        if at in rows and _repeats(names):
            joined = _joined(rows[min(at, header)], rows[max(at, header)], rows[header][0])
            if not _repeats(joined) and joined.count("") <= names.count(""):
                names, used = joined, [header, at]
    # Below the levels, pandas names the index in a row of its own.
    if last > header and is_time_name(rows[last][0]) and not any(rows[last][1:]):
        names, used = [rows[last][0], *names[1:]], [*used, last]
    return names, used


def _repeats(names: list[str]) -> bool:
    named = [name for name in names if name]
    return len(set(named)) < len(named)


def _joined(upper: list[str], lower: list[str], corner: str) -> list[str]:
    """An upper name is often written once, above the first of its columns."""
    names, above = [corner], ""
    for outer, inner in zip(upper[1:], lower[1:], strict=True):
        above = outer or above
        names.append(f"{above}{JOINER}{inner}" if above and inner else inner)
    return names
