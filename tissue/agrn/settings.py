"""The settings section of a model file: its commands, read into a regulator and its script."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tissue import checks
from tissue.agrn import script, tiles
from tissue.agrn.decay import DECAY, MAX_DECAY, STEP
from tissue.agrn.gates import FULL
from tissue.agrn.lineage import MAX_STAGES, Lineage
from tissue.agrn.regulator import AGRN
from tissue.agrn.script import Action, Command, Script, Timer

MAX_DURATION = 100_000


def whole_number(what: str, text: str, least: int, most: int) -> int:
    if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
        raise ValueError(f"{what} must be a whole number from {least} to {most}, not {text!r}")
    return int(text)


def _number(what: str, text: str, most: float = 1e6) -> float:
    try:
        value = float(text)
    except ValueError:
        raise ValueError(f"{what} must be a number, not {text!r}") from None
    if not abs(value) <= most:
        raise ValueError(f"{what} must be at most {most:g} in size, not {text}")
    return value


class Slots:
    """Triggers by place. A number is a place, a name takes the next, and a bare F- skips one."""

    def __init__(self) -> None:
        self.count = self._numbered = 0
        self._named: dict[str, int] = {}

    def claim(self, text: str) -> int:
        if text.isdecimal():
            slot = whole_number("a trigger's number", text, 1, MAX_STAGES) - 1
            self._numbered = max(self._numbered, slot + 1)
        else:
            slot = self._named.setdefault(text, self.count) if text else self.count
        self.count = max(self.count, slot + 1)
        return slot

    def names(self) -> dict[int, str]:
        """Those places that are more than skipped."""
        numbered = {slot: f"trigger_{slot + 1}" for slot in range(self._numbered)}
        return dict(sorted((numbered | {x: name for name, x in self._named.items()}).items()))

    def ids(self) -> dict[str, int]:
        """For all that a command may call a trigger, its place among `names`."""
        places = {slot: place for place, slot in enumerate(self.names())}
        named = {name: places[slot] for name, slot in self._named.items()}
        return named | {str(slot + 1): place for slot, place in places.items()}


class Settings:
    def __init__(self, lineage: Lineage, slots: Slots) -> None:
        self.outputs: set[str] = set()
        self._lineage, self._slots = lineage, slots
        self._first_pulse = len(lineage.stages) + len(lineage.genes)
        self._n_entries = self._first_pulse + len(lineage.triggers)
        self._script, self._n_steps = Script(), 0
        # By name: how many arguments each takes, and what reads them.
        self._readers: dict[str, tuple[int, float, Callable[..., Command | None]]] = {
            "Set": (0, 2, self._set),
            "Trigger": (1, 2, self._trigger),
            "Runtime": (0, 1, self._runtime),
            "SetDecay": (0, math.inf, self._set_decay),
            "ChangeM": (0, 1, self._change_matrix),
            "Par": (2, 2, self._parameter),
            "Output": (1, 1, self._output),
            "PrintM": (0, 0, lambda: self.outputs.add("matrix")),
        }

    def read(self, fields: list[str]) -> None:
        words, at, when = (part.split() for part in " ".join(fields).split(" #")[0].partition("@"))
        name = {x.casefold(): x for x in self._readers}.get("".join(words[:1]).casefold())
        if name is None:
            raise ValueError(checks.unknown("command", "".join(words[:1]), self._readers))
        fewest, most, reader = self._readers[name]
        if not fewest <= len(words) - 1 <= most:
            wanted = fewest if fewest == most else f"{fewest} to {most}"
            raise ValueError(f"{name} takes {wanted} argument(s), not {len(words) - 1}")
        if at and name == "Runtime":
            raise ValueError("a timer acts during a run, so it cannot start one")
        timer, command = self._timer(when) if at else None, reader(*words[1:])
        if command:
            commands = self._script.timers.setdefault(timer, []) if timer else self._script.timed
            commands.append(command._replace(time=self._n_steps * STEP))

    def _timer(self, words: list[str]) -> Timer:
        if not 1 <= len(words) <= 3:
            raise ValueError("a timer is 'command @ stage [lag [threshold]]'")
        stage, lag, threshold = *words, *("0", "0.95")[len(words) - 1 :]
        limit = _number("a timer's threshold", threshold, most=1)
        return Timer(self._stage(stage), _number("a timer's lag", lag), limit)

    def _stage(self, text: str) -> int:
        places = self._lineage.places
        if text not in places and text.isdecimal():
            return whole_number("a stage's number", text, 0, len(places) - 1)
        checks.require_known("stage", [text], places)
        return places[text]

    def _set(self, stage: str | None = None, level: str = str(FULL)) -> Command:
        place = 0 if stage is None else self._stage(stage)
        return Command(Action.SET_STAGE, place, _number("the level", level))

    def _trigger(self, name: str, level: str | None = None) -> Command:
        ids = self._slots.ids()
        checks.require_known("trigger", [name], ids)
        if level is None:
            return Command(Action.TOGGLE_PULSE, self._first_pulse + ids[name], 0)
        return Command(Action.SET_PULSE, self._first_pulse + ids[name], _number("the level", level))

    def _runtime(self, text: str = "-1") -> None:
        duration = _number("Runtime", text, MAX_DURATION)
        if duration and all(x.action != Action.SET_STAGE for x in self._script.timed):
            raise ValueError(
                "no stage is set yet, and an empty state is not at rest; add 'Set stage'"
            )
        self._n_steps += 1 if duration < 0 else math.floor(duration / STEP + 1e-6)
        if self._n_steps * STEP > MAX_DURATION:
            raise ValueError(
                f"the runs add up to more than the limit of {MAX_DURATION:,} time units"
            )

    def _set_decay(self, *texts: str) -> Command:
        rates = np.array([_number("a decay rate", text, MAX_DECAY) for text in texts] or [DECAY])
        if len(rates) == self._first_pulse + self._slots.count > self._n_entries:
            kept = self._first_pulse + np.array(list(self._slots.names()), dtype=int)
            rates = rates[np.r_[: self._first_pulse, kept]]
        if len(rates) not in (1, self._n_entries):
            lineage = self._lineage
            raise ValueError(
                f"SetDecay has {len(rates)} values, but needs 1, or {self._n_entries} for "
                f"{len(lineage.stages)} stages, {len(lineage.genes)} genes and "
                f"{len(lineage.triggers)} triggers"
            )
        self._script.decays.append(np.full(self._n_entries, np.where(rates < 0, DECAY, rates)))
        return script.change_decay(len(self._script.decays))

    def _change_matrix(self, text: str = "0") -> Command:
        highest = max((row.matrix for row in self._lineage.transitions), default=0)
        if text.isdecimal() and len(text) < 10 and int(text) > highest:
            raise ValueError(
                f"there is no matrix {text}: the topology has rows up to matrix {highest}"
            )
        return script.change_matrix(whole_number("the matrix", text, 0, highest))

    def _parameter(self, name: str, text: str) -> Command:
        checks.require_known("parameter", [name.casefold()], ["omega"])
        return script.change_omega(checks.number("omega", _number("omega", text), above=0))

    def _output(self, kind: str) -> None:
        checks.require_known("output", [kind.casefold()], ["pearson", "state"])
        self.outputs.add(kind.casefold())

    def regulator(self) -> AGRN:
        """Commands before the first run become its start and parameters, which users can change."""
        whole, duration = self._script, round(self._n_steps * STEP, 9)
        options: dict[str, Any] = {}
        opening: dict[int, float] = {}
        for action, index, value, _ in (x for x in whole.timed if x.time == 0):
            if action == Action.SET_STAGE:
                options["start"] = self._lineage.stages[index]
                opening = {row: x for row, x in opening.items() if row >= self._n_entries}
                on = np.flatnonzero(self._lineage.expression.iloc[:, index])
                rows = [index, *(len(self._lineage.stages) + on).tolist()]
                opening |= {} if value == FULL else dict.fromkeys(rows, value)
            elif action == Action.SET_PULSE:
                opening[index] = value
            elif action == Action.TOGGLE_PULSE:
                opening[index] = 0 if opening.get(index) else FULL
            elif index == tiles.DECAYS:
                options["decay"] = whole.decays[int(value) - 1]
            elif index == tiles.OMEGA:
                options["omega"] = value
            else:
                opening[self._n_entries + index] = value
        later = [x for x in whole.timed if 0 < x.time < duration - tiles.SLACK]
        rest = replace(whole, opening=opening, timed=later, duration=duration)
        return AGRN(self._lineage, script=rest, **options)
