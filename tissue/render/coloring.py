"""From what was recorded to a place in a table of colours, one per cell."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.colors import Colormap

from tissue import checks
from tissue.render import palettes

if TYPE_CHECKING:
    from tissue.recording import Recording

Limits = Sequence[float] | Mapping[str, Sequence[float]]

STEPS = 255
MISSING = "#9E9E9E"
MAX_ENTRIES = 36  # of a legend


class ByFate:
    """One colour per fate. `survey` notes which fates the legend needs."""

    name = "fate"

    def __init__(self, recording: Recording, palette: palettes.Palette | None) -> None:
        self._recording = recording
        self.colors = palettes.fate_colors(recording.fate_names, palette)
        self._counts = np.zeros(len(self.colors), dtype=int)

    def read(self, frames: int | slice) -> np.ndarray:
        return np.asarray(self._recording.fate_codes[frames])

    def survey(self, values: np.ndarray) -> None:
        self._counts += np.bincount(values.ravel() + 1, minlength=len(self._counts) + 1)[1:]

    def codes(self, values: np.ndarray) -> np.ndarray:
        return values

    @property
    def entries(self) -> list[tuple[str, np.ndarray]]:
        """The name and colour of each fate that was seen. Of too many, the rarest come last."""
        names, seen = self._recording.fate_names, np.flatnonzero(self._counts)
        if len(seen) > MAX_ENTRIES:
            seen = seen[np.argsort(-self._counts[seen], kind="stable")]
            seen[: MAX_ENTRIES - 1].sort()
        return [(names[code], self.colors[code]) for code in seen]


class ByLevel:
    """A colour scale for a variable or gene. `survey` widens it, unless its limits were given."""

    def __init__(
        self, recording: Recording, name: str, colormap: Colormap, given: tuple[float, float] | None
    ) -> None:
        self._recording = recording
        self.name = name
        self.colormap = colormap
        self.given = given
        self.colors = palettes.as_bytes([*colormap(np.linspace(0, 1, STEPS)), MISSING])
        self._low, self._high = np.inf, -np.inf

    def read(self, frames: int | slice) -> np.ndarray:
        return self._recording.levels(self.name, frames)

    def survey(self, values: np.ndarray) -> None:
        finite = np.isfinite(values)
        self._low = float(values.min(initial=self._low, where=finite))
        self._high = float(values.max(initial=self._high, where=finite))

    @property
    def limits(self) -> tuple[float, float]:
        if self.given is not None:
            return self.given
        if self._low > self._high:
            return 0.0, 1.0
        # Rounding error in a constant must not be blown up into a pattern.
        if self._high - self._low <= 1e-12 * abs(self._high):
            margin = abs(self._high) / 2 or 1.0
            return self._low - margin, self._high + margin
        return self._low, self._high

    def codes(self, values: np.ndarray) -> np.ndarray:
        low, high = self.limits
        steps = np.clip(values, low, high)
        steps -= low
        steps /= high - low
        steps *= STEPS - 1
        steps[np.isnan(steps)] = STEPS
        return np.rint(steps, out=steps).astype(np.uint8)


Coloring = ByFate | ByLevel


def with_white(colors: np.ndarray) -> np.ndarray:
    """After the last colour comes that of a place without a cell."""
    return np.vstack([colors, np.full(3, 255, colors.dtype)])


def colorings(
    recording: Recording,
    color: str | Iterable[str],
    palette: palettes.Palette | None,
    limits: Limits | None,
    colormap: str | Colormap,
) -> list[Coloring]:
    """One colouring per name in `color`, with every option checked and no frame read."""
    names = known_names(recording, "color", color, also=["fate"])
    by_fate = ByFate(recording, palette)
    if "fate" in names and len(recording.fate_names) == 1 and recording.variables:
        warnings.warn(
            "these cells have no fates, so all get one colour; "
            f"try color={recording.variables[0]!r}",
            stacklevel=4,
        )
    if not isinstance(colormap, Colormap):
        checks.require_known("colormap", [colormap], matplotlib.colormaps)
        colormap = matplotlib.colormaps[colormap]
    if isinstance(limits, Mapping):
        checks.require_known("variable or gene in limits", limits, recording.names)
        pairs = {name: _pair(pair) for name, pair in limits.items()}
    else:
        pairs = {} if limits is None else dict.fromkeys(names, _pair(limits))
    return [
        by_fate if name == "fate" else ByLevel(recording, name, colormap, pairs.get(name))
        for name in names
    ]


def known_names(
    recording: Recording, option: str, given: str | Iterable[str], also: Sequence[str] = ()
) -> list[str]:
    """The variables or genes that an option names."""
    if not isinstance(given, Iterable):
        raise TypeError(f"{option} must be a name or a list of names, not {given!r}")
    names = checks.name_list(given)
    if not names:
        raise ValueError(f"{option} is empty; give at least one name")
    known = dict.fromkeys([*also, *recording.names])
    checks.require_known("variable or gene", names, known)
    return names


def _pair(limits: Any) -> tuple[float, float]:
    if np.shape(limits) != (2,):
        raise ValueError(f"limits must be (low, high), or map names to such pairs, not {limits!r}")
    low = checks.number("the lower limit", limits[0])
    return low, checks.number("the upper limit", limits[1], above=low)
