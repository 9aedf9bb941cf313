"""One frame of a recording as AnnData, laid out as scanpy and squidpy expect."""

from collections.abc import Iterable
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from tissue import storage
from tissue.bursting.truth import add_truth
from tissue.lattice import Lattice
from tissue.recording import Recording


def to_anndata(
    recording: Recording, time: float | None, genes: str | Iterable[str] | None
) -> anndata.AnnData:
    if recording.census:
        data, lineage = to_anndata(recording.at(time), None, genes), recording.census.lineage
        data.obs["mother"], data.obs["born"] = (
            lineage[x][data.obs["id"]] for x in ("mother", "born")
        )
        return data
    frame, lattice = recording.frame_at(time), recording.lattice
    expression = recording.expression(time, genes)
    fates = pd.Categorical.from_codes(recording.fate_codes[frame], _text(recording.fate_names))
    nodes = storage.plain_nodes(lattice)
    cells = {
        # Fates without cells would be empty groups, on which scanpy's and squidpy's tests fail.
        "fate": fates.remove_unused_categories(),
        "node": _text(lattice.nodes) if nodes is None else nodes,
        "id": recording.ids.copy(),
        **{f"input_{name}": recording.levels(name, frame) for name in recording.inputs},
    }
    data = anndata.AnnData(
        expression.to_numpy(copy=True),
        obs=pd.DataFrame(cells, _text(recording.ids.tolist())),
        var=pd.DataFrame(index=_text(expression.columns)),
        uns={"tissue": _storable({**recording.metadata, "time": float(recording.times[frame])})},
    )
    if lattice.positions is not None:
        data.obsm["spatial"] = lattice.positions.copy()
    _add_fate_coordinates(data, recording, frame)
    _add_neighbors(data, lattice)
    add_truth(data, recording, time)
    return data


def _text(labels: Iterable[Any]) -> pd.Index:
    return pd.Index([str(each) for each in labels], dtype=object)


def _storable(value: Any) -> Any:
    """What h5ad can hold: it has no lists of dicts, and no integers over 64 bits."""
    if isinstance(value, list | tuple):
        if all(isinstance(each, str) for each in value):
            return np.array(value, dtype=object)
        value = dict(enumerate(value))
    if isinstance(value, dict):
        return {str(key): _storable(each) for key, each in value.items() if each is not None}
    if isinstance(value, np.ndarray):
        return value.copy()
    fits = isinstance(value, float | np.generic) or (isinstance(value, int) and abs(value) < 2**63)
    return value if fits else str(value)


def _add_fate_coordinates(data: anndata.AnnData, recording: Recording, frame: int) -> None:
    types = (name for part in recording.transcriptomes for name in part.basis.types)
    axes = [name for name in dict.fromkeys(types) if name in recording.variables]
    if axes:
        # Not a DataFrame, whose columns h5ad stores as paths: "AT1/AT2" is a cell type.
        data.obsm["X_fate"] = np.column_stack([recording.levels(name, frame) for name in axes])
        data.uns["fate_axes"] = np.array(axes, dtype=object)


def _add_neighbors(data: anndata.AnnData, lattice: Lattice) -> None:
    heard = sparse.csr_matrix(lattice.adjacency())
    heard.eliminate_zeros()
    mutual = heard.maximum(heard.T)  # scanpy's embeddings and clusterings assume symmetry
    n_neighbors = int(np.diff(mutual.indptr).max(initial=0))
    for key, prefix, contacts, parameters in (
        ("spatial_neighbors", "spatial_", heard, {"n_neighs": n_neighbors}),
        ("neighbors", "", mutual, {"n_neighbors": n_neighbors + 1}),  # scanpy counts the cell too
    ):
        data.obsp[f"{prefix}connectivities"] = contacts
        data.obsp[f"{prefix}distances"] = _distances(contacts, lattice)
        data.uns[key] = {
            "connectivities_key": f"{prefix}connectivities",
            "distances_key": f"{prefix}distances",
            "params": {"method": "lattice", **parameters},
        }


def _distances(contacts: sparse.csr_matrix, lattice: Lattice) -> sparse.csr_matrix:
    distances = contacts.copy()
    # On built-in lattices, cells are 1 apart across a torus's seams too.
    if lattice.positions is None or lattice.outline is not None or lattice.name == "cubic":
        distances.data[:] = 1
    else:
        pairs = contacts.tocoo()
        steps = lattice.positions[pairs.row] - lattice.positions[pairs.col]
        distances.data[:] = np.linalg.norm(steps, axis=1)
    return distances
