"""Euler's method for the same problems in JAX, NumPy and Mesa.

Each maker returns a function that takes a number of steps.
"""

import math

import jax
import jax.numpy as jnp
import mesa
import numpy as np
from problems import DT, local_order

jax.config.update("jax_enable_x64", True)

_AXIAL = (0, 1), (0, -1), (1, 0), (-1, 0), (1, -1), (-1, 1)


def _euler(xp, problem, state, step, total, mean, normals):
    rates = problem.rates(xp, state, step * DT, total, mean)
    state = [level + DT * rate for level, rate in zip(state, rates, strict=True)]
    if problem.noise:  # zero-sum noise on three variables needs only two draws
        a, b = problem.noise * math.sqrt(DT) * normals((2, *state[0].shape))
        a, b = a / math.sqrt(6), b / math.sqrt(2)
        state = [state[0] + 2 * a, state[1] + (b - a), state[2] - (b + a)]
    return state


def _jitted(problem, start, neighbors, tables, generator):
    key = jax.random.key(0, impl=generator)

    @jax.jit
    def loop(state, tables, n_steps):
        def advance(step, state):
            def normals(shape):
                return jax.random.normal(jax.random.fold_in(key, step), shape)

            return _euler(jnp, problem, state, step, *neighbors(*tables), normals)

        return jax.lax.fori_loop(0, n_steps, advance, state)

    start, tables = [jnp.asarray(each) for each in start], [jnp.asarray(each) for each in tables]
    return lambda n_steps: jax.block_until_ready(loop(start, tables, n_steps))


def jax_roll(problem, lattice, generator):
    """On a torus in axial coordinates, which is twisted otherwise than ours but as much work."""

    def total(levels):
        return sum(jnp.roll(levels, shift, (0, 1)) for shift in _AXIAL)

    side = math.isqrt(len(lattice))
    start = problem.start(len(lattice)).T.reshape(-1, side, side)
    return _jitted(problem, start, lambda: (total, lambda x: total(x) / 6), (), generator)


def jax_gather(problem, lattice, generator, width=None):
    """Gathers the first `width` neighbours as padded columns, and adds any others by scatter."""
    order = local_order(lattice) if problem.delaunay else np.arange(len(lattice))
    contacts = lattice.adjacency()[order][:, order]
    degrees = np.diff(contacts.indptr)
    width = width or degrees.max()
    rows = np.repeat(np.arange(len(order), dtype=np.int32), degrees)
    ranks = np.arange(len(rows)) - contacts.indptr[rows]
    near = ranks < width
    table = np.full((width, len(order)), len(order), dtype=np.int32)
    table[ranks[near], rows[near]] = contacts.indices[near]
    ragged, fast = degrees.min() < width, {"mode": "promise_in_bounds"}

    def neighbors(table, far_rows, far_sources, scale):
        def total(levels):
            levels = jnp.append(levels, 0.0) if ragged else levels
            sums = sum(levels.at[column].get(**fast) for column in table)
            if len(far_rows):
                far = levels.at[far_sources].get(**fast)
                sums = sums.at[far_rows].add(far, indices_are_sorted=True, **fast)
            return sums

        return total, lambda levels: total(levels) * (scale if problem.delaunay else 1 / 6)

    tables = table, rows[~near], contacts.indices[~near], 1 / degrees
    run = _jitted(problem, problem.start(len(order))[order].T, neighbors, tables, generator)
    run.order = order
    return run


def jax_forms(problem, lattice):
    """All the ways of writing it, by name."""
    if problem.delaunay:
        widths = {f"gather {width}": width for width in (1, 7, 8)}
        return {name: jax_gather(problem, lattice, "rbg", x) for name, x in widths.items()}
    generators = ("rbg", "threefry2x32") if problem.noise else ("rbg",)
    return {
        f"{name}, {generator}" if problem.noise else name: make(problem, lattice, generator)
        for name, make in (("gather", jax_gather), ("roll", jax_roll))
        for generator in generators
    }


def with_numpy(problem, lattice):
    order = local_order(lattice) if problem.delaunay else np.arange(len(lattice))
    contacts = lattice.adjacency()[order][:, order]
    averages = (contacts / contacts.sum(axis=1)[:, None]).tocsr()
    start, random = problem.start(len(order))[order].T.copy(), np.random.default_rng(0)

    def run(n_steps):
        state = list(start)
        for step in range(n_steps):
            state = _euler(
                np, problem, state, step, contacts.dot, averages.dot, random.standard_normal
            )
        return state

    return run


class _Scalars:
    """The functions that the problems call, for plain floats."""

    exp, tanh, maximum = math.exp, math.tanh, max

    @staticmethod
    def clip(value, low, high):
        return min(max(value, low), high)


class _Agent(mesa.Agent):
    def show(self, problem):
        self.ligand = (
            max(self.state[2] - self.state[1], 0) if len(self.state) == 3 else self.state[1]
        )

    def step(self, problem, time):
        total = sum(each.ligand for each in self.neighbors)
        mean = total / len(self.neighbors)
        rates = problem.rates(_Scalars, self.state, time, lambda _: total, lambda _: mean)
        self.state = [level + DT * rate for level, rate in zip(self.state, rates, strict=True)]
        if problem.noise:
            kicks = [self.random.gauss(0, problem.noise * math.sqrt(DT)) for _ in self.state]
            centre = sum(kicks) / 3
            self.state = [x + kick - centre for x, kick in zip(self.state, kicks, strict=True)]


def with_mesa(problem, lattice):
    model = mesa.Model()
    agents = [_Agent(model) for _ in range(len(lattice))]
    for index, (agent, state) in enumerate(
        zip(agents, problem.start(len(agents)).tolist(), strict=True)
    ):
        agent.state, agent.neighbors = state, [agents[k] for k in lattice.heard_by(index)]

    def run(n_steps):
        for step in range(n_steps):
            model.agents.do("show", problem)
            model.agents.do("step", problem, step * DT)

    return run
