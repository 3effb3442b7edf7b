"""Are the predictions too high, too low, or too extreme?"""

from collections.abc import Iterator
from typing import NamedTuple

from evalreport.codes import CODES
from evalreport.judge.findings.materiality import Yardstick, leaning
from evalreport.judge.statements import Statement, critical, rows_of
from evalreport.results import Results
from evalreport.results.numbers import fixed, joined, percent, plural, short
from evalreport.results.results import Row

_SLOPE = 0.85
_BAND_ROWS = 10
_IN_A_BAND = 3
_OF_A_CLASS = 1.5
"""These many times the gap that matters overall."""


class _Fault(NamedTuple):
    kind: str
    text: str
    brief: str
    cites: str | None = None


def find_calibration(results: Results) -> Iterator[Statement]:
    alpha = CODES["calibration"].alpha / len(results.models)
    for model in results.models:
        levels = [row for row in rows_of(results, "levels", model=model) if row["class"] is None]
        if not levels or None in (levels[0]["predicted"], levels[0]["observed"]):
            continue
        level, yardstick = levels[0], Yardstick.of(results, model)
        bands = [b for b in rows_of(results, "bands", model=model) if b["predicted"] is not None]
        slope = results.overall(model, "calibration_slope")
        faults = [*_spread(slope, level, bands, alpha), *_level(results, level, yardstick, alpha)]
        faults = faults or list(_worst_band(bands, yardstick, alpha))
        shifted = shifted_classes(results, model)
        if faults:
            kind, _, brief, cites = faults[0]
            text = " ".join(fault.text for fault in faults)
            clause = f"it {kind}" if kind.endswith("predicts") else f"it is {kind}"
            yield Statement(
                "calibration",
                "warning",
                model,
                text,
                "calibration",
                kind,
                clause,
                brief,
                cites=cites,
            )
        elif not shifted:
            kind, ending = _all_clear(results, level, slope, yardstick)
            text = f"It {_on_average(results, level, yardstick)}.{ending}"
            brief = yardstick.shown(level["predicted"], level["observed"])[0]
            yield Statement(
                "calibration",
                "note",
                model,
                text,
                "calibration",
                kind,
                brief=brief,
                cites=results.task.level,
            )
        if shifted:
            yield _of_classes(model, shifted)


def _on_average(results: Results, level: Row, yardstick: Yardstick) -> str:
    if results.task.outcome != "class":
        return yardstick.predicts(level["predicted"], level["observed"])
    said, seen = yardstick.shown(level["predicted"], level["observed"])
    return f"gives its top class {said} on average, and is right {seen} of the time"


def _all_clear(
    results: Results, level: Row, slope: Row | None, yardstick: Yardstick
) -> tuple[str, str]:
    """The kind and the words. Finding nothing shows soundness only if the intervals are narrow."""
    if level["low"] is None or level["high"] is None:
        return "untested", " That is not tested."
    predicted = level["predicted"]
    if any(abs(yardstick.gap(predicted, level[end])) >= 1 for end in ("low", "high")):
        low, high = yardstick.shown(level["low"], level["high"])
        return "open", (
            " The data cannot tell whether the gap matters: what is observed could be anywhere "
            f"from {low} to {high} in the long run."
        )
    text = " Overall, the interval rules out a gap between the two that would matter"
    if slope is None or slope["low"] is None:
        return "level", f"{text}."
    ends = f"{fixed(slope['low'], 2)} to {fixed(slope['high'], 2)}"
    if slope["low"] > _SLOPE and slope["high"] < 1 / _SLOPE:
        return "sound", f"{text}, and the calibration slope is near enough to 1 ({ends})."
    return (
        "level only",
        f"{text}, but cannot tell whether the calibration slope is near enough to 1 ({ends}).",
    )


def _level(results: Results, level: Row, yardstick: Yardstick, alpha: float) -> Iterator[_Fault]:
    gap = yardstick.gap(level["predicted"], level["observed"])
    # An error that is the same in every case has no spread, and needs no test.
    bias = results.overall(level["model"], "bias")
    constant = bias is not None and bias["se"] == 0 and bias["n"] >= _BAND_ROWS
    if abs(gap) < 1 or not (constant or _shown(level, alpha)):
        return
    said, seen = yardstick.shown(level["predicted"], level["observed"])
    told = _on_average(results, level, yardstick)
    if results.task.outcome == "class":
        kind = "overconfident" if gap > 0 else "underconfident"
        yield _Fault(
            kind, f"It is {kind}: it {told}.", f"{said} against {seen}", results.task.level
        )
        return
    if not yardstick.of_rates and yardstick.has_ratio and level["observed"]:
        off = percent(abs(level["predicted"] / level["observed"] - 1))
        told += f", which is {off} too {'high' if gap > 0 else 'low'}"
    yield _Fault(
        leaning(gap), f"It {leaning(gap)}: it {told}.", f"predicts {said}", results.task.level
    )


def _shown(row: Row, alpha: float) -> bool:
    return row["p_value"] is not None and bool(row["p_value"] < alpha)


def _spread(slope: Row | None, level: Row, bands: list[Row], alpha: float) -> Iterator[_Fault]:
    if slope is None or slope["low"] is None or slope["value"] <= 0:
        return
    value = slope["value"]
    if _SLOPE < value < 1 / _SLOPE or abs(value - 1) <= critical(alpha) * slope["se"]:
        return
    kind = "overconfident" if value < 1 else "underconfident"

    def telling(band: Row) -> tuple[bool, float]:
        """Off in the direction that the slope implies, and most surely so."""
        outward = band["predicted"] - level["predicted"]
        agrees = (band["predicted"] - band["observed"]) * outward * (1 - value) > 0
        return agrees, -(1 if band["p_value"] is None else band["p_value"])

    band = max(bands, key=telling)
    text = (
        f"It is {kind}: in one decile it predicts {percent(band['predicted'])} where "
        f"{percent(band['observed'])} occur, and its calibration slope is {fixed(value, 2)}, not 1."
    )
    if any(one["predicted"] in (0, 1) and one["observed"] != one["predicted"] for one in bands):
        text += (
            " Probabilities of exactly 0 or 1 that prove wrong weigh heavily on the slope and the "
            "log loss; if they were rounded, keep more digits."
        )
    yield _Fault(kind, text, f"slope {fixed(value, 2)}", slope["metric"])


def _worst_band(bands: list[Row], yardstick: Yardstick, alpha: float) -> Iterator[_Fault]:
    """A band that is clearly off although the whole is not."""

    def size(band: Row) -> float:
        return abs(yardstick.gap(band["predicted"], band["observed"]))

    tested = (b for b in bands if b["n"] >= _BAND_ROWS and _shown(b, alpha / len(bands)))
    if off := [band for band in tested if size(band) >= _IN_A_BAND]:
        band = max(off, key=lambda b: abs(b["predicted"] - b["observed"]))
        said, seen = yardstick.shown(band["predicted"], band["observed"])
        text = (
            f"It is far off in {len(off)} of {plural(len(bands), 'band')}: "
            f"{'in the worst, ' * (len(off) > 1)}it predicts {said} where {seen} is observed."
        )
        yield _Fault("miscalibrated", text, f"{said} against {seen}")


def shifted_classes(results: Results, model: str) -> list[Row]:
    """The classes whose probability is too high or too low, the furthest off first."""
    yardstick, rows = Yardstick(of_rates=True), rows_of(results, "levels", model=model)
    alpha = CODES["calibration"].alpha / len(results.models) / max(len(results.study.classes), 1)
    tested = [row for row in rows if row["class"] is not None and _shown(row, alpha)]
    gaps = [row | {"gap": yardstick.gap(row["predicted"], row["observed"])} for row in tested]
    return sorted((r for r in gaps if abs(r["gap"]) >= _OF_A_CLASS), key=lambda r: -abs(r["gap"]))


def _of_classes(model: str, shifted: list[Row]) -> Statement:
    first, names = shifted[0], [short(row["class"]) for row in shifted]
    told = Yardstick(of_rates=True).predicts(first["predicted"], first["observed"])
    text = f"It {leaning(first['gap'])} the class {names[0]}: it {told}."
    text += f" It is also off for {joined(names[1:], 3)}." if names[1:] else ""
    clause, kind = f"it {leaning(first['gap'])} the class {names[0]}", f"class {names[0]}"
    brief = f"predicts {percent(first['predicted'])}"
    return Statement(
        "calibration",
        "warning",
        model,
        text,
        "calibration",
        kind,
        clause,
        brief,
        subject=first["class"],
    )
