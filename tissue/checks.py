"""Checks on users' input, with messages that say what arrived and what was needed."""

import difflib
import errno
import math
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import psutil


def unknown(kind: str, name: object, known: Iterable[object]) -> str:
    """The message for a name that is not among `known`, with the nearest one that is."""
    names = [str(each) for each in known]
    by_case = {each.casefold(): each for each in names}
    message = f"unknown {kind} {name!r}"
    nearest = difflib.get_close_matches(str(name).casefold(), by_case, n=1, cutoff=0.5)
    if nearest:
        message += f"; did you mean {by_case[nearest[0]]!r}?"
    if len(names) <= 12:
        message += f" (known: {', '.join(names) or 'none'})"
    return message


def require_known(kind: str, names: Iterable[Any], known: Collection[Any]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(unknown(kind, name, known))


def name_list(names: str | Iterable[str]) -> list[str]:
    """Several names, where a lone string is one name and not its letters."""
    return [names] if isinstance(names, str) else list(names)


def number(what: str, value: Any, *, above: float = -math.inf, least: float = -math.inf) -> float:
    """A finite number, greater than `above` and at least `least`."""
    if not isinstance(value, (float, int, Real, np.bool_)):  # the first two are far quicker
        raise TypeError(f"{what} must be a number, not {value!r}")
    result = float(value)
    if not math.isfinite(result):
        raise ValueError(f"{what} must be finite, not {value}")
    if result <= above:
        raise ValueError(f"{what} must be greater than {above:g}, not {value}")
    if result < least:
        raise ValueError(f"{what} must be at least {least:g}, not {value}")
    return result


def share(what: str, value: Any) -> float:
    if number(what, value, least=0) > 1:
        raise ValueError(f"{what} must be a share from 0 to 1, not {value}")
    return float(value)


def whole_number(what: str, value: Any, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{what} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{what} must be at least {least}, not {value}")
    return int(value)


_seeds: ContextVar[list[int] | None] = ContextVar("seeds", default=None)


def seed_or_drawn(seed: int | None) -> int:
    if seed is not None:
        return whole_number("seed", seed, least=0)
    if (coming := seeds_to_come()) is None:
        return secrets.randbits(48)
    seed, coming[0] = coming[0], coming[0] + 2**48
    return seed


def seeds_to_come() -> list[int] | None:
    """Within `seeds_from`, a list of the next seed, which a checkpoint can keep."""
    return _seeds.get()


@contextmanager
def seeds_from(seed: Any) -> Iterator[None]:
    """Within this, seeds that would be drawn follow from `seed`, if it is a whole number."""
    token = _seeds.set([int(seed)] if isinstance(seed, Integral) else _seeds.get())
    try:
        yield
    finally:
        _seeds.reset(token)


def numbers(what: str, values: Any) -> np.ndarray:
    """A new float array in which every value is finite."""
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must hold numbers: {error}") from None
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0]
        where = f" at index {', '.join(map(str, place))}" if place.size else ""
        raise ValueError(f"{what} must be finite, but has {array[tuple(place)]}{where}")
    return array


def require_memory(what: str, n_bytes: float, remedy: str) -> None:
    """Refuse an allocation that would take most of the memory that is free."""
    if n_bytes < 2**26:
        return
    free = psutil.virtual_memory().available
    if n_bytes > 0.8 * free:
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free; "
            f"{remedy}"
        )


def new_path(path: str | Path, overwrite: bool) -> Path:
    """A path to write to, whose folder exists and which holds no earlier result."""
    path = Path(path).expanduser()
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} already exists; choose another name or pass overwrite=True")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def refuse_earlier(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file, but the results need a folder")
    for name in names:
        if (folder / name).exists() and not overwrite:
            raise FileExistsError(
                f"{folder} already holds {name}; choose another folder with --out, or pass "
                "--overwrite"
            )


@contextmanager
def advising_when_full(folder: Path, advice: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(error.errno, f"no room to write in {folder}. {advice}") from error


def extra(module: str, name: str) -> Any:
    """A library that comes with one of this package's extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {error.name}, which is not installed. It comes with the extra {name!r}: "
            f'in a clone of tissue, run pip install ".[{name}]"'
        ) from None
