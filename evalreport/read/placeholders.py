"""Labels of the target that may stand for "no outcome", and not for a class."""

import re
from collections.abc import Collection, Sequence
from functools import reduce
from operator import or_

from evalreport.cases import Notice
from evalreport.read.classes import Classes, Labelled
from evalreport.read.labels import folded, is_number
from evalreport.results.numbers import plural

# A whole label, with any punctuation around it and Weka's class number before it.
_WORD_FOR_UNKNOWN = re.compile(
    r"(\d+:)?[\W_]*(\?|unk|unknown|unlabell?ed|undefined|unassigned|unrated|missing|ignored?|pad"
    r"|void|pending|tbd|todo|skip(ped)?|blank|empty|no.?label|not.?(available|known|labell?ed))"
    r"[\W_]*"
)
_HIGH_CODE = re.compile(r"9+[789]?|255|65535|2147483647")
_COMMON_SHARE = 0.2
_COMMON_ROWS = 30


def warn_of_placeholders(
    target: Labelled,
    predictions: Sequence[Labelled],
    classes: Classes,
    declared: Collection[str],
) -> None:
    """Warn of a class that no model predicts, if it is written like a placeholder or is common.

    A rare class that the models miss is neither. Nor is one that the config names.
    """
    predicted = {classes.position(label) for given in predictions for label in given.labels.values}
    vouched = predicted | {classes.position(label) for label in declared}
    unpredicted = [at for at in range(len(classes.names)) if at not in vouched]
    if not unpredicted:
        return
    scored = reduce(or_, (given.labels.where(lambda t: t is not None) for given in predictions))
    table, y = target.table.where(scored), classes.encode(target)
    sizes = table.value_counts(y)
    common = max(_COMMON_ROWS, _COMMON_SHARE * sum(sizes.values()))
    doubtful = placeholders(classes.names)
    for at in unpredicted:
        name, rows = classes.names[at], sizes.get(at, 0)
        # A model that always says the same misses common classes too.
        is_common = rows >= common and len(predicted) > 1
        if rows and (is_common or name in doubtful):
            first = table.place(table.first(y == at))
            text = (
                f"No model ever predicts `{name}`, which `{target.column.name}` holds in "
                f"{plural(rows, 'row')}, first at {first}. It counts as a class, so each of "
                "them is an error. If it stands for an unknown outcome, empty those cells or "
                "leave the rows out with `where`; if it is a class, list it under `classes`."
            )
            clause = "the target holds a label that may stand for an unknown outcome"
            target.table.log.notices.append(Notice("warning", text, clause=clause))


def placeholders(labels: Sequence[str]) -> set[str]:
    """The labels that are written like a code for "no outcome"."""
    numbers = [float(label) for label in labels if is_number(label)]
    return {label for label in labels if _reads_as_placeholder(label, numbers)}


def _reads_as_placeholder(name: str, numbers: Sequence[float]) -> bool:
    """`numbers` holds the classes that are numbers. A placeholder stands apart from those."""
    if not is_number(name):
        return bool(_WORD_FOR_UNKNOWN.fullmatch(folded(name)))
    value = float(name)
    others = [number for number in numbers if number != value and not _is_far_code(number)]
    if not others:
        return value < 0 or _is_far_code(value)
    is_far = abs(value) > 2 * max(map(abs, others))
    if value < 0:
        # In -1, 0, 1 it is the end of a scale.
        return is_far or (min(others) >= 0 and value != -max(others))
    return is_far and bool(_HIGH_CODE.fullmatch(name))


def _is_far_code(value: float) -> bool:
    """Such as -100 or 999, which must not make a second placeholder look at home."""
    return value <= -99 or (value >= 99 and bool(_HIGH_CODE.fullmatch(f"{value:.0f}")))
