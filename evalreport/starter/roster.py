"""The models that were found, as the shortest entries that describe them."""

from collections import defaultdict
from dataclasses import dataclass, field

from evalreport.errors import listed
from evalreport.read.limits import MAX_MODELS
from evalreport.starter.columns import Candidate, Pool
from evalreport.starter.entries import Entry, Value, question
from evalreport.starter.predictions import Outcome

_MEANINGS = {
    "score": "the model's score for the event",
    "prediction": "what the model predicted",
    "probabilities": "for each class",
    "confidence": "the probability of the predicted class",
}


@dataclass(eq=False)
class Model:
    """A model's keys in the config, and what the user should check about them."""

    name: str
    keys: dict[str, Value]
    tracks: bool
    doubts: list[str] = field(default_factory=list)


def column_model(column: Candidate, key: str, tracks: bool) -> Model:
    doubts = [] if column.is_output else ["not named as a prediction"]
    return Model(column.name, {key: column.name}, tracks, doubts)


def model_entries(pool: Pool, outcome: Outcome, models: list[Model], wanted: str) -> list[Entry]:
    """`wanted` is the key to ask for if there is no model."""
    suspects = listed((c.name for c in sorted(pool.suspects, key=outcome.strength)[::-1]), 6)
    models = sorted(models, key=lambda model: not model.tracks)
    doubted = defaultdict(list)
    for model in models:
        if not model.tracks and (models[0].tracks or pool.suspects):
            doubted["no sign of tracking the target, so perhaps no model"].append(model.name)
        for doubt in model.doubts:
            doubted[doubt].append(model.name)
    doubts = [f"add {suspects} if a model made it"] if pool.suspects else []
    check = "; ".join(doubts + [f"{listed(who, 4)}: {doubt}" for doubt, who in doubted.items()])
    if not models:
        hint = f" It may be {suspects}." if pool.suspects else ""
        return [question(wanted, f"Which column holds the model's {wanted}?{hint}")]
    if len(models) > MAX_MODELS:
        text = f"Which columns are the models? {len(models):,} could be; the limit is {MAX_MODELS}."
        return [question("models", text)]
    if len(models) == 1:
        (key, value), *rest = models[0].keys.items()
        first = Entry(key, value, check or _MEANINGS[key], unsure=bool(check))
        return [first, *(Entry(key, value, _MEANINGS.get(key, "")) for key, value in rest)]
    listing: Value = [model.name for model in models]
    if any(list(model.keys.values()) != [model.name] for model in models):
        by_name: dict[str, Value] = {}
        for number, model in enumerate(models, 1):
            by_name[f"{model.name} {number}" if model.name in by_name else model.name] = model.keys
        listing = by_name
    return [Entry("models", listing, check or "the first is the champion", unsure=bool(check))]
