"""Say in words what the findings and checks add up to."""

from collections.abc import Iterator, Sequence

import polars as pl

from evalreport.judge.gate import gated
from evalreport.judge.statements import LOCAL_LOSS, Statement, rows_of
from evalreport.metrics import Metric
from evalreport.results import CheckResult, Results, Severity, Verdict
from evalreport.results.numbers import called, in_quotes, in_text, joined, show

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
    inverted = {s.model for s in statements if s.code == "chance" and s.severity == "problem"}
    doubts = (s for s in statements if s.code == "data" and s.kind == "score")
    if any(s.severity == "problem" or s.model in inverted for s in doubts):
        text = "A score looks like a confidence and not like the probability of the event."
        found = Verdict("problem", "Check the score column before reading on", text)
    return gated(found, checks, results)


def _sentence(clauses: Sequence[str], most: int = 2) -> str:
    clauses = list(dict.fromkeys(clauses))
    return joined(clauses[:most]) + (", among other concerns." if clauses[most:] else ".")


def _alone(own: Sequence[Statement], results: Results) -> Verdict:
    """The verdict on one model, against its baselines."""
    skill = [s for s in own if s.code in _SKILL and s.kind != "precision"]
    concerns = [s.clause for s in own if s.bad and s.clause]
    shown = [s.clause for s in skill if s.severity == "good"]
    if not skill:
        how = "is among `metrics`" if "metrics" in results.audit.config else "could be computed"
        text = in_quotes(f"None of the metrics that a verdict rests on {how}.")
        text += f" Note that {_sentence(concerns)}" if concerns else ""
        return Verdict("warning" if concerns else "note", "No verdict on these data", text)
    if any(s.code == "chance" and s.severity == "problem" for s in skill):
        text = (
            "It does worse than chance, which usually means that the score or a class is swapped."
        )
        return Verdict("problem", "The model ranks the wrong way round", text)
    if not shown and not any(s.bad for s in skill):
        text = "It is ahead of its baselines, but these cases cannot rule out luck."
        return Verdict("note", "Not yet shown to beat the baselines", text)
    if not shown:
        worst: Severity = "problem" if any(s.severity == "problem" for s in skill) else "warning"
        text = _sentence([*(s.clause for s in skill if s.bad), *concerns])
        return Verdict(worst, "No better than the baselines", text[0].upper() + text[1:])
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
    losses = {s.model: s.clause for s in statements if s.kind == LOCAL_LOSS and s.model}
    values = {row["model"]: row["value"] for row in rows_of(results, "leaderboard")}
    best = next((model for model, value in values.items() if value is not None), None)
    if best is None:
        return Verdict("note", "The models cannot be ranked", "None has a value to be ranked by.")
    metric = results.task.by_key[str(results.study.primary_metric)]
    name = in_text(metric)
    if not set(overall.values()) & {"better", "worse", "same"}:
        return _untested(statements, metric, values, best)
    # A weak group counts against a challenger only if it loses to the champion there.
    shared = "" if focus == results.study.champion else "weak_segment"
    own_faults = (s for s in statements if s.model == focus and s.bad and s.code != shared)
    concerns = [s.clause for s in own_faults if s.clause]
    of_all = [s.clause for s in statements if s.model is None and s.bad and s.clause]
    severity = alone.severity
    if severity != "problem" and (concerns or of_all):
        severity = "warning"
    elif severity == "warning":
        severity = "good"
    if focus == results.study.champion:
        who = f"{called(next(iter(overall)))} is not" if len(overall) == 1 else "no challenger is"
        headline = f"Keep {champion}: {who} shown to be better"
        if set(overall.values()) == {"worse"}:
            who = called(next(iter(overall))) if len(overall) == 1 else "every challenger"
            headline = f"Keep {champion}: {who} is worse"
        severity = "note" if severity == "good" else severity
        own = f"As for {champion}, {_sentence(concerns)}" if concerns else ""
        sentences = [*_rivals(overall, losses, name), own]
    else:
        headline = f"{called(focus)} beats {champion} on {name}" + ", with reservations" * bool(
            concerns
        )
        own = f"{_lead(results, metric, focus)}, a gap that chance does not explain"
        own += f", but {_sentence(concerns)}" if concerns else "."
        others = {model: kind for model, kind in overall.items() if model != focus}
        sentences = [own, *_rivals(others, losses, name)]
    sentences.append(f"Note also that {_sentence(of_all)}" if of_all else "")
    return Verdict(severity, headline, " ".join(filter(None, sentences)))


def _lead(results: Results, metric: Metric, model: str) -> str:
    """Both values, unless the models scored different cases and only the difference is fair."""
    rows = [results.overall(name, metric.key) for name in (model, results.study.champion)]
    gap = results.comparisons.filter(pl.col("by").is_null(), model=model, metric=metric.key)
    if results.study.paired and any(row and row["n"] != gap["n"][0] for row in rows):
        lead = show(metric, gap["difference"][0], signed=True)
        return f"On the cases that both scored, the difference is {lead}"
    value, base = (show(metric, row["value"] if row else None) for row in rows)
    return f"It scores {value} against {base}"


def _untested(
    statements: Sequence[Statement], metric: Metric, values: dict[str, float | None], best: str
) -> Verdict:
    """The best by value alone. Being best does not excuse its faults."""
    tied = [called(model) for model, value in values.items() if value == values[best]]
    faults = [s for s in statements if s.model in (best, None) and s.bad and s.clause]
    name = in_text(metric)
    text = f"The best {name} is {show(metric, values[best])}. The differences were not tested."
    text += f" As for {called(best)}, {_sentence([s.clause for s in faults])}" if faults else ""
    headline = f"{joined(tied, 3)} {'share' if tied[1:] else 'has'} the best {name}, untested"
    return Verdict(faults[0].severity if faults else "note", headline, text)


def _rivals(overall: dict[str, str], losses: dict[str, str], name: str) -> Iterator[str]:
    """A sentence on each of the first that lose somewhere, and one on each kind of the rest."""
    phrases = {
        "better": f"a better {name} overall",
        "same": f"no clear overall difference in {name}",
        "worse": f"a worse {name} overall",
    }
    losers = [model for model in losses if overall.get(model) in phrases][:2]
    for model in losers:
        link = "and" if overall[model] == "worse" else "but"
        yield f"{called(model)} shows {phrases[overall[model]]}, {link} {losses[model]}."
    for kind, phrase in phrases.items():
        if names := [called(m) for m in overall if overall[m] == kind and m not in losers]:
            yield f"{joined(names, 3)} {'show' if names[1:] else 'shows'} {phrase}."
