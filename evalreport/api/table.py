"""`metric_table`, which loads nothing that only a report needs."""

import os
from collections.abc import Mapping
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from evalreport.api.arrays import gathered
from evalreport.api.engines import with_cases
from evalreport.audit import build_time
from evalreport.config import Config, Source, parse_config
from evalreport.engine.progress import Progress
from evalreport.errors import InputError
from evalreport.measure.metric_table import measure_metrics


def metric_table(frame: Any = None, /, **settings: Any) -> pl.DataFrame:
    """The `metrics` frame of `evaluate`, with none of the work that only a report needs.

    >>> metric_table(frame, target="y", score="p", metrics=["auc"], intervals=False)
    """
    config, frame = configure(frame, settings)
    config = config.model_copy(update={"features": (), "cases": None})
    work = partial(measure_metrics, config=config, today=date.fromisoformat(build_time()[:10]))
    return with_cases(work, config, Path(), frame, Progress(), for_a_report=False)


def configure(frame: Any, settings: dict[str, Any]) -> tuple[Config, Any]:
    """The settings of a call from Python, and its table unless that says where one is."""
    settings = dict(settings)
    data = settings.pop("data", None)
    if frame is not None and data is not None:
        raise InputError("give the table either as the first argument or as `data`")
    frame, settings = gathered(data if frame is None else frame, settings)
    if frame is None:
        raise InputError(
            "give the table either as the first argument or as `data`, or else give arrays in "
            "place of the columns' names"
        )
    if isinstance(frame, str | os.PathLike | list | tuple | Mapping | Source):
        frame, settings = None, settings | {"data": frame}
    return parse_config(settings), frame
