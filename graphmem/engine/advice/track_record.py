"""What an advised action really earned. Its value assumes the best choices after it; this does not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphmem.engine.advice.advisor import Advisor
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.snapshot import Snapshot
from graphmem.engine.runtime.table import NO_EPISODE
from graphmem.learning.ranking import Choice
from graphmem.values import arrays
from graphmem.values.arrays import Ints


class TrackRecord(NamedTuple):
    """`earned` is Q when the logged agent goes on as it did, or `None` if no voter tried the action.

    `episodes` counts the distinct ones behind it, and a step that has none as one.
    """

    earned: float | None
    episodes: int


def track_records(core: Core, advisor: Advisor, choices: Sequence[Choice]) -> list[TrackRecord]:
    """One for each of the choices that `advisor.rank` gave. Borrowed ones pool their voters'."""
    if not choices:
        return []
    snapshot = advisor.snapshot
    voters = [dict(choice.voters) for choice in choices]
    states = sorted({state for cast in voters for state in cast})
    observed = snapshot.backed_up(observed=True).options(states)
    state_of, action_of, episode_of = _steps(core, snapshot, states)

    def record(choice: Choice, weights: dict[int, float]) -> TrackRecord:
        action = snapshot.table.actions.numbers.get(choice.action)
        q = {state: option.q for state in weights for option in observed[state] if option.action == action}
        if not q:
            return TrackRecord(None, 0)
        episodes = episode_of[(action_of == action) & np.isin(state_of, list(q))]
        earned = sum(weights[state] * q[state] for state in q) / sum(weights[state] for state in q)
        return TrackRecord(earned, len(arrays.distinct(episodes)))

    return list(map(record, choices, voters))


def _steps(core: Core, snapshot: Snapshot, states: list[int]) -> tuple[Ints, Ints, Ints]:
    """The state, action and episode of each step that counts in those states. A lone step is an episode."""
    table, written = snapshot.table, snapshot.head.written if snapshot.head else 0
    with core.view(snapshot.policy):
        rows = table.rows_of(np.array(states, np.int64), table.counted(snapshot.settings.finished_only))
        rows = rows[table.rows["position"][rows] < written]
        state, action, episode = (table.rows[name][rows] for name in ("state", "action", "episode"))
    return state, action, np.where(episode == NO_EPISODE, -1 - rows, episode)
