"""The edges that a report shows, and the hubs and loops among them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from tissue import checks
from tissue.bursting.regulator import Bursting
from tissue.inference.networks import NOTABLE

_COLUMNS = ["source", "target", "weight", "time", "sign", "stability", "stable"]


def evidence_of(network: Bursting) -> pd.DataFrame:
    """All edges, the strongest first. Those of a network that was not inferred are not stable."""
    edges = network.edges.reindex(columns=_COLUMNS).astype({"weight": float, "stability": float})
    edges = edges.assign(sign=np.sign(edges["weight"]).astype(int), stable=edges["stable"].eq(True))
    return edges.sort_values("weight", key=abs, ascending=False, kind="stable", ignore_index=True)


def chosen(edges: pd.DataFrame, which: str) -> pd.DataFrame:
    checks.require_known("choice of edges", [which], ("stable", "strong"))
    kept = edges["stable"] if which == "stable" else edges["weight"].abs() >= NOTABLE
    return edges[kept].reset_index(drop=True)


def between_genes(edges: pd.DataFrame, genes: pd.Index) -> pd.DataFrame:
    return edges[edges["source"].isin(genes) & (edges["source"] != edges["target"])]


def degrees(edges: pd.DataFrame, genes: pd.Index) -> pd.DataFrame:
    """Genes with the most targets first. Inputs and a gene's edge to itself do not count."""
    edges = between_genes(edges, genes)
    ends = {
        "out_degree": edges["source"],
        "activates": edges["source"][edges["sign"] > 0],
        "represses": edges["source"][edges["sign"] < 0],
        "in_degree": edges["target"],
    }
    table = pd.DataFrame(
        {k: x.value_counts().reindex(genes, fill_value=0) for k, x in ends.items()}
    )
    return table.sort_values("out_degree", ascending=False, kind="stable")


def pairs(edges: pd.DataFrame, genes: pd.Index) -> pd.DataFrame:
    """Genes that repress each other or activate each other, by the weaker of their two edges."""
    forth = between_genes(edges, genes)[["source", "target", "sign", "weight"]]
    forth = forth.rename(columns={"source": "first", "target": "second"})
    back = forth.rename(columns={"first": "second", "second": "first", "weight": "weight_back"})
    both = forth.merge(back, on=["first", "second", "sign"])
    both = both[both["first"] < both["second"]]
    both.insert(0, "motif", np.where(both["sign"] < 0, "toggle switch", "reinforcing loop"))
    weaker = both[["weight", "weight_back"]].abs().min(axis=1)
    return (
        both.iloc[np.lexsort([-weaker, both["sign"]])].drop(columns="sign").reset_index(drop=True)
    )
