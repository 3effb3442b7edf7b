"""The sections of the report, in order. Each returns nothing when it has nothing to show."""

from collections.abc import Callable

from evalreport.render.blocks import Section
from evalreport.render.sections import (
    appendix,
    calibration,
    checks,
    classes,
    comparison,
    decisions,
    errors,
    groups,
    over_time,
    ranking,
    validation,
)
from evalreport.render.view import View

SECTIONS: tuple[Callable[[View], Section | None], ...] = (
    checks.checks,
    comparison.comparison,
    decisions.decisions,
    classes.classes,
    errors.errors,
    ranking.ranking,
    calibration.probabilities,
    calibration.calibration,
    groups.segments,
    over_time.time,
    validation.folds,
    validation.reference,
    over_time.history,
    appendix.findings,
    appendix.metrics,
    appendix.data,
    appendix.glossary,
)
