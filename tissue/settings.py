"""A tissue's signals and parameters, as mappings whose edits take effect."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tissue import checks, percell
from tissue.population import Change, Population
from tissue.readonly import ReadOnlySeries, frozen
from tissue.signals import Signal, as_signal


class Signals(Mapping[str, Signal]):
    """The signal of each input."""

    __slots__ = ("_population", "_signals")  # so that `signals.name = ...` raises

    def __init__(self, population: Population) -> None:
        self._population = population
        self._signals: dict[str, Signal] = {}

    def __getitem__(self, name: str) -> Signal:
        if name not in self._signals:
            raise KeyError(checks.unknown("input", name, self._signals))
        return self._signals[name]

    def __setitem__(self, name: str, value: Any) -> None:
        checks.require_known("input", [name], self._population.names("inputs"))
        try:
            signal = as_signal(value)
            signal.describe(self._population)  # which aligns values per cell
        except (TypeError, ValueError) as error:
            raise type(error)(f"input {name!r}: {error}") from None
        self._check_effect(name, signal, self._population.time)
        self._signals[name] = signal
        in_use = {id(part) for each in self._signals.values() for part in each.walk()}
        fields = self._population.fields
        self._population.fields = {key: x for key, x in fields.items() if id(key) in in_use}
        self._population.touch(Change.SETTINGS)

    def _check_effect(self, name: str, signal: Signal, until: float) -> None:
        for group in self._population.groups:
            if name in group.regulator.favors:
                times = self._population.time, until
                signal.check_effect(group.regulator, name, (), times)

    def check_effects(self, until: float) -> None:
        """Refuse wiring that works against its own meaning, at any time up to `until`."""
        for name, signal in self._signals.items():
            self._check_effect(name, signal, until)

    def __iter__(self) -> Iterator[str]:
        return iter(self._signals)

    def __len__(self) -> int:
        return len(self._signals)

    def __repr__(self) -> str:
        return repr(self._signals)


class TissueParameters(Mapping[str, Any]):
    """Each parameter: a number if all cells that have it agree, else a Series over nodes."""

    __slots__ = ("_population",)

    def __init__(self, population: Population) -> None:
        self._population = population

    def _require(self, name: str) -> None:
        if name not in self._population.names("parameters"):
            raise KeyError(checks.unknown("parameter", name, self))

    def __getitem__(self, name: str) -> Any:
        self._require(name)
        values = self._population.parameter(name)[self._population.living]
        if len(known := values[~np.isnan(values)]) and known.min() == known.max():
            return float(known[0])
        return ReadOnlySeries(frozen(values), self._population.labels, name=name)

    def __setitem__(self, name: str, value: Any) -> None:
        self._require(name)
        population = self._population
        value = percell.of_living(f"parameter {name!r}", value, population)
        population.set_parameters(population.living, {name: value})

    def __iter__(self) -> Iterator[str]:
        return iter(self._population.names("parameters"))

    def __len__(self) -> int:
        return len(self._population.names("parameters"))

    def __repr__(self) -> str:
        return repr(dict(self))
