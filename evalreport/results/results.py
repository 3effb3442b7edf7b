"""`Results`, and its trip through `results.json`."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from io import IOBase
from pathlib import Path
from typing import Any, BinaryIO, Self, cast

import polars as pl
from pydantic import TypeAdapter

from evalreport.errors import InputError
from evalreport.metrics import TASKS, Task
from evalreport.results.records import Audit, CheckResult, Finding, Point, RowCounts, Study, Verdict
from evalreport.results.tables import COMPARISONS, METRICS, TABLES

FORMAT_VERSION = 1

Row = dict[str, Any]

_RECORDS: dict[str, Any] = {
    "study": Study,
    "verdict": Verdict,
    "summary": tuple[Point, ...],
    "findings": tuple[Finding, ...],
    "checks": tuple[CheckResult, ...],
    "rows": RowCounts,
    "audit": Audit,
}


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The outcome of an evaluation. It displays as the report in a notebook.

    `metrics` and `comparisons` are Polars frames. `findings` are in order of importance, and
    `summary` merges them into the few points of the first screen. `tables` holds the rest of the
    numbers that the report draws, by name. None of it grows with the number of rows.
    """

    study: Study
    rows: RowCounts
    audit: Audit
    metrics: pl.DataFrame
    comparisons: pl.DataFrame
    tables: Mapping[str, pl.DataFrame]
    verdict: Verdict = field(default_factory=lambda: Verdict("note", "Not judged", ""))
    summary: tuple[Point, ...] = ()
    findings: tuple[Finding, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    templates: Path | None = None

    @property
    def task(self) -> Task:
        """The declarations of this kind of model's metrics."""
        return TASKS[self.study.task]

    @property
    def models(self) -> list[str]:
        """The models' names, in the order given."""
        return [model.name for model in self.study.models]

    @property
    def exit_code(self) -> int:
        """1 if a check failed, 3 if one is inconclusive and none failed, and otherwise 0."""
        statuses = {check.status for check in self.checks if check.severity == "fail"}
        return 1 if "fail" in statuses else 3 if "inconclusive" in statuses else 0

    def table(self, name: str, **equal: object) -> pl.DataFrame:
        """One of `tables`, narrowed to the rows that have these values. None matches null."""
        tests = [pl.col(key).eq_missing(pl.lit(value)) for key, value in equal.items()]
        return self.tables[name].filter(tests) if tests else self.tables[name]

    def overall(self, model: str, metric: str | None) -> Row | None:
        """The whole table's row of `metrics` for this model and metric, if it has a value."""
        row = self._overall.get((model, metric))
        return row if row and row["value"] is not None else None

    @cached_property
    def _overall(self) -> dict[tuple[str, str | None], Row]:
        whole = self.metrics.filter(pl.col("by").is_null(), pl.col("class").is_null())
        return {(row["model"], row["metric"]): row for row in whole.iter_rows(named=True)}

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the report and its data files into `folder`, and return their paths."""
        from evalreport.render import save

        return save(self, Path(folder))

    def _repr_html_(self) -> str:
        from evalreport.render import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        return f"<Results of {self.study.title!r}: {self.verdict.headline}>"

    def dump(self, stream: BinaryIO) -> None:
        """Write `results.json`, without holding its text in memory."""
        members: dict[str, Any] = {"format_version": FORMAT_VERSION}
        members |= {name: getattr(self, name) for name in (*_RECORDS, "metrics", "comparisons")}
        _dump_object(members | {"tables": self.tables}, stream)
        stream.write(b"\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a `results.json`."""
        name = Path(path).name
        try:
            stored = json.loads(Path(path).read_bytes())
            version = stored["format_version"]
            if version > FORMAT_VERSION:
                raise InputError(f"{name} has format {version}; upgrade evalreport to open it")
            return cls(
                **{
                    key: TypeAdapter(kind).validate_python(stored[key])
                    for key, kind in _RECORDS.items()
                },
                metrics=pl.DataFrame(stored["metrics"], METRICS),
                comparisons=pl.DataFrame(stored["comparisons"], COMPARISONS),
                tables={
                    key: pl.DataFrame(stored["tables"].get(key, []), schema)
                    for key, schema in TABLES.items()
                },
            )
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, AttributeError, pl.exceptions.PolarsError):
            raise InputError(f"{name} is damaged, or is not a results.json of evalreport") from None


def _fields(record: object) -> dict[str, Any]:
    """A record as JSON, where `class` needs no underscore."""
    return {name.removesuffix("_"): value for name, value in vars(record).items()}


def _dump_object(members: Mapping[str, Any], stream: BinaryIO) -> None:
    for i, (key, value) in enumerate(members.items()):
        stream.write(f'{"," if i else "{"}\n"{key}": '.encode())
        if isinstance(value, pl.DataFrame):
            stream.flush()
            value.write_json(cast(IOBase, stream))
        elif isinstance(value, Mapping):
            _dump_object(value, stream)
        else:
            text = json.dumps(value, default=_fields, ensure_ascii=False, allow_nan=False)
            stream.write(text.encode(errors="replace"))
    stream.write(b"\n}")
