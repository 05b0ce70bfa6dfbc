"""The compile cache, and the same trees from code compiled for another processor."""

import errno
import os
import platform
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from boostlib.resources import resource
from boostlib.runtime import compilation
from boostlib.runtime.compilation import kernel

FINGERPRINTS = """
import hashlib
import boostlib
from boostlib.datasets import load_mnist

X, y = (part[:2000] for part in load_mnist()[:2])
for kind in (boostlib.NewtonBoostClassifier, boostlib.GBDTClassifier, boostlib.AdaBoostClassifier):
    trees = kind(n_estimators=4, max_depth=4, n_jobs={n_jobs}, random_state=0).fit(X, y).trees_
    arrays = [array for tree in trees for array in (tree.feature, tree.threshold, tree.value)]
    print(hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest())
"""


def run(script, cwd=None, **variables):
    command, environment = [sys.executable, "-c", script], os.environ | variables
    return subprocess.check_output(command, cwd=cwd, env=environment, text=True).split()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the promise is made for x86-64")
def test_a_processor_without_vector_extensions_and_other_threads_grow_the_same_trees():
    extensions = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    plain = {"NUMBA_CPU_NAME": "generic", "NPY_DISABLE_CPU_FEATURES": " ".join(extensions)}
    here, there = run(FINGERPRINTS.format(n_jobs=1)), run(FINGERPRINTS.format(n_jobs=3), **plain)
    assert len(set(here)) == 3
    assert here == there


def first_doubled(values):
    return 2 * values[0]


def test_the_cache_serves_later_processes_until_a_function_that_a_kernel_calls_changes(tmp_path):
    shutil.copytree(resource("boostlib"), tmp_path / "boostlib")
    script = """
import numpy as np
from boostlib.objectives import base

print(base.newton_steps(np.ones((1, 1)), np.ones((1, 1)))[0, 0], sum(base._fill_steps.stats.cache_hits.values()))
"""

    def step_and_hits():
        return run(script, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"), PYTHONPATH="")

    assert step_and_hits() == ["-1.0", "0"]
    assert step_and_hits() == ["-1.0", "1"]
    called = tmp_path / "boostlib/formulas/splits.py"
    called.write_text(
        called.read_text(encoding="utf-8").replace("weight = -G", "weight = G"), encoding="utf-8"
    )
    assert step_and_hits() == ["1.0", "0"]


def test_every_compiled_source_lies_where_the_cache_looks():
    """A kernel's file is covered, and so is the engine. So only the engine may hold what others compile in."""
    for path in resource("boostlib").rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        for module in (
            re.findall(r"^from boostlib\.([\w.]+) import", source, re.M) if "@kernel" in source else ()
        ):
            imported = resource("boostlib") / f"{module.replace('.', '/')}.py"
            if imported.exists() and re.search(r"@jitable|@inline", imported.read_text(encoding="utf-8")):
                assert module.split(".")[0] in compilation.ENGINE or imported.parent == path.parent, (
                    path,
                    module,
                )


@pytest.mark.parametrize("damage", ["emptied", "cut short", "one bit", "swapped"])
def test_a_damaged_cache_costs_a_compilation_and_is_mended(tmp_path, monkeypatch, damage):
    """Each dispatcher stands for a new process. Swapped files are what two racing processes left in Numba's cache."""
    monkeypatch.setattr(compilation, "FOLDER", tmp_path)

    def results_and_hits():
        fresh = kernel(first_doubled)
        return [fresh(np.array([3], dtype)) for dtype in (np.int8, np.float64)], sum(
            fresh.stats.cache_hits.values()
        )

    assert results_and_hits() == ([6, 6], 0)
    paths = sorted(tmp_path.iterdir())
    contents = [path.read_bytes() for path in paths]
    for path, own, other in zip(paths, contents, contents[::-1], strict=True):
        flipped = own[:999] + bytes([own[999] ^ 1]) + own[1000:]
        path.write_bytes(
            {"emptied": b"", "cut short": own[:-9], "one bit": flipped, "swapped": other}[damage]
        )
    assert results_and_hits() == ([6, 6], 0)
    assert results_and_hits() == ([6, 6], 2)


@pytest.mark.parametrize("fault", ["no folder", "full disk"])
def test_kernels_run_where_no_cache_can_be_written(tmp_path, monkeypatch, fault):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").touch()  # no folder can be made under it, even by root
    monkeypatch.setattr(compilation, "FOLDER", tmp_path / "file/cache" if fault == "no folder" else tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    assert kernel(first_doubled)(np.array([3])) == 6
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
