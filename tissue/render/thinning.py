"""As much of a recording as fits in a web page, and notes on what does not."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tissue.render import packing
from tissue.render.excerpt import Excerpt, kept_frames

if TYPE_CHECKING:
    from tissue.recording import Recording
    from tissue.render.solids import View

# These bound the memory of the writer and of the browser, however well the data compress.
MAX_CELLS, MAX_FRAMES, MAX_ROWS, MAX_LEVELS = 100_000, 5_000, 4_000_000, 25_000_000
FEWEST_FRAMES, FEWEST_NAMES, FEWEST_CELLS = 20, 4, 100
BITS = 8, 10, 12, 16  # of a level; 8 are as fine as the colour scale
BASIS_SHARE = 1 / 3  # of the page, at most


@dataclass(frozen=True)
class Plan:
    stride: int
    n_names: int
    n_cells: int

    def smaller(self, excess: float, n_frames: int) -> Plan:
        """About `excess` times less: fewer frames first, then fewer names, then fewer cells."""
        widest = (n_frames - 1) // FEWEST_FRAMES
        if self.stride < widest:
            return replace(self, stride=min(math.ceil(self.stride * excess), widest))
        if self.n_names > FEWEST_NAMES:
            return replace(self, n_names=max(int(self.n_names / excess), FEWEST_NAMES))
        if self.n_cells > FEWEST_CELLS:
            return replace(self, n_cells=max(int(0.95 * self.n_cells / excess), FEWEST_CELLS))
        raise ValueError("not even a small part of the recording fits the page; raise megabytes")


def fitted(recording: Recording, names: Sequence[str], view: View, room: float) -> dict[str, Any]:
    """What a page shows, in at most `room` bytes of `as_json`. Later names are dropped first."""
    census = recording.census
    free = census and census.sites.is_free
    most = int(recording.n_cells.max()) if free else len(recording.lattice)
    plan = Plan(math.ceil(len(recording) / MAX_FRAMES), len(names), min(most, MAX_CELLS))
    while True:
        frames = kept_frames(len(recording), plan.stride)
        rows = np.minimum(recording.n_cells.to_numpy()[frames], plan.n_cells).sum()
        excess = max(rows / MAX_ROWS, rows * plan.n_names / MAX_LEVELS)
        if excess <= 1:
            content, size = _finest(recording, names, view, plan, most, room)
            excess = size / room
            if excess <= 1:
                return content
        plan = plan.smaller(excess, len(recording))


def as_json(content: Any) -> str:
    """In ASCII and without "<", so that no name can end the script element that holds it."""
    return json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _finest(
    recording: Recording, names: Sequence[str], view: View, plan: Plan, most: int, room: float
) -> tuple[dict[str, Any], int]:
    """The content with the finest levels that fit, or else the coarsest, and its size."""
    excerpt = Excerpt(recording, view, plan.stride, plan.n_cells)
    stored = names[: plan.n_names]
    bases = _bases(recording, stored, room * BASIS_SHARE)
    if bases:
        stored = [name for name in stored if name in recording.variables]
    shown = len(recording.names) - len(recording.variables) if bases else 0
    content = excerpt.cells() | {
        "geometry": excerpt.geometry(),
        "bases": bases,
        "basis": excerpt.bases() if bases else None,
        "notes": _notes(recording, plan, len(excerpt.frames), most, shown + len(stored)),
    }
    rest = len(as_json(content)) + len(',"levels":')
    levels = [_Level(name, excerpt.read(partial(recording.levels, name))) for name in stored]
    best = None
    for bits in BITS:
        packed = [level.packed(excerpt, bits) for level in levels]
        size = rest + len(as_json(packed))
        if size > room:
            return best or (content, size)
        best = content | {"levels": packed}, size
    assert best is not None
    return best


class _Level:
    """One name's values, held as shares of their range to save memory."""

    def __init__(self, name: str, values: np.ndarray) -> None:
        finite = np.isfinite(values)
        known = values[finite] if finite.any() else np.zeros(1)
        self._name, self._low, self._span = name, float(known.min()), float(np.ptp(known))
        shares = (np.where(finite, values, np.nan) - self._low) / (self._span or 1)
        self._shares = shares.astype(np.float32)

    def packed(self, excerpt: Excerpt, bits: int) -> dict[str, Any]:
        """A value is low + (code - 1) · step, give or take `error`. Code 0 is no value."""
        steps = 2**bits - 2
        codes = np.nan_to_num(np.rint(self._shares * steps) + 1).astype(np.int32)
        return {
            "name": self._name,
            "low": self._low,
            "step": self._span / steps,
            "error": self._span * (0.5 / steps + float(np.finfo(np.float32).eps)),
            "codes": excerpt.over_time(codes, bits),
        }


def _bases(recording: Recording, stored: Sequence[str], room: float) -> list[dict[str, Any]]:
    """The profiles by which the page works out genes from coordinates, if it can for all cells."""
    bases = []
    for part in recording.transcriptomes:
        basis = part.basis
        coordinates = set(stored).intersection(recording.variables).difference(basis.genes)
        written_to = part.edits is not None and part.edits.nnz
        if written_to or not coordinates.issuperset(basis.types):
            return []
        unit = float(np.abs(basis.profiles).max()) / (2**15 - 1)
        profiles = packing.plain(np.rint(basis.profiles / unit))
        genes = [str(gene) for gene in basis.genes]
        bases.append({"genes": genes, "types": basis.types, "unit": unit, "profiles": profiles})
    return bases if len(as_json(bases)) <= room else []


def _notes(recording: Recording, plan: Plan, n_frames: int, most: int, n_names: int) -> list[str]:
    notes = []
    if plan.stride > 1:
        notes.append(
            f"It has {n_frames:,} of {len(recording):,} frames: one in {plan.stride}, and the last."
        )
    if n_names < len(recording.names):
        notes.append(f"It has {n_names:,} of {len(recording.names):,} variables and genes.")
    if plan.n_cells < most:
        notes.append(
            f"It has the middle {plan.n_cells:,} of {most:,} cells, so those at its rim lack some "
            "neighbours."
        )
    return notes
