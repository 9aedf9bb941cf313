"""The three classes of decision between two fates, as potentials V(X, Y; f, k).

Potentials and attractor positions are those of Yampolskaya, Ikonomou and Mehta, arXiv:2506.04219.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tissue.engine.compiling import inline


@dataclass(frozen=True)
class Potential:
    """The progenitor lies at (0, y0), the first fate at (-x1, y1) and the second at (x1, y1)."""

    gradient: Callable[[float, float, float, float], tuple[float, float]]
    y0: float
    x1: float
    y1: float

    @property
    def positions(self) -> np.ndarray:
        """(X, Y) × (progenitor, first fate, second fate)."""
        return np.array([[0, -self.x1, self.x1], [self.y0, self.y1, self.y1]])


@inline
def _double_cusp(x: float, y: float, f: float, k: float) -> tuple[float, float]:
    """V = X⁴ + 4X²Y + Y⁴ - Y³ + Y² + fX - kY"""
    return 4 * x * (x**2 + 2 * y) + f, 4 * x**2 + y * (y * (4 * y - 3) + 2) - k


@inline
def _triple_cusp(x: float, y: float, f: float, k: float) -> tuple[float, float]:
    """V = X⁶ - X⁴ + X² + 2X²Y + 4Y⁴ - Y² + fX + kY"""
    return x * (x**2 * (6 * x**2 - 4) + 2 + 4 * y) + f, 2 * x**2 + y * (16 * y**2 - 2) + k


@inline
def _heteroclinic_flip(x: float, y: float, f: float, k: float) -> tuple[float, float]:
    """V = X⁴ + 2X²Y + Y⁴ - Y³ - Y² + fX + kY"""
    return 4 * x * (x**2 + y) + f, 2 * x**2 + y * (y * (4 * y - 3) - 2) + k


POTENTIALS = {
    "double_cusp": Potential(_double_cusp, y0=0.085, x1=1.349, y1=-0.911),
    "triple_cusp": Potential(_triple_cusp, y0=0.345, x1=0.838, y1=-0.537),
    "heteroclinic_flip": Potential(_heteroclinic_flip, y0=0.82, x1=0.964, y1=-0.877),
}
