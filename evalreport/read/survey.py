"""Every column of a table, for a caller that has no config yet."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from evalreport.config import Source
from evalreport.engine import LocalEngine
from evalreport.errors import InputError
from evalreport.read.load import load
from evalreport.read.log import Log
from evalreport.read.sources import open_source
from evalreport.read.sources.part import Request
from evalreport.read.table import Table
from evalreport.read.wanted import Column

_CELLS = 2_000_000
# In fewer rows, some of a wide table's columns would track the target by chance.
_FEWEST_ROWS = 500
_MOST_ROWS = 50_000


def survey(source: Source, base: Path) -> Table:
    """A sample of the rows, with each column that a config could name."""
    request = Request(source, ("data",), (), Log())
    parts = open_source(request, base)
    times = Counter(name for part in parts for name in part.header)
    names = [name for name in parts[0].header if name.strip() and times[name] == len(parts)]
    if len(names) < 2:
        raise InputError(
            f"{parts[0].name} needs a header that names at least two columns: "
            "the outcome, and what the model predicted"
        )
    columns = [Column(name, use="outcome") for name in names]
    rows = min(max(_CELLS // len(names), _FEWEST_ROWS), _MOST_ROWS)
    return load(parts, replace(request, columns=columns), LocalEngine(), rows)
