"""Reading Excel's and OpenDocument's workbooks. Cells become text as in CSV, so that one parser serves both."""

import itertools
import posixpath
import re
import zipfile
from collections.abc import Collection
from dataclasses import replace
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from boostlib.io.layout import (
    SAMPLE_ROWS,
    Hints,
    RawTable,
    Sample,
    check_size,
    extent,
    find_header,
    table_below,
)
from boostlib.parsing.cells import RawColumn
from boostlib.spelling import fold

Grid = list[list[Any]]  # a sheet's cells from its first row, so that lines are numbered as on the screen

_CELL = rb'<c r="([A-Z]+)(\d+)"'
_FORMULA = rb'(?![^>]* t="str")[^>]*><f[^>]*?(?:/>|>([^<]*)</f>)(?:<v ?/>|<v>%b</v>)?</c>'
_PERCENT_FORMAT = re.compile(r'[0#] ?%(?!")')


def read_workbook(file: IO[bytes], name: str | None, hints: Hints) -> RawTable:
    """Find the table on the sheet `name`, or without a name on the only sheet that could hold it."""
    archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
    parts = archive.namelist() if archive else []
    file.seek(0)
    workbook = CalamineWorkbook.from_filelike(file)
    if name is not None and name not in workbook.sheet_names:
        raise ValueError(f"There is no sheet {name!r}. Choose from {workbook.sheet_names}.")
    visible = [item.name for item in workbook.sheets_metadata if item.visible == SheetVisibleEnum.Visible]
    sheets = {
        each: workbook.get_sheet_by_name(each, load_merged_cells=False)
        for each in (visible if name is None else [name])
    }
    grids = {each: _grid(sheet) for each, sheet in sheets.items()}
    name = _sheet_with_table({each: _first_rows(grid) for each, grid in grids.items()}, hints.names)
    grid, left = grids[name], (sheets[name].start or (0, 0))[1]

    formulas, percentages, content = set[int](), set[int](), None
    if archive and "xl/workbook.xml" in parts:
        content = _sheet_content(archive, name)
        formulas = _write_unstored_formulas(grid, archive, content, left)
        percentages = {place - left for place in _percent_columns(archive, content)}
    if archive and "content.xml" in parts:  # calamine does not know OpenDocument's merged cells
        if re.search(rb'rows-spanned="(?!1")', archive.read("content.xml")):
            raise ValueError("The workbook has merged cells. Save it as .xlsx, where they can be read.")
    elif content is None or b"mergeCell" in content:
        _fill_merged_cells(grid, workbook.get_sheet_by_name(name, load_merged_cells=True), left)

    above, header = find_header(_first_rows(grid), hints)
    lines, columns = pd.RangeIndex(above + 1, len(grid) + 1, name="line"), []
    for place, whole_column in enumerate(zip(*grid, strict=True)):
        cells = whole_column[above:]
        decimal = "." if any(isinstance(cell, float) and cell % 1 for cell in cells) else None
        texts = pa.chunked_array([[_as_text(cell) or None for cell in cells]], pa.string())
        columns.append(RawColumn("", texts, lines, decimal, place in percentages, place in formulas))
    table = table_below(header, columns, np.full(len(lines), len(columns)), hints)
    chosen = [f"The table is on the sheet {name!r}."] if len(workbook.sheet_names) > 1 else []
    return replace(table, notes=[*chosen, *table.notes])


def _grid(sheet: CalamineSheet) -> Grid:
    check_size(sheet.total_height, sheet.width)
    above: Grid = [[""] * sheet.width for _ in range((sheet.start or (0,))[0])]
    return above + sheet.to_python(preserve_errors=True)


def _fill_merged_cells(grid: Grid, sheet: CalamineSheet, left: int) -> None:
    """Copy a merged cell's value to every cell that it covers, unless it is a title or note, alone in its row."""
    for (top, first), (bottom, last) in sheet.merged_cell_ranges:
        cells = grid[top] if top < len(grid) else []
        if 0 <= first - left < len(cells) and cells.count("") < len(cells) - 1:
            for row in grid[top : bottom + 1]:
                for place in range(first - left, min(last - left + 1, len(row))):
                    row[place] = cells[first - left]


# calamine gives neither formulas nor number formats, so these are looked up in the workbook's XML.


def _sheet_content(archive: zipfile.ZipFile, name: str) -> bytes:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    (sheet,) = (sheet for sheet in sheets if sheet.get("name") == name)
    key = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return archive.read(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))


def _write_unstored_formulas(grid: Grid, archive: zipfile.ZipFile, content: bytes, left: int) -> set[int]:
    """Put the formulas that were never computed into `grid`, and return their columns. Some programs store 0."""
    places, is_uncomputed = set(), b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    pattern = _CELL + _FORMULA % (b"0?" if is_uncomputed else b"")
    for letters, line, formula in re.findall(pattern, content) if b"</f>" in content and grid else ():
        if 0 <= (place := _place(letters) - left) < len(grid[0]):
            check_size(int(line), len(grid[0]))
            grid += ([""] * len(grid[0]) for _ in range(int(line) - len(grid)))
            grid[int(line) - 1][place] = f"={formula.decode()}"
            places.add(place)
    return places


def _percent_columns(archive: zipfile.ZipFile, content: bytes) -> set[int]:
    """Find the columns in which some number is formatted as a percentage."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = styles.iterfind("{*}numFmts/*")
    formats = {"9", "10"} | {
        form.get("numFmtId") for form in own if _PERCENT_FORMAT.search(form.get("formatCode", ""))
    }
    used = [style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/*")]
    chosen = b"|".join(b"%d" % k for k, form in enumerate(used) if form in formats)
    cells = re.findall(_CELL + rb' s="(?:%b)"(?: t="n")?><[fv]' % chosen, content) if chosen else []
    return {*map(_place, {letters for letters, _ in cells})}


def _place(letters: bytes) -> int:
    """Convert a column's letters to its index: A is 0, and AA is 26."""
    return sum(26**power * (letter - 64) for power, letter in enumerate(reversed(letters))) - 1


def _first_rows(grid: Grid) -> Sample:
    rows = ((line, [*map(_as_text, row)]) for line, row in enumerate(grid, 1))
    return dict(itertools.islice(((line, row) for line, row in rows if extent(row)), SAMPLE_ROWS))


def _sheet_with_table(samples: dict[str, Sample], names: Collection[object]) -> str:
    """Choose the sheet: not an empty one, then not notes in one column, then one that has the known `names`."""

    def rank(sheet: str) -> tuple[bool, bool, bool]:
        rows = samples[sheet].values()
        fullest = max(rows, key=lambda row: len(row) - row.count(""), default=())
        return bool(rows), extent(fullest) > 1 and len(rows) > 1, any(fold(cell) in names for cell in fullest)

    ranks = {sheet: rank(sheet) for sheet in samples}
    best = [sheet for sheet in samples if ranks[sheet] == max(ranks.values())]
    if len(best) != 1:
        raise ValueError(f"The table could be on any of the sheets {best}. Name one with --sheet.")
    return best[0]


def _as_text(cell: Any) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
