"""The associative gene regulatory network: lineages, their regulator, and the paper's analyses."""

from tissue.agrn.correlations import pearson, stage_times
from tissue.agrn.gates import At, OnStage
from tissue.agrn.lineage import Lineage, Transition, conditional, fork, linear
from tissue.agrn.regulator import AGRN
from tissue.agrn.synthetic import random_lineage

__all__ = [
    "AGRN",
    "At",
    "Lineage",
    "OnStage",
    "Transition",
    "conditional",
    "fork",
    "linear",
    "pearson",
    "random_lineage",
    "stage_times",
]
