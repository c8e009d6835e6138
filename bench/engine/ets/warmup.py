"""Calls each entry kernel once, which compiles it or loads it from disk."""

import numpy as np

from bench.engine.ets.effort import SEARCHING
from bench.engine.ets.fit import fit_each
from bench.engine.ets.forms import Smoothing, forms_matching


def warm_up() -> None:
    (fit,) = fit_each(np.arange(12.0), 2, 1, forms_matching("ANA"), Smoothing(), SEARCHING)
    fit.simulate(np.zeros((1, 1)))
