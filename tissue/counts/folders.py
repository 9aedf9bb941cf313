"""Counts that come as a folder: from 10x's Cell Ranger, or a project of CARDAMOM."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks, tables
from tissue.counts.orientation import Sheet

PANEL, GENE_LIST = "Data/panel_real.txt", "Data/panel_genes.txt"
RATES = "Rates/degradation_rates.txt"
_NOT_GENES = ["Antibody Capture", "CRISPR Guide Capture", "Multiplexing Capture", "Peaks"]


def read_sheet(folder: Path) -> Sheet:
    if (folder / PANEL).is_file():
        return _of_project(folder)
    matrices = sorted([*folder.glob("*matrix.mtx"), *folder.glob("*matrix.mtx.gz")])
    if not matrices:
        raise ValueError(f"{folder} has neither 10x's matrix.mtx nor CARDAMOM's {PANEL}")
    if len({path.name.removesuffix(".gz") for path in matrices}) > 1:
        raise ValueError(f"{folder} has several matrices; name one, such as {matrices[0]}")
    return read_10x(matrices[0])


def read_10x(path: Path) -> Sheet:
    """From the matrix's file, with the lists of genes and cells that lie beside it."""
    from scipy.io import mminfo, mmread

    prefix = path.name.removesuffix(".gz").removesuffix(".mtx").removesuffix("matrix")

    def listed(*kinds: str) -> list[list[str]]:
        names = [f"{prefix}{kind}.tsv{end}" for kind in kinds for end in ("", ".gz")]
        for file in (path.with_name(x) for x in names if path.with_name(x).is_file()):
            lines = filter(None, map(str.strip, tables.read_lines(file, 10)))
            return [line.replace('"', "").split("\t") for line in lines]
        raise FileNotFoundError(f"{path} needs {names[0]} beside it")

    features, cells = listed("features", "genes"), [row[0] for row in listed("barcodes")]
    try:
        *shape, n_stored = mminfo(path)[:3]
        if sorted(shape) != sorted([len(features), len(cells)]):
            raise ValueError(
                f"it is {shape[0]:,} × {shape[1]:,}, but the lists beside it have "
                f"{len(features):,} genes and {len(cells):,} cells, a line each with no header"
            )
        if n_stored > shape[0] * shape[1]:
            raise ValueError(f"its header promises {n_stored:,} values, more than fit in it")
        checks.require_memory(str(path), 30 * n_stored, "convert it to h5ad")
        matrix = sparse.coo_array(mmread(path))
    except (ValueError, EOFError, OSError, OverflowError) as error:
        raise ValueError(f"{path} cannot be read as a matrix of counts: {error}") from None
    return of_features(path, matrix if shape[0] == len(features) else matrix.T, features, cells)


def of_features(path: Path, matrix: Any, features: Sequence[Sequence[str]], cells: Any) -> Sheet:
    """From features × cells, of which antibodies, guides and peaks are left out."""
    kinds = np.array([row[2] if len(row) > 2 else "" for row in features], dtype=object)
    is_gene = kinds == "Gene Expression"
    if not is_gene.any():  # a third column may hold something else, such as the biotype
        is_gene = ~np.isin(kinds, _NOT_GENES)
    names = [row[:2][-1] for row in features]
    genes = pd.DataFrame({"id": [row[0] for row in features]}, names)[is_gene]
    matrix = sparse.csr_array(matrix.T)
    matrix = matrix if is_gene.all() else matrix[:, is_gene]
    return Sheet(str(path), matrix, pd.DataFrame(index=cells), genes, "columns", certain=True)


def project_file(folder: str | Path, name: str) -> Path:
    path = Path(folder).expanduser() / name
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not a whole CARDAMOM project: it has no {name}")
    return path


def project_genes(folder: str | Path) -> list[str]:
    """Without the stimulus, which is listed first."""
    rows = tables.read_rows(project_file(folder, GENE_LIST))
    return [row.fields[-1].split()[-1] for row in rows[1:]]


def project_rates(folder: str | Path) -> np.ndarray:
    """The stimulus and the genes × the decay rates of mRNA and protein."""
    size, path = len(project_genes(folder)) + 1, project_file(folder, RATES)
    rates = tables.read_numbers(path)
    if rates.shape != (size, 2):
        raise ValueError(
            f"{path} has shape {rates.shape}, but the stimulus and the genes need ({size}, 2)"
        )
    return rates


def _of_project(folder: Path) -> Sheet:
    genes, panel = project_genes(folder), tables.read_numbers(folder / PANEL)[:, 1:]
    if len(panel) != len(genes) + 2:
        raise ValueError(
            f"{folder / PANEL} has {len(panel)} rows, but times, stimulus and genes need "
            f"{len(genes) + 2}"
        )
    cells = pd.DataFrame({"time": panel[0]})
    if (path := folder / "Data/cell_types.txt").is_file():
        types = [line.strip() for line in tables.read_lines(path) if line.strip()]
        if len(types) != len(cells):
            raise ValueError(f"{path} has {len(types)} labels, but there are {len(cells)} cells")
        cells["cell_type"] = types
    return Sheet(
        str(folder), panel[2:].T, cells, pd.DataFrame(index=genes), "columns", certain=True
    )
