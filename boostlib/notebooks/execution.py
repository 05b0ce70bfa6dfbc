"""Executing a notebook through papermill, on this interpreter's own kernel."""

import ast
import copy
import os
from collections.abc import Mapping
from typing import Any, TextIO

import papermill
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbconvert.filters import strip_ansi
from nbformat import NotebookNode

# Any other backend, such as the Agg that many servers set, leaves the figures out of the notebook.
_INLINE_FIGURES = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}


class NotebookError(RuntimeError):
    """A notebook did not run to its end. The message is the cause; `details` is the kernel's traceback."""

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.details = details


def parameter_names(notebook: NotebookNode) -> list[str]:
    """Return the names that the cell tagged `parameters` assigns."""
    cells = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    if len(cells) != 1:
        raise ValueError(f"A notebook needs exactly one cell tagged 'parameters'; this one has {len(cells)}.")
    nodes = ast.walk(ast.parse(cells[0].source))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def execute_notebook(
    notebook: NotebookNode,
    parameters: Mapping[str, Any] | None = None,
    *,
    cwd: str | os.PathLike[str],
    env: Mapping[str, str] | None = None,
    stdout: TextIO | None = None,
    stderr: TextIO | None = None,
) -> NotebookNode:
    """Run every cell in a fresh kernel and return the executed copy. No file is written.

    `parameters` are plain values: numbers, text, lists, dictionaries, None. The kernel starts in `cwd` with
    `env` added to its environment, and what it prints is also copied live to `stdout` and `stderr`.
    This process keeps its own folder and environment, so several threads may call at once.

    Raises ValueError for an unknown parameter, and NotebookError if the last cell is not completed.
    """
    known = parameter_names(notebook)
    for name in parameters or {}:
        if name not in known:  # papermill would only warn, and run the defaults
            raise ValueError(f"The notebook has no parameter {name!r}. It has: {', '.join(known)}.")
    try:
        executed: NotebookNode = papermill.execute_notebook(
            _without_outputs(notebook),
            None,
            parameters=dict(parameters or {}),
            kernel_name=NATIVE_KERNEL_NAME,
            language="python",
            kernel_manager_class=_own_kernel(env or {}),
            resources={"metadata": {"path": os.fspath(cwd)}},  # papermill's own `cwd` moves the whole process
            progress_bar=False,
            stdout_file=stdout,
            stderr_file=stderr,
            record_timing=False,
            shutdown_kernel="immediate",  # a gentle stop interrupts the idle kernel, which prints an error
        )
    except papermill.PapermillExecutionError as error:
        details = strip_ansi("\n".join(error.traceback))
        raise NotebookError(f"{error.ename}: {error.evalue}", details) from error
    except DeadKernelError as error:
        raise NotebookError("The kernel died. It may have been killed or run out of memory.") from error
    for cell in executed.cells:
        # papermill reports success after sys.exit(0), though it skips the remaining cells.
        if any(output.get("ename") == "SystemExit" for output in cell.get("outputs", [])):
            raise NotebookError(f"The notebook exited early, in this cell:\n{cell.source}")
    for part in (executed, *executed.cells):
        part.metadata.pop("papermill", None)  # times, and a whole copy of the input
    return executed


def _without_outputs(notebook: NotebookNode) -> NotebookNode:
    blank = copy.deepcopy(notebook)
    for cell in blank.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return blank


def _own_kernel(env: Mapping[str, str]) -> type[AsyncKernelManager]:
    class OwnKernel(AsyncKernelManager):
        def __init__(self, **settings: Any) -> None:
            # With no folders to search, "python3" can only mean sys.executable.
            specs = KernelSpecManager(kernel_dirs=[])
            super().__init__(kernel_spec_manager=specs, transport_encryption="auto", **settings)

        def start_kernel(self, **settings: Any) -> Any:
            return super().start_kernel(env={**os.environ, **_INLINE_FIGURES, **env}, **settings)

    return OwnKernel
