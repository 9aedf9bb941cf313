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
        "potential": "potentials",
        "rolling_movie": "rolling",
        "simplex_flow": "pictures",
        "surface": "pictures",
        "unstable_manifolds": "manifolds",
    },
)
