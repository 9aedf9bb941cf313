"""The numba options that all compiled code shares, and a disk cache that cannot go stale."""

import hashlib
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

INTERPRETED = bool(numba.config.DISABLE_JIT)  # type: ignore[attr-defined]

# No fastmath: a cell gets the same bits in a vector lane as in a loop's scalar remainder.
INLINE: dict[str, Any] = {"forceinline": True, "error_model": "numpy"}

# Without numba's runtime a function cannot allocate, and counts no references. The counting is
# atomic, so threads would contend over it, and it keeps loops from vectorising.
inline: Callable[[Any], Any] = register_jitable(_nrt=False, **INLINE)


@cache
def _package_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def stamped(function: Any, name: str, **names: Any) -> Any:
    """A copy of a function that sees further global names, and that is safe to cache.

    numba files its cache under a function's name, and notices edits to that function's own file
    only. With a digest of the whole package in the name, any edit makes it compile afresh.
    """
    namespace = {**function.__globals__, **names} if names else function.__globals__
    copy = FunctionType(function.__code__, namespace, function.__name__)
    copy.__qualname__ = f"{name}_{_package_digest()}"
    return copy


def can_cache(function: Any) -> bool:
    """Whether numba has a folder to keep this function in. Without one it would refuse to run."""
    try:
        numba.njit(cache=True)(function)
    except RuntimeError:
        _warn_of_no_cache()
        return False
    return True


@cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "neither the install folder nor the home folder can be written to, so every run compiles "
        "anew; set NUMBA_CACHE_DIR to a folder of your own to keep the compiled code",
        stacklevel=2,
    )


def cached(**options: Any) -> Callable[[Any], Any]:
    """Compile a function of this package on first use, and keep the result on disk."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    return lambda function: numba.njit(cache=can_cache(function), **options)(
        stamped(function, function.__name__)
    )


def _set_size(record: Any, size: int) -> None:
    record["size"] = size


class _Record(np.record):  # type: ignore[misc]
    """NumPy's own attribute `size` would hide a field of that name."""

    size: Any = property(lambda record: record["size"], _set_size)


def records(count: int, dtype: np.dtype) -> np.ndarray:
    """Zeroed records whose fields are attributes, in compiled code and under NUMBA_DISABLE_JIT."""
    array = np.zeros(count, dtype)
    return array.view((_Record, dtype)) if INTERPRETED else array
