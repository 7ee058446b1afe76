"""The one place that configures Numba."""

import contextlib
import inspect
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from sparseshield import intrinsics, progress
from sparseshield.garbage import collector_paused

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function, **options: bool) -> _Function:
    """Compile on first call, release the GIL, and keep the machine code on disk.

    Never pass `fastmath`: with it, freshly compiled code rounds otherwise than the same code loaded from disk.
    """
    # Numba's cache goes by the kernel's name. It would miss a change to a callee or a constant in another file, and
    # after an upgrade it would unpickle the old version's types before it saw that the kernel's own file had changed.
    function.__qualname__ += f"_{_checksum(function.__module__):08x}"
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    with contextlib.suppress(RuntimeError):  # no writable cache folder: compile in every process
        compiled.enable_caching()
    return cast(_Function, compiled)


def lean_kernel(function: _Function) -> _Function:
    """Compile a kernel that makes no arrays, without counting references to those that it hands to its helpers."""
    return kernel(function, _nrt=False)


def inline(function: _Function) -> _Function:
    """Compile a small function into each kernel that calls it."""
    return cast(_Function, numba.njit(function, forceinline=True, error_model="numpy", no_cfunc_wrapper=True))


def helper(function: _Function) -> _Function:
    """Compile a larger function that kernels can call and Python cannot. That takes a fraction of a kernel's time."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_Function, numba.njit(function, error_model="numpy", **options))


@cache
def _checksum(module_name: str) -> int:
    """Checksum a module's source, and the constants and compiled functions that it takes from others."""
    module = sys.modules[module_name]
    values = list(vars(module).values())
    package = module_name.partition(".")[0]
    for value in vars(module).values():
        if inspect.ismodule(value) and value.__name__.partition(".")[0] == package:
            values += vars(value).values()

    callees = {value.py_func.__module__ for value in values if numba.extending.is_jitted(value)} - {module_name}
    numbers = [value for value in values if isinstance(value, int | float | np.number)]
    parts = [Path(inspect.getfile(source)).read_bytes() for source in (module, intrinsics)]
    parts += [repr([numbers, [_checksum(name) for name in sorted(callees)]]).encode()]
    parts += [value.tobytes() for value in values if isinstance(value, np.ndarray) and value.dtype != object]
    return zlib.crc32(b"".join(parts))


@cache
def _announce_compiling() -> None:
    progress.notice("Compiling for this machine. This takes up to a minute, on first use only.")


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Announces compiling, and pauses the garbage collector meanwhile, which would take an eighth of the time.

    Numba compiles in one thread at a time, and compiles a kernel's helpers within the kernel's own turn.
    """

    def __init__(self) -> None:
        self._pauses: list[contextlib.ExitStack] = []

    def on_start(self, _: Any) -> None:
        _announce_compiling()
        self._pauses.append(contextlib.ExitStack())
        self._pauses[-1].enter_context(collector_paused())

    def on_end(self, _: Any) -> None:
        self._pauses.pop().close()


event.register("numba:compile", _CompileListener())
