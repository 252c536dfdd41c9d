"""How loops are compiled with Numba, and where the compiled code is kept.

Kernels allocate nothing: callers hand them every buffer. That lets Numba leave out reference counting, whose atomic
updates on shared arrays would otherwise make two threads slower than one.
"""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from platformdirs import user_cache_path

type Records = Any  # a structured array; inside a kernel its fields read as attributes
type Record = Any

wide = cast(Callable[[Any], int], np.int64)  # in a kernel, so that a function is compiled for one type of integer
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


def record(**fields: str) -> np.dtype[np.void]:
    """A record type padded as a C struct, without NumPy's flag for that, which would not survive `np.save`."""
    padded = np.dtype(list(fields.items()), align=True)
    offsets = [field[1] for field in (padded.fields or {}).values()]
    layout = {"names": list(fields), "formats": list(fields.values()), "offsets": offsets, "itemsize": padded.itemsize}
    return cast(np.dtype[np.void], np.dtype(cast(Any, layout)))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a short function into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def vectorised[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `inline`, and its sums may be reordered so that they run several numbers at a time. It must meet no NaN."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, fastmath=True, **_OPTIONS)(function))


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    chosen = numba.config.CACHE_DIR
    root = Path(chosen) if chosen else user_cache_path("arterial")
    numba.config.CACHE_DIR = str(root / code_digest(Path(inspect.getfile(function)).parent))
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = chosen


@cache
def code_digest(package: Path) -> str:
    """A digest of a package's source. Numba alone would miss a change to a function called from another file.

    Kernels of any package may call those of `matching`.
    """
    files = sorted({Path(__file__), *package.glob("*.py"), *Path(__file__).parent.glob("matching/*.py")})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """In a kernel: have the item at a flat position fetched from memory while other work goes on. It cannot fault."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, arguments[1:])
        given = [builder.bitcast(address, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]  # to read, keep, data
        kind = ir.FunctionType(ir.VoidType(), [one.type for one in given])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), given)

    return numba.void(array, numba.int64), emit
