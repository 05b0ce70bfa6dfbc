"""Finding the references to equations and chapters in plain text."""

import re
from dataclasses import dataclass

# (0.5) is a decimal, so nothing can refer to an equation of chapter 0.
_EQUATION = re.compile(r"(?<!\w)\(([1-9]\d?\.[1-9]\d?[a-z]?)\)")
_NUMBER = r"\d\d?(?![\w%]|[.,]\d)"
_RANGE = rf"{_NUMBER}(?:(?:[-–]|\s+to\s+){_NUMBER})?"
_LIST = rf"{_RANGE}(?:,\s+{_RANGE})*(?:,?\s+(?:and|or)\s+{_RANGE})?"
_CHAPTERS = re.compile(rf"\b[Cc]hapter(?:s\s+{_LIST}|\s+{_NUMBER}(?:\s+or\s+{_NUMBER})?)")
_OF_ANOTHER_BOOK = re.compile(r"\s+of\b(?!\s+this book)")


@dataclass(frozen=True)
class Reference:
    """`text[start:end]` names the equation or the chapter with this `number`, such as "8.5" or "8"."""

    start: int
    end: int
    number: str


def equation_references(text: str) -> list[Reference]:
    return [Reference(*found.span(), found[1]) for found in _EQUATION.finditer(text)]


def chapter_references(text: str) -> list[Reference]:
    """Each number of a list or a range is a reference. A lone number takes the word "chapter" with it."""
    references = []
    for phrase in _CHAPTERS.finditer(text):
        if _OF_ANOTHER_BOOK.match(text, phrase.end()):
            continue
        numbers = list(re.compile(r"\d+").finditer(text, *phrase.span()))
        for number in numbers:
            span = phrase.span() if len(numbers) == 1 else number.span()
            references.append(Reference(*span, number[0]))
    return references
