"""Simulated single-cell experiments, in which each time point uses up cells of its own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.bursting.network import require_states
from tissue.sampling import fresh_tissues, storable_seed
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

    if start is not None and "initial" in options:
        raise ValueError("give start to draw states at random or initial to fix them, not both")
    if start is not None:
        require_states(start)
    seed = checks.seed_or_drawn(seed)
    random, samples = np.random.default_rng(seed), []
    for time, tissue in fresh_tissues(regulator, times, n_cells, lattice, random, options):
        if start is not None:
            drawn = start.iloc[random.integers(len(start), size=len(tissue))]
            tissue.state = drawn.set_axis(tissue.lattice.labels)
        samples.append(_sample(tissue, time, capture, spatial=lattice is not None))

    keys = [str(place) for place in range(len(samples))]
    data = anndata.concat(
        samples, label="sample", keys=keys, index_unique="-", merge="first", pairwise=True
    )
    data.uns = samples[0].uns
    data.uns["tissue"] |= {"seed": storable_seed(seed), "capture": capture}
    del data.uns["tissue"]["time"]
    return data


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
