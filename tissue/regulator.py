"""The interface between a tissue and whatever goes on inside its cells."""

from __future__ import annotations

import math
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from tissue import checks, percell
from tissue.percell import Value
from tissue.transcriptome import Basis

if TYPE_CHECKING:
    from tissue.engine.program import Program

UNCOMMITTED = "uncommitted"
PROTEIN, PROMOTER = "protein:", "promoter:"  # before a gene's name, in the name of a variable
Parameters = Mapping[str, Value]


class Regulator:
    """How one cell changes. It is immutable: calling it gives a copy with other parameters.

    Most regulators are written with `tissue.rule`. A subclass sets its own attributes, then calls
    ``super().__init__``, and defines `emit`; docs/architecture.md has an example.

    Attributes
    ----------
    variables
        What is stepped.
    inputs
        What signals must supply.
    parameters
        Each a number, or one per cell: in the lattice's order, or a Series or dict over nodes.
    fate_names
        The fates that `fate_codes` tells apart.
    basis
        If set, the variables are coordinates on it, and the genes are its genes.
    steps_itself
        False if `emit` gives rates, for the scheduler to integrate. True if it advances the state
        by ``block.dt``, whatever that is, with the inputs held.
    n_hidden
        Rows of the state that follow the variables and have no names, if it steps itself.
    read_outs
        What `read_out` works out from the state, when it is asked for or recorded.
    reads_inputs
        Whether `read_out` needs the inputs, as further rows after the state.
    input_defaults
        The values of those inputs that need no signal.
    starting_states
        If set, states × variables, of which each new cell draws one.
    lowest_level
        No variable can be set below this.
    weight
        The work of a step, in simple rules. It decides the size of blocks and the use of threads.
    zero_sum_noise
        Whether noise leaves the sum of the variables as it is.
    favors
        For an input that decides between two fates: the one it favours when positive, and when
        negative.
    """

    steps_itself = False
    n_hidden = 0
    read_outs: tuple[str, ...] = ()
    reads_inputs = False
    input_defaults: Mapping[str, float] = MappingProxyType({})
    starting_states: pd.DataFrame | None = None
    lowest_level = -math.inf
    weight = 1
    zero_sum_noise = False
    favors: Mapping[str, tuple[str, str]] = MappingProxyType({})

    def __init__(
        self,
        name: str,
        variables: Iterable[str],
        *,
        inputs: Iterable[str] = (),
        parameters: Mapping[str, Any] | None = None,
        fate_names: Iterable[str] = (),
        basis: Basis | None = None,
    ) -> None:
        self.name = name
        self.variables = tuple(variables)
        self.inputs = tuple(inputs)
        self.fate_names = tuple(fate_names)
        self.basis = basis
        if UNCOMMITTED in self.fate_names:
            raise ValueError(f"{UNCOMMITTED!r} is the name of having no fate; choose another")
        self._parameters = {key: self.checked(key, x) for key, x in (parameters or {}).items()}
        self._model = object()

    def __setattr__(self, name: str, value: Any) -> None:
        if "_model" in vars(self):
            raise AttributeError(
                f"a regulator does not change; call it for a copy, as in regulator({name}=...), "
                "or set tissue.parameters[name] or cell.parameters[name]"
            )
        super().__setattr__(name, value)

    def __call__(self, /, **parameters: Any) -> Self:
        checks.require_known("parameter", parameters, self._parameters)
        checked = {name: self.checked(name, value) for name, value in parameters.items()}
        changed = object.__new__(type(self))  # copy.copy would drop kernels, as pickling does
        vars(changed).update(vars(self), _parameters=self._parameters | checked)
        return changed

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __repr__(self) -> str:
        shown = (
            f"{name}={value:g}" if isinstance(value, float) else f"{name}=<per cell>"
            for name, value in self._parameters.items()
        )
        return f"{self.name}({', '.join(shown)})"

    @property
    def parameters(self) -> Mapping[str, Any]:
        return MappingProxyType(self._parameters)

    @property
    def genes(self) -> Sequence[str]:
        return self.basis.genes if self.basis else self.variables

    @cached_property
    def rows(self) -> dict[str, int]:
        """The place of each variable in a cell's state."""
        return {name: row for row, name in enumerate(self.variables)}

    @cached_property
    def read_out_places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.read_outs)}

    @property
    def cell_major(self) -> bool:
        """Whether kernels see the state as cells × variables. It must then step itself."""
        return self.steps_itself

    def has(self, name: str) -> bool:
        """Whether `name` is one of the variables, read-outs or genes."""
        if name in self.rows or name in self.read_out_places:
            return True
        return self.basis is not None and name in self.basis.genes

    def look_up(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The place of each name among the variables, read-outs and basis's genes, or -1."""
        variables = np.array([self.rows.get(name, -1) for name in names], dtype=int)
        read_outs, genes = np.full((2, len(names)), -1)
        if (variables < 0).any():
            read_outs[:] = [self.read_out_places.get(name, -1) for name in names]
            if self.basis is not None:
                genes = self.basis.genes.get_indexer(pd.Index(names, dtype=object))
        return variables, read_outs, genes

    def read_out(self, state: np.ndarray, which: np.ndarray) -> np.ndarray:
        """From variables × any shape: some of `read_outs`, by their places, × that shape."""
        raise NotImplementedError(
            f"{type(self).__name__} has read_outs, so it must define read_out"
        )

    def emit(self, program: Program, parameters: Parameters) -> None:
        """Add the kernel calls that fill ``program.rates``, or advance ``program.state``."""
        raise NotImplementedError(f"{type(self).__name__} must define emit")

    def emit_start(self, program: Program, parameters: Parameters) -> None:
        """Add any kernel calls that make new cells ready. They run again after every edit."""

    def checked(self, name: str, value: Any) -> Any:
        """A parameter's value as it is kept, or an error."""
        return percell.own_copy(f"parameter {name!r}", value)

    def initial_state(self, fate: str | None = None) -> np.ndarray:
        """The state of a new cell, or of one that is put into a fate."""
        if fate is not None:
            raise ValueError(f"the fate of a {self.name} cell follows from its genes; set those")
        return np.zeros(len(self.variables) + self.n_hidden)

    def inherited(self, state: np.ndarray) -> np.ndarray:
        """The state of cells that have just taken over levels from another regulator."""
        return state

    def fate_codes(self, state: np.ndarray) -> np.ndarray:
        """From variables × any shape: 0 for no fate, or 1 plus the place in `fate_names`."""
        return np.zeros(state.shape[1:], dtype=np.int16)

    def default_step(self, parameters: Parameters) -> float:
        """The step of a tissue that is given none."""
        return 0.02 if any(np.any(each) for each in self.noise_strengths(parameters)) else 0.1

    def holding_step(self, parameters: Parameters, clamped: Container[str]) -> float:
        """If it steps itself: the longest default step under clamps, or signals that change."""
        return math.inf

    def require_finite_work(self, parameters: Parameters, n_cells: int, duration: float) -> None:
        """Refuse a run that would not end in any useful time."""

    def euler_step(self, parameters: Parameters) -> float:
        """Up to this step, Euler's method is known to be accurate without error control."""
        return 0.0

    def noise_strengths(self, parameters: Parameters) -> Sequence[Value]:
        """The strength of white noise on each variable, or a single one if it is zero-sum."""
        return ()

    def lifetime(self, parameters: Parameters) -> Value:
        """The time over which expression that is off the basis fades."""
        return 1.0

    def same_model(self, other: Regulator) -> bool:
        """Whether two regulators differ only in their parameters, so that they run as one."""
        return self._model is other._model

    def revision(self) -> Hashable:
        """Changes whenever something outside the regulator would change what `emit` does."""
        return None

    def describe(self) -> dict[str, Any]:
        """What a recording keeps, besides the parameters."""
        return {"name": self.name, "variables": list(self.variables), "inputs": list(self.inputs)}


def protein_genes(variables: Iterable[str]) -> list[str]:
    return [name.removeprefix(PROTEIN) for name in variables if name.startswith(PROTEIN)]


def require_sign(name: str, value: Any, *, zero: bool) -> None:
    """Refuse a parameter that is negative anywhere, or also one that is zero."""
    lowest = float(np.min(value))
    if zero:
        checks.number(f"parameter {name!r}", lowest, least=0)
    else:
        checks.number(f"parameter {name!r}", lowest, above=0)


def round_step(step: float) -> float:
    """Down to 1, 2 or 5 times a power of ten, so that usual times are whole steps."""
    unit = 10.0 ** math.floor(math.log10(step) + 1e-9)
    return unit * max(digit for digit in (1, 2, 5) if digit * unit <= step * (1 + 1e-8))
