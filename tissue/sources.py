"""The text of users' functions, for recordings to keep."""

import inspect
import textwrap
from functools import lru_cache
from types import CodeType
from typing import Any


def source_of(function: Any) -> str:
    """A function's source, or its name where Python has kept none."""
    code = getattr(function, "__code__", None)
    name = getattr(function, "__qualname__", type(function).__name__)
    return (code and _source(code, code.co_filename)) or name


@lru_cache(maxsize=256)
def _source(code: CodeType, filename: str) -> str | None:
    try:
        return textwrap.dedent(inspect.getsource(code))
    except OSError:
        return None
