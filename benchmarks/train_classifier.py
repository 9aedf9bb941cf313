"""Train the network of `tissue.landscape.classify` on simulated experiments.

    python benchmarks/train_classifier.py simulate FOLDER 0 1 2 3 4 5
    python benchmarks/train_classifier.py simulate-rough FOLDER 6 7 8 9 10 11 12 13
    python benchmarks/train_classifier.py fit FOLDER

Each number is a seed and a file of examples. Rough ones step the correlation metric by Euler's
method, as the paper does, and are sheared more, as counts of closely related types are. A tenth of
the protocols are kept out of the fit, and set the temperature. Measurement is imitated on the
coordinates, with no genes, whereas benchmarks/classifier.py tests the result on `snapshots`.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy import optimize, special

import tissue as ts
from tissue.landscape import network
from tissue.landscape.course import Course, NoDecision
from tissue.landscape.network import CLASSES, KINDS

PROTOCOLS, VIEWS, CELLS, EVERY = 300, 36, 256, 0.2
WIDTH, EPOCHS, BATCH, KEPT = 40, 20, 256, 1000
CORNERS = np.eye(3)


def spread(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def protocol(random, decision):
    """The signal k, the size of f, and the time by which both are at their ends."""
    start, length = random.uniform(0, 5), spread(random, 0.2, 10)
    f_length = spread(random, 0.2, 10)
    if decision == "double_cusp":
        k, f_start, length = random.uniform(0.05, 0.22), start, 0
        height = spread(random, 0.09, 1.0 if random.random() < 0.3 else 0.35)
    elif decision == "heteroclinic_flip":
        ends = random.uniform(0.2, 0.9), random.uniform(1.7, 2.8)
        k, height = ts.Ramp(*ends, start=start, stop=start + length), spread(random, 0.1, 0.8)
        f_start = max(start + length * random.uniform(0.4, 1.15) + random.normal(0, 0.4), 0)
    else:
        ends = random.uniform(0, 0.1), spread(random, 0.28, 0.5)
        k, height = ts.Ramp(*ends, start=start, stop=start + length), spread(random, 0.2, 0.8)
        f_start = start + length + random.uniform(0.5, 14)
    f = ts.Ramp(0, height, start=f_start, stop=f_start + f_length)
    return k, f, max(start + length, f_start + f_length)


def paths(random, decision, rough):
    """Frames × cells × coordinates under one random protocol."""
    k, f, end = protocol(random, decision)
    options, n_cells = {"noise": spread(random, 0.002, 0.05)}, CELLS
    if random.random() < 0.2:
        options["metric"], n_cells = "correlation", CELLS // 16  # its steps are far smaller
    elif random.random() < 0.3:
        options["gain"] = random.uniform(30, 50)
    basis = ts.synthetic_basis(["P", "A", "B"], n_genes=40, seed=int(random.integers(10**6)) + 1000)
    basis += random.uniform(0, 0.4, 3) * random.normal(size=basis.shape)
    basis *= random.uniform(0.8, 1.05) / basis.std()
    cells = ts.Landscape(basis, decision, progenitor="P", fates=("A", "B"), **options)
    if (way := random.random()) < 0.1:
        side = ts.LateralInhibition(sender="B", receiver="A")
    else:
        share = 1 if way < 0.45 else random.uniform(0.5, 0.9) if way < 0.75 else 0.5
        strengths = random.lognormal(0, random.choice([0, 0.15, 0.4]), n_cells)
        side = ts.PerCell(np.where(random.random(n_cells) < share, 1, -1) * strengths)
    signals, seed = {"k": k, "f": f * side}, int(random.integers(2**40))
    steps = {"method": "euler", "dt": 0.004} if rough and "metric" in options else {}
    tissue = ts.Tissue(ts.lattice.chain(n_cells), cells, signals=signals, seed=seed, **steps)
    recording = tissue.run(EVERY * np.ceil((end + 9) / EVERY), every=EVERY, progress=False)
    return np.stack([recording.levels(name) for name in "PAB"], axis=-1)


def other_paths(random):
    """Movement that is none of the three classes."""
    kind, (p, a, b) = random.integers(7), CORNERS
    mixed = random.dirichlet([1, 1, 1])
    stops = [
        [p, a, b],  # one fate by way of the other
        [p, a, (a + b) / 2],
        [p, random.choice([a, (a + b) / 2]), p, a],
        [p, (p + a) / 2 + random.uniform(0.25, 0.6) * ((p + a) / 2 - b), a],  # bowed outward
        [p, *(mixed + random.normal(0, 0.6, (random.integers(3, 7), 3)))],
        [p, p, mixed],
        [(a + b) / 2 + random.uniform(0.08, 0.35) * (p - (a + b) / 2), a],  # no progenitors
    ][kind]
    knots = np.repeat(stops, 2, axis=0)
    times = np.cumsum(random.uniform(4, 20, len(knots)))
    path = np.column_stack([np.interp(np.arange(times[-1]), times, x) for x in knots.T])
    cells = np.repeat(path[:, None], CELLS, axis=1)
    if kind == 5:  # a cloud that spreads, over the simplex or without bounds
        ends = random.dirichlet(np.full(3, random.uniform(1, 4)), CELLS)
        steps = random.normal(0, random.uniform(0.02, 0.06), cells.shape).cumsum(axis=0)
        ramp = np.linspace(0, 1, len(path))[:, None, None]
        return cells + steps if random.random() < 0.5 else p + ramp * (ends - p)
    if kind > 1 and random.random() < 0.5:
        cells[:, ::2] = cells[:, ::2][..., [0, 2, 1]]
    return cells


def sampled(random, cells):
    """The coordinates and times of a random design, and which of them are in transit."""
    moving = np.minimum(*(np.abs(cells - cells[x]).max(axis=2) for x in (0, -1))) > 0.15
    active = np.flatnonzero(moving.mean(axis=1) > 0.03)
    first, last = active[[0, -1]] if len(active) else (0, len(cells) - 1)
    lag = 0 if random.random() < 0.45 else spread(random, 0.3, 12) / EVERY
    begin = random.choice([0, random.uniform(0, first), first + lag * random.uniform(0, 0.3)])
    end = last + lag * random.uniform(0.4, 1.3) + spread(random, 1, 90) * random.uniform(-0.1, 1)
    if random.random() < 0.08:  # an experiment that stops early
        end = random.uniform(first, last)
    n_times = round(spread(random, 3, 40))
    moments = [
        np.linspace(0, 1, n_times),
        np.linspace(0, 1, n_times) ** random.uniform(0.7, 2),
        np.r_[0, np.sort(random.random(n_times - 2)), 1],
        np.sort(random.random(round(spread(random, 60, 3000)))),
    ][design := random.choice(4, p=[0.45, 0.15, 0.22, 0.18])]
    if design < 3:
        each = min(spread(random, 10, 450), 4000 / n_times)
        sizes = each * random.lognormal(0, random.choice([0, 0, 0.6]), n_times)
        moments = np.repeat(moments, np.ceil(sizes).astype(int))
    n = len(moments)
    delays = [random.random(n), random.exponential(0.4, n), random.normal(0.3, 0.3, n)]
    ages = begin + moments * max(end - begin, 1) - lag * delays[random.integers(3)]
    ages *= random.lognormal(0, random.choice([0, 0, 0.1, 0.3]), n)
    if random.random() < 0.12:  # some progenitors never respond
        ages[random.random(n) < random.uniform(0, 0.4)] = 0
    if random.random() < 0.06:  # cells jump, or those in transit are lost
        ages = np.where(ages < (first + last) / 2, np.minimum(ages, max(first - 5, 0)), len(cells))
    ages = np.clip(ages, 0, len(cells) - 1.001)
    frames, which, part = ages.astype(int), random.integers(cells.shape[1], size=n), ages % 1
    before, after = cells[frames, which], cells[frames + 1, which]
    return before + part[:, None] * (after - before), moments, moving[frames, which]


def measured(random, true, rough):
    """Shrunk, sheared, bent and blurred, as scoring does, and with a few stray cells."""
    if random.random() < 0.12:
        return true
    n, points = len(true), true.copy()
    if random.random() < 0.55:
        points += np.outer(1 - (true**2).sum(axis=1), random.normal(0, 0.04, 3))
        shear = spread(random, 0.02, 0.25) if rough else spread(random, 0.01, 0.12)
        points = points @ (CORNERS + random.normal(0, shear, (3, 3)))
        depths = random.lognormal(0, spread(random, 0.01, 0.25), (n, 1))
        points = (points + random.normal(0, 0.2, 3)) * depths
    noise = random.normal(size=(n, 3)) @ (CORNERS + random.normal(0, 0.25, (3, 3)))
    if random.random() < 0.3:
        noise *= random.lognormal(0, 0.3, (n, 1)) * (true @ random.lognormal(0, 0.25, 3))[:, None]
    points += noise * (
        spread(random, 0.01, 0.15) if random.random() < 0.6 else random.uniform(0.1, 0.42)
    )
    if random.random() < 0.12:
        stray = random.random(n) < random.uniform(0, 0.03)
        points[stray] = points.mean(axis=0) + random.normal(0, 0.5, (stray.sum(), 3))
    return points


def kind_of(true, moments, moving):
    late = true[moments >= np.quantile(moments, 0.95)]
    progress, bias = (np.sqrt(np.mean(x**2)) for x in (1 - late[:, 0], late[:, 1] - late[:, 2]))
    if progress < 0.3 or bias < 0.4 * progress:
        return "no fate"
    return "decision" if moving.sum() >= 2 else "no transit"


def simulate(folder, seed, rough):
    random, rows = np.random.default_rng(seed), []
    for number in range(PROTOCOLS):
        label = number % len(CLASSES)
        cells = paths(random, CLASSES[label], rough)
        for view in range(VIEWS):
            other = view % 9 == 0
            true, moments, moving = sampled(random, other_paths(random) if other else cells)
            kind = "other" if other else kind_of(true, moments, moving)
            try:
                course = Course.of(measured(random, true, rough), moments)
            except NoDecision:
                continue
            rows.append((network.features(course).astype(np.float16), label, KINDS.index(kind)))
    stages, labels, kinds = map(np.array, zip(*rows, strict=True))
    np.savez(Path(folder) / f"{seed:03}.npz", stages=stages, labels=labels, kinds=kinds)
    print(seed, dict(zip(KINDS, np.bincount(kinds).tolist(), strict=True)), flush=True)


def loss(outputs, labels, kinds, log_softmax):
    """Cross-entropy of the kind, and of the class where there is a decision to see."""
    rows = np.arange(len(labels))
    of_class, of_kind = (log_softmax(x, axis=1) for x in outputs)
    return -(of_class[rows, labels] * (kinds == 0) + 0.5 * of_kind[rows, kinds]).mean()


def fit(folder):
    import jax
    from jax.example_libraries import optimizers

    files = [dict(np.load(x)) for x in sorted(Path(folder).glob("*.npz"))]
    kept = {name: np.concatenate([x[name][:KEPT] for x in files]) for name in files[0]}
    stages, labels, kinds = (np.concatenate([x[name][KEPT:] for x in files]) for name in kept)
    random, n_out = np.random.default_rng(0), len(CLASSES) + len(KINDS)
    inputs = {"stage": stages.shape[2], "own": WIDTH, "previous": WIDTH, "whole": 3 * WIDTH}
    shapes = {name: (n, WIDTH) for name, n in (inputs | {"pooled": 2 * WIDTH}).items()}
    shapes["out"] = WIDTH, n_out
    weights = {name: random.normal(0, x[0] ** -0.5, x) for name, x in shapes.items()}
    sizes = {"context": WIDTH, "pooled": WIDTH, "out": n_out}
    weights |= {f"{name}_offset": np.zeros(n) for name, n in sizes.items()}
    n_steps = EPOCHS * (len(stages) // BATCH)
    start, update, current = optimizers.adam(
        lambda step: 6e-3 * jax.numpy.minimum(step / 200, 1 - step / n_steps)
    )

    def penalized(weights, stages, labels, kinds):
        outputs = network.logits(weights, stages, jax.numpy)
        size = sum((x**2).sum() for x in weights.values())
        return loss(outputs, labels, kinds, jax.nn.log_softmax) + 2e-5 * size

    @jax.jit
    def advance(step, state, *batch):
        return update(step, jax.grad(penalized)(current(state), *batch), state)

    state, stages = start(weights), stages.astype(np.float32)
    for step in range(n_steps):
        rows = random.integers(len(stages), size=BATCH)
        state = advance(step, state, stages[rows], labels[rows], kinds[rows])
    weights = {name: np.array(x, float) for name, x in current(state).items()}

    outputs = network.logits(weights, kept["stages"].astype(float))
    sharpness = optimize.minimize_scalar(
        lambda s: loss([s * x for x in outputs], kept["labels"], kept["kinds"], special.log_softmax)
    )
    for name in "out", "out_offset":
        weights[name] *= sharpness.x
    plain = {name: x.round(3).tolist() for name, x in weights.items()}
    network.WEIGHTS.write_text(json.dumps(plain, separators=(",", ":")) + "\n")
    right = (outputs[0].argmax(axis=1) == kept["labels"])[kept["kinds"] == 0].mean()
    print(f"{len(stages)} examples; on those kept out, loss {sharpness.fun:.3f}, {right:.1%} right")


if __name__ == "__main__":
    command, folder, *seeds = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    if command == "fit":
        fit(folder)
    for seed in seeds:
        simulate(folder, int(seed), rough=command == "simulate-rough")
