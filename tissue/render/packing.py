"""Arrays of whole numbers as short text. `web/unpack.js` undoes each step."""

import base64
import zlib
from itertools import pairwise
from typing import Any

import numpy as np

Packed = dict[str, Any]


def plain(numbers: Any, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> Packed:
    """Numbers that fit 31 bits. The nearer they are to zero, the less room they take."""
    signed = np.ravel(numbers).astype("<i4")
    folded = ((signed << 1) ^ (signed >> 31)).astype("<i4", copy=False)
    width = max(1, (int(folded.view("<u4").max(initial=0)).bit_length() + 7) // 8)
    # High bytes are mostly zero, so they compress best if they stand together.
    planes = folded.view(np.uint8).reshape(-1, 4).T[:width]
    deflate = zlib.compressobj(5, strategy=strategy)
    data = deflate.compress(planes.tobytes()) + deflate.flush()
    return {"packed": base64.b64encode(data).decode(), "width": width}


def running(numbers: Any) -> Packed:
    """Numbers of which each is near the one before."""
    return plain(np.diff(np.ravel(numbers), prepend=0)) | {"running": True}


def over_time(numbers: np.ndarray, nodes: np.ndarray, starts: np.ndarray, bits: int = 30) -> Packed:
    """A number from 0 to 2**bits - 1 for each row, as the change since its node's last row."""
    changes = numbers.astype(np.int32)
    last = np.zeros(nodes.max(initial=0) + 1, dtype=np.int32)
    for first, stop in pairwise(starts):
        changes[first:stop] -= last[nodes[first:stop]]
        last[nodes[first:stop]] = numbers[first:stop]
    # Changes wrap around, so that even pure noise takes no more bits than the numbers had.
    half = 2 ** (bits - 1)
    changes = ((changes + half) & (2 * half - 1)) - half
    return plain(changes, zlib.Z_RLE) | {"bits": bits}
