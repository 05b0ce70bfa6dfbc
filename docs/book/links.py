"""A Sphinx extension that turns "(8.5)" and "chapter 8" into links, and warns if there is no such place."""

import re
from functools import cache
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util import logging

from boostlib.notebook_tools.chapters import find_chapters, read_notebook
from boostlib.notebook_tools.contents import (
    Reference,
    chapter_references,
    equation_references,
    find_equations,
)

_NOT_PROSE = (
    *(nodes.FixedTextElement, nodes.literal, nodes.math, nodes.title),
    *(nodes.reference, addnodes.pending_xref),
)
_CHECK_LINE = re.compile(r'(<details class="verdict[^>]*><summary>)(.*?)(?=</summary>)')
_logger = logging.getLogger(__name__)


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", add_links, priority=400)  # while the text beside a formula is still whole


def add_links(app: Sphinx, tree: nodes.document) -> None:
    for element in list(tree.findall(nodes.TextElement)):
        _join_texts(element)
    for text in list(tree.findall(nodes.Text)):
        if not any(isinstance(parent, _NOT_PROSE) for parent in _ancestors(text)):
            _link_prose(app, text)
    for raw in tree.findall(nodes.raw):
        _link_check_line(app, raw)


def _link_prose(app: Sphinx, text: nodes.Text) -> None:
    # In the manual (1.2) is a measured number, and among a chapter's sources "chapter 5" is in another book.
    references = equation_references(text) if app.env.docname.startswith("notebooks/") else []
    if not any("sources" in parent["names"] for parent in _ancestors(text)):
        references += chapter_references(text)
    pieces: list[nodes.Node] = []
    done = 0
    for reference in sorted(references, key=lambda reference: reference.start):
        words = text[reference.start : reference.end]
        link = nodes.reference("", words, internal=True, refuri=_address(app, reference, text.parent))
        pieces += [nodes.Text(text[done : reference.start]), link]
        done = reference.end
    if pieces:
        _replace(text, [*pieces, nodes.Text(text[done:])])


def _link_check_line(app: Sphinx, raw: nodes.raw) -> None:
    def linked(found: re.Match[str]) -> str:
        line = found[2]
        references = equation_references(line) + chapter_references(line)
        for reference in sorted(references, key=lambda reference: -reference.start):
            link = f'<a href="{_address(app, reference, raw)}">{line[reference.start : reference.end]}</a>'
            line = line[: reference.start] + link + line[reference.end :]
        return found[1] + line

    raw[:] = [nodes.Text(_CHECK_LINE.sub(linked, raw.astext()))]


def _address(app: Sphinx, reference: Reference, location: nodes.Element) -> str:
    places = _places(Path(app.srcdir, "notebooks"))
    if reference.number not in places:
        kind = "equation" if "." in reference.number else "chapter"
        _logger.warning("There is no %s %s.", kind, reference.number, location=location)
        return "#"
    page, anchor = places[reference.number]
    return app.builder.get_relative_uri(app.env.docname, page) + anchor or "#"


@cache
def _places(folder: Path) -> dict[str, tuple[str, str]]:
    """The page and the anchor of each chapter and equation, by its number."""
    places = {}
    for chapter in find_chapters(folder):
        page = f"notebooks/{chapter.stem}"
        places[str(int(chapter.name[:2]))] = page, ""
        for equation in find_equations(read_notebook(chapter)):
            places[equation.number] = page, f"#equation-{equation.number}"
    return places


def _join_texts(element: nodes.TextElement) -> None:
    """Each line of a paragraph is a node of its own, and a reference may run over two."""
    children: list[nodes.Node] = []
    for child in element.children:
        if children and isinstance(child, nodes.Text) and isinstance(children[-1], nodes.Text):
            child = nodes.Text(children.pop() + child)
        children.append(child)
    element[:] = children


def _replace(text: nodes.Text, pieces: list[nodes.Node]) -> None:
    """`Element.replace` would take the first equal text, which may be another."""
    at = next(at for at, child in enumerate(text.parent.children) if child is text)
    text.parent[at : at + 1] = pieces


def _ancestors(node: nodes.Node) -> list[nodes.Element]:
    return [node.parent, *_ancestors(node.parent)] if node.parent else []
