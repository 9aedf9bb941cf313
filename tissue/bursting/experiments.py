"""Simulated single-cell experiments, in which each time point uses up cells of its own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.contact_signals import LateralInhibition, NeighborMean, NeighborSum
from tissue.fields import Diffusion
from tissue.lattice import chain
from tissue.simulation import Tissue

if TYPE_CHECKING:
    import anndata


def snapshots(
    regulator: Any,
    times: Iterable[float],
    *,
    n_cells: int | None = None,
    lattice: Any = None,
    start: pd.DataFrame | None = None,
    capture: float = 1.0,
    seed: int | None = None,
    **options: Any,
) -> anndata.AnnData:
    """A time course of counts, with the truth behind them.

    Parameters
    ----------
    regulator
        A `Bursting` network; with `lattice`, whatever `Tissue` takes.
    times
        Each gets a run of its own from time 0. A time that is listed twice is a replicate.
    n_cells, lattice
        Either so many independent cells at each time (by default 100), or a tissue on this lattice.
    start
        States from which each cell draws its own at random, as from `Bursting.cells_from`. They
        take the place of any burn-in.
    capture
        The share of molecules that are counted.
    options
        Those of `Tissue`, such as `signals`.

    Returns
    -------
    Bursting cells × genes, laid out as `Recording.to_anndata` does, but with counts in ``X`` and
    the mRNA in ``layers["mrna"]``. ``obs`` also has each cell's ``time`` and ``sample``.
    """
    import anndata

    moments = checks.numbers("times", [*times] if np.iterable(times) else [times])
    if not moments.size or moments.min() < 0:
        raise ValueError(f"times must be one or more, and none below 0, not {times!r}")
    if n_cells is not None and lattice is not None:
        raise ValueError("give n_cells for independent cells or lattice for a tissue, not both")
    if start is not None and "initial" in options:
        raise ValueError("give start to draw states at random or initial to fix them, not both")
    if start is not None and not (isinstance(start, pd.DataFrame) and len(start)):
        raise TypeError("start is a DataFrame with a row for each state, as cells_from gives")
    seed = checks.seed_or_drawn(seed)
    n_cells = checks.whole_number("n_cells", 100 if n_cells is None else n_cells, least=1)
    places, random = chain(n_cells) if lattice is None else lattice, np.random.default_rng(seed)

    samples = []
    for time in moments.ravel().tolist():
        tissue = Tissue(places, regulator, seed=int(random.integers(2**48)), **options)
        if lattice is None:
            _require_independent(tissue)
        if start is not None:
            drawn = start.iloc[random.integers(len(start), size=len(tissue))]
            tissue.state = drawn.set_axis(tissue.lattice.labels)
        samples.append(_sample(tissue, time, capture, spatial=lattice is not None))

    keys = [str(place) for place in range(len(samples))]
    data = anndata.concat(
        samples, label="sample", keys=keys, index_unique="-", merge="first", pairwise=True
    )
    data.uns = samples[0].uns
    data.uns["tissue"] |= {"seed": seed if seed < 2**63 else str(seed), "capture": capture}
    del data.uns["tissue"]["time"]
    return data


def _require_independent(tissue: Tissue) -> None:
    for name, signal in tissue.signals.items():
        if any(
            isinstance(part, NeighborSum | NeighborMean | LateralInhibition | Diffusion)
            for part in signal.walk()
        ):
            raise ValueError(
                f"the signal of {name!r} reads neighbours, which independent cells do not have; "
                "give a lattice"
            )


def _sample(tissue: Tissue, time: float, capture: float, *, spatial: bool) -> anndata.AnnData:
    tissue.counts(capture=capture)  # what cannot be counted is refused before the run
    recording = tissue.run(time)
    counts = recording.counts(capture=capture)
    data = recording.to_anndata(genes=counts.columns)
    if len(counts) < len(data):
        data = data[recording.lattice.labels.get_indexer(counts.index)].copy()
    data.layers["mrna"], data.X = data.X, counts.to_numpy()
    del data.layers["counts"]
    data.obs["time"] = time
    if not spatial:
        data.obsm, data.obsp = {}, {}
        del data.obs["node"], data.uns["neighbors"], data.uns["spatial_neighbors"]
    return data
