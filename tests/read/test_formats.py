"""Archives, arrays, the files of statistics packages, and what is not read."""

import bz2
import datetime as dt
import gc
import gzip
import io
import lzma
import pickle
import struct
import sys
import tarfile
import tempfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from evalreport.read.sources import archives, content


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, raw in members.items():
            archive.writestr(name, raw)
    return buffer.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda raw: zipped({"d.csv": raw}),
}


@pytest.mark.parametrize("kind", PACKERS)
def test_an_archive_is_unpacked_to_a_file_and_within_a_limit(
    read, fault, monkeypatch, tmp_path, kind
):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(content, "_MOST_IN_MEMORY", 1000)
    packed = PACKERS[kind](b"y,s\n" + b"1,0.5\n" * 5000)
    assert read(packed).used == 5000
    assert "cut short" in fault(packed[:-9])
    monkeypatch.setattr(archives, "_MOST_BYTES", 20_000)
    assert "unpacks to more than" in fault(packed)
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("member", ["xl/worksheets/sheet1.xml", "y.npy"])
def test_workbooks_and_arrays_have_the_same_limit(fault, monkeypatch, member):
    monkeypatch.setattr(archives, "_MOST_BYTES", 20_000)
    assert "unpacks to more than" in fault(zipped({member: bytes(100_000), "other": b""}))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(read, values, tmp_path, save):
    save(
        tmp_path / "d.npz",
        y=np.array([[0], [1]], ">i4"),
        s=np.array([0.25, 0.5], np.float16),
        p=np.asfortranarray([[0.75, 0.25], [0.4, 0.6]]),
        g=np.array([b"a", b"b"]),
        d=np.array(["2025-01", "2025-02"], "datetime64[M]"),
        classes=np.arange(3),
        settings={"seed": 1},
    )
    assert values(read(data="d.npz", segments="g", time="d")) == {
        "y": [False, True],
        "score": [0.25, 0.5],
        "g": ["a", "b"],
        "d": ["2025-01", "2025-02"],
    }
    assert values(read(data="d.npz", probabilities="p"))["p1"] == [0.25, 0.6]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_npz_faults(fault, tmp_path):
    np.savez(tmp_path / "d.npz", y=[0, 1], s=np.array([Trap(), Trap()]), short=[0.5])
    assert "`s` is not an array of numbers" in fault(data="d.npz")
    assert "`short` has 1 row, and `y` has 2" in fault(data="d.npz", score="short")
    assert "did you mean `short`" in fault(data="d.npz", score="shot")


@pytest.mark.parametrize("ending", ["dta", "sav", "xpt"])
def test_statistics_packages(read, fault, values, tmp_path, monkeypatch, ending):
    frame = pd.DataFrame(
        {"Y": [0, 1, 1], "s": [0.1, 0.7, None], "g": ["a", "", "b"], "d": [dt.date(2025, 3, 1)] * 3}
    )
    name = f"d.{ending}"
    getattr(pyreadstat, f"write_{ending.replace('xpt', 'xport')}")(frame, tmp_path / name)
    expected = {"y": [0, 1], "score": [0.1, 0.7], "g": ["a", "(missing)"], "d": ["2025-03"] * 2}
    raw = (tmp_path / name).read_bytes()
    assert values(read(data=name, segments="g", time="d")) == expected
    assert values(read(zipped({name: raw}), "d.zip", segments="g", time="d")) == expected
    assert name in fault(raw[:-90], name)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    assert "`stats` extra" in fault(raw, name)


def test_stata_keeps_its_codes_and_its_precision(read, values, tmp_path):
    frame = pd.DataFrame({"y": pd.Categorical(["paid", "unpaid"]), "s": np.float32([0.6, 0.7])})
    frame.to_stata(tmp_path / "d.dta")
    assert values(read(data="d.dta", where="s >= 0.7"))["y"] == [True]


def test_spss_missing_codes(read, tmp_path):
    frame = pd.DataFrame({"y": [0, 1, -99], "s": 0.5})
    pyreadstat.write_sav(frame, tmp_path / "d.sav", missing_ranges={"y": [-99]})
    assert read(data="d.sav").excluded == {"no target": 1}


def tar():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("d.csv"))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "raw", "words"),
    [
        ("d.pkl", pickle.dumps(Trap(), 0), "a Python pickle"),
        ("d.sav", pickle.dumps([Trap()]), "a Python pickle"),
        ("d", gzip.compress(b"X\n\0\0\0\3"), "an R data file"),
        ("d.orc", b"ORC\n", "an ORC file"),
        ("d.dat", b"\x89HDF\r\n", "HDF5"),
        ("d.npy", b"\x93NUMPY", "numpy.savez"),
        ("d.csv.zst", b"\x28\xb5\x2f\xfd", "Zstandard"),
        ("d.tar.gz", tar(), "a tar archive"),
        ("d.xls", b"<html><table>", "HTML"),
        ("d.csv", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("d.zip", zipped({"a.csv": b"y", "b.csv": b"y"}), "several files (`a.csv`, `b.csv`)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(fault, name, raw, words):
    assert words in fault(raw, name)


def test_a_stray_cell_far_out(read, fault, tmp_path):
    book = openpyxl.Workbook()
    for row in [("y", "s"), (1, 0.5)]:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0%"
    book.create_sheet("notes")["XFD1048576"] = "x"
    book.save(tmp_path / "d.xlsx")
    assert "`notes` reaches row 1,048,576 and column XFD" in fault(data="d.xlsx")
    assert read(data={"path": "d.xlsx", "sheet": "Sheet"}).used == 1


def test_a_stray_cell_in_other_workbooks(fault):
    sheet = """<table:table table:name="a"><table:table-row table:number-rows-repeated="999999"/>
        <table:table-row><table:table-cell table:number-columns-repeated="26"/>
        <table:table-cell office:value-type="string"/></table:table-row></table:table>"""
    ods = zipped({"mimetype": b"", "content.xml": sheet})
    assert "row 1,000,000 and column AA" in fault(ods, "d.ods")
    dimensions = b"\x94\x01\x10" + struct.pack("<4I", 0, 999_999, 0, 26)
    xlsb = zipped({"xl/workbook.bin": b"", "xl/worksheets/sheet1.bin": dimensions})
    assert "row 1,000,000 and column AA" in fault(xlsb, "d.xlsb")
