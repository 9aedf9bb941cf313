"""A sweep's folder: the plan that its rows belong to, and the lock of whoever adds them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tissue.drafts import remove_leftovers, replacing
from tissue.locks import exclusive
from tissue.studies.table import Table

FORMAT = "tissue-sweep"
FORMAT_VERSION = 1
PLAN, RESULTS, DIAGRAMS = "sweep.json", "results.csv", "diagrams"
_ANEW = "choose another folder, or start this one anew with --overwrite (overwrite=True)"
_KINDS = {"scenario": str, "files": dict, "parameters": list, "seed": int, "n_runs": int}


def read_plan(folder: Path) -> dict[str, Any] | None:
    """None if no sweep has been started there."""
    path = folder / PLAN
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file, but a sweep needs a folder")
    if not path.exists():
        if (folder / RESULTS).exists():
            raise FileExistsError(
                f"{folder} holds a {RESULTS} but no {PLAN}; choose another folder"
            )
        return None
    try:
        plan = json.loads(path.read_bytes())
        if plan["format"] == FORMAT and plan["format_version"] > FORMAT_VERSION:
            problem = "was written by a newer version of tissue; upgrade, or choose another folder"
        elif plan["format"] == FORMAT and all(isinstance(plan[x], y) for x, y in _KINDS.items()):
            return dict(plan)
        else:
            raise ValueError
    except (ValueError, TypeError, KeyError):
        problem = "is damaged, or is not the plan of a sweep; choose another folder"
    raise ValueError(f"{path} {problem}")


def table_of(folder: Path, plan: Mapping[str, Any]) -> Table:
    return Table(folder / RESULTS, [each["name"] for each in plan["parameters"]], plan["n_runs"])


def require_same(folder: Path, plan: Mapping[str, Any]) -> None:
    """Refuse to mix the rows of two sweeps."""
    if (stored := read_plan(folder)) is None:
        return
    for key, now in plan.items():
        was = stored.get(key)
        if json.dumps(was) == json.dumps(now):  # to Python, 1 and True are equal
            continue
        if key == "code":
            cause = f"the code of {plan['scenario']}, or a value that it uses, has changed since"
        elif key == "files":
            if not (changed := [x for x, digest in stored[key].items() if digest != now.get(x)]):
                continue
            cause = f"{', '.join(changed)} has changed since"
        elif key == "parameters":
            cause = f"it has {_shown(stored[key])}, not {_shown(now)}"
        else:
            cause = f"it has the {key} {was}, not {now}"
        raise FileExistsError(f"{folder} holds another sweep: {cause}; {_ANEW}")


def _shown(parameters: list[dict[str, Any]]) -> str:
    def values(x: dict[str, Any]) -> str:
        if "values" in x:
            return ",".join(map(str, x["values"]))[:80]
        return f"{x['low']}..{x['high']}" + ":log" * x["log"]

    return " ".join(f"{x['name']}={values(x)}" for x in parameters) or "no parameters"


@contextmanager
def claimed(folder: Path, plan: Mapping[str, Any], overwrite: bool) -> Iterator[Table]:
    """The table, for this process alone to add to."""
    with exclusive(folder / ".lock", f"a sweep is running in {folder}"):
        if overwrite and (folder / PLAN).exists():
            for path in *(folder / DIAGRAMS).glob("*.png"), folder / RESULTS, folder / PLAN:
                path.unlink(missing_ok=True)
        require_same(folder, plan)
        if not (folder / PLAN).exists():
            stamp = {"format": FORMAT, "format_version": FORMAT_VERSION}
            with replacing(folder / PLAN) as draft:
                draft.write_text(json.dumps({**stamp, **plan}, indent=2) + "\n")
        remove_leftovers(folder / PLAN)
        remove_leftovers(folder / RESULTS)
        yield table_of(folder, plan)
