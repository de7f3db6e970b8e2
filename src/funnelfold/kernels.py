"""The Numba settings that all kernels share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, cast

import numba
from llvmlite.binding import Linkage
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Every fast-math licence but "no NaN" and "no infinity": NaN marks an absent atom.
_SETTINGS: dict[str, Any] = {
    "fastmath": {"afn", "arcp", "contract", "nsz", "reassoc"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_PART_SETTINGS: dict[str, Any] = _SETTINGS | {"no_cpython_wrapper": True, "_nrt": False}


class _SelfContainedLibrary(JITCodeLibrary):
    """Machine code that calls only its own copies of the routines that it links.

    Numba optimises a routine alone and again in each caller, and under fast-math the copies round
    differently. It links them as weak symbols, so all callers would run whichever copy was loaded first.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self.get_defined_functions():
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal


class _KernelCompiler(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _SelfContainedLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an entry point: callable from Python, cached on disk, running without the GIL."""
    decorate = numba.njit(cache=True, nogil=True, pipeline_class=_KernelCompiler, **_SETTINGS)
    return cast(Function, decorate(function))


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a part of a kernel. Only compiled code can call it, and it cannot allocate arrays.

    Without a Python wrapper it compiles faster, and without reference counting it passes arrays for free.
    """
    return cast(Function, numba.njit(**_PART_SETTINGS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A `routine` that is always merged into its caller, so that loops around it can vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_PART_SETTINGS)(function))


class _Announcer(event.Listener):
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say, self.said = say, False

    def on_start(self, _: event.Event) -> None:
        if not self.said:
            self.said = True
            self.say("Compiling kernels for this machine. That is done once, and can take a minute.")

    def on_end(self, _: event.Event) -> None:
        pass


def announcing_compilation(say: Callable[[str], None]) -> AbstractContextManager[None]:
    """Explain the wait if a kernel turns out not to be in the disk cache."""
    return event.install_listener("numba:compile", _Announcer(say))
