"""SAS, Stata and SPSS files. A column holds its stored values, not their labels."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from evalreport.errors import InputError
from evalreport.read.sources.batches import require_memory
from evalreport.read.sources.content import Content, opened, size
from evalreport.read.sources.part import LINE, Part, Request, field

# By the names of pyreadstat's readers.
PRODUCTS = {"sas7bdat": "SAS", "xport": "SAS", "dta": "Stata", "sav": "SPSS", "por": "SPSS"}
_TRANSPORT_RECORD = 80
_BYTES_A_CELL = 60


def stats_part(content: Content, kind: str, name: str, request: Request) -> Part:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"{name} is a file of {PRODUCTS[kind]}, which needs the `stats` extra: "
            "`pip install pyreadstat`",
            request.key,
        ) from None
    # A transport file does not state its number of rows.
    if kind == "xport" and size(content) % _TRANSPORT_RECORD:
        raise InputError(f"{name} was cut short; copy it again", request.key)

    def read(**options: Any) -> Any:
        if request.source.encoding and kind != "por":
            options["encoding"] = request.source.encoding
        try:
            with opened(content) as stream:
                reader = getattr(pyreadstat, f"read_{kind}")
                return reader(stream, output_format="polars", **options)
        except Exception as error:  # Damage shows as any kind of error, such as an IndexError.
            raise InputError(
                f"cannot read {name} as a file of {PRODUCTS[kind]}: {error}", request.key
            ) from None

    _, about = read(metadataonly=True)
    header, types = about.column_names, about.readstat_variable_types

    def scan(positions: Sequence[int]) -> pl.LazyFrame:
        rows = about.number_rows or size(content) / (8 * len(header))
        needed = _BYTES_A_CELL * rows * len(positions)
        require_memory(needed, f"{name}, as a file of {PRODUCTS[kind]},", request)
        frame: pl.DataFrame = read(usecols=[header[i] for i in positions])[0]
        columns = {field(i): frame.get_column(header[i]) for i in positions}
        # Stata's 0.7 is a 32-bit number, which would fall below the threshold 0.7 if widened.
        for i in positions:
            if types[header[i]] == "float" and columns[field(i)].dtype == pl.Float64:
                columns[field(i)] = columns[field(i)].cast(pl.Float32)
        return pl.LazyFrame(columns).with_row_index(LINE, 1)

    return Part(name, header, scan)
