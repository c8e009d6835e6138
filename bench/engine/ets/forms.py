"""The forms of ETS, their names and their sizes. Does not import numba."""

import re
from functools import cache, lru_cache
from itertools import product
from math import isnan, nan
from typing import NamedTuple

NONE, ADDITIVE, MULTIPLICATIVE, DAMPED = range(4)
_LETTERS = ("N", "A", "M", "Ad")
_PATTERN = re.compile("([AMZ])(N|Ad|A|Z)([NAMZ])")

LONGEST_FREE_SEASON = 24
"""Above this, the first seasonal states stay out of the optimiser, whose step costs O(n m²)."""


class Form(NamedTuple):
    error: int
    trend: int
    season: int

    @property
    def multiplicative(self) -> bool:
        return MULTIPLICATIVE in (self.error, self.season)


class Smoothing(NamedTuple):
    """In error-correction form, so beta is alpha times the beta* of Holt's method.

    Among parameters that a user gives, NaN means that it is to be estimated.
    """

    alpha: float = nan
    beta: float = nan
    gamma: float = nan
    phi: float = nan


@cache
def name_of(form: Form) -> str:
    return f"ETS({','.join(_LETTERS[part] for part in form)})"


@cache
def forms_matching(code: str) -> tuple[Form, ...]:
    """The forms that a code such as 'MAdM' stands for, simplest first. Z leaves a part open.

    Additive errors with a multiplicative season have infinite variance, so Z never picks them.
    """
    if not (match := _PATTERN.fullmatch(code)):
        raise ValueError(
            f"'{code}' is no ETS form. Write the error (A or M), the trend (N, A or Ad) and the "
            "season (N, A or M), as in MAdM. Z in any place has that part chosen."
        )
    choices = (("A", "M"), ("N", "A", "Ad"), ("N", "A", "M"))
    errors, trends, seasons = (
        [_LETTERS.index(letter) for letter in (every if part == "Z" else (part,))]
        for part, every in zip(match.groups(), choices, strict=True)
    )
    return tuple(
        Form(error, trend, season)
        for season, trend, error in product(seasons, trends, errors)
        if (error, season) != (ADDITIVE, MULTIPLICATIVE) or code[0] + code[-1] == "AM"
    )


@cache
def smoothing_names(form: Form) -> tuple[str, ...]:
    used = (True, form.trend != NONE, form.season != NONE, form.trend == DAMPED)
    return tuple(name for name, has in zip(Smoothing._fields, used, strict=True) if has)


@lru_cache(maxsize=4096)
def count_parameters(form: Form, seasonal_states: int, given: Smoothing) -> int:
    """Smoothing parameters and first states to estimate, plus one for the variance."""
    smoothing = sum(isnan(getattr(given, name)) for name in smoothing_names(form))
    return smoothing + 1 + (form.trend != NONE) + (seasonal_states if form.season else 0) + 1


def points_needed(form: Form, season: int, given: Smoothing) -> int:
    """Enough for an AICc, and two seasons where there is one."""
    return max(count_parameters(form, season - 1, given) + 2, 2 * season if form.season else 0)
