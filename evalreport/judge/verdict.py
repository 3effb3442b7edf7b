"""Say in words what the findings and checks add up to."""

from collections.abc import Iterator, Sequence

from evalreport.judge.statements import Statement, rows_of
from evalreport.results import CheckResult, Results, Severity, Verdict
from evalreport.results.numbers import called, in_text, joined, plural, show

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


def _sentence(clauses: Sequence[str], most: int = 2) -> str:
    clauses = list(dict.fromkeys(clauses))
    return joined(clauses[:most]) + (", among other concerns." if clauses[most:] else ".")


def _alone(own: Sequence[Statement], results: Results) -> Verdict:
    """The verdict on one model, against its baselines."""
    skill = [s for s in own if s.code in _SKILL and s.kind != "precision"]
    concerns = [s.clause for s in own if s.bad and s.clause]
    shown = [s.clause for s in skill if s.severity == "good"]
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
    champion = called(results.study.champion)
    overall = {s.model: s.kind for s in statements if s.code == "comparison" and s.model}
    losses = {s.model: s.clause for s in statements if s.code == "segment_regression" and s.model}
    values = {row["model"]: row["value"] for row in rows_of(results, "leaderboard")}
    best = next((model for model, value in values.items() if value is not None), None)
    if best is None:
        return Verdict("note", "The models cannot be ranked", "None has a value to be ranked by.")
    metric = results.task.by_key[str(results.study.primary_metric)]
    name = in_text(metric)
    if not set(overall.values()) & {"better", "worse", "same"}:
        text = f"It scores {show(metric, values[best])}. The differences could not be tested."
        return Verdict("note", f"{called(best)} has the best {name}, untested", text)
    # A weak group counts against a challenger only if it loses to the champion there.
    shared = "" if focus == results.study.champion else "weak_segment"
    own_faults = (s for s in statements if s.model == focus and s.bad and s.code != shared)
    concerns = [s.clause for s in own_faults if s.clause]
    of_all = [s.clause for s in statements if s.model is None and s.bad and s.clause]
    severity = alone.severity
    if severity in ("good", "warning"):
        severity = "warning" if concerns or of_all else "good"
    if focus == results.study.champion:
        who = f"{called(next(iter(overall)))} is not" if len(overall) == 1 else "no challenger is"
        headline = f"Keep {champion}: {who} shown to be better"
        severity = "note" if severity == "good" else severity
        own = f"As for {champion}, {_sentence(concerns)}" if concerns else ""
        sentences = [*_rivals(overall, losses, name), own]
    else:
        headline = f"{called(focus)} beats {champion} on {name}" + ", with reservations" * bool(
            concerns
        )
        value, base = (show(metric, values[model]) for model in (focus, results.study.champion))
        own = f"It scores {value} against {base}, a gap that chance does not explain"
        own += f", but {_sentence(concerns)}" if concerns else "."
        others = {model: kind for model, kind in overall.items() if model != focus}
        sentences = [own, *_rivals(others, losses, name)]
    sentences.append(f"For all models, {_sentence(of_all)}" if of_all else "")
    return Verdict(severity, headline, " ".join(filter(None, sentences)))


def _rivals(overall: dict[str, str], losses: dict[str, str], name: str) -> Iterator[str]:
    """A sentence on each of the first that lose somewhere, and one on each kind of the rest."""
    phrases = {
        "better": f"a better {name} overall",
        "same": f"no overall difference in {name}",
        "worse": f"a worse {name} overall",
    }
    losers = [model for model in losses if overall.get(model) in phrases][:2]
    for model in losers:
        link = "and" if overall[model] == "worse" else "but"
        yield f"{called(model)} shows {phrases[overall[model]]}, {link} {losses[model]}."
    for kind, phrase in phrases.items():
        if names := [called(m) for m in overall if overall[m] == kind and m not in losers]:
            yield f"{joined(names, 3)} {'show' if names[1:] else 'shows'} {phrase}."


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
    ran = {check.check for check in checks if check.status != "skipped"}
    if warned := {c.check for c in checks if c.status in ("fail", "inconclusive")}:
        text = f"{found.text} {len(warned)} of {total} gave a warning, which does not fail the run."
        return Verdict(
            "problem" if found.severity == "problem" else "warning", found.headline, text
        )
    passed = f" {plural(len(ran), 'check')} passed." if ran else ""
    return Verdict(found.severity, found.headline, found.text + passed)
