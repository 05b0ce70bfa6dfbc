"""Writing CSV in which a spreadsheet can take no text for a formula."""

import io
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

# Some spreadsheets skip what cannot be seen, such as a no-break space, and take full-width signs too.
_FORMULA = r"^[\pZ\pC]*[-+=@－＋＝＠]"
_NUMBER = r"^[-+](?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?$"
_BATCH_ROWS = 20_000


def write_csv(table: pa.Table, output: TextIO) -> None:
    """In UTF-8, whatever the terminal's encoding. Text is quoted only if some of it has to be."""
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
    """The texts, with an apostrophe before each that a spreadsheet could take for a formula."""
    is_formula = pc.and_not(
        pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER)
    )
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
