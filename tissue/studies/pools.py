"""Where batches run: in processes of our own, on a Dask cluster, or on any executor."""

from __future__ import annotations

import logging
import math
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from time import monotonic, sleep
from typing import Any, Self

import loky
import psutil

from tissue import checks

_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
_FILES_PER_WORKER = 16


class Pool:
    """Any ``concurrent.futures`` executor.

    Attributes
    ----------
    threads
        How many the engine may use in each run.
    tries
        How many workers a run may take down before it counts as failed.
    """

    threads, tries = 1, 3

    def __init__(self, executor: Any) -> None:
        self._executor = executor

    def room(self) -> int:
        """How many batches to have under way."""
        return 2 * getattr(self._executor, "_max_workers", loky.cpu_count())

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        return self._executor.submit(function, *arguments)

    def survives(self, error: BaseException) -> bool:
        """Whether the error is the death of a worker, after which the pool goes on."""
        return False

    def abandon(self, future: Future) -> None:
        future.cancel()


class Workers(Pool):
    """Local processes, by default one for each core. Several studies can share them in turn.

    Each is a pool of its own, because a pool that loses one process ends all of its runs.
    """

    def __init__(self, count: int | None = None, *, threads: int = 1) -> None:
        count = checks.whole_number(
            "workers", loky.cpu_count() if count is None else count, least=1
        )
        self.threads = checks.whole_number("threads", threads, least=1)
        _allow_files(_FILES_PER_WORKER * count + 256)
        self._executors = [_started() for _ in range(count)]
        self._latest: list[Future | None] = [None] * count

    def room(self) -> int:
        return len(self._executors)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        free = [k for k, future in enumerate(self._latest) if future is None or future.done()]
        if not free:
            raise ValueError("these Workers are closed, or busy with another study; make new ones")
        place, task = free[0], (_within, os.getcwd(), function, *arguments)
        try:
            future = self._executors[place].submit(*task)
        except BrokenExecutor:
            self._executors[place].shutdown()
            self._executors[place] = _started()
            future = self._executors[place].submit(*task)
        self._latest[place] = future
        return future

    def survives(self, error: BaseException) -> bool:
        return isinstance(error, loky.process_executor.TerminatedWorkerError)

    def abandon(self, future: Future) -> None:
        if not future.done():
            place = self._latest.index(future)
            self._executors[place].shutdown(kill_workers=True)
            self._executors[place], self._latest[place] = _executor(), None

    def close(self) -> None:
        for executor in self._executors:
            executor.shutdown(wait=False)
        self._executors, self._latest = [], []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()


def _executor() -> Any:
    # loky, unlike multiprocessing, does not run the user's script again in each process.
    return loky.ProcessPoolExecutor(
        1, initializer=_prepare, initargs=[os.getpid()], env=_ONE_THREAD
    )


def _started() -> Any:
    executor = _executor()
    executor.submit(int)
    return executor


def _prepare(parent: int) -> None:
    """Leave Ctrl-C to the main process, and do not outlive it."""

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _within(folder: str, function: Callable[..., Any], *arguments: Any) -> Any:
    os.chdir(folder)
    return function(*arguments)


def _allow_files(count: int) -> None:
    """The usual limit on open files is too low for a machine with a hundred cores."""
    with suppress(ImportError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < count:
            resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))


class Cluster(Pool):
    """The workers of a Dask client, which may come and go."""

    tries = 2  # Dask has tried several times before it reports a death

    def __init__(self, client: Any) -> None:
        super().__init__(client.get_executor(pure=False))
        self._client, self._asked, self._n_threads = client, -math.inf, -1

    def room(self) -> int:
        if monotonic() > self._asked + 5:
            before, self._n_threads = self._n_threads, sum(self._client.nthreads().values())
            self._asked = monotonic()
            if before and not self._n_threads:
                logging.getLogger("tissue").warning("waiting for the cluster to have workers")
        return 2 * self._n_threads + 2  # an adaptive cluster grows while work is waiting

    def survives(self, error: BaseException) -> bool:
        return isinstance(error, checks.extra("distributed", "cluster").KilledWorker)


@contextmanager
def chosen(workers: int | None, executor: Any, n_runs: int) -> Iterator[Pool]:
    """The pool for a study that has `n_runs` to do at a time."""
    if executor is None:
        cores = loky.cpu_count()
        count = min(workers or cores, n_runs)
        with Workers(count, threads=1 if workers else cores // count) as pool:
            yield pool
    elif isinstance(executor, str):
        with checks.extra("distributed", "cluster").Client(
            executor, set_as_default=False
        ) as client:
            yield Cluster(client)
    elif isinstance(executor, Pool):
        yield executor
    elif hasattr(executor, "get_executor"):
        yield Cluster(executor)
    elif hasattr(executor, "submit"):
        yield Pool(executor)
    else:
        raise TypeError(
            "executor must be a Dask client, a scheduler's address, Workers or a "
            f"concurrent.futures executor, not {executor!r}"
        )
