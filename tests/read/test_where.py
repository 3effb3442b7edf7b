"""The rows that `where` keeps."""

import datetime as dt

import polars as pl
import pytest


@pytest.mark.parametrize(
    "where",
    [
        "n > 9",
        "code = '07'",
        "region = 'NA'",
        "region is not null",
        "flag",
        "flag = true and n in (10, 11)",
        "iso >= '2025-02-01'",
        "iso >= date '2025-02-01'",
        "local >= '2025-02-01'",
        '"my rate" > 0.5',
    ],
)
def test_where_on_text(read, values, where):
    text = """y;s;n;code;region;flag;iso;local;my rate
    1;0.1;9;7;;FALSE;2025-01-31;31.01.2025;0,25
    1;0.2;10;07;NA;TRUE;2025-02-01;01.02.2025;0,75
    """
    assert values(read(text, where=where))["score"] == [0.2]


@pytest.mark.parametrize("where", ["d > '2025-01-01'", "t >= '2025-01-02'", "x > 0", "b = 1"])
def test_where_on_stored_types(read, values, where):
    days = [dt.date(2025, 1, 1), dt.date(2025, 1, 2)]
    frame = pl.DataFrame(
        {"y": 1, "s": [0.1, 0.2], "d": days, "x": [float("nan"), 1], "b": [False, True]}
    ).with_columns(t=pl.col("d").cast(pl.Datetime))
    assert values(read(frame, where=where))["score"] == [0.2]


@pytest.mark.parametrize(
    ("text", "where", "words"),
    [
        ("y,s\n1,0.5\n", "z > 1", "no column `z`"),
        ("y,s\n1,0.5\n", "s >", "cannot apply"),
        ("y,s\n1,0.5\n", "s + 1", "true or false"),
        ("y,s\n1,0.5\n", "s in (select 1)", "cannot hold a query"),
        ("y,s,n\n1,0.5,2\n1,0.5,x\n", "n > 1", "line 3: `n` holds `x`"),
        ("y,s\n0,0.1\n1,0.2\n0,x\n", "y = 0", "line 4: `s` holds `x`"),
    ],
)
def test_faults(fault, text, where, words):
    assert words in fault(text, where=where)
