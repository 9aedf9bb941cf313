"""Turns what the kernels reported into an error that names the cell, the variable and the time."""

from tissue.engine.assembly import Assembly
from tissue.engine.scheduler import MAX_ATTEMPTS, NO_FAILURE


def diagnose(assembly: Assembly) -> Exception:
    plan, population = assembly.plan, assembly.workspace.population
    report = min(
        plan.workers,
        key=lambda each: (
            -each["raised"],
            each["failed_sweep"],
            -each["error"],
            each["culprit_slot"],
        ),
    )
    group, cell = population.layout.locate(report["slot" if report["raised"] else "culprit_slot"])
    regulator = population.groups[group].regulator
    if report["raised"]:
        return RuntimeError(
            f"{regulator.name} or one of its signals raised the exception printed above, at "
            f"t = {report['time']:g}; run with NUMBA_DISABLE_JIT=1 for its traceback"
        )
    variable = regulator.variables[report["culprit_variable"]]
    culprit = f"{variable!r} of cell {population.lattice.nodes[cell]!r}"
    if report["failed_sweep"] == NO_FAILURE:
        return FloatingPointError(
            f"{culprit} changes too fast to follow at t = {plan.sweeps['time'][0]:g}: "
            f"{MAX_ATTEMPTS:,} sub-steps did not finish one step. If {regulator.name} is this "
            "fast, give a smaller dt; if its rates jump back and forth, give dt and method='euler'"
        )
    remedy = ", or give a smaller dt, or leave out dt and method"
    sweep, following = plan.sweeps[report["failed_sweep"] :][:2]
    time = following["time"]
    if regulator.steps_itself:  # it takes its whole step before the others' stages
        time = sweep["time"] + sweep["dt"]
    if regulator.steps_itself or assembly.method.embedded:
        remedy = ""
    return FloatingPointError(
        f"{culprit} stopped being finite at t = {time:g}; "
        f"check the rates and signals of {regulator.name}{remedy}"
    )
