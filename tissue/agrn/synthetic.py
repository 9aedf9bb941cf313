"""Made-up lineages of any size."""

import numpy as np
import pandas as pd

from tissue import checks
from tissue.agrn.lineage import Lineage, Transition


def random_lineage(
    n_forks: int = 454,
    n_linear: int = 137,
    n_genes: int = 2435,
    *,
    redrawn: float = 0.2,
    share_on: float = 0.3,
    seed: int = 0,
) -> Lineage:
    """A random tree, by default as large as the paper's C. elegans embryo. Nothing in it is real.

    Each fork has a trigger of its own. A stage's name is its mother's, with ``a`` added for the
    default branch, ``b`` for the triggered one and ``l`` for a linear step.

    Parameters
    ----------
    redrawn
        The share of genes that are drawn again at each transition: 1 gives unrelated stages.

    >>> random_lineage()
    <Lineage: 1,046 stages, 2,435 shared genes, 454 triggers>
    """
    for name, count in ("n_forks", n_forks), ("n_linear", n_linear), ("n_genes", n_genes):
        checks.whole_number(name, count, least=0)
    for name, share in ("redrawn", redrawn), ("share_on", share_on):
        if checks.number(name, share, least=0) > 1:
            raise ValueError(f"{name} is a share, so it must be at most 1, not {share}")
    random = np.random.default_rng(seed)
    on, tips, transitions = {"P": random.random(n_genes) < share_on}, ["P"], []
    for forks in random.permutation(np.repeat([True, False], [n_forks, n_linear])):
        # Tips grow roughly in the order of their birth, so all paths are about as long.
        mother = tips.pop(random.integers(len(tips) // 2 + 1))
        for letter in "ab" if forks else "l":
            changed = random.random(n_genes) < redrawn
            on[mother + letter] = np.where(changed, random.random(n_genes) < share_on, on[mother])
            trigger = f"to_{mother}b" if letter == "b" else None
            transitions.append(Transition(mother, mother + letter, trigger))
            tips.append(mother + letter)
    genes = [f"synthetic_{k + 1}" for k in range(n_genes)]
    return Lineage(pd.DataFrame(np.array([*on.values()]).T, genes, list(on)), transitions)
