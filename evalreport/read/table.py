"""The wanted columns of a source in memory, and the way back from a row to its line."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from evalreport.errors import ConfigKey, InputError
from evalreport.read.log import Log
from evalreport.read.sources.part import LINE, Part, reading
from evalreport.read.wanted import Column

PART = "part"


@dataclass(frozen=True)
class Table:
    """Some rows of a source.

    `frame` holds the columns under the names in `fields`. Text is held as compactly as its use
    allows: as a Categorical, or, for the fields in `parsed`, as the plain numbers that it spelt.
    `scan` reads all rows again as they were, and `positions` are the places of ours among them.
    """

    name: str
    key: ConfigKey
    frame: pl.DataFrame
    fields: Mapping[str, str]
    columns: Sequence[Column]
    parsed: frozenset[str]
    scan: pl.LazyFrame
    parts: Sequence[Part]
    decimal: str | None
    log: Log
    positions: pl.Series | None = None

    @property
    def height(self) -> int:
        return self.frame.height if self.positions is None else len(self.positions)

    def __contains__(self, column: Column) -> bool:
        return column.name in self.fields

    def __getitem__(self, column: Column) -> pl.Series:
        return self.frame.get_column(self.fields[column.name])

    def as_written(self, column: Column) -> pl.Series:
        """The column, with text still text."""
        field = self.fields[column.name]
        if field not in self.parsed:
            return self[column]
        with reading(self.name, self.key, self.parts):
            text = self.scan.select(field).collect().to_series()
        return text if self.positions is None else text.gather(self.positions)

    def keep(self, mask: pl.Series) -> "Table":
        """The rows where the mask is true."""
        if mask.all(ignore_nulls=False):
            return self
        positions = mask.arg_true() if self.positions is None else self.positions.filter(mask)
        return replace(self, frame=self.frame.filter(mask), positions=positions)

    def take(self, rows: pl.Series) -> "Table":
        """The rows at these places, and an empty row for each null."""
        positions = rows if self.positions is None else self.positions.gather(rows)
        return replace(self, frame=self.frame.select(pl.all().gather(rows)), positions=positions)

    def only(self, columns: Iterable[Column]) -> "Table":
        """The same rows without the other columns, which need then not be kept or filtered."""
        fields = {column.name: self.fields[column.name] for column in columns}
        kept = {field: self.frame.get_column(field) for field in fields.values()}
        frame = pl.DataFrame(kept or None, height=self.height)
        return replace(self, frame=frame, fields=fields)

    def place(self, row: int) -> str:
        """Where a row is, such as `scores.csv, line 4`."""
        position = row if self.positions is None else self.positions[row]
        with reading(self.name, self.key, self.parts):
            index, line = self.scan.select(PART, LINE).slice(position, 1).collect().row(0)
        return f"{self.parts[index].name}, {self.parts[index].unit} {line}"

    def cell(self, column: Column, row: int) -> object:
        """A value as written, for a message."""
        cell = self.as_written(column).slice(row, 1)
        if isinstance(cell.dtype, pl.Date | pl.Datetime):
            # Python's dates end with the year 9999, and Polars' calendar some way after it.
            year = cell.dt.year().item()
            if year is None:
                return cell.to_physical().item()
            if not 1 < year < 9999:
                return cell.cast(pl.String).item()
        return cell.to_list()[0]

    def refuse(self, bad: pl.Series, column: Column, complaint: str) -> None:
        """Raise for the first row where `bad` is true. The complaint follows the cell's value."""
        if not bad.any():
            return
        rows = bad.arg_true()
        value = self.cell(column, rows[0])
        shown = "is empty" if value in (None, "") else f"holds `{str(value).strip()[:80]}`"
        others = f" ({len(rows):,} rows are like this)" if len(rows) > 1 else ""
        raise InputError(
            f"{self.place(rows[0])}: `{column.name}` {shown}, {complaint}{others}", column.key
        )


def count(mask: pl.Series) -> int:
    """The number of true values."""
    return int(mask.sum())
