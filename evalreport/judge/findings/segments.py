"""In which groups or folds is a model worse than in the others?"""

from collections.abc import Iterator, Sequence
from statistics import mean, stdev

import polars as pl

from evalreport.cases import MISSING_GROUP
from evalreport.codes import CODES
from evalreport.judge.findings.contrasts import (
    against_the_rest,
    gaps,
    in_brief,
    is_further_off,
    is_worse,
    off_level,
)
from evalreport.judge.findings.materiality import (
    OFF_IN_A_GROUP,
    WEAK_GROUP,
    Yardstick,
    half_the_skill,
    leaning,
    noise_hides_skill,
)
from evalreport.judge.statements import (
    Statement,
    Where,
    of_groups,
    strength,
    widest_first,
    with_sizes,
)
from evalreport.metrics import Metric
from evalreport.results import Results
from evalreport.results.numbers import joined, place, plural
from evalreport.results.results import Row
from evalreport.results.tables import MIN_ROWS

_BROKEN_FOLD_ALPHA = 0.002
"""Spent beside the `alpha` of weak segments."""
_BEYOND_REFITTING = 5
"""A broken fold lies this many of the other folds' SDs from them."""


def find_segments(results: Results) -> Iterator[Statement]:
    segments = [by for by in results.study.segments if not results.study.is_circular(by)]
    for model in results.models:
        if metric := strength(results, model):
            weak = _weak_groups(results, model, metric, segments, CODES["weak_segment"].alpha)
            yield from _weak(results, model, weak, "segments", "the other groups")
            yield from _weak(
                results, model, broken_folds(results, model), "folds", "the other folds"
            )
        yield from _off_level(results, model, segments)
    sizes = results.table("groups", model=results.study.champion, too_small=True)
    yield from _too_small(sizes.filter(pl.col("by").is_in(segments), pl.col("n") > 0))


def _contrasts(
    results: Results, model: str, key: str | None, groupings: Sequence[str]
) -> pl.DataFrame:
    return results.table("contrasts", model=model, metric=key).filter(pl.col("by").is_in(groupings))


def _weak_groups(
    results: Results, model: str, metric: Metric, groupings: Sequence[str], alpha: float
) -> list[Row]:
    rows = with_sizes(results, _contrasts(results, model, metric.key, groupings))
    rows = rows.filter(~pl.col("too_small"))
    # The test is one-sided.
    shown = pl.col("p_value") / 2 < alpha / max(rows.height * len(results.models), 1)
    rows = rows.filter(shown)
    relative = _contrasts(results, model, results.task.relative, groupings)
    if relative.height or results.task.loss:
        # Larger errors are no weakness in a group whose targets vary that much more.
        own, rest = pl.col("value"), pl.col("rest")
        if results.task.by_key[str(results.task.relative)].better == "higher":
            own, rest = 1 - own, 1 - rest
        higher = relative.filter(shown, own > 1.1 * rest)
        rows = rows.join(higher, ["by", "group"], "semi", maintain_order="left")
    weak = [row for row in rows.to_dicts() if is_worse(metric, row, WEAK_GROUP)]
    if relative.height and noise_hides_skill(results, model):
        # A group that leaves the model little to explain has an RSE of 1, but not above.
        beaten = relative.filter(shown, pl.col("lowest") > 1).to_dicts()
        known = {(row["by"], row["group"]) for row in weak}
        weak += [
            row
            for row in beaten
            if row["value"] - row["rest"] >= half_the_skill(row)
            and (row["by"], row["group"]) not in known
        ]
    return weak


def broken_folds(results: Results, model: str) -> list[Row]:
    """The folds that are weak beyond their own noise, and beyond that of refitting."""
    fold, metric = results.study.fold, strength(results, model)
    if fold is None or metric is None:
        return []
    weak = _weak_groups(results, model, metric, [fold], _BROKEN_FOLD_ALPHA)
    weak = [row for row in weak if row["group"] != MISSING_GROUP]
    if not weak:
        return []
    key = weak[0]["metric"]
    weak = [row for row in weak if row["metric"] == key]
    rows = results.metrics.filter(pl.col("class").is_null(), model=model, metric=key, by=fold)
    values = dict(rows.drop_nulls("value").select("group", "value").rows())

    def stands_out(row: Row) -> bool:
        # Of several broken folds, none hides another, as long as half are sound.
        apart = [w["group"] for w in weak] if 2 * len(weak) <= len(values) else [row["group"]]
        others = [value for group, value in values.items() if group not in apart]
        spread = stdev(others) if len(others) > 1 else 0
        return not others or bool(abs(row["value"] - mean(others)) > _BEYOND_REFITTING * spread)

    return list(filter(stands_out, weak))


def _weak(
    results: Results, model: str, weak: list[Row], evidence: str, others: str
) -> Iterator[Statement]:
    metrics = results.task.by_key
    weak = widest_first(weak, lambda row: (row["by"], row["group"], row["value"] - row["rest"]))
    own: dict[Where, str] = {
        (row["by"], row["group"]): f"It is weak in {place(row['by'], row['group'])}: "
        f"{against_the_rest(metrics[row['metric']], row, others)}."
        for row in weak
    }
    if own:
        text, clause = of_groups(own, "is also weak", "is weak")
        kind = weak[0]["metric"]
        brief = in_brief(metrics[kind], weak[0])
        yield Statement(
            "weak_segment", "warning", model, text, evidence, kind, clause, brief, own, cites=kind
        )


def _off_level(results: Results, model: str, segments: Sequence[str]) -> Iterator[Statement]:
    """Groups where the predictions are off, and further than in the others.

    A group with few events is judged too, since those that were expected are evidence as well.
    """
    rows = _contrasts(results, model, results.task.level, segments).drop_nulls("p_ideal")
    if rows.is_empty():
        return
    alpha = CODES["calibration"].alpha / rows.height / len(results.models)
    yardstick = Yardstick.of(results, model)

    def is_off(row: Row) -> bool:
        if not is_further_off(yardstick, row, OFF_IN_A_GROUP):
            return False
        own, rest = gaps(yardstick, row)
        # Where the rest are off the same way, any group is; it must then differ from them too.
        shared = own * rest > 0 and abs(rest) >= 1
        return not shared or (row["p_value"] is not None and row["p_value"] < alpha)

    off = list(filter(is_off, rows.filter(pl.col("p_ideal") < alpha).to_dicts()))
    off = widest_first(off, lambda row: (row["by"], row["group"], gaps(yardstick, row)[0]))
    own: dict[Where, str] = {
        (row["by"], row["group"]): f"It {leaning(gaps(yardstick, row)[0])} in "
        f"{place(row['by'], row['group'])}: {off_level(yardstick, row, 'the other groups')}."
        for row in off
    }
    if own:
        text, clause = of_groups(own, "is also off", "is miscalibrated")
        yield Statement(
            "calibration",
            "warning",
            model,
            text,
            "segments",
            "groups",
            clause,
            places=own,
            cites=results.task.level,
        )


def _too_small(sizes: pl.DataFrame) -> Iterator[Statement]:
    def told(by: str, group: str, n: int, events: int | None) -> str:
        held = plural(n, "row") + ("" if events is None else f", {plural(events, 'event')}")
        return f"{place(by, group)} ({held})"

    if sizes.height:
        names = [told(*row) for row in sizes.select("by", "group", "n", "events").rows()]
        # With enough rows and few events, the level of the predictions is still tested.
        what = " the ranking" if (sizes["n"] >= MIN_ROWS).any() else ""
        text = f"Too small to judge{what}: {joined(names, 3)}."
        first = {sizes.select("by", "group").row(0): text}
        yield Statement("data", "note", None, text, "segments", "too small", places=first)
