"""The small neural network behind `classify`: what it sees of a course, and its layers.

benchmarks/train_classifier.py fits the weights in network.json, with these same functions.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tissue.landscape.course import MAX_STAGES, Course

CLASSES = ("double_cusp", "heteroclinic_flip", "triple_cusp")
KINDS = ("decision", "no transit", "no fate", "other")
WEIGHTS = Path(__file__).with_name("network.json")
_PROGRESS, _BIAS = np.linspace(-0.2, 1.4, 9), np.linspace(0, 1.25, 6)
_WIDEST = 1.1  # the bias of the latest cells, which is 1 without distortion
_MANY = 400  # cells a stage; training has seen no more


def features(course: Course) -> np.ndarray:
    """Stages × features, with rows of zeros up to `MAX_STAGES`. The first feature is 1."""
    # Counts of related types can score with the fates far apart, beyond what training has seen.
    # Narrowing the frame keeps a straight path straight.
    square = np.mean(course.points[-course.sizes[-1] :, 1] ** 2) - course.noise[1, 1]
    narrowed = course.points / [1, max(1, square / _WIDEST**2) ** 0.5]
    u, v = np.clip(narrowed, [-1.5, -2.5], [2.5, 2.5]).T
    side, sizes = np.abs(v), course.sizes
    ends = sizes.cumsum()[:-1]
    along, across = np.split(_bumps(u, _PROGRESS), ends), np.split(_bumps(side, _BIAS), ends)
    density = np.array([(x.T @ y).ravel() / len(x) for x, y in zip(along, across, strict=True)])
    plain = np.column_stack([u, v, side])
    means = course.means(plain)
    du, dv, dside = (plain - np.repeat(means, sizes, axis=0)).T
    products = [du * du, dv * dv, dside * dside, du * dv, du * dside, du * du * du, du * dv * dv]
    moments = course.means(np.column_stack([*products, u * u - v * v, (du - dside) ** 2]))
    columns = [
        np.ones(len(sizes)),
        np.log(np.minimum(sizes, _MANY) / 50) / 2,
        np.full(len(sizes), len(sizes) / MAX_STAGES),
        2 * means - 1,
        4 * (means[:, 0] - means[:, 2]),
        2 * np.sign(moments) * np.sqrt(np.abs(moments)),
        2 * np.sqrt(density),  # the root lets a few cells in transit show
    ]
    return np.pad(np.column_stack(columns), [(0, MAX_STAGES - len(sizes)), (0, 0)])


def _bumps(values: np.ndarray, centers: np.ndarray) -> np.ndarray:
    return np.exp(-2 * ((values[:, None] - centers) / (centers[1] - centers[0])) ** 2)


def logits(weights: Mapping[str, Any], stages: Any, xp: Any = np) -> tuple[Any, Any]:
    """Of `CLASSES` and of `KINDS`, from courses × stages × features. `xp` is NumPy or JAX's."""
    present = stages[..., :1]
    count = present.sum(axis=1)
    last = present - xp.concatenate([present[:, 1:], 0 * present[:, :1]], axis=1)
    own = xp.maximum(stages @ weights["stage"], 0)
    whole = xp.concatenate([own[:, 0], (own * last).sum(axis=1), own.sum(axis=1) / count], axis=1)
    previous = xp.concatenate([own[:, :1], own[:, :-1]], axis=1)
    context = (whole @ weights["whole"] + weights["context_offset"])[:, None]
    seen = xp.maximum(own @ weights["own"] + previous @ weights["previous"] + context, 0) * present
    pooled = xp.concatenate([seen.max(axis=1), seen.sum(axis=1) / count], axis=1)
    hidden = xp.maximum(pooled @ weights["pooled"] + weights["pooled_offset"], 0)
    out = hidden @ weights["out"] + weights["out_offset"]
    return out[:, : len(CLASSES)], out[:, len(CLASSES) :]


@cache
def trained() -> dict[str, np.ndarray]:
    return {name: np.array(x) for name, x in json.loads(WEIGHTS.read_text("utf-8")).items()}
