"""Helper threads that take a share of the work if they are there in time.

numba's parallel loops wait for every thread at every step. On a machine that is busy with other
work, that is a thousand times slower than using one thread. Here the main thread posts each share,
and does any that is still unclaimed when it has finished its own.
"""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from tissue.engine.compiling import INTERPRETED, inline
from tissue.engine.kernel import Block, invoke

CELLS_PER_THREAD = 1000  # of a simple rule; with fewer, handing over costs more than it saves

# The board has a row for each thread. Row 0 is the main thread's, and says whether it is at work.
STATUS, PHASE, FIRST, N_SWEEPS, YIELD = range(5)
IDLE, POSTED, CLAIMED = range(3)
_SPINS_PER_YIELD = 8192
_PATIENCE = 100 * _SPINS_PER_YIELD  # about half a millisecond: enough to record a frame


def count(weight: int, n_blocks: int) -> int:
    """How many threads to use. ``numba.set_num_threads`` and NUMBA_NUM_THREADS limit them."""
    useful = min(weight // CELLS_PER_THREAD, n_blocks)
    return 1 if useful < 2 or INTERPRETED else min(useful, numba.get_num_threads())


def new_board(n_threads: int) -> np.ndarray:
    board = np.zeros((n_threads, 32), dtype=np.int64)  # rows share no cache line
    board[:, YIELD] = _yield_address()
    return board


@cache
def _yield_address() -> int:
    windows = getattr(ctypes, "windll", None)
    function = windows.kernel32.SwitchToThread if windows else ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(4 * (os.cpu_count() or 1), thread_name_prefix="tissue")


class Crew:
    """While entered, keeps a helper running ``serve(thread)`` for each further row of a board."""

    def __init__(self, board: np.ndarray, serve: Callable[[int], None]) -> None:
        self._board, self._serve = board, serve
        self._helpers: dict[int, Future] = {}
        if len(board) > 1:
            serve(0)  # returns at once; this way it is compiled here, and not by a helper

    def __enter__(self) -> None:
        self._board[0, STATUS] = CLAIMED
        for thread in range(1, len(self._board)):
            if thread not in self._helpers or self._helpers[thread].done():
                self._helpers[thread] = _pool(os.getpid()).submit(self._serve, thread)

    def __exit__(self, *_: Any) -> None:
        self._board[0, STATUS] = IDLE


def _atomic(result: Any, operation: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, row: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            status = context.make_array(row)(context, builder, values[0]).data
            return operation(builder, status, values[1])

        return result(row, types.int64), generate

    return intrinsic(typed)


_status_is = _atomic(
    types.boolean, lambda b, at, value: b.icmp_signed("==", b.load_atomic(at, "acquire", 8), value)
)
_swap_status = _atomic(types.int64, lambda b, at, value: b.atomic_rmw("xchg", at, value, "acq_rel"))
_claim_from = _atomic(
    types.boolean,
    lambda b, at, old: b.extract_value(b.cmpxchg(at, old, old.type(CLAIMED), "acquire"), 1),
)


@inline
def post(row: np.ndarray, phase: int, first: int, n_sweeps: int) -> None:
    row[PHASE], row[FIRST], row[N_SWEEPS] = phase, first, n_sweeps
    _swap_status(row, POSTED)


@inline
def claim(row: np.ndarray) -> bool:
    return _status_is(row, POSTED) and _claim_from(row, POSTED)


@inline
def release(row: np.ndarray) -> None:
    _swap_status(row, IDLE)


@inline
def _pause(row: np.ndarray, spins: int, block: Block) -> None:
    if spins % _SPINS_PER_YIELD == 0:
        invoke(row[YIELD], block, 0)


@inline
def wait_until_done(row: np.ndarray, block: Block) -> None:
    spins = 0
    while not _status_is(row, IDLE):
        spins += 1
        _pause(row, spins, block)


@inline
def wait_for_work(board: np.ndarray, thread: int, block: Block) -> bool:
    """Claim the thread's next share. False if the main thread has been away for a while."""
    row, spins, away = board[thread], 0, 0
    while thread and away < _PATIENCE:
        if claim(row):
            return True
        spins += 1
        away = away + 1 if _status_is(board[0], IDLE) else 0
        _pause(row, spins, block)
    return False
