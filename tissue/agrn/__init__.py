"""The associative gene regulatory network: lineages, their regulator, and the paper's analyses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tissue.agrn.correlations import pearson, stage_times
from tissue.agrn.fitting import fit_decay, phase_lengths
from tissue.agrn.gates import At, OnStage
from tissue.agrn.lineage import Lineage, Transition, conditional, fork, linear
from tissue.agrn.motifs import motif_census
from tissue.agrn.mutants import robustness
from tissue.agrn.perturbations import alternative_trajectories, attractor_pools, misexpression
from tissue.agrn.regulator import AGRN
from tissue.agrn.synthetic import random_lineage

if TYPE_CHECKING:
    from tissue.agrn.diagram import lineage_diagram
    from tissue.agrn.pictures import matrix_picture, pca_trajectories, pearson_traces

# These load on first use, since they import matplotlib.
_PICTURES = {
    "lineage_diagram": "diagram",
    "matrix_picture": "pictures",
    "pca_trajectories": "pictures",
    "pearson_traces": "pictures",
}

__all__ = [
    "AGRN",
    "At",
    "Lineage",
    "OnStage",
    "Transition",
    "alternative_trajectories",
    "attractor_pools",
    "conditional",
    "fit_decay",
    "fork",
    "lineage_diagram",
    "linear",
    "matrix_picture",
    "misexpression",
    "motif_census",
    "pca_trajectories",
    "pearson",
    "pearson_traces",
    "phase_lengths",
    "random_lineage",
    "robustness",
    "stage_times",
]


def __getattr__(name: str) -> Any:
    if name not in _PICTURES:
        raise AttributeError(f"module 'tissue.agrn' has no attribute {name!r}")
    return getattr(import_module(f"tissue.agrn.{_PICTURES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
