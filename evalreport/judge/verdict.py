"""Say in words what the findings and checks add up to."""

from collections.abc import Sequence

from evalreport.judge.statements import Statement, rows_of
from evalreport.results import CheckResult, Results, Severity, Verdict
from evalreport.results.numbers import in_text, joined, plural, short, show

_SKILL = ("chance", "naive_baseline")


def focus_of(statements: Sequence[Statement], results: Results) -> str:
    """The model to go on with: the best that beats the champion, a clean one first."""
    better = {s.model for s in statements if s.code == "comparison" and s.kind == "better"}
    losing = {s.model for s in statements if s.code == "segment_regression"}
    ranked = [row["model"] for row in rows_of(results, "leaderboard") if row["model"] in better]
    return str(min(ranked, key=losing.__contains__, default=results.study.champion))


def verdict(
    statements: Sequence[Statement], checks: Sequence[CheckResult], results: Results, focus: str
) -> Verdict:
    own = [s for s in statements if s.model in (focus, None)]
    found = _alone(own, results)
    if len(results.models) > 1:
        found = _review(statements, results, focus, found)
    if any(s.code == "data" and s.kind == "score" and s.severity == "problem" for s in statements):
        text = "A score looks like a confidence and not like the probability of the event."
        found = Verdict("problem", "Check the score column before reading on", text)
    return _gated(found, checks)


def _sentence(clauses: Sequence[str], most: int = 3) -> str:
    clauses = list(dict.fromkeys(clauses))
    more = f"; and {plural(len(clauses) - most, 'more concern')} below" if clauses[most:] else ""
    return "; ".join(clauses[:most]) + more + "."


def _alone(own: Sequence[Statement], results: Results) -> Verdict:
    """The verdict on one model, against its baselines."""
    skill = [s for s in own if s.code in _SKILL and s.kind != "precision"]
    concerns = [s.concern for s in own if s.bad and s.concern]
    wins = {
        "": "ranks cases better than chance",
        "loss": "has smaller errors than a constant prediction",
        "decisions": "misclassifies fewer cases than the majority rule",
    }
    shown = [wins[s.kind] for s in skill if s.severity == "good"]
    if not skill:
        text = f"Note that {_sentence(concerns)}" if concerns else ""
        why = "No metric that has a baseline could be computed, so the numbers stand alone. "
        return Verdict(
            "warning" if concerns else "note", "No verdict on these data", (why + text).strip()
        )
    if any(s.code == "chance" and s.severity == "problem" for s in skill):
        text = (
            "It does worse than chance, which usually means that the score or a class is swapped."
        )
        return Verdict("problem", "The model ranks the wrong way round", text)
    if not shown and not any(s.bad for s in skill):
        text = "It is ahead of its baselines, but on so few cases that could be luck."
        return Verdict("note", "Not yet shown to beat the baselines", text)
    if not shown:
        worst: Severity = "problem" if any(s.severity == "problem" for s in skill) else "warning"
        return Verdict(worst, "No better than the baselines", "I" + _sentence(concerns)[1:])
    if concerns:
        text = f"It {joined(shown)}. But {_sentence(concerns)}"
        return Verdict("warning", "The model has real skill, with reservations", text)
    return Verdict("good", "The model beats its baselines", f"It {joined(shown)}.")


def _review(
    statements: Sequence[Statement], results: Results, focus: str, alone: Verdict
) -> Verdict:
    """The verdict on a champion and its challengers."""
    champion, name = short(results.study.champion), short(focus)
    overall = {s.model: s.kind for s in statements if s.code == "comparison"}
    losses = {s.model: s.concern for s in statements if s.code == "segment_regression"}
    board = [row for row in rows_of(results, "leaderboard") if row["value"] is not None]
    if not board or not set(overall.values()) & {"better", "worse", "same"}:
        text = "The differences between the models could not be tested."
        if not board:
            return Verdict("note", "The models cannot be ranked", text)
        metric = results.task.by_key[str(results.study.primary_metric)]
        lead = f"{short(board[0]['model'])} has the best {in_text(metric)}"
        return Verdict(
            "note", f"{lead}, untested", f"It scores {show(metric, board[0]['value'])}. {text}"
        )
    metric = results.task.by_key[str(results.study.primary_metric)]
    concerns = [s.concern for s in statements if s.model in (focus, None) and s.bad and s.concern]
    severity: Severity = alone.severity
    if focus != results.study.champion:
        value, base = (
            show(metric, (results.overall(m, metric.key) or {}).get("value"))
            for m in (focus, results.study.champion)
        )
        headline = f"{name} beats {champion}" + (
            " overall, but not everywhere" if focus in losses else ""
        )
        text = (
            f"Its {in_text(metric)} is {value} against {base}, a gap that chance does not explain."
        )
        text += f" But {_sentence(concerns)}" if concerns else ""
        return Verdict("warning" if concerns and severity == "good" else severity, headline, text)
    rivals = [model for model in overall if model]
    who = f"{short(rivals[0])} is not" if len(rivals) == 1 else "no challenger is"
    clauses = []
    for kind, words in (("same", "no overall difference that matters"), ("worse", "worse overall")):
        if names := [short(model) for model in rivals if overall[model] == kind]:
            clauses.append(f"{words} for {joined(names, 3)}" if len(rivals) > 1 else words)
    text = f"On {in_text(metric)}: {'; '.join(clauses)}."
    for model, loss in list(losses.items())[:2]:
        text += f" {short(str(model))}{loss.removeprefix('it')}."
    text += f" As for {champion}, {_sentence(concerns, 2)}" if concerns else ""
    severity = "note" if severity == "good" else severity
    return Verdict(severity, f"Keep {champion}: {who} shown to be better", text)


def _gated(found: Verdict, checks: Sequence[CheckResult]) -> Verdict:
    """A check that did not pass comes before everything else."""
    total = plural(len({check.check for check in checks}), "check")
    outcomes: tuple[tuple[str, Severity, str], ...] = (
        ("fail", "problem", "failed"),
        ("inconclusive", "warning", "inconclusive"),
    )
    for status, severity, word in outcomes:
        if hit := {c.check for c in checks if c.status == status and c.severity == "fail"}:
            return Verdict(
                severity, f"{len(hit)} of {total} {word}", f"{found.headline}. {found.text}"
            )
    return found
