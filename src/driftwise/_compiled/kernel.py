"""The decorators that all compiled code uses."""

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from driftwise._base.errors import InputError
from driftwise._compiled.cache import KernelCache

if numba.config.DISABLE_JIT:
    raise InputError(
        "NUMBA_DISABLE_JIT is set, but driftwise runs only as compiled code. Unset it for this "
        "process"
    )

Function = TypeVar("Function", bound=Callable[..., Any])

# No runtime: a kernel cannot allocate, and pays for no reference counts.
# No reordering of sums: results must not depend on how a loop happens to be vectorised.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract"}}


def kernel(function: Function) -> Function:
    """Compile a function on first use. It releases the interpreter lock while it runs."""
    return _dispatcher(function, nogil=True)


def inlined(function: Function) -> Function:
    """Compile a small helper that is merged into the kernels that call it."""
    return _dispatcher(function, forceinline=True)


def callback(function: Callable[..., None], *argument_types: Any) -> Any:
    """Compile a function to a C function pointer. What it raises goes to `sys.unraisablehook`."""
    compiled = CFunc(function, (argument_types, numba.void), {}, _OPTIONS)
    compiled._cache = KernelCache(function)
    with compiled._cache.compiling():
        compiled.compile()
    return compiled


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    """Code that is optimised and turned into machine code only within each kernel that calls it."""

    @property
    def codegen(self) -> Any:
        # Numba would write to the code's variable for Python objects. A kernel has no use for it.
        codegen = copy.copy(self._codegen)
        codegen.set_env = lambda *_: None
        return codegen

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _CalleeCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "callee"), *rest)


class _Callee(CPUDispatcher):  # type: ignore[misc]
    """A function as other kernels call it. Its code is cached within theirs."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        # Numba would compile it once more for each constant that it is given.
        return super().get_call_template(tuple(map(numba.types.unliteral, arguments)), keywords)


class _Entry(CPUDispatcher):  # type: ignore[misc]
    """A function as Python calls it. Few are, and the wrapper for that is slow to compile."""

    @functools.cached_property
    def callee(self) -> _Callee:
        """Only a compiler asks for it."""
        settings = self.targetoptions | {"no_cpython_wrapper": True}
        return _Callee(self.py_func, targetoptions=settings, pipeline_class=_CalleeCompiler)

    def compile(self, signature: Any) -> Any:
        with self._cache.compiling():
            return super().compile(signature)

    @property
    def _numba_type_(self) -> Any:
        return self.callee._numba_type_


def _dispatcher(function: Function, **options: bool) -> Function:
    settings = _OPTIONS | options | {"nopython": True, "no_cfunc_wrapper": True}
    compiled = _Entry(function, targetoptions=settings)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)
