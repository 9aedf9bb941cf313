"""Puts regulators, signals and a method together as a plan for the scheduler."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from tissue.engine import holding, methods, noise, scheduler, threads
from tissue.engine.compiling import records
from tissue.engine.kernel import BLOCK, Callback
from tissue.engine.methods import Method
from tissue.engine.program import Call, Program, Workspace
from tissue.engine.scheduler import BEGIN, OBSERVE, PUBLISH, RESTORE, STAGE
from tissue.population import INPUT
from tissue.signals import Constant, Signal


class Assembly:
    """A plan and the memory that it points to.

    Attributes
    ----------
    cycle, nodes
        The programs of one step or sub-step, and the fractions of it at which they run.
    mixed
        Whether cells that step themselves sit out the stages of the others.
    observed
        For each group, inputs × cells, as of the last OBSERVE sweep.
    raised
        What a user's function of time raised, if it did.
    """

    def __init__(self, workspace: Workspace, signals: Mapping[str, Signal], method: Method) -> None:
        self.workspace, self.method = workspace, method
        self.observed: list[np.ndarray] = []
        self.raised: BaseException | None = None
        groups = workspace.population.groups
        self.mixed = len(method.nodes) > 1 and any(each.regulator.steps_itself for each in groups)

        programs = [
            Program(workspace, index, len(method.nodes) == 1) for index in range(len(groups))
        ]
        # All groups listen first, since only then is it known what each must publish.
        listens = [_listen(program, signals) for program in programs]
        by_group = [self._programs(*each) for each in zip(programs, listens, strict=True)]

        cycle = [(STAGE + stage, node) for stage, node in enumerate(method.nodes)]
        if self.mixed and not method.embedded:
            cycle = [(BEGIN, 0), *cycle, (PUBLISH, 1)]
        self.cycle = np.array([program for program, _ in cycle])
        self.nodes = np.array([node for _, node in cycle], dtype=float)
        self._callback = Callback(self._fill_schedules) if workspace.schedules else None
        self.plan = self._plan(by_group)
        self.crew = threads.Crew(self.plan.board, partial(scheduler.serve, self.plan))

    def _programs(self, program: Program, listen: list[Call]) -> dict[int, list[Call]]:
        regulator = program.group.regulator
        program.publish()
        publish = program.take()
        program.silence()
        publish += (silence := program.take())
        self.observed.append(program.kept(len(regulator.inputs)))
        program.assign(program.per_cell(self.observed[-1]), program.inputs)
        programs = {OBSERVE: listen + program.take() + publish}
        regulator.emit_start(program, program.population.in_effect(program.group))
        start = program.take()
        holding.hold_state(program)
        hold = program.take()
        holding.rest(program)
        publish = hold + (rest := program.take()) + publish
        programs[PUBLISH] = start + publish

        regulator.emit(program, program.population.in_effect(program.group))
        if regulator.steps_itself:
            check = methods.check_cells if regulator.cell_major else methods.check_rows
            program.call(check, program.state, len(regulator.variables))
            step = listen + program.take()
            # Publishing first leaves the old levels in both buffers for all of the others' stages.
            return programs | (
                {BEGIN: publish + step + hold} if self.mixed else {STAGE: step + publish}
            )
        regulate = listen + program.take()
        draw, shake = _noise(program, keep=len(self.method.nodes) > 1)
        *stages, restore = _integrate(program, self.method)
        last = rest + silence if program.echoed and not (shake or hold) else publish
        for stage, move in enumerate(stages):
            programs[STAGE + stage] = regulate + ([] if stage else draw) + shake + move + last
        return programs | {BEGIN: publish, RESTORE: restore + publish}

    def _plan(self, by_group: list[dict[int, list[Call]]]) -> scheduler.Plan:
        workspace = self.workspace
        ranges = np.zeros((STAGE + len(self.method.nodes), len(by_group), 2), dtype=np.int64)
        calls: list[Call] = []
        for group, programs in enumerate(by_group):
            for program, its_calls in programs.items():
                ranges[program, group] = len(calls), len(calls) + len(its_calls)
                calls += its_calls
        n_threads = workspace.n_threads
        tiling = workspace.layout.tiling(n_threads, bool(workspace.published))
        return scheduler.Plan(
            ranges,
            np.array(calls, dtype=np.int64),
            workspace.layout.blocks,
            *tiling,
            callback=self._callback.address if self._callback else 0,
            sweeps=records(scheduler.MAX_SWEEPS + 1, scheduler.SWEEP),
            workers=_workers(n_threads),
            board=threads.new_board(n_threads),
            cursor=records(1, scheduler.CURSOR),
        )

    def _fill_schedules(self, n_sweeps: int) -> bool:
        try:
            for fill in self.workspace.schedules:
                fill(self.plan.sweeps[: n_sweeps + 1])
        except BaseException as error:  # it cannot pass through compiled code
            self.raised = error
            return False
        return True


def _workers(n_threads: int) -> np.ndarray:
    workers = records(n_threads, BLOCK)
    workers["thread"] = np.arange(n_threads)
    return workers


def _listen(program: Program, signals: Mapping[str, Signal]) -> list[Call]:
    clamped = dict(program.population.clamped(INPUT))
    for row, name in enumerate(program.group.regulator.inputs):
        if name in signals:
            program.wired.add(name)
        signal = signals.get(name) or Constant(program.group.regulator.input_defaults[name])
        if name in clamped:  # it must not overwrite a constant for good
            program.assign(program.inputs.part(row), signal.operand(program))
        else:
            signal.emit(program, program.inputs.part(row))
    holding.hold_inputs(program)
    return program.take()


def _noise(program: Program, keep: bool) -> tuple[list[Call], list[Call]]:
    """The calls that draw a sub-step's noise, and those that add it to the rates of each stage."""
    regulator = program.group.regulator
    strengths = regulator.noise_strengths(program.population.in_effect(program.group))
    if not any(np.any(strength) for strength in strengths):
        return [], []
    n_forces = len(regulator.variables) - regulator.zero_sum_noise
    n_rows = n_forces + n_forces % 2
    forces = program.per_cell(program.kept(n_rows)) if keep else program.scratch(n_rows)
    program.call(noise.white_noise, forces, program.live(program.population.ids))
    draw = program.take()
    operands = (
        program.state if program.moved else program.rates,
        program.moved,
        forces,
        program.table(strengths),
    )
    if regulator.zero_sum_noise:
        program.call(noise.add_zero_sum_noise, *operands, program.scratch())
    else:
        program.call(noise.add_noise, *operands)
    return draw, program.take()


def _integrate(program: Program, method: Method) -> list[list[Call]]:
    """The calls that follow the rates in each stage, and last those that undo a sub-step."""
    state, rates, n_stages = program.state, program.rates, len(method.nodes)
    if n_stages == 1:
        if not program.moved:
            program.call(methods.move, state, rates)
        return [program.take(), []]
    start = program.per_cell(program.kept(state.rows))
    earlier = program.per_cell(program.kept(state.rows * (n_stages - 1)))
    direction, stages = program.scratch(state.rows), []
    for stage, weights in enumerate(method.weights):
        program.assign(*((state, start) if stage else (start, state)))
        program.call(methods.weigh, direction, rates, earlier, np.array(weights))
        program.call(methods.move, state, direction)
        if stage < n_stages - 1:
            program.assign(earlier.part(stage * state.rows, state.rows), rates)
        elif method.embedded:
            difference = np.subtract(weights, method.embedded)
            program.call(methods.weigh, direction, rates, earlier, difference)
            program.call(methods.judge, state, start, direction)
        stages.append(program.take())
    program.assign(state, start)
    return [*stages, program.take()]
