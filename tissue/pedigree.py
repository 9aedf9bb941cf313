"""Who descends from whom. A division ends its cell, and begins two with new ids."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    import networkx as nx

ENDS = ("alive", "divided", "died")
ALIVE, DIVIDED, DIED = range(3)
_ENTRY = np.dtype([("mother", "i4"), ("born", "f8"), ("ended", "f8"), ("end", "i1")])


class Pedigree:
    """Every cell that there has been, by id. It takes no memory until one comes or goes."""

    def __init__(self, n_founders: int) -> None:
        self._count, self._entries = n_founders, np.empty(0, _ENTRY)

    def _room(self, count: int) -> np.ndarray:
        if count > len(self._entries):
            more = np.zeros(2 * count - len(self._entries), _ENTRY)
            more["mother"], more["ended"] = -1, np.nan
            self._entries = np.concatenate([self._entries, more])
        return self._entries[:count]

    def begin(self, mothers: np.ndarray, time: float) -> np.ndarray:
        """New ids. A mother of -1 stands for none."""
        ids = np.arange(self._count, self._count + len(mothers), dtype=np.int32)
        self._count += len(mothers)
        new = self._room(self._count)[self._count - len(mothers) :]
        new["mother"], new["born"] = mothers, time
        return ids

    def end(self, ids: np.ndarray, time: float, how: int) -> None:
        entries = self._room(self._count)
        entries["ended"][ids], entries["end"][ids] = time, how

    def obituary(self, cell: int) -> str:
        entry = self._entries[cell]
        return f"the cell with id {cell} {ENDS[entry['end']]} at t = {entry['ended']:g}"

    def columns(self) -> dict[str, np.ndarray]:
        entries = self._room(self._count)
        return {name: entries[name].copy() for name in _ENTRY.names or ()}


def as_table(columns: dict[str, np.ndarray]) -> pd.DataFrame:
    table = pd.DataFrame(columns).rename_axis("id")
    return table.assign(end=pd.Categorical.from_codes(table["end"], list(ENDS)))


def as_graph(columns: dict[str, np.ndarray], time: float) -> nx.DiGraph:
    """Edges lead from mothers to daughters. For a living cell, ``ended`` is `time`."""
    import networkx as nx

    table, graph = as_table(columns), nx.DiGraph()
    graph.add_nodes_from(
        table.drop(columns="mother").fillna({"ended": time}).to_dict("index").items()
    )
    graph.add_edges_from((x, cell) for cell, x in enumerate(table["mother"].tolist()) if x >= 0)
    return graph


def to_newick(lineage: nx.DiGraph) -> str:
    """A lineage, or a part of one, in Newick's format: ids as names, and lifetimes as lengths.

    Several founders hang from one root without a name.

    >>> import tissue as ts
    >>> one = ts.Tissue(ts.lattice.free_sheet(1), ts.library.collier, signals={"neighbor_delta": 0})
    >>> one.events.at(2, lambda tissue: tissue.select().divide())
    >>> _ = one.run(5)
    >>> to_newick(one.lineage)
    '(1:3,2:3)0:2;'
    """
    roots = [cell for cell, degree in lineage.in_degree if not degree]
    pieces: list[str] = []
    stack: list[int | str] = [";", *(_enclosed(roots) if len(roots) > 1 else roots)]
    while stack:  # not recursion, since a line of stem cells is thousands deep
        if isinstance(top := stack.pop(), str):
            pieces.append(top)
        else:
            life = lineage.nodes[top]["ended"] - lineage.nodes[top]["born"]
            stack += [f"{top}:{life:.12g}", *_enclosed(list(lineage[top]))]
    return "".join(pieces)


def _enclosed(cells: list[int]) -> list[int | str]:
    """In brackets and with commas, backward, for a stack."""
    items: list[int | str] = [x for cell in reversed(cells) for x in (cell, ",")]
    return [")", *items[:-1], "("] if cells else []
