"""The models that were found, as the shortest entries that describe them."""

from dataclasses import dataclass, field

from evalreport.read.limits import MAX_MODELS
from evalreport.starter.entries import Entry, Value, question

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
    doubts: list[str] = field(default_factory=list)


def model_entries(models: list[Model], wanted: str, doubt: str) -> list[Entry]:
    """`wanted` is the key to ask for if there is no model."""
    doubts = [*dict.fromkeys(d for model in models for d in model.doubts)][:4]
    check = "; ".join(filter(None, [doubt, *doubts]))
    if not models:
        return [question(wanted, f"Which column holds the model's {wanted}?")]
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
