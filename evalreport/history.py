"""A folder with one small file for each run: the source of the trend and of `against: previous`."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import polars as pl
from pydantic import TypeAdapter, ValidationError

from evalreport.cases import CROSS, Notice
from evalreport.config import Check
from evalreport.errors import InputError
from evalreport.files import write_together
from evalreport.results import Results
from evalreport.results.numbers import joined, plural
from evalreport.results.tables import METRICS, table

FORMAT_VERSION = 1
TREND_RUNS = 60
_COLUMNS = ("model", "by", "group", "metric", "value", "low", "high")

_Value = tuple[str, str | None, str | None, str, float | None, float | None, float | None]


@dataclass(frozen=True)
class Run:
    """One run as it is stored. `sequence` orders runs, because clocks can be set or frozen."""

    format_version: int
    id: str
    sequence: int
    created: str
    passed: bool
    task: str
    target: str
    event: str | None
    inputs: list[dict[str, Any]]
    metrics: list[_Value]

    @property
    def subject(self) -> tuple[str, str, str | None]:
        return self.task, self.target, self.event


@dataclass(frozen=True)
class History:
    """The earlier runs that are comparable with this one, oldest first."""

    folder: Path
    runs: tuple[Run, ...]
    current: Run
    known: bool
    notices: tuple[Notice, ...]

    @classmethod
    def open(cls, folder: Path, results: Results, checks: tuple[Check, ...]) -> Self:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"`{folder.name}` is a file; `history` needs a folder", ("history",))
        adapter, stored, damaged = TypeAdapter(Run), [], []
        for path in sorted(folder.glob("run-*.json")):
            try:
                run = adapter.validate_json(path.read_bytes())
            except (OSError, ValidationError):
                run = None
            if run and run.format_version <= FORMAT_VERSION:
                stored.append(run)
            else:
                damaged.append(path.name)
        stored.sort(key=lambda run: (run.sequence, run.created, run.id))
        current = _record(results, checks, stored[-1].sequence + 1 if stored else 1)
        alike = [run for run in stored if run.subject == current.subject]
        notices = []
        if damaged:
            text = f"Unreadable, so left out of the history: {joined(damaged, 10)}."
            notices.append(Notice("warning", text))
        if len(alike) < len(stored):
            other = plural(len(stored) - len(alike), "run")
            text = f"Not compared: {other} in the history with another target, event or task."
            notices.append(Notice("note", text))
        earlier = tuple(run for run in alike if run.id != current.id)
        return cls(folder, earlier, current, len(earlier) < len(alike), tuple(notices))

    @property
    def previous(self) -> pl.DataFrame | None:
        """The metrics of the last other run that passed."""
        passed = [run for run in self.runs if run.passed]
        schema = {name: METRICS[name] for name in _COLUMNS}
        return pl.DataFrame(passed[-1].metrics, schema, orient="row") if passed else None

    def with_trend(self, results: Results) -> Results:
        """The results with the latest runs' headline metrics, ending in this run's."""
        keys = {*results.task.headline, results.study.primary_metric}
        keys |= {check.metric for check in results.checks}
        runs = [*self.runs, replace(self.current, passed=results.exit_code == 0)][-TREND_RUNS:]
        rows = [
            {"run": run.id, "created": run.created, "passed": run.passed}
            | dict(zip(_COLUMNS, value, strict=True))
            for run in runs
            for value in run.metrics
            if value[1] is None and value[3] in keys
        ]
        return replace(results, tables={**results.tables, "history": table("history", rows)})

    def record(self, results: Results) -> None:
        """Store this run. One that is already there keeps its first record."""
        if not self.known:
            run = replace(self.current, passed=results.exit_code == 0)
            text = json.dumps(vars(run), ensure_ascii=False, allow_nan=False)
            write_together(self.folder, {f"run-{run.id}.json": f"{text}\n".encode()})


def _record(results: Results, checks: tuple[Check, ...], sequence: int) -> Run:
    """The whole table's metrics, and those of the groups that a check judged.

    A group that was skipped is no standard: later runs could fail against its noise for ever.
    """
    study, audit = results.study, results.audit
    kept = pl.col("by").is_null()
    for check in checks:
        named = (pl.col("by") == CROSS.join(check.by)) & (pl.col("metric") == check.metric)
        kept |= named & (pl.col("n") >= check.min_rows)
    immature = results.tables["groups"].filter("immature")
    metrics = results.metrics.filter(kept, pl.col("class").is_null(), pl.col("value").is_not_null())
    metrics = metrics.join(immature, ["model", "by", "group"], "anti", maintain_order="left")
    # Where the outputs go does not make it another run.
    settings = {
        k: v for k, v in audit.config.items() if k not in ("output", "history", "templates")
    }
    identity = json.dumps([[source.sha256 for source in audit.inputs], settings], sort_keys=True)
    return Run(
        format_version=FORMAT_VERSION,
        id=hashlib.sha256(identity.encode()).hexdigest()[:16],
        sequence=sequence,
        created=audit.created,
        passed=False,
        task=study.task,
        target=study.target,
        event=study.classes[0] if study.task == "binary" else None,
        inputs=[vars(source) for source in audit.inputs],
        metrics=metrics.select(_COLUMNS).rows(),
    )
