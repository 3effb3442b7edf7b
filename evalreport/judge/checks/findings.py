"""The check that fails on a finding."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, product

import polars as pl

from evalreport.cases import CROSS, LOST_ROWS, MISSING_GROUP
from evalreport.codes import CODES, FEATURE_DRIFT
from evalreport.config import Check
from evalreport.judge import summary
from evalreport.judge.checks.conditions import in_last_periods
from evalreport.judge.checks.doubts import Doubts, deposed, ranks_backwards, sound_auc
from evalreport.judge.checks.fairness import untested
from evalreport.judge.checks.places import sites_of
from evalreport.judge.checks.scope import Outcome, Scope
from evalreport.judge.findings.drift import UNEXPLAINED_RISE
from evalreport.judge.findings.lead import Lead
from evalreport.judge.findings.net_harm import may_do_worse, unclear_harms
from evalreport.judge.findings.skill import UNSURE
from evalreport.judge.statements import Statement
from evalreport.metrics.data import NO_OUTCOMES, PSI
from evalreport.metrics.fairness import DISPARITIES
from evalreport.results import NO_FINDING, CheckResult, Finding, Results
from evalreport.results.numbers import amount, called, in_text, named, place, plural
from evalreport.results.runs import Past
from evalreport.results.stability import TESTED
from evalreport.results.tables import MIN_ROWS

_SMALL_BASE = 90
"""With fewer cases, chance alone gives a PSI of 0.1."""
_EITHER = {"p_fewer": "p_value"}


def check_findings(
    results: Results, number: int, check: Check, statements: Sequence[Statement], past: Past | None
) -> CheckResult:
    since = _first_period(results, check)
    # The whole file's count of lost rows says nothing of the latest periods, which have their own.
    statements = [s for s in statements if not (check.last and s.kind == LOST_ROWS)]
    found = [
        finding
        for finding in summary.findings([s for s in statements if s.bad], results)
        if _concerns(check, _placed(finding, results), results.study.time, since)
    ]
    if texts := list(dict.fromkeys(finding.text for finding in found)):
        more = f" The findings hold {len(texts) - 1:,} more." if texts[1:] else ""
        outcome = Outcome("fail", texts[0] + more)
    elif doubt := _doubt(results, check, statements, past):
        outcome = Outcome("inconclusive", doubt)
    else:
        outcome = Outcome("pass", "none was found")
    rule = f"about {' or '.join(check.no_finding)}{in_last_periods(check)}"
    number_found = float(len(texts))
    return CheckResult(
        number, NO_FINDING, check.model, None, None, number_found, outcome.status, check.severity,
        rule, outcome.note,
    )  # fmt: skip


def _placed(finding: Finding, results: Results) -> Finding:
    """With its grouping as `by`, where that is a feature."""
    if finding.code != FEATURE_DRIFT:
        return finding
    time = results.study.time
    is_period = time and finding.group in results.table("groups", by=time)["group"]
    return replace(finding, by=time if is_period else None)


def _judged_periods(results: Results, check: Check) -> list[str]:
    groups = results.table("groups", by=results.study.time)
    if Scope.of(check, results).needs_outcomes and results.study.has_outcomes:
        groups = groups.filter(~pl.col("immature"))
    judged = groups.filter(pl.col("cases") + pl.col("awaiting") >= MIN_ROWS)
    return sorted(set(judged["group"]) - {MISSING_GROUP})


def _first_period(results: Results, check: Check) -> str:
    """Findings about earlier periods do not count."""
    return min(_judged_periods(results, check)[-check.last :], default="") if check.last else ""


def _concerns(check: Check, finding: Finding, time: str | None, since: str) -> bool:
    if finding.code not in check.no_finding or check.model not in (
        None,
        finding.model or check.model,
    ):
        return False
    if check.by and finding.by not in (None, CROSS.join(check.by)):
        return False
    return (
        finding.by is None
        or finding.by != time
        or finding.group == MISSING_GROUP
        or str(finding.group) >= since
    )


def _doubt(
    results: Results, check: Check, statements: Sequence[Statement], past: Past | None
) -> str | None:
    """Why finding nothing shows nothing."""
    models = [check.model] if check.model else results.models
    if not results.study.has_outcomes and check.no_finding != (FEATURE_DRIFT,):
        advice = "; until then, check psi" if "drift" in check.no_finding else ""
        return NO_OUTCOMES + advice
    unwatched = results.tables["unwatched"].filter(pl.col("reason") != "is constant").rows()
    if FEATURE_DRIFT in check.no_finding and unwatched and _lists_features(results):
        return f"{called(unwatched[0][0])} is not watched, because it {unwatched[0][1]}"
    for code, model in product(check.no_finding, models):
        if not _is_tested(code, model, results, statements, past):
            whose = f" for {named(model)}" if results.models[1:] else ""
            return f"these data and settings allow no test of {code}{whose}"
    if FEATURE_DRIFT in check.no_finding and (doubt := _unclear_shift(results)):
        return doubt
    for s in statements:
        if s.kind == UNSURE and s.code in check.no_finding and s.model in models:
            return f"{named(str(s.model))} is behind its baseline, on data too noisy to judge it"
    if doubt := _unexplained_rise(results, check, statements):
        return doubt
    if "comparison" in check.no_finding and (doubt := _worse_by_case(results, models)):
        return doubt
    if "net_harm" in check.no_finding and (doubt := _unclear_harm(results, check)):
        return doubt
    unlike = results.tables["unlike_periods"]["group"]
    if "drift" in check.no_finding and check.last:
        since = _first_period(results, check)
        if late := unlike.filter(unlike >= since).to_list():
            return f"{max(late)} is not like the other periods by design, and was not tested"
    unsearched = results.table("unsearched").filter(pl.col("kind").is_in(["outcome", "clusters"]))
    if "weak_subgroup" in check.no_finding and unsearched.height:
        return f"{called(unsearched['feature'][0])} {unsearched['reason'][0]}, and was not tested"
    by = CROSS.join(check.by)
    for code in check.no_finding if by else ():
        if not _can_name(results, code, by):
            return f"{code} is not judged by {called(by)}; check it without by, or check a metric"
    if any(CODES[code].against_champion for code in check.no_finding):
        champion = results.study.champion
        if ranks_backwards(sound_auc(results, champion)):
            return f"{named(champion)} ranks the wrong way round, so it is no standard"
        if doubt := deposed(past):
            return doubt
    scopes = [Scope.of(check, results)]
    if "disparity" in check.no_finding:
        scopes += _fairness_scopes(results, check)
    return next(filter(None, (_doubt_in(results, scope, past) for scope in scopes)), None)


def _unclear_shift(results: Results) -> str | None:
    """A small base cannot show even a large shift beyond doubt."""
    tested = results.tables["feature_drift"].filter(TESTED)
    large = tested.filter(pl.col("base_n") < _SMALL_BASE, pl.col("psi") >= PSI)
    for row in large.sort("psi", descending=True, maintain_order=True).head(1).to_dicts():
        return (
            f"{called(row['feature'])} has a PSI of {amount(row['psi'], 2)}, but a base of "
            f"{plural(row['base_n'], 'case')} is too small to tell that from chance"
        )
    return None


def _unexplained_rise(
    results: Results, check: Check, statements: Sequence[Statement]
) -> str | None:
    risen = summary.findings([s for s in statements if s.kind == UNEXPLAINED_RISE], results)
    time, since = results.study.time, _first_period(results, check)
    return next((one.text for one in risen if _concerns(check, one, time, since)), None)


def _worse_by_case(results: Results, models: Sequence[str]) -> str | None:
    metric = results.task.by_key.get(str(results.study.primary_metric))
    for model in models:
        lead = Lead.of(results, model, metric) if metric else None
        if lead and (plain := lead.by_case()) and not plain.wins:
            return (
                f"a rare class leaves {in_text(lead.metric)} undecided, and {named(model)} has the "
                f"worse {in_text(plain.metric)}"
            )
    return None


def _unclear_harm(results: Results, check: Check) -> str | None:
    since = _first_period(results, check)
    for row in unclear_harms(results).to_dicts():
        finding = Finding("net_harm", "note", row["model"], row["by"], row["group"], "")
        if _concerns(check, finding, results.study.time, since):
            return f"{named(row['model'])} {may_do_worse(row)}"
    return None


def _lists_features(results: Results) -> bool:
    return results.audit.config.get("features") != "all"


def _fairness_scopes(results: Results, check: Check) -> list[Scope]:
    """No disparity is evidence only where a check on each of the gaps would have some."""
    compared = results.tables["disparities"].select("by", "metric").unique(maintain_order=True)
    return [
        Scope(check.model_copy(update={"by": (by,)}), DISPARITIES[key], by, False, False)
        for by, key in compared.rows()
        if check.by in ((), (by,)) and DISPARITIES[key].needs == "decision"
    ]


def _doubt_in(results: Results, scope: Scope, past: Past | None) -> str | None:
    doubts = Doubts(results, scope.check, past)
    for site in chain.from_iterable(sites_of(results, scope, past).values()):
        if site.untested is None and site.reference:
            doubt = doubts.about(scope.metric, site) or untested(
                results, scope.metric, site.model, site.place
            )
        elif site.untested is None:
            doubt = doubts.about(None if scope.needs_outcomes else scope.metric, site)
        else:
            doubt = site.untested.note if site.untested.status == "inconclusive" else None
        if doubt:
            names = [named(site.model)] if results.models != [site.model] else []
            names += [place(site.place.by, site.place.group)] if site.place.by else []
            return f"{', '.join(names)}: {doubt}" if names else doubt
    return None


def _can_name(results: Results, code: str, by: str) -> bool:
    """Whether a finding with this code can name a group of this grouping."""
    names = CODES[code].names
    if code == "disparity":
        return by in results.tables["disparities"]["by"]
    if results.study.is_by_grade(by) and code != "data":
        return code == "calibration" and by == results.study.grade
    if code == "net_harm" and (by == results.study.fold or results.study.is_circular(by)):
        return False
    if by == results.study.time:
        return "time" in names
    if by not in (*results.study.segments, results.study.fold, results.study.grade):
        # A task's own groups are not set against each other.
        if code == "calibration":
            return by in results.tables["quantiles"]["by"]
        return code in ("segment_regression", "data")
    return "segment" in names or ("splits" in names and by == results.study.splits)


def _is_tested(
    code: str, model: str, results: Results, statements: Sequence[Statement], past: Past | None
) -> bool:
    study = results.study
    if code == "data" or (
        CODES[code].against_champion and model == study.champion and results.models[1:]
    ):
        return True
    if code == "weak_subgroup":
        return results.table("search", model=model).filter(pl.col("faults") != "").height > 0
    if code == FEATURE_DRIFT:
        return results.tables["feature_drift"].filter(TESTED).height > 0
    if code == "weak_class":
        return not results.metrics.filter(pl.col("class").is_not_null()).is_empty()

    def has_test(rows: pl.DataFrame) -> bool:
        return rows.filter(pl.col("n") >= MIN_ROWS, model=model)["p_value"].count() > 0

    contrasts, comparisons = results.tables["contrasts"], results.comparisons
    in_segments = pl.col("by").is_in([*study.segments, *filter(None, [study.fold])])
    groupings = [by for by in comparisons["by"].unique() if by and not study.is_by_grade(by)]
    tables = {
        "overfit": [results.tables["reference"]],
        "drift": [results.tables["reference"], contrasts.filter(~in_segments)],
        "calibration": [results.tables["levels"], results.tables["quantiles"].rename(_EITHER)],
        "comparison": [comparisons],
        "class_regression": [results.tables["class_comparisons"]],
        "segment_regression": [comparisons.filter(pl.col("by").is_in(groupings))],
        "disparity": [results.tables["disparities"]],
        "net_harm": [results.tables["net_gains"]],
        "weak_segment": [contrasts.filter(in_segments)],
    }
    if code not in tables:
        return any((s.code, s.model) == (code, model) for s in statements)
    if study.confidence_level is None:
        return False
    return any(map(has_test, tables[code])) or (code == "drift" and past is not None)
