"""A model's net benefit against that of treating everyone, and of treating no one.

It beats treating no one just if the event rate among the flagged is above the threshold, and
treating everyone just if the rate among the others is below it. So each test is of one proportion.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from evalreport.engine.divisions import Floats
from evalreport.measure.estimates import Estimate
from evalreport.measure.inference.intervals import is_lopsided
from evalreport.metrics import binary, clinical
from evalreport.metrics.declare import bind


def net_gains(estimates: Mapping[str, Estimate], places: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Rows of the `net_gains` table. `places` has each place's `by` and `group`."""
    benefit = estimates[clinical.NET_BENEFIT.key]
    totals = pl.DataFrame(dict(benefit.totals))
    threshold = benefit.totals["risk_threshold"]
    tp, fp, fn, tn = (benefit.totals[name] for name in ("tp", "fp", "fn", "tn"))
    flagged, spared = estimates[binary.PRECISION.key], estimates[binary.NPV.key]
    rules = {
        "none": (0.0, flagged.value, _below(flagged, threshold)),
        "all": (bind(clinical.treat_all), 1 - spared.value, _below(spared, 1 - threshold)),
    }
    for rule, (baseline, rate, p_value) in rules.items():
        yield totals.with_columns(
            *places[benefit.places],
            treat=pl.lit(rule),
            n=benefit.n,
            threshold=threshold,
            value=benefit.value,
            baseline=baseline,
            perfect=(tp + fn) / (tp + fp + fn + tn),
            rate=rate,
            p_value=p_value,
        )


@np.errstate(all="ignore")
def _below(share: Estimate, level: Floats) -> Floats:
    """The exact one-sided p that a share is below a level, on its effective number of cases."""
    from scipy.special import betainc, ndtri, stdtr

    noise = share.noise
    if noise is None:
        return np.full(len(level), np.nan)
    value, cases = share.value, noise.trials / noise.dependence
    seen = np.where(share.se > 0, value * (1 - value) / share.se**2, cases)
    # A cluster counts for more than one case only if there are enough of each kind to show that.
    is_sure = noise.clustered & noise.enough & ~is_lopsided(value, seen)
    trials = np.where(is_sure, seen, np.fmin(seen, cases))
    at_most = np.where(value < 1, betainc(trials * (1 - value), trials * value + 1, 1 - level), 1)
    # Few clusters or dates leave that number itself unsure.
    df = noise.df(exact=True)
    if noise.clustered:
        df = np.minimum(df, noise.trials - 1)
    p_value = stdtr(np.clip(df, 1, 1e12), ndtri(at_most.clip(1e-300, 1 - 1e-16)))
    # Where no case is decided otherwise than by the rule, the model is no worse than the rule.
    return np.where(np.isfinite(value), p_value, 1.0)
