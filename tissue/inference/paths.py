"""Random paths of a bursting network that depend smoothly on its parameters, and their gradient.

In one step, all of a gene's bursts are one jump. It has the mean and the variance of their sum, and
nearly its chance of being zero, and it is continuous in their expected number. mRNA is in units of
a fully active gene's mean. Arrays are (step ×) gene × path.
"""

import numpy as np

from tissue.engine.compiling import cached, inline
from tissue.inference.single import FAST, F, exp, log

# The coefficients of a gap between two times, for each gene: the share of mRNA that a step keeps,
# what a mean burst adds, the most bursts that are expected, the share of the way that protein goes
# in half a step, the least activity, and the logit without any protein.
KEPT, ADDED, BURSTS, HALF, LEAST, BIAS, N_COEFFICIENTS = range(7)
# What is stored of each step. MIDWAY is protein, and SLOPE is the jump's by its expected number.
MRNA, PROTEIN, MIDWAY, ACTIVE, SLOPE, N_STORED = range(6)


@cached(fastmath=FAST)
def forward(
    tape: np.ndarray,
    gaps: np.ndarray,  # that each step is in
    coefficients: np.ndarray,
    incoming: np.ndarray,  # weights, as target × source
    draws: np.ndarray,  # standard exponential numbers
    offsets: np.ndarray,  # into those, for each step
) -> None:
    _, _, n_genes, n_paths = tape.shape
    logits = np.empty((n_genes, n_paths), F)
    for step in range(len(gaps)):
        c, now, then = coefficients[gaps[step]], tape[step], tape[step + 1]
        for g in range(n_genes):
            m, p, midway, half = now[MRNA, g], now[PROTEIN, g], now[MIDWAY, g], c[HALF, g]
            for i in range(n_paths):
                midway[i] = p[i] + (m[i] - p[i]) * half
        np.dot(incoming, now[MIDWAY], logits)
        for g in range(n_genes):
            active, slope, z, bias = now[ACTIVE, g], now[SLOPE, g], logits[g], c[BIAS, g]
            for i in range(n_paths):
                active[i] = F(1) / (F(1) + exp(-bias - z[i]))
            lowest, most = c[BURSTS, g] * c[LEAST, g] + F(1e-7), c[BURSTS, g]
            draw = draws[offsets[step] + g * n_paths :]
            for i in range(n_paths):
                z[i], slope[i] = _jump(lowest + (most - lowest) * active[i], draw[i])
            m, p, new_m, new_p = now[MRNA, g], now[PROTEIN, g], then[MRNA, g], then[PROTEIN, g]
            kept, added, way = c[KEPT, g], c[ADDED, g], c[HALF, g] * (F(2) - c[HALF, g])
            for i in range(n_paths):
                new_m[i] = kept * m[i] + added * z[i]
            for i in range(n_paths):
                new_p[i] = p[i] + way * (F(0.5) * (m[i] + new_m[i]) - p[i])


@inline
def _jump(n: F, draw: F) -> tuple[F, F]:
    """The sum of bursts of mean size 1, of which `n` are expected, and its derivative by `n`."""
    none = exp(-n)
    some = F(1) - none if n > F(0.05) else n * (F(1) - n * (F(0.5) - n * F(1 / 6)))
    excess, per_some = draw + log(some), F(1) / some
    size = excess * per_some if excess > F(0) else F(0)
    growth = n * none * per_some * (per_some - size) if excess > F(0) else F(0)
    # One exponential for many bursts would vary too much, so it is shrunk toward its mean.
    ratio = F(1) / (n * (F(1) + none))
    spread = np.sqrt(F(2) * some * ratio)
    narrowing = F(2) * ratio * ratio * n * n * none / spread - F(0.5) * spread
    rest = F(1) - spread if spread < F(1) else F(0)
    return n * (spread * size + rest), spread * (size + growth) + rest + narrowing * (size - F(1))


@cached(fastmath=FAST)
def backward(
    tape: np.ndarray,
    gaps: np.ndarray,
    coefficients: np.ndarray,
    incoming: np.ndarray,
    pulls: np.ndarray,  # the loss's gradient by mRNA at the end of each gap
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The loss's gradient by the coefficients, the weights, and the first mRNA and protein."""
    _, _, n_genes, n_paths = tape.shape
    # Each other way to make an array would be compiled too.
    by_c, by_weights = np.zeros(coefficients.shape, F), np.zeros(incoming.shape, F)
    part = np.zeros(incoming.shape, F)
    by_m, by_p = np.zeros((n_genes, n_paths), F), np.zeros((n_genes, n_paths), F)
    by_z, by_midway = np.zeros(by_m.shape, F), np.zeros(by_m.shape, F)
    for step in range(len(gaps) - 1, -1, -1):
        gap, now, then = gaps[step], tape[step], tape[step + 1]
        c, out, is_end = coefficients[gap], by_c[gap], step + 1 == len(gaps) or gaps[step + 1] > gap
        for g in range(n_genes):
            m, p, new_m, dm, dp, dz = (
                now[MRNA, g],
                now[PROTEIN, g],
                then[MRNA, g],
                by_m[g],
                by_p[g],
                by_z[g],
            )
            active, slope, pull = now[ACTIVE, g], now[SLOPE, g], pulls[gap, g]
            kept, added, most, least = c[KEPT, g], c[ADDED, g], c[BURSTS, g], c[LEAST, g]
            way, span = c[HALF, g] * (F(2) - c[HALF, g]), most * (F(1) - least)
            for i in range(n_paths if is_end else 0):
                dm[i] += pull[i]
            by_way = by_old = by_new = by_n = by_active = by_bias = F(0)
            for i in range(n_paths):
                later = dm[i] + F(0.5) * way * dp[i]
                by_way += dp[i] * (F(0.5) * (m[i] + new_m[i]) - p[i])
                by_old += later * m[i]
                by_new += later * (new_m[i] - kept * m[i])
                dz[i] = later * added * slope[i]
                dm[i] = kept * later + F(0.5) * way * dp[i]
            for i in range(n_paths):
                by_n += dz[i]
                by_active += dz[i] * active[i]
                dz[i] *= span * active[i] * (F(1) - active[i])
                by_bias += dz[i]
                dp[i] *= F(1) - way
            out[KEPT, g] += by_old
            out[ADDED, g] += by_new / added
            out[BURSTS, g] += least * by_n + (F(1) - least) * by_active
            out[HALF, g] += by_way * F(2) * (F(1) - c[HALF, g])
            out[LEAST, g] += most * (by_n - by_active)
            out[BIAS, g] += by_bias
        np.dot(incoming.T, by_z, by_midway)
        np.dot(by_z, now[MIDWAY].T, part)
        for g in range(n_genes):
            m, p, dm, dp, dh = now[MRNA, g], now[PROTEIN, g], by_m[g], by_p[g], by_midway[g]
            half, by_half = c[HALF, g], F(0)
            for i in range(n_paths):
                by_half += dh[i] * (m[i] - p[i])
                dm[i] += half * dh[i]
                dp[i] += (F(1) - half) * dh[i]
            out[HALF, g] += by_half
            for source in range(n_genes):
                by_weights[g, source] += part[g, source]
    return by_c, by_weights, by_m, by_p
