"""How far paths are from the cells, in the means and covariances of saturated counts."""

import numpy as np

from tissue.engine.compiling import cached
from tissue.inference.course import Course
from tissue.inference.single import FAST, F, exp

_SHARES = np.array([0.3, 0.05, 1.5])  # of a gene's scale; the first is also that of covariances
_LEAST_VARIANCE = 0.005
_MOST_CELLS = 400  # past this, the error of the model and of the paths outweighs that of the data


class Mismatch:
    """Half a χ². Arrays are (share ×) time × gene (× gene)."""

    def __init__(self, course: Course) -> None:
        levels = [course.saturated(share) for share in _SHARES]
        self.means = np.array([[x.mean(axis=0) for x in each] for each in levels])
        variances = np.array([[x.var(axis=0) for x in each] for each in levels]) + _LEAST_VARIANCE
        sizes = np.minimum(course.sizes, _MOST_CELLS).astype(F)[:, None]
        self.weights = sizes / (4 * variances)
        # A cell with mRNA M has an expected level of 1 - exp(-slope · M).
        self.slopes = -np.expm1(-1 / (_SHARES[:, None] * course.scales))

        centred = (x - mean for x, mean in zip(levels[0][1:], self.means[0, 1:], strict=True))
        self._covariances = np.array([x.T @ x / (len(x) - 1) for x in centred])
        self._pair_weights = self.weights[0, 1:, :, None] / variances[0, 1:, None, :]
        self._pair_weights *= 1 - np.eye(len(course.genes), dtype=F)
        # Cells that were sequenced more deeply have more of every gene, by so much.
        scaled = (x / (_SHARES[0] * course.scales) for x in course.samples[1:])
        self._by_depth = np.array([(u * np.exp(-u)).mean(axis=0) for u in scaled], dtype=F)
        squares = self._by_depth**2
        self._depth_norm = np.einsum("tij,ti,tj", self._pair_weights, squares, squares) + 1e-9
        self._depth_variance = 0.0
        self.of_means = 0.0  # their part of the mismatch, over the last ten calls or so

    def pulls(self, mrna: np.ndarray, units: np.ndarray) -> np.ndarray:
        """The gradient by `mrna`, which is each later time × gene × path, in `units`."""
        pulls, unexplained, of_means = _pulls(
            mrna,
            (self.slopes * units).astype(F),
            self.means,
            self.weights,
            self._covariances,
            self._pair_weights,
            self._by_depth,
            F(self._depth_variance),
        )
        self._depth_variance += 0.3 * (
            max(unexplained / self._depth_norm, 0) - self._depth_variance
        )
        self.of_means += 0.1 * (of_means - self.of_means)
        return pulls


@cached(fastmath=FAST)
def _pulls(
    mrna: np.ndarray,
    slopes: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    covariances: np.ndarray,
    pair_weights: np.ndarray,
    by_depth: np.ndarray,
    depth_variance: F,
) -> tuple[np.ndarray, float, float]:
    """Each half of the paths is pulled by the other's residual, so their noise adds no bias."""
    n_times, n_genes, n_paths = mrna.shape
    n, unexplained, of_means = n_paths // 2, 0.0, 0.0
    pulls, below = np.zeros(mrna.shape, F), np.empty((len(slopes), 2, n_genes, n), F)
    centred, pushes = np.empty((2, n_genes, n), F), np.empty((2, n_genes, n), F)
    residuals, errors = np.empty((2, n_genes, n_genes), F), np.empty((len(slopes), 2, n_genes), F)
    for t in range(n_times):
        for share, half, g in np.ndindex(errors.shape):
            m, out, slope, total = (
                mrna[t, g, half * n :],
                below[share, half, g],
                slopes[share, g],
                F(0),
            )
            for i in range(n):
                out[i] = exp(-slope * m[i])
                total += out[i]
            errors[share, half, g] = 1 - total / n - means[share, t + 1, g]
            for i in range(0 if share else n):
                centred[half, g, i] = out[i] - total / F(n)
        for half in range(2):
            np.dot(centred[half], centred[half].T, residuals[half])
            for g in range(n_genes):
                row, along = residuals[half, g], F(0)
                for k in range(n_genes):
                    excess = row[k] / F(n - 1) - covariances[t, g, k]
                    shared = by_depth[t, g] * by_depth[t, k]
                    along += pair_weights[t, g, k] * excess * shared
                    row[k] = (
                        pair_weights[t, g, k] * (excess + depth_variance * shared) * F(2 / (n - 1))
                    )
                unexplained -= float(along) / 2
        for half in range(2):
            np.dot(residuals[1 - half], centred[half], pushes[half])
        for share, half, g in np.ndindex(errors.shape):
            out, level, push = pulls[t, g, half * n :], below[share, half, g], pushes[half, g]
            even = F(weights[share, t + 1, g] * errors[share, 1 - half, g] / n)
            of_means += float(even * errors[share, half, g]) * n / 2
            slope, paired = slopes[share, g], F(share == 0)
            for i in range(n):
                out[i] += slope * level[i] * (even - paired * push[i])
    return pulls, unexplained, of_means
