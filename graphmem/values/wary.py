"""Wary values, on which advice rests: a second backup, with each action's luck taken out and loops limited.

They are made when first asked for. After a write, they cost what that write changed.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphmem.values import arrays, loops, luck
from graphmem.values.arrays import Ints
from graphmem.values.backup import Values, back_up
from graphmem.values.graph import Graph
from graphmem.values.lookahead import nothing_ahead

_NO_STATES = np.empty(0, np.int64)


class _Stages(NamedTuple):
    """The values without luck, then with their loops limited, and a state of each of those loops.

    `None` stands for the stage before, so that plain values do not refer to themselves.
    """

    shrunk: Values | None
    limited: Values | None
    loops: Ints


class _Trail(NamedTuple):
    """An earlier revision's first stage and loops. Since then, states have `changed` or been `stirred`.

    `changed` is `None` if any may have.
    """

    shrunk: Values | None
    loops: Ints
    changed: Ints | None = _NO_STATES
    stirred: Ints = _NO_STATES


def wary(values: Values) -> Values:
    """The wary values for those plain ones. With no chance and no loop that gains, they are the same."""
    stages: _Stages | None = values.memo.get(_Stages)
    if stages is None:
        stages = values.memo[_Stages] = _worked_out(values, values.memo.pop(_Trail, None))
    return stages.limited or stages.shrunk or values


def updated(values: Values, states: Ints, replacement: Graph, size: int) -> Values:
    """`values.updated`, with a trail from which the new wary values can be worked out."""
    new, stages = values.updated(states, replacement, size), values.memo.get(_Stages)
    trail: _Trail | None = _Trail(stages.shrunk, stages.loops) if stages else values.memo.get(_Trail)
    if trail and (trail.changed is None or new.changed is None):
        new.memo[_Trail] = trail._replace(changed=None)
    elif trail and trail.changed is not None and new.changed is not None:
        stirred = luck.stirred(values.summary, new.summary, new.changed) if new.has_chance else _NO_STATES
        changed, stirred = (
            arrays.distinct(np.append(*both))
            for both in ((trail.changed, new.changed), (trail.stirred, stirred))
        )
        new.memo[_Trail] = trail._replace(changed=changed, stirred=stirred)
    return new


def nbytes(values: Values) -> int:
    """The memory that the values take, and their wary ones if those are made."""
    stages: _Stages | None = values.memo.get(_Stages)
    return values.nbytes + sum(each.nbytes for each in (stages[:2] if stages else ()) if each)


def _worked_out(values: Values, trail: _Trail | None) -> _Stages:
    if values.observed:
        return _Stages(None, None, _NO_STATES)
    shrunk, roots = _shrunk(values, trail)
    if values.horizon is not None:
        return _Stages(shrunk, None, _NO_STATES)
    roots = np.append(roots, trail.loops) if trail and roots is not None else None
    limited, found = loops.limited(shrunk or values, roots)
    return _Stages(shrunk, limited if len(found) else None, found)


def _shrunk(values: Values, trail: _Trail | None) -> tuple[Values | None, Ints | None]:
    """The values without luck, or `None` if there is none; and the states that changed, if that is known."""
    size = len(values.ahead)
    if not values.has_chance:
        return None, trail.changed if trail and not trail.shrunk else None
    if trail is None or trail.changed is None:
        graph = _with_luck(values, values.graph.whole)
        if not graph.allowance.any():
            return None, None
        start = arrays.padded(trail.shrunk.ahead, size, np.nan) if trail and trail.shrunk else values.ahead
        return back_up(graph, nothing_ahead(size), values.discount, horizon=values.horizon, start=start), None
    states = arrays.distinct(np.append(trail.changed, _behind(values, trail.stirred)))
    part = _with_luck(values, values.graph.select(states).in_order())
    if not trail.shrunk and not part.allowance.any():
        return None, states
    shrunk = (trail.shrunk or values).updated(states, part, size)
    return shrunk, shrunk.changed


def _with_luck(values: Values, graph: Graph) -> Graph:
    if len(graph.action) == len(graph.states):
        return graph
    found = luck.luck_of(values, graph, values.returns(graph))
    return replace(graph, luck=found.excess, margin=found.margin)


def _behind(values: Values, states: Ints) -> Ints:
    """The states with an action from which sure steps lead to any of those."""
    found = [_NO_STATES]
    for _ in range(luck.LONGEST_RUN):
        if not len(states):
            break
        found.append(values.graph.sources(states))
        states = found[-1][arrays.find(states, values.summary.onward[found[-1]])[1]]
    return np.concatenate(found)
