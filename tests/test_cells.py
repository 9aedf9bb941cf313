"""Cells are live views: an edit takes effect or raises, and never vanishes."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import (
    METHODS,
    after,
    collier,
    collier_tissue,
    follower,
    heard,
    landscape,
    listener,
    listening,
    random_levels,
    solved,
)
from numpy.testing import assert_allclose, assert_array_equal

import tissue as ts
from tissue.lattice import chain, hexagonal, ring


def test_a_cell_knows_its_place_and_stays_live_through_a_run():
    tissue = collier_tissue(hexagonal(4, 4))
    cell = tissue.cells[5]
    tissue.run(20)
    assert (cell.node, cell.age, tuple(cell.position)) == (5, 20, tissue.graph.nodes[5]["pos"])
    assert {each.node for each in cell.neighbors} == set(tissue.graph[5])
    assert dict(cell.expression) == tissue.expression.loc[5].to_dict()
    assert cell.fate == tissue.fates[5] and cell.regulator is collier
    assert cell == tissue.cells[5] != tissue.cells[6]


def test_a_written_level_reaches_the_table_the_fate_and_the_neighbors_at_once():
    tissue = collier_tissue(chain(3), initial=[0, 0])
    assert tissue.cells[0].fate == "uncommitted"
    tissue.cells[0].expression["delta"] += 0.8
    assert tissue.expression.loc[0, "delta"] == 0.8 and tissue.cells[0].fate == "sender"
    assert tissue.inputs["ligand"].tolist() == [0, 0.4, 0]


@pytest.mark.parametrize(
    "initial",
    [
        [[1, 2], [3, 4], [5, 6]],
        {"delta": [2, 4, 6], "notch": {2: 5, 1: 3, 0: 1}},
        pd.DataFrame({"delta": [6, 2, 4], "notch": [5, 1, 3]}, index=[2, 0, 1]),
    ],
)
def test_levels_go_by_order_or_by_label(initial):
    edited = collier_tissue(chain(3))
    edited.expression = initial
    for tissue in (edited, collier_tissue(chain(3), initial=initial)):
        assert tissue.expression.to_numpy().tolist() == [[1, 2], [3, 4], [5, 6]]


def test_a_partial_table_changes_only_its_own_cells_and_genes():
    tissue = collier_tissue(chain(3), initial=[1, 2])
    tissue.expression = pd.DataFrame({"delta": [9]}, index=[1])
    tissue.cells[2].expression = {"notch": 7}
    assert tissue.expression.to_numpy().tolist() == [[1, 2], [1, 9], [7, 2]]


def test_a_tissue_keeps_its_own_copy_of_what_it_was_given():
    values, graph = np.ones(3), nx.path_graph(3)
    tissue = listening(graph, ts.NeighborSum(values), listener(decay=values), initial=values)
    values[:] = 99
    graph.add_edge(0, 2)
    assert_allclose(after(tissue, 1)[:, 0], [1, 2 - np.exp(-1), 1], rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("regulator", [listener, follower(rate=0)], ids=["rule", "self-stepping"])
def test_an_edit_between_steps_holds_from_its_own_moment(regulator, method):
    tissue = listening(chain(2), 1, regulator, dt=0.1, method=method)
    name = regulator.variables[0]  # which grows at rate 1
    for level in (5, 10):  # both within one step
        tissue.run(0.12 if level == 5 else 0.05)
        tissue.cells[0].expression[name] = level
    assert_allclose(tissue.run(0.83, every=0.02)[name].iloc[-1], [10.83, 1])


@pytest.mark.parametrize(
    "edit",
    [
        "t.expression['delta'] = 9",
        "t.expression['delta'][0] = 9",
        "t.expression.delta = 9",
        "t.expression.delta.iloc[0] = 9",
        "t.expression.loc[0, 'delta'] = 9",
        "t.expression.loc[0]['delta'] = 9",
        "t.expression.iloc[0] = 9",
        "t.expression.at[0, 'delta'] = 9",
        "t.expression.values[0] = 9",
        "t.expression.to_numpy()[0] = 9",
        "t.expression.clip(lower=9, inplace=True)",
        "t.expression.mask(t.expression > 0, 9, inplace=True)",
        "t.expression.update(t.expression + 9)",
        "t.expression *= 9",
        "t.expression_of('delta').iloc[0] = 9",
        "t.state.loc[0] = 9",
        "t.inputs['ligand'] = 9",
        "t.fates[0] = 'sender'",
        "t.fates.replace('sender', 'receiver', inplace=True)",
        "t.cells.expression = 9",
        "t.cells[0].delta = 9",
        "t.cells[0].fate = 'sender'",
        "t.cells[0].expression.delta = 9",
        "t.cells[0].expression[['notch', 'delta']]['delta'] = 9",
        "t.cells[0].parameters.b = 9",
        "t.cells[0].regulator.parameters['b'] = 9",
        "t.cells[0].regulator.b = 9",
        "t.cells[0].position[0] = 9",
        "t.parameters.b = 9",
        "t.parameters['b'][0] = 9",
        "t.signals.ligand = 9",
        "t.signals['ligand'].source = 9",
        "t.dt = 9",
        "t.time = 9",
        "t.lattice.sources[0] = 2",
        "t.graph.add_edge(0, 2)",
        "t.graph.remove_node(0)",
        "t.graph[0][1]['weight'] = 9",
        "t.graph.edges[0, 1].update(weight=9)",
        "t.graph.nodes[0]['pos'] = (9, 9)",
        "nx.set_edge_attributes(t.graph, 9, 'weight')",
    ],
)
@pytest.mark.filterwarnings("error")  # pandas 3 answers a chained assignment with a warning
def test_an_edit_that_could_not_take_effect_raises(edit):
    tissue = collier_tissue(chain(3), collier(b=[1, 2, 3]))
    with pytest.raises((TypeError, ValueError, AttributeError, nx.NetworkXError, Warning)):
        exec(edit, {"t": tissue, "nx": nx})
    assert_array_equal(tissue.expression, random_levels(3, 2))


def test_copies_of_tables_and_of_the_graph_can_be_edited_and_used():
    tissue = collier_tissue(chain(3))
    table, graph = tissue.expression.copy(), tissue.graph.copy()
    table.loc[0, "delta"] = 9
    graph[0][1]["weight"] = 2
    assert heard(listening(graph, ts.NeighborSum("c"), initial=table["delta"].to_numpy()))[1] > 18


def test_another_regulator_keeps_shared_genes_and_takes_over_from_then_on():
    tissue = listening(chain(3), 1)
    cell = tissue.cells[1]
    tissue.run(0.55)
    cell.regulator = follower(rate=2)
    assert dict(cell.expression) == pytest.approx({"elapsed": 0, "c": 0.55})
    tissue.run(0.45)
    assert_allclose(tissue.expression["c"], [1, 1 - 0.45 * np.exp(-0.9), 1])
    assert_allclose(tissue.expression["elapsed"], [np.nan, 0.45, np.nan])
    assert cell.regulator.parameters["rate"] == 2 and cell.age == 1


def test_a_new_regulators_input_needs_a_signal_before_the_run_goes_on():
    tissue = listening(chain(2), 1)
    tissue.cells[0].regulator = collier
    with pytest.raises(ValueError, match="input 'ligand' of collier has no signal"):
        tissue.run(1)
    tissue.signals["ligand"] = 0
    tissue.run(1)
    assert tissue.cells[0].expression["delta"] == pytest.approx(1 - np.exp(-1))


def test_different_regulators_signal_to_each_other():
    signals = {"ligand": ts.NeighborMean("c"), "heard": ts.NeighborMean("delta")}
    cells = {1: ts.Cell(listener(decay=2), [0.3]), 0: ts.Cell(collier, {"delta": 1})}
    tissue = ts.Tissue(chain(2), cells, signals=signals)

    def rates(t, notch, delta, c):
        return c**2 / (0.01 + c**2) - notch, 1 / (1 + 100 * notch**2) - delta, delta - 2 * c

    tissue.run(3)
    found = [*cells[0].expression.values(), cells[1].expression["c"]]
    assert_allclose(found, solved(rates, [[0, 1, 0.3]], 3)[0], rtol=1e-5)
    assert tissue.fates.tolist() == ["receiver", "uncommitted"]


def test_a_rule_hears_a_gene_of_a_landscape_cell_also_after_it_is_written():
    signals = {"heard": ts.NeighborSum("Foxj1"), "f": 0, "k": 0}
    tissue = ts.Tissue(chain(2), [listener, ts.Cell(landscape(), "ciliated")], signals=signals)
    assert heard(tissue)[0] == pytest.approx(tissue.cells[1].expression["Foxj1"])
    tissue.cells[1].expression["Foxj1"] = 7
    assert heard(tissue)[0] == pytest.approx(7)
    tissue.run(0.33)
    assert heard(tissue)[0] == pytest.approx(tissue.cells[1].expression["Foxj1"])


def test_a_placed_cell_brings_its_levels_and_parameters_and_becomes_live():
    tissue, cell = collier_tissue(ring(4)), ts.Cell(collier(b=5), expression={"delta": 0.9})
    assert cell.node is None
    tissue.cells[2] = cell
    cell.expression["notch"] = 0.25
    tissue.cells[3] = tissue.cells[2]
    assert cell.node == 2 and tissue.parameters["b"].tolist() == [100, 100, 5, 5]
    assert tissue.expression.loc[2:].to_numpy().tolist() == [[0.25, 0.9]] * 2


def test_a_single_cell_is_a_tissue_like_any_other():
    tissue = ts.Tissue.single(ts.Cell(listener(decay=1), [2]), signals={"heard": 1})
    assert len(tissue) == 1 and not tissue.cells[0].neighbors
    assert_allclose(after(tissue, 1), 1 + np.exp(-1), rtol=1e-7)


EDITS = st.sampled_from(["level", "rate", "switch", "place", "run"])


@given(st.lists(st.tuples(EDITS, st.integers(0, 4), st.floats(0.1, 2)), max_size=25))
def test_any_series_of_edits_and_runs_follows_the_exact_solution(edits):
    """Both regulators relax c toward a constant, so each cell's course is known."""
    tissue = listening(ring(5), 1, listener(decay=1), method="adaptive")
    levels, rates, follows = np.zeros(5), np.ones(5), np.zeros(5, dtype=bool)
    for edit, node, value in edits:
        cell = tissue.cells[node]
        if edit == "level":
            cell.expression["c"] = levels[node] = value
        elif edit == "rate":
            cell.parameters["rate" if follows[node] else "decay"] = rates[node] = value
        elif edit == "switch":
            follows[node], rates[node] = not follows[node], value
            cell.regulator = follower(rate=value) if follows[node] else listener(decay=value)
        elif edit == "place":
            tissue.cells[node] = ts.Cell(follower(rate=value))
            levels[node], rates[node], follows[node] = 0, value, True
        else:
            tissue.run(value)
            goals = np.where(follows, 1, 1 / rates)
            levels = goals + (levels - goals) * np.exp(-rates * value)
        assert_allclose([x.expression["c"] for x in tissue.cells.values()], levels, rtol=1e-5)


def test_a_cell_that_was_placed_and_has_run_is_not_placed_again():
    regulator = ts.rule(genes=["a"])(lambda x, s, p: 1.0)
    tissue = ts.Tissue.single(cell := ts.Cell(regulator))
    tissue.run(1)
    with pytest.raises(ValueError, match="has run since"):
        ts.Tissue.single(cell)
