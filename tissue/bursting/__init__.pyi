from .cardamom import cardamom_cells as cardamom_cells
from .experiments import snapshots as snapshots
from .regulator import Bursting as Bursting
