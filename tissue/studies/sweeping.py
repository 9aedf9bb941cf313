"""Runs a scenario over grids or samples of its parameters."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Mapping
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from tissue import checks
from tissue.studies import folder as folders
from tissue.studies.parcel import Source, pack, scenario_of
from tissue.studies.plan import Plan
from tissue.studies.result import Sweep
from tissue.studies.runner import Runner, checked_workers, progress_bar, running
from tissue.studies.table import Table


def sweep(
    scenario: Source,
    parameters: Mapping[str, Any] | None = None,
    *,
    replicates: int = 1,
    samples: int | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    retry: bool = False,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Sweep:
    """Run a scenario at every combination of values, and gather the summaries in a table.

    Parameters
    ----------
    scenario
        A shipped name, a script's path, or a function that returns an `Experiment`.
    parameters
        For each name one value, a list of values, or a range `Between` two numbers.
    replicates, samples
        The runs at each point, and the number of Sobol points in the ranges.
    seed
        Fixes the samples and the seed of every run. By default that of the sweep in `out`, or
        else one is drawn.
    out
        A folder that rows stream to. A sweep that is already there is carried on, unless
        `overwrite` is set; with `retry`, its failed runs are made again.
    workers
        How many local processes: by default one for each core, and with 0 just this one.
    executor
        In their place: a Dask client or a scheduler's address, `Workers`, or any
        ``concurrent.futures`` executor.
    progress
        Whether to show a bar; by default once the sweep has taken two seconds.

    >>> import tissue as ts
    >>> grid = {"notch": ["blocked", "forced"], "size": 4}
    >>> ts.sweep("airway", grid, seed=1, workers=0).table["fate_shares.ciliated"].tolist()
    [1.0, 0.0]
    """
    workers, loaded = checked_workers(workers, executor), scenario_of(scenario)
    scratch = tempfile.TemporaryDirectory(prefix="tissue-") if out is None else None
    folder = Path(scratch.name if scratch else str(out)).expanduser()
    stored = folders.read_plan(folder)
    if seed is None and stored and not overwrite:
        seed = stored["seed"]
    given = {} if parameters is None else parameters
    plan = Plan(loaded, given, samples, replicates, checks.seed_or_drawn(seed))
    parcel = pack(scenario, loaded, chain(*plan.grid.values()), travels=workers != 0)
    described = {"scenario": loaded.name} | plan.describe() | parcel.describe()

    def missing(table: Table) -> np.ndarray:
        return ~table.done | (table.failed & retry)

    n_missing = plan.n_runs
    if not overwrite:
        folders.require_same(folder, described)
        n_missing = int(missing(folders.table_of(folder, described)).sum())
    with running(loaded, parcel, workers if n_missing else 0, executor, n_missing) as runner:
        if overwrite or not stored:
            some = dict.fromkeys([0, plan.n_runs // 2, plan.n_runs - 1])
            runner.require_seeding(map(plan.run, some), replicated=plan.replicates > 1)
        advice = "The rows so far are kept; make room, and run the same sweep again to carry on"
        with (
            checks.advising_when_full(folder, advice),
            folders.claimed(folder, described, overwrite) as table,
        ):
            _fill(table, plan, missing(table), runner, progress)
    result = Sweep(folder, scratch)
    if n_failed := int(table.failed.sum()):
        first = int(table.failed.argmax())
        message = "%d of %d runs failed; see the column error. Run %d: %s"
        logging.getLogger("tissue").warning(
            message, n_failed, plan.n_runs, first, table.error(first)
        )
    return result


def _fill(
    table: Table, plan: Plan, missing: np.ndarray, runner: Runner, progress: bool | None
) -> None:
    count = int(missing.sum())
    runs = (plan.run(number) for number in range(plan.n_runs) if missing[number])
    bar = progress_bar(progress, total=plan.n_runs, initial=plan.n_runs - count)
    with bar, closing(runner.outcomes(runs, count)) as outcomes:
        for finished in outcomes:
            rows = [
                table.row([number, *values.values(), number % plan.replicates, seed], *outcome)
                for (number, values, seed), outcome in finished
            ]
            table.add(rows)
            bar.update(len(rows))
    table.tidy()
