"""The entries of a regulatory matrix that are not zero, without the N × N table."""

import numpy as np
from scipy import sparse

from tissue import checks
from tissue.agrn.edits import ALL_CELLS
from tissue.agrn.regulator import AGRN


def nonzero_entries(agrn: AGRN, number: int) -> sparse.csc_array:
    """A matrix as all cells have it, with the user's edits."""
    if not isinstance(agrn, AGRN):
        raise TypeError(f"a matrix belongs to an AGRN, not to a {type(agrn).__name__}; see ts.AGRN")
    wiring, size = agrn.wiring, len(agrn.variables)
    checks.require_known("matrix", [number], range(len(wiring.coefficients)))
    own = sparse.csc_array(wiring.columns(number))
    counts = np.zeros(size + 1, dtype=own.indptr.dtype)
    counts[wiring.regulators + 1] = np.diff(own.indptr)
    matrix = sparse.csc_array((own.data, own.indices, counts.cumsum()), shape=(size, size))
    edits = agrn._edits.taken((agrn._edits.cell == ALL_CELLS) & (agrn._edits.matrix == number))
    matrix += sparse.csc_array((edits.amount, (edits.row, edits.column)), shape=(size, size))
    matrix.eliminate_zeros()
    return matrix
