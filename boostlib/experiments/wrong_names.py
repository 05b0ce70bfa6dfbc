"""The error for a misspelt name."""

import difflib
from collections.abc import Collection


def unknown(what: str, name: object, known: Collection[str]) -> ValueError:
    """The error for a `name` that is not among the `known`, with the nearest of those if one is near."""
    close = difflib.get_close_matches(str(name), known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
    return ValueError(f"Unknown {what} {name!r}. {hint if known else 'It takes none.'}")
