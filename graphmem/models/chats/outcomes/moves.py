"""The moves of a pool: its deeds, each split by an argument where outcomes tell its values apart."""

from typing import NamedTuple

import numpy as np

from graphmem.models.chats.outcomes.chances import Trust
from graphmem.models.chats.outcomes.pool import Matrix, Pool
from graphmem.values.arrays import Ints

# An argument with more values, or with a new one in most calls, holds data and no choice.
_MOST_VALUES, _CALLS_A_VALUE = 6, 1.5
_APART = 0.15


class Moves(NamedTuple):
    """Each turn's move. By move: its latest `turn`, and the hash of its `argument`'s name, or 0."""

    of_turn: Ints
    turn: Ints
    argument: Ints


def moves_of(pool: Pool, like: Matrix, trust: Trust) -> Moves:
    """`like` is how much each turn's run counts. Only a tool that failed in like runs can be split."""
    argument, value = np.zeros(len(pool.deeds), np.int64), np.zeros(len(pool.deed), np.int64)
    worked = pool.rating[pool.run] * ~pool.calls.erred
    hopeful = trust._replace(
        usual=max(trust.usual, 0.5), made_up=0.5 if trust.calls_decide else trust.made_up
    )
    has_settings = pool.calls.settings[:, 0, 0] > 0
    failures = np.bincount(pool.deed, like * (1 - worked) * has_settings)
    for deed in np.flatnonzero(failures >= (0.5 if trust.only_calls else 3)).tolist():
        turns = np.flatnonzero(pool.deed == deed)
        names, values = np.moveaxis(pool.calls.settings[turns], 2, 0)
        widest = _APART
        for name in set(names.ravel().tolist()) - {0}:
            own = (values * (names == name)).max(axis=1)
            if (gap := _gap(own, like[turns], worked[turns], pool.run[turns], hopeful)) > widest:
                widest, argument[deed], value[turns] = gap, name, own
    _, from_end, of_turn = np.unique(
        ((pool.action * len(pool.deeds) + pool.deed) << 16 | value)[::-1],
        return_index=True,
        return_inverse=True,
    )
    latest = len(value) - 1 - from_end
    return Moves(of_turn[::-1], latest, argument[pool.deed[latest]] * (value[latest] > 0))


def _gap(values: Ints, like: Matrix, worked: Matrix, runs: Ints, trust: Trust) -> float:
    """How much better the best of an argument's values did than the worst. An untried one may do well."""
    distinct = set(values.tolist())
    if not 2 <= len(distinct) <= min(_MOST_VALUES, len(set(runs.tolist())) / _CALLS_A_VALUE + 1):
        return 0
    is_of = (values == np.array(list(distinct))[:, None]).astype(np.float32)
    means = trust.expected(is_of @ (like * worked), is_of @ like)
    return float(np.ptp(means))
