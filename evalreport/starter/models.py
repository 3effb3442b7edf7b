"""The task, the event, and the columns that hold what the models said."""

import polars as pl

from evalreport.errors import listed
from evalreport.read.labels import binary_key
from evalreport.starter.columns import Candidate, Pool
from evalreport.starter.entries import Entry, Value
from evalreport.starter.target import (
    PREDICTED,
    SCORED,
    agreement,
    correlation,
    is_output,
    shares_classes,
)

_MOST_GUESSED = 10
_FEW_INTEGERS = 20
Probabilities = dict[str, Candidate]


def propose_models(pool: Pool, target: Candidate) -> list[Entry]:
    """Entries for the task, the event and the models. Their columns leave the pool."""
    # SAS repeats the target as F_ and U_, and Spark adds margins beside its probabilities.
    copies = {f"{prefix}_{target.name}".lower() for prefix in "FUR"}
    pool.claim(pool.find(lambda c: c.name.lower() in copies or c.named("rawprediction|features")))
    sets, by_name = _probability_sets(pool, target)
    pool.claim(column for columns in sets.values() for column in columns.values())
    vector = pool.take(lambda c: c.is_vector and is_output(c))
    labels = _label_columns(pool, target)
    two = 0 < max([len(target.classes), *map(len, sets.values())]) <= 2
    if target.numbers is not None and not (sets or vector or two):
        classed = labels and (
            len(target.classes) <= _FEW_INTEGERS or agreement(target, labels[0]) > 0.3
        )
        if not classed:
            return _regression(pool, target)
    scores = [] if sets or vector or not two else _score_columns(pool, labels)
    if sets or vector or scores:
        labels = [c for c in labels if _named_prediction(c, target)]
    pool.claim(labels + scores)
    doubt = target.numbers is not None and not (sets or vector or two)
    comment = "or `regression`, if the numbers are quantities" if doubt else ""
    entries = [Entry("task", "binary" if two else "multiclass", comment, doubt)]
    event = _event(target, scores) if two else None
    entries += [event] if event else []
    if vector:
        entries += _vector(vector, target)
    elif sets:
        entries.append(_probabilities(sets, by_name, event))
    elif scores:
        entries.append(_scores(scores, labels))
    if len(labels) == 1 and len(sets) <= 1 and len(scores) <= 1:
        guessed = not _named_prediction(labels[0], target)
        entries.append(Entry("prediction", labels[0].name, "the predicted class", guessed))
    elif labels and not (sets or vector or scores):
        guessed = not all(_named_prediction(c, target) for c in labels)
        entries.append(Entry("models", [c.name for c in labels], "predicted classes", guessed))
    elif not (sets or vector or scores):
        entries.append(_unknown("score" if two else "prediction"))
    return entries


def _unknown(key: str) -> Entry:
    return Entry(key, None, f"Which column holds the model's {key}?")


def _named_prediction(candidate: Candidate, target: Candidate) -> bool:
    return (
        candidate.mentions(PREDICTED)
        or candidate.name.lower() == f"i_{target.name.lower()}"
        or candidate.named("label|decision")
    )


def _label_columns(pool: Pool, target: Candidate) -> list[Candidate]:
    alike = pool.find(lambda c: shares_classes(target, c))
    if named := [c for c in alike if _named_prediction(c, target)]:
        return named
    # Any column of 0 and 1 shares a binary target's labels, so it must also mostly agree.
    return [c for c in alike if target.numbers is None or agreement(target, c) > 0.6]


def _score_columns(pool: Pool, labels: list[Candidate]) -> list[Candidate]:
    numeric = pool.find(lambda c: c.numbers is not None and c.distinct > 1 and c not in labels)
    named = [c for c in numeric if is_output(c) and not c.mentions("rank|decile|band|threshold")]
    # A credit score among the features is not the model, where a probability is at hand.
    if likely := [c for c in named if c.in_unit_range] or named:
        return likely
    if any(c.mentions(PREDICTED) for c in labels):
        return []
    numeric = [c for c in numeric if c.distinct > 2 and not c.mentions("id|weights?|year")]
    return ([c for c in numeric if c.in_unit_range] or numeric)[:_MOST_GUESSED]


def _probability_sets(pool: Pool, target: Candidate) -> tuple[dict[str, Probabilities], bool]:
    """Each model's column for each class, and whether the names matched them."""
    classes = list(target.classes.values())
    columns = pool.find(lambda c: c.in_unit_range and (c.fractional or is_output(c)))
    if not 2 <= len(classes) <= len(columns):
        return {}, False
    named = {}
    first = classes[0].lower()
    for name in (column.name.lower() for column in columns):
        # `.pred_cat` and `cat_proba` each show how the other classes' columns are named.
        before, found, after = name.rpartition(first)
        if found and (family := _family(columns, before, after, classes)):
            named[f"{before}{after}".strip("._- ") or "model"] = family
    if named:
        return named, True
    for group in ([c for c in columns if is_output(c)], columns):
        if len(group) == len(classes) and _sum_to_one(group):
            return {"model": dict(zip(classes, group, strict=True))}, False
    return {}, False


def _family(columns: list[Candidate], before: str, after: str, classes: list[str]) -> Probabilities:
    """The columns named for the classes, with those of unseen classes if the sum needs them."""
    alike = {
        c.name[len(before) : len(c.name) - len(after)]: c
        for c in columns
        if c.name.lower().startswith(before) and c.name.lower().endswith(after)
    }
    keys = {label.lower() for label in classes}
    seen = {label: column for label, column in alike.items() if label.lower() in keys}
    families = (seen, alike) if len(seen) == len(classes) else ()
    return next((family for family in families if _sum_to_one(list(family.values()))), {})


def _sum_to_one(columns: list[Candidate]) -> bool:
    frame = pl.DataFrame({f"p{i}": column.numbers for i, column in enumerate(columns)})
    return ((frame.drop_nulls().sum_horizontal() - 1).abs() < 0.05).all()


def _event(target: Candidate, scores: list[Candidate]) -> Entry:
    classes = target.classes
    if classes.keys() <= {"0", "1"} or classes.keys() <= {"-1", "1"}:
        return Entry("event", classes.get("1", "1"), "the class of interest")
    named = [k for k in classes.values() if scores and all(_names(c, k) for c in scores)]
    if len(named) == 1:
        return Entry("event", named[0], f"taken from the name `{scores[0].name}`", unsure=True)
    choices = " or ".join(listed([label]) for label in classes.values())
    question = f"Which class of `{target.name}` is the event: {choices}?"
    return Entry("event", None, question, stand_in=next(iter(classes.values())))


def _names(column: Candidate, label: str) -> bool:
    return f" {label.lower()} " in f" {column.words} " or column.name.lower() == label.lower()


def _vector(vector: Candidate, target: Candidate) -> list[Entry]:
    entries = [Entry("probabilities", vector.name, "a list in each row")]
    if not all(key.isdecimal() for key in target.classes) or "0" not in target.classes:
        order = list(target.classes.values())
        entries.append(Entry("classes", order, "the class of each position in the list", True))
    return entries


def _probabilities(sets: dict[str, Probabilities], by_name: bool, event: Entry | None) -> Entry:
    def described(columns: Probabilities) -> tuple[str, Value]:
        if event and isinstance(event.value, str):
            by_key = {binary_key(label): column for label, column in columns.items()}
            return "score", by_key[binary_key(event.value)].name
        if all(label == column.name for label, column in columns.items()):
            return "probabilities", list(columns)
        return "probabilities", {label: column.name for label, column in columns.items()}

    if len(sets) > 1:
        return Entry("models", {name: dict([described(c)]) for name, c in sets.items()})
    key, value = described(next(iter(sets.values())))
    comment = "the event's probability" if key == "score" else "a column for each class"
    return Entry(key, value, comment if by_name else "matched to the classes by order", not by_name)


def _scores(scores: list[Candidate], labels: list[Candidate]) -> Entry:
    guessed = not all(map(is_output, scores))
    if len(scores) > 1:
        return Entry(
            "models", [c.name for c in scores], "scores; the first is the champion", guessed
        )
    score = scores[0]
    if len(labels) == 1 and _is_confidence(score, labels[0]):
        return Entry("confidence", score.name, "the probability of the predicted class")
    return Entry("score", score.name, "higher means the event is likelier", guessed)


def _is_confidence(score: Candidate, decisions: Candidate) -> bool:
    """As PyCaret writes it: never below one half, whichever class is predicted."""
    if score.numbers is None or decisions.labels is None or not score.in_unit_range:
        return False
    rows = pl.DataFrame({"score": score.numbers, "label": decisions.labels}).drop_nulls()
    spans = rows.group_by("label").agg(low=pl.min("score"), high=pl.max("score")).sort("low")
    # An event's probability cut at a high threshold would keep the two classes apart.
    overlap = spans.height == 2 and spans["high"][0] > spans["low"][1]
    return (score.numbers >= 0.5).all() and (overlap or score.named("predictionscore|confidence"))


def _regression(pool: Pool, target: Candidate) -> list[Entry]:
    numeric = pool.find(lambda c: c.numbers is not None)
    numeric = [c for c in numeric if not c.mentions(r"lower|upper|se|std|err\w*|resid\w*|id")]
    named = [c for c in numeric if c.mentions(PREDICTED) or c.name == f"P_{target.name}"]
    found = named or [c for c in numeric if _tracks(c, target)][:_MOST_GUESSED]
    found = found or [c for c in numeric if c.mentions(SCORED) or len(numeric) == 1]
    pool.claim(found)
    task = Entry("task", "regression")
    if len(found) > 1:
        names = [c.name for c in found]
        return [task, Entry("models", names, "predictions; the first is the champion", not named)]
    if found:
        return [task, Entry("prediction", found[0].name, "the predicted value", not named)]
    return [task, _unknown("prediction")]


def _tracks(candidate: Candidate, target: Candidate) -> bool:
    """Whether a column goes with the target and is on its scale, as a prediction is."""
    ours, truth = candidate.numbers, target.numbers
    if ours is None or truth is None or correlation(ours, truth) < 0.3:
        return False
    spread = float((truth - truth.mean()).pow(2).sum())
    return float((ours - truth).pow(2).sum()) < 1.5 * spread
