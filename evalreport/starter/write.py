"""Put the proposals together, try them on the data, and write the config."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from evalreport.config import Config, Source, parse_config
from evalreport.errors import InputError
from evalreport.read import read_cases
from evalreport.read.survey import survey
from evalreport.starter.columns import Pool
from evalreport.starter.context import propose_design, propose_segments
from evalreport.starter.entries import Entry, flow
from evalreport.starter.models import propose_models
from evalreport.starter.target import find_target

_CONFIG = "config.yaml"
_SCHEMA = "evalreport.schema.json"
_DISPENSABLE = ("id", "cluster", "weight", "time", "fold", "split", "segments")
_FOOTER = """
# To fail the build when a model falls short, add checks:
# checks:
#   - {check}
"""
_CHECKS = {
    "binary": "{metric: auc, min: 0.7}",
    "multiclass": "{metric: accuracy, min: 0.7}",
    "regression": "{metric: r2, min: 0.5}",
}


@dataclass(frozen=True)
class Starter:
    """The config that was written, lines that describe it, and what the user must still answer."""

    path: Path
    summary: tuple[str, ...]
    question: str | None


def write_starter(data: Path, folder: Path) -> Starter:
    """Write `config.yaml` in `folder` for the table at `data`, and the JSON Schema beside it."""
    path = folder / _CONFIG
    if os.path.lexists(path):
        raise InputError(f"{path} already exists and is never overwritten; move or rename it first")
    entries, question = _tried(_proposals(data, folder), folder)
    task = next((str(entry.value) for entry in entries if entry.key == "task"), "binary")
    lines = [
        f"# Build the report with `evalreport build {_CONFIG}`. Paths are relative to this file.",
        *(line for entry in entries for line in entry.lines()),
        _FOOTER.format(check=_CHECKS[task]),
    ]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if _write_schema(folder / _SCHEMA):
            lines.insert(0, f"# yaml-language-server: $schema={_SCHEMA}")
        with path.open("x", encoding="utf-8") as stream:
            stream.write("\n".join(lines))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    shown = [entry for entry in entries[1:] if entry.value is not None]
    return Starter(path, tuple(map(_summary, shown)), question)


def _proposals(data: Path, folder: Path) -> list[Entry]:
    pool = Pool(survey(Source(path=(str(data),)), Path()))
    # Links are resolved, because `..` leaves the folder that a link points to.
    relative = Path(os.path.relpath(data.parent.resolve() / data.name, folder.resolve()))
    far = relative.parts[:3] == ("..",) * 3
    entries = [Entry("data", (data.absolute() if far else relative).as_posix())]
    design = propose_design(pool)
    target, sure = find_target(pool)
    if target is None:
        outputs = "score" if pool.find(lambda c: c.in_unit_range) else "prediction"
        return [
            *entries,
            Entry("target", None, "Which column holds the observed outcome?"),
            Entry(outputs, None, f"Which column holds the model's {outputs}?"),
            *design,
        ]
    pool.claim([target])
    entries.append(Entry("target", target.name, "the observed outcome", not sure))
    return [*entries, *propose_models(pool, target), *design, *propose_segments(pool)]


def _tried(entries: list[Entry], folder: Path) -> tuple[list[Entry], str | None]:
    """The entries with those that the whole table refutes turned off, and any open question."""
    open_keys = {entry.key: entry.comment for entry in entries if entry.value is None}
    question = next(iter(open_keys.values()), None)
    while not open_keys.keys() - {"event"}:
        settings = {entry.key: entry.value or entry.stand_in for entry in entries if not entry.off}
        try:
            read_cases(parse_config(settings), folder.resolve(), audit=False)
        except InputError as error:
            key = error.key[0] if error.key else None
            if key not in _DISPENSABLE or key not in settings:
                return entries, question or str(error)
            entries = [
                replace(e, comment=str(error), unsure=True, off=True) if e.key == key else e
                for e in entries
            ]
        else:
            break
    return entries, question


def _summary(entry: Entry) -> str:
    value = flow(entry.value)
    line = f"{entry.key}: {value if len(value) <= 100 else value[:97] + '...'}"
    return line + ("  (commented out)" if entry.off else "  (check this)" if entry.unsure else "")


def _write_schema(path: Path) -> bool:
    """Write the schema, unless a file that is not an earlier one of ours is in its place."""
    schema = Config.model_json_schema()
    if os.path.lexists(path):
        earlier = None
        with suppress(OSError, ValueError):
            earlier = json.loads(path.read_bytes())
        if not isinstance(earlier, dict) or earlier.get("description") != schema["description"]:
            return False
    path.write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8")
    return True
