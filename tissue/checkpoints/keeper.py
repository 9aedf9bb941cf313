"""Saves a run now and then, and takes it up again."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar, cast

from tissue import checks, drafts, writing
from tissue.checkpoints import files, foreign
from tissue.checkpoints.forks import minding_the_parent
from tissue.checkpoints.graph import Beginning, Decoder, Encoder, UnsavableError
from tissue.checkpoints.parts import is_users, kind_of
from tissue.fingerprint import Fingerprint
from tissue.locks import exclusive
from tissue.protocol import describe

if TYPE_CHECKING:
    from tissue.census_recorder import CensusRecorder
    from tissue.recorder import Recorder
    from tissue.simulation import Tissue

SECONDS = 30.0
_LEAST_WORK = 20  # by default, times as long as the last checkpoint took

_Run = TypeVar("_Run", bound=Callable[..., Any])


class Keeper:
    """A checkpoint file.

    Parameters
    ----------
    seconds
        Between checkpoints. By default 30, or more if writing them would take over 5% of the time.
    about
        Plain data that vouches for the script and its inputs. Without it, the starting state and
        all that the callbacks use must be as they were.

    Attributes
    ----------
    readers
        Functions that are called after the run, whose variables are kept as a callback's are.
    """

    def __init__(self, path: str | Path, seconds: float | None = None, about: Any = None) -> None:
        self.path, self._about = Path(path).expanduser(), about
        self._seconds = (
            seconds if seconds is None else checks.number("checkpoint_every", seconds, least=0)
        )
        self.header: dict[str, Any] = {}
        self.readers: list[Any] = []
        self._warned = False

    def announce(self, recording: Path, setting: Any = None) -> None:
        """Say what is about to run, so that even a run that has not taken a step can be resumed."""
        replaces = self.header.get("replaces", recording.exists())
        self.header = {
            "about": self._about,
            "setting": setting,
            "replaces": replaces,
            "progress": None,
        }
        files.write(self.path, self.header)

    def begin(self, tissue: Tissue, run: Mapping[str, Any], to: Any, anew: bool) -> writing.Target:
        """Check an earlier checkpoint, or start one. Returns where the frames go."""
        self._root = {"tissue": tissue, "generators": foreign.GENERATORS, "readers": self.readers}
        self._root["seeds"] = checks.seeds_to_come()
        self._tissue, self._beginning = tissue, Beginning(self._root)
        # The tissue lets go of a callback that is done, but what that has done must be kept.
        self._callbacks = [x for x in self._beginning.objects.values() if _is_callback(x)]
        self._wait(0.0)
        setting = _setting(tissue, run, None if self._about else self._beginning)
        earlier = (
            files.header_of(self.path) if self.path.exists() else {}
        )  # nothing else is replaced
        self.header, recording = {} if anew else earlier, Path(to).expanduser()
        progress = self.header.get("progress")
        for name, digest in (self.header.get("setting") or {}).items():
            if setting.get(name) != digest and (progress or not self._about):
                raise ValueError(
                    f"{self.path} is of a run with {name}, so this one cannot go on from it. "
                    "Undo the change, give a seed to whatever is random, or start anew"
                )
        if progress:
            self._state = files.state_of(self.path, self.header["n_arrays"])
            return writing.Target(recording, progress["written"])
        if self.header.get("setting"):  # it was killed before its first checkpoint
            writing.remove_leftovers(recording, since=self.path.stat().st_mtime)
            if not self.header["replaces"]:
                writing.remove_unpublished(recording)
        drafts.remove_leftovers(self.path)
        recording = writing.destination(
            recording, anew or bool(self.header.get("setting") or self.header.get("replaces"))
        )
        self.announce(recording, setting)
        return writing.Target(recording)

    def restore(self, recorder: Recorder | CensusRecorder) -> tuple[int, bool]:
        """Go to the checkpoint, if any. Returns the next frame, and whether the run is complete."""
        if not (progress := self.header["progress"]):
            return 0, False
        known, (nodes, arrays) = self._beginning, vars(self).pop("_state")
        try:
            root = Decoder(nodes, arrays, known.objects, known.homes, in_place=True).root
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise ValueError(f"{self.path} does not fit this tissue: {error!r}") from None
        recorder.resume(root["recorder"])
        drafts.remove_leftovers(self.path)
        self._wait(0.0)
        return progress["frame"], progress["complete"]

    def _wait(self, cost: float) -> None:
        seconds = max(SECONDS, _LEAST_WORK * cost) if self._seconds is None else self._seconds
        self._due, self._time = perf_counter() + seconds, self._tissue.time

    def is_due(self) -> bool:
        return perf_counter() >= self._due and self._tissue.time > self._time

    def save(self, recorder: Recorder | CensusRecorder, frame: int, complete: bool) -> None:
        """The frames go to disk first, so the file never speaks of any that are not there."""
        started = perf_counter()
        state, written = recorder.settle()
        try:
            root = self._root | {"callbacks": self._callbacks, "recorder": state}
            encoded = Encoder(root, self._beginning)
        except UnsavableError as error:
            if not self._warned:
                advice = "%s; a resumed run goes back to before t = %g. Keep state in tissue.memory"
                logging.getLogger("tissue").warning(
                    f"no checkpoint, since {advice}", error, self._tissue.time
                )
            self._warned = True
        else:
            progress = {
                "time": self._tissue.time,
                "frame": frame,
                "complete": complete,
                "written": written,
            }
            files.write(
                self.path, self.header | {"progress": progress}, encoded.nodes, encoded.arrays
            )
        self._wait(perf_counter() - started)


def keeper_for(checkpoint: Any, seconds: float | None, to: Any) -> Keeper | None:
    if checkpoint is None and seconds is None:
        return None
    if checkpoint is None or to is None:
        raise ValueError(
            "checkpoints need a file and a recording: checkpoint='run.zip', to='run.zarr'"
        )
    return checkpoint if isinstance(checkpoint, Keeper) else Keeper(checkpoint, seconds)


def guarded(run: _Run) -> _Run:
    """For `Tissue.run`: no two runs write one checkpoint, and a fork minds its parent."""

    @wraps(run)
    def guarded_run(tissue: Tissue, *arguments: Any, **options: Any) -> Any:
        lock: AbstractContextManager[None] = nullcontext()
        if isinstance(given := options.get("checkpoint"), str | Path):
            path = Path(given).expanduser()
            lock = exclusive(path.with_name(f".{path.name}.lock"), f"a run is using {path}")
        with lock, minding_the_parent(tissue):
            return run(tissue, *arguments, **options)

    return cast(_Run, guarded_run)


def _is_callback(value: Any) -> bool:
    kind = kind_of(value) if callable(value) else None
    return kind in ("function", "method", "partial") or bool(
        kind and is_users(type(value).__module__)
    )


def _setting(tissue: Tissue, run: Mapping[str, Any], beginning: Beginning | None) -> dict[str, str]:
    """Digests of what a checkpoint does not bring back, by what it means if one differs."""
    described, lattice = describe(tissue), tissue.lattice
    regulators = [group.regulator for group in tissue._population.groups]
    models = [[x.describe(), x.basis and x.basis.profiles] for x in regulators]
    parts = {
        "another duration, every or record": [tissue.time, *run.values()],
        "another seed": tissue.seed,
        "another step or method": [described["dt"], described["method"]],
        "another lattice": [lattice.starts, lattice.sources, lattice.weights, lattice.positions],
        "other regulators": models,
    }
    if beginning is not None:
        functions = [
            x
            for x in beginning.objects.values()
            if callable(x) and is_users(getattr(x, "__module__", "tissue"))
        ]
        parts |= {
            "other regulators or parameters": described["regulators"],
            "other signals": described["signals"],
            "other events": [described.get("events"), described.get("clamps")],
            "another starting state": [x.state for x in tissue._population.groups],
            "other code, or other values for it": _code(functions, tissue),
        }
    return {name: Fingerprint(value).digest for name, value in parts.items()}


def _code(functions: list[Any], tissue: Tissue) -> str:
    modules = frozenset(each.__module__ for each in functions)
    return Fingerprint(
        [functions, tissue.memory],
        modules,
        skipping=(tissue, tissue._population, *foreign.GENERATORS),
    ).digest
