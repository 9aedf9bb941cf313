"""Contacts beyond a cell's direct neighbours, as protrusions make them."""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from tissue import checks
from tissue.lattice import Lattice

Rings = tuple[float, ...]  # the weight of cells that are 1, 2, ... contacts away
DIRECT: Rings = (1.0,)
_MAX_REACH = 1000

# Programs are assembled anew after every edit, and this is slow enough to be worth keeping.
_widened: WeakKeyDictionary[Lattice, dict[Rings, Lattice]] = WeakKeyDictionary()


def as_rings(reach: Any) -> Rings:
    """From a number of contacts, or a weight for each number."""
    if isinstance(reach, str) or not isinstance(reach, Iterable):
        if checks.whole_number("reach", reach, least=1) > _MAX_REACH:
            raise ValueError(f"reach counts contacts, and {reach} is more than {_MAX_REACH}")
        return DIRECT * int(reach)
    rings = tuple(checks.number("a weight in reach", weight, least=0) for weight in reach)
    if not any(rings):
        raise ValueError(f"reach needs a weight above 0, such as [1, 0.5], but is {reach!r}")
    return rings


def widened(lattice: Lattice, rings: Rings) -> Lattice:
    """The same cells, each hearing those whose shortest path to it has up to len(rings) contacts.

    A direct neighbour has its contact's weight times ``rings[0]``. Others have their ring's.
    """
    if rings == DIRECT:
        return lattice
    known = _widened.setdefault(lattice, {})
    if rings not in known:
        contacts = _contacts(lattice.adjacency(), rings)
        weights = None if (contacts.data == 1).all() else contacts.data
        tables = contacts.indptr, contacts.indices, weights
        known[rings] = Lattice(lattice.nodes, *tables, directed=lattice.directed)
    return known[rings]


def _contacts(direct: sparse.csr_array, rings: Rings) -> sparse.csr_array:
    ring = steps = direct > 0
    seen = ring + sparse.eye_array(direct.shape[0], dtype=bool, format="csr")
    contacts = rings[0] * direct
    for weight in rings[1:]:
        if not ring.nnz:
            break
        most = min(np.diff(steps.indptr)[ring.indices].sum(), direct.shape[0] ** 2)
        needed = 16 * (2 * seen.nnz + most)
        checks.require_memory(f"a reach of {len(rings)} contacts", needed, "shorten it")
        ring = (ring @ steps) > seen
        seen, contacts = seen + ring, contacts + weight * ring
    contacts.eliminate_zeros()
    contacts.sort_indices()  # sums run in the order of the nodes
    return contacts
