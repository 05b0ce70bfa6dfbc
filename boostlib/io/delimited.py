"""Reading and writing CSV and its kin. The first lines show the separator and the header, and Arrow splits the rest."""

import io
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from boostlib.arrays import Array
from boostlib.io.layout import (
    MAX_TITLE_ROWS,
    SAMPLE_ROWS,
    Hints,
    RawTable,
    check_size,
    extent,
    find_header,
    table_below,
)
from boostlib.parsing.cells import RawColumn
from boostlib.spelling import fold

_SEPARATORS = "\t;,| "  # a tie goes to the first: 1,5;2,5 is two cells
_NO_SEPARATOR = "\x1f"  # for a single column
_FIRST_LINES = re.compile(rb"(?:\s*+[^\r\n]++){0,%d}" % (MAX_TITLE_ROWS + SAMPLE_ROWS))
_ALIGNED_NUMBERS = re.compile(rb" *(?:[\d.-]+  +){3}")
_DECIMAL_COMMA = re.compile(r"\D*[\d. ]+,\d+\D*")
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
# Some spreadsheets skip what cannot be seen, such as a no-break space, and take full-width signs too.
_FORMULA = r"^[\pZ\pC]*[-+=@－＋＝＠]"
_NUMBER = r"^[-+](?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?$"
_BATCH_ROWS = 20_000


class _SplitRows(NamedTuple):
    columns: list[pa.ChunkedArray]  # text, with null for an empty or absent cell
    lengths: Array  # the number of cells in each row
    lines: Array  # where each row starts, and then the line after the last


def read_delimited(content: bytes, hints: Hints) -> RawTable:
    """Find the table in `content`, which is UTF-8 text."""
    if _ALIGNED_NUMBERS.match(content):  # in such a file, a tab is one more space
        content = content.replace(b"\t", b" ")
    separator, width = _separator(_first_lines(content), hints.names)
    content = _without_aligning_spaces(content, separator)
    start = _split(_first_lines(content), separator, 1, width)
    texts = zip(*(column.fill_null("").to_pylist() for column in start.columns), strict=True)
    rows = (row[:length] for row, length in zip(texts, start.lengths, strict=True))
    filled = ((line, row) for line, row in zip(start.lines.tolist(), rows, strict=False) if extent(row))
    sample: dict[int, Any] = dict(itertools.islice(filled, SAMPLE_ROWS))

    above, header = find_header(sample, hints)
    below = [row for line, row in sample.items() if line > above]
    if header and len(below) <= 2 and b'\n"' in content and {*map(extent, below)} == {len(header) + 1}:
        header = ["", *header]  # in so few rows, only R's quotes show that they have names
    width = Counter(map(len, below or [header or ()])).most_common(1)[0][0]
    body = _split(content, separator, int(start.lines[start.lines > above][0]), width, extent(header or ()))
    _refuse_unmatched_quotes(content, separator, np.append(start.lines[start.lines <= above], body.lines))
    if hints.for_model and width > 1 and body.columns[0].null_count:  # Arrow makes a row of a blank line
        is_blank = np.array([not line for line in content.splitlines()])
        body.lengths[is_blank[body.lines[:-1] - 1]] = 0
    lines = pd.Index(body.lines[:-1], name="line")
    cells = table_below(
        header, [RawColumn("", column, lines) for column in body.columns], body.lengths, hints
    )
    return replace(cells, separator=None if separator == _NO_SEPARATOR else separator)


def _first_lines(content: bytes) -> bytes:
    """Return enough lines to find the separator and the header. Of very long lines, a quarter will do."""
    start = _FIRST_LINES.match(content)[0]  # type: ignore[index]
    return start[: start.find(b"\n", max(2**19, len(start) // 4)) + 1] or start


def _separator(start: bytes, names: Collection[object]) -> tuple[str, int]:
    """Choose the separator that sets the `names` apart, or gives most lines one length. Return it and that length."""
    # Within quotes, a separator is hidden by a no-break space, which folds to a space.
    pieces = re.split(rb"(?<![^\t;,| \r\n])(%b)" % _QUOTED, start)
    pieces[1::2] = (re.sub(rb"[\t;,| \r\n]", "\xa0".encode(), piece[1:-1]) or b"_" for piece in pieces[1::2])
    lines = [line.decode() for line in b"".join(pieces).splitlines()]
    lines = [line for line in lines if line.strip(" ")] or [""]

    def rank(separator: str) -> tuple[int, int, int]:
        rows = [
            re.split(" +", line.strip(" ")) if separator == " " else line.split(separator) for line in lines
        ]
        split = [row for row in rows if len(row) > 1 or separator == _NO_SEPARATOR]
        held = max(
            (len({*names} & {*map(fold, row)}) for row in split[: MAX_TITLE_ROWS + 1] if names), default=0
        )
        later = Counter(map(len, rows[len(rows) // 2 :]))  # below any titles
        width = max(later, key=lambda length: length * later[length])
        agreeing = sum(len(row) == width for row in split if len(row) > 1)
        # In a single column, the separator may be only a character of the values, as in New York or 1,5.
        first = next((row for row in rows if not row[0].startswith("#")), rows[0])
        if separator == " " and (len(first) < max(2, width - 1) or 2 * agreeing < len(rows)):
            return 0, 0, 1
        if len(first) == 1 and all(_DECIMAL_COMMA.fullmatch(separator.join(row)) for row in split):
            agreeing = 0
        return held, agreeing, width

    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    ranks = {separator: rank(separator) for separator in (_NO_SEPARATOR, *present)}
    best = max(ranks, key=lambda separator: ranks[separator][:2])
    return best, ranks[best][2]


def _without_aligning_spaces(content: bytes, separator: str) -> bytes:
    """Remove spaces that only align cells. Arrow would take them for empty cells, or ignore a quote after them."""
    if separator == " ":
        pieces = content.split(b'"')
        outside = b'"'.join(pieces[::2])
        while b"  " in outside:
            outside = outside.replace(b"  ", b" ")
        for end in b"\r", b"\n":
            outside = outside.replace(b" " + end, end).replace(end + b" ", end)
        pieces[::2] = outside.strip(b" ").split(b'"')
        return b'"'.join(pieces)
    mark = re.escape(separator.encode())
    if b'"' in content and re.search(rb' "(?<=[ \r\n%b] ")' % mark, content):
        return re.sub(rb"(?<![^\r\n%b]) *+(%b)" % (mark, _QUOTED), rb"\1", content)
    return content


def _split(content: bytes, separator: str, first: int, width: int, least: int = 1) -> _SplitRows:
    """Split the rows from line `first` on into at least `least` columns. Most rows have `width` cells."""
    n_lines, others = _count_lines(content) - first + 1, list[Any]()
    check_size(n_lines, width)
    try:
        table = _parse(content, separator, width, first) if n_lines > 0 else pa.table({"0": _empty(0)})
    except pa.ArrowInvalid:
        table = _parse(content, separator, width, first, others)
    lengths, texts = np.full(len(table) + len(others), width), defaultdict(list)
    for row in others:
        lengths[row.number - first] = row.actual_columns
        texts[row.actual_columns].append(row.text)
    if others:  # Arrow takes one length at a time
        check_size(len(lengths), lengths.max())
        parts = {n: _parse("\n".join(rows).encode(), separator, n, 1, []) for n, rows in texts.items()}
        by_length = [part for _, part in sorted((parts | {width: table}).items())]
        table = pa.concat_tables(by_length, promote_options="default")
        table = table.take(lengths.argsort(kind="stable").argsort())
    spans = np.ones(len(table), np.int64)
    for column in table.columns if len(table) != n_lines else ():
        spans += pc.count_substring_regex(column, r"\r\n|\r|\n").fill_null(0).to_numpy()
    columns = table.columns + [_empty(len(table))] * (least - table.num_columns)
    return _SplitRows(columns, lengths, first + np.append(0, np.cumsum(spans)))


def _empty(n_rows: int) -> pa.ChunkedArray:
    return pa.chunked_array([pa.nulls(n_rows, pa.string())])


def _parse(
    content: bytes, separator: str, width: int, first: int, others: list[Any] | None = None
) -> pa.Table:
    """Split the rows that have `width` cells. Any other row is an error, unless there is a list `others` for it.

    Only on a single thread does Arrow know the numbers of such rows.
    """

    def set_aside(row: Any) -> str:
        others.append(row)  # type: ignore[union-attr]
        return "skip"

    places, is_strict = [str(place) for place in range(width)], others is None
    block = max(2**21, 100 * width) if is_strict else len(content) + 1
    # Arrow's threads may release the buffer late, and if Python owns it and is exiting, the process aborts.
    # That follows a quick read, so a small file is copied into Arrow's memory. A large one would lose a tenth in speed.
    is_small = len(content) <= 2**22
    return read_csv(
        pa.scalar(content, pa.large_binary()).as_buffer() if is_small else pa.py_buffer(content),
        ReadOptions(use_threads=is_strict, block_size=block, skip_rows=first - 1, column_names=places),
        ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in content,
            ignore_empty_lines=False,
            invalid_row_handler=None if is_strict else set_aside,
        ),
        ConvertOptions(
            column_types=dict.fromkeys(places, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )


def _refuse_unmatched_quotes(content: bytes, separator: str, starts: Array) -> None:
    """Check the rows that span several lines, and the last row, since a stray quote swallows lines."""
    spanning = np.flatnonzero(np.diff(starts) > 1)
    if len(starts) < 2 or not (len(spanning) or b'"' in content[content.rfind(b"\n", 0, -1) + 1 :]):
        return
    mark = re.escape(separator.encode())
    cell = rb'(?:%b *|[^"\r\n%b][^\r\n%b]*+|)' % (_QUOTED, mark, mark)
    valid = re.compile(rb"%b(?:%b%b)*+[\r\n]*" % (cell, mark, cell))
    if len(spanning):
        lines = content.splitlines(keepends=True)
        rows = {
            starts[row]: b"".join(lines[starts[row] - 1 : starts[row + 1] - 1]) for row in [*spanning, -2]
        }
    else:
        rows = {starts[-2]: content[content.rfind(b"\n", 0, -1) + 1 :].splitlines()[-1]}
    for line, text in rows.items():
        if not valid.fullmatch(text) and (text.count(b'"') % 2 or len(text.splitlines()) > 1):
            raise ValueError(f"Line {line} is not valid CSV. Look for an unmatched quote.")


def _count_lines(content: bytes) -> int:
    """Count lines with NumPy, which is faster than `bytes.count`."""
    blocks = np.array_split(np.frombuffer(content, np.uint8), len(content) // 2**18 + 1)
    ends = sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks) or content.count(b"\r")
    return ends + (content[-1:] not in b"\r\n")


def write_csv(table: pa.Table, output: TextIO) -> None:
    """Write `table` as UTF-8, whatever the terminal's encoding. Text is quoted only if some of it has to be."""
    if hasattr(output, "reconfigure"):
        output.reconfigure(encoding="utf-8", newline="\n")
    for part in (pa.table({name: [name] for name in table.column_names}), table):
        texts = {name: guarded(part[name]) for name in part.column_names if part[name].type == pa.string()}
        needs_quotes = any(pc.any(pc.match_substring_regex(c, '[,;"\t\r\n]')).as_py() for c in texts.values())
        style = pyarrow.csv.WriteOptions(
            include_header=False, quoting_style="needed" if needs_quotes else "none"
        )
        safe = pa.table({name: texts.get(name, part[name]) for name in part.column_names})
        for start in range(0, len(safe), _BATCH_ROWS):
            content = io.BytesIO()
            pyarrow.csv.write_csv(safe.slice(start, _BATCH_ROWS), content, style)
            output.write(content.getvalue().decode())
    output.flush()


def guarded(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Put an apostrophe before each text that a spreadsheet could take for a formula."""
    is_formula = pc.and_not(
        pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER)
    )
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
