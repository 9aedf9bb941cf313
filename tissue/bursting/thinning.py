"""Exact simulation of bursts and of promoter switches, by thinning.

Time is cut into short *windows*. In each, every protein has an upper and a lower bound, which give
bounds on every gene's rate. Events are proposed at the upper bound, and accepted with the true rate
over that bound. The lower bound settles many proposals without working out any protein. An event
raises the bounds of its gene's targets only, and a tree of sums picks the gene, so its cost hardly
depends on the size of the network.

Between events the flow is linear. So the state stays as of the start of the window, and an event
adds to it whatever would have flowed into that event. Bounds always look a whole window ahead, even
if the step ends sooner: a shorter step then gives the beginning of the very same path.
"""

from typing import NamedTuple

import numpy as np

from tissue.bursting import sumtree
from tissue.engine.compiling import inline
from tissue.engine.kernel import Block, IntRow, IntTable, Kernel, Row, Table
from tissue.engine.loops import for_each
from tissue.engine.streams import stream, uniform_pair
from tissue.engine.vectormath import decay, exp, expm1, log

# Rows of `kinetics`. The rate of activation is LOWEST + SPAN·σ(logit), with a SPAN of 0 or more.
D0, D1, S1, LOWEST, SPAN, SIZE, PEAK, OFF, FULL_M, FULL_P, PEAK_TIME, BASAL = range(12)
# Rows of `work`. The first four hold the flow over a whole window, and the next three over a part.
_WHOLE, _REACH, _PART = 0, 3, 4
_BASE, _CENTRE, _RADIUS, _UPPER, _LOWER, _CEILING, _TERMS, N_WORK_ROWS = range(7, 15)

_HEADROOM = 0.25  # on a logit's bound, so that not every burst of a regulator changes the rate's
_SATURATED = 2.5  # above this logit, the highest rate is bound enough
_BURN_IN_DRAWS = 1 << 50


class _Network(NamedTuple):
    """A *run* is a row of (gene, first other gene, length, first weight): consecutive edges."""

    kinetics: Table
    scattered: Table  # the same, laid out for reading one gene at a time
    two_state: int
    outgoing: IntTable
    outgoing_starts: IntRow
    outgoing_weights: Row
    incoming: IntTable
    incoming_starts: IntRow
    incoming_weights: Row


_at = np.uint64  # unsigned, an index needs no test for Python's negative indexing


@inline
def sigmoid(x: float) -> float:
    small = decay(-abs(x))
    return (1.0 if x > 0.0 else small) / (1.0 + small)


@inline
def _rate(kinetics: Table, gene: int, logit: float) -> float:
    return kinetics[LOWEST, gene] + kinetics[SPAN, gene] * sigmoid(logit)


@inline
def _flow(kinetics: Table, gene: int, time: float) -> tuple[float, float, float]:
    """What a unit of mRNA and one of protein become, and the protein made by that mRNA."""
    gap = kinetics[D0, gene] - kinetics[D1, gene]
    gap = gap if gap != 0.0 else 1e-100  # at which expm1 gives the limit exactly
    kept, lost = exp(-kinetics[D1, gene] * time), expm1(-gap * time)
    return kept * (1.0 + lost), kept, -kinetics[S1, gene] * kept * lost / gap


@inline
def _store_flow(gene: int, kinetics: Table, time: float, work: Table, row: int) -> int:
    work[row, gene], work[row + 1, gene], work[row + 2, gene] = _flow(kinetics, gene, time)
    return 0


@inline
def _set_ceiling(gene: int, kinetics: Table, work: Table, leaves: Row) -> int:
    ceiling = work[_UPPER, gene] + _HEADROOM
    ceiling = work[_CEILING, gene] = np.inf if ceiling > _SATURATED else ceiling
    leaves[gene] = _rate(kinetics, gene, ceiling)
    return 0


@inline
def _push(kinetics: Table, gene: int, time: float) -> float:
    """The most protein that a promoter can add by being on for so long."""
    growth = 0.5 * kinetics[D0, gene] * kinetics[D1, gene] * time * time
    return kinetics[FULL_P, gene] * min(growth, 1.0)


@inline
def _open_window(
    net: _Network, m: Row, p: Row, on: Row, window: float, work: Table, tree: Row
) -> None:
    kinetics, n_genes = net.kinetics, len(m)
    for gene in range(n_genes):
        # Left alone, a protein rises to one peak at most, ever more slowly.
        low = min(p[gene], work[_WHOLE + 1, gene] * p[gene] + work[_WHOLE + 2, gene] * m[gene])
        slope = kinetics[S1, gene] * m[gene] - kinetics[D1, gene] * p[gene]
        high = p[gene] + max(slope, 0.0) * work[_REACH, gene]
        work[_CENTRE, gene], work[_RADIUS, gene] = 0.5 * (high + low), 0.5 * (high - low)
    for gene in range(n_genes):
        work[_UPPER, gene] = work[_LOWER, gene] = work[_BASE, gene]
    for gene in range(len(on)):
        extra = 0.5 * on[gene] * _push(kinetics, gene, window)
        work[_CENTRE, gene] += extra
        work[_RADIUS, gene] += extra
    for run in range(len(net.outgoing)):
        source, first, length, offset = _run(net.outgoing, run)
        centre, radius = work[_CENTRE, source], work[_RADIUS, source]
        for k in range(length):
            weight = net.outgoing_weights[offset + k]
            work[_UPPER, first + k] += weight * centre + abs(weight) * radius
            work[_LOWER, first + k] += weight * centre - abs(weight) * radius
    leaves = tree[sumtree.first_leaf(tree) :]
    for_each(n_genes, _set_ceiling, (kinetics, work, leaves))
    for gene in range(len(on)):
        leaves[gene] = kinetics[OFF, gene] if on[gene] else leaves[gene]
    sumtree.build(tree, n_genes)


@inline
def _run(runs: IntTable, run: int) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    row = _at(run)
    return _at(runs[row, 0]), _at(runs[row, 1]), _at(runs[row, 2]), _at(runs[row, 3])


@inline
def _logit(net: _Network, gene: int, time: float, m: Row, p: Row, on: Row, work: Table) -> float:
    kinetics, logit = net.kinetics, work[_BASE, gene]
    for run in range(net.incoming_starts[gene], net.incoming_starts[gene + 1]):
        _, first, length, offset = _run(net.incoming, run)
        for k in range(length):
            _, kept, made = _flow(kinetics, first + k, time)
            work[_TERMS, k] = kept * p[first + k] + made * m[first + k]
        for k in range(length):
            held = on[first + k] * kinetics[FULL_P, first + k] if net.two_state else 0.0
            logit += net.incoming_weights[offset + k] * (work[_TERMS, k] + held)
    return logit


@inline
def _raise_bounds(net: _Network, gene: int, rise: float, on: Row, work: Table, tree: Row) -> None:
    """The protein of `gene` may now come to be higher by `rise`."""
    leaves = tree[sumtree.first_leaf(tree) :]
    for run in range(net.outgoing_starts[gene], net.outgoing_starts[gene + 1]):
        _, first, length, offset = _run(net.outgoing, run)
        exceeded = False
        for k in range(length):
            change = rise * net.outgoing_weights[offset + k]
            work[_LOWER, first + k] += min(change, 0.0)
            upper = work[_UPPER, first + k] = work[_UPPER, first + k] + max(change, 0.0)
            exceeded |= upper > work[_CEILING, first + k]
        for target in range(np.int64(first), np.int64(first + length) if exceeded else 0):
            if work[_UPPER, target] > work[_CEILING, target] and not (len(on) and on[target]):
                _set_ceiling(target, net.scattered, work, leaves)
                sumtree.refresh(tree, target)


@inline
def _shift(kinetics: Table, m: Row, p: Row, on: Row, sign: float) -> None:
    """Between levels, and their distance from where each promoter is taking them."""
    for gene in range(len(on)):
        m[gene] = max(
            m[gene] + sign * on[gene] * kinetics[FULL_M, gene], 0.0 if sign > 0 else -np.inf
        )
        p[gene] = max(
            p[gene] + sign * on[gene] * kinetics[FULL_P, gene], 0.0 if sign > 0 else -np.inf
        )


@inline
def _uniforms(block: Block, cell: int, draw: int) -> tuple[float, float]:
    return uniform_pair(stream(block, draw >> 20), cell, draw & 0xFFFFF)


@inline
def _cross_window(
    block: Block,
    net: _Network,
    cell: int,
    draw: int,
    state: Row,
    span: tuple[float, float],
    work: Table,
    tree: Row,
) -> int:
    """Advance one cell by a `length` of at most a `window`. Returns the next random draw."""
    kinetics, (length, window), time = net.kinetics, span, 0.0
    n_genes = kinetics.shape[1]
    m, p = state[:n_genes], state[n_genes : 2 * n_genes]
    on = state[2 * n_genes : (2 + net.two_state) * n_genes]
    _open_window(net, m, p, on, window, work, tree)
    _shift(kinetics, m, p, on, -1.0)
    own, leaves = net.scattered, tree[sumtree.first_leaf(tree) :]
    while True:
        wait, share = _uniforms(block, cell, draw)
        time, draw = time - log(wait) / sumtree.total(tree), draw + 1
        if not time < length:
            break
        gene, level = sumtree.pick(tree, 1.0 - share)
        if gene >= n_genes:  # by rounding alone
            continue
        was_on = net.two_state and on[gene] > 0.0
        if not (was_on or level < _rate(own, gene, work[_LOWER, gene])):  # noqa: SIM102
            if level >= _rate(own, gene, _logit(net, gene, time, m, p, on, work)):
                continue
        if net.two_state:
            sign, on[gene] = (1.0, 0.0) if was_on else (-1.0, 1.0)
            mrna, protein = sign * own[FULL_M, gene], sign * own[FULL_P, gene]
            rise = 0.0 if was_on else _push(own, gene, window - time)
            _set_ceiling(gene, own, work, leaves)
            if not was_on:
                leaves[gene] = own[OFF, gene]
            sumtree.refresh(tree, gene)
        else:
            mrna, protein = -own[SIZE, gene] * log(_uniforms(block, cell, draw)[0]), 0.0
            rise = mrna * own[S1, gene] * min(window - time, own[PEAK, gene])
            draw += 1
        left, kept, made = _flow(own, gene, -time)
        m[gene] += left * mrna
        p[gene] += kept * protein + made * mrna
        _raise_bounds(net, gene, rise, on, work, tree)

    flow = _WHOLE if length == window else _PART
    for gene in range(n_genes):
        p[gene] = work[flow + 1, gene] * p[gene] + work[flow + 2, gene] * m[gene]
        m[gene] *= work[flow, gene]
    _shift(kinetics, m, p, on, 1.0)
    for k in range(2 * n_genes):  # subnormal numbers are very slow, and rounding can dip below 0
        state[k] = 0.0 if state[k] < 1e-250 else state[k]
    state[0] += 0.0 * sumtree.total(tree)  # a signal that is not a number must not pass unnoticed
    return draw


@Kernel
def advance(
    block: Block,
    state: Table,  # of each cell: mRNA, protein, any promoters, and whether it awaits its burn-in
    ids: IntRow,
    speeds: Row,
    inputs: Table,
    input_weights: Table,
    burn_in: float,  # 0 for a step
    window: float,
    kinetics: Table,
    by_gene: Table,
    two_state: int,
    outgoing: IntTable,
    outgoing_starts: IntRow,
    outgoing_weights: Row,
    incoming: IntTable,
    incoming_starts: IntRow,
    incoming_weights: Row,
    work: Table,
    tree: Row,
) -> None:
    edges = outgoing, outgoing_starts, outgoing_weights, incoming, incoming_starts, incoming_weights
    net, n_genes, part = _Network(kinetics, by_gene.T, two_state, *edges), kinetics.shape[1], -1.0
    for i in range(block.size):
        if burn_in and not state[i, -1]:
            continue
        if part < 0:
            part = 0.0
            for_each(n_genes, _store_flow, (kinetics, window, work, _WHOLE))
            for gene in range(n_genes):
                work[_REACH, gene] = min(window, kinetics[PEAK_TIME, gene])
        for gene in range(n_genes):
            work[_BASE, gene] = kinetics[BASAL, gene]
        for k in range(0 if burn_in else len(input_weights)):
            signal = inputs[k, i]
            for gene in range(n_genes):
                work[_BASE, gene] += input_weights[k, gene] * signal
        for gene in range(2 * n_genes, (2 + two_state) * n_genes):
            state[i, gene] = state[i, gene] >= 0.5
        state[i, -1] = 0.0
        duration, draw = burn_in or block.dt * speeds[i], _BURN_IN_DRAWS if burn_in else 0
        while duration > 0.0:
            length = min(duration, window)
            if length != window and length != part:
                part = length
                for_each(n_genes, _store_flow, (kinetics, part, work, _PART))
            draw = _cross_window(block, net, ids[i], draw, state[i], (length, window), work, tree)
            duration = duration - length if duration - length > 1e-12 * window else 0.0
