"""Order the statements, and merge them into the few points of the first screen."""

from collections import Counter
from collections.abc import Iterable, Sequence

from evalreport.judge.statements import Statement
from evalreport.results import Finding, Point, Results
from evalreport.results.numbers import in_quotes, joined, short

MOST_POINTS = 7

_BAD_FIRST = (
    "comparison", "segment_regression", "chance", "drift", "calibration", "overfit", "weak_segment",
    "naive_baseline", "uniform_baseline", "data",
)  # fmt: skip
_THEN = (
    "comparison", "chance", "uniform_baseline", "naive_baseline", "weak_class", "data", "overfit",
    "calibration",
)  # fmt: skip


def ordered(statements: Iterable[Statement], results: Results, focus: str) -> list[Statement]:
    """The most important first. Among equals, the model that the verdict is about leads."""

    def importance(statement: Statement) -> tuple[int, int, bool]:
        codes = _BAD_FIRST if statement.bad else _THEN
        rank = {"problem": 1, "warning": 2}.get(statement.severity, 4)
        if statement.kind == "score":
            rank -= 2 * (statement.code == "data")
        elif statement.kind == "precision":
            rank += 1 if statement.bad else 2
        elif (
            not statement.bad
            and len(results.models) > 1
            and statement.code in ("comparison", "data")
        ):
            rank = 3
        return rank, codes.index(statement.code), statement.model not in (focus, None)

    return sorted(statements, key=importance)


def _named(statement: Statement, text: str, results: Results) -> str:
    """With several models, a sentence has to say which one it is about."""
    if statement.code in ("data", "overfit"):
        text = in_quotes(text)
    if statement.model is None or len(results.models) == 1 or f"“{statement.model}”" in text:
        return text
    name = short(statement.model)
    if text.startswith("It "):
        return name + text.removeprefix("It")
    return f"{name}: {text}"


def findings(statements: Sequence[Statement], results: Results) -> tuple[Finding, ...]:
    return tuple(
        Finding(s.code, s.severity, s.model, by, group, _named(s, text, results))
        for s in statements
        for (by, group), text in (s.places or {(None, None): s.text}).items()
    )


def points(statements: Sequence[Statement], results: Results) -> tuple[Point, ...]:
    """One point for each thing that is said, however many models it is said of."""
    losing = {(s.model, *s.places) for s in statements if s.code == "segment_regression"}
    alike: dict[tuple[object, ...], list[Statement]] = {}
    for s in statements:
        if not (s.code == "weak_segment" and (s.model, *s.places) in losing):
            kind = s.kind or (s.text if s.code == "data" else "")
            alike.setdefault((s.code, s.severity, kind, *s.places), []).append(s)
    texts = {key: _merged(same, results) for key, same in alike.items()}
    for key in list(alike):
        # A shift in the event rate and the miscalibration that it causes are one story.
        effect = (*key[:2], "level", *key[3:])
        if key[2] == "rate" and effect in texts:
            texts[key] += " " + texts.pop(effect)
    # No one question may crowd out the others.
    seen: Counter[tuple[object, ...]] = Counter()
    turns = {}
    for key in texts:
        turns[key] = seen[key[0], alike[key][0].bad] >= 2 + (key[0] == "naive_baseline")
        seen[key[0], alike[key][0].bad] += 1
    crowded = {
        key: (turns[key] and not alike[key][0].bad, not alike[key][0].bad, turns[key])
        for key in texts
    }
    headline = [key for key in texts if key[0] == "comparison"][:1]
    kept = [*headline, *sorted((k for k in texts if k not in headline), key=crowded.__getitem__)]
    kept = kept[:MOST_POINTS]
    return tuple(
        Point(alike[key][0].severity, text, alike[key][0].evidence)
        for key, text in texts.items()
        if key in kept
    )


def _merged(same: Sequence[Statement], results: Results) -> str:
    first, *others = same
    text = _named(first, first.text, results)
    names = [short(s.model) for s in others if s.model]
    return f"{text} Likewise {joined(names)}." if names else text
