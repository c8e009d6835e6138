"""A long season as a sum of harmonics, each kept only as far as it stands out from the noise.

A few cycles cannot pin down hundreds of seasonal values. But over whole cycles a season lies only
at the harmonics of the periodogram, so the frequencies between them show how much is noise.
"""

import numpy as np

from bench.core.arrays import Floats

NEIGHBOURS = 8  # frequencies on each side of a harmonic, from which its noise is judged
NOISE_MULTIPLE = 2.0  # a harmonic under this many times its noise is dropped, as AIC would have it


def whole_cycles(y: Floats, season: int) -> Floats:
    """A row for each of the last whole cycles, of which there must be two, less a linear trend.

    The slope is that between the means of the first and last cycles, which no season affects.
    """
    whole = y[len(y) % season :]
    slope = (whole[-season:].mean() - whole[:season].mean()) / (len(whole) - season)
    level = whole - slope * np.arange(len(whole))
    return (level - level.mean()).reshape(-1, season)


def signal_to_noise(cycles: Floats) -> Floats:
    """The periodogram at harmonics 1, 2, ... of the season, over the noise at their frequencies."""
    count, season = cycles.shape
    power = np.abs(np.fft.rfft(cycles.ravel())) ** 2
    between = np.flatnonzero(np.arange(len(power)) % count)
    harmonics = count * np.arange(1, season // 2 + 1)
    nearby = np.searchsorted(between, harmonics)[:, None] + np.arange(2 * NEIGHBOURS)
    neighbours = np.pad(power[between], NEIGHBOURS, "symmetric")[nearby]
    # A median ignores another season's peaks. For an exponential variable it is log 2 of the mean.
    noise = np.median(neighbours, axis=1) / np.log(2)
    return power[harmonics] / np.maximum(noise, np.finfo(float).eps * power.max() + 1e-300)


def shrink_harmonics(pattern: Floats, strengths: Floats) -> tuple[Floats, int]:
    """One cycle with each harmonic shrunk by its `signal_to_noise`, and its degrees of freedom.

    This is the non-negative garrote (Breiman 1995). Each harmonic that is kept counts for two.
    """
    weights = 1 - NOISE_MULTIPLE / np.maximum(strengths, NOISE_MULTIPLE)
    df = min(2 * int(np.count_nonzero(weights)), len(pattern) - 1)
    return np.fft.irfft(np.fft.rfft(pattern) * np.append(0.0, weights), len(pattern)), df
