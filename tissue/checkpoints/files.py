"""The checkpoint file: a zip archive of JSON and of NumPy arrays, each with its checksum."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tissue import checks
from tissue.drafts import replacing

# The attributes of all objects that are state belong to the format. To change one, raise
# the version, convert older nodes in `state_of`, and add a file with tests/stored_checkpoint.py.
FORMAT, FORMAT_VERSION = "tissue-checkpoint", 1
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    RuntimeError,
)


def write(
    path: Path, header: dict[str, Any], nodes: Any = None, arrays: Sequence[np.ndarray] = ()
) -> None:
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, **header, "n_arrays": len(arrays)}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr("header.json", json.dumps(header, indent=1))
        archive.writestr("state.json", json.dumps(nodes), zipfile.ZIP_DEFLATED, 1)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            checks.require_memory(str(path), size, "resume on a larger machine")
            yield archive
    except _DAMAGE as error:
        raise ValueError(f"{path} is truncated, damaged or not a checkpoint: {error}") from None


def header_of(path: Path) -> dict[str, Any]:
    with _opened(path) as archive:
        header = json.loads(archive.read("header.json"))
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        if header["format_version"] <= FORMAT_VERSION:
            return {
                name: header[name]
                for name in ("about", "setting", "replaces", "progress", "n_arrays")
            }
    raise ValueError(
        f"{path} has format {header['format_version']}, and this release reads {FORMAT_VERSION}; "
        "it needs a newer version of tissue"
    )


def state_of(path: Path, n_arrays: int) -> tuple[Any, list[np.ndarray]]:
    with _opened(path) as archive:
        arrays = []
        for number in range(n_arrays):
            with archive.open(f"{number}.npy") as file:
                arrays.append(np.lib.format.read_array(file, allow_pickle=False))
                file.read()  # the checksum is compared at the end
        return json.loads(archive.read("state.json")), arrays
