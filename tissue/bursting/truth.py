"""What an export of bursting cells has besides their mRNA: counts, proteins and the network."""

from collections.abc import Mapping
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from tissue.bursting.counts import networks_in
from tissue.recording import Recording
from tissue.regulator import PROTEIN


def add_truth(data: anndata.AnnData, recording: Recording, time: float | None) -> None:
    genes, networks = data.var_names, networks_in(recording.metadata)
    if not any(genes.isin(each["genes"]).any() for each in networks):
        return
    counts = recording.counts(time).reindex(recording.lattice.labels, columns=genes)
    data.layers["counts"] = counts.to_numpy()
    if proteins := [x for x in PROTEIN + genes if x in recording]:
        levels = recording.expression(time, proteins)
        data.layers["protein"] = levels.reindex(columns=PROTEIN + genes).to_numpy()

    tables = [_edges(each) for each in networks]
    edges = data.uns["network"] = pd.concat(tables).drop_duplicates(ignore_index=True)
    if not edges.duplicated(["source", "target"]).any():  # networks may disagree on a weight
        rows, columns = genes.get_indexer(edges["source"]), genes.get_indexer(edges["target"])
        inner = (rows >= 0) & (columns >= 0)
        entries = edges["weight"].to_numpy()[inner], (rows[inner], columns[inner])
        data.varp["network"] = sparse.csr_matrix(entries, shape=(len(genes), len(genes)))
    if len(networks) == 1:
        kinetics = pd.DataFrame(networks[0]["kinetics"], networks[0]["genes"])
        data.var = kinetics.reindex(genes).set_axis(genes)


def _edges(network: Mapping[str, Any]) -> pd.DataFrame:
    edges, genes = network["edges"], np.array(network["genes"], dtype=object)
    sources = np.array([*network["inputs"], *genes], dtype=object)[edges["source"]]
    names = pd.DataFrame({"source": sources, "target": genes[edges["target"]]}, dtype=object)
    return names.assign(weight=edges["weight"])
