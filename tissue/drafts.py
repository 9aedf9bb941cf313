"""Files that appear whole or not at all, whatever stops the writing."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which then takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.stem}.{os.getpid()}.draft{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_leftovers(path: Path) -> None:
    """Remove the drafts of `path` that kills have left. Nobody else may be writing it."""
    for draft in path.parent.glob(f".{glob.escape(path.stem)}.*.draft{glob.escape(path.suffix)}"):
        draft.unlink()
