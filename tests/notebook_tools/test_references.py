import pytest

from boostlib.notebook_tools.contents import chapter_references, equation_references


def words(find, text):
    return [(text[found.start : found.end], found.number) for found in find(text)]


def test_equations_are_found_alone_and_in_lists_and_ranges():
    text = "By (8.5), (8.10)–(8.12) and (15.1a)'s, but not (0.5), (2.05), (1.5%), 8.5 or f(1.5)."
    numbers = ["8.5", "8.10", "8.12", "15.1a"]
    assert words(equation_references, text) == [(f"({number})", number) for number in numbers]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("chapters 8, 11 and 15.", "8 11 15"),
        ("Chapters 5 to\n7, and 9 or more", "5 7 9"),
        ("chapters 1–3, 8 and 16 to 18", "1 3 8 16 18"),
        ("chapter 5 or 7", "5 7"),
        ("chapters 3 and 4, 10 rows each", "3 4"),
        ("chapters 3 and 4 and 1,000 rows", "3 4"),
        ("chapter 10 of Hastie's book", ""),
        ("chapter 10.4, chapter 123 and two chapters", ""),
    ],
)
def test_each_number_of_a_list_of_chapters_is_a_reference(text, numbers):
    assert words(chapter_references, text) == [(number, number) for number in numbers.split()]


@pytest.mark.parametrize("rest", ["'s stumps", ", 20 rows", " and 20 rows", " of this book", "."])
def test_a_lone_chapter_is_a_reference_with_its_word(rest):
    assert words(chapter_references, f"In chapter\n9{rest}") == [("chapter\n9", "9")]
