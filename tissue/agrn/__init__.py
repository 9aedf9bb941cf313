"""The associative gene regulatory network: lineages, their regulator, and the paper's analyses."""

from tissue.lazy import exports

__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "AGRN": "regulator",
        "At": "gates",
        "Lineage": "lineage",
        "OnStage": "gates",
        "Transition": "lineage",
        "alternative_trajectories": "perturbations",
        "attractor_pools": "perturbations",
        "conditional": "lineage",
        "fit_decay": "fitting",
        "fork": "lineage",
        "lineage_diagram": "diagram",
        "linear": "lineage",
        "matrix_picture": "pictures",
        "misexpression": "perturbations",
        "motif_census": "motifs",
        "pca_trajectories": "pictures",
        "pearson": "correlations",
        "pearson_traces": "pictures",
        "phase_lengths": "fitting",
        "random_lineage": "synthetic",
        "robustness": "mutants",
        "stage_times": "correlations",
    },
)
