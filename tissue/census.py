"""The frames of a tissue whose cells come and go: a row for each living cell in each frame."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tissue import checks
from tissue.lattice import FREE, Lattice

if TYPE_CHECKING:
    from tissue.recording import Recording

ABSENT = -1  # as an id, or as the code of a fate or a regulator


@dataclass(frozen=True, eq=False)
class Census:
    """
    Attributes
    ----------
    counts
        The living cells in each frame.
    rows
        Arrays over rows, in memory or on disk: ``id``, ``fate``, ``regulator`` (a place in the
        metadata's list), ``levels``, and either ``site`` or, on a free sheet, ``position``.
    lineage
        The columns of a `Pedigree`.
    sites
        The lattice at the start.
    """

    counts: np.ndarray
    rows: dict[str, Any]
    lineage: dict[str, np.ndarray]
    sites: Lattice

    @cached_property
    def starts(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(self.counts)]).astype(int)

    def of_frame(self, name: str, frame: int) -> np.ndarray:
        return self.rows[name][self.starts[frame] : self.starts[frame + 1]]

    def fields(self, times: np.ndarray) -> dict[str, Any]:
        """Those of a `Recording`. A free sheet has a node for each cell that lived in the run."""
        lattice, ids = self.sites, np.full(len(self.sites), ABSENT)
        if len(times) and not self.sites.is_free:
            ids[self.of_frame("site", len(times) - 1)] = self.of_frame("id", len(times) - 1)
        elif self.sites.is_free:
            first, last = times[[0, -1]] if len(times) else (np.inf, np.inf)
            gone = self.lineage["ended"] <= first
            ids = np.flatnonzero((self.lineage["born"] <= last) & (~gone | gone.all()))
            none = np.zeros(len(ids) + 1, dtype=np.int32)
            lattice = Lattice(ids.tolist(), none, none[:0], name=FREE)
        return {
            "census": self,
            "lattice": lattice,
            "ids": ids,
            "values": ByNode(self, "levels", ids, np.nan),
            "fate_codes": ByNode(self, "fate", ids, ABSENT),
        }


class ByNode:
    """One array of a census as time × node (× variable), made as it is asked for."""

    def __init__(self, census: Census, name: str, nodes: np.ndarray, absent: float) -> None:
        self._census, self._array, self._nodes, self._absent = census, name, nodes, absent
        rows = census.rows[name]
        self.shape, self.dtype = (len(census.counts), len(nodes), *rows.shape[1:]), rows.dtype
        self.ndim = len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        key = () if key is ... else key if isinstance(key, tuple) else (key,)
        frames, nodes, *variables = (*key, slice(None), slice(None), slice(None))[: self.ndim]
        chosen = np.arange(len(self))[frames]
        listed, inner = np.ravel(chosen), np.empty(self.shape[2:])[*variables].shape
        shape = (len(listed), self.shape[1], *inner)
        checks.require_memory(f"an array of shape {shape}", 8.0 * np.prod(shape), "ask for less")
        spread, census = np.full(shape, self._absent, self.dtype), self._census
        # Frames that follow each other are read together.
        for run in np.split(np.arange(len(listed)), np.flatnonzero(np.diff(listed) != 1) + 1):
            if len(run):
                rows = slice(census.starts[listed[run[0]]], census.starts[listed[run[-1]] + 1])
                where = np.repeat(run, census.counts[listed[run]]), self._places(rows)
                spread[where] = census.rows[self._array][rows][:, *variables]
        spread = spread[:, nodes]
        return spread if np.ndim(chosen) else spread[0]

    def _places(self, rows: slice) -> np.ndarray:
        if self._census.sites.is_free:
            return np.searchsorted(self._nodes, self._census.rows["id"][rows])
        return self._census.rows["site"][rows]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def single_frame(recording: Recording, census: Census, frame: int) -> Recording:
    """The living cells of one frame, as an ordinary recording."""
    ids, models = census.of_frame("id", frame), census.of_frame("regulator", frame)
    if census.sites.is_free:
        from tissue.sheet import lattice_of

        lattice = lattice_of(census.of_frame("position", frame), ids)
    else:
        lattice = census.sites.among(census.of_frame("site", frame))
    members = [np.flatnonzero(models == k) for k in range(len(recording.metadata["regulators"]))]
    regulators = [
        each | {"cells": cells, "parameters": _shared(each["parameters"])}
        for each, cells in zip(recording.metadata["regulators"], members, strict=True)
    ]
    with_bases = (each["cells"] for each in regulators if each["has_basis"])
    return replace(
        recording,
        times=recording.times[frame : frame + 1],
        values=census.of_frame("levels", frame)[None],
        fate_codes=census.of_frame("fate", frame)[None],
        lattice=lattice,
        ids=ids,
        transcriptomes=tuple(
            replace(part, cells=cells)
            for part, cells in zip(recording.transcriptomes, with_bases, strict=True)
        ),
        metadata=recording.metadata | {"regulators": regulators},
        census=None,
    )


def _shared(parameters: dict[str, Any]) -> dict[str, Any]:
    """Values per cell are those of the cells at the start, and so would mislead."""
    return {name: "per cell" if np.ndim(x) else x for name, x in parameters.items()}
