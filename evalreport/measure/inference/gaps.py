"""The interval for a sum of absolute gaps, such as ECE.

Noise makes every gap look larger, so the sum overshoots even for a calibrated model, and an
interval centred on it would miss. This one holds each true sum that could have given the one seen.
"""

import numpy as np

from evalreport.engine.divisions import Floats

_HALVINGS = 30


def sum_of_gaps(gaps: Floats, variances: Floats, se: Floats, z: Floats) -> tuple[Floats, Floats]:
    """The two ends, from each bin's gap and variance: a row for each place, a column for each bin.

    An observed gap is a folded normal. A supposed true sum is shared among the bins by the root
    mean square of their gaps. `se` adds what the bins' variances lack: how they move together.
    """
    from scipy.special import erf

    observed, noise = np.abs(gaps).sum(axis=1), np.sqrt(variances)
    shares = np.sqrt(gaps**2 + variances)
    shares /= shares.sum(axis=1, keepdims=True)
    reach = z * se / np.sqrt(variances.sum(axis=1))
    steepness = np.where(noise > 0, shares / noise, 0) / np.sqrt(2)
    of_noise = noise * np.sqrt(2 / np.pi)

    def end(side: int) -> Floats:
        below, above = np.zeros(len(gaps)), observed + noise.sum(axis=1) + 2 * z * se
        for _ in range(_HALVINGS):
            middle = (below + above) / 2
            true, ratio = shares * middle[:, None], steepness * middle[:, None]
            mean = of_noise * np.exp(-(ratio**2)) + true * erf(ratio)
            spread = np.sqrt((true**2 + variances - mean**2).clip(0).sum(axis=1))
            too_low = mean.sum(axis=1) - side * reach * spread < observed
            below, above = np.where(too_low, middle, below), np.where(too_low, above, middle)
        return below

    return end(-1), end(1)
