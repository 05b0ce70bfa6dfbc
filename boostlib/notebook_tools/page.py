"""An executed notebook as one HTML file of its prose and results, for a desk, a phone and paper."""

import base64
import copy
import io
import re
from collections.abc import Sequence
from pathlib import Path

from bs4 import BeautifulSoup, Tag
from nbconvert import HTMLExporter
from nbformat import NotebookNode
from PIL import Image

# JupyterLab's own page clips what is wider than the screen, so only its cells are kept.
_TEMPLATE = """{% extends "base.html.j2" %}
{% block header %}<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{ resources.title | e }}</title><style>{{ resources.style }}</style></head>{% endblock %}
{% block body_header %}<body><main>{% endblock %}
{% block body_footer %}</main></body></html>{% endblock %}
{% block data_png scoped %}
<figure><img alt="{{ cell.metadata.alt | default("A figure") | e }}"
  src="data:image/png;base64,{{ output.data["image/png"] | e }}"></figure>
{% endblock %}"""

# In a column that is too narrow for the table, each row becomes a block, and each value gets its own heading.
_STACKED = """@container (width < %dch) { #%s {
  &, & tbody { display: block }
  & thead, & td:empty, & th:empty { display: none }
  & tr { display: flex; flex-wrap: wrap; padding: 0.4em 0 }
  & :is(td, th) { box-sizing: border-box; min-width: 25%%; padding: 0.1em 2ch 0.1em 0; text-align: left }
  & :is(td, th) { white-space: normal; overflow-wrap: anywhere }
  & :is(th, td:first-child) { flex-basis: 100%% }
  & td[data-heading]::before { display: block }
  & [data-heading]::before { content: attr(data-heading) " "; color: #595959; font-size: 0.85em; font-weight: normal }
} }"""
_LONG = 18  # characters. A longer text may break anywhere. A shorter name breaks between words, and a value never.
_PADDING = 2  # characters around a cell


def as_page(notebook: NotebookNode, title: str) -> str:
    """Return the `notebook` without its code, as a page called `title` that needs no network and no script."""
    exporter = HTMLExporter(
        raw_template=_TEMPLATE, exclude_input=True, exclude_input_prompt=True, exclude_output_prompt=True
    )
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    text, _ = exporter.from_notebook_node(notebook, {"title": title, "style": style})
    page = BeautifulSoup(text, "html.parser")
    for sheet in page.select("style[scoped]"):  # pandas' own, which would overrule ours
        sheet.decompose()
    for image in page.select("figure > img[src^='data:image/png']"):
        image["style"] = f"--inches: {_inches(str(image['src'])):.2f}"
    for number, table in enumerate(page.select("table"), 1):
        name = str(table.attrs.setdefault("id", f"table-{number}"))
        table.wrap(page.new_tag("div", attrs={"class": "table"}))
        table.insert_before(page.new_tag("style", string=_STACKED % (_label_cells(table), name)))
    return str(page)


def _inches(address: str) -> float:
    """The width at which a figure was drawn, and at which its text has the size that was meant."""
    with Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))) as image:
        return float(image.width / image.info.get("dpi", [96])[0])


def _label_cells(table: Tag) -> int:
    """Give each cell its column's heading, and return how many characters wide the `table` needs to be."""
    head, body = _grid(table.select("thead > tr")), _grid(table.select("tbody > tr"))
    for row, cells in zip(table.select("tbody > tr"), body, strict=True):
        row.clear()  # a stacked row cannot share a cell with its neighbours
        for cell in cells:
            cell.attrs = {name: value for name, value in cell.attrs.items() if not name.endswith("span")}
            row.append(cell)
    width = 0
    for column in zip(*head, *body, strict=False):
        texts = [cell.get_text().strip() for cell in column]
        heading = " ".join(filter(None, texts[: len(head)]))
        values, is_name = texts[len(head) :], column[-1].name == "th"
        is_long = max(map(len, [*heading.split(), *values]), default=0) > _LONG
        unbroken = re.findall(r"[^\s-]+-?", " ".join([heading, *values * is_name])) + values * (not is_name)
        width += (_LONG if is_long else max(map(len, unbroken), default=0)) + _PADDING
        for cell in column:
            if heading:
                cell["data-heading"] = heading
            if is_long or is_name:
                cell["class"] = " ".join([*cell.get_attribute_list("class"), "long" if is_long else "name"])
    return width


def _grid(rows: Sequence[Tag]) -> list[list[Tag]]:
    """The cells of the `rows`, with a copy in each further place that one spans."""
    places: list[dict[int, Tag]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        for cell in row.find_all(["th", "td"], recursive=False):
            down, across = (int(str(cell.get(span, "1"))) for span in ("rowspan", "colspan"))
            left = min(set(range(len(places[top]) + 1)) - places[top].keys())
            for line in places[top : top + down]:
                line.update({left + step: copy.copy(cell) for step in range(across)})
            places[top][left] = cell
    return [[line[place] for place in sorted(line)] for line in places]
