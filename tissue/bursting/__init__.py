"""The bursting gene network: its regulator, and simulated single-cell experiments."""

from tissue.bursting.cardamom import cardamom_cells
from tissue.bursting.experiments import snapshots
from tissue.bursting.regulator import Bursting

__all__ = ["Bursting", "cardamom_cells", "snapshots"]
