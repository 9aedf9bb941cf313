"""Networks as JSON files, and as HARISSA's models."""

from __future__ import annotations

import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.drafts import replacing

if TYPE_CHECKING:
    from tissue.bursting.regulator import Bursting

FORMAT, FORMAT_VERSION = "tissue-network", 1
MAX_BYTES = 500_000_000
_KINETICS = (
    "basal",
    "mrna_decay",
    "protein_decay",
    "min_frequency",
    "max_frequency",
    "burst_size",
    "translation",
)


def save(network: Bursting, path: str | Path, overwrite: bool) -> Path:
    path = checks.new_path(path, overwrite)
    if np.ndim(network.parameters["speed"]):
        raise ValueError("a speed per cell belongs to a tissue; save network(speed=1)")
    if network.fate_names:
        warnings.warn("fates are code, and are not saved; give them again to load", stacklevel=3)
    content = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "genes": list(network.genes),
        "inputs": list(network.inputs),
        "burn_in": network.burn_in,
        "speed": network.parameters["speed"],
        "notes": dict(network.notes),
        "kinetics": _columns(network.kinetics),
        "edges": _columns(network.edges),
        "start": None if network.start is None else _columns(network.start),
    }
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, ensure_ascii=False, allow_nan=False), "utf-8")
    return path


def _columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("list")


def load(make: type[Bursting], path: str | Path) -> Bursting:
    file = Path(path).expanduser()
    file = file / "network.json" if file.is_dir() else file
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"{file} is over the limit of {MAX_BYTES / 1e6:g} MB for a network")
    try:
        content = json.loads(file.read_bytes())
        if content["format"] != FORMAT:
            raise ValueError(f"its format is {content['format']!r}")
        version = content["format_version"]
        if version <= FORMAT_VERSION:
            return make(**_options(content))
    except KeyError as error:
        raise ValueError(f"{file} is not a whole saved network: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{file} is not a whole saved network: {error}") from None
    raise ValueError(f"{file} has format {version}, which needs a newer version of tissue")


def _options(content: dict[str, Any]) -> dict[str, Any]:
    edges, genes, start = pd.DataFrame(content["edges"]), content["genes"], content["start"]
    pairs = pd.Index(zip(edges["source"], edges["target"], strict=True), tupleize_cols=False)
    for source, target in pairs[pairs.duplicated()]:
        raise ValueError(f"the edge {source} → {target} is listed twice")
    # One that is absent would silently get its default.
    kinetics = {name: content["kinetics"][name] for name in _KINETICS} | content["kinetics"]
    return {
        "weights": dict(zip(pairs, edges["weight"], strict=True)),
        "start": None if start is None else pd.DataFrame(start),
        "evidence": edges.astype({"stability": float}) if "stability" in edges else None,
        **{name: content[name] for name in ("genes", "inputs", "burn_in", "speed", "notes")},
        **{name: pd.Series(values, genes) for name, values in kinetics.items()},
    }


def to_harissa(network: Bursting) -> Any:
    rates, size = network.kinetics, len(network.genes) + 1
    d0, d1, highest = rates["mrna_decay"], rates["protein_decay"], rates["max_frequency"]
    obstacles = {
        "inputs besides the stimulus": len(network.inputs) > 1,
        "promoters with two states": network.two_state,
        "a speed other than 1": np.any(network.parameters["speed"] != 1),
        "a gene whose mRNA and protein decay at one rate": (d0 == d1).any(),
        "a gene whose min_frequency is above its highest": (rates["min_frequency"] > highest).any(),
    }
    for obstacle in (name for name, found in obstacles.items() if found):
        raise ValueError(f"HARISSA cannot simulate this network, which has {obstacle}")
    # It divides by the highest frequency, and fixes the scale of proteins by it.
    silent = (highest == 0).to_numpy()
    highest = highest.mask(silent, 2 * d0)
    scales = rates["translation"] * highest * rates["burst_size"] / (d0 * d1)
    weights = network.weights.to_numpy() * np.array([1, *scales])[:, None]
    model = checks.extra("harissa", "harissa").NetworkModel(size - 1)
    model.a[:, 1:] = rates["min_frequency"] / d0, highest / d0, 1 / rates["burst_size"]
    model.d[:, 1:] = d0, d1
    model.basal[1:], model.inter[:, 1:] = np.where(silent, -100, rates["basal"]), weights * ~silent
    return model
