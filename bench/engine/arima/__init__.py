"""Seasonal ARIMA with regressors, by exact maximum likelihood, and the search for its orders.

`design` prepares a series, `fit` or `automatic` estimates a model of it, and `predict` forecasts.
"""


def warm_up() -> None:
    """Call each kernel once, which compiles it or loads it from disk."""
    import numpy as np

    from bench.core.contract import Task
    from bench.engine.arima.design import make_design
    from bench.engine.arima.predict import error_of_differences, predict
    from bench.engine.arima.search import SearchSpace, search
    from bench.engine.arima.stationarity import choose_differences

    task = Task(np.sin(np.arange(12.0)), horizon=2, season=4)
    design = make_design(task, choose_differences(task.y, task.season), constant=True)
    error_of_differences(design.y, design.differences, 1)
    predict(search([design], SearchSpace((1, 0, 0, 0), 1, "aicc", stepwise=True)))
