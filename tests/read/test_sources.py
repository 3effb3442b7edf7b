import datetime as dt
import hashlib
import json
from http.server import SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from evalreport import metric_table
from evalreport.config import parse_config
from evalreport.errors import InputError
from evalreport.read import read_cases
from tests.read.conftest import ObjectStore

FRAME = pl.DataFrame({"y": [0, 1], "s": [0.1, 0.8], "g": ["a", "b"]})
EXPECTED = {"y": [False, True], "score": [0.1, 0.8], "g": ["a", "b"]}


@pytest.mark.parametrize("writer", ["parquet", "ipc", "ipc_stream", "ndjson", "json", "excel"])
def test_formats_are_known_by_their_content(read, values, tmp_path, writer):
    (tmp_path / "run1.dat").write_text("y,s,g\n1,0,wrong\n")
    with (tmp_path / "run[1].dat").open("wb") as stream:
        getattr(FRAME, f"write_{writer}")(stream)
    cases = read(data="run[1].dat", segments="g")
    assert values(cases) == EXPECTED
    raw = (tmp_path / "run[1].dat").read_bytes()
    (entry,) = cases.inputs
    assert (entry.size, entry.sha256) == (len(raw), hashlib.sha256(raw).hexdigest())


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_json_layouts(read, values, orient):
    text = FRAME.to_pandas().to_json(orient=orient, indent=2)
    assert values(read(text, "d.json", segments="g")) == EXPECTED


@pytest.mark.parametrize("odd", [None, float("nan"), "n/a"])
def test_json_lines_with_late_surprises(read, values, odd):
    records = [{"y": 0, "s": 0}] * 150 + [{"y": 1, "s": odd}, {"y": 1, "s": 1e-12, "g": "late"}]
    got = values(read("\n".join(map(json.dumps, records)), "d.jsonl", segments="g"))
    assert (len(got["y"]), got["score"][-1], got["g"][-1]) == (151, 1e-12, "late")


def test_json_faults(fault):
    assert "line 2: this is not valid" in fault('{"y": 0}\n{"y": 1,\n{"y": 0}\n', "d.jsonl")
    assert "record 1: each row must be an object" in fault("[1, 2]", "d.json")
    assert "no rows" in fault("[]", "d.json")


def workbook(path, sheets, hidden=()):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
            sheet.hide() if name in hidden else sheet.activate()


def test_workbook_cells_keep_their_digits_and_text(read, values, tmp_path):
    day = dt.date(2025, 1, 2)
    rows = [[], ["Title"], ["Y", "s", "g", "d"], [True, 1e-12, "07", day], []]
    rows += [[0, 0.99999999999, 7, day], [1, "NA", "x", day], ["1", "35%", "NA", "2025-01-03"]]
    sheets = {"old": [["y", "s", "g", "d"], [0, 0, 0, 0]], "notes": [["Read me"]], "data": rows}
    workbook(tmp_path / "d.xlsx", sheets, hidden=["old"])
    cases = read(data="d.xlsx", segments="g", time="d")
    assert values(cases) == {
        "y": [True, False, True],
        "score": [1e-12, 0.99999999999, 0.35],
        "g": ["07", "7", "NA"],
        "d": ["2025-01"] * 3,
    }
    assert cases.read == 4


def test_workbook_faults(read, fault, tmp_path):
    late = [[], ["y", "s"], *[[0, 0.5]] * 1200, [1, "high"]]
    workbook(tmp_path / "d.xlsx", {"May": late, "June": [["y", "s"], [1, 0.5]]})
    assert "`May`, `June`" in fault(data="d.xlsx")
    assert "row 1203: `s` holds `high`" in fault(data={"path": "d.xlsx", "sheet": "May"})
    assert "did you mean `June`" in fault(data={"path": "d.xlsx", "sheet": "Jun"})
    assert read(data={"path": "d.xlsx", "sheet": "june"}).used == 1
    assert "d.xlsx" in fault((tmp_path / "d.xlsx").read_bytes()[:500], "d.xlsx")


def test_several_files_are_matched_by_name(read, fault, values, tmp_path):
    pl.DataFrame({"y": [1], "s": pl.Series([0.7], dtype=pl.Float32)}).write_parquet(tmp_path / "a")
    pl.DataFrame({"x": [0], "s": [0.2], "y": [False]}).write_parquet(tmp_path / "b")
    (tmp_path / "c").write_text("S;Y\n0.3;yes\n")
    expected = {"y": [True, False, True], "score": [0.7, 0.2, 0.3]}
    assert values(read(data=["a", "b", "c"])) == values(read(data="*")) == expected
    assert values(read(data=["a", "b"]))["score"] == [0.7, 0.2]
    assert "given twice" in fault(data=["a", "a"])
    (tmp_path / "d").write_text("y,s\n0,0.1\n1,high\n")
    assert "d, line 3" in fault(data="*")
    (tmp_path / "d").write_text("y,other\n0,0.1\n")
    assert "d has no column `s`" in fault(data="*")


def test_paths_that_lead_nowhere(fault, tmp_path):
    (tmp_path / "scores.csv").touch()
    (tmp_path / "empty").mkdir()
    assert "did you mean `scores.csv`" in fault(data="score.csv")
    assert "no file matches" in fault(data="*.parquet")
    assert "holds no table" in fault(data="empty")


def test_a_fault_carries_its_config_key(read):
    with pytest.raises(InputError) as raised:
        read(FRAME, segments=["g", "h"])
    assert raised.value.key == ("segments", 1)


@pytest.mark.parametrize("kind", ["parquet", "csv", "ndjson"])
def test_urls(read, values, tmp_path, server, kind):
    getattr(FRAME, f"write_{kind}")(tmp_path / f"d.{kind}")
    cases = read(data=f"{server}/d.{kind}?token=hunter2", segments="g")
    assert values(cases) == EXPECTED
    assert cases.inputs[0].name == f"{server}/d.{kind}"
    with pytest.raises(InputError, match="cannot read") as raised:
        metric_table(f"{server}/missing.{kind}?token=hunter2", target="y", score="s")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("convert", ["lazy", "to_arrow", "to_pandas"])
def test_frames(read, values, convert):
    cases = read(getattr(FRAME, convert)(), segments="g")
    assert values(cases) == EXPECTED
    assert cases.inputs == read(FRAME, segments="g").inputs
    assert cases.inputs != read(FRAME.reverse(), segments="g").inputs


def test_pandas_types(read, values):
    frame = pd.DataFrame(
        {
            "y": pd.array([True, False, None, True], dtype="boolean"),
            7: pd.array([0.5, 0.25, 0.5, None], dtype="Float64"),
            "cut": pd.cut([1, np.nan, 1, 1], [0, 2]),
            "mixed": pd.Series([1, "x", None, None], dtype=object),
            "d": pd.to_datetime(["2025-01-01", None, None, None]).tz_localize("Asia/Tokyo"),
            "unused": [object()] * 4,
        }
    ).set_index(pd.Index(["a", "b", "c", "d"], name="key"))
    before = frame.copy()
    assert values(read(frame, score=7, segments=["cut", "mixed", "key"], time="d")) == {
        "y": [True, False],
        "score": [0.5, 0.25],
        "cut": ["(0, 2]", "(missing)"],
        "mixed": ["1", "x"],
        "key": ["a", "b"],
        "d": ["2025-01", "(missing)"],
    }
    pd.testing.assert_frame_equal(frame, before)


def test_pandas_column_of_arrays(read, values):
    frame = pd.DataFrame({"y": [0, 1], "v": [np.array([0.25, 0.75]), None]})
    assert values(read(frame, probabilities="v")) == {"y": [0], "p0": [0.25], "p1": [0.75]}


def test_frame_faults(fault):
    assert "not `list`" in fault([1, 2])
    assert "row 2: `s` holds `inf`" in fault(FRAME.with_columns(s=pl.Series([0.0, float("inf")])))
    assert "cannot read" in fault(FRAME.lazy().with_columns(s=pl.col("g").cast(pl.Int8)))


def test_no_hash_without_audit(tmp_path):
    config = parse_config({"target": "y", "score": "s"})
    assert read_cases(config, tmp_path, FRAME, audit=False).inputs == ()


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_server_without_range_requests_is_named(fault, tmp_path, server, monkeypatch, kind):
    monkeypatch.setattr(ObjectStore, "do_GET", SimpleHTTPRequestHandler.do_GET)
    getattr(FRAME, f"write_{kind}")(tmp_path / f"d.{kind}")
    assert "must answer range requests" in fault(data=f"{server}/d.{kind}")
