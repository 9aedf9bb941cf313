"""What a recording says about the cells of one potential: where they are, and their signals."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tissue.landscape.equilibria import PotentialLike
from tissue.landscape.potentials import potential_of
from tissue.landscape.regulator import Landscape
from tissue.recording import Recording
from tissue.render import palettes

MAX_PATHS = 30


class Tracks:
    """The recorded cells that run a potential.

    Attributes
    ----------
    names, colors
        The progenitor and the two fates, and the colour that the recording's pictures give each.
    cells
        Places in the lattice.
    """

    def __init__(self, recording: Recording, source: PotentialLike) -> None:
        if not isinstance(recording, Recording):
            raise TypeError(f"recording must be what Tissue.run returns, not {recording!r}")
        self.recording, self.potential = recording, potential_of(source)
        regulators = recording.metadata["regulators"]
        own = [
            each
            for each in regulators
            if each["name"] == self.potential.name
            and (not isinstance(source, Landscape) or tuple(each["variables"]) == source.variables)
        ]
        if not own:
            held = "; ".join(f"{x['name']} of {', '.join(x['variables'][:3])}" for x in regulators)
            raise ValueError(
                f"the recording has no cells of this {self.potential.name}, only of {held}; "
                "pass the landscape that was run"
            )
        self.names = tuple(own[0]["variables"])
        self._require(self.names)
        everyone = np.arange(len(recording.lattice))
        self.cells = everyone if recording.census else np.asarray(own[0].get("cells", everyone))
        fates = recording.fate_names
        colors = dict(zip(fates, palettes.fate_colors(fates, None) / 255, strict=True))
        self.colors = [colors.get(name, palettes.UNCOMMITTED) for name in self.names]

    def _require(self, names: Iterable[str]) -> None:
        if missing := [name for name in names if name not in self.recording.variables]:
            raise ValueError(
                f"the recording lacks {' and '.join(missing)}; run with "
                f"record={[*self.names, *self.potential.signals]}"
            )

    def sample(self, count: int = MAX_PATHS) -> np.ndarray:
        """Up to so many cells, always the same ones."""
        return np.sort(np.random.default_rng(0).permutation(self.cells)[:count])

    def coordinates(self, cells: np.ndarray, frames: int | slice = slice(None)) -> np.ndarray:
        """(Time ×) cells × the three fate coordinates."""
        return np.stack([self._levels(name, cells, frames) for name in self.names], axis=-1)

    def places(self, cells: np.ndarray, frames: int | slice = slice(None)) -> np.ndarray:
        """(Time ×) cells × (X, Y)."""
        return self.coordinates(cells, frames) @ self.potential.positions.T

    def signal(self, name: str, cells: np.ndarray, frames: int | slice = slice(None)) -> np.ndarray:
        """(Time ×) cells. A signal that never changes need not have been recorded."""
        if name not in self.recording.variables and "events" not in self.recording.metadata:
            default = {"signal": "Constant", "value": self.potential.defaults.get(name)}
            given = self.recording.metadata["signals"].get(name, default)
            if given["signal"] == "Constant" and given["value"] is not None:
                return np.full(
                    (*np.shape(self.recording.times[frames]), len(cells)), given["value"]
                )
        self._require([name])
        return self._levels(name, cells, frames)

    def _levels(self, name: str, cells: np.ndarray, frames: int | slice) -> np.ndarray:
        return self.recording.levels(name, frames)[..., cells]
