"""Keyword arguments in, typed settings out. `load` reads them from YAML."""

from evalreport.config.parse import parse_config
from evalreport.config.settings import (
    Check,
    Config,
    ModelColumns,
    Segment,
    Source,
    Split,
    Threshold,
    Time,
)

__all__ = [
    "Check",
    "Config",
    "ModelColumns",
    "Segment",
    "Source",
    "Split",
    "Threshold",
    "Time",
    "parse_config",
]
