"""Some frames and cells of a recording, as a row for each living cell in each frame."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tissue import frames
from tissue.render import packing, solids, tracing
from tissue.render.geometry import Shapes
from tissue.render.scene import Scene

if TYPE_CHECKING:
    from tissue.lattice import Lattice
    from tissue.recording import Recording

# Places are rounded to these shares of a cell's width. Those that move are stored in every frame.
STILL_GRAIN, MOVING_GRAIN = 1 / 1024, 1 / 32


def kept_frames(count: int, stride: int) -> np.ndarray:
    """Every `stride`-th frame, and the last."""
    return np.union1d(np.arange(0, count, stride), [count - 1])


class Excerpt:
    """At most `n_cells` cells in each of `kept_frames`.

    They are a patch in the middle, since a sample would tear up patterns and neighbourhoods.

    Attributes
    ----------
    places
        Where the excerpt's nodes are in the recording's lattice.
    nodes, starts
        Each row's node, and each frame's first row.
    """

    def __init__(self, recording: Recording, view: solids.View, stride: int, n_cells: int) -> None:
        self._recording, self._view, self._stride = recording, view, stride
        self.frames = kept_frames(len(recording), stride)
        self._shapes = Scene(recording, view, self.frames).shapes
        census = recording.census
        self._moves = bool(census and census.sites.is_free)
        # For each frame: the places of its cells, and which of the census's rows they are.
        self._living: list[np.ndarray] = []
        self._rows: list[np.ndarray] = []
        if census and self._moves:
            for frame in self.frames:
                self._rows.append(_middle(census.of_frame("position", frame), n_cells))
                ids = census.of_frame("id", frame)[self._rows[-1]]
                self._living.append(np.searchsorted(recording.ids, ids))
            self.places = np.unique(np.concatenate(self._living))
        elif census:
            self.places = _middle(self._points(), n_cells)
            for frame in self.frames:
                sites = census.of_frame("site", frame)
                self._rows.append(np.flatnonzero(np.isin(sites, self.places)))
                self._living.append(sites[self._rows[-1]])
        else:
            self.places = _middle(self._points(), n_cells)
            self._living = [self.places] * len(self.frames)
        self._node_at = np.full(len(recording.lattice), -1, dtype=np.int32)
        self._node_at[self.places] = np.arange(len(self.places))
        self.nodes = np.concatenate([self._node_at[each] for each in self._living])
        self.starts = np.cumsum([0, *map(len, self._living)])

    def read(self, source: Callable[[slice], np.ndarray]) -> np.ndarray:
        """A value for each row, from a function that gives time × node for a slice of frames."""
        batches = list(frames.batches(self._recording, self._stride))
        if self.frames[-1] % self._stride:
            batches.append(slice(-1, None))
        each_frame = (values for batch in batches for values in source(batch))
        return np.concatenate([x[cells] for x, cells in zip(each_frame, self._living, strict=True)])

    def over_time(self, numbers: np.ndarray, bits: int = 30) -> packing.Packed:
        return packing.over_time(numbers, self.nodes, self.starts, bits)

    def _of_census(self, name: str) -> np.ndarray:
        census = self._recording.census
        assert census is not None
        pairs = zip(self.frames, self._rows, strict=True)
        return np.concatenate([census.of_frame(name, frame)[rows] for frame, rows in pairs])

    def cells(self) -> dict[str, Any]:
        """Who each row is, and whom it hears. `mother` is an id plus 1, or 0 for none."""
        recording, census = self._recording, self._recording.census
        ids = self._of_census("id") if census else recording.ids[self.places][self.nodes]
        labels = None if self._moves else [str(recording.lattice.nodes[x]) for x in self.places]
        return {
            "times": recording.times[self.frames].tolist(),
            "starts": self.starts.tolist(),
            "nNodes": len(self.places),
            "labels": labels,
            "turnover": census is not None,
            "node": packing.running(self.nodes),
            "id": self.over_time(ids),
            "mother": self.over_time(census.lineage["mother"][ids] + 1) if census else None,
            "fate": self.over_time(self.read(recording.fate_codes.__getitem__)),
            "contacts": self._contacts(),
        }

    def bases(self) -> packing.Packed:
        """For each row, 1 plus the place of its basis among the transcriptomes, or 0 for none."""
        recording, numbers = self._recording, np.zeros(len(self.nodes), dtype=np.int32)
        regulators = self._of_census("regulator") if recording.census else None
        for number, part in enumerate(recording.transcriptomes, 1):
            if regulators is None:
                numbers[np.isin(self.places, part.cells)[self.nodes]] = number
            else:
                numbers[regulators == recording._owner(part)] = number
        return self.over_time(numbers)

    def _lattices(self) -> Iterator[tuple[Lattice, np.ndarray]]:
        """Each frame's lattice, or one for all, with the excerpt's node for each cell or -1."""
        if not self._moves:
            yield self._recording.lattice, self._node_at
            return
        for frame, rows, living in zip(self.frames, self._rows, self._living, strict=True):
            lattice = self._recording.at(self._recording.times[frame]).lattice
            nodes = np.full(len(lattice), -1)
            nodes[rows] = self._node_at[living]
            yield lattice, nodes

    def _contacts(self) -> dict[str, Any]:
        """The contacts that are made or broken in each frame. A mutual one is listed once."""
        directed, count = self._recording.lattice.directed, max(1, len(self.places))
        before, changes = np.empty(0, dtype=np.int64), []
        for lattice, nodes in self._lattices():
            listeners, sources = (nodes[x] for x in lattice.contacts_of(np.flatnonzero(nodes >= 0)))
            wanted = sources >= (0 if directed else listeners)
            now = listeners[wanted].astype(np.int64) * count + sources[wanted]
            changes.append(np.setxor1d(before, now))
            before = now
        listeners, sources = np.divmod(np.concatenate(changes), count)
        return {
            "directed": directed,
            "ends": np.cumsum([len(each) for each in changes]).tolist(),
            "listener": packing.running(listeners),
            "offset": packing.plain(sources - listeners),
        }

    def _points(self) -> np.ndarray:
        """Nodes × 2, or × 3 for a solid. Cells that a view cuts away have their true depth."""
        if self._shapes.depths is None:
            return self._shapes.centers
        return solids.seen(self._recording.lattice, None if self._view == "cut" else self._view)

    def geometry(self) -> dict[str, Any]:
        """Whole-number places: of each node or, for the discs of a free sheet, of each row."""
        shapes, more = self._shapes, dict[str, Any]()
        points = self._of_census("position") if self._moves else self._points()[self.places]
        grain = shapes.spacing * (MOVING_GRAIN if self._moves else STILL_GRAIN)
        grain = max(grain, shapes.size.max() / 2**28)
        points = np.rint((points - (points.min(axis=0) if len(points) else 0)) / grain)
        pack = self.over_time if self._moves else packing.running
        if self._moves:
            kind = "discs"
        elif shapes.depths is not None:
            kind, more["cut"] = "balls", packing.plain(np.isinf(shapes.depths[self.places]))
        else:
            kind, more = "polygons", _outlines(self._patch(), grain)
        return more | {
            "kind": kind,
            "spacing": shapes.spacing / grain,
            "radius": shapes.reach[0] / grain,
            "axes": [pack(axis) for axis in points.T],
        }

    def _patch(self) -> Shapes:
        shapes, lattice = self._shapes, self._recording.lattice
        if len(self.places) == len(lattice):
            return shapes
        image = None if shapes.image is None else lattice.among(self.places).image
        return replace(shapes, centers=shapes.centers[self.places], image=image)


def _middle(points: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` points that are nearest to the middle."""
    if len(points) <= count:
        return np.arange(len(points))
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return np.sort(np.argpartition(distances, count)[:count])


def _outlines(shapes: Shapes, grain: float) -> dict[str, Any]:
    """Each cell's rings, with corners measured from its centre so that equal cells repeat."""
    if isinstance(shapes.polygons, np.ndarray):  # then each has one ring
        cells: Any = (shapes.polygons - shapes.centers[:, None])[:, None]
    else:
        pairs = zip(shapes.polygons, shapes.centers, strict=True)
        cells = [tracing.rings(polygon - center) for polygon, center in pairs]
    rings = [ring for cell in cells for ring in cell]
    return {
        "firstRing": packing.running(np.cumsum([0, *map(len, cells)])),
        "firstCorner": packing.running(np.cumsum([0, *map(len, rings)])),
        "corners": [packing.running(axis) for axis in np.rint(np.concatenate(rings) / grain).T],
    }
