"""Refuse what Polars' SQL accepts but does not read as it was meant.

This looks at the text, since the parsed condition no longer shows its parentheses.
"""

import re

from evalreport.errors import InputError

KEY = ("where",)
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_INNERMOST = re.compile(r"\(([^()]*)\)")
_BOUNDARY = re.compile(r",|\b(?:and|or|case|when|then|else)\b")
_COMPARISON = re.compile(r"(?<![-#])[<>=!~]+|\b(?:between|in|i?like|rlike|regexp)\b")
_BITWISE = re.compile(r"&|(?<!\|)\|(?!\|)|\bxor\b")


def check_syntax(sql: str) -> None:
    text = _QUOTED.sub(" _ ", sql).lower()
    if re.search(r"\bselect\b", text):
        raise InputError("`where` is a condition on the rows, and cannot hold a query", KEY)
    if date := re.search(r"\b(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/])\d\d?\3\d{4})\b", text):
        raise refusal(sql, f"`{date[0]}` is arithmetic; write a date as '2025-10-31', in quotes")
    replaced = 1
    while replaced:
        for inside in _INNERMOST.findall(text):
            _check_terms(inside, sql)
        text, replaced = _INNERMOST.subn(" _ ", text)
    _check_terms(text, sql)


def _check_terms(text: str, sql: str) -> None:
    """Between one `and` or `or` and the next, there is room for one comparison."""
    text = re.sub(r"\bcase\b.*?\bend\b", lambda case: _case(case[0], sql), text, flags=re.DOTALL)
    text = re.sub(r"(\bbetween\b.*?)\band\b", r"\1", text, flags=re.DOTALL)
    for term in _BOUNDARY.split(text):
        comparisons = len(_COMPARISON.findall(term))
        if _BITWISE.search(term) and (comparisons or re.search(r"\bis\b", term)):
            raise refusal(sql, "`&`, `|` and `xor` bind before a comparison; write `and` or `or`")
        if comparisons > 1:
            raise refusal(
                sql, "comparisons cannot be chained; join them with `and`, as in `1 < a and a < 5`"
            )


def _case(text: str, sql: str) -> str:
    """`case ... end` encloses its terms, as parentheses do."""
    _check_terms(re.sub(r"\bend\b", "", text), sql)
    return " _ "


def refusal(sql: str, cause: str) -> InputError:
    return InputError(f"cannot apply the condition `{sql}`: {cause}", KEY)
