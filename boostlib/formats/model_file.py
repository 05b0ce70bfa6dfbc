"""Model files: versioned JSON, checked in full before any of it is used. docs/reference.md gives the format.

This module knows the file and the models in it. Each estimator adds and restores its own entries.
"""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from boostlib.arrays import Array
from boostlib.binning.schema import KINDS, Column, Schema
from boostlib.boosting.models import LinearStep, Median, Model, Sum, Vote
from boostlib.files import write_atomically
from boostlib.formats.migrations import from_version_1
from boostlib.prediction.forest import Forest
from boostlib.trees.tree import Tree

Document = dict[str, Any]
Loaded = TypeVar("Loaded")

FORMAT, VERSION = "boostlib model", 2
NODE_ARRAYS = {
    "feature": int,
    "threshold": float,
    "left": int,
    "missing_left": bool,
    "cover": float,
    "strength": float,
}


def save(path: str | os.PathLike[str], estimator: str, document: Document) -> None:
    document = {"format": FORMAT, "version": VERSION, "estimator": estimator, **document}
    text = json.dumps(document, default=lambda array: array.tolist(), separators=(",", ":"))
    write_atomically(path, text + "\n")


def load(path: str | os.PathLike[str], restorers: Mapping[str, Callable[[Document], Loaded]]) -> Loaded:
    """Hand the file's content to the restorer for its estimator. Any fault becomes a ValueError that names the file."""
    content = Path(path).read_bytes()
    try:
        document = json.loads(content)
        require(
            isinstance(document, dict) and document.get("format") == FORMAT, "it is not a boostlib model."
        )
        version = document["version"]
        require(
            version in (1, VERSION), f"it has format version {version!r}, and this boostlib reads 1 and 2."
        )
        estimator = document["estimator"]
        require(estimator in restorers, f"it holds a {estimator}, not a {' or '.join(restorers)}.")
        if version == 1:
            from_version_1(document)
        return restorers[estimator](document)
    except KeyError as error:
        raise ValueError(f"Cannot load {path}: the entry {error} is missing.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"Cannot load {path}: it is cut short or is not JSON ({error}).") from None
    except (TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"Cannot load {path}: an entry is of the wrong type ({error}).") from None
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {error}") from None


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def read_array(holder: Document, name: str, kind: type, *shape: int | None, finite: bool = True) -> Array:
    """holder[name] as an array of that kind and shape. None stands for any length but 0."""
    array, codes = np.array(holder[name]), {int: "i", float: "if", bool: "b"}[kind]
    require(array.dtype.kind in codes, f"{name!r} must hold {kind.__name__}s.")
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    require(fits and array.size, f"{name!r} has the shape {array.shape}, which does not fit the rest.")
    require(not finite or np.isfinite(array).all(), f"{name!r} holds a number that is not finite.")
    return array.astype(kind)


def write_labels(labels: Array) -> Document:
    """Labels as JSON values, with the NumPy type that turns them back."""
    match labels.dtype.kind:
        case "U" | "T":
            return {"dtype": "U", "values": labels.tolist()}
        case "S":
            return {"dtype": "S", "values": np.strings.decode(labels, "latin-1").tolist()}
        case "M" | "m":
            return {"dtype": labels.dtype.name, "values": labels.astype(np.int64).tolist()}
    for label in labels.tolist():
        require(
            type(label) in (str, np.str_, int, float, bool),
            f"Labels of the type {type(label).__name__} cannot be written as JSON. Use text or numbers.",
        )
    return {"dtype": labels.dtype.name, "values": labels.tolist()}


def read_labels(document: Document) -> Array:
    values, dtype = document["values"], document["dtype"]
    labels = np.strings.encode(values, "latin-1") if dtype == "S" else np.array(values, dtype)
    require(
        labels.ndim == 1 and write_labels(labels) == document, f"its classes are not of the type {dtype}."
    )
    require(np.array_equal(labels, np.unique(labels)), "its classes are not sorted and distinct.")
    return labels


def write_columns(columns: Schema) -> Document:
    listed = [
        {"column": j, "kind": column.kind, "categories": column.categories, "zone": column.zone}
        | ({"ordered": True} if column.ordered else {})
        for j, column in columns.listed.items()
    ]
    return {"n_features": len(columns), "column_labels": columns.labels, "column_kinds": listed}


def read_columns(document: Document) -> Schema:
    d = int(read_array(document, "n_features", int))
    require(0 < d < 2**31, f"it has {d} features.")
    plain, listed = Schema(d, read_names(document, "column_labels", d)), {}
    for entry in document.get("column_kinds", []):
        j, kind, values = int(read_array(entry, "column", int)), entry["kind"], tuple(entry["categories"])
        require(0 <= j < d and j not in listed and kind in KINDS, f"it describes column {j} wrongly.")
        are_plain = all(isinstance(value, str | int | float) for value in values)
        require(are_plain and len(set(values)) == len(values), f"column {j} has no distinct categories.")
        ordered = entry.get("ordered", False)
        require(ordered in (False, kind == "category"), f"column {j} has no categories to order.")
        listed[j] = Column(plain.name(j), kind, values, entry["zone"], ordered)
    return Schema(d, plain.labels, listed)


def read_names(document: Document, name: str, d: int) -> list[str] | None:
    names = document[name]
    is_text = isinstance(names, list) and all(isinstance(label, str) for label in names)
    require(names is None or (is_text and len(names) == d), f"it must name {d} columns, or none.")
    return names


def write_model(model: Model) -> Document:
    if isinstance(model, Median):
        return {"rounds": [{"vote": step.vote, "tree": _write_tree(step.tree)} for step in model.rounds]}
    return {"start": model.start, "rounds": [_write_round(step) for step in model.rounds]}


def _write_round(step: Forest | LinearStep) -> Document:
    if isinstance(step, Forest):
        return {"trees": [_write_tree(tree) for tree in step.trees]}
    return {"intercept": step.intercept, "coefficients": step.coefficients}


def _write_tree(tree: Tree) -> Document:
    document = {name: getattr(tree, name) for name in NODE_ARRAYS} | {"leaf_values": tree.value[tree.leaves]}
    if len(tree.sets):
        sets = (
            tree.set_of(node).astype("<i8").tobytes() for node in np.flatnonzero(np.diff(tree.set_starts))
        )
        document["sets"] = [f"{int.from_bytes(bits, 'little'):x}" for bits in sets]
    return document


def read_median(document: Document, columns: Schema) -> Median:
    """A weighted median of trees on these columns."""
    rounds = document["rounds"]
    return Median(
        [Vote(_read_tree(r["tree"], columns, 1), float(read_array(r, "vote", float))) for r in rounds]
    )


def read_sum(document: Document, columns: Schema, score_counts: tuple[int, ...], linear: bool = False) -> Sum:
    """A sum of rounds on these columns, with one of the given numbers of scores."""
    start, rounds = read_array(document, "start", float, None), document["rounds"]
    K = len(start)
    require(K in score_counts, f"it has {K} starting scores, which does not fit its targets.")
    if linear:
        return Sum(start, [_read_linear_step(step, columns, K) for step in rounds])
    sizes = {len(step["trees"]) for step in rounds}
    require(sizes in ({1}, {K}), "its rounds must all have one tree, or all a tree for each score.")
    outputs = K // sizes.pop()
    return Sum(
        start, [Forest([_read_tree(tree, columns, outputs) for tree in step["trees"]]) for step in rounds]
    )


def _read_linear_step(step: Document, columns: Schema, K: int) -> LinearStep:
    return LinearStep(
        read_array(step, "intercept", float, K), read_array(step, "coefficients", float, len(columns), K)
    )


def _read_tree(document: Document, columns: Schema, outputs: int) -> Tree:
    """Kernels check no bounds, so every index is checked here."""
    n = len(document["left"])
    arrays = {name: read_array(document, name, kind, n) for name, kind in NODE_ARRAYS.items()}
    is_leaf = arrays["left"] == -1
    splits = np.flatnonzero(~is_leaf)
    left, feature = arrays["left"][splits], arrays["feature"][splits]
    require(((left >= 0) & (left < n - 1)).all(), "a tree has a child index out of range.")
    require((left > splits).all(), "a tree has a cycle: a child does not come after its parent.")
    require(n % 2 and np.array_equal(left, np.arange(1, n, 2)), "a tree has a node with no parent or two.")
    require(((feature >= 0) & (feature < len(columns))).all(), "a tree has a feature index out of range.")
    require((arrays["feature"][is_leaf] == -1).all(), "a tree has a leaf with a feature.")
    require(min(arrays["cover"].min(), arrays["strength"].min()) >= 0, "a tree has a negative cover or gain.")
    value = np.zeros((n, outputs))
    value[is_leaf] = read_array(document, "leaf_values", float, n - len(splits), outputs)
    return Tree(value=value, columns=columns, **arrays, **_read_sets(document, arrays, columns))


def _read_sets(document: Document, arrays: dict[str, Array], columns: Schema) -> dict[str, Any]:
    """Each split on a column of categories has a set: a hexadecimal number with a bit for each code."""
    nodes, texts = np.flatnonzero(np.isin(arrays["feature"], columns.unordered)), document.get("sets", [])
    require(len(texts) == len(nodes), "a tree must have one set for each split on categories.")
    require(not arrays["missing_left"][nodes].any(), "a tree has a set that holds missing values.")
    if not texts:
        return {}
    words, content = np.zeros(len(arrays["left"]) + 1, np.int64), []
    for node, text in zip(nodes, texts, strict=True):
        bits, count = int(text, 16), len(columns[arrays["feature"][node]].categories)
        require(bits > 0 and bits.bit_length() <= count, "a tree has a set of unknown categories.")
        words[node + 1] = (bits.bit_length() + 63) // 64
        content.append(bits.to_bytes(8 * words[node + 1], "little"))
    return {"sets": np.frombuffer(b"".join(content), "<i8").astype(np.int64), "set_starts": np.cumsum(words)}
