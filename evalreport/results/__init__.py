"""The one immutable object that every output is drawn from."""

from evalreport.results.records import (
    NO_FINDING,
    Audit,
    CheckResult,
    Finding,
    ModelInfo,
    Place,
    Point,
    RowCounts,
    Severity,
    Status,
    Study,
    Verdict,
)
from evalreport.results.results import Results

__all__ = [
    "NO_FINDING",
    "Audit",
    "CheckResult",
    "Finding",
    "ModelInfo",
    "Place",
    "Point",
    "Results",
    "RowCounts",
    "Severity",
    "Status",
    "Study",
    "Verdict",
]
