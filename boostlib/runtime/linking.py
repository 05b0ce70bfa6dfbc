"""The last step of compiling: a kernel and all that it calls become one piece of machine code.

Numba would link, optimise and generate machine code at every level of the calls. Here each is done once.
"""

from typing import Any, NamedTuple

from llvmlite import binding
from numba.core import cgutils, codegen, registry


def _generator() -> Any:
    return registry.cpu_target.target_context.codegen()


class Code:
    """LLVM's code for one function, as text, and the code that it calls. It stands in for a library of Numba's."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.texts: list[str] = []
        self.callees: dict[Any, None] = {}  # in the order of the calls, so that the machine code never varies

    def create_ir_module(self, name: str) -> Any:
        return _generator()._create_empty_module(name)

    def add_ir_module(self, module: Any) -> None:
        self.texts.append(cgutils.normalize_ir_text(str(module)))

    def add_linking_library(self, library: Any) -> None:
        self.callees[library] = None


class MachineCode(NamedTuple):
    """An object file, and the names of the functions outside it that it calls."""

    content: bytes
    imports: list[str]


def _reachable(code: Any, found: dict[Any, None]) -> dict[Any, None]:
    found[code] = None
    for callee in getattr(code, "callees", ()):
        if callee not in found:
            _reachable(callee, found)
    return found


def _set_linkage(module: Any, entry: str, linkage: str) -> None:
    for function in module.functions:
        if not function.is_declaration and function.name != entry:
            function.linkage = linkage


def build(code: Code, entry: str) -> MachineCode:
    """Link, optimise and translate `code`. Only the function named `entry` can be called from outside."""
    module = binding.parse_assembly(str(code.create_ir_module(entry)))
    for part in _reachable(code, {}):
        if isinstance(part, Code):
            for text in part.texts:
                module.link_in(binding.parse_assembly(text))
        else:
            module.link_in(part._get_module_for_linking(), preserve=True)
    module.verify()
    # LLVM would merge every internal function with its only caller, and large functions are slow to optimise.
    _set_linkage(module, entry, "linkonce_odr")
    builder = _generator()._pass_builder()
    builder.getModulePassManager().run(module, builder)
    _set_linkage(module, entry, "internal")
    names = [function.name for function in module.functions if function.is_declaration]
    return MachineCode(_generator()._tm.emit_object(module), [n for n in names if not n.startswith("llvm.")])


class Loaded(codegen.JITCodeLibrary):
    """Machine code that is ready to run."""

    def __init__(self, code: MachineCode) -> None:
        super().__init__(_generator(), "kernel")
        if not all(map(binding.address_of_symbol, code.imports)):
            registry.cpu_target.target_context.refresh()  # slow, and only some of Numba's functions need it
        self.enable_object_caching()
        self._set_compiled_object(code.content)
        self._finalize_final_module()

    def get_pointer_to_function(self, name: str) -> int:
        return self._codegen._engine.get_function_address(name)
