"""exp and log in single precision, good to about 1e-6. Twice as many of them fit in a vector."""

import numpy as np

from tissue.engine.compiling import inline

F = np.float32
FAST = {"contract", "reassoc", "nsz", "arcp"}  # sums may be reordered, alike in every run


@inline
def exp(x: F) -> F:
    x = F(-40) if x < F(-40) else (F(40) if x > F(40) else x)
    k = np.rint(x * F(1.442695))
    r = x - k * F(0.6931472)
    series = F(0.5) + r * (F(1 / 6) + r * (F(1 / 24) + r * (F(1 / 120) + r * F(1 / 720))))
    return (F(1) + r * (F(1) + r * series)) * np.int32((np.int32(k) + 127) << 23).view(F)


@inline
def log(x: F) -> F:
    """For normal, positive x."""
    bits = F(x).view(np.int32)
    k = np.int32(bits - 0x3F3504F3) >> 23  # leaves a mantissa from √½ to √2
    mantissa = np.int32(bits - (k << 23)).view(F)
    s = (mantissa - F(1)) / (mantissa + F(1))
    t = s * s
    return F(np.int32(k)) * F(0.6931472) + s * (F(2) + t * (F(2 / 3) + t * (F(0.4) + t * F(2 / 7))))
