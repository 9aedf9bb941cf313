"""Bursting networks from time courses of single-cell counts, and what they say."""

from tissue.lazy import exports

__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "Report": "reports",
        "infer": "networks",
        "rank_edges": "networks",
        "report": "reports",
        "select_genes": "selection",
        "stemness": "ordering",
        "windows": "ordering",
    },
)
