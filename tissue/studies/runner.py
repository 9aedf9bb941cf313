"""Hands runs out in batches, and tries again those whose worker died."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from tissue import checks, watching
from tissue.scenario import Scenario
from tissue.studies import pools, worker
from tissue.studies.parcel import Parcel
from tissue.studies.plan import Run
from tissue.studies.worker import Outcome, Task

CRASH = "the run ended its worker each time it was tried: it crashed, or ran out of memory"
_MAX_BATCH = 100

Finished = list[tuple[Run, Outcome]]


class _Batch(NamedTuple):
    runs: list[Run]
    deaths: int = 0
    needs_parcel: bool = False


class Runner:
    """Runs a scenario on a pool or, without one, in this process."""

    def __init__(self, scenario: Scenario, parcel: Parcel, pool: pools.Pool | None) -> None:
        self._scenario, self._parcel, self._pool = scenario, parcel, pool
        self._size = 1

    def require_seeding(self, runs: Iterable[Run], *, replicated: bool) -> None:
        """Refuse a scenario whose runs could not be repeated, or would all be the same."""
        name = self._scenario.name
        # Each local worker rehearses, so that they compile side by side and not in turn.
        copies = self._pool.room() if isinstance(self._pool, pools.Workers) else 1
        for run in runs:
            [(_, (found, error)), *_], *_ = self.outcomes([run] * copies, copies, worker.rehearse)
            self._size = 1  # a rehearsal does not tell how long a run takes
            if error:
                continue
            if not found["repeats"]:
                raise ValueError(
                    f"{name} starts differently each time with the same seed, so no run could be "
                    "repeated; give build a parameter seed, and draw all random numbers from "
                    "np.random.default_rng(seed)"
                )
            if replicated and not found["varies"]:
                raise ValueError(
                    f"{name} ignores the seed, so its replicates would be identical; give build a "
                    "parameter seed, and pass it on as in Tissue(..., seed=seed)"
                )
            return

    def outcomes(
        self, runs: Iterable[Run], count: int, task: Task = worker.measure
    ) -> Generator[Finished, None, None]:
        """The outcomes of `count` runs, a few at a time and in any order."""
        if self._pool is None:
            job = worker.Job(self._scenario, self._parcel.paths())
            for run in runs:
                yield [(run, job.perform(task, [run], None)[0][0])]
            return
        under_way: dict[Future, _Batch] = {}
        try:
            yield from self._share_out(self._pool, iter(runs), count, task, under_way)
        except BrokenExecutor as error:
            raise ConnectionError(
                f"the executor has broken down ({error}). Run this again to carry on; the default "
                "workers and Dask's outlast a crash"
            ) from error
        finally:
            for future in under_way:
                self._pool.abandon(future)

    def _share_out(
        self,
        pool: pools.Pool,
        runs: Iterator[Run],
        count: int,
        task: Task,
        under_way: dict[Future, _Batch],
    ) -> Iterator[Finished]:
        again: deque[_Batch] = deque()
        suspects: deque[_Batch] = deque()

        def submit(batch: _Batch) -> None:
            parcel = self._parcel if batch.needs_parcel else None
            arguments = self._parcel.key, parcel, task, batch.runs, pool.threads
            under_way[pool.submit(worker.serve, *arguments)] = batch

        while True:
            room = pool.room()
            while len(under_way) < room and (again or count):
                if not again:  # toward the end batches shrink, so that all workers finish together
                    size = min(self._size, -(-count // room))
                    again.append(_Batch(list(islice(runs, size))))
                    count -= size
                submit(again.popleft())
            if not under_way:
                if not suspects:
                    return
                # The last try is made alone, so that no run is blamed for what another did.
                submit(suspects.popleft())
            for future in wait(under_way, 1, FIRST_COMPLETED).done:
                batch = under_way.pop(future)
                if future.cancelled():
                    raise BrokenExecutor("its runs were cancelled, or its scheduler has gone")
                if (error := future.exception()) and pool.survives(error):
                    deaths = batch.deaths + 1
                    if deaths == pool.tries:
                        yield [(batch.runs[0], Outcome({}, CRASH))]
                    else:
                        queue = suspects if deaths == pool.tries - 1 else again
                        queue.extend(_Batch([run], deaths, True) for run in batch.runs)
                    continue
                outcomes, seconds = future.result()
                if not outcomes:
                    again.appendleft(batch._replace(needs_parcel=True))
                    continue
                fitting = int(worker.BATCH_SECONDS * len(outcomes) / seconds)
                self._size = max(1, min(fitting, 4 * len(outcomes), _MAX_BATCH))
                rest = batch.runs[len(outcomes) :]
                again.extend(
                    _Batch(rest[k:][: self._size]) for k in range(0, len(rest), self._size)
                )
                yield list(zip(batch.runs, outcomes, strict=False))


def checked_workers(workers: int | None, executor: Any) -> int | None:
    """The number of local processes asked for, where 0 means this one."""
    if worker.activity.get() == "loading":
        raise RuntimeError(
            "the script starts a study whenever it is loaded; put that call under "
            '`if __name__ == "__main__":`'
        )
    if workers is None:
        # A study within a run keeps to the core that the run was given.
        return 0 if worker.activity.get() and executor is None else None
    if executor is not None:
        raise ValueError(
            "workers counts local processes, so leave it out with a cluster or executor"
        )
    return checks.whole_number("workers", workers, least=0)


def progress_bar(progress: bool | None, **options: Any) -> Any:
    hidden = progress is False or (progress is None and bool(worker.activity.get()))
    return watching.progress_bar(None, False if hidden else progress, unit="run", **options)


@contextmanager
def running(
    scenario: Scenario, parcel: Parcel, workers: int | None, executor: Any, n_runs: int
) -> Iterator[Runner]:
    if workers == 0:
        yield Runner(scenario, parcel, None)
        return
    with pools.chosen(workers, executor, n_runs) as pool:
        yield Runner(scenario, parcel, pool)
