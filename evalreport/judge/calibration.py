"""Are the predictions too high, too low, or too extreme?"""

from collections.abc import Callable, Iterator
from math import log

from evalreport.judge.statements import ALPHA, Statement, critical, quoted, rows_of, typical_error
from evalreport.results import Results
from evalreport.results.numbers import decimals_for, fixed, percent
from evalreport.results.results import Row

_ODDS = 0.1
"""A gap in log odds below this, about a tenth of a small rate, is too small to matter."""
_SLOPE = 0.85
_PART_OF_ERROR = 0.1
_BAND = 10
"""The fewest rows by which a band is judged."""
_ON_AVERAGE = {
    "binary": "It predicts {} on average where {} occur",
    "multiclass": "It gives its top class {} on average, and is right {} of the time",
    "regression": "It predicts {} on average where {} is observed",
}


def find_calibration(results: Results) -> Iterator[Statement]:
    z = critical(ALPHA["calibration"], len(results.models))
    for model in results.models:
        bands = [b for b in rows_of(results, "bands", model=model) if b["predicted"] is not None]
        if not bands:
            continue
        predicted, observed = (
            sum(b[key] * b["share"] for b in bands) for key in ("predicted", "observed")
        )
        means = predicted, observed
        finders = _FINDERS[results.study.task]
        faults = [fault for find in finders for fault in find(results, model, bands, *means, z)]
        faults = faults or list(_worst_band(results, model, bands))
        if faults:
            kind, _, brief = faults[0]
            text = " ".join(text for _, text, _ in faults)
            clause = f"it {kind}" if kind.endswith("predicts") else f"it is {kind}"
            yield Statement(
                "calibration", "warning", model, text, "calibration", kind, clause, brief
            )
        else:
            said, seen = _pair(results, *means)
            text = _ON_AVERAGE[results.study.task].format(said, seen)
            tested = any(band["p_value"] is not None and band["n"] >= _BAND for band in bands)
            text += "; no miscalibration is shown that would matter." if tested else "."
            yield Statement("calibration", "note", model, text, "calibration", brief=said)


Faults = Iterator[tuple[str, str, str]]
"""The kind of each fault, its sentence, and its figure in brief."""


def _pair(results: Results, predicted: float, observed: float) -> tuple[str, str]:
    if results.study.task != "regression":
        return percent(predicted), percent(observed)
    decimals = decimals_for([predicted, observed], 3)
    decimals = max(decimals, min(decimals_for([predicted - observed], 1), decimals + 2))
    return fixed(predicted, decimals), fixed(observed, decimals)


def odds_gap(a: float, b: float) -> float:
    """How far apart two rates are in log odds."""
    a, b = (min(max(rate, 1e-9), 1 - 1e-9) for rate in (a, b))
    return abs(log(a / (1 - a)) - log(b / (1 - b)))


def _clear(row: Row | None, ideal: float, z: float) -> bool:
    return bool(row and row["low"] is not None and abs(row["value"] - ideal) > z * row["se"])


def _level(
    results: Results, model: str, bands: list[Row], predicted: float, observed: float, z: float
) -> Faults:
    row = results.overall(model, "observed_expected")
    # Under the hypothesis, too few events would not come with so small a standard error.
    if (
        row
        and _clear(row, 1, z / min(row["value"] or 1, 1) ** 0.5)
        and odds_gap(predicted, observed) >= _ODDS
    ):
        kind = "under-predicts" if observed > predicted else "over-predicts"
        text = f"It predicts {percent(predicted)} on average where {percent(observed)} occur."
        yield kind, text, f"predicts {percent(predicted)}"


def _spread(
    results: Results, model: str, bands: list[Row], predicted: float, observed: float, z: float
) -> Faults:
    row = results.overall(model, "calibration_slope")
    if row and _clear(row, 1, z) and row["value"] > 0 and not _SLOPE < row["value"] < 1 / _SLOPE:
        kind = "overconfident" if row["value"] < 1 else "underconfident"
        slope = fixed(row["value"], 2)
        # The band that shows it best: furthest from the mean, and off in the telling direction.
        band = max(
            bands,
            key=lambda b: (
                (b["predicted"] - b["observed"]) * (b["predicted"] - predicted) * (1 - row["value"])
            ),
        )
        yield (
            kind,
            f"It is {kind}: in one decile it predicts {percent(band['predicted'])} where "
            f"{percent(band['observed'])} occur, and its calibration slope is {slope}, not 1.",
            f"slope {slope}",
        )


def _top_label(
    results: Results, model: str, bands: list[Row], predicted: float, observed: float, z: float
) -> Faults:
    row = results.overall(model, "accuracy")
    if not row or row["low"] is None:
        return
    # A model that is always right has no spread, so the spread that it claims stands in.
    se = row["se"] or (predicted * (1 - predicted) / row["n"]) ** 0.5
    if abs(predicted - observed) > max(z * se, 0.02) and row["n"] >= _BAND:
        kind = "overconfident" if predicted > observed else "underconfident"
        yield (
            kind,
            f"It is {kind}: it gives its top class {percent(predicted)} on average, and is right "
            f"{percent(observed)} of the time.",
            f"{percent(predicted)} against {percent(observed)}",
        )


def _bias(
    results: Results, model: str, bands: list[Row], predicted: float, observed: float, z: float
) -> Faults:
    row = results.overall(model, "bias")
    if not row or abs(row["value"]) <= _PART_OF_ERROR * typical_error(results, model):
        return
    # An error that is the same in every case has no spread, and needs no test.
    if _clear(row, 0, z) or (row["se"] == 0 and row["n"] >= 10):
        kind = "over-predicts" if row["value"] > 0 else "under-predicts"
        said, seen = _pair(results, predicted, observed)
        bias = quoted(results.task.by_key["bias"], row)
        text = f"It systematically {kind}: it predicts {said} on average where {seen} is observed"
        yield kind, f"{text}, a bias of {bias}.", f"predicts {said}"


def _worst_band(results: Results, model: str, bands: list[Row]) -> Faults:
    """A band that is clearly off although the whole is not."""
    alpha = ALPHA["calibration"] / len(bands) / len(results.models)
    error = typical_error(results, model)

    def large(band: Row) -> bool:
        gap = abs(band["predicted"] - band["observed"])
        if results.study.task == "regression":
            return bool(gap >= 3 * _PART_OF_ERROR * error)
        return bool(gap >= 0.01 and odds_gap(band["predicted"], band["observed"]) >= 3 * _ODDS)

    off = [
        b for b in bands if b["p_value"] is not None and b["p_value"] < alpha and b["n"] >= _BAND
    ]
    if off := list(filter(large, off)):
        band = max(off, key=lambda b: abs(b["predicted"] - b["observed"]))
        said, seen = _pair(results, band["predicted"], band["observed"])
        yield (
            "miscalibrated",
            f"It is miscalibrated in {len(off)} of {len(bands)} bands: in the worst, it predicts "
            f"{said} where {seen} is observed.",
            f"{said} against {seen}",
        )


_FINDERS: dict[
    str, tuple[Callable[[Results, str, list[Row], float, float, float], Faults], ...]
] = {"binary": (_spread, _level), "multiclass": (_top_label,), "regression": (_bias,)}
