"""Classifying one cell of text, as a number, a date or words, and one column's name."""

import re
from datetime import date, time
from functools import lru_cache
from typing import Literal

Kind = Literal["empty", "number", "date", "clock", "text"]

JOINER = "/"
"""What stands between the parts of a column's name, or of a series' id."""

MISSING_MARKS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil"}
    | {"missing", "\\n", ".", "..", "...", "…", "-", "--", "---", "–", "—", "?", ":"}
)

# These patterns are read by both Python and Arrow, so they keep to what the two share.
UNIT = (
    r"(?:US|AU?|CA?|NZ|HK|R|S)?\$|[€£¥￥₹₩₽₺₪฿₫₴₦%]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL"
    r"|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|Rs\.?|kr\.?|S?Fr\.|zł|Kč"
)
SPACER = "[ \u00a0\u202f\u2009'’]"
# In English, German, French and Spanish, in full or cut short as spreadsheets do.
MONTHS = {
    "jan": "january|januar|janvier|janv|jan|enero|ene",
    "feb": "february|februar|febrero|feb|février|févr",
    "mar": "march|marzo|mars|mar|märz|mär|mrz",
    "apr": "april|apr|avril|avr|abril|abr",
    "may": "mayo|may|mai",
    "jun": "junio|june|juni|jun|juin",
    "jul": "julio|july|juli|jul|juillet|juil",
    "aug": "august|aug|août|agosto|ago",
    "sep": "september|septembre|septiembre|sept|sep",
    "oct": "october|octobre|octubre|oct|oktober|okt",
    "nov": "november|novembre|noviembre|nov",
    "dec": "december|dec|dezember|dez|décembre|déc|diciembre|dic",
}
_MONTHS = "|".join(MONTHS.values())
WEEKDAY = (
    "mon(?:day)?|tue(?:sday|s)?|wed(?:nesday)?|thu(?:rsday|rs?)?|fri(?:day)?|sat(?:urday)?"
    "|sun(?:day)?"
)
WEEK = "week|wk|kw|woche|semaine|semana"
MONTH_NAME = re.compile(rf"(?i)(?:{_MONTHS})\.?")
QUARTER_NAME = re.compile(r"(?i)(?:q|qtr|quarter) ?[1-4]")
CALENDAR_WORD = re.compile(rf"(?i)(?:{_MONTHS}|{WEEKDAY})\.?")


def digits_pattern(decimal: str) -> str:
    """A pattern for an unsigned number. Digits come in groups of three, or of two in India."""
    group, point = ("[.]", ",") if decimal == "," else (",", "[.]")
    grouped = (
        rf"[1-9]\d{{0,2}}(?:(?:{group}|{SPACER})\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    )
    return rf"(?:(?:{grouped}|\d+)(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"


_NUMBER = re.compile(
    rf"(?:[-+−–(\s]|{UNIT})*(?:{digits_pattern('.')}|{digits_pattern(',')})(?:[-–)\s]|{UNIT})*"
)
# With dots, 18.00.00 is a time of day because it is no date, and 18.10.20 is taken for a date.
_CLOCK = re.compile(
    r"(?i)\d\d?(?:(?::\d\d){1,2}(?:\.\d+)?|\.00\.\d\d|\.(?:1[3-9]|[2-5]\d)\.00|(?= ?[ap]m))"
    r" ?([ap]m)?"
)
_DATE_WORDS = re.compile(
    rf"{_MONTHS}|{WEEKDAY}|utc|gmt|{WEEK}|quarter|qtr|[ap]\.?m|st|nd|rd|th|fy"
    "|[tzqwmhs年月日]"
)
_DATE_SHAPE = re.compile(rf"\d\D+\d|(?:{_MONTHS})\D*\d|\d\D*(?:{_MONTHS})|^fy ?\d{{4}}$")
_ID = re.compile(
    r"(.* )?(id|key|code|sku|store|shop|item|product|article|material|series|dept|department"
    r"|location|site|station|branch|warehouse|region|country|city|state|symbol|ticker|meter"
    r"|ean|gtin|upc|barcode)"
    r"( ?(id|key|code|name|no|nr|nbr|num|number))?|name|variable"
)
ROUNDED_ID = r"(?i)^\d([.,]\d+)?e\+\d\d+$"
"""A long number as a spreadsheet saves it, without its last digits: 4.00638E+12."""
_LONGEST_DATUM = 60


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> Kind:
    """What a trimmed cell holds. A mark for a missing value counts as empty."""
    lower = cell.lower()
    if lower in MISSING_MARKS:
        return "empty"
    if len(cell) > _LONGEST_DATUM:
        return "text"
    if _NUMBER.fullmatch(cell):
        return "number"
    if _CLOCK.fullmatch(cell):
        return "clock"
    if _DATE_SHAPE.search(lower) and re.fullmatch(
        r"([-\d /.:+_']|, )*", _DATE_WORDS.sub("", lower)
    ):
        return "date"
    return "text"


def is_datum(cell: str) -> bool:
    """Whether the cell is a number, a date or a time of day."""
    return kind_of(cell) not in ("empty", "text")


def is_words(cell: str) -> bool:
    return kind_of(cell) == "text"


def as_text(cell: object, decimal: str | None) -> str:
    """A workbook's or a frame's cell as text, with no doubt about its decimal mark."""
    if isinstance(cell, float):
        if abs(cell) >= 2**53:
            return f"{cell:.16e}".replace(".", decimal or ".")  # Its last digits are lost.
        if cell.is_integer():
            return str(int(cell))
        text = str(cell)
        # A fourth decimal keeps 1.234 from looking like a thousand and more.
        return (f"{text}0" if text[-4:-3] == "." else text).replace(".", decimal or ".")
    if isinstance(cell, date | time):
        return cell.isoformat().removesuffix("T00:00:00")
    return "" if cell is None else str(cell)


def folded(name: str) -> str:
    """A column's name without its letter case and stray spaces."""
    return " ".join(name.casefold().split())


def words_of(name: str) -> str:
    """A name as lower-case words: 'order date' for OrderDate, order_date or <ORDER DATE>."""
    return folded(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name))


def is_id_name(name: str) -> bool:
    """Whether a column's name, such as 'Store ID' or 'SKU', suggests that it tells series apart."""
    return bool(_ID.fullmatch(words_of(name)))


def period_of(name: str, serials: bool = False) -> str | None:
    """The time that a column's name stands for, as in 2020-01, 1960, X1960 or 1960 [YR1960].

    With `serials`, a spreadsheet's day number also counts.
    """
    if serials and re.fullmatch(r"[34]\d{4}", name):
        return name
    text = re.sub(r"^(?:X|F|Y|YR|FY) ?(?=\d{4})| \[YR\d{4}\]$|(?<=^\d{4})\.0$", "", name)
    numbered = re.fullmatch(r"(1[5-9]|2[01])\d\d([0-5]\d([0-3]\d)?)?", text)
    return text if numbered or kind_of(text) == "date" else None
