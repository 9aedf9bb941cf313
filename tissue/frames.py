"""Reading a recording in batches that are few for a small tissue and small for a large one."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from tissue.lattice import Lattice
    from tissue.recording import Recording

BATCH_VALUES = 2**19


def batches(recording: Recording, step: int = 1) -> Iterator[slice]:
    """Slices that together cover every `step`-th frame."""
    span = step * max(1, BATCH_VALUES // len(recording.lattice))
    for first in range(0, len(recording), span):
        yield slice(first, min(first + span, len(recording)), step)


def cells_at(lattice: Lattice, nodes: Iterable[Hashable]) -> np.ndarray:
    """The places of the nodes that a user asked for."""
    if isinstance(nodes, str) or not isinstance(nodes, Iterable):
        nodes = [nodes]
    cells = lattice.indices(nodes)
    if len(cells) == 0:
        raise ValueError("nodes is empty; name at least one, or leave it out")
    return cells
