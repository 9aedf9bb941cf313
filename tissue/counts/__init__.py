"""Single-cell counts, from files and from memory. Scoring and inference read them here alone."""

from tissue.counts.matrix import Counts
from tissue.counts.reading import read_counts

__all__ = ["Counts", "read_counts"]
