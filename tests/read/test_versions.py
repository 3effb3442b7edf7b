"""A file that changes while it is read gives one version's rows and hash, or an error."""

import hashlib
import io
from pathlib import Path

import polars as pl
import pytest

from evalreport.config import parse_config
from evalreport.errors import InputError
from evalreport.read import read_cases

CHANGES = {
    "replaced": lambda path, raw: (path.unlink(), path.write_bytes(raw)),
    "rewritten": lambda path, raw: path.write_bytes(raw),
    "cut": lambda path, raw: path.write_bytes(path.read_bytes()[:5000]),
}


def saved(kind, **columns):
    buffer = io.BytesIO()
    getattr(pl.DataFrame({"y": [0, 1] * 1500} | columns), f"write_{kind}")(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("audit", [True, False])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", ["csv", "ipc"])
def test_a_change_before_any_pass(tmp_path, monkeypatch, kind, change, audit):
    old, new = saved(kind, s=0.1, t=0.2), saved(kind, t=0.3, s=0.4)
    path, collect = tmp_path / "d", pl.LazyFrame.collect
    config = parse_config({"data": "d", "target": "y", "score": "s"})
    left = 0

    def collect_after_a_change(frame, **options):
        nonlocal left
        left -= 1
        if left == 0:
            CHANGES[change](path, new)
        return collect(frame, **options)

    monkeypatch.setattr(pl.LazyFrame, "collect", collect_after_a_change)
    for passes in (1, 2, 3, 1000):
        path.write_bytes(old)
        left = passes
        try:
            cases = read_cases(config, tmp_path, audit=audit)
        except InputError as error:
            assert "d changed while it was read" in str(error)
            assert left <= 0
        else:
            assert cases.models[0].rows.collect()["score"].to_list() == [0.1] * 3000
            assert {entry.sha256 for entry in cases.inputs} <= {hashlib.sha256(old).hexdigest()}


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_a_file_is_never_mapped_into_memory(read, tmp_path, monkeypatch):
    """The process would die of SIGBUS if the file were then cut."""
    collect, maps = pl.LazyFrame.collect, []

    def look(batch):
        maps.append(Path("/proc/self/maps").read_text())
        return batch

    def collect_and_look(frame, **options):
        return collect(frame.map_batches(look, streamable=True), **options)

    monkeypatch.setattr(pl.LazyFrame, "collect", collect_and_look)
    frame = pl.select(y=pl.int_range(1_000_000) % 2, s=0.5)
    frame.write_ipc(tmp_path / "mapped")
    assert read(data="mapped").used == frame.height
    assert maps
    assert str(tmp_path / "mapped") not in "".join(maps)
