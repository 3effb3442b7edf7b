"""A source that is read in many batches gives what it would give in one."""

import datetime
import decimal
import gzip
import io
import json
import sqlite3
from contextlib import closing
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal, assert_series_equal

from evalreport.config import Source
from evalreport.config.source import InMemory
from evalreport.engine.budget import Budget
from evalreport.read.log import Log
from evalreport.read.sources import (
    batches,
    columnar,
    content,
    delimited,
    frames,
    objects,
    open_source,
)
from evalreport.read.sources.part import LINE, Request

N = 60
TABLE = pl.DataFrame(
    {
        "y": [i % 2 for i in range(N)],
        "s": [0.0] * (N - 1) + [0.7],
        "g": [None] * 30 + ["x^"] * 29 + ["Café für Gäste in Zürich"],
    }
)
CSV = TABLE.write_csv()


@pytest.fixture(autouse=True)
def _tiny_batches_on_disk(monkeypatch, partitioned):
    partitioned(spill=True)
    for module in (content, delimited):
        monkeypatch.setattr(module, "LINES_BLOCK", 50)
    monkeypatch.setattr(content, "BLOCK", 7)
    monkeypatch.setattr(content, "_ENCODING_SAMPLE", 100)
    monkeypatch.setattr(objects, "_CELLS_A_BATCH", 20)
    monkeypatch.setattr(objects, "_FEW_ROWS", 4)
    monkeypatch.setattr(frames, "_SLICE", 7)
    monkeypatch.setattr(columnar, "_ALWAYS_AT_ONCE", 0)
    monkeypatch.setattr(Budget, "for_work", 2000)


@pytest.fixture
def scan(tmp_path):
    """Every column of some bytes, a table, or a source's settings."""

    def run(given, **settings):
        if isinstance(given, bytes):
            (tmp_path / "d").write_bytes(given)
            given = {"path": "d"}
        source = Source(**given, **settings) if isinstance(given, dict) else InMemory.of(given)
        (part,) = open_source(Request(source, ("data",), (), Log()), tmp_path)
        names = {f"f{i}": name for i, name in enumerate(part.header)}
        return part.scan(range(len(names))).rename(names)

    return run


def written(how, **options):
    stream = io.BytesIO()
    getattr(TABLE, f"write_{how}")(stream, **options)
    return stream.getvalue()


def arrow_stream():
    """Each batch has a dictionary of its own."""
    parts = [part.cast({"g": pl.Categorical}).to_arrow() for part in TABLE.iter_slices(25)]
    with pa.ipc.new_stream(stream := io.BytesIO(), parts[0].schema) as writer:
        for part in parts:
            writer.write(part)
    return stream.getvalue()


SOURCES = {
    "parquet": lambda: written("parquet", row_group_size=25),
    "arrow": lambda: written("ipc"),
    "arrow stream": arrow_stream,
    "json lines": lambda: written("ndjson").replace(b"0.0", b"0"),
    "json lines with NaN": lambda: written("ndjson").replace(b"null", b"NaN"),
    "json lines with a late key": lambda: written("ndjson").replace(b',"g":null', b""),
    "pandas": TABLE.to_pandas,
    "pandas objects": lambda: TABLE.to_pandas().astype(object),
    "pandas categories": lambda: TABLE.to_pandas().astype({"g": "category"}),
    "arrow table": TABLE.to_arrow,
    "arrow reader": lambda: TABLE.to_arrow().to_reader(9),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_typed_sources(scan, kind):
    rows = scan(SOURCES[kind]()).cast({"g": pl.String})
    expected = TABLE.with_row_index(LINE, 1)
    assert_frame_equal(rows.collect(), expected)
    for query in (
        lambda rows: rows.head(11),
        lambda rows: rows.slice(58, 1).select(LINE),
        lambda rows: rows.filter(y=1).select("g").head(20),
        lambda rows: rows.select(pl.len()),
    ):
        assert_frame_equal(query(rows).collect(), query(expected))


def test_the_first_rows_of_many_files_are_read_without_the_rest():
    made = []

    def batches_of(names):
        for part in TABLE.iter_slices(5):
            made.append(part)
            yield part

    scans = [batches.numbered_scan(TABLE.schema, batches_of) for _ in range(3)]
    stacked = pl.concat(scan.with_columns(part=i) for i, scan in enumerate(scans))
    assert stacked.head(7).collect(engine="in-memory")[LINE].to_list() == [1, 2, 3, 4, 5, 6, 7]
    assert len(made) <= 6


TEXTS = {
    "plain": CSV.encode(),
    "crlf": CSV.replace("\n", "\r\n").encode(),
    "cr": CSV.replace("\n", "\r").encode(),
    "gzip": gzip.compress(CSV.encode()),
    "late accent": CSV.encode("cp1252"),
    "utf-16": CSV.replace("\n", "\r\n").encode("utf-16"),
    "padded quotes": CSV.replace('"Z', ' "Z').encode(),
}


@pytest.mark.parametrize("kind", TEXTS)
def test_text(scan, kind):
    expected = TABLE.cast(pl.String).with_row_index(LINE, 2)
    assert_frame_equal(scan(TEXTS[kind]).collect(), expected)


def test_utf_16_without_its_mark(scan):
    rows = scan(CSV.encode("utf-16-le"), encoding="utf-16")
    assert rows.collect()["g"].to_list() == TABLE["g"].to_list()


@pytest.mark.parametrize("odd", ["", '1,2" tv\n'], ids=["plain", "rewritten"])
def test_lines_keep_their_numbers_among_blank_ones_and_headers(scan, odd):
    kinds = np.random.default_rng(0).choice(["x^,{}", "", "a,b", ","], 200, p=[0.3, 0.5, 0.1, 0.1])
    lines = ["a,b", *(kind.format(number) for number, kind in enumerate(kinds, 2)), odd]
    rows = scan("\n".join(lines).encode()).filter(a="x^").collect()
    expected = (np.flatnonzero(kinds == "x^,{}") + 2).tolist()
    assert rows[LINE].to_list() == rows["b"].cast(int).to_list() == expected
    assert scan("\n".join(lines).encode()).collect().height == len(expected) + bool(odd)


def test_late_faults_name_their_lines(fault, monkeypatch):
    assert "line 62: the row has 4 fields" in fault(CSV + "1,0.5,a,b\n")
    assert "line 62: a NUL character" in fault(
        CSV + "1,0.5,\0\n", data={"path": "d.csv", "encoding": "utf-8"}
    )
    assert "line 61: this is not valid JSON" in fault(written("ndjson") + b'{"y": 1,\n', "d.jsonl")
    assert "record 61: each row" in fault(written("ndjson") + b"[1]\n", "d.jsonl")
    assert "cut short" in fault(arrow_stream()[:-30], "d.arrow")


def test_an_open_quote_does_not_take_in_a_whole_file(fault):
    limit = delimited.csv.field_size_limit()
    text = "y,s\n" + "1,0.5\n" * 200_000 + '1,"0.5\n' + ("x" * 99_999 + "\n") * 201
    with pytest.MonkeyPatch.context() as usual:
        usual.setattr(content, "BLOCK", 1 << 18)
        for module in (content, delimited):
            usual.setattr(module, "LINES_BLOCK", 1 << 22)
        delimited.csv.field_size_limit(1000)
        assert "line 200002: a field of more than 20,000,000 characters" in fault(text)
    delimited.csv.field_size_limit(limit)


def test_a_query_takes_its_types_from_every_batch(scan, tmp_path):
    with closing(sqlite3.connect(tmp_path / "d.db")) as connection, connection:
        connection.execute("create table t (y integer, s numeric, g text)")
        connection.executemany("insert into t values (?, ?, ?)", TABLE.rows())
    rows = scan({"uri": "sqlite:///d.db", "query": "select * from t"})
    assert_frame_equal(rows.collect().drop(LINE), TABLE)


def at(year, zone):
    return datetime.datetime(year, 1, 1, tzinfo=zone)


BERLIN, EAST = ZoneInfo("Europe/Berlin"), datetime.timezone(datetime.timedelta(hours=5))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, None, 0.7], [0.0, None, 0.7]),
        ([1, 2**63], pl.Series([1, 2**63], dtype=pl.UInt64)),
        ([-1, 2**63], pl.Series([-1, 2**63], dtype=pl.Int128)),
        ([2**70, 0.5], [2.0**70, 0.5]),
        ([1, 2**200], ["1", str(2**200)]),
        ([1, 0.5, "NA", 2], ["1", "0.5", "NA", "2"]),
        ([True, 2], ["True", "2"]),
        ([None, decimal.Decimal("0.70")], [None, "0.70"]),
        ([None, [1], [0.5]], [None, [1.0], [0.5]]),
        ([[1], ["a"]], ["[1]", "['a']"]),
        ([{"a": 1}, {"a": 0.5, "b": "x"}], [{"a": 1.0, "b": None}, {"a": 0.5, "b": "x"}]),
        ([None, at(2025, BERLIN)], [None, at(2025, BERLIN)]),
        ([at(2025, EAST), None], [at(2025, None), None]),
        ([at(2025, BERLIN), at(2025, EAST)], [str(at(2025, BERLIN)), str(at(2025, EAST))]),
        ([at(2025, BERLIN), at(1, BERLIN)], [str(at(2025, BERLIN)), str(at(1, BERLIN))]),
    ],
)
def test_one_type_for_values_that_come_one_by_one(values, expected):
    table = objects.ObjectTable(Request(InMemory.of(None), ("data",), (), Log()))
    for value in values:
        table.add(1, {"x": [value]})
    found = table.part("t", ["x"], ["x"], "row").scan([0]).collect()["f0"]
    assert_series_equal(found, pl.Series(expected), check_names=False)


def test_formats_that_are_read_whole_have_a_limit(fault, monkeypatch, tmp_path):
    monkeypatch.setattr(batches, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(Budget, "spare", lambda self: 1000)
    np.savez(tmp_path / "d.npz", y=TABLE["y"], s=TABLE["s"])
    TABLE.write_excel(tmp_path / "d.xlsx")
    (tmp_path / "d.json").write_text(json.dumps(TABLE.to_dicts()))
    pd.DataFrame({"y": TABLE["y"], "s": TABLE["s"]}).to_stata(tmp_path / "d.dta")
    for name in ("d.npz", "d.xlsx", "d.json", "d.dta"):
        message = fault(data=name)
        assert f"{name}, as " in message and "can only be read whole" in message


def test_very_many_scans_are_stacked_as_few_are(monkeypatch):
    monkeypatch.setattr(batches, "_MANY_SCANS", 5)
    monkeypatch.setattr(batches, "_SCANS_A_QUERY", 5)
    *early, last = (part.lazy() for part in TABLE.iter_slices(5))
    scans = [*(part.cast({"s": pl.Int8}) for part in early), last]
    assert_frame_equal(batches.stacked(scans).collect(), TABLE)
