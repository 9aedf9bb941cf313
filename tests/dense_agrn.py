"""The AGRN's equation with a dense matrix, as an independent check."""

import numpy as np


def dense_run(matrices, start, n_steps, decay=0.2, omega=50):
    """Cells × entries after so many steps in place, with a matrix for each cell."""
    p = np.array(start, dtype=float)
    decay = np.broadcast_to(decay, p.shape[1])
    for _ in range(n_steps):
        for row in range(p.shape[1]):
            total = (matrices[:, row] * p).sum(axis=1)
            p[:, row] += 0.1 * ((1 + np.tanh(omega * (total + 0.05))) / 2 - decay[row] * p[:, row])
    return p
