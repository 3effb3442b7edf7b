"""The columns that the config does not use, and why."""

from collections import defaultdict

from evalreport.read.table import Table
from evalreport.starter.columns import Candidate, Pool
from evalreport.starter.entries import Entry, commented, flow

_MOST_NAMES = 60


def left_out(table: Table, pool: Pool, entries: list[Entry]) -> dict[str, tuple[int, str]]:
    """Each unused column's position and reason, by its name."""
    used = {text for entry in entries if not entry.off for text in entry.columns()}
    offered = {text for entry in entries if entry.off for text in entry.columns()}
    columns = {column.name: column for column in pool.columns}
    unused = {}
    for position, name in enumerate(table.parts[0].header):
        column = columns.get(name)
        if name in used:
            continue
        if column is None:
            reason = "unnamed, named twice, or not in every file"
        elif name in offered:
            reason = "commented out above"
        else:
            reason = pool.left_out.get(column) or _reason(pool, column)
        unused[name.strip() or f"column {position + 1}"] = position, reason
    return unused


def _reason(pool: Pool, column: Candidate) -> str:
    if column in pool.suspects:
        return "tracks the target, as a model or a feature may"
    if column not in pool:
        return "see the question above"
    if column.distinct == 1:
        return "one value in the rows looked at"
    if column.is_vector:
        return "lists that are no probabilities of the classes"
    if column.numbers is None:
        return "neither the target's labels nor a segment"
    return "numbers with no sign of being a prediction"


def left_out_lines(unused: dict[str, tuple[int, str]]) -> list[str]:
    by_reason: dict[str, dict[int, str]] = defaultdict(dict)
    for name, (position, reason) in unused.items():
        by_reason[reason][position] = name
    lines = ["", "# Columns left out, by reason:"] if unused else []
    for reason, columns in by_reason.items():
        lines += commented(f"- {reason}: {_names(columns)}", indent="  ")
    return lines


def _names(columns: dict[int, str]) -> str:
    """Every name or, of very many, the first and last of each run of neighbours."""
    if len(columns) <= _MOST_NAMES:
        return ", ".join(map(flow, columns.values()))
    starts = [position for position in columns if position - 1 not in columns]
    ends = [position for position in columns if position + 1 not in columns]
    runs = []
    for start, end in zip(starts, ends, strict=True):
        first, last = flow(columns[start]), flow(columns[end])
        runs.append(f"{first} to {last} ({end - start + 1:,} columns)" if end > start else first)
    more = f", and others ({len(columns):,} in all)" if runs[_MOST_NAMES:] else ""
    return ", ".join(runs[:_MOST_NAMES]) + more
