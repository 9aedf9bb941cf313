"""Scenarios: scripts whose function ``build`` takes keyword arguments and gives an `Experiment`."""

from __future__ import annotations

import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from tissue import checks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tissue.recording import Recording
    from tissue.simulation import Tissue

__all__ = ["Experiment", "Scenario", "load", "main", "shipped"]

_FRAMES = 150


@dataclass(frozen=True)
class Experiment:
    """A tissue, how long to run it, and what to make of the result.

    Attributes
    ----------
    every, record
        As in `Tissue.run`, but by default there are 150 intervals.
    title, color
        For the movie and the standard figures. By default cells are coloured by fate or, if they
        have none, by their first variables.
    summary
        Gives further entries for ``summary.json``.
    figures
        Further figures, by file name.
    files
        Further files, by name: each a function that writes the recording to a path.
    """

    tissue: Tissue
    duration: float
    _: KW_ONLY
    every: float | None = None
    record: str | Sequence[str] | None = None
    title: str | None = None
    color: str | Sequence[str] | None = None
    summary: Callable[[Recording], Mapping[str, Any]] | None = None
    figures: Mapping[str, Callable[[Recording], Figure]] = field(default_factory=dict)
    files: Mapping[str, Callable[[Recording, Path], object]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checks.number("duration", self.duration, least=0)

    def run(self, **options: Any) -> Recording:
        """Run the tissue. The options are those of `Tissue.run`."""
        every = (self.duration / _FRAMES or None) if self.every is None else self.every
        options = {"every": every, "record": self.record, **options}
        with checks.seeds_from(self.tissue.seed + 2**47):  # between those that building draws
            return self.tissue.run(self.duration, **options)


@dataclass(frozen=True)
class Scenario:
    """A loaded script. Call it with parameters to get its `Experiment`."""

    name: str
    description: str
    build: Callable[..., Experiment]

    @cached_property
    def _declared(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.build, eval_str=True).parameters

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        """Those of `build`, and always ``seed``, which a tissue takes if it is given none."""
        seed = inspect.Parameter(
            "seed", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=int | None
        )
        return {**self._declared, "seed": self._declared.get("seed", seed)}

    def choices(self, name: str) -> tuple[Any, ...]:
        """The values that a parameter's ``Literal`` annotation allows, if it has one."""
        annotation = self.parameters[name].annotation
        return get_args(annotation) if get_origin(annotation) is Literal else ()

    def settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The value of every parameter, checked."""
        parameters = self.parameters
        checks.require_known("parameter", given, parameters)
        settings = {name: given.get(name, each.default) for name, each in parameters.items()}
        for name, value in settings.items():
            if value is inspect.Parameter.empty:
                raise ValueError(f"{self.name} needs a value for {name!r}, as in --set {name}=...")
            if self.choices(name):
                checks.require_known(name, [value], self.choices(name))
        return settings

    def __call__(self, /, **parameters: Any) -> Experiment:
        settings = self.settings(parameters)
        with checks.seeds_from(settings["seed"]):
            experiment = self.build(**{name: settings[name] for name in self._declared})
        if not isinstance(experiment, Experiment):
            raise TypeError(
                f"build in {self.name} must return tissue.scenario.Experiment(tissue, duration), "
                f"not {experiment!r}"
            )
        return experiment


def shipped() -> dict[str, Path]:
    """The scripts that come with the package, by name."""
    package = Path(__file__).parent
    installed = package / "scenarios"
    folder = installed if installed.is_dir() else package.parent / "scenarios"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def load(name: str | Path) -> Scenario:
    """A shipped scenario by its name, or a script or an AGRN model file by its path.

    Loading a script runs it.
    """
    if Path(name).suffix == ".py":
        path = Path(name).expanduser().resolve()
        if not path.is_file():
            raise FileNotFoundError(f"there is no script {name}")
        if str(path.parent) not in sys.path:  # as Python does, so that it can import its neighbours
            sys.path.insert(0, str(path.parent))
    elif str(name) not in shipped() and (Path(name).suffix or Path(name).is_file()):
        from tissue.agrn.filerun import scenario

        return scenario(name)
    else:
        checks.require_known("scenario", [name], shipped())
        path = shipped()[str(name)]
    module = _module(path)
    if not callable(getattr(module, "build", None)):
        raise ValueError(
            f"{name} is not a scenario: it needs a function build(...) that returns "
            "tissue.scenario.Experiment(tissue, duration)"
        )
    return Scenario(path.stem, inspect.getdoc(module) or "", module.build)


def _module(path: Path) -> ModuleType:
    running = sys.modules["__main__"]
    if Path(getattr(running, "__file__", "")).resolve() == path.resolve():
        return running
    specification = importlib.util.spec_from_file_location(f"scenario_{path.stem}", path)
    assert specification is not None and specification.loader is not None
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def main(script: str) -> None:
    """``main(__file__)`` at the end of a script makes it run as ``tissue run`` would run it."""
    from tissue.cli.running import run

    run([script, *sys.argv[1:]], prog_name=Path(script).name)
