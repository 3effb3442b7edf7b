"""YAML or keyword arguments in, typed settings out."""

from evalreport.config.load import ConfigFile, load_config, parse_config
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
    "ConfigFile",
    "ModelColumns",
    "Segment",
    "Source",
    "Split",
    "Threshold",
    "Time",
    "load_config",
    "parse_config",
]
