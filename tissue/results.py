"""Result folders: a run's recording, summary, figures and movie."""

from __future__ import annotations

import itertools
import json
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks, drafts, patterns, writing
from tissue.checkpoints.keeper import Keeper
from tissue.frames import batches
from tissue.locks import exclusive
from tissue.origin import SOURCES, Origin
from tissue.recording import Recording
from tissue.scenario import Experiment, Scenario

FORMAT = "tissue-summary"
FORMAT_VERSION = 1
SUMMARY, RECORDING = "summary.json", "recording.zarr"
STILLS = ("snapshots.png", "kymograph.png", "traces.png")
MOVIE = "movie.mp4"
CHECKPOINT = "checkpoint.zip"
_STANDARD = (CHECKPOINT, SUMMARY, RECORDING, MOVIE, *STILLS, SOURCES)
_MAX_MOVIE_FRAMES = 400
_ONE_CELL_PIXELS = 480


def unused(path: Path) -> Path:
    """The path itself or, if that is taken, the first free one of name-2, name-3 and so on."""
    others = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], others) if not each.exists())


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """The folder, for this process alone. A new one that stays empty is removed."""
    checks.refuse_earlier(folder, (), overwrite=True)
    is_new = not folder.exists()
    try:
        with exclusive(folder / ".lock", f"a run is under way in {folder}"):
            yield
    finally:
        if is_new and folder.exists() and not any(folder.iterdir()):
            folder.rmdir()


def produce(
    scenario: Scenario,
    parameters: Mapping[str, Any],
    folder: Path,
    origin: Origin,
    *,
    overwrite: bool = False,
    resume: bool = False,
    checkpoint_every: float | None = None,
) -> dict[str, Any]:
    """Run a scenario into a folder, or go on with its run there, and return its summary."""
    keeper = Keeper(folder / CHECKPOINT, checkpoint_every, origin.describe())
    checks.refuse_earlier(folder, _STANDARD, overwrite or resume)
    with _announced(keeper, folder), checks.seeds_from(origin.seed):
        experiment = scenario(**parameters)
        own_files = [*experiment.figures, *experiment.files]
        checks.refuse_earlier(folder, own_files, overwrite or resume)
        _rehearse(experiment)
        if not resume:
            writing.destination(folder / RECORDING, overwrite)
        earlier = _summary(folder)
        outdated = {MOVIE, *STILLS, *earlier.get("files", ())}

    keeper.readers = [experiment.summary, *experiment.figures.values(), *experiment.files.values()]
    tissue = experiment.tissue
    summary = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "scenario": scenario.name,
        "parameters": scenario.settings(parameters),
        "seed": tissue.seed,
        **_stepping(experiment),
        "pictures": {"title": experiment.title, "color": experiment.color},
        "files": own_files,
        **origin.provenance(),
    }
    try:
        recording = experiment.run(to=folder / RECORDING, overwrite=overwrite, checkpoint=keeper)
    finally:
        # A run that is cut short leaves an earlier recording, and so its other files, in place.
        if tissue.recording and tissue.recording.path == (folder / RECORDING).resolve():
            for path in folder.iterdir():
                if path.name in outdated:  # it shows the run that was replaced
                    _remove(path)
            origin.copy_sources(folder, earlier.get("sources", ()))
            summary |= {"end_time": tissue.recording.times[-1], "complete": False}
            _write_summary(folder, summary)
    summary |= {"complete": True, **statistics(experiment, recording)}
    _write_summary(folder, summary)

    for name, write in experiment.files.items():
        if resume or overwrite:
            _remove(folder / name)
        write(recording, folder / name)
    _remove_leftovers(folder, own_files)
    list(draw(recording, folder, title=experiment.title, color=experiment.color))
    for name, figure in experiment.figures.items():
        with drafts.replacing(folder / name) as draft:
            kind = Path(name).suffix[1:] or "png"
            figure(recording).savefig(draft, format=kind, dpi=200, bbox_inches="tight")
    keeper.path.unlink()
    return plain(summary)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _remove_leftovers(folder: Path, own_files: Sequence[str]) -> None:
    """What kills have left half written."""
    writing.remove_leftovers(folder / RECORDING)
    for name in SUMMARY, *own_files:
        drafts.remove_leftovers(folder / name)
    for draft in folder.glob(".draft-*"):  # of pictures
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _announced(keeper: Keeper, folder: Path) -> Iterator[None]:
    """While a run is being built, a kill leaves what it was to be, and a mistake leaves nothing."""
    if is_new := not keeper.path.exists():
        keeper.announce(folder / RECORDING)
    try:
        yield
    except Exception:
        if is_new:
            keeper.path.unlink()
        raise


def is_complete(folder: Path) -> bool:
    return bool(_summary(folder).get("complete")) and not (folder / CHECKPOINT).exists()


def _stepping(experiment: Experiment) -> dict[str, Any]:
    tissue = experiment.tissue
    return {"n_cells": len(tissue), "dt": tissue.dt, "method": tissue.method}


def statistics(experiment: Experiment, recording: Recording) -> dict[str, Any]:
    """What a summary says of the outcome of a finished run."""
    outcome = _stepping(experiment) | {"end_time": recording.times[-1]}
    outcome |= patterns.summary(recording)
    with checks.seeds_from(experiment.tissue.seed + 2**46):  # between those of the run
        return outcome | dict(experiment.summary(recording) if experiment.summary else {})


def _rehearse(experiment: Experiment) -> None:
    """Find out now, and not after the run, that a name is wrong."""
    if experiment.color is not None:
        start = experiment.tissue.run(0, record=experiment.record)
        known = dict.fromkeys(["fate", *start.names])
        checks.require_known("variable or gene", checks.name_list(experiment.color), known)


def draw(
    recording: Recording,
    folder: Path,
    *,
    title: str | None = None,
    color: str | Sequence[str] | None = None,
    movie: str = MOVIE,
    view: str | None = None,
    overwrite: bool = False,
    **movie_options: Any,
) -> Iterator[Path]:
    """Write the standard pictures. One whose name is taken gets a number, unless `overwrite`."""
    if color is None:
        fated = len(recording.fate_names) > 1 or not recording.variables
        color = "fate" if fated else recording.variables[:3]
    times = np.unique(recording.times[np.linspace(0, len(recording) - 1, 5).round().astype(int)])
    stride = max(1, math.ceil((len(recording) - 1) / _MAX_MOVIE_FRAMES))
    if len(recording.lattice) == 1 == len(checks.name_list(color)) and not movie_options.get(
        "size"
    ):
        movie_options["size"] = _ONE_CELL_PIXELS
    snapshots, kymograph, traces = STILLS
    pictures = {
        movie: partial(recording.movie, color=color, view=view, stride=stride, **movie_options),
        snapshots: partial(recording.snapshot, color=color, view=view, time=times),
        kymograph: partial(recording.kymograph, color=color),
        traces: partial(recording.traces, names=_worth_tracing(recording)),
    }
    if len(recording.lattice) == 1:
        del pictures[kymograph]
    if not recording.variables:
        del pictures[traces]
    for name, picture in pictures.items():
        path = folder / name if overwrite else unused(folder / name)
        picture(path, title=title, overwrite=overwrite)
        yield path


def _worth_tracing(recording: Recording) -> list[str]:
    """As many variables as fit. Of those named after fates, the fates that occur come first."""
    from tissue.render.time_courses import MAX_NAMES

    if len(recording.variables) <= MAX_NAMES:
        return list(recording.variables)
    codes = np.concatenate([pd.unique(recording.fate_codes[x].ravel()) for x in batches(recording)])
    seen = [recording.fate_names[code] for code in pd.unique(codes) if code >= 0]
    names = [x for x in seen if x in recording.variables]
    names += [x for x in recording.variables if x not in recording.fate_names]
    return (names or list(recording.variables))[:MAX_NAMES]


def picture_settings(folder: Path) -> dict[str, Any]:
    """The title and colours that a run chose, if its summary is there."""
    chosen = _summary(folder).get("pictures", {})
    return {name: chosen[name] for name in ("title", "color") if name in chosen}


def _summary(folder: Path) -> dict[str, Any]:
    if not (folder / SUMMARY).is_file():
        return {}
    try:
        return dict(json.loads((folder / SUMMARY).read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{folder / SUMMARY} is damaged ({error}); move it away") from None


def _write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    text = json.dumps(plain(summary), indent=2, ensure_ascii=False, default=str)
    with drafts.replacing(folder / SUMMARY) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def plain(value: Any) -> Any:
    """In the types that JSON has, which do not include NaN."""
    if isinstance(value, Mapping | pd.Series | pd.DataFrame):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
