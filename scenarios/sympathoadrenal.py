"""From counts to a network, whose precursors split into chromaffin cells and sympathoblasts.

This is the study of Gandrillon, F1000Research 14:910 (2025), on the cells of Kameneva and others,
Nat Genet 53:694 (2021). Give those with --set counts=FOLDER. The default is a simulated stand-in:
real gene names, but made-up wiring and model-labelled types. Cells do not signal to each other.
The result also has the fitted `network.json`, and `report.html` with its tables.
"""

from pathlib import Path
from typing import Any

import tissue as ts
from tissue.scenario import Experiment, main

STAND_IN = ts.Bursting(
    {
        ("stimulus", "PLP1"): -10,
        **{("PLP1", gene): -10 for gene in ("CHGA", "STMN2")},
        **dict.fromkeys([("CHGA", "STMN2"), ("STMN2", "CHGA")], -16),
        **dict.fromkeys([("PLP1", "S100B"), ("CHGA", "PENK"), ("STMN2", "PRPH")], 10),
    },
    basal={"PLP1": 5, "S100B": -5, "CHGA": 4, "STMN2": 4, "PENK": -5, "PRPH": -5},
    mrna_half_life=2,
    protein_half_life=8,
    burst_size=15,
    burn_in=80,
    fates={
        "precursors": lambda x: x["protein:PLP1"] > x["protein:CHGA"] + x["protein:STMN2"],
        "chromaffin": lambda x: x["protein:CHGA"] > x["protein:STMN2"],
        "sympathoblasts": lambda x: True,
    },
)
HOURS = [0, 8, 20, 32, 48, 80]
PAPERS_HUBS = ["HMGB2", "CHGA", "CHGB", "STMN2"]


def build(
    counts: Path | None = None,
    network: Path | None = None,
    resamples: int | None = None,
    size: int = 30,
    seed: int = 1,
) -> Experiment:
    """`counts` have times and a ``cell_type``. `network` is an earlier fit to them, to use again.

    `resamples` is by default 20, or 5 for the stand-in. `size` is the cells along a side.
    """
    data, rates, origin = counts, None, counts.name if counts else "simulated stand-in"
    if counts is None:
        data = ts.bursting.snapshots(STAND_IN, HOURS, n_cells=100, seed=seed)
        data.obs["cell_type"] = data.obs["fate"]
        rates = STAND_IN.kinetics[["mrna_decay", "protein_decay"]]
    cells, lattice = ts.read_counts(data), ts.lattice.hexagonal(size, size)
    if resamples is None:
        resamples = 20 if counts else 5
    if network is None:
        fitted = ts.infer(cells, rates=rates, resamples=resamples, seed=seed)
    else:
        fitted = ts.Bursting.load(network)
    title = f"Sympathoadrenal fates ({origin})"
    report = ts.inference.report(fitted, cells, title=title, seed=seed)
    times, shares = report.summary["times"], report.fate_shares
    last = shares[shares["time"] == times[-1]].set_index("fate")

    def summary(_: Any) -> dict[str, Any]:
        return {
            "note": f"Counts: {origin}. The fates of simulated cells are model-labelled.",
            "last_shares": last[["data", "simulation"]],
            "stable_targets": report.degrees["out_degree"].filter(PAPERS_HUBS),
            "stable_motifs": report.motifs.to_dict("records"),
            "report": report.summary,
        }

    writers = {"network.json": lambda path: fitted.save(path, overwrite=True), **report.writers}
    genes = [gene for gene in STAND_IN.genes if gene in fitted.genes] or fitted.genes[:6]
    return Experiment(
        ts.Tissue(lattice, fitted.replace(fates=report.fates), seed=seed),
        duration=times[-1] - report.summary["start"],
        every=1,
        record=[f"protein:{gene}" for gene in genes],
        title=title,
        color=["fate", *(f"protein:{gene}" for gene in ("CHGA", "STMN2") if gene in genes)],
        summary=summary,
        files={name: lambda _, path: writers[path.name](path) for name in writers},
    )


if __name__ == "__main__":
    main(__file__)
