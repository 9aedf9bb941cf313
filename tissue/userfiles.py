"""The files that a scenario stands on: its script, the modules beside it, and its data."""

from __future__ import annotations

import ast
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

MAX_DATA_BYTES = 64 * 10**6


@dataclass(frozen=True)
class File:
    """A file of the user's. Its `content` is None if it is too large to send."""

    path: str
    digest: str
    content: bytes | None

    @classmethod
    def read(cls, path: Path, *, send: bool = True) -> File:
        return cls(str(path), digest_of(path), path.read_bytes() if send else None)

    def is_here(self) -> bool:
        return Path(self.path).is_file() and digest_of(Path(self.path)) == self.digest


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def data_files(values: Iterable[Any]) -> dict[str, File]:
    files, room = {}, MAX_DATA_BYTES
    for value in values:
        if isinstance(value, PurePath) or (isinstance(value, str) and PurePath(value).suffix):
            with suppress(OSError, RuntimeError):  # any text can come here
                path = Path(value).expanduser().absolute()
                if str(value) not in files and path.is_file():
                    size = path.stat().st_size
                    files[str(value)] = File.read(path, send=size <= room)
                    room -= size if size <= room else 0
    return files


def files_of(root: Path, name: str) -> list[Path]:
    if (root / f"{name}.py").is_file():
        return [root / f"{name}.py"]
    return sorted((root / name).rglob("*.py")) if name != "tissue" else []


def with_imports(root: Path, paths: list[Path]) -> dict[str, File]:
    """These files, and all beside them that they import, also from inside functions."""
    files: dict[str, File] = {}
    for path in paths:  # which grows
        if (name := path.relative_to(root).as_posix()) not in files:
            files[name] = File.read(path)
            for module in _imports(path) if path.suffix == ".py" else ():
                paths += files_of(root, module.partition(".")[0])
    return files


def _imports(path: Path) -> Iterator[str]:
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
