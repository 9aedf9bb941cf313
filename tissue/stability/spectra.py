"""Eigenvalues of sparse matrices: all of a small one, and those that matter of a large one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import ArpackNoConvergence, aslinearoperator, eigs, eigsh, gmres, splu
from scipy.sparse.linalg import LinearOperator as Operator

DENSE = 1200  # the most rows for which all eigenvalues are worked out

Pairs = tuple[np.ndarray, np.ndarray]  # eigenvalues, and eigenvectors as columns


def _iterate(method: Callable, matrix: Any, count: int, which: str, tolerance: float) -> Pairs:
    # ARPACK's own start is random, and the same question should get the same answer.
    start = np.random.default_rng(0).normal(size=matrix.shape[0])
    try:
        return method(matrix, count, which=which, v0=start, ncv=24, tol=tolerance, maxiter=300)
    except ArpackNoConvergence:
        raise RuntimeError(
            "too many modes of this tissue grow at nearly the same rate to find the fastest; "
            f"analyse a smaller one. Up to {DENSE:,} cells × genes, all modes are worked out"
        ) from None


def _norm(matrix: sparse.csr_array) -> float:
    return float(abs(matrix).sum(axis=1).max()) or 1.0


def _is_flat(matrix: sparse.csr_array) -> bool:
    """Whether its graph is like a row or a sheet. Factors of any other are far too large."""
    pattern = sparse.csr_array(abs(matrix) + abs(matrix).T)
    places = np.argsort(csgraph.reverse_cuthill_mckee(pattern, symmetric_mode=True))
    rows, columns = pattern.nonzero()
    width = np.abs(places[rows] - places[columns]).max(initial=0)
    return bool(width**2 <= max(3 * pattern.nnz, DENSE**2))


def _inverse(matrix: sparse.csr_array, shift: complex) -> Operator:
    shifted = (matrix - shift * sparse.eye_array(matrix.shape[0])).tocsc()
    return Operator(shifted.shape, splu(shifted).solve, dtype=shifted.dtype)


def solve(matrix: sparse.csr_array, target: np.ndarray) -> np.ndarray:
    """The vector that a matrix takes to `target`, or the best guess. NaN if it is singular."""
    if not _is_flat(matrix):
        return gmres(matrix, target, rtol=1e-8, restart=50, maxiter=10)[0]
    try:
        return _inverse(matrix, 0) @ target
    except RuntimeError:
        return target * np.nan


def rightmost(matrix: sparse.csr_array, *, symmetric: bool = False) -> Pairs:
    """The eigenvalue with the largest real part, among others unless the matrix is large."""
    if matrix.shape[0] <= DENSE:
        return linalg.eig(matrix.toarray())
    # Far from normal, as along a one-way chain, iterations find eigenvalues that are not there.
    # Entries that lie on no cycle are the cause, and no eigenvalue depends on them.
    entries = matrix.tocoo()
    entries.eliminate_zeros()
    parts = csgraph.connected_components(entries, connection="strong")[1]
    entries.data = entries.data * (parts[entries.row] == parts[entries.col])
    matrix, norm = entries.tocsr(), _norm(matrix)
    method, which = (eigsh, "LA") if symmetric else (eigs, "LR")
    # ARPACK's tolerance is relative to the eigenvalue, so that is moved away from 0.
    lifted, flat = matrix + 2 * norm * sparse.eye_array(matrix.shape[0]), _is_flat(matrix)
    values, vectors = _iterate(method, lifted, 1, which, 1e-4 if flat else 1e-5)
    values = values - 2 * norm
    if not flat:
        return values, vectors
    # On a sheet the eigenvalues crowd together, and only an inverse tells them apart quickly.
    error = np.linalg.norm(matrix @ vectors - values * vectors) + 1e-7 * norm
    shift = np.real_if_close(values[0] + error).item()
    values, vectors = _iterate(method, _inverse(matrix, shift), 1, "LM", 1e-5)
    return shift + 1 / values, vectors


class Spectrum:
    """The eigenvalues of a matrix of contacts whose rows have one sum. No parameter changes them.

    Parameters
    ----------
    scales
        If given, ``scales[i] * matrix[i, j] / scales[j]`` is symmetric. A large matrix needs them.

    Attributes
    ----------
    values
        All eigenvalues; or of a large matrix the lowest, the highest, and those looked for so far.
    """

    def __init__(self, matrix: sparse.csr_array, scales: np.ndarray | None) -> None:
        self.complete = matrix.shape[0] <= DENSE
        self._scales = np.ones(matrix.shape[0]) if scales is None else scales
        self._matrix = matrix = sparse.csr_array(self._scales[:, None] * matrix / self._scales)
        self._gaps: list[np.ndarray] = []
        if self.complete:
            self.values, vectors = (linalg.eig if scales is None else linalg.eigh)(matrix.toarray())
        else:
            lowest, vector = rightmost(-matrix, symmetric=True)
            highest = (matrix @ self._scales / self._scales).max()  # that of the uniform mode
            self.values, vectors = np.r_[-lowest, highest], np.column_stack([vector, self._scales])
        self._vectors = list(vectors.T)

    def vector(self, index: int) -> np.ndarray:
        return self._vectors[index] / self._scales

    def span(self) -> np.ndarray:
        """Points from the lowest eigenvalue to the highest, dense where long waves lie."""
        low, high = self.values.real.min(), self.values.real.max()
        return low + (high - low) * np.sin(np.linspace(0, np.pi / 2, 4001)) ** 2

    def look_for_peak(self, growth: Callable[[np.ndarray], np.ndarray]) -> None:
        """Add the eigenvalues on either side of the peaks of `growth`, where those might lead."""
        if self.complete:
            return
        span = self.span()
        rates = growth(span)
        peaks = 1 + np.flatnonzero((rates[1:-1] > rates[:-2]) & (rates[1:-1] >= rates[2:]))
        for peak in peaks[np.argsort(-rates[peaks])]:
            known = any(low <= span[peak] <= high for low, high in self._gaps)
            if not known and rates[peak] > growth(self.values).max() + 1e-9 * np.abs(rates).max():
                vectors = self._around(span[peak] + 1e-10 * np.pi)  # not exactly on an eigenvalue
                values = np.einsum("ij,ij->j", vectors, self._matrix @ vectors)
                self._gaps.append(np.array([min(*values, span[peak]), max(*values, span[peak])]))
                self.values = np.r_[self.values, values]
                self._vectors += list(vectors.T)

    def _around(self, target: float) -> np.ndarray:
        matrix = self._matrix
        if _is_flat(matrix):
            return _iterate(eigsh, _inverse(matrix, target), 2, "BE", 1e-8)[1]
        alone = aslinearoperator(sparse.eye_array(matrix.shape[0]))
        shifted = aslinearoperator(matrix) - target * alone
        folded = _norm(matrix) ** 2 * alone + shifted @ shifted
        return _iterate(eigsh, folded, 1, "SA", 1e-5)[1]
