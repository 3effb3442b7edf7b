"""The report's other numbers: bands, stability and the parts of the Brier score."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.isotonic import IsotonicRegression
from statsmodels.stats.proportion import proportion_confint

from evalreport import evaluate
from tests.metrics.samples import keys, sample


def test_bands_are_deciles_with_a_binomial_test():
    table = sample("binary", 400)
    bands = evaluate(table, **keys("binary", metrics=["auc"])).table("bands").to_dicts()
    deciles = table.sort("a", descending=True).iter_slices(40)
    for band, rows in zip(bands, deciles, strict=True):
        events, stated = rows["y"].sum(), rows["a"].mean()
        tail = min(stats.binom.cdf(events, 40, stated), stats.binom.sf(events - 1, 40, stated))
        want = (
            events / 40,
            stated,
            *proportion_confint(events, 40, method="wilson"),
            min(2 * tail, 1),
        )
        found = [band[name] for name in ("observed", "predicted", "low", "high", "p_value")]
        assert found == pytest.approx(want)


def test_psi_is_taken_on_the_deciles_of_the_reference():
    table = sample("binary", 1000, groups=2).with_columns(pl.col("a") ** (1 + pl.col("g") / 2))
    split = {"column": "g", "evaluate": 1, "reference": 0}
    found = evaluate(table, **keys("binary", metrics=["auc"], split=split)).table("stability")
    before, now = (table.filter(g=g)["a"].to_numpy() for g in range(2))
    counts = np.array([np.bincount(np.digitize(s, np.sort(before)[50::50])) for s in (before, now)])
    psi = stats.entropy(*counts) + stats.entropy(*counts[::-1])
    want = psi, stats.chi2_contingency(counts).pvalue
    assert found["psi", "p_value"].row(0) == pytest.approx(want)


@pytest.mark.parametrize(("ties", "weight"), [(False, None), (True, "w")])
def test_brier_parts_against_isotonic_regression(ties, weight):
    table = sample("binary", ties=ties)
    y, p = table["y"].to_numpy() * 1.0, table["a"].to_numpy()
    w = table["w"].to_numpy() if weight else None
    fitted = IsotonicRegression().fit(p, y, sample_weight=w).predict(p)
    own, best, constant = (
        np.average((y - said) ** 2, weights=w) for said in (p, fitted, np.average(y, weights=w))
    )
    found = evaluate(table, **keys("binary", metrics=["brier"], weight=weight)).table("brier_parts")
    assert found.row(0)[1:] == pytest.approx((own - best, constant - best, constant))
