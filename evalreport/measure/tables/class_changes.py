"""How much of each class a challenger catches, less what the champion catches."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evalreport.cases import Cases
from evalreport.engine.divisions import Division
from evalreport.measure.inference.intervals import normal_quantile
from evalreport.measure.kernels.cells import add_up, product_name
from evalreport.measure.kernels.work import Floats, columns_of
from evalreport.measure.pairing import on_common_cases
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject


def class_comparisons(
    cases: Cases, champion: Subject, challenger: Subject, plan: Plan
) -> Iterator[pl.DataFrame]:
    """Rows of the `class_comparisons` table."""
    if not (cases.classes and champion.has("decision") and challenger.has("decision")):
        return
    if cases.paired:
        champion, challenger = on_common_cases(champion, challenger)
    if challenger.frame.is_empty():
        return
    with np.errstate(all="ignore"):
        test = _paired if cases.paired else _unpaired
        found, se, p_value = test(champion.frame, challenger.frame, plan.k)
    found["difference"] = found["value"] - found["against_value"]
    if plan.intervals:
        reach = normal_quantile(plan.level) * se
        low, high = np.clip([found["difference"] - reach, found["difference"] + reach], -1, 1)
        found |= {"low": low, "high": high, "p_value": p_value}
    names = {"model": challenger.name, "against": champion.name, "metric": "sensitivity"}
    yield pl.DataFrame({**names, "class": cases.classes, **found}).filter(pl.col("n") > 0)


_Test = tuple[dict[str, Floats], Floats, Floats]
"""The table's columns, the standard error of the difference, and p."""


def _caught(rows: pl.DataFrame) -> pl.Series:
    return rows["prediction"] == rows["y"]


def _means(rows: pl.DataFrame, k: int, tested: str, **columns: pl.Series) -> dict[str, Floats]:
    """Each column's mean in each class, with the variance of one and the effective cases."""
    y = rows["y"]
    # The event is the first class.
    position = (~y).cast(pl.UInt8) if y.dtype == pl.Boolean else y
    table = columns_of(rows, ["w", "f", "cluster", "repeat"], y=position, **columns)
    terms = {name: (pl.col(name), "sum") for name in columns} | {"weight": (pl.lit(True), "sum")}
    pairs = [(tested, tested), (tested, "weight"), ("weight", "weight")]
    sums = add_up(table, [Division("y", k, 0)], terms, pairs)
    xx, xw, ww = (sums[product_name(a, b)] for a, b in pairs)
    weight, means = sums["weight"], {name: sums[name] / sums["weight"] for name in columns}
    mean = means[tested]
    variance = np.maximum(xx - 2 * mean * xw + mean * mean * ww, 0) / weight**2
    repeats = rows["repeat"].n_unique() if "repeat" in rows.columns else 1
    units = weight**2 / ww / repeats
    # Where no case differs, the next one still could.
    return means | {"n": sums["n"], "variance": variance * repeats + 1 / units**2, "units": units}


def _paired(champion: pl.DataFrame, challenger: pl.DataFrame, k: int) -> _Test:
    """McNemar's exact test, on the effective number of cases that only one model catches."""
    from scipy.special import betainc

    old, new = _caught(champion), _caught(challenger)
    gain = new.cast(pl.Int8) - old.cast(pl.Int8)
    means = _means(challenger, k, "gain", gain=gain, old=old, lost=old & ~new)
    gained = means["gain"] + means["lost"]
    discordant = gained + means["lost"]
    spread = means["variance"] - 1 / means["units"] ** 2 + means["gain"] ** 2 / means["units"]
    cases = np.minimum(discordant / spread, means["units"])
    fewer, more = np.sort([gained * cases, means["lost"] * cases], axis=0).clip(0)
    p_value = np.where(discordant > 0, np.minimum(2 * betainc(more, fewer + 1, 0.5), 1), 1)
    found = {"n": means["n"], "value": means["old"] + means["gain"], "against_value": means["old"]}
    return found, np.sqrt(means["variance"]), p_value


def _unpaired(champion: pl.DataFrame, challenger: pl.DataFrame, k: int) -> _Test:
    from scipy.special import ndtr

    old, new = (_means(rows, k, "caught", caught=_caught(rows)) for rows in (champion, challenger))
    # Under the hypothesis the two share a rate, which sizes the noise when one has no spread.
    pooled = (old["caught"] + new["caught"]) / 2
    shared = pooled * (1 - pooled) * (1 / old["units"] + 1 / new["units"])
    se = np.sqrt(np.maximum(old["variance"] + new["variance"], shared))
    found = {"n": new["n"], "value": new["caught"], "against_value": old["caught"]}
    return found, se, 2 * ndtr(-np.abs(new["caught"] - old["caught"]) / se)
