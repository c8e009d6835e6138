"""Exponential smoothing in state space form (Hyndman, Koehler, Ord and Snyder 2008).

`fit.fit_each` is the way in. `forms` alone can be imported without numba.
"""


def warm_up() -> None:
    """Call each kernel once, which compiles it or loads it from disk."""
    import numpy as np

    from bench.engine.ets.decomposition import classical_decomposition
    from bench.engine.ets.fit import COMPARING, fit_each
    from bench.engine.ets.forms import Smoothing, forms_matching
    from bench.engine.ets.intermittent import smooth_aggregates, smooth_demands

    y = np.arange(12.0)
    classical_decomposition(y, 2)
    y.flags.writeable = False
    smooth_demands(y, 0.1, 0.1, True, np.empty(12))
    smooth_aggregates(y, 1, np.empty(12))
    (fit,) = fit_each(y, 2, 1, forms_matching("ANA"), Smoothing(), COMPARING)
    fit.simulate(np.zeros((1, 1)))
