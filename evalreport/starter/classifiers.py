"""The event, and each classifier's probabilities or score and its decisions."""

import numpy as np
from scipy.special import expit

from evalreport.errors import listed
from evalreport.read.labels import binary_key
from evalreport.starter import evidence, names
from evalreport.starter.columns import Candidate, Pool
from evalreport.starter.distributions import Distribution
from evalreport.starter.entries import Entry, Value, question
from evalreport.starter.predictions import Outcome, find_predictions, without_features
from evalreport.starter.roster import Model, column_model, model_entries
from evalreport.task import Task, usual_task

# A model, and the columns whose numbers make its decisions.
Scored = dict[Model, Distribution]


def propose_classifiers(
    task: Task, pool: Pool, target: Candidate, distributions: list[Distribution]
) -> list[Entry]:
    has_event = task.outcome == "event"
    matched = _matched(pool, target, distributions, has_event)
    members = [column for given in matched for column in given.columns]
    pool.leave(members, "the probability of the class that is not the event")
    if has_event and any(given.size != 2 for given in matched):
        task, has_event = usual_task("class"), False
    scored = {_of_distribution(pool, target, d, matched[d], has_event): d for d in matched}
    labels = pool.find(lambda c: c.shares_classes(target) and not c.mentions(names.RESIDUAL))
    labels.sort(key=lambda c: not c.is_output)
    entries = [Entry("task", task.name)]
    for top in (given.matrix.max(axis=1) for given in matched):
        confidences = [c for c in pool.free if c.is_fraction and evidence.equal(c.values, top)]
        pool.leave(confidences, "the confidence: the largest of the probabilities")
    confident = _with_confidence(pool, target, labels) if has_event else {}
    event = "1" if target.is_flag or "1" in target.keys else next(iter(target.classes), "")
    outcome = Outcome(target, target.indicator(event), has_event)
    if has_event:
        scores = _scores(pool, outcome, [*members, *confident], labels)
        entries.append(_event(pool, outcome, [] if matched else scores))
        # While the event is open, so is the direction of a score.
        outcome = Outcome(target, target.indicator(binary_key(str(entries[-1].value))), has_event)
        for score in scores:
            alone = Distribution([score], np.column_stack([-score.values, score.values]))
            scored[_of_score(pool, outcome, score)] = alone
    _attach_decisions(pool, target, scored, labels)
    models = sorted(scored, key=lambda model: scored[model].columns[0].position)
    models += confident.values()
    models += _label_models(pool, target, labels, beside_scores=bool(models))
    if has_event:
        _note_rivals(pool, outcome, [given.columns[-1] for given in scored.values()])
    listing = model_entries(pool, outcome, models, "score" if has_event else "prediction")
    if unnamed := [d for d in matched if len(d.columns) == 1 and not d.named_classes(target)]:
        comment = "each position of the lists was matched to the class that it rises with"
        listing.append(Entry("classes", matched[unnamed[0]], comment, unsure=True))
    return [*entries, *listing]


def _note_rivals(pool: Pool, outcome: Outcome, scores: list[Candidate]) -> None:
    """Unused columns that track the target at least half as closely as the best score does."""
    least = max(map(outcome.strength, scores), default=0) / 2
    rivals = pool.find(lambda c: outcome.strength(c) > least and not c.mentions(names.NO_MODEL))
    pool.suspects += [c for c in rivals if pool.trend(outcome.values, c.values)]


def _matched(
    pool: Pool, target: Candidate, distributions: list[Distribution], has_event: bool
) -> dict[Distribution, list[str]]:
    """The distributions over the target's classes, each with the class of every position."""
    matched = {}
    for given in distributions:
        classes = given.named_classes(target)
        # Two columns that do not name their classes are a score and its complement.
        is_pair = has_event and len(given.columns) == 2 and not given.logits
        if not classes and given.size == len(target.keys) and not is_pair:
            classes = given.likeliest_classes(target)
            if not (given.columns[0].is_output or given.tracks(pool, target, classes)):
                continue
        if classes:
            matched[given] = classes
    for given in sorted(matched, key=lambda d: d.columns[0].mentions(names.PROBABILITY)):
        if twin := next((d for d in matched if d is not given and given.restates(d)), None):
            pool.leave(given.columns, f"a copy or the logits of `{twin.columns[0].name}`")
            del matched[given]
    return matched


def _of_distribution(
    pool: Pool, target: Candidate, given: Distribution, classes: list[str], has_event: bool
) -> Model:
    columns = dict(zip(classes, (c.name for c in given.columns), strict=False))
    value: Value = dict(columns)
    if len(given.columns) == 1:
        value = given.columns[0].name
    elif list(columns) == list(columns.values()):
        value = list(columns)
    model = Model(given.name, {"probabilities": value}, given.tracks(pool, target, classes))
    if given.logits:
        model.keys["score_type"] = "logit"
    elif has_event and target.is_flag and len(given.columns) == 2:
        model.keys = {"score": next(columns[c] for c in classes if binary_key(c) == "1")}
    if len(given.columns) > 1 and not given.named_classes(target):
        model.doubts.append("each column was matched to the class that it rises with")
    return model


def _with_confidence(
    pool: Pool, target: Candidate, labels: list[Candidate]
) -> dict[Candidate, Model]:
    """Decisions beside a number that is never below one half, whichever class is predicted."""
    models = {}
    fractions = pool.find(lambda c: c.is_fraction and c.is_output)
    for column in (c for c in fractions if c.within(0.5, 1)):
        decisions = [c for c in labels if c in pool and (c.is_output or c.named("label"))]
        folded = (np.maximum(c.values, 1 - c.values) for c in fractions if not c.within(0.5, 1))
        if not decisions or any(evidence.equal(column.values, values) for values in folded):
            continue
        label = min(decisions, key=lambda c: abs(c.position - column.position))
        # An event's probability that is cut at a high threshold keeps the classes apart.
        if not evidence.cuts(label.codes, column.values):
            pool.claim([column, label])
            keys: dict[str, Value] = {"confidence": column.name, "prediction": label.name}
            models[column] = Model(label.name, keys, _agrees(pool, label, target))
    return models


def _scores(
    pool: Pool, outcome: Outcome, known: list[Candidate], labels: list[Candidate]
) -> list[Candidate]:
    """The single scores. `known` are other models' columns."""
    for label in pool.find(lambda c: c.is_output and len(c.keys) == 2 and c not in labels):
        sure = pool.find(lambda c: c.is_fraction and c.within(0.5, 1))
        sure = [c for c in sure if not evidence.cuts(label.codes, c.values)]
        pool.leave(sure, f"the confidence in `{label.name}`, whose labels are not the target's")
    found = find_predictions(pool, outcome, known)
    if not (found or known) and len(last := _last_resort(pool, labels)) == 1:
        pool.claim(last)
        return last
    return without_features(
        pool, found, known, lambda c: c.mentions(names.SCORED) or outcome.error(c) < 1
    )


def _last_resort(pool: Pool, labels: list[Candidate]) -> list[Candidate]:
    """The numbers that the decisions follow from or, without decisions, the only numbers."""
    measured = pool.find(lambda c: c.numbers is not None and c.distinct > 2)
    if decisions := [c for c in labels if c.is_output]:
        measured = [c for c in measured if evidence.cuts(decisions[0].codes, c.values)]
    return [c for c in measured if c.mentions(names.SCORED)] or measured


def _event(pool: Pool, outcome: Outcome, scores: list[Candidate]) -> Entry:
    """`outcome` takes the first class for the event."""
    target = outcome.column
    if target.is_flag or {"0", "1"} <= set(target.keys):
        return Entry("event", target.classes.get("1", "1"), "the class of interest")
    labels = list(target.classes.values())
    trends = {pool.trend(outcome.values, score.values) for score in scores} - {0}
    choices = " or ".join(listed([label]) for label in labels)
    text = f"Which class of `{target.name}` is the event: {choices}?"
    if len(trends) == 1:
        likelier = labels[0] if trends == {1} else labels[-1]
        if all(score.is_fraction for score in scores):
            return Entry("event", likelier, f"the class that `{scores[0].name}` rises with", True)
        text += f" Scores are higher for `{likelier}`; the other needs `score_direction: lower`."
    return question("event", text, stand_in=labels[0])


def _of_score(pool: Pool, outcome: Outcome, score: Candidate) -> Model:
    trend = pool.trend(outcome.values, score.values)
    model = column_model(score, "score", tracks=trend != 0)
    chances = expit(score.values)
    beats_the_mean = evidence.relative_error(outcome.values, chances) < 1
    signed = not score.within(0, np.inf) and score.within(-40, 40)
    if trend < 0:
        model.keys["score_direction"] = "lower"
        model.doubts.append("events have lower values, which may not be meant")
    elif score.within(0, 1):
        return model
    elif score.mentions(names.LOGIT):
        model.keys["score_type"] = "logit"
    elif signed and beats_the_mean and evidence.calibrated(outcome.values, chances):
        model.keys["score_type"] = "logit"
        model.doubts.append("fits the outcomes as log odds, but may be a ranking")
    return model


def _attach_decisions(
    pool: Pool, target: Candidate, scored: Scored, labels: list[Candidate]
) -> None:
    """Give each model the labels that follow from its numbers."""
    for model, given in scored.items():
        free = [c for c in labels if c in pool]
        # A rule such as "approve" follows from the score too, the other way round.
        own = [c for c in free if given.decides(c) and (c.is_output or c.agreement(target) > 0)]
        # A short table proves no threshold, so there it is enough that one could exist.
        named = [c for c in free if c.is_output and not c.mentions(names.ALGORITHM)]
        if not own and len(scored) == len(named) == 1 and given.decides(named[0], surely=False):
            own = named
        if own:
            pool.claim(own[:1])
            model.keys["prediction"] = own[0].name
    for given in scored.values():
        coded = [c for c in pool.free if 0 < len(c.keys) <= 100 and given.decides(c)]
        pool.leave(coded, f"follows from `{given.columns[0].name}`")


def _label_models(
    pool: Pool, target: Candidate, labels: list[Candidate], beside_scores: bool
) -> list[Model]:
    """Models that give only labels. Any flag shares a binary target's, so they must agree too."""
    found: list[Candidate] = []
    for column in (c for c in labels if c in pool):
        unnamed = not (beside_scores and target.is_flag) and column.agreement(target) > 0.2
        if twin := next((c for c in found if column.agreement(c) == 1), None):
            pool.leave([column], f"a copy of `{twin.name}`")
        elif column.is_output or unnamed or column.named("label|response"):
            found.append(column)
    pool.claim(found)
    found.sort(key=lambda c: c.position)
    models = []
    for column in without_features(pool, found, [], lambda c: not target.is_flag):
        model = column_model(column, "prediction", _agrees(pool, column, target))
        if column.repeats(target):
            model.doubts.append("equals the target in every row looked at")
        if beside_scores:
            model.doubts.append("labels that follow from no score, so a model of their own")
        models.append(model)
    return models


def _agrees(pool: Pool, labels: Candidate, target: Candidate) -> bool:
    return bool(labels.agreement(target) > 3 / np.sqrt(pool.rows))
