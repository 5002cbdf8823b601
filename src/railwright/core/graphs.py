"""Graph algorithms on numbered vertices, by SciPy. It is imported on first use, since that takes a while."""

import math
from typing import TYPE_CHECKING

import numpy as np

from railwright.core.arrays import Ints, Reals

if TYPE_CHECKING:
    from scipy.sparse import csr_array

UNREACHED = -1
_FLOW_UNITS = 2**29
"""SciPy's flows are 32-bit integers, and an edge's residual capacity is at most twice this."""


def adjacency(tails: Ints, heads: Ints, size: int, weights: Reals | None = None) -> "csr_array":
    """The directed graph on `size` vertices with an edge from each tail to its head. Parallel edges add up."""
    from scipy.sparse import csr_array

    weights = np.ones(tails.size) if weights is None else weights
    return csr_array((weights, (tails.astype(np.int32), heads.astype(np.int32))), shape=(size, size))


def islands(a: Ints, b: Ints, size: int) -> Ints:
    """Connected components: for each vertex, the lowest vertex that the edges between `a` and `b` join it to."""
    from scipy.sparse.csgraph import connected_components

    _, component = connected_components(adjacency(a, b, size), directed=False)
    lowest: Ints = np.unique(component, return_index=True)[1][component]
    return lowest


def hop_counts(graph: "csr_array", sources: Ints) -> Ints:
    """The number of edges from the nearest source to each vertex, or UNREACHED."""
    from scipy.sparse.csgraph import dijkstra

    distance = dijkstra(graph, indices=sources, unweighted=True, min_only=True)
    return np.where(np.isfinite(distance), distance, UNREACHED).astype(np.int64)


def shortest_path_tree(tails: Ints, heads: Ints, hops: Ints) -> Ints:
    """For each vertex, the first edge that reaches it on a shortest path, or UNREACHED (as for a source)."""
    edges = np.flatnonzero((hops[tails] != UNREACHED) & (hops[heads] == hops[tails] + 1))
    vertices, first = np.unique(heads[edges], return_index=True)
    via = np.full(hops.size, UNREACHED)
    via[vertices] = edges[first]
    return via


def max_flow(graph: "csr_array", source: int, sink: int) -> float:
    """The maximum flow. Capacities are rounded up, by less than 4e-9 of the total that enters the sink."""
    from scipy.sparse.csgraph import maximum_flow

    limit = float(graph[:, [sink]].sum())
    if not limit:
        return 0.0
    # A power of two, so that whole capacities stay exact.
    scale = 2.0 ** math.floor(math.log2(_FLOW_UNITS / limit))
    capacities = (graph.minimum(limit) * scale).ceil().astype(np.int32)
    return min(limit, float(maximum_flow(capacities, source, sink).flow_value) / scale)
