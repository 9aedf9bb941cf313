"""Which cells there are in each frame of a recording, and where."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tissue.render import solids
from tissue.render.geometry import Shapes, shapes_of

if TYPE_CHECKING:
    from tissue.recording import Recording
    from tissue.render.coloring import Coloring

_REACH = np.full(2, 0.68)  # of a free sheet's cells, which are 1 apart


class Scene:
    """`shapes` has the box that all of `frames` fit in."""

    def __init__(self, recording: Recording, view: solids.View, frames: Iterable[int]) -> None:
        self._recording, census = recording, recording.census
        self._sheet = census if census and census.sites.is_free else None
        self._solid: Shapes | None = None
        if self._sheet is None:
            self.shapes = shapes_of(recording.lattice, view)
            if census and self.shapes.depths is not None:
                # A white ball would hide the cells behind it, so it is left out.
                self._solid = self.shapes
            return
        if view is not None:
            raise ValueError(f"a free sheet is flat, so it has no view {view!r}")
        positions = (self._sheet.of_frame("position", frame) for frame in frames)
        corners = [f(x, axis=0) for x in positions if len(x) for f in (np.min, np.max)]
        self.shapes = Shapes(np.array(corners or [[0.0, 0.0]]), 1.0, _REACH, None)

    def shapes_at(self, frame: int) -> Shapes:
        """The same object as long as nothing has moved."""
        depths = None
        if self._sheet:
            centers = self._sheet.of_frame("position", frame)
        elif self._solid and self._solid.depths is not None:
            present = self._recording.fate_codes[frame] >= 0
            present[0] |= not present.any()
            centers, depths = self._solid.centers[present], self._solid.depths[present]
        else:
            return self.shapes
        centers = centers if len(centers) else self.shapes.centers[:1]  # one, left white
        if not np.array_equal(centers, self.shapes.centers, equal_nan=True):
            box = self.shapes.corner, self.shapes.size
            self.shapes = replace(self.shapes, centers=centers, depths=depths, box=box)
        return self.shapes

    def codes(self, coloring: Coloring, frames: slice) -> Iterable[np.ndarray]:
        """For each frame, the colour of each of its shapes. The one after the last is no cell."""
        codes = coloring.codes(coloring.read(frames))
        if self._recording.census is None:
            return codes
        present = self._recording.fate_codes[frames] >= 0
        codes = np.where(present, codes, np.int32(len(coloring.colors)))
        if not (self._sheet or self._solid):
            return codes
        return (x[there] if there.any() else x[:1] for x, there in zip(codes, present, strict=True))
