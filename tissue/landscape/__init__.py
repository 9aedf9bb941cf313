"""The Hopfield landscape: its regulator and potentials, fate coordinates, and their analyses."""

from tissue.landscape.regulator import Landscape

__all__ = ["Landscape"]
