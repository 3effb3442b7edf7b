import os
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy

from evalreport.read.sources.database import _address


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "my scores.db")) as connection, connection:
        connection.execute("create table t (y integer, s numeric, g text)")
        rows = [(0, 0, "a:b")] * 2000 + [(1, 0.7, "50%"), (1, "NA", None)]
        connection.executemany("insert into t values (?, ?, ?)", rows)
    return lambda query: {"uri": "sqlite:///my scores.db", "query": query}


def test_sqlite(read, values, sqlite, monkeypatch):
    monkeypatch.setenv("SKIP", "x :y")
    query = "-- nightly\nselect * from t where g is null or g not like '%${SKIP}%';"
    cases = read(data=sqlite(query), segments="g")
    assert (values(cases)["score"][-1], values(cases)["g"][-1], cases.used) == (0.7, "50%", 2001)


@pytest.mark.parametrize(
    "query", ["delete from t", "with x as (select 1) delete from t", "select 1; delete from t"]
)
def test_sqlite_is_only_read(read, fault, sqlite, query):
    fault(data=sqlite(query))
    assert read(data=sqlite("select * from t")).read == 2002


def test_a_variable_in_the_path_of_a_file(read, sqlite, tmp_path, monkeypatch):
    (tmp_path / "my scores.db").rename(tmp_path / "a%20b#@c.db")
    monkeypatch.setenv("NAME", str(tmp_path / "a%20b#"))
    assert read(data={"uri": "sqlite:///${NAME}@c.db", "query": "select * from t"}).read == 2002


def test_faults(fault, sqlite, tmp_path):
    assert "no such table: u" in fault(data=sqlite("select * from u"))
    assert "no rows" in fault(data=sqlite("select * from t where 0"))
    assert "no SQLite file" in fault(data={"uri": "sqlite:///typo.db", "query": "select 1"})
    assert not (tmp_path / "typo.db").exists()
    assert "`UNSET_URI` is not set" in fault(data={"uri": "${UNSET_URI}", "query": "select 1"})
    assert "is a database" in fault(data="my scores.db")


@pytest.mark.parametrize(
    "uri", ["me:hunter2@db", "nodb://me:hunter2@db/x", "nodb://me:a@hunter2@db"]
)
def test_a_bad_address_is_not_repeated(fault, uri):
    assert "hunter2" not in fault(data={"uri": uri, "query": "select 1"})


@pytest.mark.parametrize(
    "uri",
    [
        "postgresql://me:${PW}@${HOST}/${DB}?options=a@b",
        "postgresql://me@${HOST}/${DB}?password=${PW}&${OPTIONS}",
        "${BASE}?sslmode=disable&password=${PW}",
    ],
)
def test_a_variable_may_hold_any_character(tmp_path, monkeypatch, uri):
    password = "a&b=c+d %41#e@f/g:h?i"
    variables = {"PW": password, "HOST": "db:5433", "DB": "my db", "OPTIONS": "a=1&b=2"}
    for name, value in (variables | {"BASE": "postgresql://me@db:5433/my db"}).items():
        monkeypatch.setenv(name, value)
    url = _address(uri, tmp_path, ())
    assert (url.username, url.host, url.port, url.database) == ("me", "db", 5433, "my db")
    assert (url.password or url.query["password"]) == password
    assert url.query.get("b") == ("2" if "OPTIONS" in uri else None)


@pytest.fixture
def uri():
    return os.environ.get("EVALREPORT_TEST_POSTGRES") or pytest.skip(
        "EVALREPORT_TEST_POSTGRES does not name a PostgreSQL server"
    )


@pytest.mark.parametrize(
    ("zone", "months"), [("Europe/Berlin", ["2025-03", "2025-07"]), ("UTC", ["2025-02", "2025-06"])]
)
def test_postgres_times_are_in_the_zone_of_the_session(read, values, uri, zone, months):
    query = """select * from (values (1, 0.5, timestamptz '2025-03-01 00:00 Europe/Berlin'),
        (0, 0.5, timestamptz '2025-07-01 00:00 Europe/Berlin')) as t (y, s, d)"""
    data = {"uri": f"{uri}?options=-c timezone={zone}", "query": query}
    assert values(read(data=data, time="d"))["d"] == months


def test_postgres(read, fault, values, monkeypatch, uri):
    query = """select * from (values (true, 0.70::numeric, '5%', date '2025-01-02'),
        (false, 0.125, null, null)) as t (y, s, g, d) where g like '%' or g is null;"""
    cases = read(data={"uri": uri, "query": query}, segments="g", time="d")
    assert values(cases) == {
        "y": [True, False],
        "score": [0.7, 0.125],
        "g": ["5%", "(missing)"],
        "d": ["2025-01", "(missing)"],
    }
    url = sqlalchemy.make_url(uri)
    assert not url.password or url.password not in repr(cases)

    for writes in ("select 1 as y, 1 as s into made", "select 1; commit; create table made ()"):
        fault(data={"uri": uri, "query": writes})
    assert "does not exist" in fault(data={"uri": uri, "query": "select * from made"})

    monkeypatch.setenv("PASSWORD", "hun@ter/2")
    wrong = f"postgresql://nobody:${{PASSWORD}}@{url.host}:{url.port or 5432}/{url.database}"
    message = fault(data={"uri": wrong, "query": "select 1"})
    assert "nobody" in message
    assert "ter/2" not in message
