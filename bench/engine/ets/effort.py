"""Where the searches start, and how far they go.

The likelihood often has several peaks: a level that follows the data, a slope that does, or a
fixed line, each with a changing or a fixed season. A start is alpha, the shares of beta and
gamma, and phi. The first is the most central, for when it is the only one.
"""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Floats

_PLAIN = np.array(
    [
        (0.5, 0.5, 0.0, 0.98),
        (0.3, 0.05, 0.0, 0.95),
        (0.9, 0.5, 0.0, 0.9),
        (0.05, 0.9, 0.0, 0.9),
        (0.0, 0.0, 0.0, 0.9),
    ]
)
_SEASONAL = np.array(
    [
        (0.5, 0.1, 0.05, 0.97),
        (0.9, 0.5, 0.0, 0.9),
        (0.05, 0.9, 0.0, 0.9),
        (0.3, 0.3, 0.0, 0.9),
        (0.0, 0.0, 0.0, 0.97),
    ]
)
# A quick slope can follow a long, smooth season one step ahead, and then runs away with the
# forecast. So that peak is not sought.
_LONG_SEASONAL = np.array([(0.3, 0.0, 0.3, 0.97), (0.8, 0.0, 0.0, 0.9), (0.02, 0.0, 0.05, 0.97)])
LONG_SEASON = 24

ROUGH_GAIN = 0.5  # in -2 log L: enough while the seasonal states are still held
SEARCH_GAIN = 1e-2  # enough to tell peaks, and forms, apart
FINAL_GAIN = 1e-5  # for the model that is reported


@dataclass(frozen=True)
class Effort:
    plain_starts: int | None
    """How many to try for a form without a season. None means all."""
    seasonal_starts: int | None
    polish: bool
    """Whether the best search goes on to the final gain."""
    most_beta: float = 1.0

    def starts(self, season: int) -> tuple[Floats, Floats]:
        seasonal = _SEASONAL if season < LONG_SEASON else _LONG_SEASONAL
        return _PLAIN[: self.plain_starts], seasonal[: self.seasonal_starts]


FIXED_FORM = Effort(None, None, polish=True)
# One start a form, as in R. More find a higher peak for some series, but did not
# improve the forecasts of the competition data.
SEARCHING = Effort(1, 1, polish=False)
CHOSEN_FORM = Effort(1, 1, polish=True)
# On short series, maximum likelihood often has the slope chase the last change or two.
BLENDING = Effort(2, 1, polish=False, most_beta=0.3)
