"""Read and word the contrast of some groups with the others."""

from evalreport.judge.findings.materiality import Least, Yardstick
from evalreport.metrics import Metric
from evalreport.metrics.regression import RELATIVE_LOSSES
from evalreport.results.numbers import decimals_of, in_text, plural, show
from evalreport.results.results import Row


def is_worse(metric: Metric, row: Row, least: Least) -> bool:
    """Whether the groups are worse than the rest by enough to matter."""
    if row["value"] is None or row["rest"] is None:
        return False
    return metric.merit(row["rest"]) - metric.merit(row["value"]) >= least.of(metric, row["rest"])


def against_the_rest(metric: Metric, row: Row, others: str) -> str:
    """Both figures, and what the second one is. `others` names the other groups."""
    decimals = decimals_of(metric, [row["value"], row["rest"]])
    value, rest = (show(metric, row[key], decimals) for key in ("value", "rest"))
    if metric.basis != "sums":
        rest = f"an average of {rest} within {others}"
    else:
        # RSE is taken about each group's own mean.
        rest += f" within {others}" if metric in RELATIVE_LOSSES else f" in {others}"
    return f"{in_text(metric)}{_without(row)} is {value}, against {rest}"


def in_brief(metric: Metric, row: Row) -> str:
    return show(metric, row["value"]) + _without(row)


def _without(row: Row) -> str:
    rare = row["left_out"]
    return f" without {plural(rare, 'rare class', 'rare classes')}" if rare else ""


def gaps(yardstick: Yardstick, row: Row) -> tuple[float, float]:
    """How far off the predictions are in the groups, and in the rest."""
    own, rest = (
        yardstick.gap(row[f"{side}predicted"], row[f"{side}observed"]) for side in ("", "rest_")
    )
    return own, rest


def is_further_off(yardstick: Yardstick, row: Row, least: float) -> bool:
    """Whether the predictions are this far off in the groups, and not about as far in the rest."""
    if None in (row["predicted"], row["observed"], row["rest_predicted"], row["rest_observed"]):
        return False
    own, rest = gaps(yardstick, row)
    beyond = own - rest if own > 0 else rest - own
    return abs(own) >= least and beyond >= least / 2


def off_level(yardstick: Yardstick, row: Row, others: str) -> str:
    said, seen = yardstick.shown(row["rest_predicted"], row["rest_observed"])
    told = yardstick.predicts(row["predicted"], row["observed"])
    return f"it {told}, and in {others} {said} against {seen}"
