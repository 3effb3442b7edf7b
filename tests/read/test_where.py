"""The rows that `where` keeps."""

import datetime as dt
import itertools
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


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


TABLE = pl.DataFrame(
    {
        "y": [1, 0, 1, 0],
        "s": [0, 1, 2, 3],
        "age": ["9", "18", "40", "NA"],
        "limit_": [10, 10, 100, 5],
        "code": ["7", "07", "7.0", "8"],
        "big": ["9007199254740992", "9007199254740993", "NA", "1"],
        "at": ["2025-01-31T09:00:00", "2025-01-31T22:00:00", "2025-02-01T00:00:00", "NA"],
        "zoned": ["2025-02-01T00:30+01:00", "2025-01-31T23:45Z", "2025-01-31 19:30:00-05:00", None],
        "us": ["1/31/2025 9:00 AM", "1/31/2025 12:30 AM", "2/1/2025 10:00 PM", None],
        "open": ["01/02/2025", "02/01/2025", "NA", None],
        "clock": ["9:00", "10:00", "22:15", None],
        "month": ["2025-01", "2025-02", "2025-03", None],
        "flag": ["TRUE", "FALSE", "TRUE", None],
        "said": [1.0, 1.0, 0.0, 0.0],
        "note": [None, "a & b < c", "NA", "Ko\u0308ln"],
        "release": ["1.2.3", "1.2.4", "1.2.3", None],
    }
).write_csv()


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("18 <= age and age < 65", [1, 2]),
        ("(age > 9) & (age < 40) | (code = 8)", [1, 3]),
        ("age not between 10 and 20", [0, 2]),
        ("age > '10'", [1, 2]),
        ("age is null", [3]),
        ("age > limit_", [1]),
        ("age / limit_ > 0.5", [0, 1]),
        ("(age & 8) = 8", [0, 2]),
        ("coalesce(age, 0) < 10", [0, 3]),
        ("age > avg(age)", [2]),
        ("age = max(age) over (partition by y)", [1, 2]),
        ("age is null or age > 20", [2, 3]),
        ("limit_ is not null and sqrt(limit_) > 4", [2]),
        ("abs(age - 20) < 3 or round(age, 0) = 40", [1, 2]),
        ("age in (9, 40.0)", [0, 2]),
        ("case when age > 10 then age else 0 end > 20", [2]),
        ("code = 7", [0, 1, 2]),
        ("code = '07'", [1]),
        ("code in ('7', '8')", [0, 3]),
        ("coalesce(code, '') = '07'", [1]),
        ("code = 7 and code like '0%'", [1]),
        ("code = 7 and cast(code as text) <> '07'", [0, 2]),
        ("big = 9007199254740993", [1]),
        ("big in (9007199254740993, 1)", [1, 3]),
        ("at >= '2025-01-31 22:00:00'", [1, 2]),
        ("at = '2025-01-31 22:00'", [1]),
        ("at in ('2025-2-1', '2025-01-31 9:00')", [0, 2]),
        ("at > timestamp '2025-01-31 09:00:00'", [1, 2]),
        ("at <= '2025-01'", [0, 1]),
        ("'2025-01' < at", [2]),
        ("at >= '2025'", [0, 1, 2]),
        ("at <> '' and at < '2025-02-01'", [0, 1]),
        ("at is null", [3]),
        ("date(at) = '2025-01-31' and at::date < '2025-02-01' and year(at) = 2025", [0, 1]),
        ("at + interval '3 hours' > '2025-02-01'", [1, 2]),
        ("at > us", [1]),
        ("zoned < '2025-01-31 23:40'", [0]),
        ("zoned > '2025-02-01 00:40+01:00'", [1, 2]),
        ("us between '2025-01-31 01:00' and '2025-02-01 22:00'", [0, 2]),
        ("clock >= '9:30'", [1, 2]),
        ("month between '2025-02' and '2025Q1'", [1, 2]),
        ("month = '2025-02'", [1]),
        ("not flag", [1]),
        ("flag <> 'true'", [1]),
        ("open is not null", [0, 1]),
        ("date(nullif(open, 'NA'), '%d/%m/%Y') > '2025-01-15'", [0]),
        ("release is not null and release <> note", [1, 2]),
        ("flag = 1", [0, 2]),
        ("flag = said", [0]),
        ("y = said", [0, 3]),
        ("(age > 10) = y", [2]),
        ("y and said", [0]),
        ("note = 'a & b < c' -- 1 < 2 < 3", [1]),
        ("note = '' or note = 'NA'", [0, 2]),
        ("note is null", [0]),
        ("note = 'Köln'", [3]),
        ("note > 'O'", [1]),
        (" or ".join(f"age = {i}" for i in range(10, 110)), [1, 2]),
    ],
    ids=lambda value: str(value)[:50],
)
def test_rows_kept(read, values, where, kept):
    assert values(read(TABLE, where=where))["score"] == kept


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("18 < age < 65", "with `and`"),
        ("y = 1 and not (0 < s <= 1)", "with `and`"),
        ("y = said = flag", "with `and`"),
        ("y = 1 || age = 9", "with `and`"),
        ("case when 1 < age < 5 then true end", "with `and`"),
        ("(18 < age) < 65", "compares truth with number"),
        ("age > 18 & age < 65", "write `and` or `or`"),
        ("y = 1 | flag", "write `and` or `or`"),
        ("flag & age > 18", "write `and` or `or`"),
        ("age between 1 and 20 & flag", "write `and` or `or`"),
        ("age > 1 xor flag", "write `and` or `or`"),
        ("age = 9 or 18", "true or false"),
        ("note = 'a' or 'b'", "true or false"),
        ("age = (9 or 18)", "in (1, 2)"),
        ("y = 1 and age", "line 2: `age` holds `9`, which is not true or false"),
        ("columns('age') > 1", "name each column"),
        ("age > 1_000", "left over"),
        ("y = 1 or age = null", "is null"),
        ("age not in (9, null)", "is null"),
        ("big > 2025-01-31", "in quotes"),
        ("at > 20250131", "not a number"),
        ("open > '2025-01-15'", "which is the day"),
        ("us > '1/31/2025'", "as '2025-10-31'"),
        ("at > '2025-01-31 10:00Z'", "no zone"),
        ("code = 7 or code = '07'", "both as text and as number"),
        ("note >= '2025-01-01'", "line 3: `note` holds"),
        ("note > age", "line 3: `note` holds"),
    ],
)
def test_what_would_keep_the_wrong_rows_is_refused(fault, where, words):
    assert words in fault(TABLE, where=where)


@pytest.mark.parametrize(
    "where",
    [
        "at >= '2025-03-01'",
        "at >= date '2025-03-01'",
        "at = '2025-02-28T23:00:00Z'",
        "date(at) = '2025-03-01'",
        "day > '2025-02-28 12:00'",
        "day in ('2025-03-01')",
        "day like '2025-03%'",
        "stamp >= '2025-03-01'",
        "epoch >= '2025-02-28 23:00'",
        "narrow between 0.7 and 0.8",
        "small - 2 < 0",
        "small = '1'",
    ],
)
@pytest.mark.parametrize("convert", ["lazy", "to_pandas"])
def test_stored_values_keep_their_meaning(read, values, where, convert):
    at = pl.Series([dt.datetime(2025, 2, 28, 23, 59), dt.datetime(2025, 3, 1)])
    at = at.dt.replace_time_zone("Europe/Berlin")
    frame = pl.DataFrame({"y": 1, "s": [0.1, 0.2], "at": at}).with_columns(
        day=at.dt.date(),
        stamp=pl.Series([20250228, 20250301]),
        epoch=at.dt.epoch("ms"),
        narrow=pl.Series([0.6, 0.7], dtype=pl.Float32),
        small=pl.Series([2, 1], dtype=pl.UInt8),
    )
    assert values(read(getattr(frame, convert)(), where=where))["score"] == [0.2]


def test_the_time_column_is_read_by_its_format(read, values):
    time = {"column": "open", "format": "%d/%m/%Y"}
    assert values(read(TABLE, time=time, where="open > '2025-01-15'"))["score"] == [0]


AMOUNTS = st.sampled_from(["a", "b", "a + b", "a * 2", "coalesce(b, 0)", "abs(a - 9)"])
TERMS = st.one_of(
    st.builds(
        "{} {} {}".format,
        AMOUNTS,
        st.sampled_from(["=", "<>", "<", "<=", ">", ">="]),
        AMOUNTS | st.sampled_from([2, 9, 9.5, 10]),
    ),
    st.builds(
        "{} {}".format,
        AMOUNTS,
        st.sampled_from(["is null", "in (2, 10)", "not in (9)", "between 2 and 9.5"]),
    ),
    st.sampled_from(["g = 'x'", "g not in ('x', '10')", "g like '1%'", "g is null"]),
)
CONDITIONS = st.recursive(
    TERMS,
    lambda inner: (
        st.builds("not ({})".format, inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=4,
)


@pytest.mark.slow
@given(CONDITIONS)
@settings(
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
def test_a_text_file_keeps_the_rows_that_sqlite_keeps(read, values, where):
    cells = itertools.product([2, 9, 10, None], [2, 9.5, 10, None], ["x", "10", None])
    rows = [(1, i, *row) for i, row in enumerate(cells)]
    where = f"s = 0 or ({where})"
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table t (y, s, a, b, g)")
        database.executemany("insert into t values (?, ?, ?, ?, ?)", rows)
        expected = [s for (s,) in database.execute(f"select s from t where {where}")]
    text = pl.DataFrame(rows, list("ysabg"), orient="row").write_csv()
    assert values(read(text, where=where))["score"] == expected


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("d <> '2025-10'", "is a period"),
        ("d = '2025'", "is a period"),
        ("d not in ('2025-10-01', '2025Q4')", "is a period"),
        ("d > '2025-01-01' and d <> '2025-W41'", "is a period"),
        ("d <> '01/10/2025'", "write '01/10/2025' as"),
    ],
)
def test_days_as_text_are_refused_as_stored_days_are(fault, where, words):
    frame = pl.DataFrame({"y": 1, "s": 0.5, "d": [dt.date(2025, 10, 1), dt.date(2025, 11, 1)]})
    assert words in fault(frame, where=where)
    assert words in fault(frame.write_csv(), where=where)


@pytest.mark.parametrize(
    ("cells", "where"),
    [
        (["2025-10", "2025-11"], "d in ('2025-11', '2025-12')"),
        (["Oct 2025", "Nov 2025"], "d <> 'Oct 2025'"),
        (["2025-10-01", "2025-11-01"], "d <> '2025/10/01'"),
        (["run 2025", "2025-10"], "d = '2025-10'"),
    ],
)
def test_a_period_picks_from_labels_that_are_periods(read, values, cells, where):
    text = pl.DataFrame({"y": 1, "s": [0.1, 0.2], "d": cells}).write_csv()
    assert values(read(text, where=where))["score"] == [0.2]
