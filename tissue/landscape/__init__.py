"""The Hopfield landscape: its regulator and potentials, fate coordinates, and their analyses."""

from tissue.lazy import exports

# A module must not have the name of a function, which importing it would then hide.
__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "Landscape": "regulator",
        "Potential": "potentials",
        "make_basis": "labelled",
        "potential": "potentials",
        "read_basis": "basis",
        "score": "scoring",
        "separation": "labelled",
        "synthetic_basis": "basis",
    },
)
