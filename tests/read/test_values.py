"""Numbers, labels and dates, however they are spelt."""

import datetime as dt
from decimal import Decimal

import polars as pl
import pytest


def column(cells, name="s"):
    return f"y;{name}\n" + "".join(f"1;{cell}\n" for cell in cells)


def dated(cells):
    return "y;s;d\n" + "".join(f"1;0.5;{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([" 0.5 ", "1e-3", ".25", "+2"], [0.5, 0.001, 0.25, 2]),
        (["35%", "7.5 %", "0.2"], [0.35, 0.075, 0.2]),
        (["12,5%", "1,5E-3"], [0.125, 0.0015]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "1\u00a0234,5"], [1234.5, 1234, 1234.5]),
        (["1'234.5", "$1,000", "5 €"], [1234.5, 1000, 5]),
        (["−1.5", "(2.5)", "3.5-", "４"], [-1.5, -2.5, -3.5, 4]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["NA", "n/a", "NaN", "NULL", "None", "#DIV/0!", ".", "-", " ", "1"], [1]),
    ],
)
def test_numbers(read, values, cells, expected):
    assert values(read(column(cells)))["score"] == expected


@pytest.mark.parametrize("cell", ["about 3", "1.2.3", "0,5", "<0.1", "1 2", "%", "-inf"])
def test_a_bad_number_is_named_with_its_line(fault, cell):
    assert f"line 4: `s` holds `{cell}`" in fault(column(["0.1", "0.2", cell]))


def test_an_open_decimal_mark_is_asked_for(read, fault, values):
    text = column(["1,234", "2,500"])
    assert "`decimal" in fault(text)
    for mark, expected in ((",", [1.234, 2.5]), (".", [1234, 2500])):
        assert values(read(text, data={"path": "d.csv", "decimal": mark}))["score"] == expected


@pytest.mark.parametrize("rows", [1, 3000])
def test_other_columns_settle_the_decimal_mark(read, values, rows):
    text = "y;p\n" + "".join(f"{1 + i // 1000}.{i % 1000:03};{i},5\n" for i in range(rows))
    assert values(read(text, prediction="p", task="regression"))["y"][-1] == 999 + rows


@pytest.mark.parametrize(("late", "expected"), [("0.7", 0.7), ("70%", 0.7), (" 2 ", 2)])
def test_a_late_spelling_in_a_large_file(read, values, late, expected):
    cases = read(column(["0"] * 3000 + ["NA", late]))
    assert (values(cases)["score"][-1], cases.used) == (expected, 3001)


def test_a_late_fault_in_a_large_file(fault):
    assert "line 3002: `s` holds `x`" in fault(column([i / 7 for i in range(3000)] + ["x"]))


def test_labels_that_outgrow_the_first_rows(read, values):
    late = [0] * 3000 + list(range(1000))
    frame = pl.DataFrame({"y": 1, "s": 0.5, "n": late}).with_columns(t=pl.format("t{}", "n"))
    got = values(read(frame, segments=["n", "t"]))
    assert (got["n"], got["t"]) == (list(map(str, late)), [f"t{n}" for n in late])


def test_stored_types(read):
    narrow = pl.DataFrame({"y": [1], "s": pl.Series([0.7], dtype=pl.Float32)})
    assert read(narrow).models[0].rows.collect()["score"].dtype == pl.Float32
    exact = pl.DataFrame({"y": [Decimal("1.00")], "s": [Decimal("0.05")]})
    assert read(exact).models[0].rows.collect().row(0) == (True, 0.05)


def test_one_binary_label_in_many_spellings(read, values):
    cells = ["1", "1.0", "TRUE", "Yes ", "1.000000e+00", "0", "false", "NO", "-0.0"]
    cases = read("y,s\n" + "".join(f"{cell},0.5\n" for cell in cells))
    assert values(cases)["y"] == [True] * 5 + [False] * 4


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("7,7\n07,7\nx,x\n", {"7", "07", "x"}),
        ("1,1.0\n2,2.0\n10,10\n", {"1", "2", "10"}),
        ("1.1,1.1\n1.10,1.1\n", {"1.1", "1.10"}),
        ("cat,Cat\ndog,DOG\nfox,cat\n", {"cat", "dog", "fox"}),
        ("a,a\nA,a\nb,b\n", {"a", "A", "b"}),
        ("None,mild\nmild,None\nNA,mild\nsevere,mild\n", {"None", "mild", "severe"}),
        ("1,1\nNone,2\n2,3\n", {"1", "2", "3"}),
    ],
)
def test_classes(read, text, classes):
    assert set(read("y,p\n" + text, prediction="p", task="multiclass").classes) == classes


def test_a_class_named_like_a_missing_value(read):
    cases = read("y,NA,EU,AS\nNA,1,0,0\nEU,0,1,0\n", probabilities=["NA", "EU", "AS"])
    assert cases.used == 2


@pytest.mark.parametrize(
    "cells",
    [
        ["2025-01-02", "2025-10-31"],
        ["2025/1/2", "2025.10.31"],
        ["20250102", "20251031"],
        ["02/01/2025", "31/10/2025"],
        ["1/2/2025 9:30 PM", "10/31/2025 10:00 AM"],
        ["02.01.2025 08:00:00", "31.10.2025"],
        ["1/2/25", "10/31/25"],
        ["2 Jan 2025", "31-Oct-25"],
        ["January 2nd, 2025", "Fri, Oct 31, 2025"],
        ["02JAN2025:00:00:00", "31OCT2025"],
        ["2025-01-02T23:59:59.5Z", "2025-10-31 00:00:00"],
        ["2025-01-03T01:00:00+05:30", "2025-10-30 22:00:00.25-0400"],
        ["1735776000", "1761868800000"],
    ],
)
def test_dates(read, values, cells):
    cases = read(dated([*cells, "", "NaT"]), time={"column": "d", "every": "day"})
    assert values(cases)["d"] == ["2025-01-02", "2025-10-31", "(missing)", "(missing)"]


@pytest.mark.parametrize(
    ("cell", "every", "label"),
    [
        ("2024-12-30", "week", "2025-W01"),
        ("2025-W41", "week", "2025-W41"),
        ("2025-10", "month", "2025-10"),
        ("202510", "month", "2025-10"),
        ("Oct 2025", "quarter", "2025-Q4"),
        ("2025Q2", "quarter", "2025-Q2"),
        ("Q4 2025", "quarter", "2025-Q4"),
        ("2025", "year", "2025"),
    ],
)
def test_periods(read, cell, every, label):
    assert read(dated([cell]), time={"column": "d", "every": every}).groupings[0].labels == (label,)


def test_day_and_month_are_never_guessed(read, fault, values):
    text = dated(["01/02/2025", "03/02/2025"])
    assert '`format: "%d/%m/%Y"` or `format: "%m/%d/%Y"`' in fault(text, time="d")
    cases = read(text, time={"column": "d", "format": "%m/%d/%Y"})
    assert values(cases)["d"] == ["2025-01", "2025-03"]


def test_date_faults(read, fault):
    assert "line 3: `d` holds `2025-02-30`" in fault(dated(["2025-01-01", "2025-02-30"]), time="d")
    assert "line 4" in fault(dated(["13/01/2025", "14/01/2025", "01/15/2025"]), time="d")
    assert "`every: year`" in fault(dated(["2025"]), time="d")
    assert "`excel`" in fault(dated(["45659"]), time="d")
    assert "%Q" in fault(dated(["45659"]), time={"column": "d", "format": "%Q"})
    serial = {"column": "d", "format": "excel", "every": "day"}
    assert read(dated(["45659"]), time=serial).groupings[0].labels == ("2025-01-02",)


def test_a_stored_time_keeps_its_zone(read):
    stamp = pl.lit(dt.datetime(2025, 1, 1, 0, 30)).dt.replace_time_zone("Asia/Tokyo")
    frame = pl.DataFrame({"y": [1], "s": [0.5]}).with_columns(d=stamp)
    assert read(frame, time="d").groupings[0].labels == ("2025-01",)
