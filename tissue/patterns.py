"""Statistics of a pattern of fates, from a tissue as it is now or from a recording."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.frames import batches
from tissue.recording import Recording

if TYPE_CHECKING:
    from tissue.simulation import Tissue

__all__ = [
    "commitment_times",
    "fate_shares",
    "mixing",
    "summary",
    "touching",
    "unlike_neighbor_share",
]


def _fates(source: Tissue | Recording, time: float | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Of the living cells."""
    if isinstance(source, Recording):
        codes = np.asarray(source.fate_codes[source.frame_at(time)])
        return codes[codes >= 0], source.fate_names
    if time is not None:
        raise ValueError("a tissue knows only its present; pass its recording to choose a time")
    names = source.fate_names
    return pd.Index(names).get_indexer(source.fates), names


def _contacts(source: Tissue | Recording, time: float | None) -> tuple[np.ndarray, np.ndarray]:
    """The listener and the source of every contact between two different cells."""
    if isinstance(source, Recording):
        lattice = source.at(time).lattice if source.census else source.lattice
    else:
        lattice = source.contacts
    listeners = np.repeat(np.arange(len(lattice), dtype=np.int32), np.diff(lattice.starts))
    real = listeners != lattice.sources
    if lattice.weights is not None:
        real &= lattice.weights > 0
    return (listeners, lattice.sources) if real.all() else (listeners[real], lattice.sources[real])


def fate_shares(source: Tissue | Recording, *, time: float | None = None) -> pd.Series:
    """The share of cells in each fate. For a recording, `time` is by default the last."""
    codes, names = _fates(source, time)
    return pd.Series(_shares(codes, len(names)), pd.Index(names, name="fate"), name="share")


def _shares(codes: np.ndarray, n_fates: int) -> np.ndarray:
    return np.bincount(codes, minlength=n_fates) / max(len(codes), 1)


def unlike_neighbor_share(source: Tissue | Recording, *, time: float | None = None) -> float:
    """The share of contacts whose two cells differ in fate; NaN if there are no contacts.

    Contacts count alike whatever their weights, and being uncommitted counts as a fate.
    """
    codes, _ = _fates(source, time)
    listeners, sources = _contacts(source, time)
    return float(np.mean(codes[listeners] != codes[sources])) if len(sources) else np.nan


def touching(
    source: Tissue | Recording, fate: str, other: str | None = None, *, time: float | None = None
) -> int:
    """How many cells of `fate` have a neighbour of the `other` fate, by default of their own.

    Lateral inhibition is complete when no senders touch, and all receivers touch a sender.

    >>> import tissue as ts
    >>> cells = ts.Landscape(ts.synthetic_basis(["a", "b"]))
    >>> row = ts.Tissue(ts.lattice.chain(4), cells, initial=["a", "a", "b", "a"])
    >>> touching(row, "a"), touching(row, "b"), touching(row, "b", "a")
    (2, 0, 1)
    """
    codes, names = _fates(source, time)
    other = fate if other is None else other
    checks.require_known("fate", [fate, other], names)
    listeners, sources = _contacts(source, time)
    beside = np.zeros(len(codes), dtype=bool)
    beside[listeners[codes[sources] == names.index(other)]] = True
    return int(np.count_nonzero(beside & (codes == names.index(fate))))


def commitment_times(recording: Recording) -> pd.Series:
    """For each cell, the time of the first frame from which it keeps its final fate.

    It is NaN for a cell that ends uncommitted, or that has one fate throughout.
    """
    return pd.Series(_commitments(recording), recording.lattice.labels, name="commitment time")


def _commitments(recording: Recording) -> np.ndarray:
    final = np.asarray(recording.fate_codes[len(recording) - 1])
    times = np.full(len(final), np.nan)
    for frames in batches(recording):
        following = recording.times[frames.start + 1 : frames.stop + 1]
        if len(following):
            differs = recording.fate_codes[frames][: len(following)] != final
            last = following[::-1][differs[::-1].argmax(axis=0)]
            np.copyto(times, last, where=differs.any(axis=0))
    times[final <= 0] = np.nan
    return times


def mixing(recording: Recording, first: str, second: str) -> pd.Series:
    """For each cell, the most that it ever was of two fates at once: max over time of the lesser.

    A direct decision stays near 0, and one that rests in a mixed state comes near 0.5.
    """
    most = np.full(len(recording.lattice), np.nan)
    for frames in batches(recording):
        lesser = np.minimum(recording.levels(first, frames), recording.levels(second, frames))
        most = np.fmax(most, np.fmax.reduce(lesser))
    return pd.Series(most, recording.lattice.labels, name="mixing")


def summary(recording: Recording) -> dict[str, Any]:
    """The statistics that apply to any recording, as plain numbers."""
    fates = recording.fate_names[1:]
    if not fates:
        return {}
    times, recording = _commitments(recording), recording.at()
    times, (codes, names) = times[~np.isnan(times)], _fates(recording, None)
    return {
        "fate_shares": dict(zip(names, _shares(codes, len(names)).tolist(), strict=True)),
        "unlike_neighbor_share": unlike_neighbor_share(recording),
        "touching_own_fate": {fate: touching(recording, fate) for fate in fates},
        "median_commitment_time": float(np.median(times)) if len(times) else None,
    }
