"""`boosted`: one model for all series and steps, a pooled autoregression corrected by trees.

`examples` cuts past origins from the panel, `linear` fits the autoregression to them, `features`
describes each of their steps, and `trees` learns what the autoregression missed.
"""

from typing import Annotated

from annotated_types import Ge, Gt, Le

from bench.core.contract import Forecast, Panel


def boosted(
    panel: Panel,
    trees: Annotated[int, Ge(1), Le(10_000)] | None = None,
    learning_rate: Annotated[float, Gt(0), Le(1)] = 0.13,
) -> list[Forecast]:
    """Gradient-boosted trees over all series, on lags, the calendar and every kind of regressor."""
    from bench.models.boosted.trees import forecast_panel  # It imports scikit-learn.

    return forecast_panel(panel, trees, learning_rate)
