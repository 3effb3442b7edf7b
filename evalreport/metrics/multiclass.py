"""Multiclass metrics.

A row has `y` and `prediction` (positions of classes) and the columns made by `summarise`. The
totals in `CLASS_TOTALS` are taken over classes, each with its own `tp`, `fp` and `fn`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import sqrt
from operator import add

import polars as pl

from evalreport.metrics import binary, ranking
from evalreport.metrics.declare import (
    EPSILON,
    Formula,
    Metric,
    Note,
    Total,
    counted,
    ratio,
)

_ZERO, _ONE = pl.lit(0, pl.UInt16), pl.lit(1, pl.UInt16)
_FEW_CLASSES = 32


def add_all(terms: Sequence[pl.Expr]) -> pl.Expr:
    """Add in a fixed order, as a tree that stays shallow with a thousand classes."""
    if len(terms) <= 8:
        return reduce(add, terms)
    return add_all(terms[: len(terms) // 2]) + add_all(terms[len(terms) // 2 :])


def probability_of(position: pl.Expr, probabilities: Sequence[pl.Expr]) -> pl.Expr:
    """Each row's probability for the class at `position`."""
    return add_all(
        [pl.when(position != j).then(0.0).otherwise(p) for j, p in enumerate(probabilities)]
    )


def most_probable(probabilities: Sequence[pl.Expr]) -> pl.Expr:
    """The position of each row's most probable class, the first winning a tie."""
    k = len(probabilities)
    if k > _FEW_CLASSES:
        return pl.concat_arr(list(probabilities)).arr.arg_max()
    # Polars' `arg_max` costs as much a row as comparing a hundred columns does.
    named = [p.alias(str(j)) for j, p in enumerate(probabilities)]
    row = pl.struct(named, highest=pl.max_horizontal(probabilities))
    at_highest = (
        pl.when(pl.field(str(j)) == pl.field("highest")).then(pl.lit(j, pl.UInt32)).otherwise(k - 1)
        for j in range(k)
    )
    return row.struct.with_fields(first=pl.min_horizontal(at_highest)).struct.field("first")


def summarise(y: pl.Expr, p_true: pl.Expr, probabilities: Sequence[pl.Expr]) -> dict[str, pl.Expr]:
    """What the metrics need from a row of probabilities, besides `p_true` for its own class."""
    ahead = [
        pl.when((p > p_true) | ((p == p_true) & (y > j))).then(_ONE).otherwise(_ZERO)
        for j, p in enumerate(probabilities)
    ]
    return {
        "distance": add_all([binary.error(y == j, p) ** 2 for j, p in enumerate(probabilities)]),
        "classes_ahead": add_all(ahead),
    }


def uniform_rase(k: int) -> float:
    """The RASE of giving each of k classes the same probability."""
    return sqrt(k - 1) / k


def worst_rase(k: int) -> float:
    """The RASE of being certain and wrong every time."""
    return sqrt(2 / k)


TOTALS = {
    "weight": binary.TOTALS["weight"],
    "correct": Total(lambda y, prediction: y == prediction),
    "squared_error": Total(lambda distance: distance, mistake=lambda k: 1.0),
    "surprise": Total(lambda p_true: binary.surprise(p_true), mistake=lambda k: 2.0),
    "clipped": Total(lambda p_true: p_true < EPSILON, "count"),
    "in_top_2": Total(lambda classes_ahead: classes_ahead < 2),
}

CLASS_TOTALS = {
    "cases": Total(lambda tp, fn: tp + fn),
    "hits": Total(lambda tp: tp),
    "chance": Total(lambda tp, fp, fn: (tp + fn) * (tp + fp)),
    "observed_squares": Total(lambda tp, fn: (tp + fn) ** 2),
    "predicted_squares": Total(lambda tp, fp: (tp + fp) ** 2),
    "precisions": Total(lambda tp, fp: ratio(tp, tp + fp)),
    "recalls": Total(lambda tp, fn: ratio(tp, tp + fn)),
    "f1s": Total(lambda tp, fp, fn: binary.fbeta(tp, fp, fn)),
    "fbetas": Total(binary.fbeta),
    "weighted_precisions": Total(lambda tp, fp, fn: (tp + fn) * ratio(tp, tp + fp)),
    "weighted_f1s": Total(lambda tp, fp, fn: (tp + fn) * binary.fbeta(tp, fp, fn)),
    "weighted_fbetas": Total(lambda tp, fp, fn, beta: (tp + fn) * binary.fbeta(tp, fp, fn, beta)),
    "present": Total(lambda tp, fp, fn: tp + fp + fn > 0, "count"),
    "observed": Total(lambda tp, fn: tp + fn > 0, "count"),
    "predicted": Total(lambda tp, fp: tp + fp > 0, "count"),
}


def notes_on_absence(one: str, many: str) -> tuple[Note, Note]:
    """For a mean over classes, by these names: those never predicted, and those never observed."""
    never_predicted = Note(
        lambda present, predicted: present > predicted,
        lambda present, predicted: counted(
            present - predicted, one, many, "never predicted, counted as 0"
        ),
    )
    never_observed = Note(
        lambda present, observed: present > observed,
        lambda present, observed: counted(
            present - observed, one, many, "never observed, counted as 0"
        ),
    )
    return never_predicted, never_observed


_NEVER_PREDICTED, _NEVER_OBSERVED = notes_on_absence("class", "classes")
_ONE_OBSERVED = Note(lambda observed: observed < 2, "only one class is observed")
_LEFT_OUT = Note(
    lambda observed, k: observed < k,
    lambda observed, k: counted(k - observed, "class", "classes", "never observed, left out"),
)


def _averages(
    key: str, title: str, macro: Formula, weighted: Formula, of: Metric, *remarks: Note
) -> tuple[Metric, Metric]:
    name = title if title.startswith("F") else title.lower()
    plain = Metric(
        f"{key}_macro", f"{title} (macro)",
        f"The mean {name} of the classes observed or predicted, each counting equally.",
        f"Σ {name} of class / number of classes",
        macro, basis="classes", trials=of.trials, remarks=remarks,
    )  # fmt: skip
    return plain, replace(
        plain,
        key=f"{key}_weighted",
        title=f"{title} (weighted)",
        meaning=f"The mean {name} of the classes, each counting by how often it is observed.",
        definition=f"Σ share of class × {name} of class",
        value=weighted,
        trials=None,
        remarks=tuple(note for note in remarks if note is not _NEVER_OBSERVED),
    )


ACCURACY = replace(
    binary.ACCURACY,
    definition="correct / n",
    value=lambda correct, weight: correct / weight,
    trials=lambda weight: weight,
)
MISCLASSIFICATION = replace(
    binary.MISCLASSIFICATION,
    definition="1 − accuracy",
    value=lambda correct, weight: 1 - correct / weight,
    trials=lambda weight: weight,
)
BALANCED_ACCURACY = Metric(
    "balanced_accuracy", "Balanced accuracy",
    "The mean recall of the observed classes; any constant guess scores one over their number.",
    "Σ recall of class / number of observed classes",
    lambda recalls, observed: recalls / observed,
    basis="classes", trials=binary.SENSITIVITY.trials, unit="share",
)  # fmt: skip
MCC = replace(
    binary.MCC,
    definition="(n·correct − Σ oₖpₖ) / √((n² − Σ oₖ²)(n² − Σ pₖ²)), for class totals oₖ and pₖ",
    value=lambda cases, hits, chance, observed_squares, predicted_squares: (
        (cases * hits - chance)
        / ((cases**2 - observed_squares).sqrt() * (cases**2 - predicted_squares).sqrt())
    ),
    basis="classes",
    trials=None,
    undefined=(_ONE_OBSERVED, Note(lambda predicted: predicted < 2, "only one class is predicted")),
)
KAPPA = replace(
    binary.KAPPA,
    value=lambda cases, hits, chance: (cases * hits - chance) / (cases**2 - chance),
    basis="classes",
    trials=None,
    undefined=(Note(lambda present: present < 2, "only one class is observed and predicted"),),
)
BRIER = replace(
    binary.BRIER,
    meaning="The squared error of the probabilities, summed over the classes.",
    definition="Σᵢ Σⱼ (δᵢⱼ − pᵢⱼ)² / n",
    bounds=(0, 2),
)
RASE = replace(
    binary.RASE,
    meaning="The root average squared error of the probabilities. With k classes it runs from 0 "
    "to √(2/k), and uniform guessing scores √(k − 1)/k.",
    definition="√(Brier / k)",
    value=lambda squared_error, weight, k: (squared_error / (weight * k)).sqrt(),
)
TOP_2 = replace(
    ACCURACY,
    key="top_2_accuracy",
    title="Top-2 accuracy",
    meaning="The share of cases whose class is one of the two most probable.",
    definition="cases with their class in the top two / n",
    value=lambda in_top_2, weight: in_top_2 / weight,
    needs="probability",
)
AUC_MACRO = Metric(
    "auc_ovr_macro", "AUC (macro)",
    "The mean AUC of each observed class against the rest; 0.5 is chance.",
    "Σ AUC of class / number of observed classes",
    lambda aucs, observed: aucs / observed,
    needs="probability", basis="class_ranks", undefined=(_ONE_OBSERVED,), remarks=(_LEFT_OUT,),
)  # fmt: skip
AUC_WEIGHTED = replace(
    AUC_MACRO,
    key="auc_ovr_weighted",
    title="AUC (weighted)",
    meaning="The mean AUC of each class against the rest, each counting by how often it occurs.",
    definition="Σ share of class × AUC of class",
    value=lambda weighted_aucs, cases: weighted_aucs / cases,
    remarks=(),
)
HAND_TILL = replace(
    AUC_MACRO,
    key="auc_hand_till",
    title="AUC (Hand-Till)",
    meaning="The mean AUC over all pairs of classes; class frequencies do not affect it.",
    definition="mean over ordered pairs (i, j) of the AUC of pᵢ on classes i and j",
    basis="class_pairs",
    costly=True,
)
AVERAGE_PRECISION = replace(
    AUC_MACRO,
    key="average_precision_macro",
    title="Average precision (macro)",
    meaning="The mean average precision of each observed class against the rest.",
    definition="Σ average precision of class / number of observed classes",
    value=lambda average_precisions, observed: average_precisions / observed,
)


@dataclass(frozen=True)
class Mean:
    """How a total gathers a binary metric `of` each class against the rest.

    With `weighted`, each class's value counts by its size. With `balanced`, the rows are first
    reweighted so that all classes weigh the same, which turns the macro AUC into Hand and Till's.
    """

    total: str
    of: Metric
    weighted: bool = False
    balanced: bool = False


MEANS = {
    AUC_MACRO: Mean("aucs", ranking.AUC),
    AUC_WEIGHTED: Mean("weighted_aucs", ranking.AUC, weighted=True),
    HAND_TILL: Mean("aucs", ranking.AUC, balanced=True),
    AVERAGE_PRECISION: Mean("average_precisions", ranking.AVERAGE_PRECISION),
}

MEANS_OF_DECISIONS = (
    Mean("precisions", binary.PRECISION),
    Mean("recalls", binary.SENSITIVITY),
    Mean("f1s", binary.F1),
    Mean("fbetas", binary.FBETA),
    Mean("weighted_precisions", binary.PRECISION, weighted=True),
)
"""The `CLASS_TOTALS` in which a class can count for much, yet rest on few cases."""


def is_mean_over_classes(metric: Metric) -> bool:
    return any(mean.total in metric.totals for mean in (*MEANS.values(), *MEANS_OF_DECISIONS))


ECE = replace(
    binary.ECE,
    meaning="The mean gap between the probability of the most probable class and how often that "
    "class is right, over ten equal-width bins.",
    definition="Σ over bins |Σ (right − top probability)| / n",
)


def _of_class(metric: Metric, *reasons: str) -> Metric:
    """A binary metric as it applies to one class against the rest."""
    notes = (replace(note, text=text) for note, text in zip(metric.undefined, reasons, strict=True))
    if metric.basis == "ranks":
        return replace(metric, undefined=tuple(notes), basis="class_ranks", needs="probability")
    return replace(metric, undefined=tuple(notes), basis="classes")


METRICS = (
    ACCURACY, MISCLASSIFICATION, BALANCED_ACCURACY, MCC, KAPPA,
    *_averages(
        "precision", "Precision",
        lambda precisions, present: precisions / present,
        lambda weighted_precisions, cases: weighted_precisions / cases,
        binary.PRECISION, _NEVER_PREDICTED,
    ),
    *_averages(
        "recall", "Recall",
        lambda recalls, present: recalls / present,
        lambda hits, cases: hits / cases,
        binary.SENSITIVITY, _NEVER_OBSERVED,
    ),
    *_averages(
        "f1", "F1",
        lambda f1s, present: f1s / present,
        lambda weighted_f1s, cases: weighted_f1s / cases,
        binary.F1,
    ),
    *_averages(
        "fbeta", "F-beta",
        lambda fbetas, present: fbetas / present,
        lambda weighted_fbetas, cases: weighted_fbetas / cases,
        binary.FBETA,
    ),
    BRIER, RASE, binary.LOG_LOSS, TOP_2, ECE,
    AUC_MACRO, AUC_WEIGHTED, HAND_TILL, AVERAGE_PRECISION,
)  # fmt: skip
PER_CLASS = (
    _of_class(binary.PRECISION, "the class is never predicted"),
    _of_class(binary.SENSITIVITY, "the class is never observed"),
    _of_class(binary.F1, "the class is never observed or predicted"),
    _of_class(ranking.AUC, "the class is never observed", "no other class is observed"),
    _of_class(ranking.AVERAGE_PRECISION, "the class is never observed"),
)
