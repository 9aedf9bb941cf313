"""Agent-based tissue simulation: cells with gene regulators that signal on a lattice."""

import lazy_loader

# The public names are in __init__.pyi. Each loads on first use, so that help comes at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
