"""What a result came from: enough to repeat its run, and to tell whether it may be resumed."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tissue import checks
from tissue.drafts import remove_leftovers, replacing
from tissue.scenario import Scenario, shipped
from tissue.userfiles import File, data_files, with_imports

SOURCES = "source"


@dataclass(frozen=True)
class Origin:
    """`settings` are as after ``--set``; `seed` is for whatever the scenario gives no seed."""

    settings: Sequence[str]
    seed: int
    code: Mapping[str, File]  # the script comes first
    data: Mapping[str, File]

    @classmethod
    def of(
        cls,
        name: str,
        scenario: Scenario,
        settings: Sequence[str],
        parameters: Mapping[str, Any],
        seed: int | None = None,
    ) -> Origin:
        script = (shipped().get(name) or Path(name).expanduser()).resolve()
        values = scenario.settings(parameters)
        seed = values["seed"] if isinstance(values["seed"], int) else seed
        code = with_imports(script.parent, [script])
        return cls(settings, checks.seed_or_drawn(seed), code, data_files(values.values()))

    def describe(self) -> dict[str, Any]:
        script, *others = ((name, file.digest) for name, file in self.code.items())
        files = dict(others) | {name: file.digest for name, file in self.data.items()}
        return {
            "script": script,
            "files": files,
            "settings": list(self.settings),
            "seed": self.seed,
        }

    def require_same(self, earlier: Mapping[str, Any], folder: Path) -> None:
        now = self.describe()
        if now["script"][1] != earlier["script"][1]:
            raise ValueError(
                f"{folder} holds a run of {earlier['script'][0]}, and {now['script'][0]} is "
                "another script or has changed since. Resume with it as it was, or start anew"
            )
        for name in {**earlier["files"], **now["files"]}:
            if earlier["files"].get(name) != now["files"].get(name):
                raise ValueError(
                    f"{name} is missing or has changed since the run in {folder} began"
                )

    def provenance(self) -> dict[str, Any]:
        """For the summary: the command that repeats the run from its folder, and what it reads."""
        settings = [x for x in self.settings if x.partition("=")[0].strip() != "seed"]
        words = ["tissue", "run", f"{SOURCES}/{next(iter(self.code))}", "--seed", str(self.seed)]
        words += [word for setting in settings for word in ("--set", setting)]
        return {
            "command": shlex.join(words),
            "sources": list(self.code),
            "data": {x.path: x.digest for x in self.data.values()},
        }

    def copy_sources(self, folder: Path, earlier: Collection[str]) -> None:
        """In place of the `earlier` ones, of a result that this one replaces."""
        for path in list((folder / SOURCES).rglob("*")):
            name = path.relative_to(folder / SOURCES).as_posix()
            if name in earlier and name not in self.code:
                path.unlink()
        for name, file in self.code.items():
            remove_leftovers(folder / SOURCES / name)
            with replacing(folder / SOURCES / name) as draft:
                draft.write_bytes(file.content or b"")
