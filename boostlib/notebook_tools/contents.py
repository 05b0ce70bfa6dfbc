"""The book's parts, which the table in chapter 0 defines."""

import re

from nbformat import NotebookNode

_PART = re.compile(r"\| \*\*(.+)\*\* \|")
_CHAPTER = re.compile(r"\| \[(.+?)\]\((\w+)\.ipynb\) \|")


def title(notebook: NotebookNode) -> str:
    return notebook.cells[0].source.splitlines()[0].removeprefix("# ")


def section(notebook: NotebookNode, heading: str) -> str:
    """Return the Markdown under `## heading`, up to the next such heading or the end of its cell."""
    for cell in notebook.cells:
        if found := re.search(rf"^## {re.escape(heading)}\n(.*?)(?=^## |\Z)", cell.source, re.M | re.S):
            return found[1].strip()
    raise ValueError(f"{title(notebook)!r} has no section {heading!r}.")


def parts(book_map: NotebookNode) -> dict[str, dict[str, str]]:
    """Return the titles of each part's chapters, by the stems of their files. A row in bold opens a part."""
    found: dict[str, dict[str, str]] = {}
    chapters: dict[str, str] = {}
    for row in section(book_map, "The map").splitlines():
        if part := _PART.match(row):
            chapters = found[part[1]] = {}
        elif chapter := _CHAPTER.match(row):
            chapters[chapter[2]] = chapter[1]
    return found
