"""Binary metrics of decisions and probabilities. Those of ranking are in `ranking`.

A row has `y` and `prediction` (true for the event) and `p`, the event's probability.
"""

from dataclasses import replace
from math import inf

import polars as pl

from evalreport.metrics import credit, ranking
from evalreport.metrics.declare import EPSILON, Formula, Metric, Note, Total, counted, ratio


def short_of_certain(p: pl.Expr) -> pl.Expr:
    """A probability that is held within `EPSILON` of 0 and 1, four times as fast as by `clip`."""
    highest = 1 - EPSILON
    return pl.when(p < EPSILON).then(EPSILON).when(p > highest).then(highest).otherwise(p)


def surprise(p_true: pl.Expr) -> pl.Expr:
    """One row's log loss, from the probability that it gave to what happened."""
    return -short_of_certain(p_true).log()


def error(hit: pl.Expr, p: pl.Expr) -> pl.Expr:
    """What happened less its stated probability."""
    return pl.when(hit).then(1.0).otherwise(0.0) - p.cast(pl.Float64)


def _p_true(y: pl.Expr, p: pl.Expr) -> pl.Expr:
    """p or 1 - p. A choice between two constants takes a third of the time of one between those."""
    return (pl.when(y).then(0.0).otherwise(1.0) - p).abs()


TOTALS = {
    "weight": Total(lambda: pl.lit(True)),
    "tp": Total(lambda y, prediction: y & prediction),
    "fp": Total(lambda y, prediction: ~y & prediction),
    "fn": Total(lambda y, prediction: y & ~prediction),
    "tn": Total(lambda y, prediction: ~y & ~prediction),
    "observed": Total(lambda y: y),
    "expected": Total(lambda p: p),
    "zero_targets": Total(lambda y: ~y, "count"),
    "squared_error": Total(lambda y, p: error(y, p) ** 2, mistake=lambda k: 0.5),
    "surprise": Total(lambda y, p: surprise(_p_true(y, p)), mistake=lambda k: 2.0),
    "clipped": Total(lambda y, p: _p_true(y, p) < EPSILON, "count"),
}

CALIBRATION_BINS = 10


def calibration_bin(p: pl.Expr) -> pl.Expr:
    """The equal-width bin of a probability. Each holds its lower edge, and the last holds 1."""
    found = (p * CALIBRATION_BINS).cast(pl.UInt8, wrap_numerical=True)
    return pl.when(found < CALIBRATION_BINS).then(found).otherwise(CALIBRATION_BINS - 1)


NO_EVENTS = Note(lambda tp, fn: tp + fn == 0, "no events")
ONLY_EVENTS = Note(lambda tn, fp: tn + fp == 0, "no non-events")
_NONE_FLAGGED = Note(lambda tp, fp: tp + fp == 0, "no row is predicted an event")
_ALL_FLAGGED = Note(lambda tn, fn: tn + fn == 0, "every row is predicted an event")
_NOTHING_TO_FIND = Note(lambda tp, fp, fn: tp + fp + fn == 0, "no event is observed or predicted")


def _count(key: str, title: str, meaning: str, value: Formula) -> Metric:
    return Metric(
        key, title, meaning, key.upper(), value,
        better=None, bounds=(0, inf), scale=None, unit="count",
    )  # fmt: skip


def fbeta(tp: pl.Expr, fp: pl.Expr, fn: pl.Expr, beta: pl.Expr | float = 1.0) -> pl.Expr:
    """The F-score from counts, so that it is 0 and not undefined when nothing is found."""
    return ratio((1 + beta**2) * tp, (1 + beta**2) * tp + beta**2 * fn + fp)


def rarer_class(tp: pl.Expr, fp: pl.Expr, fn: pl.Expr, tn: pl.Expr) -> pl.Expr:
    """Equal classes lie clear of the switch, where the slope would count them both."""
    return pl.when(tp + fn < 1.001 * (tn + fp)).then(tp + fn).otherwise(tn + fp)


COUNTS = (
    _count("tp", "True positives", "Events predicted as events.", lambda tp: tp),
    _count("fp", "False positives", "Non-events predicted as events.", lambda fp: fp),
    _count("fn", "False negatives", "Events predicted as non-events.", lambda fn: fn),
    _count("tn", "True negatives", "Non-events predicted as non-events.", lambda tn: tn),
)
THRESHOLD = Metric(
    "threshold", "Threshold", "The score at which a case becomes a predicted event.",
    "event if score ≥ threshold (≤ if lower scores mean the event)",
    lambda threshold: threshold,
    better=None, bounds=(-inf, inf), scale=None, unit="amount",
    undefined=(
        Note(lambda threshold: threshold.is_nan(), "the predicted classes were given"),
        Note(lambda threshold: threshold == inf, "the best rule predicts no event at all"),
    ),
)  # fmt: skip
PREVALENCE = Metric(
    "prevalence", "Event rate", "The share of cases that are events.",
    "events / n",
    lambda observed, weight: observed / weight,
    needs="target", better=None, scale="wilson", trials=lambda weight: weight, unit="share",
)  # fmt: skip
SELECTION_RATE = Metric(
    "selection_rate", "Selection rate", "The share of cases that are predicted to be events.",
    "(TP + FP) / n",
    lambda tp, fp, fn, tn: (tp + fp) / (tp + fp + fn + tn),
    better=None, scale="wilson", trials=lambda tp, fp, fn, tn: tp + fp + fn + tn, unit="share",
    optional=True,
)  # fmt: skip
ACCURACY = Metric(
    "accuracy", "Accuracy", "The share of cases that are classified correctly.",
    "(TP + TN) / n",
    lambda tp, fp, fn, tn: (tp + tn) / (tp + fp + fn + tn),
    scale="wilson", trials=lambda tp, fp, fn, tn: tp + fp + fn + tn, unit="share",
)  # fmt: skip
MISCLASSIFICATION = replace(
    ACCURACY,
    key="misclassification_rate",
    title="Misclassification rate",
    meaning="The share of cases that are classified wrongly.",
    definition="(FP + FN) / n",
    value=lambda tp, fp, fn, tn: (fp + fn) / (tp + fp + fn + tn),
    better="lower",
)
SENSITIVITY = Metric(
    "sensitivity", "Sensitivity", "The share of events that are caught; also called recall.",
    "TP / (TP + FN)",
    lambda tp, fn: tp / (tp + fn),
    scale="wilson", trials=lambda tp, fn: tp + fn, undefined=(NO_EVENTS,), unit="share",
)  # fmt: skip
SPECIFICITY = Metric(
    "specificity", "Specificity", "The share of non-events that are left alone.",
    "TN / (TN + FP)",
    lambda tn, fp: tn / (tn + fp),
    scale="wilson", trials=lambda tn, fp: tn + fp, undefined=(ONLY_EVENTS,), unit="share",
)  # fmt: skip
PRECISION = Metric(
    "precision", "Precision", "The share of predicted events that are events.",
    "TP / (TP + FP)",
    lambda tp, fp: tp / (tp + fp),
    scale="wilson", trials=lambda tp, fp: tp + fp, undefined=(_NONE_FLAGGED,), unit="share",
)  # fmt: skip
NPV = Metric(
    "npv", "Negative predictive value", "The share of predicted non-events that are non-events.",
    "TN / (TN + FN)",
    lambda tn, fn: tn / (tn + fn),
    scale="wilson", trials=lambda tn, fn: tn + fn, undefined=(_ALL_FLAGGED,), unit="share",
)  # fmt: skip
F1 = Metric(
    "f1", "F1", "The harmonic mean of precision and sensitivity.",
    "2 TP / (2 TP + FP + FN)",
    lambda tp, fp, fn: fbeta(tp, fp, fn),
    trials=lambda tp, fp, fn: tp + (fp + fn) / 2, undefined=(_NOTHING_TO_FIND,),
)  # fmt: skip
FBETA = replace(
    F1,
    key="fbeta",
    title="F-beta",
    meaning="Like F1, with sensitivity counting β times as much as precision.",
    definition="(1 + β²) TP / ((1 + β²) TP + β² FN + FP)",
    value=fbeta,
)
BALANCED_ACCURACY = Metric(
    "balanced_accuracy", "Balanced accuracy",
    "Accuracy with both classes counting equally; any constant guess scores 50%.",
    "(sensitivity + specificity) / 2",
    lambda tp, fp, fn, tn: (tp / (tp + fn) + tn / (tn + fp)) / 2,
    trials=rarer_class, undefined=(NO_EVENTS, ONLY_EVENTS), unit="share",
)  # fmt: skip
MCC = Metric(
    "mcc", "MCC", "Matthews' correlation of predicted with observed classes; 0 is chance.",
    "(TP·TN − FP·FN) / √((TP + FP)(TP + FN)(TN + FP)(TN + FN))",
    lambda tp, fp, fn, tn: (tp * tn - fp * fn)
    / (((tp + fp) * (tn + fn)).sqrt() * ((tp + fn) * (tn + fp)).sqrt()),
    bounds=(-1, 1), trials=rarer_class,
    undefined=(NO_EVENTS, ONLY_EVENTS, _NONE_FLAGGED, _ALL_FLAGGED),
)  # fmt: skip
KAPPA = Metric(
    "kappa", "Kappa", "Cohen's agreement of predicted with observed classes; 0 is chance.",
    "(accuracy − chance agreement) / (1 − chance agreement)",
    lambda tp, fp, fn, tn: 2 * (tp * tn - fp * fn)
    / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
    bounds=(-1, 1), trials=rarer_class,
    undefined=(
        Note(
            lambda tp, fp, fn, tn: (fp + fn == 0) & ((tp == 0) | (tn == 0)),
            "only one class is observed and predicted",
        ),
    ),
)  # fmt: skip
BRIER = Metric(
    "brier", "Brier score", "The mean squared error of the probabilities.",
    "Σ (y − p)² / n",
    lambda squared_error, weight: squared_error / weight,
    needs="probability", better="lower", scale="log",
)  # fmt: skip
RASE = replace(
    BRIER,
    key="rase",
    title="RASE",
    meaning="The root average squared error of the probabilities; always saying 50% scores 0.5.",
    definition="√Brier",
    value=lambda squared_error, weight: (squared_error / weight).sqrt(),
)
LOG_LOSS = Metric(
    "log_loss", "Log loss", "The mean surprise at what happened, in nats.",
    "−Σ ln(probability given to the observed class) / n",
    lambda surprise, weight: surprise / weight,
    needs="probability", better="lower", bounds=(0, inf), scale="log",
    remarks=(
        Note(
            lambda clipped: clipped > 0,
            lambda clipped: counted(
                clipped, "row", "rows", "gave probability 0 to what happened, clipped to 2.2e-16"
            ),
        ),
    ),
)  # fmt: skip
OBSERVED_EXPECTED = Metric(
    "observed_expected", "Observed / expected",
    "What occurred over what was predicted; above 1, the predictions are too low.",
    "Σ y / Σ prediction",
    lambda observed, expected: observed / expected,
    needs="probability", better="closer", ideal=1, bounds=(0, inf), scale="log",
    undefined=(Note(lambda expected: expected == 0, "every probability is 0"),),
)  # fmt: skip
ECE = Metric(
    "ece", "Calibration error (ECE)",
    "The mean gap between predicted and observed rates, over ten equal-width bins.",
    "Σ over bins |Σ (y − p)| / n",
    lambda gap, weight: gap / weight,
    needs="probability", basis="bins", better="lower", scale="linear",
)  # fmt: skip
SLOPE = Metric(
    "calibration_slope", "Calibration slope",
    "Below 1 the probabilities are too extreme, and above 1 too timid.",
    "b in the logistic fit of y on a + b·logit(p)",
    lambda slope: slope,
    needs="probability", basis="fit", better="closer", ideal=1, bounds=(-inf, inf),
    scale="linear", costly=True,
    undefined=(
        Note(lambda slope: slope.is_nan(), "the scores are constant or separate the classes"),
    ),
)  # fmt: skip
INTERCEPT = replace(
    SLOPE,
    key="calibration_intercept",
    title="Calibration intercept",
    meaning="Above 0 the probabilities are too low overall, and below 0 too high.",
    definition="a in the logistic fit of y on a + logit(p)",
    value=lambda intercept: intercept,
    ideal=0,
    undefined=(Note(lambda intercept: intercept.is_nan(), "only one class is observed"),),
)

METRICS = (
    *COUNTS, THRESHOLD, PREVALENCE, SELECTION_RATE,
    ACCURACY, MISCLASSIFICATION, SENSITIVITY, SPECIFICITY, PRECISION, NPV, F1, FBETA,
    BALANCED_ACCURACY, MCC, KAPPA, credit.COST,
    *ranking.METRICS,
    BRIER, RASE, LOG_LOSS, OBSERVED_EXPECTED, ECE, SLOPE, INTERCEPT,
)  # fmt: skip
