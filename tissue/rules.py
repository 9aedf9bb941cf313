"""Users' own regulators: one function that gives a cell's rates of change."""

from __future__ import annotations

import inspect
import keyword
import linecache
import re
import sys
from collections import namedtuple
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types
from numba.core import ir
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from tissue import checks
from tissue import fates as fating
from tissue.engine import rewriting
from tissue.engine.cellwise import RateKernel, floats_type
from tissue.engine.compiling import INTERPRETED
from tissue.engine.rewriting import RuleError
from tissue.percell import Value
from tissue.regulator import Parameters, Regulator, require_sign
from tissue.sources import source_of

if TYPE_CHECKING:
    from tissue.engine.program import Program


def rule(
    *,
    genes: Iterable[str],
    inputs: Iterable[str] = (),
    parameters: Mapping[str, Any] | None = None,
    noise: float | Mapping[str, float] | None = None,
    fates: Mapping[str, Callable[[Any], Any]] | None = None,
    initial: Mapping[str, float] | None = None,
) -> Callable[[Callable[..., Any]], Rule]:
    """Make a regulator from ``function(x, s, p)``, which returns the rate of change of each gene.

    `x`, `s` and `p` have the cell's genes, signals and parameters as attributes. The rates come
    back in the order of `genes`, or as a dict by name.

    Parameters
    ----------
    parameters
        Names and default values. ``my_rule(b=80)`` is the rule with another value.
    noise
        The strength σ of white noise, as in dx = rate·dt + σ·dW. A number applies to every gene
        and becomes the parameter ``noise``; a dict by gene gives parameters ``noise_<gene>``.
    fates
        Names, each with a test of `x`. A cell has the first fate whose test it passes.
    initial
        Levels of a new cell; 0 for genes left out.

    >>> import tissue as ts
    >>> @ts.rule(genes=["a"], parameters={"rate": 1.0}, fates={"on": lambda x: x.a > 0.5})
    ... def relax(x, s, p):
    ...     return p.rate * (1 - x.a)
    >>> cell = ts.Tissue.single(relax(rate=2.0))
    >>> _ = cell.run(1)
    >>> round(cell.cells[0].expression["a"], 6), cell.cells[0].fate
    (0.864665, 'on')
    """
    return lambda function: Rule(
        function,
        genes,
        inputs,
        parameters or {},
        noise,
        fates or {},
        {} if initial is None else initial,
    )


class Rule(Regulator):
    """What `rule` makes."""

    def __init__(
        self,
        function: Callable[..., Any],
        genes: Iterable[str],
        inputs: Iterable[str],
        parameters: Mapping[str, Any],
        noise: Any,
        fates: Mapping[str, Callable[[Any], Any]],
        initial: Mapping[str, float],
    ) -> None:
        self.function = function = getattr(function, "py_func", function)
        if not inspect.isfunction(function) or len(inspect.signature(function).parameters) != 3:
            raise TypeError(f"a rule is a function of three arguments (x, s, p), not {function!r}")
        if not isinstance(parameters, Mapping):
            raise TypeError(f"parameters must map names to default values, not be {parameters!r}")
        genes, inputs = _attribute_names("gene", genes), _attribute_names("input", inputs)
        if not genes:
            raise ValueError("a rule needs at least one gene")
        if not hasattr(initial, "keys"):
            raise TypeError(f"initial must map genes to levels, not be {initial!r}")
        checks.require_known("gene", initial.keys(), genes)
        self._initial = [checks.number(f"initial[{x!r}]", initial.get(x, 0)) for x in genes]
        self._fates = fating.checked(fates)
        self._noise_names, strengths = _noise_parameters(noise, genes)
        own = _attribute_names("parameter", [*parameters, *strengths])
        self._fields = ("gene", genes), ("input", inputs), ("parameter", own)
        self._kernels: dict[Hashable, RateKernel] = {}  # shared with all copies of this rule
        self.__doc__ = function.__doc__
        super().__init__(
            function.__name__,
            genes,
            inputs=inputs,
            parameters={**parameters, **strengths},
            fate_names=fates,
        )
        self.fate_codes(np.ones((len(genes), 2)))  # a faulty test fails now, and not after a run

    def __reduce_ex__(self, protocol: Any) -> Any:
        """The function cannot be pickled by its name if that now stands for the rule."""
        module, name = self.function.__module__, self.function.__qualname__
        named = getattr(sys.modules.get(module), name, None)
        if isinstance(named, Rule) and named.same_model(self):
            return _by_name, (module, name, dict(self.parameters))
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kernels": {}}

    def checked(self, name: str, value: Any) -> Any:
        value = super().checked(name, value)
        if name in self._noise_names:
            require_sign(name, value, zero=True)
        return value

    def initial_state(self, fate: str | None = None) -> np.ndarray:
        return super().initial_state(fate) + self._initial

    def noise_strengths(self, parameters: Parameters) -> Sequence[Value]:
        return [parameters[name] if name else 0.0 for name in self._noise_names]

    def fate_codes(self, state: np.ndarray) -> np.ndarray:
        return fating.codes(self._fates, self.rows, state)

    def revision(self) -> Hashable:
        return rewriting.surroundings(self.function)

    def emit(self, program: Program, parameters: Parameters) -> None:
        revision = self.revision()
        if revision not in self._kernels:
            self._kernels.clear()
            shared = _kernel_holder(revision, *(tuple(names) for _, names in self._fields))
            if not shared:
                shared.append(self._compile())
            self._kernels[revision] = shared[0]
        self._kernels[revision].emit(program, [parameters[name] for name in self.parameters])

    def _compile(self) -> RateKernel:
        classes = [namedtuple(f"{kind}s", names) for kind, names in self._fields]  # type: ignore
        if INTERPRETED:
            return RateKernel(self._interpreted, classes)
        compiled = rewriting.compile_function(self.function, self._fields, self.variables)
        try:
            compiled.compile(tuple(map(floats_type, classes)))
            returned = compiled.nopython_signatures[0].return_type
            rates = list(returned) if isinstance(returned, types.BaseTuple) else [returned]
            if not all(isinstance(x, types.Float | types.Integer | types.Boolean) for x in rates):
                raise RuleError(rewriting.wrong_count(returned, self.variables), None)
            if len(rates) != len(self.variables):
                raise RuleError(rewriting.wrong_count(len(rates), self.variables), None)
        except RuleError as error:
            raise ValueError(self._complaint(str(error), error.location)) from None
        except (NumbaError, UnsupportedBytecodeError, NotImplementedError) as error:
            raise ValueError(self._complaint(_gist(error), _location(error))) from error
        return RateKernel(compiled, classes)

    def _interpreted(self, *arguments: Any) -> Any:
        rates = self.function(*arguments)
        return rewriting.in_order(rates, self.variables) if isinstance(rates, dict) else rates

    def _complaint(self, problem: str, location: Any) -> str:
        code = self.function.__code__
        path, line = code.co_filename, code.co_firstlineno
        if location is not None and location.line:
            path, line = location.filename, location.line
        text = linecache.getline(path, line).strip()
        return f"rule {self.name} does not compile: {problem}\n  {path}, line {line}\n    {text}"

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"source": source_of(self.function)}


@lru_cache(maxsize=64)
def _kernel_holder(*_: Hashable) -> list[RateKernel]:
    """A rule that is defined again, as in each call of a scenario, is not compiled again."""
    return []


def _by_name(module: str, name: str, parameters: Mapping[str, Any]) -> Rule:
    return getattr(import_module(module), name)(**parameters)


def _attribute_names(kind: str, given: Iterable[str]) -> list[str]:
    names = checks.name_list(given)
    for name in names:
        usable = isinstance(name, str) and name.isidentifier() and not name.startswith("_")
        if not usable or keyword.iskeyword(name):
            raise ValueError(
                f"{kind} {name!r} cannot be written after a dot; use letters, digits and "
                "underscores, start with a letter, and avoid Python's keywords"
            )
        if names.count(name) > 1:
            raise ValueError(f"{kind} {name!r} is named twice")
    return names


def _noise_parameters(noise: Any, genes: Sequence[str]) -> tuple[list[str | None], dict[str, Any]]:
    """For each gene the parameter that holds the strength of its noise, and those parameters."""
    if noise is None:
        return [], {}
    if not isinstance(noise, Mapping):
        return ["noise"] * len(genes), {"noise": noise}
    checks.require_known("gene", noise, genes)
    names = [f"noise_{gene}" if gene in noise else None for gene in genes]
    return names, {f"noise_{gene}": strength for gene, strength in noise.items()}


def _location(error: Exception) -> ir.Loc | None:
    written = re.search(r"Raised from (.+) \((\d+)", str(error))  # all that bytecode errors have
    return ir.Loc(written[1], int(written[2])) if written else getattr(error, "loc", None)


def _gist(error: Exception) -> str:
    """The line of one of numba's long messages that says what is wrong."""
    lines = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines()
    said = [x.strip(" >") for x in lines if x.strip() and not x.startswith("Failed in")] or [""]
    return " ".join(said[: 2 if said[0].endswith(":") else 1])
