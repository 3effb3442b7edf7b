"""Measure a mean over classes again without the rare ones, whose noise could hide a gap."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from evalreport.engine.divisions import WHOLE, Division
from evalreport.engine.totals import Sums, add_up
from evalreport.measure.estimates import Estimate, estimate
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.metrics.multiclass import is_mean_over_classes

_COMMON = 20
"""A class is common if it averages so many cases in a group."""
_MOST_LEFT_OUT = 0.1
"""Rare classes that hold more of the rows are too many to be set aside."""


class Common(NamedTuple):
    estimate: Estimate
    left_out: int


def on_common_classes(subject: Subject, keys: Iterable[str], plan: Plan) -> dict[str, Common]:
    """Those of the metrics that are means over classes, if any class is rare."""
    means = [key for key in keys if is_mean_over_classes(plan.task.by_key[key])]
    if not (means and plan.intervals and plan.divisions[1:]):
        return {}
    sizes = add_up(subject.rows, [WHOLE], Sums({}), Division("y", plan.k))["n"][0] / plan.repeats
    # The finest grouping that leaves enough rows says what is rare.
    for groups in sorted((division.size for division in plan.divisions[1:]), reverse=True):
        common = np.flatnonzero(sizes >= _COMMON * groups)
        if len(common) >= 2 and sizes[common].sum() >= (1 - _MOST_LEFT_OUT) * sizes.sum():
            break
    else:
        return {}
    if not (rare := int(np.count_nonzero(sizes)) - len(common)):
        return {}
    rows = subject.rows.filter(pl.col("y").is_in(common.tolist()))
    [found] = estimate([subject.on(rows)], plan.only(*means, divisions=plan.divisions))
    return {one.metric.key: Common(one, rare) for one in found if one.noise}
