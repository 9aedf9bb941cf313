"""Picks one of many rates in proportion to its size, and lets single rates change.

A tree is one row: the values of all nodes, and then for each node the sum of its elder siblings.
Node j has the children 8j + 8 to 8j + 15, so eight siblings share a cache line, and 10,000 rates
are five lines deep. The value after the last leaf is the total.
"""

import numpy as np

from tissue.engine.compiling import inline
from tissue.engine.kernel import Row

_at = np.uint64  # unsigned, an index needs no test for Python's negative indexing


def length(n_leaves: int) -> int:
    first, width = 0, 8
    while width < n_leaves:
        first, width = first + width, 8 * width
    return 2 * (first + width + 8)


@inline
def first_leaf(tree: Row) -> int:
    return (len(tree) // 2 - 16) // 8


@inline
def total(tree: Row) -> float:
    return tree[_at(len(tree) // 2 - 8)]


@inline
def _add_up(tree: Row, family: int) -> None:
    """For the siblings from 8·family on."""
    half, running = len(tree) // 2, 0.0
    for k in range(8):
        tree[_at(half + 8 * family + k)] = running
        running += tree[_at(8 * family + k)]
    tree[_at(family - 1 if family else half - 8)] = running


@inline
def build(tree: Row, n_leaves: int) -> None:
    first, last = first_leaf(tree), first_leaf(tree) + n_leaves - 1
    while last >= 0:
        for family in range(first >> 3, (last >> 3) + 1):
            _add_up(tree, family)
        first, last = (first >> 3) - 1, (last >> 3) - 1


@inline
def refresh(tree: Row, leaf: int) -> None:
    node = first_leaf(tree) + leaf
    while node >= 0:
        _add_up(tree, node >> 3)
        node = (node >> 3) - 1


@inline
def pick(tree: Row, share: float) -> tuple[int, float]:
    """The leaf in which a share of the total falls, and how far into it."""
    half, first, node, rest = len(tree) // 2, first_leaf(tree), -1, share * total(tree)
    while node < first:
        eldest = node = 8 * node + 8
        for k in range(1, 8):
            node += rest >= tree[_at(half + eldest + k)]
        rest -= tree[_at(half + node)]
    return node - first, rest
