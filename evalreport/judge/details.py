"""Findings that belong to one kind of model: absent or weak classes, and a misleading MAPE."""

from collections.abc import Iterator, Sequence

import polars as pl

from evalreport.config import Check
from evalreport.judge.statements import Statement, rows_of
from evalreport.results import Results, Severity
from evalreport.results.numbers import amount, joined, percent, place, plural, short

_ENOUGH = 30
"""A class of this many cases that is never caught is worth a warning."""


def find_one_outcome(results: Results) -> Iterator[Statement]:
    """With one class observed, nothing can show that a model tells the classes apart."""
    study = results.study
    if study.task == "binary":
        sizes = rows_of(results, "groups", by=None)
        held = [sum(s["events"] for s in sizes), sum(s["n"] - s["events"] for s in sizes)]
        seen = {name for name, n in zip(study.classes, held, strict=True) if n}
    else:
        seen = set(results.tables["classes"].filter(pl.col("n") > 0)["class"])
    if len(seen) == 1:
        clause = f"every case has {place(study.target, seen.pop())}"
        text = f"E{clause[1:]}, so these data cannot show whether a model tells the classes apart."
        yield Statement("data", "warning", None, text, "data", "one class", clause)


def find_weak_classes(results: Results) -> Iterator[Statement]:
    recalls = results.metrics.filter(
        pl.col("by").is_null(),
        pl.col("class").is_not_null(),
        pl.col("value") < 1,
        metric="sensitivity",
    ).sort(pl.col("high").fill_null(pl.col("value")), maintain_order=True)
    confusions = results.tables["confusion"].filter(
        pl.col("observed") != pl.col("predicted"), pl.col("count") > 0
    )
    shown = 3 if len(results.study.classes) > 4 else len(results.study.classes) // 2
    for model in results.models:
        weakest = recalls.filter(model=model).head(shown).sort("value").to_dicts()
        commonest = confusions.filter(model=model).sort(
            "count", descending=True, maintain_order=True
        )
        sentences = []
        if weakest:
            named = joined(f"{short(r['class'])} ({percent(r['value'])} caught)" for r in weakest)
            sentences.append(f"The weakest {'classes are' if weakest[1:] else 'class is'} {named}.")
        if commonest.height:
            named = joined(
                f"{short(r['observed'])} taken for {short(r['predicted'])} "
                f"({percent(r['share'])} of its cases)"
                for r in commonest.head(2).to_dicts()
            )
            noun = "confusions are" if commonest.height > 1 else "confusion is"
            sentences.append(f"The commonest {noun} {named}.")
        if sentences:
            text = " ".join(sentences)
            sizes = dict(results.table("classes", model=model).select("class", "n").rows())
            never = recalls.filter(model=model, value=0)["class"]
            missed = [short(name) for name in never if sizes[name] >= _ENOUGH]
            clause = f"it never catches {joined(missed, 3, 'other classes')}"
            severity: Severity = "warning" if missed else "note"
            yield Statement("weak_class", severity, model, text, "classes", text, clause)


def find_misleading_mape(results: Results) -> Iterator[Statement]:
    for row in rows_of(results, "near_zero"):
        mape = results.overall(row["model"], "mape")
        if (
            mape
            and row["share"] is not None
            and row["share"] >= max(1 / 3, 3 * row["n"] / mape["n"])
        ):
            text = (
                f"MAPE misleads: {percent(row['share'])} of it comes from "
                f"{plural(row['n'], 'target')} within {amount(row['limit'])} of zero. It is "
                f"{amount(mape['value'])}% with them and {amount(row['mape_without'])}% without; "
                "read WAPE or MAE in its place."
            )
            yield Statement("data", "warning", row["model"], text, "metrics", "mape")


def find_idle_checks(results: Results, checks: Sequence[Check]) -> Iterator[Statement]:
    """A check that guards nothing must not look as if it did."""
    for check in (check for check in checks if check.metric):
        least, most = results.task.by_key[str(check.metric)].bounds
        if (check.min is None and (check.max or 0) > most) or check.margin >= most - least:
            text = (
                f"The check on {check.metric} cannot fail, as that is never above {most:g}. "
                "Write 5% as 0.05."
            )
            clause = "a check guards nothing"
            yield Statement("data", "warning", None, text, "checks", clause=clause)
