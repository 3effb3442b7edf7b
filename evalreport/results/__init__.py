"""The one immutable object that every output is drawn from."""

from evalreport.results.records import (
    Audit,
    CheckResult,
    Finding,
    ModelInfo,
    Point,
    RowCounts,
    Severity,
    Status,
    Study,
    Verdict,
)
from evalreport.results.results import Results

__all__ = [
    "Audit",
    "CheckResult",
    "Finding",
    "ModelInfo",
    "Point",
    "Results",
    "RowCounts",
    "Severity",
    "Status",
    "Study",
    "Verdict",
]
