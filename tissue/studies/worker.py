"""What a worker does: runs a batch, and turns each outcome into the entries of a row."""

from __future__ import annotations

import json
import os
import re
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path, PurePath
from time import perf_counter
from typing import Any, NamedTuple

import numba

from tissue import results
from tissue.fingerprint import Fingerprint
from tissue.scenario import Experiment, Scenario
from tissue.studies.parcel import Parcel, Unpacked, bare
from tissue.studies.plan import Run

BATCH_SECONDS = 0.2  # long enough to hide the cost of a message, and short enough to lose
_MAX_ERROR_LENGTH = 1000

activity: ContextVar[str] = ContextVar("activity", default="")  # "loading" or "running"
_jobs: dict[str, Job] = {}
_unpacking = threading.Lock()


class Outcome(NamedTuple):
    statistics: dict[str, Any]
    error: str = ""


class Job:
    """A scenario that is ready to run. `paths` has the places of the files that parameters name."""

    def __init__(self, scenario: Scenario, paths: Mapping[str, Path]) -> None:
        self._scenario, self._paths = scenario, paths

    def experiment(self, run: Run) -> Experiment:
        settings = self._scenario.settings(run.parameters | {"seed": run.seed})
        for name, value in settings.items():
            if isinstance(value, str | PurePath) and str(value) in self._paths:
                path = self._paths[str(value)]
                if path != Path(value).expanduser().absolute():
                    settings[name] = str(path) if isinstance(value, str) else path
        return self._scenario(**settings)

    def perform(
        self, task: Task, runs: Sequence[Run], threads: int | None
    ) -> tuple[list[Outcome], float]:
        """The outcomes of as many of the runs as there is time for, and the time taken."""
        start, outcomes = perf_counter(), []
        with _doing("running"), _limited(threads):
            for run in runs:
                try:
                    outcomes.append(Outcome(task(self.experiment, run)))
                except (Exception, SystemExit) as error:
                    outcomes.append(Outcome({}, self._describe(error)))
                if perf_counter() > start + 2 * BATCH_SECONDS:
                    break
        return outcomes, perf_counter() - start

    def _describe(self, error: BaseException) -> str:
        """In one line, and in the same words on every machine."""
        message = re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(str(error).split()))
        for given, path in self._paths.items():
            for form in str(path), given:
                message = message.replace(form, path.name)
        code = getattr(bare(self._scenario.build), "__code__", None)
        script = code.co_filename if code else ""
        if os.sep in script:
            message = message.replace(os.path.dirname(script) + os.sep, "")
        frames = [x for x in traceback.extract_tb(error.__traceback__) if x.filename == script]
        place = f" (in {frames[-1].name}, line {frames[-1].lineno})" if frames else ""
        return f"{type(error).__name__}: {message}"[:_MAX_ERROR_LENGTH] + place


Task = Callable[[Callable[[Run], Experiment], Run], dict[str, Any]]


def measure(build: Callable[[Run], Experiment], run: Run) -> dict[str, Any]:
    """The summary of a run, with names such as ``fate_shares.club``."""
    experiment = build(run)
    recording = experiment.run(progress=False)
    flat: dict[str, Any] = {}
    for name, value in _flattened(results.plain(results.statistics(experiment, recording))):
        if name in flat:
            raise ValueError(f"two entries of the summary are both called {name!r}; rename one")
        flat[name] = value
    return flat


def rehearse(build: Callable[[Run], Experiment], run: Run) -> dict[str, Any]:
    """Whether the seed fixes how a run starts, and whether it makes any difference to that."""

    def start(seed: int) -> str:
        frame = build(run._replace(seed=seed)).tissue.run(0)
        settings = [each["parameters"] for each in frame.metadata["regulators"]]
        levels = frame.census.rows["levels"] if frame.census else frame.values
        return Fingerprint([frame.seed, levels, settings, frame.lattice.sources]).digest

    first = start(run.seed)
    return {"repeats": start(run.seed) == first, "varies": start(run.seed + 1) != first}


def _flattened(entries: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in entries.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            known = isinstance(value, int | float | str | None)
            yield prefix + name, value if known else json.loads(json.dumps(value, default=str))


@contextmanager
def _doing(what: str) -> Iterator[None]:
    token = activity.set(what)
    try:
        yield
    finally:
        activity.reset(token)


@contextmanager
def _limited(threads: int | None) -> Iterator[None]:
    before = numba.get_num_threads()
    numba.set_num_threads(min(threads or before, before))
    try:
        yield
    finally:
        numba.set_num_threads(before)


def serve(
    key: str, parcel: Parcel | None, task: Task, runs: Sequence[Run], threads: int
) -> tuple[list[Outcome], float]:
    """`Job.perform` in another process. It gives no outcomes if it must be sent the parcel."""
    with _unpacking:
        if key not in _jobs:
            if parcel is None:
                return [], 0.0
            _jobs.clear()  # the user's modules can be there in only one version
            try:
                with _doing("loading"):
                    unpacked = Unpacked(parcel)
            except (Exception, SystemExit) as error:
                reason = f"{type(error).__name__}: {error}"
                raise ValueError(f"a worker cannot load {parcel.name}. {reason}") from error
            _jobs[key] = Job(unpacked.scenario, unpacked.paths)
        job = _jobs[key]
    return job.perform(task, runs, threads)
