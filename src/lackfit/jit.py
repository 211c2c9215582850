"""How lackfit uses numba: cached kernels that release the GIL and call each other by address.

Family kernels and LAPACK are reached through plain function pointers. So the kernels that know a model's
structure compile once for all families, and compile times add instead of multiplying.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-adds are allowed; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}


@cache
def _source_stamp(folder: Path) -> str:
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sorted(folder.glob('*.py')))):08x}"


def _compiled(function: Callable[..., Any], decorator: Callable[..., Any]) -> Any:
    # numba's cache watches one file, and kernels take in code from their whole folder.
    function.__qualname__ += "_" + _source_stamp(Path(function.__code__.co_filename).parent)
    try:
        return decorator(cache=True)(function)
    except RuntimeError:  # No folder is writable.
        return decorator(cache=False)(function)


def kernel(function: Function, **changes: Any) -> Function:
    """Compile a loop over arrays, to be called from Python or from other kernels."""
    options: dict[str, Any] = _OPTIONS | {"nogil": True, "no_cfunc_wrapper": True} | changes
    return cast(Function, _compiled(function, lambda cache: numba.njit(cache=cache, **options)))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorize."""
    return kernel(function, fastmath={"contract", "reassoc"})


def subroutine(function: Function) -> Function:
    """Let kernels call a function. It gets no entry from Python, which shortens compilation."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A step of a kernel that is compiled only as its part, since each level of calls compiles all below it again."""
    return cast(Function, numba.njit(inline="always")(function))


def callback(function: Callable[..., None], name: str, signature: Any) -> Any:
    """Compile a closure to a C function. Its own name gives it its own cache file, which no other process races for."""
    function.__qualname__ = name
    return _compiled(function, lambda cache: numba.cfunc(signature, cache=cache, **_OPTIONS))


@intrinsic
def _call_address(typing_context: Any, address: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        passed = []
        for position, kind in enumerate(arguments):
            value = builder.extract_value(values[1], position)
            passed.append(context.make_array(kind)(context, builder, value).data if hasattr(kind, "ndim") else value)
        pointer = ir.FunctionType(ir.VoidType(), [value.type for value in passed]).as_pointer()
        builder.call(builder.inttoptr(values[0], pointer), passed)
        return context.get_dummy_value()

    return types.void(address, arguments), generate


# In a kernel, `call_address(address, (a, b, ...))` calls a C function; an array is passed as its data pointer.
call_address = cast(Callable[[int, tuple[Any, ...]], None], _call_address)
