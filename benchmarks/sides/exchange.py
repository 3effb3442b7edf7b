"""How a side learns its job and hands back its values. It imports nothing that costs time."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path


def job() -> dict:
    """The evalreport config named on the command line, which every side follows."""
    return json.loads(Path(sys.argv[1]).read_text())


def groupings(settings: dict) -> list[str]:
    return [*settings["segments"], settings["fold"]]


def entries(model: str, by: str | None, group: object, values: dict) -> list[dict]:
    """Values in the form of the `metrics` of results.json."""
    place = {"model": model, "by": by, "group": None if by is None else str(group)}
    return [place | {"metric": metric, "value": float(value)} for metric, value in values.items()]


def hand_back(metrics: Iterable[dict], **more: object) -> None:
    Path("results.json").write_text(json.dumps({"metrics": list(metrics), **more}))
