"""Where pictures are written: checked before the work, and whole or not at all."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from tissue import checks


def destination(path: str | Path, suffixes: Collection[str], overwrite: bool) -> Path:
    path = Path(path).expanduser()
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{path}: {checks.unknown('suffix', path.suffix, suffixes)}")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; choose another name")
    return checks.new_path(path, overwrite)


@contextmanager
def draft(path: Path, overwrite: bool) -> Iterator[Path]:
    """A file to write, which becomes `path` only if the block ends well."""
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        # ffmpeg reads meaning into colons and dashes, so the name is plain and absolute.
        file = Path(folder).resolve() / f"picture{path.suffix.lower()}"
        yield file
        # Something else may have taken the name during a long render.
        file.replace(checks.new_path(path, overwrite))
