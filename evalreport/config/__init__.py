"""Keyword arguments in, typed settings out. `load` reads them from YAML."""

from evalreport.config.checks import Check
from evalreport.config.models import ModelColumns, Threshold
from evalreport.config.parse import parse_config
from evalreport.config.settings import Config, Segment, Split, Time
from evalreport.config.source import Source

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
