"""The checks: one line each for the first screen, and every group in their section."""

from collections import Counter
from itertools import groupby

from evalreport.render.blocks import Cell, Section, Table, section, table
from evalreport.render.view import View
from evalreport.results import CheckResult, Status
from evalreport.results.numbers import joined, place, plural, short, show

_ORDER: tuple[Status, ...] = ("fail", "inconclusive", "pass", "skipped")
_MOST = 60


def _status(check: CheckResult) -> Cell:
    if check.severity == "warn" and check.status in ("fail", "inconclusive"):
        return Cell(f"{check.status.capitalize()} (warning only)", mark="warning")
    return Cell(check.status.capitalize(), mark=check.status)


def _what(view: View, check: CheckResult) -> str:
    return f"{view.task.by_key[check.metric].title} {check.rule}"


def _where(view: View, check: CheckResult) -> str:
    named = [short(check.model)] * view.several + [place(check.by, check.group)] * bool(check.by)
    return ", ".join(named)


def _value(view: View, check: CheckResult) -> str:
    return show(view.task.by_key[check.metric], check.value)


def overview(view: View) -> Table | None:
    """Each check with its worst outcome."""
    rows: list[list[Cell | str]] = []
    for _, members in groupby(view.results.checks, lambda check: check.check):
        outcomes = sorted(members, key=lambda check: _ORDER.index(check.status))
        worst = outcomes[0]
        same = [check for check in outcomes if check.status == worst.status]
        if len(same) == 1:
            said = ": ".join(filter(None, [_where(view, worst), _value(view, worst)]))
            said += f" ({worst.note})" if worst.note else ""
        elif worst.status == "skipped":
            said = worst.note if worst.by is None else "every group was skipped"
        elif worst.status == "pass" and worst.by:
            skipped = len(outcomes) - len(same)
            said = f"all {len(same):,} tested pass" + f"; {skipped:,} skipped" * bool(skipped)
        else:
            said = joined((f"{_where(view, c)} ({_value(view, c)})" for c in same), 3)
        each = "period" if worst.by == view.study.time else short(worst.by or "")
        scope = f", in each {each}" if worst.by else ""
        rows.append([_status(worst), _what(view, worst) + scope, said])
    return (
        table("Checks", ["Status", "Check", "Result"], rows, "lll", style="checks")
        if rows
        else None
    )


def checks(view: View) -> Section | None:
    found = sorted(view.results.checks, key=lambda c: (_ORDER.index(c.status), c.severity))
    if len(found) == len({check.check for check in found}):
        return None
    counts = Counter(check.status for check in found)
    words = {
        "fail": "failed",
        "inconclusive": "inconclusive",
        "pass": "passed",
        "skipped": "skipped",
    }
    lead = f"Of {plural(len(found), 'result')} over all checks, models and groups: "
    lead += (
        joined(f"{counts[status]:,} {words[status]}" for status in _ORDER if counts[status]) + "."
    )
    rows: list[list[Cell | str]] = [
        [_status(c), _what(view, c), _where(view, c) or "overall", _value(view, c), c.note]
        for c in found[:_MOST]
    ]
    more = f"The other {len(found) - _MOST:,} are in checks.xml." if found[_MOST:] else ""
    head = ["Status", "Check", "Where", "Value", "Detail"]
    return section(
        "checks",
        "Checks",
        lead,
        table("Every result, the worst first", head, rows, "lllrl", more, "checks"),
    )
