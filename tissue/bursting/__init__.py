"""The bursting gene network: its regulator, and simulated single-cell experiments."""

from tissue.lazy import exports

__getattr__, __dir__, __all__ = exports(
    __name__, {"Bursting": "regulator", "cardamom_cells": "cardamom", "snapshots": "experiments"}
)
