"""exp, expm1, log, tanh and powers, written without branches or calls so that loops vectorise.

Each is within 4 ulp of the true value, and treats overflow, underflow, infinities and NaN as
NumPy does. Outside compiled code, and for anything but real numbers, each is NumPy's function.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload
from numpy.polynomial import Chebyshev, Polynomial

from tissue.engine.compiling import INLINE, inline

_LOG2_E = 1 / math.log(2)
# ln 2 in two parts. The first has 21 spare bits, so its product with any exponent is exact.
_LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
# Adding this rounds to a whole number, and leaves that number in the lowest bits.
_ROUNDER = 1.5 * 2.0**52
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# (eʳ - 1 - r) / r² for |r| ≤ ln 2 / 2. Cut as a Chebyshev series, it needs two terms fewer.
_EXP_SERIES = tuple(
    Polynomial([1 / math.factorial(n) for n in range(2, 18)])
    .convert([-0.35, 0.35], Chebyshev)
    .truncate(10)
    .convert(kind=Polynomial)
    .coef.tolist()
)
_ATANH_SERIES = tuple(2 / n for n in range(3, 23, 2))


def fma(a: float, b: float, c: float) -> float:
    """a·b + c, rounded once when compiled."""
    return a * b + c


@intrinsic
def _fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    double = types.float64
    return double(double, double, double), lambda _, builder, __, values: builder.fma(*values)


@overload(fma, jit_options=INLINE, strict=False)
def _fma(a: Any, b: Any, c: Any) -> Any:
    return lambda a, b, c: _fused(a, b, c)


@inline
def polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Σ coefficients[n]·xⁿ for an even number of terms, as two chains that run side by side."""
    square = x * x
    even, odd = coefficients[-2], coefficients[-1]
    for n in range(len(coefficients) - 4, -1, -2):
        even = fma(even, square, coefficients[n])
        odd = fma(odd, square, coefficients[n + 1])
    return fma(odd, x, even)


@inline
def _split_exp(x: float, correction: float) -> tuple[int, float]:
    """k and q such that exp(x + correction) = 2ᵏ·(1 + q), for x from -746 to 710."""
    shifted = fma(x, _LOG2_E, _ROUNDER)
    k = shifted - _ROUNDER
    r = fma(k, -_LN2_HIGH, x) + fma(k, -_LN2_LOW, correction)
    whole = np.float64(shifted).view(np.int64) - np.float64(_ROUNDER).view(np.int64)
    return int(whole), fma(r * r, polynomial(r, _EXP_SERIES), r)


@inline
def _clamp(x: float, low: float, high: float) -> float:
    x = high if x > high else x  # this way round, NaN passes
    return low if x < low else x


@inline
def _two_to(k: int) -> float:
    return np.int64((k + 1023) << 52).view(np.float64)


@inline
def _corrected_exp(x: float, correction: float) -> float:
    k, q = _split_exp(_clamp(x, -746.0, 710.0), correction)
    # In two factors, 2ᵏ reaches both the largest numbers and the subnormal ones.
    half = _two_to(k >> 1)
    return fma(q, half, half) * _two_to(k - (k >> 1))


@inline
def _long_log(x: float) -> tuple[float, float]:
    """log x as a rounded value and what the rounding lost."""
    subnormal = x < 2.0**-1022
    bits = np.float64(x * 2.0**54 if subnormal else x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    k = np.float64(np.int32(exponent)) - (54.0 if subnormal else 0.0)
    # x = 2ᵏ·(1 + f), and log(1 + f) = 2·atanh(s).
    f = np.int64(bits - (exponent << 52)).view(np.float64) - 1.0
    s = f / (2.0 + f)
    lost = fma(-s, f, f - 2.0 * s) * (1.0 - s) * fma(s, s, 1.0)
    tail = fma(s * s * s, polynomial(s * s, _ATANH_SERIES), fma(k, _LN2_LOW, lost))
    head = fma(k, _LN2_HIGH, 2.0 * s)
    tail += fma(k, _LN2_HIGH, -head) + 2.0 * s
    value = head + tail
    special = -np.inf if x == 0.0 else (x if x > 0.0 else np.nan)
    return value if (x > 0.0) & (x < np.inf) else special, (head - value) + tail


def _replacing(fallback: Any) -> Callable[[Any], Any]:
    """Use the decorated function for real numbers in compiled code, and `fallback` otherwise."""

    def decorate(ours: Any) -> Any:
        def public(x: Any) -> Any:
            return fallback(x)

        compiled = inline(ours)

        @overload(public, jit_options=INLINE, strict=False)
        def choose(x: Any) -> Any:
            if isinstance(x, types.Float | types.Integer):
                return lambda x: compiled(np.float64(x))
            return lambda x: fallback(x)

        return public

    return decorate


@_replacing(np.exp)
def exp(x: float) -> float:
    return _corrected_exp(x, -0.0)


@_replacing(np.exp)
def decay(x: float) -> float:
    """A quicker exp for x ≤ 0. It stops at 1e-200, so that products stay clear of subnormals."""
    k, q = _split_exp(-460.0 if x < -460.0 else x, -0.0)
    return fma(q, _two_to(k), _two_to(k))


@_replacing(np.expm1)
def expm1(x: float) -> float:
    k, q = _split_exp(_clamp(x, -40.0, 710.0), -0.0)
    half = _two_to(k - 1)
    return x if abs(x) < 1e-300 else 2.0 * fma(q, half, half - 0.5)


@_replacing(np.tanh)
def tanh(x: float) -> float:
    k, q = _split_exp(40.0 if abs(x) > 20.0 else 2.0 * abs(x), -0.0)
    grown = fma(q, _two_to(k), _two_to(k) - 1.0)
    return math.copysign(grown / (grown + 2.0), x)


@_replacing(np.log)
def log(x: float) -> float:
    return _long_log(x)[0]


def power(x: Any, y: Any) -> Any:
    return np.power(x, y)


@inline
def _real_power(x: float, y: float) -> float:
    logarithm, lost = _long_log(abs(x))
    product = y * logarithm
    correction = fma(y, lost, fma(y, logarithm, -product)) if abs(product) < 750.0 else 0.0
    size = 1.0 if (y == 0.0) | (abs(x) == 1.0) & (y == y) else _corrected_exp(product, correction)
    whole = np.rint(y) == y
    odd = whole & (np.rint(0.5 * y) != 0.5 * y)
    undefined = (x < 0.0) & (x > -np.inf) & (not whole)
    signed = math.copysign(size, x) if odd else size
    return 1.0 if x == 1.0 else (np.nan if undefined else signed)


@overload(power, jit_options=INLINE, strict=False)
def _power(x: Any, y: Any) -> Any:
    if isinstance(x, types.Float | types.Integer) and isinstance(y, types.Float):
        return lambda x, y: _real_power(np.float64(x), np.float64(y))
    if isinstance(x, types.Float) and isinstance(y, types.Integer):
        return lambda x, y: _real_power(np.float64(x), np.float64(y))
    return lambda x, y: x**y


VECTORISED: dict[Any, Any] = {
    **dict.fromkeys([np.exp, math.exp], exp),
    **dict.fromkeys([np.expm1, math.expm1], expm1),
    **dict.fromkeys([np.tanh, math.tanh], tanh),
    **dict.fromkeys([np.log, math.log], log),
    **dict.fromkeys([np.power, math.pow, operator.pow, pow], power),
}
