"""Regulators and tissues that tests share, so that each is compiled once."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

import tissue as ts
from tissue.engine.kernel import Block, Kernel, Scratch, Table

METHODS = ["euler", "heun", "rk4", "adaptive"]


@ts.rule(
    genes=["notch", "delta"],
    inputs=["ligand"],
    parameters={"a": 0.01, "b": 100.0},
    noise=0.0,
    fates={"sender": lambda x: x.delta > 0.5, "receiver": lambda x: x.notch > 0.5},
)
def collier(x, s, p):
    """Collier, Monk, Maini and Lewis, Journal of Theoretical Biology 183:429 (1996)."""
    return s.ligand**2 / (p.a + s.ligand**2) - x.notch, 1 / (1 + p.b * x.notch**2) - x.delta


@ts.rule(genes=["c"], inputs=["heard"], parameters={"decay": 0.0, "square": 0.0}, noise=0.0)
def listener(x, s, p):
    """By default, c is the integral of the input."""
    return s.heard - p.decay * x.c + p.square * x.c * x.c


@Kernel
def _relax(block: Block, state: Table, inputs: Scratch, parameters: Scratch) -> None:
    for i in range(block.size):
        kept = np.exp(-parameters[0, i] * block.dt)
        state[i, 0] += block.dt
        state[i, 1] = inputs[0, i] + kept * (state[i, 1] - inputs[0, i])


class Follower(ts.Regulator):
    """Steps itself, by the exact solution of c' = rate · (heard - c), and counts time."""

    steps_itself = True

    def __init__(self):
        super().__init__("follower", ["elapsed", "c"], inputs=["heard"], parameters={"rate": 1.0})

    def emit(self, program, parameters):
        program.call(_relax, program.state, program.inputs, program.table([parameters["rate"]]))


follower = Follower()


def landscape(fates=("club", "ciliated"), **options):
    basis = ts.synthetic_basis({"basal": ["Krt5"], "club": ["Scgb1a1"], "ciliated": ["Foxj1"]})
    return ts.Landscape(basis, "triple_cusp", progenitor="basal", fates=fates, **options)


def random_levels(*shape, seed=0):
    return np.random.default_rng(seed).random(shape)


def collier_tissue(lattice, regulator=collier, **options):
    """From a random start, unless another is given."""
    defaults = {
        "signals": {"ligand": ts.NeighborMean("delta")},
        "initial": random_levels(len(lattice), 2),
        "seed": 1,
    }
    return ts.Tissue(lattice, regulator, **defaults | options)


def listening(lattice, signal, regulator=listener, **options):
    return ts.Tissue(lattice, regulator, signals={"heard": signal}, **{"seed": 1} | options)


def heard(tissue):
    return tissue.inputs["heard"].to_numpy()


def after(tissue, *durations, **options):
    """Cells × variables, after a run of each duration."""
    for duration in durations:
        tissue.run(duration, **options)
    return tissue.state.to_numpy()


def mean_matrix(lattice):
    contacts = lattice.adjacency().toarray()
    return contacts / contacts.sum(axis=1, keepdims=True)


def solved(rates, start, duration):
    """SciPy's solution of ``rates(t, *columns)``, from a start of cells × genes."""
    start = np.asarray(start, dtype=float).T

    def flat(t, y):
        return np.ravel(rates(t, *y.reshape(start.shape)))

    result = solve_ivp(flat, (0, duration), start.ravel(), "DOP853", rtol=1e-13, atol=1e-14)
    return result.y[:, -1].reshape(start.shape).T


def solved_collier(lattice, start, duration, b=100.0, gain=lambda t: 1.0):
    mean = mean_matrix(lattice)

    def rates(t, notch, delta):
        ligand = mean @ (gain(t) * delta)
        return ligand**2 / (0.01 + ligand**2) - notch, 1 / (1 + b * notch**2) - delta

    return solved(rates, start, duration)


def run_python(*arguments, **environment):
    """What a fresh Python prints. It can import the package and the tests' modules."""
    folders = Path(ts.__file__).parents[1], Path(__file__).parent
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))} | environment
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout
