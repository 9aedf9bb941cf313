"""One process at a time, for files that two would spoil."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock


@contextmanager
def exclusive(path: Path, what: str) -> Iterator[None]:
    """Hold the lock file `path`, which the system frees after a kill. `what` is who else has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path)
    try:
        with suppress(NotImplementedError):  # some clusters' file systems have no locks
            lock.acquire(blocking=False)
    except filelock.Timeout:
        raise FileExistsError(f"{what}; wait for it, or stop it") from None
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()
