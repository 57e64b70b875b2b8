"""The moves of a pool: its deeds, each split by an argument where outcomes tell its values apart."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from graphmem.models.chats.outcomes.chances import Trust
from graphmem.models.chats.outcomes.pool import Matrix, Pool
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask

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
    may_split = failures >= (0.5 if trust.only_calls else 3)
    for deed, names in _arguments_of_few_values(pool, may_split).items():
        turns, widest = np.flatnonzero(pool.deed == deed), _APART
        settings = pool.calls.settings[turns]
        for name in names:
            own = (settings[..., 1] * (settings[..., 0] == name)).max(axis=1)
            if (gap := _gap(own, like[turns], worked[turns], hopeful)) > widest:
                widest, argument[deed], value[turns] = gap, name, own
    _, from_end, of_turn = np.unique(
        ((pool.action * len(pool.deeds) + pool.deed) << 16 | value)[::-1],
        return_index=True,
        return_inverse=True,
    )
    latest = len(value) - 1 - from_end
    return Moves(of_turn[::-1], latest, argument[pool.deed[latest]] * (value[latest] > 0))


def _arguments_of_few_values(pool: Pool, wanted: Mask) -> dict[int, list[int]]:
    """For the `wanted` deeds, the names of the arguments that hold a choice. To omit one is a value too."""
    found, turns = defaultdict[int, list[int]](list), np.flatnonzero(wanted[pool.deed])
    if not len(turns):
        return found
    deed, (names, values) = pool.deed[turns], np.moveaxis(pool.calls.settings[turns].astype(np.int64), 2, 0)
    runs = np.bincount(arrays.distinct(deed << 32 | pool.run[turns]) >> 32)
    keys = np.sort((deed[:, None] << 32 | names << 16 | values)[names > 0])
    starts = arrays.runs_of(keys >> 16)
    deeds, names = keys[starts[:-1]] >> 32, keys[starts[:-1]] >> 16 & 0xFFFF
    counts = np.diff(arrays.runs_of(keys).searchsorted(starts)) + (np.diff(starts) < np.bincount(deed)[deeds])
    is_choice = (counts >= 2) & (counts <= np.minimum(_MOST_VALUES, runs[deeds] / _CALLS_A_VALUE + 1))
    for each, name in zip(deeds[is_choice].tolist(), names[is_choice].tolist(), strict=True):
        found[each].append(name)
    return found


def _gap(values: Ints, like: Matrix, worked: Matrix, trust: Trust) -> float:
    """How much better the best of an argument's values did than the worst. An untried one may do well."""
    is_of = (values == np.array(list(set(values.tolist())))[:, None]).astype(np.float32)
    means = trust.expected(is_of @ (like * worked), is_of @ like)
    return float(means.max() - means.min())
