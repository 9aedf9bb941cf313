"""Fits all of a network's parameters by gradient descent through random paths."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import expit

from tissue.inference import paths
from tissue.inference.course import Course
from tissue.inference.mismatch import Mismatch
from tissue.inference.ranking import Sketch
from tissue.inference.single import F

N_PATHS, N_STEPS, N_STARTS = 128, 40, 1024
_LONGEST_STEP, _MOST_STEPS = 1.25, 200  # the first is in lifetimes of mRNA
_SPARSITY, _SELF_SPARSITY = 0.8, 0.24  # without a cheap self-loop, siblings sustain one another
_LEARNING_RATE = 0.15
_MOST_DECAY = 3.0  # of mRNA in a step; past it, one jump no longer stands for the step's bursts
_MOST_BURSTS = 200  # in a lifetime of mRNA; each costs time, and so many leave a spread of 7%
# How far the two paces may part. Left free, protein gets as quick as mRNA's own noise, to mimic
# co-expression that has other causes.
_MOST_PARTING = np.log(3)


class Parameters:
    """Views of one vector. Bursts per mRNA lifetime, burst size and paces are logarithms."""

    def __init__(self, n_genes: int, fill: float = 0.0) -> None:
        self.vector = np.full((n_genes + 5) * n_genes + 2, fill)
        rows = self.vector[:-2].reshape(-1, n_genes)
        self.weights = rows[:-4]  # (the stimulus, then genes) × genes
        self.basal, self.bursts, self.size, self.leak_logit = rows[-4:]
        self.paces = self.vector[-2:]  # factors on the decay rates of mRNA and of protein


class Objective:
    """The mismatch of a course with a network's paths and with its rest before them, and priors."""

    def __init__(self, course: Course, rates: np.ndarray, random: np.random.Generator) -> None:
        self.course, self.rates, self._random = course, rates, random
        self.mismatch, gaps = Mismatch(course), np.diff(course.times)
        n_steps = _step_counts(gaps, rates[0])
        self.steps, self._ends = (gaps / n_steps)[:, None], n_steps.cumsum()
        self._gaps = np.repeat(np.arange(len(gaps)), n_steps)
        n_genes = len(course.genes)
        self._tape = np.empty((len(self._gaps) + 1, paths.N_STORED, n_genes, N_PATHS), F)
        self._sparsity = np.where(np.eye(n_genes + 1, n_genes, -1), _SELF_SPARSITY, _SPARSITY)
        self.starts = starting_mrna(course, random).astype(F)

        excess = course.sizes @ (course.variances - course.means)
        size = np.maximum(0.2, excess / np.maximum(course.sizes @ course.means, 1e-9))
        highest = course.means.max(axis=0) / -np.expm1(-rates[0] * gaps.sum() / 2)
        size = np.maximum(size, highest / _MOST_BURSTS)
        bursts = highest / size
        self.usual = Parameters(n_genes)
        # A gene may never be seen fully active, so it gets the others' bursts, if those are usual.
        self.usual.bursts[:] = np.log(np.maximum(bursts, np.clip(np.median(bursts), 1, 5)))
        self.usual.size[:], self.usual.leak_logit[:] = np.log(size), -5
        self._precisions = own = Parameters(n_genes, 1 / 0.09)
        own.weights[:], own.basal[:], own.leak_logit[:], own.paces[:] = 0, 0.01, 0.25, 1

    def gradient(self, p: Parameters) -> Parameters:
        by = Parameters(len(p.basal))
        bursts, size, leak = np.exp(p.bursts), np.exp(p.size), expit(p.leak_logit)
        units = bursts * size
        protein = self.course.means[0] / units
        self._add_paths(by, p, bursts, units, leak, protein)
        self._add_rest(by, p, bursts, size, leak, protein)
        by.leak_logit *= leak * (1 - leak)
        by.vector += self._precisions.vector * (p.vector - self.usual.vector)
        by.weights += self._sparsity * np.sign(p.weights)
        return by

    def moves(self, p: Parameters) -> np.ndarray:
        """Gaps × edges: how far each source moves its target's activity, per weight."""
        self.gradient(p)
        active = self._tape[:-1, paths.ACTIVE]
        # Of means, since each path's own fluctuations would add up over a long gap at rest.
        rises = np.diff(self._tape[:, paths.PROTEIN].mean(axis=2), axis=0)
        responses = (active * (1 - active)).mean(axis=2)
        moves = np.zeros((len(self._ends), *p.weights.shape))
        for gap, rise, response in zip(self._gaps, rises, responses, strict=True):
            moves[gap, 1:] += np.outer(rise, response)
        return moves

    def _add_paths(
        self,
        by: Parameters,
        p: Parameters,
        bursts: np.ndarray,
        units: np.ndarray,
        leak: np.ndarray,
        protein: np.ndarray,
    ) -> None:
        decay, fading = (self.rates * np.exp(p.paces)[:, None])[:, None] * self.steps
        kept, staying = np.exp(-decay), np.exp(-fading / 2)
        added = -np.expm1(-decay) / (decay * bursts)
        c = np.empty((len(decay), paths.N_COEFFICIENTS, len(units)), F)
        c[:, paths.KEPT], c[:, paths.ADDED], c[:, paths.BURSTS] = kept, added, bursts * decay
        c[:, paths.HALF], c[:, paths.LEAST], c[:, paths.BIAS] = (
            1 - staying,
            leak,
            p.basal + p.weights[0],
        )

        tape, incoming, random = self._tape, p.weights[1:].T.astype(F, order="C"), self._random
        tape[0, paths.MRNA] = (self.starts[random.integers(N_STARTS, size=N_PATHS)] / units).T
        tape[0, paths.PROTEIN] = protein[:, None]
        offsets = random.integers(len(_draws()) - tape[0, 0].size, size=len(self._gaps))
        paths.forward(tape, self._gaps, c, incoming, _draws(), offsets)
        mrna = tape[self._ends, paths.MRNA]
        pulls = self.mismatch.pulls(mrna, units)
        by_c, by_incoming, by_mrna, by_protein = paths.backward(
            tape, self._gaps, c, incoming, pulls
        )

        by_kept, by_added, by_bursts, by_half, by_least, by_bias = by_c.transpose(1, 0, 2)
        by_units = np.einsum("tgi,tgi->g", pulls, mrna) - protein * by_protein.sum(axis=1)
        by_units -= np.einsum("gi,gi->g", by_mrna, tape[0, paths.MRNA])
        by_rate = by_bursts * bursts * decay - by_added * added
        by.weights[0] = by.basal[:] = by_bias.sum(axis=0)
        by.weights[1:], by.leak_logit[:] = by_incoming.T, by_least.sum(axis=0)
        by.bursts[:], by.size[:] = by_units + by_rate.sum(axis=0), by_units
        by.paces[0] = (by_rate + kept * (by_added / bursts - by_kept * decay)).sum()
        by.paces[1] = np.vdot(by_half, staying * fading / 2)

    def _add_rest(
        self,
        by: Parameters,
        p: Parameters,
        bursts: np.ndarray,
        size: np.ndarray,
        leak: np.ndarray,
        protein: np.ndarray,
    ) -> None:
        """Without the stimulus, the first cells should be in the network's stationary law."""
        data, active = self.mismatch, expit(p.basal + protein @ p.weights[1:])
        shape, stretched = bursts * (leak + (1 - leak) * active), size * data.slopes
        logs = np.log1p(stretched)
        below = np.exp(-shape * logs)
        by_exponent = 2 * data.weights[:, 0] * (1 - below - data.means[:, 0]) * below
        by_shape = (by_exponent * logs).sum(axis=0)
        by_logit = by_shape * bursts * (1 - leak) * active * (1 - active)
        by_units = -protein * (p.weights[1:] @ by_logit)
        by.basal += by_logit
        by.weights[1:] += np.outer(protein, by_logit)
        by.bursts += by_units + by_shape * shape
        by.size += by_units + shape * (by_exponent * stretched / (1 + stretched)).sum(axis=0)
        by.leak_logit += by_shape * bursts * (1 - active)


def _step_counts(gaps: np.ndarray, mrna_decay: np.ndarray) -> np.ndarray:
    """For each gap: its share of the usual steps, or more if mRNA turns over within those."""
    claims = np.minimum(gaps, 4 * np.median(gaps))  # one long gap must not starve the others
    needed = gaps * np.quantile(mrna_decay, 0.9) / _LONGEST_STEP
    needed *= min(1, _MOST_STEPS / needed.sum())
    return np.ceil(np.maximum(claims * N_STEPS / claims.sum(), needed) - 1e-9).astype(int).clip(1)


@cache
def _draws() -> np.ndarray:
    """Each step reads these from a random place, which is far quicker than drawing afresh."""
    return np.random.default_rng(0).standard_exponential(1 << 20, F)


def starting_mrna(course: Course, random: np.random.Generator) -> np.ndarray:
    """For cells of the first time, mRNA that could have given their counts, under a gamma law."""
    mean, cells = course.means[0], course.samples[0]
    rate = mean / np.maximum(course.variances[0] - mean, 1e-3 * mean + 1e-300)
    chosen = cells[np.resize(random.permutation(len(cells)), N_STARTS)]
    return random.gamma(chosen + rate * mean) / (1 + rate)


def descend(
    objective: Objective, start: Sketch, n_iterations: int, paced: bool, tick: Callable[[], None]
) -> Parameters:
    """By Adam, with a step that shrinks over the second half; the mean of the last quarter."""
    p, speeds, mean = (Parameters(len(start.basal), fill) for fill in (0.0, 1.0, 0.0))
    p.vector[:] = objective.usual.vector
    p.weights[:], p.basal[:] = start.weights, start.basal
    speeds.bursts[:] = speeds.size[:] = 0.1
    speeds.paces[:] = 0.1 * paced
    typical = np.exp(np.log(objective.rates).mean(axis=1))
    fastest = np.log(_MOST_DECAY / (typical * objective.steps.max())).clip(0)
    first, second, n_averaged = np.zeros_like(p.vector), np.zeros_like(p.vector), n_iterations // 4
    for done in range(1, n_iterations + 1):
        gradient = objective.gradient(p).vector
        first += 0.1 * (gradient - first)
        second += 0.02 * (gradient**2 - second)
        rate = _LEARNING_RATE * min(1, done / 10, 2.1 - 2 * done / n_iterations) / (1 - 0.9**done)
        p.vector -= rate * speeds.vector * first / (np.sqrt(second / (1 - 0.98**done)) + 1e-6)
        p.paces[1] = min(max(p.paces[1], p.paces[0] - _MOST_PARTING), p.paces[0] + _MOST_PARTING)
        np.minimum(p.paces, fastest, out=p.paces)
        if done > n_iterations - n_averaged:
            mean.vector += p.vector / n_averaged
        tick()
    return mean
