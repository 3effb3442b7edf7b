"""What a task is shown of the rows as a whole, and what it may add to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from evalreport.cases import Grouping
from evalreport.config import Config
from evalreport.read.groupings import Groups
from evalreport.read.model_specs import ModelSpec
from evalreport.read.outputs import ModelColumns
from evalreport.read.table import Table


@dataclass(frozen=True)
class Reading:
    """The rows of every split that is used, of which some have a `known` target.

    Those are `labelled`, in the table that holds the target. `shared` has the columns that
    describe a case, and `outputs` those of each of the `specs`. Unless the cases will be `judged`,
    nothing is needed for a baseline.
    """

    config: Config
    specs: Sequence[ModelSpec]
    table: Table
    known: pl.Expr
    labelled: Table
    shared: dict[str, pl.Expr]
    outputs: Sequence[ModelColumns]
    judged: bool


@dataclass(frozen=True)
class Arranged:
    """The rows that remain, with all the columns that describe a case.

    `groups` are the task's own groupings, by name. If it has used up the reference split, the rows
    no longer have one.
    """

    table: Table
    shared: dict[str, pl.Expr]
    particulars: Mapping[str, Any] = field(default_factory=dict)
    groups: Mapping[str, Groups] = field(default_factory=dict)
    has_reference: bool = True

    def among(self, groupings: Mapping[Grouping, pl.Expr]) -> dict[Grouping, pl.Expr]:
        """The task's groupings, each in place of any segment of its name, and then the others."""
        own = {
            Grouping(name, "own", f"own {i}", groups.labels): groups.codes
            for i, (name, groups) in enumerate(self.groups.items())
        }
        return own | {g: codes for g, codes in groupings.items() if g.name not in self.groups}
