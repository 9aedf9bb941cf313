"""Project folders of CARDAMOM (Ventre, Herbach and others, doi:10.1371/journal.pcbi.1010962)."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.bursting.sources import options_of_arrays
from tissue.counts import read_counts
from tissue.counts.folders import PANEL, project_file, project_genes, project_rates
from tissue.regulator import PROTEIN


def _array(folder: str | Path, name: str, shape: tuple[int, ...]) -> np.ndarray:
    path = project_file(folder, f"cardamom/{name}.npy")
    try:
        array = np.lib.format.open_memmap(path, "r")  # so a false header allocates nothing
    except (ValueError, EOFError, OverflowError):
        raise ValueError(f"{path} is not a NumPy array of numbers") from None
    if array.shape != shape:
        raise ValueError(
            f"{path} has shape {array.shape}, but the project's other files need {shape}"
        )
    return checks.numbers(str(path), array)


def options_of_project(folder: str | Path, factor: float, threshold: float) -> dict[str, Any]:
    factor = checks.number("factor", factor, above=0)
    threshold = checks.number("threshold", threshold, least=0)
    genes, rates = project_genes(folder), project_rates(folder)
    size = len(genes) + 1
    basal, fitted = _array(folder, "basal", (size,)), _array(folder, "inter", (size, size))

    # The fit is on a smaller scale than a simulation needs. Most of the basal logit becomes
    # self-regulation, so that a gene keeps the state in which it starts.
    share = 2.5 / size
    inter = factor * fitted / (1 - 0.6 * share)
    inter[0] = factor * fitted[0]
    np.fill_diagonal(inter, factor * (fitted.diagonal() + (1 - share) * basal))
    inter[np.abs(inter) < threshold] = 0
    kinetics = [_array(folder, name, (size,)) for name in ("kmin", "kmax", "bet")]
    return options_of_arrays(genes, np.array(kinetics), rates.T, factor * share * basal, inter)


def cardamom_cells(folder: str | Path, time: float | None = None) -> pd.DataFrame:
    """The project's real cells of one time (by default the first), as states to start from.

    mRNA is the counts. Protein is the burst frequency that CARDAMOM assigned, over the gene's
    highest, which puts it on the scale on which a fully active gene has 1.
    """
    project_file(folder, PANEL)
    counts = read_counts(folder)
    genes, times = counts.genes, counts.cells["time"].to_numpy()
    time = times.min() if time is None else time
    checks.require_known("time", [time], np.unique(times).tolist())
    assigned = _array(folder, "data_bool", (len(times), len(genes) + 1))[times == time, 1:]
    highest = _array(folder, "kmax", (len(genes) + 1,))[1:]
    proteins = np.divide(assigned, highest, out=np.zeros_like(assigned), where=highest > 0)
    levels = np.hstack([counts.rows(times == time).toarray(), proteins])
    return pd.DataFrame(levels, columns=[*genes, *(PROTEIN + gene for gene in genes)])
