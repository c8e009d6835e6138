"""The M4 competition's test for a season (Makridakis, Spiliotis and Assimakopoulos 2020)."""

import numpy as np

from bench.core.arrays import Bools, Floats

CRITICAL_VALUE = 1.645  # of the standard normal, for a two-sided test at 10%


@np.errstate(invalid="ignore")
def is_seasonal(y: Floats, season: int) -> Bools:
    """Whether the autocorrelation r(m) at the season's lag differs from zero, in each row.

    Its variance is Bartlett's: (1 + 2 (r(1)^2 + ... + r(m - 1)^2)) / n.
    """
    n = y.shape[-1]
    padded = 1 << (n + season).bit_length()  # so that no lag wraps round
    spectrum = np.fft.rfft(y - y.mean(axis=-1, keepdims=True), padded)
    covariances = np.fft.irfft(spectrum.real**2 + spectrum.imag**2, padded)
    r = covariances[..., 1 : season + 1] / covariances[..., :1]
    deviation = np.sqrt((1 + 2 * (r[..., :-1] ** 2).sum(axis=-1)) / n)
    varies = y.min(axis=-1) < y.max(axis=-1)
    return np.asarray((season > 1) & varies & (np.abs(r[..., -1]) > CRITICAL_VALUE * deviation))
