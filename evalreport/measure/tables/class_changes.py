"""How much of each class a challenger catches, less what the champion catches."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evalreport.cases import Cases
from evalreport.engine import Rows
from evalreport.engine.divisions import Floats
from evalreport.engine.totals import WEIGHT, Sums, add_up
from evalreport.measure.inference.intervals import binomial_test, normal_quantile
from evalreport.measure.inference.means import effective_count, products_for, variance_about_mean
from evalreport.measure.inference.repeats import copies
from evalreport.measure.pairing import on_common_cases
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import DESIGN, Subject, side_by_side
from evalreport.measure.tables.census import by_class, is_caught


def class_comparisons(
    cases: Cases, champion: Subject, challenger: Subject, plan: Plan
) -> Iterator[pl.DataFrame]:
    """Rows of the `class_comparisons` table."""
    if not (cases.classes and champion.has("decision") and challenger.has("decision")):
        return
    if cases.paired:
        champion, challenger = on_common_cases(champion, challenger)
    if not challenger.rows.height:
        return
    with np.errstate(all="ignore"):
        test = _paired if cases.paired else _unpaired
        columns, se, p_value = test(champion, challenger, plan.k)
    columns["difference"] = columns["value"] - columns["against_value"]
    if plan.intervals:
        reach = normal_quantile(plan.level) * se
        low, high = np.clip([columns["difference"] - reach, columns["difference"] + reach], -1, 1)
        columns |= {"low": low, "high": high, "p_value": p_value}
    names = {"model": challenger.name, "against": champion.name, "metric": "sensitivity"}
    yield pl.DataFrame({**names, "class": cases.classes, **columns}).filter(pl.col("n") > 0)


_Test = tuple[dict[str, Floats], Floats, Floats]
"""The table's columns, the standard error of the difference, and p."""


def _means(rows: Rows, k: int, tested: str, **columns: pl.Expr) -> dict[str, Floats]:
    """Each column's mean in each class, with the variance of one and the effective cases."""
    terms = {name: (column, "sum") for name, column in columns.items()} | {"weight": WEIGHT}
    rows, classes = by_class(rows, k)
    sums = add_up(rows, [classes], Sums(terms, products_for(tested)))
    repeats = copies(rows, [classes])
    variance = variance_about_mean(sums, tested) / sums["weight"] ** 2 * repeats
    units = effective_count(sums) / repeats
    means = {name: sums[name] / sums["weight"] for name in columns}
    # Where no case differs, the next one still could.
    return means | {"n": sums["n"], "variance": variance + 1 / units**2, "units": units}


def _paired(champion: Subject, challenger: Subject, k: int) -> _Test:
    """McNemar's exact test, on the effective number of cases that only one model catches."""
    rows = side_by_side([champion, challenger], DESIGN, "prediction")
    old, new = (is_caught(rows, f"{i}:prediction") for i in range(2))
    change = pl.when(new).then(1.0).otherwise(0.0) - pl.when(old).then(1.0).otherwise(0.0)
    means = _means(rows, k, "gain", gain=change, old=old, lost=old & ~new)
    gain, lost = means["gain"], means["lost"]
    gained = gain + lost
    discordant = gained + lost
    spread = means["variance"] - 1 / means["units"] ** 2 + gain**2 / means["units"]
    cases = np.minimum(discordant / spread, means["units"])
    p_value = binomial_test((gained * cases).clip(0), (lost * cases).clip(0))
    columns = {"n": means["n"], "value": means["old"] + gain, "against_value": means["old"]}
    return columns, np.sqrt(means["variance"]), p_value


def _unpaired(champion: Subject, challenger: Subject, k: int) -> _Test:
    from scipy.special import ndtr

    caught = is_caught(champion.rows, "prediction")
    old, new = (_means(model.rows, k, "caught", caught=caught) for model in (champion, challenger))
    # Under the hypothesis the two share a rate, which sizes the noise when one has no spread.
    pooled = (old["caught"] + new["caught"]) / 2
    shared = pooled * (1 - pooled) * (1 / old["units"] + 1 / new["units"])
    se = np.sqrt(np.maximum(old["variance"] + new["variance"], shared))
    columns = {"n": new["n"], "value": new["caught"], "against_value": old["caught"]}
    return columns, se, 2 * ndtr(-np.abs(new["caught"] - old["caught"]) / se)
