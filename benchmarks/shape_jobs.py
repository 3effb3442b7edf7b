"""The unusual shapes of input. Each writes its data into a folder and returns the command to time.

Unless it says otherwise, a job is `evalreport build` with workload W's three models and 20 groups.
"""

import gzip
import json
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import Command, cli, script
from synthetic import MODELS, W, binary, class_columns, config, kept, labels, multiclass, parquet

import evalreport


def _build(folder: Path, data: Any, **settings: Any) -> Command:
    """Build with W's settings and these. None removes one of W's."""
    given = {key: value for key, value in (W | settings).items() if value is not None}
    return cli("build", "--quiet", config(folder / "config.yaml", data=data, **given))


def _table(folder: Path, make: Callable[[], pl.DataFrame], **settings: Any) -> Command:
    return _build(folder, parquet(folder / "data.parquet", make), **settings)


def _with_id(rows: int) -> pl.DataFrame:
    return binary(rows).with_columns(id=pl.format("case-{}-2025", pl.int_range(rows)))


def _csv(folder: Path, rows: int) -> Path:
    return kept(folder / "data.csv", lambda path: binary(rows).write_csv(path))


def plain(folder: Path, rows: int, rate: float = 0.19, **settings: Any) -> Command:
    return _table(folder, lambda: binary(rows, rate=rate), **settings)


def csv(folder: Path, rows: int) -> Command:
    return _build(folder, _csv(folder, rows))


def gzipped(folder: Path, rows: int) -> Command:
    def write(path: Path) -> None:
        path.write_bytes(gzip.compress(binary(rows).write_csv().encode(), compresslevel=1))

    return _build(folder, kept(folder / "data.csv.gz", write))


def excel(folder: Path, rows: int) -> Command:
    return _build(folder, kept(folder / "data.xlsx", lambda path: binary(rows).write_excel(path)))


def database(folder: Path, rows: int) -> Command:
    def write(path: Path) -> None:
        frame = binary(rows)
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(f"create table scored ({', '.join(frame.columns)})")
            marks = ", ".join("?" * frame.width)
            connection.executemany(f"insert into scored values ({marks})", frame.iter_rows())

    kept(folder / "data.db", write)
    return _build(folder, {"uri": "sqlite:///data.db", "query": "select * from scored"})


def _wide(rows: int) -> pl.DataFrame:
    unused = np.random.default_rng(1).integers(1000, size=(500, rows), dtype=np.int16)
    return binary(rows).with_columns(**{f"x{i}": column for i, column in enumerate(unused)})


def wide_parquet(folder: Path, rows: int) -> Command:
    return _table(folder, lambda: _wide(rows))


def wide_csv(folder: Path, rows: int) -> Command:
    return _build(folder, kept(folder / "data.csv", lambda path: _wide(rows).write_csv(path)))


def stacked(folder: Path, rows: int) -> Command:
    def make() -> pl.DataFrame:
        index = ["id", "y", "region", "channel", "fold"]
        long = _with_id(rows).unpivot(MODELS, index=index, variable_name="model", value_name="p")
        return long.sample(fraction=1, shuffle=True, seed=0)

    return _table(folder, make, models=None, model_column="model", score="p", id="id")


def joined(folder: Path, rows: int) -> Command:
    def own(name: str) -> dict[str, Any]:
        def make() -> pl.DataFrame:
            shuffled = _with_id(rows).sample(fraction=1, shuffle=True, seed=MODELS.index(name))
            return shuffled.select("id", name)

        return {"score": name, "data": parquet(folder / f"{name}.parquet", make)}

    models = {name: own(name) for name in MODELS}
    return _table(folder, lambda: _with_id(rows).drop(MODELS), models=models, id="id")


def models(folder: Path, rows: int, count: int) -> Command:
    return _table(folder, lambda: binary(rows, count), models=[f"p{i}" for i in range(count)])


def groups(folder: Path, rows: int, count: int, columns: int = 1) -> Command:
    names = [f"segment{i}" for i in range(columns)]

    def make() -> pl.DataFrame:
        return binary(rows).with_columns(labels(name, count, rows, 0) for name in names)

    return _table(folder, make, segments=names, fold=None)


def daily(folder: Path, rows: int) -> Command:
    def make() -> pl.DataFrame:
        days = np.random.default_rng(1).integers(3 * 365, size=rows)
        return binary(rows).with_columns(day=np.datetime64("2022-01-01") + days)

    return _table(folder, make, time={"column": "day", "every": "day"})


def classes(folder: Path, rows: int, count: int) -> Command:
    columns = class_columns(count)
    return _table(folder, lambda: multiclass(rows, count), models=None, probabilities=columns)


def weights(folder: Path, rows: int) -> Command:
    def make() -> pl.DataFrame:
        return binary(rows).with_columns(w=np.random.default_rng(1).lognormal(0, 0.5, rows))

    return _table(folder, make, weight="w")


def clusters(folder: Path, rows: int) -> Command:
    def make() -> pl.DataFrame:
        return binary(rows).with_columns(labels("customer", rows // 5, rows, 0))

    return _table(folder, make, cluster="customer")


def ties(folder: Path, rows: int) -> Command:
    return _table(folder, lambda: binary(rows).with_columns(pl.col(MODELS).round(2)))


def history(folder: Path, runs: int) -> Command:
    """Copies of one real record stand for the earlier runs."""
    data = parquet(folder / "data.parquet", lambda: binary(10_000))
    check = {"metric": "auc", "against": "previous", "margin": 0.05, "by": "region"}
    settings = {"history": folder / "history", "checks": [check]}
    shutil.rmtree(folder / "history", ignore_errors=True)
    evalreport.evaluate(data, **W, **settings)
    (first,) = (folder / "history").glob("run-*.json")
    record = json.loads(first.read_text())
    first.unlink()
    for run in range(1, runs + 1):
        copy = record | {"id": f"{run:016x}", "sequence": run}
        first.with_name(f"run-{copy['id']}.json").write_text(json.dumps(copy))
    return _build(folder, data, **settings)


def init(folder: Path, rows: int) -> Command:
    (folder / "config.yaml").unlink(missing_ok=True)
    return cli("init", _csv(folder, rows))


def calls(folder: Path, count: int) -> Command:
    data = parquet(folder / "data.parquet", lambda: binary(1000, 1))
    return script("many_calls", data, str(count))
