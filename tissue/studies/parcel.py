"""A scenario packed to run in another process, which may have none of the user's files."""

from __future__ import annotations

import atexit
import importlib.util
import inspect
import io
import pickle
import shutil
import site
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path, PurePath
from typing import Any

import cloudpickle

from tissue.fingerprint import CACHED_FUNCTION, Fingerprint
from tissue.rules import Rule
from tissue.scenario import Experiment, Scenario, load, shipped
from tissue.userfiles import MAX_DATA_BYTES, File, data_files, digest_of, files_of, with_imports
from tissue.version import __version__

Source = str | Path | Scenario | Callable[..., Experiment]


def scenario_of(source: Source) -> Scenario:
    if isinstance(source, str | Path):
        return load(source)
    if isinstance(source, Scenario):
        return source
    if not callable(source):
        raise TypeError(
            "a study needs a scenario's name, a script's path, or a function that returns an "
            f"Experiment, not {source!r}"
        )
    return Scenario(getattr(bare(source), "__name__", "build"), "", source)


@dataclass(frozen=True)
class Parcel:
    """What a worker needs.

    Attributes
    ----------
    entry
        A shipped scenario's name, the name of one of `modules`, or a pickled function.
    code
        A digest of the script or the function.
    modules, data
        The user's code by its place on the import path, and the files that parameters name.
    """

    name: str
    entry: str | bytes
    code: str
    modules: dict[str, File]
    data: dict[str, File]
    version: str

    def describe(self) -> dict[str, Any]:
        """What must not change while a sweep is unfinished."""
        files = {x: file.digest for x, file in self.modules.items() if x != self.entry}
        files |= {x: file.digest for x, file in self.data.items()}
        return {"scenario": self.name, "version": self.version, "code": self.code, "files": files}

    def paths(self) -> dict[str, Path]:
        """Where the data files are on the user's machine."""
        return {given: Path(file.path) for given, file in self.data.items()}

    @cached_property
    def key(self) -> str:
        places = [file.path for file in (*self.modules.values(), *self.data.values())]
        return Fingerprint([self.describe(), self.entry, places]).digest


def pack(source: Source, scenario: Scenario, values: Iterable[Any], *, travels: bool) -> Parcel:
    """`values` are those that the parameters will take. Unless it `travels`, none is pickled."""
    data = data_files([*values, *(each.default for each in scenario.parameters.values())])
    build, parcel = (
        bare(scenario.build),
        partial(Parcel, scenario.name, data=data, version=__version__),
    )
    if isinstance(source, str | Path) and str(source) in shipped():
        return parcel(str(source), digest_of(shipped()[str(source)]), {})
    # The script that is running may have no guard, so workers must not run it again.
    if isinstance(source, str | Path) and build.__module__ != "__main__":
        path = Path(source).expanduser().resolve()
        modules = with_imports(path.parent, [path])
        return parcel(path.name, modules[path.name].digest, modules)

    found = Fingerprint(scenario.build, frozenset(["__main__", build.__module__]))
    modules = {}
    for name in sorted({str(x).partition(".")[0] for x in found.modules} - {"", "__main__"}):
        if root := _root(name):
            modules |= with_imports(root, files_of(root, name))
    pickled = _pickled(scenario, sys.modules.get(build.__module__)) if travels else b""
    return parcel(pickled, found.digest, modules)


def bare(function: Any) -> Any:
    return bare(function.func) if isinstance(function, partial) else function


def _root(module: str) -> Path | None:
    """The folder from which a module is imported, if it is the user's and not a library's."""
    top = module.partition(".")[0]
    try:
        specification = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    if specification is None or top == "tissue":
        return None
    places = [*(specification.submodule_search_locations or [specification.origin or ""])]
    if not places or not Path(places[0]).exists():
        return None
    root = Path(places[0]).resolve().parent
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    installed = any(root.is_relative_to(Path(each).resolve()) for each in libraries)
    # Clusters often put libraries on PYTHONPATH.
    return (
        None
        if installed or root.name.endswith("-packages") or any(root.glob("*.dist-info"))
        else root
    )


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Rule):  # by itself it would go by name, which a worker cannot look up
            return object.__reduce_ex__(value, self.proto)
        if isinstance(value, CACHED_FUNCTION) and _goes_by_value(value.__module__):
            return _cached_again, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _goes_by_value(module: str) -> bool:
    return module == "__main__" or module in cloudpickle.list_registry_pickle_by_value()


def _cached_again(function: Any, options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


def _pickled(scenario: Scenario, home: Any) -> bytes:
    """The build function, with all that it uses of the module `home` as that is now."""
    registered = home is None or _goes_by_value(home.__name__)
    if not registered:
        cloudpickle.register_pickle_by_value(home)
    stream = io.BytesIO()
    try:
        # Annotations that are text name what the function itself may not carry along.
        _Pickler(stream).dump((scenario.build, inspect.signature(scenario.build, eval_str=True)))
    except (TypeError, ValueError, pickle.PicklingError) as error:
        raise TypeError(
            f"{scenario.name} uses something that cannot be sent to other processes ({error}); "
            "make that inside the function, or pass workers=0"
        ) from error
    finally:
        if not registered:
            cloudpickle.unregister_pickle_by_value(home)
    return stream.getvalue()


class Unpacked:
    """A parcel's scenario in a worker. It uses the user's own files where they are to be had."""

    def __init__(self, parcel: Parcel) -> None:
        if parcel.version != __version__:
            raise ValueError(f"it has tissue {__version__}, but needs {parcel.version}")
        self._scratch: Path | None = None
        self._modules = {name.partition("/")[0].removesuffix(".py") for name in parcel.modules}
        self.paths = {
            given: Path(file.path) if file.is_here() else self._copy(f"data/{k}", file)
            for k, (given, file) in enumerate(parcel.data.items())
        }
        here = all(file.is_here() for file in parcel.modules.values())
        places = {
            name: Path(x.path) if here else self._copy(PurePath("code", name).parent, x)
            for name, x in parcel.modules.items()
        }
        self._roots = {str(path.parents[name.count("/")]) for name, path in places.items()}
        self._forget_modules()
        sys.path[:] = dict.fromkeys([*sorted(self._roots), *sys.path])
        importlib.invalidate_caches()
        if isinstance(parcel.entry, bytes):
            build, signature = pickle.loads(parcel.entry)
            build = partial(build)
            vars(build)["__signature__"] = signature
            self.scenario = Scenario(parcel.name, "", build)
        else:
            self.scenario = load(places.get(parcel.entry, parcel.entry))

    def _copy(self, folder: str | PurePath, file: File) -> Path:
        if file.content is None:
            raise FileNotFoundError(
                f"it has no copy of {file.path}, and no more than {MAX_DATA_BYTES / 1e6:g} MB of "
                "data are sent along; put the file at that path on a disk that all workers share"
            )
        if self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="tissue-"))
            atexit.register(shutil.rmtree, self._scratch, ignore_errors=True)
        path = self._scratch / folder / PurePath(file.path).name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        return path

    def _forget_modules(self) -> None:
        """An earlier study may have imported other versions of the user's modules."""
        for name in [x for x in sys.modules if x.partition(".")[0] in self._modules]:
            if _root(name):
                del sys.modules[name]
