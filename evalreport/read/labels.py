"""When two spellings are one label, and the order in which labels are shown."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal

from evalreport.read.coded import Coded, coded
from evalreport.read.limits import MAX_CLASSES
from evalreport.read.numbers import MISSING_WORDS
from evalreport.read.table import Table
from evalreport.read.wanted import Column

TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")


def canonical(text: str) -> str:
    """`2.0` is the label `2`, while `07` is not `7` and `1.10` is not `1.1`."""
    text = text.strip()
    number = re.sub(r"^(-?\d+),(0|00|0{4,})$", r"\1", text.replace("−", "-"))
    if _NUMBER.fullmatch(number) and (value := Decimal(number)) == int(value):
        # `1e3` is more likely a code than 1000, but NumPy writes 1 as `1.000e+00`.
        return text if re.fullmatch(r"\d+[eE]\d+", number) else str(int(value))
    return text


def folded(text: str) -> str:
    """A label without its case."""
    return canonical(unicodedata.normalize("NFKC", text)).casefold()


def binary_key(text: str) -> str:
    """Among two classes, `1`, `1.0`, `TRUE` and `Yes` are one."""
    key = folded(text)
    return TRUTH.get(key, key)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def in_order(labels: Iterable[str]) -> list[str]:
    """Numbers by value, then text with its digits by value: `Fold2` before `Fold10`."""

    def key(label: str) -> tuple[float, list[str], str]:
        padded = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(30), label.casefold())
        return float(label) if is_number(label) else float("inf"), [padded], label

    return sorted(labels, key=key)


def outcomes(table: Table, column: Column, declared: Collection[str]) -> Coded:
    """A column of classes. A word for "missing" is a class only where the config names it."""
    excess = "classes; if it is a quantity, set `task: regression`"
    column_codes = coded(table, column, MAX_CLASSES, excess)
    missing = missing_labels(column_codes.values, declared)
    texts = {
        code: None if text is None or text in missing else canonical(text)
        for code, text in column_codes.texts.items()
    }
    return Coded(column_codes.codes, texts)


def missing_labels(labels: Collection[str], declared: Collection[str]) -> set[str]:
    """The labels that stand for no value. Among other words, `None` is a class: none, mild, ..."""
    missing = {label for label in labels if label.lower() in MISSING_WORDS}
    if missing:
        missing -= {label for label in missing if folded(label) in set(map(folded, declared))}
        words = (label for label in labels if label.lower() not in MISSING_WORDS)
        if not all(re.fullmatch(r"[\W\de]+", binary_key(label)) for label in words):
            missing -= {label for label in missing if label.lower() == "none"}
        if "+" in labels:
            missing -= {"-"}
    return missing
