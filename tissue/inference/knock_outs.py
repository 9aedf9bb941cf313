"""What a network predicts for cells that lose a gene at the first time."""

from __future__ import annotations

import numpy as np
import pandas as pd

from tissue.inference.motifs import between_genes

DEFAULT_GENES, RUNS = 6, 3
CLEAR = 4.5  # standard errors; high, since each gene is tested at each time
_PSEUDOCOUNT = 0.1
EFFECTS = ["knock_out", "gene", "time", "control", "mutant", "log2_change", "z", "stable_edge"]


def influence(edges: pd.DataFrame, genes: pd.Index) -> pd.DataFrame:
    """Genes by their stable targets, then by outgoing weight; and the stable share of that."""
    edges = between_genes(edges, genes)
    weight = edges["weight"].abs()
    parts = {"stable_targets": edges["stable"], "weight": weight, "firm": weight * edges["stable"]}
    table = pd.DataFrame(parts).groupby(edges["source"]).sum().reindex(genes, fill_value=0)
    table["stable_share"] = table.pop("firm") / table["weight"].where(table["weight"] > 0)
    return table.sort_values(["stable_targets", "weight"], ascending=False)


def effects(
    gene: str,
    control: np.ndarray,
    mutant: np.ndarray,
    times: np.ndarray,
    genes: pd.Index,
    edges: pd.DataFrame,
) -> pd.DataFrame:
    """Other genes whose counts clearly change, each at the time when that is clearest."""
    before, after = (x.mean(axis=1, dtype=float) for x in (control, mutant))
    # Logarithms, and the larger variance, so that a few large bursts cannot pass for an effect.
    logs = np.log1p(control), np.log1p(mutant)
    variance = np.maximum(*(x.var(axis=1, dtype=float) for x in logs))
    error = np.sqrt(variance * (1 / control.shape[1] + 1 / mutant.shape[1]))
    z = np.diff([x.mean(axis=1, dtype=float) for x in logs], axis=0)[0] / np.maximum(error, 1e-9)
    when = np.abs(z).argmax(axis=0)
    before, after, z = (x[when, np.arange(len(genes))] for x in (before, after, z))
    own = edges[edges["stable"] & (edges["source"] == gene)]
    signs = own.set_index("target")["sign"].reindex(genes).to_numpy(float)
    change = np.log2((after + _PSEUDOCOUNT) / (before + _PSEUDOCOUNT))
    columns = [gene, genes, times[when], before, after, change, z, signs == -np.sign(z)]
    table = pd.DataFrame(dict(zip(EFFECTS, columns, strict=True)))
    table = table[(np.abs(z) >= CLEAR) & (genes != gene)]
    return table.sort_values("z", key=abs, ascending=False)
