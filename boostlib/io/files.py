"""Opening a table's file in the format that its name gives.

The libraries are handed open files, so a path is never taken for an address or a pattern.
"""

import bz2
import gzip
import lzma
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet
from python_calamine import CalamineError

from boostlib.help import documented
from boostlib.io.delimited import read_delimited
from boostlib.io.layout import Hints, RawTable, check_size, named_table
from boostlib.io.workbooks import read_workbook
from boostlib.parameters import FLAG, NONE, Kind, check_kinds, one_of, parameter
from boostlib.parsing.cells import RawColumn
from boostlib.parsing.dates import ORDERS
from boostlib.parsing.reading import are_texts
from boostlib.spelling import fold, tidy

MAX_BYTES = 1_000_000_000
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_OTHER_FORMATS = {
    "JSON": ".json .geojson",
    "ARFF": ".arff",
    "Stata": ".dta",
    "SAS": ".sas7bdat .xpt",
    "SPSS": ".sav .zsav .por",
    "R's own format": ".rds .rda .rdata",
    "MATLAB": ".mat",
    "NumPy's format": ".npy .npz",
    "a pickle, which can run any code": ".pkl .pickle .joblib",
    "a database, such as SQLite": ".sqlite .sqlite3 .db .duckdb .mdb .accdb .dbf .sql",
    "HDF5 or netCDF": ".h5 .hdf5 .hdf .nc",
    "ORC": ".orc",
    "Avro": ".avro",
    "LIBSVM": ".libsvm .svm",
    "HTML": ".html .htm",
    "XML": ".xml",
    "YAML": ".yaml .yml",
    "a document, such as PDF or Word": ".pdf .doc .docx .md .numbers",
    "an archive that must be unpacked": ".tar .tgz .7z .rar",
}
_DAMAGE = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile),
    *(pa.ArrowException, CalamineError, ParseError),
)


TEXT = Kind("text", lambda value: isinstance(value, str)) | NONE
TEXTS = Kind("a list of texts", are_texts)


@documented()
@dataclass(frozen=True)
class TableOptions:
    """What a table's file cannot say for itself.

    Parameters:
        drop: Columns to leave out.
        text: Columns to read as categories, even if they look like numbers or hold marks such as NA.
        decimal: The decimal mark. Needed only if the file does not settle it, as when all numbers look like 1,234.
        encoding: The encoding of a text file, such as "cp1252". None means UTF-8: no encoding is guessed.
        sheet: A workbook's sheet. Needed only if several could hold the table.
        header: Whether the first row names the columns. Needed only if it could also be data. Without a header, the
            columns are named "1", "2" and so on.
        dates: The order of day, month and year. Needed only if no date settles it, as when all look like 01/02/2024.
        missing: Further marks for a missing value in any column, such as "unknown" or "-999".
    """

    drop: Sequence[str] = parameter((), TEXTS)
    text: Sequence[str] = parameter((), TEXTS)
    decimal: str | None = parameter(None, one_of(".", ",") | NONE)
    encoding: str | None = parameter(None, TEXT)
    sheet: str | None = parameter(None, TEXT)
    header: bool | None = parameter(None, FLAG | NONE)
    dates: str | None = parameter(None, one_of(*ORDERS) | NONE)
    missing: Sequence[str] = parameter((), TEXTS)

    def __post_init__(self) -> None:
        check_kinds(self, "a table")


def read_raw(path: Path, known: Collection[str], options: TableOptions, for_model: bool = False) -> RawTable:
    """Read a file's cells. The `known` names help to find the header, and `Hints` explains `for_model`."""
    suffix = path.suffix.lower()
    hints = Hints({*map(fold, known)}, options.header, options.missing, for_model)
    parts = parquet_parts(path) if path.is_dir() else [path]
    if not (parts and path.exists()):
        raise FileNotFoundError(f"There is no file {path}{', nor any Parquet in it' * path.is_dir()}.")
    if options.sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError("--sheet applies only to a workbook.")
    _check_bytes(sum(part.stat().st_size for part in parts))
    try:
        if suffix in _PARQUET or path.is_dir():
            return _from_arrow(_read_parquet(path, parts), hints)
        with path.open("rb") as file:
            if suffix in _WORKBOOKS:
                if zipfile.is_zipfile(file):
                    _check_bytes(sum(item.file_size for item in zipfile.ZipFile(file).infolist()))
                return read_workbook(file, options.sheet, hints)
            if suffix in (".feather", ".arrow"):
                return _from_arrow(pa.ipc.open_file(file).read_all(), hints)
            stream = _UNPACK.get(suffix, lambda plain: plain)(file)
            if suffix in _UNPACK:
                suffix = Path(stream.name if suffix == ".zip" else path.stem).suffix.lower()
            _refuse_other_format(suffix)
            # The size of what a pipe or a packed file holds is not known yet.
            content = stream.read(-1 if stream is file and path.is_file() else MAX_BYTES + 1)
        _check_bytes(len(content))
        content = _as_utf8(content, options.encoding)
        if suffix in (".jsonl", ".ndjson"):
            return _from_arrow(pyarrow.json.read_json(pa.BufferReader(content)), hints)
        return read_delimited(content, hints)
    except PermissionError:
        raise
    except _DAMAGE as error:
        raise ValueError(f"The file is damaged, or is not what its name says ({error}).") from None


def parquet_parts(folder: Path) -> list[Path]:
    """List the files of a table that Spark or Dask wrote in parts. Names that begin with _ or . are not data."""
    parts = [part for part in folder.rglob("*") if part.suffix in _PARQUET and part.is_file()]
    parts = [part for part in parts if not any(name[0] in "_." for name in part.relative_to(folder).parts)]
    return sorted(parts, key=lambda part: (part.parent, len(part.name), part.name))  # part.9 before part.10


def _refuse_other_format(suffix: str) -> None:
    if suffix in _WORKBOOKS | _PARQUET:
        raise ValueError(f"It holds a {suffix} file. Unpack that, and name it.")
    for name, suffixes in _OTHER_FORMATS.items():
        if suffix in suffixes.split():
            raise ValueError(
                f"By its name the file is {name}, which is not read. Save the table as CSV or Parquet."
            )


def _check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"The file holds more than the limit of {MAX_BYTES:,} bytes.")


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [item for item in archive.infolist() if not item.is_dir() and "__MACOSX/" not in item.filename]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise ValueError("The archive must hold one file, with no password. Unpack it, and name the table.")
    _check_bytes(members[0].file_size)
    return archive.open(members[0])


_UNPACK: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
    ".zip": _only_member,
}


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    remedy = "Name its encoding with --encoding, such as cp1252 or utf-16, or save it as 'CSV UTF-8'."
    try:
        if encoding is not None:
            content = content.decode(encoding).encode()
        # This checks the bytes where they lie. Decoding would copy them.
        ends = pa.py_buffer(np.array([0, len(content)], np.int64))
        pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(content)).validate(full=True)
    except LookupError:
        raise ValueError(f"There is no text encoding {encoding!r}. {remedy}") from None
    except (UnicodeError, pa.ArrowInvalid):
        raise ValueError(f"The file is not {encoding or 'UTF-8'} text. {remedy}") from None
    if b"\0" in content[:20]:
        raise ValueError(f"The file is not {encoding or 'UTF-8'} text: it has null characters. {remedy}")
    # Files that were joined have a byte-order mark at each seam. The search for one byte is much faster.
    return content.replace(BOM_UTF8, b"") if BOM_UTF8[:1] in content else content


def _read_parquet(path: Path, parts: list[Path]) -> pa.Table:
    tables, n_rows, size = [], 0, 0
    for part in parts:
        with part.open("rb") as file:
            # In nanoseconds, Spark's year 9999 would wrap around.
            parquet = pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us")
            facts = parquet.metadata
            n_rows += facts.num_rows
            size += sum(facts.row_group(group).total_byte_size for group in range(facts.num_row_groups))
            check_size(n_rows, facts.num_columns)
            _check_bytes(size)
            table = _with_named_index(parquet.read())
        # A folder such as year=2024 stands for a column.
        for folder in part.relative_to(path).parts[:-1]:
            name, _, value = unquote(folder).partition("=")
            if value and name not in table.column_names:
                cell = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())
                table = table.append_column(name, pa.repeat(cell, len(table)))
        tables.append(table)
    return pa.concat_tables(tables, promote_options="permissive") if tables[1:] else tables[0]


def _with_named_index(table: pa.Table) -> pa.Table:
    """Restore a named index of evenly stepped numbers, such as years. pandas stores only its ends."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] is not None and index["name"] not in table.column_names:
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == len(table):
                table = table.append_column(str(index["name"]), pa.array(values, pa.int64()))
    return table


def _from_arrow(table: pa.Table, hints: Hints) -> RawTable:
    """Wrap the columns of a format that states their types."""
    check_size(*table.shape)
    if not (len(table) or hints.for_model):
        raise ValueError("There are no rows.")
    lines, columns = pd.RangeIndex(1, len(table) + 1, name="line"), list[RawColumn]()
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if cells.type == pa.string_view():  # which few of Arrow's kernels take
            cells = cells.cast(pa.string())
        elif isinstance(cells.type, pa.ExtensionType) and cells.type.extension_name == "pandas.period":
            cells = pa.chunked_array([pa.array(cells.to_pandas().dt.start_time)])
        if name == "__index_level_0__" and "__index_level_1__" not in table.column_names:
            columns.insert(0, RawColumn("", cells, lines))  # as in CSV, a first column without a name
        else:
            columns.append(RawColumn(tidy(name), cells, lines))
    return named_table(columns, hints)
