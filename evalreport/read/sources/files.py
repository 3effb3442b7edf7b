"""From paths, globs and folders to files."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from evalreport.errors import ConfigKey, InputError, listed, unknown

_KINDS = {
    "delimited": (".csv", ".tsv", ".txt", ".tab", ".psv", ".dat"),
    "parquet": (".parquet", ".pq", ".parq"),
    "arrow": (".arrow", ".arrows", ".feather", ".ipc"),
    "json": (".json", ".jsonl", ".ndjson"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
}
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    """A file, its name for the report, and the columns that its `key=value` folders give it."""

    path: Path
    name: str
    partition: dict[str, str | None]


def kind_by_name(name: str) -> str | None:
    """The format that a name such as `part-0.csv.gz` suggests."""
    suffixes = [suffix.lower() for suffix in reversed(Path(name).suffixes[-2:])]
    return next((kind for s in suffixes for kind, known in _KINDS.items() if s in known), None)


def find_files(given: str, base: Path, key: ConfigKey) -> list[File]:
    """The files at a path, in name order. A name that exists is never taken for a pattern."""
    pattern = os.path.expanduser(given)  # noqa: PTH111  Path's own raises for `~$book.xlsx`.
    if (base / pattern).exists():
        matches = [base / pattern]
    else:
        found = glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207
        matches = [base / name for name in sorted(found) if not _is_sidecar(Path(name).name)]
    if not matches:
        raise InputError(_not_found(given, base / pattern), key)
    paths = (p for m in matches for p in (_in_folder(m, given, key) if m.is_dir() else [m]))
    files = [_file(path, base) for path in dict.fromkeys(paths)]
    if odd := [file.name for file in files if not file.path.is_file()]:
        raise InputError(f"{odd[0]} is a pipe, a device or a broken link; give a saved file", key)
    # Spark leaves an empty file for a partition with no rows.
    files = [file for file in files if file.path.stat().st_size] or files[:1]
    if not files:
        raise InputError(f"the folder `{given}` holds no table, such as a CSV or Parquet file", key)
    return files


def _is_sidecar(name: str) -> bool:
    return name.startswith((".", "_", "~$")) and "=" not in name


def _in_folder(folder: Path, given: str, key: ConfigKey) -> list[Path]:
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie")):
        raise InputError(
            f"`{given}` is a versioned table, whose folder also holds deleted rows; "
            "export it to Parquet, or pass `polars.scan_delta(...)` to `evalreport.evaluate`",
            key,
        )
    paths = sorted(
        path
        for path in folder.rglob("*")
        if (kind_by_name(path.name) or path.name.startswith(("part-", "0000")))
        and not any(map(_is_sidecar, path.relative_to(folder).parts))
        and path.is_file()
    )
    examples = {kind_by_name(path.name): path.name for path in paths}
    if len(examples) > 1:
        raise InputError(
            f"the folder `{given}` mixes formats ({listed(examples.values())}); "
            f"choose with a pattern such as `{given.rstrip('/')}/**/*{paths[0].suffix}`",
            key,
        )
    return paths


def _file(path: Path, base: Path) -> File:
    inside = path.is_relative_to(base) and ".." not in path.relative_to(base).parts
    folders = (path.relative_to(base) if path.is_relative_to(base) else path).parts[:-1]
    levels = [folder for folder in folders if "=" in folder]
    pairs = (map(unquote, level.split("=", 1)) for level in levels)
    return File(
        path,
        "/".join([*(folders if inside else levels), path.name]),
        {column: None if value == _NO_PARTITION else value for column, value in pairs},
    )


def _not_found(given: str, path: Path) -> str:
    if glob.has_magic(given):
        return f"no file matches `{given}`; paths are relative to the config"
    beside = path.parent.iterdir() if path.parent.is_dir() else ()
    tables = sorted(str(Path(given).with_name(p.name)) for p in beside if kind_by_name(p.name))
    if tables:
        return unknown("file", given, tables)
    return f"no file `{given}`; paths are relative to the config"
