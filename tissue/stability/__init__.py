"""Will it pattern? Linear stability of a tissue's uniform state, worked out without simulating."""

from tissue.stability.analysis import Stability, analyze, critical, uniform_states

__all__ = ["Stability", "analyze", "critical", "uniform_states"]
