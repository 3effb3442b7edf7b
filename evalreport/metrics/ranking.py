"""Metrics of how a score orders events and non-events. All are exact with ties.

They are totals over *steps*. A step is a score that an event has:

| Column | The weight of |
|---|---|
| `events` | the events at this step |
| `tp`, `fp` | the events and the non-events at or above it |
| `tp_above`, `fp_above` | those strictly above it |
| `positives`, `negatives` | all the events and non-events of the group |

`weight_squares` is the group's sum of squared weights. For an influence, the non-events between
two steps are a step too. There, `onward` sums a column from each step down to the group's lowest,
and `largest` gives its maximum in the group.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import polars as pl

from evalreport.metrics.declare import Influence, Metric, Note, Total, ratio
from evalreport.metrics.ordered import Ordered

Sides = tuple[pl.Expr, pl.Expr]
Window = Callable[[pl.Expr], pl.Expr]
E = pl.Expr


def steps(events: Ordered, others: Ordered, firsts: E, among: E | None = None) -> dict[str, E]:
    """The steps' columns, from the lowest score up. `firsts` is `events.distinct()`.

    Where no scores are tied, each event's position `among` the others spares the search for it.
    """
    scores, tp = events.values.gather(firsts), events.weight_from(firsts)
    tp_above = tp.shift(-1, fill_value=0.0)
    fp = others.reaching(scores) if among is None else others.weight_from(among)
    return {
        "events": tp - tp_above,
        "tp": tp,
        "fp": fp,
        "tp_above": tp_above,
        "fp_above": others.reaching(scores, strictly=True) if among is None else fp,
    }


def _gap(tp: E, fp: E, positives: E, negatives: E) -> E:
    return tp / positives - fp / negatives


TOTALS = {
    "concordant": Total(lambda events, fp, negatives: events * (negatives - fp)),
    "discordant": Total(lambda events, fp_above: events * fp_above),
    "tied": Total(lambda events, fp, fp_above: events * (fp - fp_above)),
    "precision_at": Total(lambda events, tp, fp: events * tp / (tp + fp)),
    "precision_above": Total(
        lambda events, tp_above, fp_above: events * ratio(tp_above, tp_above + fp_above, 1)
    ),
    # The curve is furthest above the diagonal just after a step, and furthest below just before.
    "lead": Total(_gap, "max"),
    "lag": Total(
        lambda tp_above, fp_above, positives, negatives: (
            -_gap(tp_above, fp_above, positives, negatives)
        ),
        "max",
    ),
}


def _net_pairs(tp: E, fp: E, tp_above: E, fp_above: E, positives: E, negatives: E) -> Sides:
    """One row's concordant pairs less its discordant ones."""
    return negatives - fp - fp_above, tp + tp_above - positives


def _auc_influence(
    tp: E, fp: E, tp_above: E, fp_above: E, positives: E, negatives: E, concordant: E, discordant: E
) -> Sides:
    event, other = _net_pairs(tp, fp, tp_above, fp_above, positives, negatives)
    net, half = concordant - discordant, 0.5 / (positives * negatives)
    return (event - net / positives) * half, (other - net / negatives) * half


def _gamma_influence(
    tp: E, fp: E, tp_above: E, fp_above: E, positives: E, negatives: E, concordant: E, discordant: E
) -> Sides:
    event, other = _net_pairs(tp, fp, tp_above, fp_above, positives, negatives)
    share = 1 / (concordant + discordant)
    gamma = (concordant - discordant) * share
    return (
        (event - gamma * (negatives - fp + fp_above)) * share,
        (other - gamma * (positives - tp + tp_above)) * share,
    )


def _all_pairs(positives: E, negatives: E, weight_squares: E) -> E:
    return ((positives + negatives) ** 2 - weight_squares) / 2


def _tau_influence(
    tp: E, fp: E, tp_above: E, fp_above: E, positives: E, negatives: E,
    concordant: E, discordant: E, weight_squares: E,
) -> Sides:  # fmt: skip
    event, other = _net_pairs(tp, fp, tp_above, fp_above, positives, negatives)
    mean = 2 * (concordant - discordant) / (positives + negatives)
    share = 1 / _all_pairs(positives, negatives, weight_squares)
    return (event - mean) * share, (other - mean) * share


def _average_precision_influence(
    events: E, tp: E, fp: E, positives: E, precision_at: E, onward: Window
) -> Sides:
    pull = events / (tp + fp) ** 2
    event = tp / (tp + fp) + onward(pull * fp) - precision_at / positives
    return event / positives, -onward(pull * tp) / positives


def _trapezoid_influence(
    events: E, tp: E, fp: E, tp_above: E, fp_above: E, positives: E,
    precision_at: E, precision_above: E, onward: Window,
) -> Sides:  # fmt: skip
    pull, pull_above = events / (tp + fp) ** 2, ratio(events, (tp_above + fp_above) ** 2)
    event = (
        tp / (tp + fp)
        + ratio(tp_above, tp_above + fp_above, 1)
        + onward(pull * fp + pull_above * fp_above)
        - pull_above * fp_above
        - (precision_at + precision_above) / positives
    )
    other = pull_above * tp_above - onward(pull * tp + pull_above * tp_above)
    half = 0.5 / positives
    return event * half, other * half


def _ks_influence(
    tp: E, fp: E, tp_above: E, fp_above: E, positives: E, negatives: E, lead: E, lag: E,
    largest: Window,
) -> Sides:  # fmt: skip
    """At the threshold where the gap is largest, it is a difference of two proportions."""
    leads = lead >= lag
    cut_tp = pl.when(leads).then(tp).otherwise(tp_above)
    cut_fp = pl.when(leads).then(fp).otherwise(fp_above)
    sign = pl.when(leads).then(1.0).otherwise(-1.0)
    widest = (
        sign * _gap(cut_tp, cut_fp, positives, negatives) >= pl.max_horizontal(lead, lag) - 1e-15
    )
    top_tp, top_fp = (largest(pl.when(widest).then(cut).otherwise(0.0)) for cut in (cut_tp, cut_fp))

    def moved(above: E, top: E, size: E, side: E) -> E:
        share = top / size
        return pl.when(above).then(side * (1 - share) / size).otherwise(-side * share / size)

    return (
        moved(tp <= top_tp, top_tp, positives, sign),
        moved(fp <= top_fp, top_fp, negatives, -sign),
    )


_NO_EVENTS = Note(lambda positives: positives == 0, "no events")
_ONLY_EVENTS = Note(lambda negatives: negatives == 0, "no non-events")

CONCORDANT = Metric(
    "concordant", "Concordant pairs",
    "Pairs of an event and a non-event in which the score ranks the event first.", "C",
    lambda concordant: concordant,
    needs="score", basis="ranks", better=None, bounds=(0, inf), scale=None, unit="count",
)  # fmt: skip
DISCORDANT = replace(
    CONCORDANT,
    key="discordant",
    title="Discordant pairs",
    meaning="Pairs of an event and a non-event in which the score ranks the event last.",
    definition="D",
    value=lambda discordant: discordant,
)
TIED = replace(
    CONCORDANT,
    key="tied",
    title="Tied pairs",
    meaning="Pairs of an event and a non-event that have the same score.",
    definition="T",
    value=lambda tied: tied,
)
AUC = Metric(
    "auc", "AUC",
    "How often an event is ranked above a non-event, a tie counting half; 0.5 is chance.",
    "1/2 + (C − D) / (2 (C + D + T))",
    lambda concordant, discordant, positives, negatives: 0.5
    + (concordant - discordant) / (2 * positives * negatives),
    needs="score", basis="ranks", undefined=(_NO_EVENTS, _ONLY_EVENTS),
    influence=Influence(_auc_influence),
)  # fmt: skip
GINI = replace(
    AUC,
    key="gini",
    title="Gini",
    meaning="AUC rescaled so that chance is 0; also called Somers' D.",
    definition="2 AUC − 1",
    value=lambda concordant, discordant, positives, negatives: (
        (concordant - discordant) / (positives * negatives)
    ),
    bounds=(-1, 1),
    influence=Influence(_auc_influence, 2),
)
GAMMA = replace(
    GINI,
    key="gamma",
    title="Gamma",
    meaning="Goodman and Kruskal's rank correlation, which leaves tied pairs out.",
    definition="(C − D) / (C + D)",
    value=lambda concordant, discordant: (concordant - discordant) / (concordant + discordant),
    undefined=(
        *AUC.undefined,
        Note(lambda concordant, discordant: concordant + discordant == 0, "every pair is tied"),
    ),
    influence=Influence(_gamma_influence, untied=GINI.influence),
)
TAU_A = replace(
    GINI,
    key="tau_a",
    title="Tau-a",
    meaning="Kendall's rank correlation, over all pairs of cases.",
    definition="(C − D) / (n (n − 1) / 2)",
    value=lambda concordant, discordant, positives, negatives, weight_squares: (
        (concordant - discordant) / _all_pairs(positives, negatives, weight_squares)
    ),
    influence=Influence(_tau_influence),
)
KS = replace(
    AUC,
    key="ks",
    title="KS",
    meaning="The Kolmogorov-Smirnov gap between the scores of events and of non-events.",
    definition="max over thresholds |sensitivity − (1 − specificity)|",
    value=lambda lead, lag: pl.max_horizontal(lead, lag) + 0.0,
    influence=Influence(_ks_influence),
)
AVERAGE_PRECISION = replace(
    AUC,
    key="average_precision",
    title="Average precision",
    meaning="The mean precision at the scores of the events; chance is the event rate.",
    definition="Σ (gain in sensitivity) × precision",
    value=lambda precision_at, positives: precision_at / positives,
    undefined=(_NO_EVENTS,),
    influence=Influence(_average_precision_influence),
)
PR_AUC_TRAPEZOID = replace(
    AVERAGE_PRECISION,
    key="pr_auc_trapezoid",
    title="PR AUC (trapezoid)",
    meaning="The area under the precision-recall points joined by lines; it flatters tied scores.",
    definition="Σ (gain in sensitivity) × (precision + previous precision) / 2",
    value=lambda precision_at, precision_above, positives: (
        (precision_at + precision_above) / (2 * positives)
    ),
    influence=Influence(_trapezoid_influence),
)

METRICS = (
    CONCORDANT, DISCORDANT, TIED, AUC, GINI, GAMMA, TAU_A, KS, AVERAGE_PRECISION, PR_AUC_TRAPEZOID,
)  # fmt: skip
