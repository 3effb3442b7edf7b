"""The formats of files, by the ending of a name or the signature that a file begins with."""

import re
from pathlib import PurePosixPath

from evalreport.errors import ConfigKey, InputError

_ENDINGS = {
    "delimited": (".csv", ".tsv", ".txt", ".tab", ".psv", ".dat"),
    "parquet": (".parquet", ".pq", ".parq"),
    "arrow": (".arrow", ".arrows", ".feather", ".ipc"),
    "json": (".json", ".jsonl", ".ndjson"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "npz": (".npz",),
    "sas7bdat": (".sas7bdat",),
    "xport": (".xpt",),
    "dta": (".dta",),
    "sav": (".sav", ".zsav"),
    "por": (".por",),
}
_EXPORT = "save the table as Parquet or CSV"
_UNPACK = "unpack it first"
_QUERY = "give `data: {uri: sqlite:///FILE, query: SELECT ...}`"
# What is not read: its name, its endings, its signature, and what to do instead.
_UNREAD = (
    ("a database in SQLite", ".sqlite .sqlite3", rb"SQLite format 3", _QUERY),
    ("a database in DuckDB", ".duckdb", rb".{8}DUCK.\0", _EXPORT),
    ("a database in Access", ".mdb .accdb", rb"\0\x01\0\0Standard", _EXPORT),
    ("a Python pickle", ".pkl .pickle .joblib", rb"\x80[\x02\x03][c\]}(]|\x80[\4\5]\x95", _EXPORT),
    ("a PyTorch file", ".pt .pth .safetensors", None, _EXPORT),
    ("one NumPy array", ".npy", rb"\x93NUMPY", "save named columns with `numpy.savez`"),
    ("an R data file", ".rds .rda .rdata .fst .qs .qs2", rb"(RDX\d\n)?X\n\0", _EXPORT),
    ("a MATLAB file", ".mat", rb"MATLAB \d\.\d MAT", _EXPORT),
    ("an HDF5 or NetCDF file", ".h5 .hdf .hdf5 .h5ad .nc", rb"\x89HDF|CDF[\1\2]", _EXPORT),
    ("an ORC file", ".orc", rb"ORC[\0-\x08]", _EXPORT),
    ("an Avro file", ".avro", rb"Obj\x01", _EXPORT),
    ("a dBase file", ".dbf", None, _EXPORT),
    ("a JMP table", ".jmp", None, _EXPORT),
    ("a Numbers spreadsheet", ".numbers", None, _EXPORT),
    ("a Word or PowerPoint file", ".doc .docx .pptx", None, _EXPORT),
    ("a PDF document", ".pdf", rb"%PDF-", _EXPORT),
    ("an HTML or XML file", ".html .htm .xml", rb"(?i:<(\?xml|!doctype|html|table)\b)", _EXPORT),
    ("a Git LFS pointer", "", rb"version https://git-lfs", "fetch the file with `git lfs pull`"),
    ("a Zstandard archive", ".zst .zstd", rb"\x28\xb5\x2f\xfd", _UNPACK),
    ("an LZ4 or Snappy archive", ".lz4 .snappy", rb"\x04\x22\x4d\x18", _UNPACK),
    ("a 7-Zip or RAR archive", ".7z .rar", rb"7z\xbc\xaf|Rar!\x1a", _UNPACK),
    ("a tar archive", ".tar .tgz", rb".{257}ustar(\0|  \0)", _UNPACK),
)


def _endings(name: str) -> list[str]:
    """The last ending, and the one before it, since the last may name the compression."""
    return [ending.lower() for ending in reversed(PurePosixPath(name).suffixes[-2:])]


def kind_by_name(name: str) -> str | None:
    """The format that a name such as `part-0.csv.gz` suggests."""
    kinds = (kind for e in _endings(name) for kind, known in _ENDINGS.items() if e in known)
    return next(kinds, None)


def refuse_unread(name: str, start: bytes, key: ConfigKey) -> None:
    """Name the format of a file that begins with `start`, if it is known but not read."""
    ending = PurePosixPath(re.sub(r"\.(gz|bz2|xz)$", "", name)).suffix.lower()
    if kind_by_name(name):
        ending = ""  # In `scores.csv.zst`, the signature tells whether it is still packed.
    for what, endings, signature, advice in _UNREAD:
        if ending in endings.split() or (signature and re.match(signature, start, re.DOTALL)):
            raise InputError(
                f"{name} is {what}, a format that is not read; {advice.replace('FILE', name)}", key
            )
