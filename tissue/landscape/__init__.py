"""The Hopfield landscape: its regulator and potentials, fate coordinates, and their analyses."""

from tissue.lazy import exports

# A module must not have the name of a function, which importing it would then hide.
__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "Landscape": "regulator",
        "Potential": "potentials",
        "Verdict": "classifier",
        "bifurcations": "diagram",
        "classify": "classifier",
        "contours": "pictures",
        "decision_graph": "manifolds",
        "densities": "density",
        "fixed_points": "equilibria",
        "make_basis": "labelled",
        "potential": "potentials",
        "read_basis": "basis",
        "rolling_movie": "rolling",
        "score": "scoring",
        "separation": "labelled",
        "signatures": "path_fit",
        "simplex_flow": "pictures",
        "snapshots": "experiments",
        "surface": "pictures",
        "synthetic_basis": "basis",
        "two_fate_clones": "clones",
        "unstable_manifolds": "manifolds",
    },
)
