"""The Hopfield landscape: its regulator and potentials, fate coordinates, and their analyses."""

from tissue.lazy import exports

# A module must not have the name of a function, which importing it would then hide.
__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "Landscape": "regulator",
        "Potential": "potentials",
        "bifurcations": "diagram",
        "contours": "pictures",
        "decision_graph": "manifolds",
        "fixed_points": "equilibria",
        "make_basis": "labelled",
        "potential": "potentials",
        "read_basis": "basis",
        "rolling_movie": "rolling",
        "score": "scoring",
        "separation": "labelled",
        "simplex_flow": "pictures",
        "surface": "pictures",
        "synthetic_basis": "basis",
        "unstable_manifolds": "manifolds",
    },
)
