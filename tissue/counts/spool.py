"""Reads by cells a matrix that lies on disk by genes, without holding it in memory."""

import tempfile
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from tissue.counts.matrix import spans


class Spool:
    """On first use, each run of genes is sorted by cells into a temporary file."""

    def __init__(self, matrix: Any, by_columns: bool, transposed: bool) -> None:
        self._matrix, self._axis, self._transposed = matrix, int(by_columns), transposed
        self.shape = matrix.shape[::-1] if transposed else matrix.shape

    @property
    def indptr(self) -> np.ndarray:
        return self._sorted[1]

    def __getitem__(self, cells: slice) -> sparse.csr_array:
        if self._axis and self._transposed:  # its columns are the cells already
            return self._matrix[:, cells].T
        return sparse.hstack([part[cells] for part in self._sorted[0]], format="csr")

    @cached_property
    def _sorted(self) -> tuple[list[Any], np.ndarray]:
        if self._axis and self._transposed:
            return [], self._matrix.group["indptr"][:]
        import h5py
        from anndata import io

        file = h5py.File(tempfile.TemporaryFile(), "w")  # noqa: SIM115 (it lives as long as we do)
        starts = np.zeros(self.shape[0] + 1, dtype=np.int64)
        for genes in spans(self._matrix, self._axis):
            stored = sparse.csc_array(
                self._matrix[:, genes] if self._axis else self._matrix[genes].T
            )
            stored.check_format()
            part = stored.tocsr()
            io.write_elem(file, f"{genes.start:012}", part)
            starts += part.indptr
        return [io.sparse_dataset(group) for group in file.values()], starts
