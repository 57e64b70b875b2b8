"""Chains: the part of a graph that is left once each state takes its best action."""

import numpy as np

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.backup import Values
from graphmem.values.graph import END, FIRST_STATE, Graph
from graphmem.values.summary import best_pairs

# Past any of these, taking the whole graph is quicker than finding the part that can be reached.
SMALL_GRAPH, _MOST_LEVELS, _MOST_WALKED = 5000, 16, 20_000
_DENSE_UP_TO = 200
_PRECISION = 1e-12


def chain_from(values: Values, roots: Ints) -> Graph:
    """The best pairs of all states that they reach from `roots`, and maybe of more. Its states ascend."""
    if len(values.graph.base.next) > SMALL_GRAPH:
        seen, parts, onward = {END}, list[Graph](), values.summary.onward
        for _ in range(_MOST_LEVELS):
            if len(seen) + len(roots) > _MOST_WALKED:
                break
            # Runs of sure steps are fetched at once, since a level costs as much as a thousand states.
            level = []
            for state in roots.tolist():
                while state not in seen and len(seen) <= _MOST_WALKED:
                    seen.add(state)
                    level.append(state)
                    state = onward.item(state)
            if len(seen) > _MOST_WALKED:
                break
            part = values.graph.select(np.array(level, np.int64))
            if not len(part.states):
                return sum(parts, part).in_order()
            parts.append(best_of(values, part))
            roots = arrays.distinct(parts[-1].next[parts[-1].next >= FIRST_STATE])
    if (whole := values.memo.get(chain_from)) is None:
        whole = values.memo[chain_from] = best_of(values, values.graph.whole)
    return whole


def best_of(values: Values, graph: Graph) -> Graph:
    """The best pair of each state in `graph`."""
    return graph.only(best_pairs(graph, values.q(graph)))


def solve(row: Ints, column: Ints, weight: Floats, constant: Floats) -> Floats:
    """The x with x = constant + M·x, where M has each `weight` at its row and column, and M's powers fade."""
    size = len(constant)
    if size <= _DENSE_UP_TO:
        flows = np.bincount(row * size + column, weight, size * size).reshape(size, size)
        return np.asarray(np.linalg.solve(np.eye(size) - flows, constant))
    from scipy.sparse import csr_array, eye_array  # Slow to import, and small graphs never need it.
    from scipy.sparse.linalg import bicgstab, spsolve

    system = eye_array(size, format="csr") - csr_array((weight, (row, column)), shape=(size, size))
    # Where states mix well, iterating converges. Where they do not, the factors stay sparse.
    if system.nnz > 2 * size and (scale := np.abs(constant).max()):
        with np.errstate(all="ignore"):
            # A right side with few entries breaks the method down, unless it starts from elsewhere.
            start = np.linspace(0, 1, size)
            x, _ = bicgstab(system, constant / scale, x0=start, rtol=_PRECISION, maxiter=300)
        if np.abs(system @ x - constant / scale).max() <= 100 * _PRECISION * max(np.abs(x).max(), 1):
            return np.asarray(x * scale)
    return np.asarray(spsolve(system.tocsc(), constant))


def may_have_cycle(source: Ints, target: Ints, size: int) -> bool:
    """False if a few rounds of dropping the links into nodes with no way on leave none. It needs no SciPy."""
    for _ in range(_MOST_LEVELS):
        goes_on = np.bincount(source, minlength=size)[target] > 0
        if goes_on.all():
            break
        source, target = source[goes_on], target[goes_on]
    return bool(len(source))


def components(source: Ints, target: Ints, size: int) -> Ints:
    """For each of `size` nodes, the number of its strongly connected component under those links."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    links = csr_array((np.ones(len(source)), (source, target)), shape=(size, size))
    return np.asarray(connected_components(links, connection="strong")[1], np.int64)
