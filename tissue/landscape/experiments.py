"""Simulated single-cell experiments on a landscape, in which each cell is measured once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from tissue import checks
from tissue.landscape.regulator import Landscape
from tissue.sampling import fresh_tissues, storable_seed
from tissue.simulation import Tissue

if TYPE_CHECKING:
    import anndata

_LAG_STEPS = 200
_BLOCK = 2**21  # values of cells × genes that are drawn at once
_LOG_RANGE, _DEPTH_SPREAD = 1.5, 0.3  # log expression per z-score; the deviation of log depth


def snapshots(
    landscape: Landscape,
    times: Iterable[float],
    *,
    n_cells: int | None = None,
    lattice: Any = None,
    lag: float = 0.0,
    dropout: float | None = None,
    noise: float | None = None,
    depth: float | None = None,
    seed: int | None = None,
    **options: Any,
) -> anndata.AnnData:
    """A time course of noisy cells, with the truth behind them.

    Parameters
    ----------
    times
        Each gets a run of its own from time 0. A time that is listed twice is a replicate.
    n_cells, lattice
        Either so many independent cells at each time (by default 100), or a tissue on this lattice.
    lag
        Each cell is behind the clock by a random time, up to this.
    dropout, noise
        The share of z-scores that are set to -1, and the deviation of the normal noise that is
        then added. By default the paper's 0.6 and 1.
    depth
        Gives raw counts in place of z-scores, about so many a cell. They are Poisson, with means in
        proportion to exp(1.5 z), so their zeros are the dropout.
    options
        Those of `Tissue`, such as `signals`.

    Returns
    -------
    Cells × genes. ``obsm["X_fate"]`` has the measured coordinates and ``obsm["X_fate_true"]`` the
    true ones, on the axes ``uns["fate_axes"]``. ``obs`` has each cell's ``time``, ``sample``, true
    ``fate``, and ``age``, which is its time less its lag.
    """
    import anndata

    if not isinstance(landscape, Landscape):
        raise TypeError(f"landscape must be a tissue.Landscape, not {landscape!r}")
    if depth is not None and (dropout is not None or noise is not None):
        raise ValueError("give depth for counts, or dropout and noise for z-scores, not both")
    settings = {"lag": checks.number("lag", lag, least=0)}
    if depth is None:
        settings["dropout"] = checks.share("dropout", 0.6 if dropout is None else dropout)
        settings["noise"] = checks.number("noise", 1 if noise is None else noise, least=0)
    else:
        settings["depth"] = checks.number("depth", depth, above=0)
    seed, basis = checks.seed_or_drawn(seed), landscape.basis
    assert basis is not None
    random = np.random.default_rng(seed)
    runs = fresh_tissues(landscape, times, n_cells, lattice, random, options)
    tables, states = zip(
        *(_sample(tissue, time, lag, random) for time, tissue in runs), strict=True
    )
    cells, true = pd.concat(tables, ignore_index=True), np.concatenate(states)
    cells["sample"] = pd.Categorical(np.repeat(range(len(tables)), len(tables[0])).astype(str))
    cells["fate"] = cells["fate"].cat.remove_unused_categories()
    cells.index = cells.index.astype(str)

    data = anndata.AnnData(obs=cells, var=pd.DataFrame(index=basis.genes))
    blocks = _expression(true, basis.profiles)
    if depth is None:
        remedy = "take fewer cells or genes, or give depth for sparse counts"
        checks.require_memory("a table of z-scores", 8 * data.n_obs * data.n_vars, remedy)
        noisy = [_noisy(x, settings["dropout"], settings["noise"], random) for x in blocks]
        data.X = np.concatenate(noisy)
        data.obsm["X_fate"] = np.concatenate([x @ basis.projection for x in noisy])
    else:
        from tissue import score

        data.X = sparse.vstack([_counts(x, depth, random) for x in blocks], format="csr")
        profiles = pd.DataFrame(basis.profiles, basis.genes, list(basis.types))
        data.obsm["X_fate"] = score(data, profiles).to_numpy()
    data.obsm["X_fate_true"] = true
    data.uns["fate_axes"] = np.array(basis.types, dtype=object)
    data.uns["tissue"] = {"seed": storable_seed(seed), "regulator": landscape.name, **settings}
    return data


def _sample(
    tissue: Tissue, time: float, lag: float, random: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    span = min(lag, time)
    if time > span:
        tissue.run(time - span, record=[], progress=False)
    recording = tissue.run(span, every=span / _LAG_STEPS or None, progress=False)
    ages = time - lag * random.random(len(tissue))
    frames = np.searchsorted(recording.times, ages).clip(max=len(recording) - 1)
    taken = frames, np.arange(len(tissue))
    fates = pd.Categorical.from_codes(recording.fate_codes[taken], list(recording.fate_names))
    cells = pd.DataFrame({"time": time, "age": recording.times[frames], "fate": fates})
    return cells, recording.values[taken]


def _expression(coordinates: np.ndarray, profiles: np.ndarray) -> Iterator[np.ndarray]:
    rows = max(_BLOCK // len(profiles), 1)
    for start in range(0, len(coordinates), rows):
        yield (coordinates[start : start + rows] @ profiles.T).astype(np.float32)


def _noisy(z: np.ndarray, dropout: float, noise: float, random: np.random.Generator) -> np.ndarray:
    kept = np.where(random.random(z.shape, np.float32) < dropout, -1, z)
    return kept + noise * random.standard_normal(z.shape, np.float32)


def _counts(z: np.ndarray, depth: float, random: np.random.Generator) -> sparse.csr_matrix:
    depths = depth * random.lognormal(-(_DEPTH_SPREAD**2) / 2, _DEPTH_SPREAD, (len(z), 1))
    means = depths * special.softmax(_LOG_RANGE * z, axis=1)
    return sparse.csr_matrix(random.poisson(means), dtype=np.int32)
