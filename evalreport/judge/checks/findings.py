"""The check that fails on a finding."""

from collections.abc import Sequence

import polars as pl

from evalreport.cases import CROSS, MISSING_GROUP
from evalreport.config import Check
from evalreport.judge import summary
from evalreport.judge.checks.conditions import in_last_periods
from evalreport.judge.checks.doubts import Doubts
from evalreport.judge.checks.places import Site
from evalreport.judge.checks.scope import Outcome, sizes_of
from evalreport.judge.statements import Statement
from evalreport.results import NO_FINDING, CheckResult, Finding, Results
from evalreport.results.numbers import called, joined
from evalreport.results.runs import Past


def check_findings(
    results: Results, number: int, check: Check, statements: Sequence[Statement], past: Past | None
) -> CheckResult:
    since = _first_period(results, check)
    found = [
        finding
        for finding in summary.findings([s for s in statements if s.bad], results)
        if _concerns(check, finding, results.study.time, since)
    ]
    if texts := list(dict.fromkeys(finding.text for finding in found)):
        more = f" The findings hold {len(texts) - 1:,} more." if texts[1:] else ""
        outcome = Outcome("fail", texts[0] + more)
    elif doubt := _doubt(results, check, statements, past):
        outcome = Outcome("inconclusive", doubt)
    else:
        outcome = Outcome("pass", "none was found")
    rule = f"of {' or '.join(check.no_finding)}{in_last_periods(check)}"
    number_found = float(len(texts))
    return CheckResult(
        number, NO_FINDING, check.model, None, None, number_found, outcome.status, check.severity,
        rule, outcome.note,
    )  # fmt: skip


def _judged_groups(results: Results, groupings: Sequence[str | None]) -> pl.DataFrame:
    groups = results.table("groups", too_small=False, immature=False, overdue=False)
    return groups.filter(pl.col("by").is_in(list(filter(None, groupings))))


def _judged_periods(results: Results) -> list[str]:
    return sorted(set(_judged_groups(results, [results.study.time])["group"]) - {MISSING_GROUP})


def _first_period(results: Results, check: Check) -> str:
    """Findings about earlier periods do not count."""
    return min(_judged_periods(results)[-check.last :], default="") if check.last else ""


def _concerns(check: Check, finding: Finding, time: str | None, since: str) -> bool:
    if finding.code not in check.no_finding or check.model not in (
        None,
        finding.model or check.model,
    ):
        return False
    if check.by and finding.by not in (None, CROSS.join(check.by)):
        return False
    return finding.by is None or finding.by != time or str(finding.group) >= since


def _doubt(
    results: Results, check: Check, statements: Sequence[Statement], past: Past | None
) -> str | None:
    """Why finding nothing shows nothing."""
    untested = [
        code for code in check.no_finding if not _is_tested(code, results, statements, past)
    ]
    if untested:
        return f"these data and settings allow no test of {joined(untested)}"
    doubts = Doubts(results, check, past)
    for (model, place), size in sizes_of(results, None).items():
        if check.model not in (None, model):
            continue
        if size.scored < (check.min_rows or 0):
            return f"{size.scored:,.0f} rows, fewer than {check.min_rows:,}"
        if doubt := doubts.about(None, Site(model, place, size)):
            return f"{called(model)}: {doubt}" if results.models[1:] else doubt
    return None


def _is_tested(
    code: str, results: Results, statements: Sequence[Statement], past: Past | None
) -> bool:
    study = results.study
    if code == "data":
        return True
    if code == "weak_class":
        return not results.metrics.filter(pl.col("class").is_not_null()).is_empty()
    if code in ("chance", "uniform_baseline", "naive_baseline"):
        return any(s.code == code for s in statements)
    if study.confidence_level is None:
        return False
    has_reference = not results.tables["reference"].is_empty()
    if code == "drift":
        return has_reference or past is not None or len(_judged_periods(results)) > 1
    groups = _judged_groups(results, [*study.segments, study.time])
    tested = {
        "overfit": has_reference,
        "calibration": results.tables["bands"]["p_value"].count() > 0,
        "comparison": results.comparisons["p_value"].count() > 0,
        "class_regression": results.tables["class_comparisons"]["p_value"].count() > 0,
        "segment_regression": len(study.models) > 1 and not groups.is_empty(),
        "weak_segment": not _judged_groups(results, study.segments).is_empty(),
    }
    return tested[code]
