"""The one compiled loop that steps every tissue. It knows blocks and kernels, but no biology."""

from typing import NamedTuple

import numpy as np

from tissue.engine import threads
from tissue.engine.compiling import cached, inline
from tissue.engine.kernel import invoke

# Every group of cells has these programs. Those of a method's stages follow from STAGE on.
PUBLISH, RESTORE, OBSERVE, BEGIN, STAGE = range(5)

MAX_SWEEPS = 48  # queued at once
MAX_LEVEL = 40  # a step is halved at most this often
MAX_ATTEMPTS = 200_000  # sub-steps tried within one step
NO_FAILURE = MAX_SWEEPS + 1

SWEEP = np.dtype([("program", "i8"), ("step", "i8"), ("time", "f8"), ("dt", "f8")])
CURSOR = np.dtype([("parity", "i8"), ("level", "i8"), ("part", "i8"), ("attempts", "i8")])

# A step's times are moved a few ulp into it, so that a signal that switches exactly between two
# steps acts on all of the one and on none of the other, however the times were rounded.
_NUDGE = 2.0**-49


class Plan(NamedTuple):
    """All that the compiled loop reads and writes, besides the kernels' operands."""

    programs: np.ndarray  # program × group → a range of calls
    calls: np.ndarray  # rows of (a kernel's address, its operands' address)
    blocks: np.ndarray
    visits: np.ndarray
    bounds: np.ndarray
    depth: int
    callback: int  # told the number of queued sweeps before they run; 0 for none
    sweeps: np.ndarray  # the queue, and after it the time at which it ends
    workers: np.ndarray  # the Block record of each thread
    board: np.ndarray  # where threads find work
    cursor: np.ndarray  # one CURSOR record


class Span(NamedTuple):
    """Steps from `first` on, each from the fraction `begin` of its length to the fraction `end`."""

    first: int
    n_steps: int
    begin: float
    end: float
    dt: float


@cached(_nrt=False, no_cpython_wrapper=True)
def _visit(plan: Plan, phase: int, thread: int, first: int, n_sweeps: int) -> None:
    block = plan.workers[thread]
    for visit in range(plan.bounds[phase, thread], plan.bounds[phase, thread + 1]):
        index, sweep = plan.visits[visit, 0], first + plan.visits[visit, 1]
        if sweep >= n_sweeps:
            continue
        now, cells = plan.sweeps[sweep], plan.blocks[index]
        block.index, block.first, block.size, block.slot = index, cells[1], cells[2], cells[3]
        block.sweep, block.parity = sweep, (plan.cursor[0].parity + sweep) & 1
        block.step, block.time, block.dt = now.step, now.time, now.dt
        block.next_time = plan.sweeps[sweep + 1].time
        calls = plan.programs[now.program, cells[0]]
        for call in range(calls[0], calls[1]):
            if not invoke(plan.calls[call, 0], block, plan.calls[call, 1]):
                block.raised = 1
                return


@cached(_nrt=False)
def serve(plan: Plan, thread: int) -> None:
    """What a helper thread runs."""
    row = plan.board[thread]
    while threads.wait_for_work(plan.board, thread, plan.workers[thread]):
        _visit(plan, row[threads.PHASE], thread, row[threads.FIRST], row[threads.N_SWEEPS])
        threads.release(row)


@inline
def _run_phase(plan: Plan, phase: int, first: int, n_sweeps: int) -> None:
    for thread in range(1, len(plan.workers)):
        if plan.bounds[phase, thread] < plan.bounds[phase, thread + 1]:
            threads.post(plan.board[thread], phase, first, n_sweeps)
    for thread in range(len(plan.workers)):
        if thread == 0:
            _visit(plan, phase, thread, first, n_sweeps)
        elif threads.claim(plan.board[thread]):
            _visit(plan, phase, thread, first, n_sweeps)
            threads.release(plan.board[thread])
    for thread in range(1, len(plan.workers)):
        threads.wait_until_done(plan.board[thread], plan.workers[0])


@cached(_nrt=False, no_cpython_wrapper=True)
def _run_queue(plan: Plan, n_sweeps: int, level: int, part: int) -> bool:
    """Run the queued sweeps, and say whether Python and the kernels raised nothing."""
    for thread in range(len(plan.workers)):
        block = plan.workers[thread]
        block.level, block.part, block.error, block.failed_sweep = level, part, 0.0, NO_FAILURE
    if plan.callback and not invoke(plan.callback, plan.workers[0], n_sweeps):
        return False
    for first in range(0, n_sweeps, plan.depth):
        for phase in range(min(2, n_sweeps - first)):  # seams start at a round's second sweep
            _run_phase(plan, phase, first, n_sweeps)
            for thread in range(len(plan.workers)):
                if plan.workers[thread].raised:
                    return False
    plan.cursor[0].parity ^= n_sweeps & 1
    return True


@inline
def _error(plan: Plan) -> float:
    """The largest error that the kernels reported, which is infinite if a state is."""
    error = 0.0
    for thread in range(len(plan.workers)):
        block = plan.workers[thread]
        error = max(error, block.error if block.failed_sweep == NO_FAILURE else np.inf)
    return error


@inline
def _time(span: Span, step: int, fraction: float, nudge: float) -> float:
    return (step + (span.begin * (1 - fraction) + span.end * fraction)) * span.dt * (1 + nudge)


@inline
def _queue(
    plan: Plan,
    queued: int,
    programs: np.ndarray,
    nodes: np.ndarray,
    span: Span,
    step: int,
    level: int,
    part: int,
) -> int:
    """Queue programs at fractions `nodes` of one sub-step, and return the length of the queue."""
    width = 1.0 / (1 << level)
    for k in range(len(programs)):
        sweep = plan.sweeps[queued + k]
        sweep.program, sweep.step = programs[k], step
        sweep.dt = (span.end - span.begin) * span.dt * width
        sweep.time = _time(span, step, (part + nodes[k]) * width, _NUDGE * (1 - 2 * nodes[k]))
    queued += len(programs)
    plan.sweeps[queued].time = _time(span, step, (part + 1) * width, _NUDGE)
    return queued


@cached(_nrt=False)
def run_program(plan: Plan, program: int, span: Span, step: int, fraction: float) -> bool:
    """One sweep that does not move the clock, at a fraction of the span of a step."""
    sweep = plan.sweeps[0]
    sweep.program, sweep.step, sweep.dt = program, step, (span.end - span.begin) * span.dt
    sweep.time = plan.sweeps[1].time = _time(span, step, fraction, _NUDGE)
    return _run_queue(plan, np.int64(1), np.int64(0), np.int64(0))


@cached(_nrt=False)
def run_fixed(plan: Plan, programs: np.ndarray, nodes: np.ndarray, span: Span) -> tuple[int, bool]:
    """Take the span's steps. Returns how many were taken, and whether all is well."""
    done = 0
    while done < span.n_steps:
        batch, queued = min(span.n_steps - done, MAX_SWEEPS // len(programs)), 0
        for step in range(span.first + done, span.first + done + batch):
            queued = _queue(plan, queued, programs, nodes, span, step, 0, 0)
        if not _run_queue(plan, queued, np.int64(0), np.int64(0)) or _error(plan) == np.inf:
            return done, False
        done += batch
    return done, True


@cached(_nrt=False)
def run_adaptive(
    plan: Plan,
    programs: np.ndarray,
    nodes: np.ndarray,
    span: Span,
    coarsest: int,
    mixed: bool,
    budget: int,
) -> tuple[int, bool]:
    """As `run_fixed`, but halving steps until the error is small.

    It pauses after `budget` sub-steps, even within a step; the cursor says where to go on.
    `mixed` says that some cells step themselves, which they do once, as each step begins.
    """
    cursor, done = plan.cursor[0], 0
    for _ in range(budget):
        step = span.first + done
        if cursor.attempts == 0:
            cursor.level = max(cursor.level, coarsest)
            if mixed and (not run_program(plan, np.int64(BEGIN), span, step, 0.0) or _error(plan)):
                return done, False
        cursor.attempts += 1
        queued = _queue(plan, 0, programs, nodes, span, step, cursor.level, cursor.part)
        if not _run_queue(plan, queued, cursor.level, cursor.part):
            return done, False
        error = _error(plan)
        if error == np.inf and cursor.level == MAX_LEVEL:
            return done, False
        if error > 1.0 and cursor.attempts > MAX_ATTEMPTS:
            return done, False
        if error > 1.0 and cursor.level < MAX_LEVEL:
            start = cursor.part / (1 << cursor.level)
            if not run_program(plan, np.int64(RESTORE), span, step, start):
                return done, False
            cursor.level, cursor.part = cursor.level + 1, 2 * cursor.part
            continue
        cursor.part += 1
        # The error grows 32-fold with a doubled step.
        if error < 1 / 50 and cursor.part % 2 == 0 and cursor.level > coarsest:
            cursor.level, cursor.part = cursor.level - 1, cursor.part // 2
        if cursor.part == 1 << cursor.level:
            if mixed and not run_program(plan, np.int64(PUBLISH), span, step, 1.0):
                return done, False
            cursor.part, cursor.attempts = 0, 0
            done += 1
            if done == span.n_steps:
                break
    return done, True
