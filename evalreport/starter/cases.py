"""Which rows are one case, and why a case has several: models, repeats, or visits."""

import re
from collections.abc import Iterator

import numpy as np

from evalreport.errors import listed
from evalreport.read.limits import MAX_MODELS
from evalreport.starter import evidence, names
from evalreport.starter.columns import Candidate, Pool
from evalreport.starter.entries import Entry, question
from evalreport.starter.evidence import Codes

_ROW = r"row(index|number|num|no|ids?)?|index|inst|obs|case|rownames"
_REPEAT = r"rep|repeats?|repetition|replicat\w+|seed|run|random state"
_OCCASION = r"visit|wave|day|week|month|year|time|step|horizon|lead|cutoff|slice|side|session"


def take_ids(pool: Pool) -> list[Candidate]:
    """The columns that are named as ids, the most varied first."""

    def is_id(c: Candidate) -> bool:
        named = c.mentions("ids?|uuid|key|idx") or c.named(_ROW) or re.match("ID[a-z]", c.name)
        if not named or c.fractional or c.is_vector or c.is_output or c.named(names.MODEL_NAME):
            return False
        if c.named("obs"):
            return c.distinct == pool.rows and bool((np.diff(c.values) > 0).all())
        if c.mentions(f"{names.OBSERVED}|label|class|target|{_REPEAT}"):
            return False
        return c.distinct > max(20, pool.rows / 500) or c.distinct == pool.rows

    ids = sorted(pool.find(is_id), key=lambda c: -c.distinct)
    pool.leave(ids, "an id that is not needed")
    return ids


def propose_cases(
    pool: Pool,
    outcomes: Codes,
    ids: list[Candidate],
    time: Candidate | None,
    parts: list[Candidate],
) -> list[Entry]:
    """`parts` are the fold and the split, within which an id is a case."""
    few = pool.find(lambda c: 2 <= c.distinct <= MAX_MODELS and (c.codes >= 0).all())
    few.sort(key=lambda c: (not c.named(names.MODEL_NAME), c.numbers is not None))
    repeated: list[Candidate] = []
    for key in _keys(pool, ids, time):
        case = _repeated_cases(key, parts, outcomes, named=key[0] in ids)
        if case is None:
            continue
        if entries := _stacked(pool, case, few, time, parts):
            pool.claim(key)
            spelt = [c.name for c in key]
            entries.append(Entry("id", spelt if key[1:] else spelt[0], "identifies a case"))
            return entries + _cluster([c for c in ids if [c] != key], pool)
        if key[0] in ids and not key[1:]:
            repeated += key
    unique = bool(ids) and ids[0].distinct == pool.rows
    entries = [] if repeated else _stacked_without_id(pool, outcomes, few, unique)
    # A repeated id is a cluster by itself, and `build` warns of those that no fold explains.
    if not entries and (unique or (repeated and (parts or ids[0].named(_ROW)))):
        return [Entry("id", ids[0].name, "identifies a case"), *_cluster(ids[1:], pool)]
    return entries + _cluster(ids, pool)


def _keys(pool: Pool, ids: list[Candidate], time: Candidate | None) -> Iterator[list[Candidate]]:
    """What may identify a case."""
    unnamed = pool.find(lambda c: not (c.fractional or c.is_vector) and c.distinct > 1)
    unnamed.sort(key=lambda c: -c.distinct)
    columns = [*ids[:3], *unnamed[:5]]
    yield from ([c] for c in columns if c.distinct >= evidence.ENOUGH_ROWS or c.mentions("id"))
    if time:
        yield [time]
        yield from ([c, time] for c in columns)


def _repeated_cases(
    key: list[Candidate], parts: list[Candidate], outcomes: Codes, named: bool
) -> Codes | None:
    """Each row's case, if cases have several rows that agree on the outcome.

    Unless the key is named as an id, they must agree more than chance would have them.
    """
    chance = float(((np.bincount(outcomes + 1) / len(outcomes)) ** 2).sum())
    # The rows may be numbered within each fold.
    for columns in (key, [*key, *parts]):
        case = evidence.crossed(*(c.codes for c in columns))
        repeats = len(case) - evidence.count_distinct(case)
        telling = repeats > 0 if named else chance**repeats < 0.01
        if telling and evidence.determines(case, outcomes):
            return case
    return None


def _stacked(
    pool: Pool, case: Codes, few: list[Candidate], time: Candidate | None, parts: list[Candidate]
) -> list[Entry]:
    """The columns that tell apart the rows of a case."""
    tellers = _tellers(case, few, [c.codes for c in parts])
    if not tellers:
        return []
    repeats = [c for c in tellers if _is_repeat(c)]
    models = [c for c in tellers if c not in repeats]
    named = all(c.named(names.MODEL_NAME) for c in models)
    if not named and _are_visits(case, tellers, time):
        return []
    entries = [Entry("repeat", c.name, "each scores the same cases again") for c in repeats[:1]]
    models += repeats[1:]
    told = evidence.crossed(*(c.codes for c in tellers))
    spelt = listed(c.name for c in models)
    if len(models) > 1:
        text = (
            f"Which column names the models? Each case has a row for each combination of {spelt}; "
            "add a column that joins them, or name one and fix the others with `where`."
        )
        entries.append(question("model_column", text))
    elif not named and (changing := _changing(pool, case, told)):
        text = (
            f"Does {spelt} name models? It tells apart the rows of a case, but `{changing.name}` "
            "differs among them too. If they are repeated measurements, delete this key."
        )
        entries.append(question("model_column", text))
    elif models:
        comment = "each case has a row for each of its values"
        comment += "" if named else "; if those are not models, it may be `repeat`"
        entries.append(Entry("model_column", models[0].name, comment, unsure=not named))
    pool.claim(tellers)
    settings = [c for c in few if c in pool and evidence.determines(told, c.codes)]
    pool.leave(settings, f"follows from {listed(c.name for c in tellers)}")
    return entries


def _tellers(case: Codes, few: list[Candidate], parts: list[Codes]) -> list[Candidate]:
    """The fewest columns that, with the fold and the split, tell apart a case's rows."""
    varying = [c for c in few[:100] if not evidence.determines(case, c.codes)]
    tellers: list[Candidate] = []

    def places(columns: list[Candidate], extra: list[Codes]) -> int:
        return evidence.count_distinct(case, *extra, *(c.codes for c in columns))

    # A named repeat counts even where the folds happen to tell its rows apart.
    tellers += [c for c in varying if _is_repeat(c)][:1]
    while varying and places(tellers, parts) < len(case):
        best = max(varying, key=lambda c: places([*tellers, c], parts))
        if places([*tellers, best], parts) == places(tellers, parts):
            break
        tellers.append(best)
    # A few duplicated rows are for `build` to point out.
    untold = len(case) - places(tellers, parts)
    return tellers if untold <= 0.05 * (len(case) - places([], [])) else []


def _is_repeat(column: Candidate) -> bool:
    spelt = column.keys and all(re.match(r"(rep|repeat|seed)\W?\d", key) for key in column.keys)
    return bool(spelt) or column.mentions(_REPEAT)


def _are_visits(case: Codes, tellers: list[Candidate], time: Candidate | None) -> bool:
    """Models all see a case on one date, and see much the same cases."""
    if time and not evidence.determines(case, time.codes):
        return True
    return any(c.mentions(_OCCASION) or not _is_balanced(c, 0.5) for c in tellers)


def _changing(pool: Pool, case: Codes, told: Codes) -> Candidate | None:
    """A column that belongs neither to the case nor to the model."""
    others = pool.find(lambda c: not (c.is_vector or c.is_output or c.mentions(names.RESIDUAL)))
    for column in others[:100]:
        if not any(evidence.determines(owner, column.codes) for owner in (case, told)):
            return column
    return None


def _is_balanced(column: Candidate, least: float) -> bool:
    """Models score much the same cases, unlike the models of a car."""
    rows = np.bincount(column.codes)
    return bool(rows.min() > 1 and rows.min() >= least * rows.max())


def _stacked_without_id(
    pool: Pool, outcomes: Codes, few: list[Candidate], unique_id: bool
) -> list[Entry]:
    """Columns whose values each hold the same outcomes, or that only a name gives away."""
    entries: dict[str, Entry] = {}
    alike: list[Candidate] = []
    for column in few[:100]:
        named = column.named(names.MODEL_NAME) or _is_repeat(column)
        if not _is_balanced(column, 0.7) or any(column.repeats(c) for c in alike):
            continue
        same = _holds_the_same_outcomes(column, outcomes, in_order=not named)
        if not (same or (named and not unique_id)):
            continue
        alike.append(column)
        key = "repeat" if _is_repeat(column) else "model_column"
        comment = "each value has the same outcomes" if same else "judged by its name"
        comment += ", and no column pairs the rows"
        if key not in entries:
            entries[key] = Entry(key, column.name, comment, unsure=not (same and named))
        elif same and not evidence.determines(alike[0].codes, column.codes):
            text = f"Which column names the models? {listed(c.name for c in alike)} all vary."
            entries[key] = question(key, text)
    pool.claim(alike)
    return list(entries.values())


def _holds_the_same_outcomes(column: Candidate, outcomes: Codes, in_order: bool) -> bool:
    if outcomes.max() < 0 or not _is_balanced(column, 1):
        return False
    outcomes = outcomes[np.argsort(column.codes, kind="stable")].reshape(column.distinct, -1)
    if not in_order:
        outcomes = np.sort(outcomes, axis=1)
    elif np.count_nonzero(np.diff(outcomes[0])) < evidence.ENOUGH_ROWS / 2:
        return False  # Any balanced column of a table that is sorted by outcome would pass.
    return bool((outcomes == outcomes[0]).all())


def _cluster(ids: list[Candidate], pool: Pool) -> list[Entry]:
    repeating = [c for c in ids if c.distinct < 0.98 * pool.rows and not c.named(_ROW)]
    comment = "it repeats, so its rows are taken not to be independent"
    return [Entry("cluster", column.name, comment, unsure=True) for column in repeating[:1]]
