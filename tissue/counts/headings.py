"""The headings that mark a row or a column of a table as something other than counts."""

import re

from tissue.tables.labels import CELLS, GENES, UNNAMED

HOURS = {
    "s|sec|second": 1 / 3600,
    "min|minute": 1 / 60,
    "h|hr|hour|hpf|hpi": 1,
    "d|day|dpf|dpi|e": 24,
    "w|wk|week": 168,
    "month": 730.5,
    "yr|year": 8766,
}
TIME = re.compile(
    r"(minute|hour|day|week)s?|[hd]p[fi]"
    rf"|time(s|[ _.-]?points?)?([ _.(\[-]*(in[ _.])?({'|'.join(HOURS)})s?[.)\]]?)?",
    re.IGNORECASE,
)
# As Seurat, scanpy, HTSeq and STAR name them. None may be a gene, or a cell such as cluster_1.
OF_CELLS = re.compile(
    rf"{TIME.pattern}|([a-z]++\d*_)?pseudotime|stimulus|cell[ _.-]?(type|label)s?"
    r"|seurat_clusters|orig\.ident"
    r"|(leiden|louvain)(_\S+)?|[a-z]++_snn_res\.[\d.]+|batch|sample|replicate|clone|window|stemness"
    r"|stage|condition|treatment|dose|donor|plate|well|phase|age|size[_.]?factors?"
    r"|n(count|feature)_\w+|numi|ngene|(log1p_)?n_genes\w*|percent[._]\S+|pct_counts_\w+"
    r"|[^._]++[._]scores?|(umap|t-?sne)[ _.]?\d|pc_\d+"
    r"|__[a-z_]+|n_(unmapped|multimapping|nofeature|ambiguous)",
    re.IGNORECASE,
)
OF_GENES = re.compile(
    r"(gene[ _.]?)?(length|start|end|biotype)|width|chr|chromosome|strand|n_cells\w*", re.IGNORECASE
)
OF_EITHER = re.compile(r"(type|label|cluster)s?|(log1p_)?(n|total)_counts\w*", re.IGNORECASE)
_ANY = re.compile(
    "|".join(x.pattern for x in (UNNAMED, GENES, CELLS, OF_CELLS, OF_GENES, OF_EITHER)), re.I
)


def is_annotation(label: str) -> bool:
    return bool(label and _ANY.fullmatch(label))


def hours_in(word: str) -> float | None:
    """The length of a unit of time, if this is one."""
    return next((x for names, x in HOURS.items() if re.fullmatch(f"({names})s?", word)), None)
