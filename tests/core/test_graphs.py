from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from railwright.core import graphs

SIZE = 6
VERTEX = st.integers(0, SIZE - 1)
EDGES = st.lists(st.tuples(VERTEX, VERTEX, st.sampled_from([0.0, 0.1, 400 / 3, 800.0, 1e12])), max_size=14)


def columns(edges):
    tails, heads, weights = np.array(edges).reshape(-1, 3).T
    return tails.astype(np.int64), heads.astype(np.int64), weights


def test_an_island_is_named_by_its_lowest_vertex():
    assert graphs.islands(np.array([4, 3, 5]), np.array([1, 0, 4]), SIZE).tolist() == [0, 1, 2, 0, 1, 1]
    none = np.array([], np.int64)
    assert graphs.islands(none, none, 0).size == 0


def test_of_equal_paths_the_tree_takes_the_first_edge():
    tails, heads = np.array([2, 0, 1, 0, 4]), np.array([3, 1, 3, 2, 0])
    graph = graphs.adjacency(tails, heads, 5)
    hops = graphs.hop_counts(graph, np.array([0]))
    assert hops.tolist() == [0, 1, 1, 2, -1]
    assert graphs.shortest_path_tree(tails, heads, hops).tolist() == [-1, 1, 3, 0, -1]
    assert graphs.hop_counts(graph, np.array([], np.int64)).tolist() == [-1] * 5


@settings(max_examples=60, derandomize=True, deadline=None)
@given(EDGES)
def test_the_maximum_flow_is_the_minimum_cut(edges):
    tails, heads, weights = columns(edges)
    sides = (np.array([True, *middle, False]) for middle in product([True, False], repeat=SIZE - 2))
    cut = min(weights[side[tails] & ~side[heads]].sum() for side in sides)
    flow = graphs.max_flow(graphs.adjacency(tails, heads, SIZE, weights), 0, SIZE - 1)
    assert flow == approx(cut, abs=len(edges) * 4e-9 * weights[heads == SIZE - 1].sum())
