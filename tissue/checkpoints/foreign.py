"""Other libraries' objects. They cannot be saved, so it must show when they change."""

import hashlib
import io
import logging
import marshal
import random
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from tissue.fingerprint import CACHED_FUNCTION, Fingerprint

# Callbacks may draw from NumPy's and Python's global generators.
GENERATORS = [np.random.random.__self__, random.random.__self__]  # type: ignore[attr-defined]
_STATELESS = (ModuleType, type, FunctionType, Dispatcher, logging.Logger, io.IOBase)
_LARGE_GRAPH = 1000


def is_graph(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("networkx"), "Graph", ()))


def is_used_up(value: Any) -> bool:
    """Whether reading it changes it, in a way that cannot be kept."""
    console = any(value is each for each in (sys.stdout, sys.stderr))
    closed = isinstance(value, io.IOBase) and value.closed
    return not (console or closed) and isinstance(value, Iterator)


def is_stateless(value: Any) -> bool:
    """Whether nothing that a run does to it can bear on the run."""
    library = type(value).__module__.partition(".")[0]
    frozen = is_graph(value) and getattr(value, "frozen", False)
    return isinstance(value, _STATELESS) or library in ("tissue", "tqdm") or frozen


def digest_of(value: Any) -> str | None:
    """Good only within this process."""
    if is_stateless(value):
        return None
    if isinstance(value, CACHED_FUNCTION):  # it may have drawn what it remembers
        return str(value.cache_info().misses)
    if is_graph(value):
        return plain_graph_digest(value)
    try:
        return Fingerprint(value, skipping=GENERATORS).digest
    except Exception:  # whatever its way of pickling raises
        return None


def plain_graph_digest(value: Any) -> str | None:
    """For a large graph of built-in types only, which would take seconds to take apart."""
    if not is_graph(value) or len(value) < _LARGE_GRAPH:
        return None
    try:
        return hashlib.sha256(marshal.dumps([value.graph, value._node, value._adj], 2)).hexdigest()
    except ValueError:
        return None
