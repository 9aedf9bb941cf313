"""Bursting networks from time courses of single-cell counts, and what they say."""

from tissue.lazy import exports

__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "infer": "networks",
        "rank_edges": "networks",
    },
)
