"""Edges as runs of consecutive genes: long ones vectorise, and sparse networks have short ones."""

import numpy as np
from scipy import sparse

_DENSE = 0.2  # a row with this share of edges is quicker as one run, with zeros in its gaps


def runs_of(weights: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The runs of all rows, where each row's runs start, and their weights."""
    weights = weights.sorted_indices()
    degrees = np.diff(weights.indptr)
    rows, columns = np.repeat(np.arange(len(degrees)), degrees), weights.indices
    dense = degrees >= max(_DENSE * weights.shape[1], 6)
    begins = (np.diff(rows, prepend=-1) != 0) | ((np.diff(columns, prepend=-1) != 1) & ~dense[rows])
    run, heads = np.cumsum(begins) - 1, np.flatnonzero(begins)
    lengths = columns[np.append(heads, len(rows))[1:] - 1] - columns[heads] + 1
    offsets = np.cumsum(lengths) - lengths
    filled = np.zeros(lengths.sum())
    filled[offsets[run] + columns - columns[heads][run]] = weights.data
    starts = np.searchsorted(rows[heads], np.arange(len(degrees) + 1))
    return np.column_stack([rows[heads], columns[heads], lengths, offsets]), starts, filled
