"""An Iceberg table, read by Polars from one metadata file, with no catalog."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote, urlsplit

import polars as pl
import polars_iceberg  # noqa: F401  Polars plans its scans with it.
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.exceptions import ValidationError
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.table import StaticTable
from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil
from pyiceberg.table.snapshots import Snapshot

from evalreport.errors import InputError, listed
from evalreport.read.sources.batches import typed_batches
from evalreport.read.sources.columnar import rows_a_window
from evalreport.read.sources.files import File, is_iceberg_metadata
from evalreport.read.sources.part import Part, Request, public_url
from evalreport.read.sources.snapshots import audit_entry, explained
from evalreport.read.sources.stores import names_in

_HINT = "version-hint.text"
_SNAPSHOTS_SHOWN = 5


def iceberg_part(file: File, request: Request) -> Part:
    with explained(f"the Iceberg table {file.name}", request):
        if is_iceberg_metadata(file.address):
            address, metadata = file.address, _metadata(file.address)
        else:
            address, metadata = _current(file, request)
            _refuse_moved(file, metadata, request)
    snapshot = _snapshot(file, metadata, request)
    table = StaticTable(("table",), metadata, address, _no_fallback(), NoopCatalog("none"))
    what = f"snapshot {snapshot.snapshot_id} of the Iceberg table {file.name}"
    with explained(what, request):
        # Without an id the columns have their current names, and with one those of its day.
        frame = pl.scan_iceberg(table, snapshot_id=request.source.version)
        schema = frame.collect_schema()

    def batches(names: list[str]) -> Iterator[pl.DataFrame]:
        with explained(what, request):
            wanted = frame.select(pl.selectors.by_name(names))
            rows = frame.select(pl.len()).collect().item()
            window = rows_a_window(wanted, rows, request)
            if window is None:
                yield from wanted.collect_batches()
            else:
                yield from (wanted.slice(at, window).collect() for at in range(0, rows, window))

    entry = audit_entry(file, snapshot.snapshot_id, snapshot.manifest_list, *schema)
    return replace(typed_batches(file.name, schema, batches), lake=entry)


def _no_fallback() -> PyArrowFileIO:
    """Polars leaves what it cannot read to PyIceberg, which would load all the files at once."""

    def refuse(*_: object) -> NoReturn:
        raise NotImplementedError(
            "it has files of a kind that is not read: equality deletes, position deletes that "
            "are not marked as those of one data file, or data in ORC or Avro; rewrite it as "
            "Parquet without them, as Spark's `rewrite_data_files` does"
        )

    io = PyArrowFileIO()
    io.fs_by_scheme = refuse
    return io


def _text(address: str) -> str:
    """Polars fetches it with the credentials of its scans, and unpacks gzip."""
    return "\n".join(pl.scan_lines(address, glob=False).collect().to_series())


def _metadata(address: str) -> TableMetadata:
    try:
        return TableMetadataUtil.parse_raw(_text(address))
    except ValidationError:
        # That error quotes the file, and a table's properties may hold a key.
        raise ValueError(f"`{address.rpartition('/')[2]}` is damaged or cut short") from None


def _current(file: File, request: Request) -> tuple[str, TableMetadata]:
    """The metadata file with the highest number, unless something in the folder disputes it."""
    folder = f"{file.address}/metadata"
    names = names_in(folder)
    numbers = {name: _number(name) for name in names if is_iceberg_metadata(f"{folder}/{name}")}
    newest = max(numbers, key=lambda name: (numbers[name], name))
    hint = _text(f"{folder}/{_HINT}").strip() if _HINT in names else ""
    hinted = [name for name in numbers if hint in (name, name.partition(".")[0])]
    if hinted and numbers[hinted[0]] in (numbers[newest], -1):
        return f"{folder}/{hinted[0]}", _metadata(f"{folder}/{hinted[0]}")
    metadata = _metadata(f"{folder}/{newest}")
    # Only one writer can make `v7`, which is its commit. A hint is written after that, and may lag.
    if all(re.match(r"v\d+\.", name) for name in numbers):
        return f"{folder}/{newest}", metadata
    if rivals := hinted or _rivals(folder, numbers, newest, metadata):
        raise InputError(
            f"the Iceberg table {file.name} has several metadata files that could be the current "
            f"one (`{newest}`, `{rivals[-1]}`); give the path of the one that its catalog names",
            request.key,
        )
    if request.source.version is None:
        request.log.say(
            f"The Iceberg table {file.name} was read from its newest metadata file, `{newest}`; "
            "no catalog was asked whether that is the current one."
        )
    return f"{folder}/{newest}", metadata


def _number(name: str) -> int:
    """Of `v7.metadata.json` or `00007-UUID.metadata.json`, and -1 where a name has none."""
    found = re.match(r"v(\d+)\.|(\d+)-\w{8}-", name)
    return int(found[1] or found[2]) if found else -1


def _rivals(folder: str, numbers: dict[str, int], newest: str, head: TableMetadata) -> list[str]:
    """The files that a failed commit, or another table in the same folder, may have left."""
    ancestors = {entry.metadata_file.rpartition("/")[2] for entry in head.metadata_log}
    others = {name: n for name, n in numbers.items() if name != newest and name not in ancestors}
    # A history is longer than its log. Of each run of other files, the last is the latest.
    followed = {number - 1 for number in others.values() if number > 0}
    return [
        name
        for name, number in others.items()
        if number == numbers[newest]
        or (
            number not in followed
            and _metadata(f"{folder}/{name}").last_updated_ms > head.last_updated_ms
        )
    ]


def _refuse_moved(file: File, metadata: TableMetadata, request: Request) -> None:
    if _place(metadata.location) == _place(file.address):
        return
    written = public_url(metadata.location)
    if re.match(r"/|\w+:", written):
        fault = (
            f"was copied or moved from `{written}`, and its metadata still names the files there; "
            "give that path, or rewrite the copy's paths, as Spark's `rewrite_table_path` does"
        )
    else:
        fault = f"names its files by the relative path `{written}`; run in the folder that has it"
    raise InputError(f"the Iceberg table {file.name} {fault}", request.key)


def _place(address: str) -> object:
    """The same for each spelling of one folder, such as `s3a://b/t` and `s3://b/t/`."""
    if "://" in address and not address.startswith("file:"):
        url = urlsplit(address)
        return url.netloc.partition("@")[0], unquote(url.path).rstrip("/")
    return Path(unquote(re.sub(r"^file:(//)?(/(?=[A-Za-z]:))?", "", address))).resolve()


def _snapshot(file: File, metadata: TableMetadata, request: Request) -> Snapshot:
    wanted = request.source.version
    snapshot = metadata.current_snapshot() if wanted is None else metadata.snapshot_by_id(wanted)
    if snapshot:
        return snapshot
    if wanted is None or not metadata.snapshots:
        raise InputError(f"{file.name} has no rows of data", request.key)
    latest = sorted(metadata.snapshots, key=lambda one: one.timestamp_ms, reverse=True)
    ids = [str(one.snapshot_id) for one in latest]
    raise InputError(
        f"the Iceberg table {file.name} has no snapshot {wanted}; its snapshots, newest first, are "
        f"{listed(ids, _SNAPSHOTS_SHOWN)}",
        (*request.key, "version"),
    )
